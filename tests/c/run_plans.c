/* `run_plans VENDOR_DIRS THREADS STEM...` runs each STEM.plan on STEM.in and writes STEM.out, where
 * a file holds its tensors one after another. It prints the name of each kernel that ran. */
#include "support.h"

static void print_kernel(void *context, uint32_t step, const SpliceSpan *span) {
    (void)context, (void)step;
    puts(span->kernel);
}

static FILE *open_beside(const char *stem, const char *suffix, const char *mode, char path[4096]) {
    (void)snprintf(path, 4096, "%s.%s", stem, suffix);
    FILE *file = fopen(path, mode);
    CHECK(file);
    return file;
}

static void run_plan(SpliceEnvironment *environment, const Instances *instances,
                     const Counter *counter, const char *stem) {
    SpliceError error;
    char path[4096];
    size_t size;
    SpliceSession *session;
    (void)snprintf(path, sizeof path, "%s.plan", stem);
    void *plan = read_file(path, &size);
    CHECK_OK(open_session(environment, instances, plan, size, &session, &error));

    FILE *file = open_beside(stem, "in", "rb", path);
    for (uint32_t i = 0; SpliceSessionGetInput(session, i); i++) {
        void *bytes = buffer_bytes(SpliceSessionGetInput(session, i), &size);
        CHECK(fread(bytes, 1, size, file) == size);
    }
    CHECK(fclose(file) == 0);

    const uint64_t allocations = counter->calls;
    SpliceSessionSetProfiler(session, print_kernel, NULL);
    CHECK_OK(SpliceSessionRun(session, &error));
    CHECK(counter->calls == allocations);

    file = open_beside(stem, "out", "wb", path);
    for (uint32_t i = 0; SpliceSessionGetOutput(session, i); i++) {
        const void *bytes = buffer_bytes(SpliceSessionGetOutput(session, i), &size);
        CHECK(fwrite(bytes, 1, size, file) == size);
    }
    CHECK(fclose(file) == 0);
    SpliceSessionDestroy(session);
    free(plan);
}

int main(int count, char **arguments) {
    SpliceError error;
    Counter counter;
    counter_start(&counter);
    SpliceEnvironment *environment;
    Instances instances;
    CHECK(count >= 3);
    CHECK_OK(open_environment(arguments[1], &counter, &environment, &error));
    CHECK_OK(
        instances_open(environment, (uint32_t)strtoul(arguments[2], NULL, 10), &instances, &error));
    for (int i = 3; i < count; i++) {
        run_plan(environment, &instances, &counter, arguments[i]);
    }
    instances_close(&instances);
    SpliceEnvironmentDestroy(environment);
    CHECK(counter.live == 0);
    return 0;
}
