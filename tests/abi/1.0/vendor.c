/* A vendor as it was written for 1.0, with no kit. It runs one float ADD of equal shapes.
 *
 * Each of its tables ends at a guard page. With KEPT_TABLES=shorter, they stop at their last slot
 * that is required. With KEPT_TABLES=longer, they are those of a later minor version. */
#include <splice/helpers.h>
#include <splice/vendor.h>

#include "fence.h"

struct SpliceVendorInstance {
    const SpliceAllocator *allocator;
};

/* An executable, and also each of its invocation contexts. */
typedef struct Sum {
    const SpliceAllocator *allocator;
    const SpliceGraph *graph;
    float *ports[3];
} Sum;

static SpliceStatus compatible(const SpliceVendor *vendor, const SpliceHost *host,
                               SpliceError *error) {
    return SPLICE_VERSION_MAJOR(host->abi_version) == SPLICE_VERSION_MAJOR(vendor->abi_version)
               ? SPLICE_OK
               : SPLICE_FAIL(error, SPLICE_INCOMPATIBLE, "another major version");
}

static SpliceStatus copy_of(const SpliceAllocator *allocator, const void *from, size_t size,
                            void *result, SpliceError *error) {
    void *made = allocator->Allocate(allocator->context, size, 8);
    if (!made) {
        return SPLICE_NO_MEMORY(error);
    }
    memcpy(made, from, size);
    memcpy(result, (void *)&made, sizeof made);
    return SPLICE_OK;
}

static SpliceStatus initialize(const SpliceVendor *vendor, const SpliceHost *host,
                               const SpliceOptions *options, SpliceVendorInstance **instance,
                               SpliceError *error) {
    const SpliceVendorInstance self = {host->allocator};
    (void)vendor, (void)options;
    return copy_of(host->allocator, &self, sizeof self, (void *)instance, error);
}

static void shut_down(SpliceVendorInstance *instance) {
    instance->allocator->Free(instance->allocator->context, instance);
}

static uint32_t count_devices(SpliceVendorInstance *instance) { return instance != NULL; }

static SpliceStatus describe_device(SpliceVendorInstance *instance, uint32_t index,
                                    SpliceCapabilities *capabilities, SpliceError *error) {
    static const SpliceBufferKind kinds[] = {SPLICE_BUFFER_HOST};
    const SpliceCapabilities full = {.struct_size = sizeof full,
                                     .flags = SPLICE_CAN_LOAD_GRAPH_VIEW,
                                     .name = "kept",
                                     .target = "",
                                     .buffer_kinds = kinds,
                                     .buffer_kind_count = 1,
                                     .device_class = SPLICE_DEVICE_CPU};
    (void)instance, (void)index, (void)error;
    SpliceStructCopy(capabilities, &full);
    return SPLICE_OK;
}

static SpliceStatus open_device(SpliceVendorInstance *instance, uint32_t index,
                                SpliceVendorDevice **device, SpliceError *error) {
    (void)index;
    return copy_of(instance->allocator, instance, sizeof *instance, (void *)device, error);
}

static void close_device(SpliceVendorDevice *device) { shut_down((SpliceVendorInstance *)device); }

static size_t port_bytes(const SpliceGraph *graph) {
    return SpliceTensorBytes(graph->tensors[graph->outputs[0]]);
}

static int is_a_sum(const SpliceGraph *graph) {
    int suits = graph->operator_count == 1 && graph->operators[0]->code == SPLICE_OP_ADD &&
                graph->operators[0]->attribute_count == 0 && graph->input_count == 2 &&
                graph->output_count == 1;
    for (uint32_t i = 0; suits && i < graph->tensor_count; i++) {
        suits = graph->tensors[i]->element_type == SPLICE_FLOAT32 &&
                SpliceTensorBytes(graph->tensors[i]) == port_bytes(graph);
    }
    return suits;
}

static SpliceStatus load(SpliceVendorDevice *device, const SpliceExecutableSource *source,
                         SpliceVendorExecutable **executable, SpliceError *error) {
    if (source->format != SPLICE_EXECUTABLE_GRAPH_VIEW ||
        !is_a_sum(source->graph_view->graphs[0])) {
        return SPLICE_FAIL(error, SPLICE_UNSUPPORTED, "it is not one sum");
    }
    const Sum sum = {
        ((SpliceVendorInstance *)device)->allocator, source->graph_view->graphs[0], {NULL}};
    return copy_of(sum.allocator, &sum, sizeof sum, (void *)executable, error);
}

static void free_sum(Sum *sum) { sum->allocator->Free(sum->allocator->context, sum); }
static void unload(SpliceVendorExecutable *executable) { free_sum((Sum *)executable); }
static void destroy_context(SpliceVendorInvocation *invocation) { free_sum((Sum *)invocation); }
static uint32_t count_entries(SpliceVendorExecutable *executable) { return executable != NULL; }

static void describe_entry(SpliceVendorExecutable *executable, uint32_t index,
                           SpliceEntryPoint *entry_point) {
    const SpliceEntryPoint full = {sizeof full, 0, ((Sum *)executable)->graph->name, 2, 1, 0, 0};
    (void)index;
    SpliceStructCopy(entry_point, &full);
}

static SpliceStatus create_context(SpliceVendorExecutable *executable, uint32_t entry_point,
                                   SpliceVendorInvocation **invocation, SpliceError *error) {
    const Sum *sum = (Sum *)executable;
    (void)entry_point;
    return copy_of(sum->allocator, sum, sizeof *sum, (void *)invocation, error);
}

static SpliceStatus register_buffer(SpliceVendorDevice *device, SpliceBuffer *buffer,
                                    const SpliceBufferInfo *info, SpliceVendorBuffer **registered,
                                    SpliceError *error) {
    (void)device, (void)buffer, (void)error;
    *registered = (SpliceVendorBuffer *)(uintptr_t)(info->handle + info->offset);
    return SPLICE_OK;
}

static void unregister_buffer(SpliceVendorDevice *device, SpliceVendorBuffer *registered) {
    (void)device, (void)registered;
}

static SpliceStatus require(SpliceVendorInvocation *invocation, uint32_t index,
                            SpliceRequirements *requirements, SpliceError *error) {
    const SpliceRequirements full = {.struct_size = sizeof full,
                                     .kind_count = 1,
                                     .kinds = {SPLICE_BUFFER_HOST},
                                     .size = port_bytes(((Sum *)invocation)->graph),
                                     .alignment = sizeof(float)};
    (void)index, (void)error;
    SpliceStructCopy(requirements, &full);
    return SPLICE_OK;
}

static SpliceStatus attach_input(SpliceVendorInvocation *invocation, uint32_t index,
                                 SpliceVendorBuffer *buffer, SpliceError *error) {
    (void)error;
    ((Sum *)invocation)->ports[index] = (float *)buffer;
    return SPLICE_OK;
}

static SpliceStatus attach_output(SpliceVendorInvocation *invocation, uint32_t index,
                                  SpliceVendorBuffer *buffer, SpliceError *error) {
    return attach_input(invocation, 2 + index, buffer, error);
}

static void detach(SpliceVendorInvocation *invocation, uint32_t index) {
    (void)invocation, (void)index;
}

static SpliceStatus invoke(SpliceVendorInvocation *invocation, const SpliceInvokeOptions *options,
                           SpliceError *error) {
    const Sum *sum = (Sum *)invocation;
    if (options->must_understand) {
        return SPLICE_FAIL(error, SPLICE_UNSUPPORTED, "the options need a newer vendor");
    }
    for (size_t i = 0; i < port_bytes(sum->graph) / sizeof(float); i++) {
        sum->ports[2][i] = sum->ports[0][i] + sum->ports[1][i];
    }
    return SPLICE_OK;
}

static SpliceStatus support(const SpliceVendor *vendor, const SpliceCompileRequest *request,
                            SpliceVerdict *const *verdicts, SpliceError *error) {
    const SpliceGraph *graph = request->graph_view->graphs[0];
    (void)vendor, (void)error;
    for (uint32_t i = 0; i < graph->operator_count; i++) {
        verdicts[i]->supported = (uint32_t)is_a_sum(graph);
        (void)snprintf(verdicts[i]->reason, sizeof verdicts[i]->reason, "it runs just one sum");
    }
    return SPLICE_OK;
}

/* By position, so that these are the slots of 1.0 whatever they are called later. */
static const SpliceDispatchInterface dispatch = {0,
                                                 compatible,
                                                 initialize,
                                                 shut_down,
                                                 count_devices,
                                                 describe_device,
                                                 open_device,
                                                 close_device,
                                                 load,
                                                 unload,
                                                 count_entries,
                                                 describe_entry,
                                                 create_context,
                                                 destroy_context,
                                                 register_buffer,
                                                 unregister_buffer,
                                                 require,
                                                 attach_input,
                                                 detach,
                                                 require,
                                                 attach_output,
                                                 detach,
                                                 invoke,
                                                 NULL,
                                                 NULL,
                                                 NULL,
                                                 NULL,
                                                 NULL,
                                                 NULL,
                                                 NULL};
static const SpliceCompilerInterface compiler = {0, support, NULL};

static const SpliceVendor *table;

__attribute__((constructor)) static void make_tables(void) {
    const char *wanted = getenv("KEPT_TABLES");
    const int shorter = wanted && strcmp(wanted, "shorter") == 0;
    const size_t growth = wanted && strcmp(wanted, "longer") == 0 ? 64 : 0;
#define TABLE(Type, from, optional)                                                                \
    fenced(&(from), shorter ? offsetof(Type, optional) : sizeof(Type), growth)
    const SpliceVendor root = {.abi_version = SPLICE_ABI_VERSION + (growth ? 99 : 0),
                               .id = "kept",
                               .name = "A vendor from 1.0",
                               .version = "1",
                               .dispatch =
                                   TABLE(SpliceDispatchInterface, dispatch, GetScratchRequirements),
                               .compiler = TABLE(SpliceCompilerInterface, compiler, Compile)};
    table = TABLE(SpliceVendor, root, async);
}

SPLICE_VENDOR_ENTRY(kept) {
    (void)host_abi_version;
    return table;
}
