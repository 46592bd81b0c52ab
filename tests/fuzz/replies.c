/* What splice-host says to a proxy, while the proxy drives the demanding vendor. The first byte
 * gives the hosting flags. A thread stands in for the process, and answers each request with the
 * next recorded reply of its kind.
 *
 * If RECORDING_HOST is set, that command is really started, so that it can record a seed. */
#include <pthread.h>
#include <sched.h>
#include <sys/socket.h>
#include <unistd.h>

#include "os/process.h"
#include "remote/protocol.h"
#include "splice/remote.h"
#include "tape.h"

/* The proxy uses one process at a time, but may start it while one that it gave up on is ending. */
static struct {
    Tape tapes[OP_COUNT]; /* Where each kind of reply was last found. */
    int stream;
    pthread_t thread;
    atomic_flag is_busy;
} actor = {.is_busy = ATOMIC_FLAG_INIT};

static void say(FrameHeader header, const uint8_t *message) {
    Writer frame;
    frame_begin(&frame, os_heap());
    put_raw(&frame, message, header.size);
    frame_end(&frame, header.op, header.serial);
    (void)send(actor.stream, frame.bytes, frame.size, MSG_NOSIGNAL);
    writer_free(&frame);
}

/* Says the notices that came just before the reply, too. */
static bool answer(uint32_t op, uint32_t serial) {
    FrameHeader header;
    FrameHeader notice = {0, 0, 0};
    const uint8_t *message = tape_next(&actor.tapes[op], &header);
    const uint8_t *noticed = NULL;
    for (; message && header.op != op; message = tape_next(&actor.tapes[op], &header)) {
        noticed = header.op == OP_LOG || header.op == OP_CRASH ? message : NULL;
        notice = header;
    }
    if (noticed) {
        say(notice, noticed);
    }
    if (message) {
        say((FrameHeader){header.size, op, serial}, message);
    } else {
        (void)send(actor.stream, actor.tapes[op].bytes, actor.tapes[op].left, MSG_NOSIGNAL);
    }
    return message;
}

static size_t hear(void *context, void *bytes, size_t size) {
    (void)context;
    return os_stream_read(actor.stream, bytes, size, NULL);
}

static void *act(void *unused) {
    const FrameSource source = {NULL, hear, NULL};
    FrameHeader request = {0, OP_HELLO, 0};
    while (answer(request.op, request.serial) &&
           frame_read_header(&source, &request) == FRAME_GOOD &&
           frame_read_message(&source, request.size, NULL) == FRAME_GOOD) {
        CHECK(request.op < OP_COUNT);
    }
    CHECK(close(actor.stream) == 0);
    return unused;
}

typedef SpliceStatus Start(const char *const *command, const char *const *variables,
                           bool leads_group, OsChild *child, SpliceError *error);
typedef OsExit End(const OsChild *child, uint64_t patience_ns);
Start start_process __asm__("__real_os_child_start");
Start start_actor __asm__("__wrap_os_child_start");
End end_process __asm__("__real_os_child_end");
End end_actor __asm__("__wrap_os_child_end");

SpliceStatus start_actor(const char *const *command, const char *const *variables, bool leads_group,
                         OsChild *child, SpliceError *error) {
    if (*command[0]) {
        return start_process(command, variables, leads_group, child, error);
    }
    while (atomic_flag_test_and_set(&actor.is_busy)) {
        (void)sched_yield();
    }
    int ends[2];
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    *child = (OsChild){.id = 0, .stream = ends[0], .errors = -1};
    actor.stream = ends[1];
    CHECK(pthread_create(&actor.thread, NULL, act, NULL) == 0);
    return SPLICE_OK;
}

OsExit end_actor(const OsChild *child, uint64_t patience_ns) {
    if (child->id) {
        return end_process(child, patience_ns);
    }
    os_stream_finish(child->stream, true);
    CHECK(pthread_join(actor.thread, NULL) == 0);
    atomic_flag_clear(&actor.is_busy);
    return (OsExit){0, 0, false};
}

static SpliceStatus run_as_a_chain(SpliceDeviceContext *device, SpliceExecutable *executable,
                                   SpliceError *error) {
    static const uint32_t edges[] = {0, 1, 2};
    const SpliceChainNode node = {
        .struct_size = sizeof node, .inputs = edges, .outputs = edges + 2};
    const SpliceChain chain = {.struct_size = sizeof chain,
                               .nodes = (const SpliceChainNode *const[]){&node},
                               .edges = sum_graph(1)->graphs[0]->tensors,
                               .inputs = node.inputs,
                               .outputs = node.outputs,
                               .node_count = 1,
                               .edge_count = 3,
                               .input_count = 2,
                               .output_count = 1};
    SpliceEntryPoint entry = {.struct_size = sizeof entry};
    SpliceExecutable *joined;
    SPLICE_TRY(SpliceDispatchGetEntryPoint(executable, 0, &entry, error));
    if (entry.input_count != 2 || entry.output_count != 1 || entry.state_count != 0) {
        return SPLICE_FAIL(error, SPLICE_CORRUPT, "the entry point has other ports");
    }
    SPLICE_TRY(SpliceDispatchChainCreate(device, &chain, &executable, &joined, error));
    const SpliceStatus status = fuzz_invoke(device, joined, error);
    SpliceDispatchExecutableUnload(joined);
    return status;
}

static SpliceStatus use_device(SpliceLibrary *library, SpliceDispatch *instance, uint32_t index,
                               SpliceError *error) {
    SpliceCapabilities about = {.struct_size = sizeof about};
    SpliceVerdict verdict = {.struct_size = sizeof verdict};
    Bytecode bytecode = {.size = 0};
    SPLICE_TRY(SpliceDispatchGetCapabilities(instance, index, &about, error));
    SPLICE_TRY(SpliceDispatchSupport(library, NULL, about.target, sum_graph(1),
                                     (SpliceVerdict *const[]){&verdict}, error));
    CHECK(strlen(verdict.reason) < sizeof verdict.reason);
    SPLICE_TRY(SpliceDispatchCompile(library, NULL, about.target, sum_graph(1), bytecode_append,
                                     &bytecode, error));
    const SpliceExecutableSource source = {.struct_size = sizeof source,
                                           .format = SPLICE_EXECUTABLE_BYTECODE,
                                           .bytecode = bytecode.bytes,
                                           .size = bytecode.size};
    SpliceDeviceContext *device;
    SpliceExecutable *executable = NULL;
    SPLICE_TRY(SpliceDispatchDeviceContextCreate(instance, index, &device, error));
    SpliceStatus status = SpliceDispatchExecutableLoad(device, &source, &executable, error);
    status = status ? status : fuzz_invoke(device, executable, error);
    status = status ? status : run_as_a_chain(device, executable, error);
    SpliceDispatchExecutableUnload(executable);
    SpliceDispatchDeviceContextDestroy(device);
    return status;
}

static SpliceStatus use(SpliceEnvironment *environment, uint64_t flags, SpliceError *error) {
    const char *recorder = getenv("RECORDING_HOST");
    const SpliceHosting hosting = {.struct_size = sizeof hosting,
                                   .flags = flags,
                                   .command = (const char *const[]){recorder ? recorder : "", NULL},
                                   .ids = (const char *const[]){"demanding", NULL}};
    SpliceLibrary *library;
    Instances instances = {.count = 0};
    SPLICE_TRY(SpliceEnvironmentAddHostedDirectory(environment, &hosting,
                                                   BUILD_ROOT "/tests/vendors/demanding", error));
    SPLICE_TRY(SpliceEnvironmentFindLibrary(environment, "demanding", &library, error));
    SpliceStatus status = instances_open(environment, 1, &instances, error);
    for (uint32_t index = 0; status == SPLICE_OK && index < 2; index++) {
        status = use_device(library, instances.all[0], index, error);
    }
    instances_close(&instances);
    return status;
}

SpliceStatus fuzz_target(uint8_t *data, size_t size, Counter *counter, SpliceError *error) {
    for (size_t op = 0; op < OP_COUNT; op++) {
        actor.tapes[op] = (Tape){data, size};
    }
    const uint64_t flags = size ? data[0] & (SPLICE_HOSTING_LOCAL | SPLICE_HOSTING_MIRROR) : 0;
    SpliceEnvironment *environment = NULL;
    SpliceStatus status = open_environment("", counter, &environment, error);
    status = status ? status : use(environment, flags, error);
    SpliceEnvironmentDestroy(environment);
    return status;
}
