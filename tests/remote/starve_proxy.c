/* `starve_proxy STEP VENDOR_DIRS PLAN` fails every STEPth allocation in turn. Each attempt must
 * run, or fail with a message, and leave no memory, descriptor or process. It prints how many
 * failed and how many ran. */
#include <errno.h>
#include <sys/wait.h>

#include "support.h"

static void ignore_metric(void *context, const SpliceMetric *metric) {
    *(size_t *)context += strlen(metric->name) + strlen(metric->unit);
}

static void ignore_span(void *context, uint32_t step, const SpliceSpan *span) {
    *(size_t *)context += step + strlen(span->kernel);
}

static SpliceStatus use(SpliceSession *session, SpliceError *error) {
    size_t seen = 0;
    SPLICE_TRY(SpliceSessionRun(session, error));
    SpliceSessionSetProfiler(session, ignore_span, &seen);
    SPLICE_TRY(SpliceSessionRun(session, error));
    return SpliceSessionGetMetrics(session, 0, ignore_metric, &seen, error);
}

static SpliceStatus attempt(const char *directories, const void *plan, size_t size,
                            Counter *counter) {
    SpliceError error = {""};
    SpliceEnvironment *environment = NULL;
    SpliceSession *session = NULL;
    Instances instances = {.count = 0};
    const int descriptors = count_descriptors();
    SpliceStatus status = open_environment(directories, counter, &environment, &error);
    status = status == SPLICE_OK ? instances_open(environment, 1, &instances, &error) : status;
    if (status == SPLICE_OK) {
        status = open_session(environment, &instances, plan, size, &session, &error);
    }
    status = status == SPLICE_OK ? use(session, &error) : status;
    SpliceSessionDestroy(session);
    instances_close(&instances);
    SpliceEnvironmentDestroy(environment);
    CHECK(status == SPLICE_OK || error.message[0]);
    CHECK(counter->live == 0 && count_descriptors() == descriptors);
    CHECK(waitpid(-1, NULL, WNOHANG) < 0 && errno == ECHILD);
    return status;
}

int main(int count, char **arguments) {
    CHECK(count == 4);
    const uint64_t step = strtoul(arguments[1], NULL, 10);
    CHECK(step > 0);
    size_t size;
    void *plan = read_file(arguments[3], &size);
    Counter counter;
    counter_start(&counter);
    CHECK(attempt(arguments[2], plan, size, &counter) == SPLICE_OK);
    const uint64_t calls = counter.calls;
    unsigned outcomes[2] = {0, 0};
    for (uint64_t call = 1; call <= calls; call += step) {
        counter_start(&counter);
        counter.failing_call = call;
        const SpliceStatus status = attempt(arguments[2], plan, size, &counter);
        CHECK(status == SPLICE_OK || status == SPLICE_OUT_OF_MEMORY);
        outcomes[status == SPLICE_OK]++;
    }
    free(plan);
    printf("%u %u\n", outcomes[0], outcomes[1]);
    return 0;
}
