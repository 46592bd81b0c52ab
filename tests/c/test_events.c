/* Events, across threads and through descriptors. */
#include <poll.h>
#include <pthread.h>
#include <unistd.h>

#include "support.h"

enum { ROUNDS = 200, WAITERS = 3 };

static SpliceEnvironment *environment;

static SpliceEvent *new_event(void) {
    SpliceError error;
    SpliceEvent *event;
    CHECK_OK(SpliceEventCreate(environment, &event, &error));
    return event;
}

/* A callback that passes the outcome on to another event. */
static void relay(void *context, SpliceStatus status, const char *message) {
    SpliceEventSignal(context, status, message);
}

static bool is_readable(int descriptor) {
    return poll(&(struct pollfd){.fd = descriptor, .events = POLLIN}, 1, 0) == 1;
}

static void test_the_first_signal_is_kept(void) {
    SpliceError error;
    SpliceStatus outcome;
    SpliceEvent *event = new_event();
    int32_t descriptor;
    CHECK_OK(SpliceEventExport(event, &descriptor, &error));
    CHECK_FAILS(SpliceEventWait(event, 1000000, &outcome, &error), SPLICE_TIMED_OUT, "pending");
    CHECK(!is_readable(descriptor));
    SpliceEventSignal(event, SPLICE_DEVICE_LOST, "unplugged");
    SpliceEventSignal(event, SPLICE_OK, NULL);
    CHECK_FAILS(await_event(event, &error), SPLICE_DEVICE_LOST, "unplugged");
    uint64_t count;
    CHECK(read(descriptor, &count, sizeof count) == sizeof count && is_readable(descriptor));
    close(descriptor);
}

typedef enum { WRITE, HANG_UP, DESTROY } Ending;

static void test_an_import_is_watched(Ending ending) {
    SpliceError error;
    int ends[2];
    SpliceEvent *imported;
    SpliceEvent *told = new_event();
    CHECK(pipe(ends) == 0);
    CHECK_OK(SpliceEventImport(environment, ends[0], &imported, &error));
    close(ends[0]);
    CHECK_OK(SpliceEventNotify(imported, relay, told, &error));
    SpliceStatus outcome;
    CHECK(SpliceEventWait(told, 0, &outcome, &error) == SPLICE_TIMED_OUT);
    if (ending == DESTROY) {
        SpliceEventDestroy(imported);
    }
    CHECK(ending != WRITE || write(ends[1], "", 1) == 1);
    close(ends[1]);
    CHECK_OK(SpliceEventWait(told, SPLICE_WAIT_FOREVER, &outcome, &error));
    const SpliceStatus expected[] = {SPLICE_OK, SPLICE_FAILED, SPLICE_CANCELLED};
    CHECK(outcome == expected[ending]);
    if (ending != DESTROY) {
        SpliceEventDestroy(imported);
    }
    SpliceEventDestroy(told);
}

typedef struct Race {
    SpliceEvent *event;
    int payload; /* Plain, so that TSan sees whether the event orders it. */
    atomic_int calls;
} Race;

static void count_call(void *context, SpliceStatus status, const char *message) {
    Race *race = context;
    CHECK(status == SPLICE_OK && !*message && race->payload == 1);
    race->calls++;
}

static void *listen_and_wait(void *context) {
    Race *race = context;
    SpliceError error;
    SpliceStatus outcome;
    CHECK_OK(SpliceEventNotify(race->event, count_call, race, &error));
    CHECK_OK(SpliceEventWait(race->event, SPLICE_WAIT_FOREVER, &outcome, &error));
    CHECK(outcome == SPLICE_OK && race->payload == 1);
    return NULL;
}

static void test_waiters_race_the_signal(void) {
    Race race = {.event = new_event()};
    pthread_t threads[WAITERS];
    for (int i = 0; i < WAITERS; i++) {
        CHECK(pthread_create(&threads[i], NULL, listen_and_wait, &race) == 0);
    }
    race.payload = 1;
    SpliceEventSignal(race.event, SPLICE_OK, NULL);
    for (int i = 0; i < WAITERS; i++) {
        pthread_join(threads[i], NULL);
    }
    CHECK(race.calls == WAITERS);
    SpliceEventDestroy(race.event);
}

int main(void) {
    SpliceError error;
    Counter counter;
    counter_start(&counter);
    const int descriptors = count_descriptors();
    CHECK_OK(open_environment("", &counter, &environment, &error));
    SpliceEvent *event;
    CHECK_FAILS(SpliceEventImport(environment, -1, &event, &error), SPLICE_INVALID_ARGUMENT,
                "descriptor");
    test_the_first_signal_is_kept();
    for (int round = 0; round < ROUNDS; round++) {
        test_an_import_is_watched((Ending)(round % 3));
        test_waiters_race_the_signal();
    }
    SpliceEnvironmentDestroy(environment);
    CHECK(counter.live == 0 && count_descriptors() == descriptors);
    return 0;
}
