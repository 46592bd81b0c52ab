/* Executables, and chains of them. */
#include "remote/proxy.h"

/* Makes the call that creates `self`, and learns its entry points. */
static SpliceStatus create(Rpc *call, SpliceVendorExecutable *self,
                           SpliceVendorExecutable **executable, SpliceError *error) {
    (void)rpc_make(call);
    SpliceEntryPoint *entries = get_room(&call->reply, &self->entry_count, sizeof *entries);
    for (uint32_t i = 0; i < self->entry_count; i++) {
        entries[i] = get_entry_point(&call->reply);
    }
    self->entries = entries;
    SPLICE_TRY(remote_end_create(call, &self->remote, error));
    *executable = self;
    return SPLICE_OK;
}

static void put_source(Rpc *call, const SpliceExecutableSource *source) {
    put_u32(&call->request, source->format);
    put_u32(&call->request, source->lifetime);
    if (source->format == SPLICE_EXECUTABLE_GRAPH_VIEW) {
        put_view(&call->request, source->graph_view);
    } else if (source->format == SPLICE_EXECUTABLE_BYTECODE) {
        put_aligned(&call->request, source->bytecode, source->size);
    } else if (source->format == SPLICE_EXECUTABLE_BYTECODE_IN_FILE) {
        OsMapping file = {.address = NULL};
        rpc_check(call, os_map(source->descriptor, source->offset, source->size, false, &file,
                               &call->error));
        put_aligned(&call->request, file.address, file.address ? source->size : 0);
        os_unmap(&file);
    } else {
        rpc_check(call, SPLICE_FAIL(&call->error, SPLICE_UNSUPPORTED,
                                    "unknown executable format %" PRIu32, source->format));
    }
}

static SpliceStatus load(SpliceVendorDevice *device, const SpliceExecutableSource *given,
                         SpliceVendorExecutable **executable, SpliceError *error) {
    SpliceExecutableSource source;
    SPLICE_TRY(core_accept(&source, sizeof source, given, 0, "SpliceExecutableSource", error));
    REMOTE_NEW(SpliceVendorExecutable, device)
    self->device = device;
    Rpc call;
    remote_begin_create(&call, &self->remote, OP_LOAD, "ExecutableLoad", &device->remote);
    put_source(&call, &source);
    return create(&call, self, executable, error);
}

static void put_node(Writer *writer, const SpliceChainNode *node) {
    const SpliceEntryPoint *entry = &node->executable->entries[node->entry_point];
    put_u64(writer, node->executable->remote.id);
    put_u32(writer, node->entry_point);
    put_array(writer, node->inputs, entry->input_count, 4);
    put_array(writer, node->outputs, entry->output_count, 4);
    put_array(writer, node->states, entry->state_count, 4);
}

static SpliceStatus create_chain(SpliceVendorDevice *device, const SpliceChain *given,
                                 SpliceVendorExecutable **executable, SpliceError *error) {
    SpliceChain chain;
    SPLICE_TRY(core_accept(&chain, sizeof chain, given, 0, "SpliceChain", error));
    REMOTE_NEW(SpliceVendorExecutable, device)
    self->device = device;
    Rpc call;
    remote_begin_create(&call, &self->remote, OP_CHAIN, "ChainCreate", &device->remote);
    put_tensors(&call.request, chain.edges, chain.edge_count);
    put_array(&call.request, chain.inputs, chain.input_count, 4);
    put_array(&call.request, chain.outputs, chain.output_count, 4);
    put_array(&call.request, chain.states, chain.state_count, 4);
    put_u32(&call.request, chain.node_count);
    for (uint32_t i = 0; i < chain.node_count; i++) {
        put_node(&call.request, chain.nodes[i]);
    }
    return create(&call, self, executable, error);
}

static void unload(SpliceVendorExecutable *executable) {
    remote_destroy(&executable->remote, "ExecutableUnload");
}

static uint32_t count_entry_points(SpliceVendorExecutable *executable) {
    return executable->entry_count;
}

static void describe_entry_point(SpliceVendorExecutable *executable, uint32_t index,
                                 SpliceEntryPoint *entry_point) {
    if (index < executable->entry_count) {
        SpliceStructCopy(entry_point, &executable->entries[index]);
    }
}

void proxy_fill_executables(Proxy *self) {
    static const SpliceGraphInterface graph = {sizeof graph, create_chain};
    self->root.graph = self->features & FEATURE_GRAPH ? &graph : NULL;
    self->dispatch.ExecutableLoad = load;
    self->dispatch.ExecutableUnload = unload;
    self->dispatch.GetEntryPointCount = count_entry_points;
    self->dispatch.GetEntryPoint = describe_entry_point;
}
