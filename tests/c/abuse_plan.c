/* `abuse_plan starve VENDOR_DIRS PLAN` fails each allocation in turn, from the first to the last.
 * `abuse_plan ROUNDS VENDOR_DIRS PLAN...` damages each plan in that many seeded ways.
 * Either way, each attempt must fail with a message or run, and must leak nothing. It prints how
 * many failed and how many ran. */
#include "support.h"

static uint64_t failed;
static uint64_t ran;

static SpliceStatus try_plan(SpliceEnvironment *environment, const Instances *instances,
                             const void *plan, size_t size, SpliceError *error) {
    SpliceSession *session;
    SPLICE_TRY(open_session(environment, instances, plan, size, &session, error));
    const SpliceStatus status = SpliceSessionRun(session, error);
    SpliceSessionDestroy(session);
    return status;
}

static void tally(SpliceStatus status, const SpliceError *error) {
    CHECK(status == SPLICE_OK || error->message[0]);
    ++*(status == SPLICE_OK ? &ran : &failed);
}

static void starve(const char *directories, const void *plan, size_t size) {
    const uint64_t ran_before = ran;
    for (uint64_t call = 1; ran == ran_before; call++) {
        SpliceError error = {""};
        Counter counter;
        counter_start(&counter);
        counter.failing_call = call;
        SpliceEnvironment *environment = NULL;
        Instances instances = {.count = 0};
        SpliceStatus status = open_environment(directories, &counter, &environment, &error);
        status = status == SPLICE_OK ? instances_open(environment, 2, &instances, &error) : status;
        status =
            status == SPLICE_OK ? try_plan(environment, &instances, plan, size, &error) : status;
        instances_close(&instances);
        SpliceEnvironmentDestroy(environment);
        CHECK(status == (counter.calls >= call ? SPLICE_OUT_OF_MEMORY : SPLICE_OK) &&
              counter.live == 0);
        tally(status, &error);
    }
}

/* Most of a plan is 32-bit fields, where small steps and extremes get furthest. */
static void damage(uint8_t *plan, size_t size, uint64_t *seed) {
    static const uint32_t extremes[] = {0,   1,      2,         8,          9,
                                        255, 0xffff, INT32_MAX, 0x80000000, UINT32_MAX};
    const size_t at = next_random(seed) % (size / 4) * 4;
    const uint32_t choice = next_random(seed);
    uint32_t word;
    memcpy(&word, plan + at, sizeof word);
    if (choice % 3 == 0) {
        word ^= 1u << choice / 3 % 32;
    } else if (choice % 3 == 1) {
        word += choice / 3 % 9 - 4;
    } else {
        word = extremes[choice / 3 % (sizeof extremes / sizeof *extremes)];
    }
    memcpy(plan + at, &word, sizeof word);
}

static void corrupt(const char *directories, const void *plan, size_t size, uint64_t rounds) {
    SpliceError error;
    Counter counter;
    counter_start(&counter);
    counter.largest = 1 << 22;
    SpliceEnvironment *environment;
    Instances instances;
    CHECK_OK(open_environment(directories, &counter, &environment, &error));
    CHECK_OK(instances_open(environment, 1, &instances, &error));
    const uint64_t live = counter.live;
    for (uint64_t round = 0; round < rounds; round++) {
        uint64_t seed = round * 7919 + size;
        const size_t length = round % 16 == 0 ? next_random(&seed) % size : size;
        uint8_t *copy = copy_aligned(plan, length);
        for (uint64_t change = 0; length == size && change <= round % 2; change++) {
            damage(copy, size, &seed);
        }
        error.message[0] = '\0';
        tally(try_plan(environment, &instances, copy, length, &error), &error);
        CHECK(counter.live == live);
        free(copy);
    }
    instances_close(&instances);
    SpliceEnvironmentDestroy(environment);
}

int main(int count, char **arguments) {
    CHECK(count >= 4);
    for (int i = 3; i < count; i++) {
        size_t size;
        void *plan = read_file(arguments[i], &size);
        if (strcmp(arguments[1], "starve") == 0) {
            starve(arguments[2], plan, size);
        } else {
            corrupt(arguments[2], plan, size, strtoul(arguments[1], NULL, 10));
        }
        free(plan);
    }
    printf("%llu %llu\n", (unsigned long long)failed, (unsigned long long)ran);
    return 0;
}
