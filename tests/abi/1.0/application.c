/* An application as it was written for 1.0. `application GROWTH VENDOR_DIR FILE <IN >OUT` runs a
 * .splice file on its inputs, which come one after another: first as a model, and then as a session
 * of its own. It writes the outputs of both.
 *
 * Each struct that it passes ends at a guard page, and is GROWTH bytes longer than in 1.0. */
#include <splice/helpers.h>
#include <splice/model.h>

#include "fence.h"

static SpliceError error;
static size_t growth;

#define FENCED(Type, ...) ((Type *)fenced(&(Type){__VA_ARGS__}, sizeof(Type), growth))

static void check(int holds) {
    if (!holds) {
        (void)fprintf(stderr, "failed: %s\n", error.message);
        exit(1);
    }
}

static void log_message(void *context, SpliceLogLevel level, const char *message) {
    (void)context, (void)level, (void)message;
}

static SpliceModel *open_model(const char *directory, const char *path) {
    SpliceModel *model;
    const char *const directories[] = {directory, NULL};
    const SpliceModelOptions *options =
        FENCED(SpliceModelOptions, .path = path, .library_dirs = directories, .threads = 2,
               .environment = FENCED(SpliceEnvironmentOptions, .Log = log_message));
    check(SpliceModelOpen(options, &model, &error) == SPLICE_OK);
    return model;
}

static void run_in_an_arena(SpliceModel *model) {
    SpliceArenaInfo *needs = FENCED(SpliceArenaInfo, 0);
    check(SpliceModelMeasure(model, needs, &error) == SPLICE_OK);
    void *arena = malloc((size_t)needs->size);
    check(SpliceModelLoad(model, arena, needs->size, &error) == SPLICE_OK);
    const SpliceTensor *tensor;
    void *input;
    for (uint32_t i = 0; (input = SpliceModelGetInput(model, i, &tensor)); i++) {
        check(fread(input, SpliceTensorBytes(tensor), 1, stdin) == 1);
    }
    check(SpliceModelRun(model, &error) == SPLICE_OK);
    const void *output;
    for (uint32_t i = 0; (output = SpliceModelGetOutput(model, i, &tensor)); i++) {
        check(fwrite(output, SpliceTensorBytes(tensor), 1, stdout) == 1);
    }
    SpliceModelClose(model);
    free(arena);
}

static void transfer(SpliceBuffer *buffer, SpliceAccess mode) {
    SpliceBufferInfo *info = FENCED(SpliceBufferInfo, 0);
    void *address;
    SpliceBufferGetInfo(buffer, info);
    check(SpliceBufferLock(buffer, mode, 0, info->size, &address, &error) == SPLICE_OK);
    check(mode == SPLICE_WRITE ? fread(address, (size_t)info->size, 1, stdin) == 1
                               : fwrite(address, (size_t)info->size, 1, stdout) == 1);
    check(SpliceBufferUnlock(buffer, &error) == SPLICE_OK);
}

static void run_a_session(SpliceModel *model) {
    SplicePlan *plan;
    SpliceSession *session;
    check(SpliceModelLoadPlan(model, &plan, &error) == SPLICE_OK);
    check(SpliceSessionCreate(plan, FENCED(SpliceSessionOptions, 0), &session, &error) ==
          SPLICE_OK);
    for (uint32_t i = 0; SplicePlanGetInput(plan, i); i++) {
        transfer(SpliceSessionGetInput(session, i), SPLICE_WRITE);
    }
    check(SpliceSessionRun(session, &error) == SPLICE_OK);
    for (uint32_t i = 0; SplicePlanGetOutput(plan, i); i++) {
        transfer(SpliceSessionGetOutput(session, i), SPLICE_READ);
    }
    SpliceSessionInfo *info = FENCED(SpliceSessionInfo, 0);
    SpliceSessionGetInfo(session, info);
    for (uint32_t i = 0; i < info->copy_count; i++) {
        SpliceCopyInfo *copy = FENCED(SpliceCopyInfo, 0);
        check(SpliceSessionGetCopy(session, i, copy, &error) == SPLICE_OK && *copy->reason);
    }
    SpliceSessionDestroy(session);
    SplicePlanDestroy(plan);
    SpliceModelClose(model);
}

int main(int count, char **arguments) {
    check(count == 4);
    growth = strtoul(arguments[1], NULL, 10);
    run_in_an_arena(open_model(arguments[2], arguments[3]));
    check(fseek(stdin, 0, SEEK_SET) == 0);
    run_a_session(open_model(arguments[2], arguments[3]));
    return 0;
}
