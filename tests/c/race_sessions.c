/* `race_sessions VENDOR_DIRS PLAN...` runs sessions of each plan, whose inputs are floats, on
 * several threads. Every run must give the bytes that its steps give one at a time. */
#include <pthread.h>

#include "support.h"

enum { THREADS = 3, ROUNDS = 30 };

static void ignore_span(void *context, uint32_t step, const SpliceSpan *span) {
    (void)context, (void)step, (void)span;
}

static void run_on(SpliceSession *session, uint64_t seed) {
    SpliceError error;
    size_t size;
    for (uint32_t i = 0; SpliceSessionGetInput(session, i); i++) {
        float *values = buffer_bytes(SpliceSessionGetInput(session, i), &size);
        for (size_t k = 0; k < size / sizeof *values; k++) {
            values[k] = (float)(next_random(&seed) % 64) / 16;
        }
    }
    CHECK_OK(SpliceSessionRun(session, &error));
}

static void *race(void *plan) {
    SpliceError error;
    SpliceSession *overlapped;
    SpliceSession *in_order;
    CHECK_OK(SpliceSessionCreate(plan, NULL, &overlapped, &error));
    CHECK_OK(SpliceSessionCreate(plan, NULL, &in_order, &error));
    SpliceSessionSetProfiler(in_order, ignore_span, NULL);
    for (uint64_t round = 0; round < ROUNDS; round++) {
        run_on(overlapped, round);
        run_on(in_order, round);
        for (uint32_t i = 0; SpliceSessionGetOutput(in_order, i); i++) {
            size_t size;
            const void *actual = buffer_bytes(SpliceSessionGetOutput(overlapped, i), &size);
            const void *expected = buffer_bytes(SpliceSessionGetOutput(in_order, i), &size);
            CHECK(memcmp(actual, expected, size) == 0);
        }
    }
    SpliceSessionDestroy(overlapped);
    SpliceSessionDestroy(in_order);
    return NULL;
}

int main(int count, char **arguments) {
    SpliceError error;
    SpliceEnvironment *environment;
    Instances instances;
    CHECK(count >= 3);
    const int descriptors = count_descriptors();
    CHECK_OK(open_environment(arguments[1], NULL, &environment, &error));
    CHECK_OK(instances_open(environment, 2, &instances, &error));
    for (int i = 2; i < count; i++) {
        SplicePlanSource source = {.struct_size = sizeof source,
                                   .vendors = instances.all,
                                   .vendor_count = instances.count};
        size_t size;
        void *data = read_file(arguments[i], &size);
        source.data = data;
        source.size = size;
        SplicePlan *plan;
        pthread_t threads[THREADS];
        CHECK_OK(SplicePlanLoad(environment, &source, &plan, &error));
        for (int k = 0; k < THREADS; k++) {
            CHECK(pthread_create(&threads[k], NULL, race, plan) == 0);
        }
        for (int k = 0; k < THREADS; k++) {
            pthread_join(threads[k], NULL);
        }
        SplicePlanDestroy(plan);
        free(data);
    }
    instances_close(&instances);
    SpliceEnvironmentDestroy(environment);
    CHECK(count_descriptors() == descriptors);
    printf("%d\n", (count - 2) * THREADS * ROUNDS);
    return 0;
}
