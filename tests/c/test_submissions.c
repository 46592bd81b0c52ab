/* InvokeAsync, on a vendor's own async interface and on Splice's stand-in for it:
 * `test_submissions VENDOR_DIRS`. */
#include <pthread.h>

#include "support.h"

enum { FRAMES = 3, THREADS = 3, ROUNDS = 20 };

typedef struct Bench {
    SpliceDeviceContext *device;
    SpliceExecutable *executable;
} Bench;

/* Attaches a new buffer full of `value`, and leaves the port as its registration's only holder. */
static SpliceBuffer *bind(const Bench *bench, SpliceInvocationContext *invocation, uint32_t port,
                          float value) {
    SpliceError error;
    SpliceRequirements needs = {.struct_size = sizeof needs};
    SpliceBuffer *buffer;
    SpliceRegistration *registration;
    void *address;
    CHECK_OK(SpliceDispatchGetInputRequirements(invocation, 0, &needs, &error));
    CHECK_OK(SpliceBufferCreate(bench->device, &needs, NULL, &buffer, &error));
    CHECK_OK(SpliceBufferLock(buffer, SPLICE_WRITE, 0, needs.size, &address, &error));
    for (int i = 0; i < SUM_ELEMENTS; i++) {
        ((float *)address)[i] = value;
    }
    CHECK_OK(SpliceBufferUnlock(buffer, &error));
    CHECK_OK(SpliceDispatchRegisterTensorBuffer(bench->device, buffer, &registration, &error));
    CHECK_OK(port < 2 ? SpliceDispatchAttachInput(invocation, port, registration, &error)
                      : SpliceDispatchAttachOutput(invocation, 0, registration, &error));
    SpliceDispatchUnregisterTensorBuffer(registration);
    return buffer;
}

typedef struct Frame {
    SpliceEvent *done;
    SpliceBuffer *sum;
} Frame;

/* Submits `value` + 1. The inputs are destroyed before it can have run. */
static Frame submit(const Bench *bench, SpliceInvocationContext *invocation, float value,
                    SpliceEvent *after) {
    SpliceError error;
    Frame frame = {.sum = bind(bench, invocation, 2, -1)};
    SpliceBufferDestroy(bind(bench, invocation, 0, value));
    SpliceBufferDestroy(bind(bench, invocation, 1, 1));
    if (after) {
        CHECK_OK(SpliceDispatchAttachInputEvent(invocation, 1, after, &error));
    }
    CHECK_OK(SpliceDispatchInvokeAsync(invocation, NULL, &frame.done, &error));
    CHECK_OK(SpliceDispatchDetachInput(invocation, 0, &error));
    return frame;
}

static void expect(Frame frame, SpliceStatus status, float sum) {
    SpliceError error;
    void *address;
    CHECK(await_event(frame.done, &error) == status);
    CHECK_OK(
        SpliceBufferLock(frame.sum, SPLICE_READ, 0, SUM_ELEMENTS * sizeof sum, &address, &error));
    CHECK(((float *)address)[0] == sum && ((float *)address)[SUM_ELEMENTS - 1] == sum);
    CHECK_OK(SpliceBufferUnlock(frame.sum, &error));
    SpliceBufferDestroy(frame.sum);
}

static SpliceEnvironment *environment;

static void run_round(const Bench *bench) {
    SpliceError error;
    SpliceStatus outcome;
    SpliceInvocationContext *invocation;
    SpliceEvent *gates[3];
    CHECK_OK(SpliceDispatchInvocationContextCreate(bench->executable, NULL, &invocation, &error));
    for (int i = 0; i < 3; i++) {
        CHECK_OK(SpliceEventCreate(environment, &gates[i], &error));
    }

    /* The first frame's event holds back the others too, as they run in order. */
    Frame frames[FRAMES];
    for (int i = 0; i < FRAMES; i++) {
        frames[i] = submit(bench, invocation, (float)(10 * i), i == 0 ? gates[0] : NULL);
    }
    CHECK(SpliceEventWait(frames[FRAMES - 1].done, 200000, &outcome, NULL) == SPLICE_TIMED_OUT);
    SpliceEventSignal(gates[0], SPLICE_OK, NULL);
    for (int i = FRAMES; i-- > 0;) {
        expect(frames[i], SPLICE_OK, (float)(10 * i + 1));
    }

    const Frame failing = submit(bench, invocation, 1, gates[1]);
    const Frame dependent = submit(bench, invocation, 2, failing.done);
    SpliceEventSignal(gates[1], SPLICE_UNAVAILABLE, "no picture");
    expect(dependent, SPLICE_UNAVAILABLE, -1);
    expect(failing, SPLICE_UNAVAILABLE, -1);

    /* An event that is taken back fails nothing. */
    CHECK_OK(SpliceDispatchAttachInputEvent(invocation, 0, gates[1], &error));
    CHECK_OK(SpliceDispatchAttachInputEvent(invocation, 0, NULL, &error));
    expect(submit(bench, invocation, 7, NULL), SPLICE_OK, 8);

    const Frame held = submit(bench, invocation, 3, gates[2]);
    const Frame queued = submit(bench, invocation, 4, NULL);
    SpliceDispatchCancel(invocation);
    const Frame later = submit(bench, invocation, 5, NULL);
    SpliceDispatchInvocationContextDestroy(invocation);
    CHECK_OK(SpliceEventWait(later.done, 0, &outcome, &error));
    expect(held, SPLICE_CANCELLED, -1);
    expect(queued, SPLICE_CANCELLED, -1);
    expect(later, SPLICE_OK, 6);
    for (int i = 0; i < 3; i++) {
        SpliceEventDestroy(gates[i]);
    }
}

static void *run_rounds(void *bench) {
    for (int round = 0; round < ROUNDS; round++) {
        run_round(bench);
    }
    return NULL;
}

static void test_vendor(const char *id, const SpliceOptions *options) {
    SpliceError error;
    SpliceLibrary *library;
    SpliceDispatch *dispatch;
    Bench bench;
    CHECK_OK(SpliceEnvironmentFindLibrary(environment, id, &library, &error));
    CHECK_OK(SpliceDispatchInitialize(library, options, &dispatch, &error));
    CHECK_OK(SpliceDispatchDeviceContextCreate(dispatch, 0, &bench.device, &error));
    Bytecode bytecode = {.size = 0};
    CHECK_OK(SpliceDispatchCompile(library, NULL, NULL, sum_graph(1), bytecode_append, &bytecode,
                                   &error));
    const SpliceExecutableSource source = {.struct_size = sizeof source,
                                           .format = SPLICE_EXECUTABLE_BYTECODE,
                                           .bytecode = bytecode.bytes,
                                           .size = bytecode.size};
    CHECK_OK(SpliceDispatchExecutableLoad(bench.device, &source, &bench.executable, &error));
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++) {
        CHECK(pthread_create(&threads[i], NULL, run_rounds, &bench) == 0);
    }
    for (int i = 0; i < THREADS; i++) {
        pthread_join(threads[i], NULL);
    }
    SpliceDispatchExecutableUnload(bench.executable);
    SpliceDispatchDeviceContextDestroy(bench.device);
    SpliceDispatchShutdown(dispatch);
}

int main(int count, char **arguments) {
    SpliceError error;
    Counter counter;
    counter_start(&counter);
    const int descriptors = count_descriptors();
    CHECK(count == 2);
    CHECK_OK(open_environment(arguments[1], &counter, &environment, &error));
    const SpliceOptions async = {.struct_size = sizeof async,
                                 .count = 1,
                                 .keys = (const char *const[]){"async"},
                                 .values = (const char *const[]){"1"}};
    test_vendor("demanding", &async);
    test_vendor("demanding", NULL);
    SpliceEnvironmentDestroy(environment);
    CHECK(counter.live == 0 && count_descriptors() == descriptors);
    return 0;
}
