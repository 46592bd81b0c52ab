/* Drives each vendor by hand, from Initialize to Detach: `test_dispatch VENDOR_DIRS`. */
#include "support.h"

static SpliceExecutable *load_sum(SpliceLibrary *library, SpliceDeviceContext *device,
                                  const SpliceCapabilities *capabilities) {
    SpliceError error;
    const SpliceGraphView *view = sum_graph(2);
    SpliceVerdict verdicts[2] = {{.struct_size = sizeof(SpliceVerdict)},
                                 {.struct_size = sizeof(SpliceVerdict)}};
    SpliceVerdict *const pointers[] = {&verdicts[0], &verdicts[1]};
    CHECK_OK(SpliceDispatchSupport(library, NULL, capabilities->target, view, pointers, &error));
    CHECK(verdicts[0].supported && verdicts[1].supported);

    SpliceExecutable *executable;
    SpliceExecutableSource source = {
        .struct_size = sizeof source, .format = SPLICE_EXECUTABLE_GRAPH_VIEW, .graph_view = view};
    Bytecode bytecode = {.size = 0};
    if (!(capabilities->flags & SPLICE_CAN_LOAD_GRAPH_VIEW)) {
        CHECK_FAILS(SpliceDispatchExecutableLoad(device, &source, &executable, &error),
                    SPLICE_UNSUPPORTED, "compile the graph");
        CHECK_OK(SpliceDispatchCompile(library, NULL, capabilities->target, view, bytecode_append,
                                       &bytecode, &error));
        source.format = SPLICE_EXECUTABLE_BYTECODE;
        source.lifetime = SPLICE_UNTIL_RETURN;
        source.bytecode = bytecode.bytes;
        source.size = bytecode.size;
    }
    source.must_understand = 0x80;
    CHECK_FAILS(SpliceDispatchExecutableLoad(device, &source, &executable, &error),
                SPLICE_UNSUPPORTED, "must_understand");
    source.must_understand = 0;
    CHECK_OK(SpliceDispatchExecutableLoad(device, &source, &executable, &error));
    return executable;
}

typedef struct Port {
    SpliceRequirements needs;
    SpliceBuffer *buffer;
    SpliceRegistration *registration;
} Port;

typedef SpliceStatus (*Query)(SpliceInvocationContext *, uint32_t, SpliceRequirements *,
                              SpliceError *);

static Port make_port(SpliceDeviceContext *device, SpliceInvocationContext *invocation, Query query,
                      uint32_t index) {
    SpliceError error;
    Port port = {.needs = {.struct_size = sizeof port.needs}};
    CHECK_OK(query(invocation, index, &port.needs, &error));
    CHECK_OK(SpliceBufferCreate(device, &port.needs, NULL, &port.buffer, &error));
    CHECK_OK(SpliceDispatchRegisterTensorBuffer(device, port.buffer, &port.registration, &error));
    return port;
}

/* Writes, or checks, that element i is `scale * (i + 1)`. */
static void visit(const Port *port, SpliceAccess mode, float scale) {
    SpliceError error;
    void *address;
    const size_t row_stride = port->needs.layout == SPLICE_LAYOUT_STRIDED
                                  ? (size_t)port->needs.strides[0]
                                  : 3 * sizeof(float);
    CHECK_OK(SpliceBufferLock(port->buffer, mode, 0, port->needs.size, &address, &error));
    for (size_t i = 0; i < SUM_ELEMENTS; i++) {
        float *element = (float *)((char *)address + i / 3 * row_stride) + i % 3;
        if (mode == SPLICE_WRITE) {
            *element = scale * (float)(i + 1);
        }
        CHECK(*element == scale * (float)(i + 1));
    }
    CHECK_OK(SpliceBufferUnlock(port->buffer, &error));
}

static void run_sum(SpliceDeviceContext *device, SpliceInvocationContext *invocation,
                    const Counter *counter) {
    SpliceError error;
    const Port ports[] = {
        make_port(device, invocation, SpliceDispatchGetInputRequirements, 0),
        make_port(device, invocation, SpliceDispatchGetInputRequirements, 1),
        make_port(device, invocation, SpliceDispatchGetOutputRequirements, 0),
        make_port(device, invocation, SpliceDispatchGetScratchRequirements, 0),
    };
    visit(&ports[0], SPLICE_WRITE, 1);
    visit(&ports[1], SPLICE_WRITE, 10);
    CHECK_OK(SpliceDispatchAttachInput(invocation, 0, ports[0].registration, &error));
    CHECK_FAILS(SpliceDispatchInvoke(invocation, NULL, &error), SPLICE_WRONG_STATE,
                "input 1 has no buffer");
    CHECK_FAILS(SpliceDispatchAttachInput(invocation, 2, ports[1].registration, &error),
                SPLICE_INVALID_ARGUMENT, "no input 2");
    CHECK_OK(SpliceDispatchAttachInput(invocation, 1, ports[1].registration, &error));
    CHECK_OK(SpliceDispatchAttachOutput(invocation, 0, ports[2].registration, &error));
    CHECK_OK(SpliceDispatchAttachScratch(invocation, 0, ports[3].registration, &error));

    const uint64_t allocations = counter->calls;
    CHECK_OK(SpliceDispatchInvoke(invocation, NULL, &error));
    visit(&ports[2], SPLICE_READ, 21);

    /* A buffer is registered once and attached often. */
    CHECK_OK(SpliceDispatchAttachInput(invocation, 0, ports[1].registration, &error));
    CHECK_OK(SpliceDispatchAttachInput(invocation, 1, ports[0].registration, &error));
    CHECK_OK(SpliceDispatchInvoke(
        invocation,
        &(SpliceInvokeOptions){.struct_size = sizeof(SpliceInvokeOptions), .priority = 3}, &error));
    visit(&ports[2], SPLICE_READ, 12);
    visit(&ports[0], SPLICE_READ, 1);
    CHECK(counter->calls == allocations);

    CHECK_OK(SpliceDispatchDetachInput(invocation, 0, &error));
    CHECK_OK(SpliceDispatchDetachOutput(invocation, 0, &error));
    CHECK_OK(SpliceDispatchDetachScratch(invocation, 0, &error));
    CHECK_FAILS(SpliceDispatchDetachOutput(invocation, 0, &error), SPLICE_WRONG_STATE,
                "output 0 has no buffer");
    CHECK(SpliceDispatchInvoke(invocation, NULL, NULL) == SPLICE_WRONG_STATE);
    for (size_t i = 0; i < sizeof ports / sizeof *ports; i++) {
        SpliceBufferDestroy(ports[i].buffer);
        SpliceDispatchUnregisterTensorBuffer(ports[i].registration);
    }
}

static void drive(const char *directories, const char *id, uint32_t device_index) {
    SpliceError error;
    Counter counter;
    counter_start(&counter);
    SpliceEnvironment *environment;
    SpliceLibrary *library;
    SpliceDispatch *dispatch;
    SpliceDeviceContext *device;
    SpliceInvocationContext *invocation;
    SpliceCapabilities capabilities = {.struct_size = sizeof capabilities};
    CHECK_OK(open_environment(directories, &counter, &environment, &error));
    CHECK_OK(SpliceEnvironmentFindLibrary(environment, id, &library, &error));
    CHECK_OK(SpliceDispatchInitialize(library, NULL, &dispatch, &error));
    CHECK_OK(SpliceDispatchGetCapabilities(dispatch, device_index, &capabilities, &error));
    CHECK_FAILS(SpliceDispatchDeviceContextCreate(dispatch, SpliceDispatchGetDeviceCount(dispatch),
                                                  &device, &error),
                SPLICE_NOT_FOUND, "has no device");
    CHECK_OK(SpliceDispatchDeviceContextCreate(dispatch, device_index, &device, &error));

    /* A caller with older headers has a shorter struct, and what follows it is not ours. */
    SpliceCapabilities shorter = {.struct_size = offsetof(SpliceCapabilities, name),
                                  .name = "untouched"};
    CHECK_OK(SpliceDispatchGetCapabilities(dispatch, device_index, &shorter, &error));
    CHECK(shorter.flags == capabilities.flags && strcmp(shorter.name, "untouched") == 0);

    SpliceExecutable *executable = load_sum(library, device, &capabilities);
    CHECK_FAILS(SpliceDispatchInvocationContextCreate(executable, "product", &invocation, &error),
                SPLICE_NOT_FOUND, "'product'");
    CHECK_OK(SpliceDispatchInvocationContextCreate(executable, "sum", &invocation, &error));

    /* Parents go first, and their children must keep working. */
    SpliceEnvironmentDestroy(environment);
    SpliceDispatchShutdown(dispatch);
    SpliceDispatchExecutableUnload(executable);
    run_sum(device, invocation, &counter);
    SpliceDispatchDeviceContextDestroy(device);
    SpliceDispatchInvocationContextDestroy(invocation);
    CHECK(counter.calls > 0 && counter.live == 0);
}

static void check_declines(SpliceLibrary *library, const SpliceOperator *op,
                           const SpliceTensor *tensor, const char *words) {
    SpliceError error;
    SpliceGraph graph = *sum_graph(1)->graphs[0];
    const SpliceTensor *const tensors[] = {tensor, tensor, tensor};
    const SpliceGraph *const graphs[] = {&graph};
    const SpliceGraphView view = {sizeof view, 0, 1, 1, graphs};
    SpliceVerdict verdict = {.struct_size = sizeof verdict};
    graph.operators = &op;
    graph.tensors = tensors;
    CHECK_OK(SpliceDispatchSupport(library, NULL, NULL, &view, (SpliceVerdict *const[]){&verdict},
                                   &error));
    CHECK(!verdict.supported && strstr(verdict.reason, words));
}

/* What a newer host might pass is unsupported, and never misread. */
static void meet_the_future(SpliceLibrary *library) {
    const SpliceOperator *add = sum_graph(1)->graphs[0]->operators[0];
    const SpliceTensor *floats = sum_graph(1)->graphs[0]->tensors[0];
    const SpliceAttribute attribute = {sizeof attribute, SPLICE_ATTRIBUTE_INT, "saturate",
                                       &(int64_t){1}, 1};
    SpliceOperator op = *add;
    op.attributes = (const SpliceAttribute *const[]){&attribute};
    op.attribute_count = 1;
    check_declines(library, &op, floats, "saturate");
    op = *add;
    op.code = 9999;
    check_declines(library, &op, floats, "no kernel");
    op = *add;
    op.must_understand = 1;
    check_declines(library, &op, floats, "newer");
    SpliceTensor tensor = *floats;
    tensor.must_understand = SPLICE_TENSOR_DYNAMIC;
    tensor.min_dims = tensor.dims;
    check_declines(library, add, &tensor, "dynamic");
    tensor = *floats;
    tensor.element_type = 99;
    check_declines(library, add, &tensor, "element type");
}

static const SpliceVendor *linked_table;

static const SpliceVendor *linked_entry(uint32_t host_abi_version) {
    CHECK(host_abi_version == SPLICE_ABI_VERSION);
    return linked_table;
}

static void register_by_pointer(const SpliceLibrary *loaded) {
    SpliceError error;
    SpliceLibraryInfo info = {.struct_size = sizeof info};
    SpliceLibraryGetInfo(loaded, &info);
    linked_table = info.vendor;
    SpliceEnvironment *environment;
    SpliceLibrary *library;
    CHECK_OK(SpliceEnvironmentCreate(NULL, &environment, &error));
    CHECK_FAILS(SpliceEnvironmentFindLibrary(environment, info.id, &library, &error),
                SPLICE_NOT_FOUND, info.id);
    CHECK_FAILS(SpliceEnvironmentAddVendor(environment, "impostor", linked_entry, &error),
                SPLICE_CORRUPT, "linked vendor impostor");
    CHECK_OK(SpliceEnvironmentAddVendor(environment, info.id, linked_entry, &error));
    CHECK_OK(SpliceEnvironmentFindLibrary(environment, info.id, &library, &error));
    CHECK_OK(SpliceDispatchCheckRuntimeCompatibility(library, &error));
    SpliceEnvironmentDestroy(environment);
}

int main(int count, char **arguments) {
    CHECK(count == 2);
    drive(arguments[1], "reference", 0);
    drive(arguments[1], "cpu", 0);
    drive(arguments[1], "demanding", 0);
    drive(arguments[1], "demanding", 1);

    SpliceError error;
    SpliceEnvironment *environment;
    SpliceLibrary *library;
    CHECK_OK(open_environment(arguments[1], NULL, &environment, &error));
    CHECK_OK(SpliceEnvironmentFindLibrary(environment, "cpu", &library, &error));
    meet_the_future(library);
    CHECK_OK(SpliceEnvironmentFindLibrary(environment, "demanding", &library, &error));
    register_by_pointer(library);
    SpliceEnvironmentDestroy(environment);
    return 0;
}
