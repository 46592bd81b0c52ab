/* Invocation contexts: their ports, and blocking calls on them. */
#include "buffers/requirements.h"
#include "invocations/ports.h"
#include "validation/layer.h"

#define PORT_FORMAT "%s %" PRIu32
#define PORT_NAME(port) port_noun((port)->kind), (port)->index

static Invocation *new_invocation(Call *call, Executable *parent, uint32_t index) {
    SpliceEntryPoint entry = {.struct_size = sizeof entry};
    if (!describe_entry_point(call, parent, index, &entry)) {
        return NULL;
    }
    const uint32_t counts[PORT_KINDS] = {entry.input_count, entry.output_count, entry.state_count,
                                         entry.scratch_count};
    const uint64_t total = (uint64_t)counts[0] + counts[1] + counts[2] + counts[3];
    Invocation *self = vendor_keeps(call, total < INT32_MAX / sizeof(Port), "6.3",
                                    "it has %" PRIu64 " ports", total)
                           ? object_new(call, sizeof *self + (size_t)total * sizeof(Port),
                                        "invocation context", parent)
                           : NULL;
    for (PortKind kind = 0; self && kind < PORT_KINDS; kind++) {
        self->graph = parent->view ? parent->view->graphs[index] : NULL;
        self->first[kind + 1] = self->first[kind] + counts[kind];
        for (uint32_t i = 0; i < counts[kind]; i++) {
            self->ports[self->first[kind] + i] = (Port){.kind = kind, .index = i};
        }
    }
    return self;
}

static SpliceStatus invocation_create(SpliceVendorExecutable *executable, uint32_t entry_point,
                                      SpliceVendorInvocation **invocation, SpliceError *error) {
    Executable *parent = (Executable *)executable;
    Call call;
    Invocation *self = call_on(&call, parent, TAG_CONTROL, "InvocationContextCreate", error)
                           ? new_invocation(&call, parent, entry_point)
                           : NULL;
    SpliceVendorInvocation *made = NULL;
    if (self && call_returned(&call, call.layer->inner.dispatch.InvocationContextCreate(
                                         parent->object.inner, entry_point, &made, &call.said))) {
        self->object.inner = made;
        *invocation = (SpliceVendorInvocation *)self;
    } else if (self) {
        object_bury(self);
    }
    return call_end(&call);
}

static bool host_waited(Call *call, const Invocation *self) {
    return host_keeps(call, !in_flight(self), "8.5", "the context's submissions have not ended");
}

static void invocation_destroy(SpliceVendorInvocation *invocation) {
    Invocation *self = (Invocation *)invocation;
    Call call;
    bool good = call_on(&call, self, TAG_CONTROL, "InvocationContextDestroy", NULL) &&
                host_keeps(&call, !self->object.busy, "3.3", "the context is in another call") &&
                host_waited(&call, self);
    for (const Port *port = self->ports; good && port < self->ports + self->first[PORT_KINDS];
         port++) {
        good = host_keeps(&call, !port->bound, "3.2", PORT_FORMAT " is still attached",
                          PORT_NAME(port));
    }
    if (good) {
        call.layer->inner.dispatch.InvocationContextDestroy(self->object.inner);
        object_bury(self);
    }
    (void)call_end(&call);
}

static const Device *device_record(const Invocation *self) {
    return (const Device *)self->object.parent->parent;
}

/* The bytes from a tensor's first element to the end of its last. */
static uint64_t extent(const SpliceTensor *tensor, const SpliceRequirements *needs) {
    if (needs->layout != SPLICE_LAYOUT_STRIDED || SpliceTensorElements(tensor) == 0) {
        return SpliceTensorBytes(tensor);
    }
    uint64_t end = (SpliceElementBits(tensor->element_type) + 7) / 8;
    for (uint32_t axis = 0; axis < tensor->rank; axis++) {
        end += (uint64_t)(tensor->dims[axis] - 1) * needs->strides[axis];
    }
    return end;
}

static const char *unsound(const Invocation *self, const Port *port,
                           const SpliceRequirements *needs) {
    if (requirements_are_newer(needs)) {
        return NULL;
    }
    const char *fault = requirements_fault(needs);
    if (fault) {
        return fault;
    }
    if (port->needs.struct_size && memcmp(&port->needs, needs, sizeof *needs) != 0) {
        return "they have changed";
    }
    for (uint32_t i = 0; i < needs->kind_count; i++) {
        if (!capabilities_list(&device_record(self)->capabilities, needs->kinds[i])) {
            return "they name a buffer kind that the device does not list";
        }
    }
    const SpliceGraph *graph = self->graph;
    if (graph && port->kind != PORT_SCRATCH) {
        const int32_t *lists[] = {graph->inputs, graph->outputs, graph->states};
        if (needs->size < extent(graph->tensors[lists[port->kind][port->index]], needs)) {
            return "the size does not cover the tensor";
        }
    }
    return NULL;
}

static bool ask(Call *call, const Invocation *self, Port *port, SpliceRequirements *requirements) {
    const PortFunctions inner = port_functions(&call->layer->inner.dispatch, port->kind);
    Fenced answer;
    fence_open(&answer, requirements);
    if (!call_returned(call, inner.requirements(self->object.inner, port->index,
                                                &answer.requirements, &call->said)) ||
        !fence_close(call, &answer, requirements, "SpliceRequirements")) {
        return false;
    }
    if (!SPLICE_HAS_FIELD(SpliceRequirements, requirements, strides)) {
        return true;
    }
    answer.requirements.struct_size = sizeof *requirements;
    const char *fault = unsound(self, port, &answer.requirements);
    if (fault) {
        return vendor_keeps(call, false, "7.1", "the requirements of " PORT_FORMAT ": %s",
                            PORT_NAME(port), fault);
    }
    port->needs = answer.requirements;
    return true;
}

static Port *call_on_port(Call *call, Invocation *self, PortKind kind, uint32_t index,
                          const char *name, SpliceError *error) {
    return call_on(call, self, TAG_EXCLUSIVE, name, error) &&
                   host_index(call, index, ports_of(self, kind), port_noun(kind))
               ? &self->ports[self->first[kind] + index]
               : NULL;
}

static SpliceStatus require(Invocation *self, PortKind kind, uint32_t index, const char *name,
                            SpliceRequirements *requirements, SpliceError *error) {
    Call call;
    Port *port = call_on_port(&call, self, kind, index, name, error);
    if (port && host_sized(&call, requirements, "SpliceRequirements")) {
        (void)ask(&call, self, port, requirements);
    }
    return call_end(&call);
}

static bool host_buffer(Call *call, const Invocation *self, Port *port, const Buffer *buffer) {
    SpliceRequirements needs = {.struct_size = sizeof needs};
    if (!host_alive(call, buffer) || (!port->needs.struct_size && !ask(call, self, port, &needs))) {
        return false;
    }
    const char *fault = requirements_unmet_by(&port->needs, &buffer->info);
    if (buffer->object.parent != &device_record(self)->object) {
        fault = "the buffer is registered with another device context";
    } else if (port_access(port->kind) & ~buffer->info.access) {
        fault = "the buffer does not allow that access";
    }
    return !fault || host_keeps(call, false, "7.2", PORT_FORMAT ": %s", PORT_NAME(port), fault);
}

static void bind(Port *port, Buffer *buffer) {
    if (buffer) {
        buffer->object.dependents++;
    }
    if (port->bound) {
        port->bound->object.dependents--;
    }
    port->bound = buffer;
}

static SpliceStatus attach(Invocation *self, PortKind kind, uint32_t index, const char *name,
                           Buffer *buffer, SpliceError *error) {
    Call call;
    Port *port = call_on_port(&call, self, kind, index, name, error);
    if (port && host_buffer(&call, self, port, buffer) &&
        call_returned(&call,
                      port_functions(&call.layer->inner.dispatch, kind)
                          .attach(self->object.inner, index, buffer->object.inner, &call.said))) {
        bind(port, buffer);
    }
    return call_end(&call);
}

static void detach(Invocation *self, PortKind kind, uint32_t index, const char *name) {
    Call call;
    Port *port = call_on_port(&call, self, kind, index, name, NULL);
    if (port &&
        host_keeps(&call, port->bound, "3.3", PORT_FORMAT " is not attached", PORT_NAME(port))) {
        port_functions(&call.layer->inner.dispatch, kind).detach(self->object.inner, index);
        bind(port, NULL);
    }
    (void)call_end(&call);
}

#define DEFINE_PORTS(Name, kind)                                                                   \
    static SpliceStatus require_##Name(SpliceVendorInvocation *self, uint32_t index,               \
                                       SpliceRequirements *requirements, SpliceError *error) {     \
        return require((Invocation *)self, (kind), index, "Get" #Name "Requirements",              \
                       requirements, error);                                                       \
    }                                                                                              \
    static SpliceStatus attach_##Name(SpliceVendorInvocation *self, uint32_t index,                \
                                      SpliceVendorBuffer *buffer, SpliceError *error) {            \
        return attach((Invocation *)self, (kind), index, "Attach" #Name, (Buffer *)buffer, error); \
    }                                                                                              \
    static void detach_##Name(SpliceVendorInvocation *self, uint32_t index) {                      \
        detach((Invocation *)self, (kind), index, "Detach" #Name);                                 \
    }

DEFINE_PORTS(Input, PORT_INPUT)
DEFINE_PORTS(Output, PORT_OUTPUT)
DEFINE_PORTS(State, PORT_STATE)
DEFINE_PORTS(Scratch, PORT_SCRATCH)

/* This cannot detect two descriptors that refer to the same file. */
static bool overlap(const Port *first, const Port *second) {
    const SpliceBufferInfo *a = &first->bound->info;
    const SpliceBufferInfo *b = &second->bound->info;
    const bool on_host = a->kind == SPLICE_BUFFER_HOST;
    const uint64_t from_a = a->offset + (on_host ? a->handle : 0);
    const uint64_t from_b = b->offset + (on_host ? b->handle : 0);
    return a->kind == b->kind && (on_host || a->handle == b->handle) && first->needs.size &&
           second->needs.size && from_a < from_b + second->needs.size &&
           from_b < from_a + first->needs.size;
}

/* Whether an input and an output are the same host or device memory, and the vendor allows that. */
static bool is_in_place(const Call *call, const Invocation *self, const Port *input,
                        const Port *output) {
    const SpliceBufferInfo *a = &input->bound->info;
    const SpliceBufferInfo *b = &output->bound->info;
    const SpliceInPlaceExtension *extension = &call->layer->inner.in_place;
    return input->kind == PORT_INPUT && output->kind == PORT_OUTPUT &&
           (a->kind == SPLICE_BUFFER_HOST || input->bound->memory) &&
           a->handle + a->offset == b->handle + b->offset && extension->CanUpdateInPlace &&
           extension->CanUpdateInPlace(self->object.inner, input->index, output->index);
}

bool host_may_invoke(Call *call, const Invocation *self) {
    for (const Port *port = self->ports; port < self->ports + self->first[PORT_KINDS]; port++) {
        if (!port->bound) {
            return host_keeps(call, false, "7.5", PORT_FORMAT " is not attached", PORT_NAME(port));
        }
        const Buffer *buffer = port->bound;
        if (buffer->memory && buffer->memory->locked && !in_flight(buffer)) {
            return host_keeps(call, false, "7.5", PORT_FORMAT " is locked", PORT_NAME(port));
        }
        for (const Port *other = self->ports; port->kind != PORT_INPUT && other < port; other++) {
            if (overlap(port, other) && !is_in_place(call, self, other, port)) {
                return host_keeps(call, false, "7.5", PORT_FORMAT " overlaps " PORT_FORMAT,
                                  PORT_NAME(port), PORT_NAME(other));
            }
        }
    }
    return true;
}

/* The FNV-1a hash of an input in host memory. Other kinds are not hashed, because reading them
 * needs a lock, which has side effects. */
static uint64_t digest(const Port *port) {
    const SpliceBufferInfo *info = &port->bound->info;
    const uint8_t *bytes = (const uint8_t *)(uintptr_t)(info->handle + info->offset);
    uint64_t hash = 0xcbf29ce484222325u;
    for (uint64_t i = 0; info->kind == SPLICE_BUFFER_HOST && i < port->needs.size; i++) {
        hash = (hash ^ bytes[i]) * 0x100000001b3u;
    }
    return hash;
}

/* True if an output shares this input's memory. host_may_invoke has checked that this is
 * allowed. */
static bool is_updated(const Invocation *self, const Port *input) {
    const Port *output = self->ports + self->first[PORT_OUTPUT];
    while (output < self->ports + self->first[PORT_STATE] && !overlap(input, output)) {
        output++;
    }
    return output < self->ports + self->first[PORT_STATE];
}

static SpliceStatus invoke(SpliceVendorInvocation *invocation, const SpliceInvokeOptions *options,
                           SpliceError *error) {
    Invocation *self = (Invocation *)invocation;
    Call call;
    if (!call_on(&call, self, TAG_EXCLUSIVE, "Invoke", error) ||
        !host_sized(&call, options, "SpliceInvokeOptions") || !host_waited(&call, self) ||
        !host_may_invoke(&call, self)) {
        return call_end(&call);
    }
    const Port *end = self->ports + ports_of(self, PORT_INPUT);
    for (Port *port = self->ports; port < end; port++) {
        port->digest = digest(port);
    }
    (void)call_returned(&call,
                        call.layer->inner.dispatch.Invoke(self->object.inner, options, &call.said));
    for (const Port *port = self->ports; port < end; port++) {
        (void)vendor_keeps(&call, is_updated(self, port) || port->digest == digest(port), "7.6",
                           "it wrote to " PORT_FORMAT, PORT_NAME(port));
    }
    return call_end(&call);
}

static SpliceStatus reset_state(SpliceVendorInvocation *invocation, SpliceError *error) {
    Invocation *self = (Invocation *)invocation;
    Call call;
    if (call_on(&call, self, TAG_EXCLUSIVE, "ResetState", error) && host_waited(&call, self) &&
        host_may_invoke(&call, self)) {
        (void)call_returned(&call,
                            call.layer->inner.dispatch.ResetState(self->object.inner, &call.said));
    }
    return call_end(&call);
}

static void get_metrics(SpliceVendorInvocation *invocation, SpliceMetricFunction receive,
                        void *context) {
    Invocation *self = (Invocation *)invocation;
    Call call;
    if (call_on(&call, self, TAG_EXCLUSIVE, "GetMetrics", NULL) && host_waited(&call, self)) {
        call.layer->inner.metrics.GetMetrics(self->object.inner, receive, context);
    }
    (void)call_end(&call);
}

static void set_profiler(SpliceVendorInvocation *invocation, SpliceSpanFunction receive,
                         void *context) {
    Invocation *self = (Invocation *)invocation;
    Call call;
    if (call_on(&call, self, TAG_EXCLUSIVE, "SetProfiler", NULL) && host_waited(&call, self)) {
        call.layer->inner.profile.SetProfiler(self->object.inner, receive, context);
    }
    (void)call_end(&call);
}

static uint32_t can_update_in_place(SpliceVendorInvocation *invocation, uint32_t input,
                                    uint32_t output) {
    Invocation *self = (Invocation *)invocation;
    const uint32_t input_count = self->first[PORT_OUTPUT];
    const bool in_range = input < input_count && output < self->first[PORT_STATE] - input_count;
    uint32_t answer = 0;
    Call call;
    if (call_on(&call, self, TAG_EXCLUSIVE, "CanUpdateInPlace", NULL) && host_waited(&call, self) &&
        host_keeps(&call, in_range, "3.3", "an index is out of range")) {
        answer = call.layer->inner.in_place.CanUpdateInPlace(self->object.inner, input, output);
    }
    (void)call_end(&call);
    return answer;
}

#define INSTALL_PORTS(Name)                                                                        \
    if (inner->dispatch.Attach##Name) {                                                            \
        outer->dispatch.Get##Name##Requirements = require_##Name;                                  \
        outer->dispatch.Attach##Name = attach_##Name;                                              \
        outer->dispatch.Detach##Name = detach_##Name;                                              \
    }

void invocations_install(const VendorTables *inner, VendorTables *outer) {
    outer->dispatch.InvocationContextCreate = invocation_create;
    outer->dispatch.InvocationContextDestroy = invocation_destroy;
    INSTALL_PORTS(Input)
    INSTALL_PORTS(Output)
    INSTALL_PORTS(State)
    INSTALL_PORTS(Scratch)
    outer->dispatch.Invoke = invoke;
    outer->dispatch.ResetState = inner->dispatch.ResetState ? reset_state : NULL;
    outer->metrics.GetMetrics = inner->metrics.GetMetrics ? get_metrics : NULL;
    outer->profile.SetProfiler = inner->profile.SetProfiler ? set_profiler : NULL;
    outer->in_place.CanUpdateInPlace =
        inner->in_place.CanUpdateInPlace ? can_update_in_place : NULL;
}
