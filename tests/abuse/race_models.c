/* `race_models FILE IN OUT` runs a .splice file of one input and one output on eight threads: first
 * with a model each, and then with a session each of one plan. It prints the number of runs. */
#include <pthread.h>

#include "splice/model.h"
#include "support.h"

enum { THREADS = 8, ROUNDS = 10 };

static SpliceModelOptions options = {.struct_size = sizeof options, .threads = 2};
static const void *input;
static const void *expected;
static atomic_int runs;

static void run(SpliceSession *session) {
    SpliceError error;
    size_t size;
    for (int round = 0; round < ROUNDS; round++, runs++) {
        void *source = buffer_bytes(SpliceSessionGetInput(session, 0), &size);
        memcpy(source, input, size);
        void *result = buffer_bytes(SpliceSessionGetOutput(session, 0), &size);
        memset(result, 0, size);
        CHECK_OK(SpliceSessionRun(session, &error));
        CHECK(memcmp(result, expected, size) == 0);
    }
}

static void *with_a_model(void *unused) {
    SpliceError error;
    SpliceModel *model;
    CHECK_OK(SpliceModelOpen(&options, &model, &error));
    CHECK_OK(SpliceModelLoad(model, NULL, 0, &error));
    run(SpliceModelGetSession(model));
    SpliceModelClose(model);
    return unused;
}

static void *with_a_session(void *plan) {
    SpliceError error;
    SpliceSession *session;
    CHECK_OK(SpliceSessionCreate(plan, NULL, &session, &error));
    run(session);
    SpliceSessionDestroy(session);
    return NULL;
}

static void race(void *(*work)(void *), void *context) {
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++) {
        CHECK(pthread_create(&threads[i], NULL, work, context) == 0);
    }
    for (int i = 0; i < THREADS; i++) {
        CHECK(pthread_join(threads[i], NULL) == 0);
    }
}

int main(int count, char **arguments) {
    SpliceError error;
    SpliceModel *model;
    SplicePlan *plan;
    size_t size;
    CHECK(count == 4);
    options.path = arguments[1];
    input = read_file(arguments[2], &size);
    expected = read_file(arguments[3], &size);
    race(with_a_model, NULL);
    CHECK_OK(SpliceModelOpen(&options, &model, &error));
    CHECK_OK(SpliceModelLoadPlan(model, &plan, &error));
    race(with_a_session, plan);
    SplicePlanDestroy(plan);
    SpliceModelClose(model);
    printf("%d\n", runs);
    return 0;
}
