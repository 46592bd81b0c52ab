/* starve_model MODEL: tries every arena that is too small, and a failure of each allocation outside
 * the arena. Prints the number of each. Nothing may leak, and the model must stay usable. */
#include <inttypes.h>

#include "splice/model.h"
#include "support.h"

static SpliceStatus open_counted(const char *path, Counter *counter, SpliceModel **model,
                                 SpliceError *error) {
    const SpliceEnvironmentOptions services = {.struct_size = sizeof services,
                                               .allocator = &counter->allocator};
    const SpliceModelOptions options = {
        .struct_size = sizeof options, .path = path, .environment = &services, .threads = 1};
    return SpliceModelOpen(&options, model, error);
}

static SpliceStatus run_on_zeros(SpliceModel *model, SpliceError *error) {
    const SpliceTensor *tensor;
    void *input;
    for (uint32_t i = 0; (input = SpliceModelGetInput(model, i, &tensor)); i++) {
        memset(input, 0, SpliceTensorBytes(tensor));
    }
    return SpliceModelRun(model, error);
}

static uint64_t try_arenas(const char *path) {
    SpliceError error;
    Counter counter;
    counter_start(&counter);
    SpliceModel *model;
    SpliceArenaInfo needs = {.struct_size = sizeof needs};
    CHECK_OK(open_counted(path, &counter, &model, &error));
    CHECK_OK(SpliceModelMeasure(model, &needs, &error));
    CHECK_FAILS(SpliceModelRun(model, &error), SPLICE_WRONG_STATE, "not loaded");
    CHECK(!SpliceModelGetInput(model, 0, NULL));

    char words[64];
    (void)snprintf(words, sizeof words, "the plan needs %" PRIu64, needs.size);
    uint64_t tried = 0;
    for (size_t size = 7; size < needs.size; size += 8, tried++) {
        void *small = malloc(size);
        CHECK_FAILS(SpliceModelLoad(model, small, size, &error), SPLICE_OUT_OF_MEMORY, words);
        free(small);
    }
    char *arena = malloc((size_t)needs.size);
    CHECK_FAILS(SpliceModelLoad(model, arena + 4, 64, &error), SPLICE_INVALID_ARGUMENT, "aligned");
    CHECK_OK(SpliceModelLoad(model, arena, needs.size, &error));
    CHECK_FAILS(SpliceModelLoad(model, NULL, 0, &error), SPLICE_WRONG_STATE, "already loaded");
    CHECK_OK(run_on_zeros(model, &error));
    SpliceModelClose(model);
    free(arena);
    CHECK(counter.live == 0);
    return tried;
}

static uint64_t fail_allocations(const char *path) {
    for (uint64_t failing = 1;; failing++) {
        SpliceError error;
        Counter counter;
        counter_start(&counter);
        counter.failing_call = failing;
        SpliceModel *model = NULL;
        SpliceArenaInfo needs = {.struct_size = sizeof needs};
        SpliceStatus status = open_counted(path, &counter, &model, &error);
        status = status == SPLICE_OK ? SpliceModelMeasure(model, &needs, &error) : status;
        status = status == SPLICE_OK ? SpliceModelLoad(model, NULL, 0, &error) : status;
        status = status == SPLICE_OK ? run_on_zeros(model, &error) : status;
        SpliceModelClose(model);
        CHECK(counter.live == 0 && (status == SPLICE_OK || status == SPLICE_OUT_OF_MEMORY));
        if (counter.calls < failing) {
            CHECK(status == SPLICE_OK);
            return failing - 1;
        }
    }
}

int main(int argc, char **argv) {
    CHECK(argc == 2);
    const uint64_t arenas = try_arenas(argv[1]);
    printf("%" PRIu64 " %" PRIu64 "\n", arenas, fail_allocations(argv[1]));
    return 0;
}
