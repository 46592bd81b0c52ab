/* Continues a prompt with a language model: prefill, then decode, on one cache updated in place.
 *
 *     splice compile smollm2.litertlm -o smollm2.splice
 *     cc generate.c $(splice config --cflags --libs) -o generate
 *     ./generate smollm2.splice prefill_64 COUNT TOKEN...
 *
 * The prompt and the COUNT tokens that it prints are numbers from the model's tokenizer.
 */
#include <stdio.h>
#include <stdlib.h>

#include <splice/helpers.h>
#include <splice/model.h>

enum { MAX_TOKENS = 4096, FIRST_TOKEN_ARGUMENT = 4 };

/* One signature, and where its inputs are. */
typedef struct Step {
    uint32_t entry;
    int32_t *tokens;
    int32_t *positions;
    int32_t width; /* The number of tokens that it takes at once. */
    float *mask;   /* NULL if the model works out its own. */
    int32_t cache_length;
} Step;

static void *find_input(SpliceModel *model, const char *name, SpliceElementType type,
                        int32_t *last_axis) {
    uint32_t index;
    const SpliceTensor *tensor = NULL;
    void *data = SpliceModelFindInput(model, name, &index, NULL) == SPLICE_OK
                     ? SpliceModelGetInput(model, index, &tensor)
                     : NULL;
    if (!data || tensor->element_type != type || tensor->rank == 0) {
        return NULL;
    }
    *last_axis = tensor->dims[tensor->rank - 1];
    return data;
}

static SpliceStatus find_step(SpliceModel *model, const char *signature, Step *step,
                              SpliceError *error) {
    SPLICE_TRY(SpliceModelFindEntry(model, signature, NULL, 0, &step->entry, error));
    SPLICE_TRY(SpliceModelSelectEntry(model, step->entry, error));
    int32_t position_count = 0;
    step->cache_length = MAX_TOKENS;
    step->tokens = find_input(model, "tokens", SPLICE_INT32, &step->width);
    step->positions = find_input(model, "input_pos", SPLICE_INT32, &position_count);
    step->mask = find_input(model, "mask", SPLICE_FLOAT32, &step->cache_length);
    if (!step->tokens || !step->positions || position_count != step->width || !step->width) {
        return SPLICE_FAIL(error, SPLICE_NOT_FOUND, "'%s' lacks tokens or input_pos", signature);
    }
    return SPLICE_OK;
}

/* Runs `count` tokens from position `first`. A short run also writes later positions of the cache,
 * and those stay masked until they are written again. */
static SpliceStatus run_step(SpliceModel *model, const Step *step, const int32_t *tokens,
                             int32_t first, int32_t count, SpliceError *error) {
    if (first + step->width > step->cache_length) {
        return SPLICE_FAIL(error, SPLICE_FAILED, "the cache is full");
    }
    for (int32_t row = 0; row < step->width; row++) {
        step->tokens[row] = row < count ? tokens[first + row] : 0;
        step->positions[row] = first + row;
        for (int32_t column = 0; step->mask && column < step->cache_length; column++) {
            step->mask[row * step->cache_length + column] = column > first + row ? -1e30f : 0;
        }
    }
    SPLICE_TRY(SpliceModelSelectEntry(model, step->entry, error));
    return SpliceModelRun(model, error);
}

static SpliceStatus best_token(SpliceModel *model, int32_t *best, SpliceError *error) {
    uint32_t index;
    const SpliceTensor *tensor;
    SPLICE_TRY(SpliceModelFindOutput(model, "logits", &index, error));
    const float *logits = SpliceModelGetOutput(model, index, &tensor);
    *best = 0;
    for (size_t token = 0; token < SpliceTensorBytes(tensor) / sizeof *logits; token++) {
        *best = logits[token] > logits[*best] ? (int32_t)token : *best;
    }
    return SPLICE_OK;
}

static SpliceStatus generate(SpliceModel *model, const char *signature, int32_t *tokens,
                             int32_t given, int32_t total, SpliceError *error) {
    Step prefill = {0};
    Step decode = {0};
    SPLICE_TRY(SpliceModelLoad(model, NULL, 0, error));
    SPLICE_TRY(find_step(model, signature, &prefill, error));
    SPLICE_TRY(find_step(model, "decode", &decode, error));
    /* Only `decode` gives logits, so it takes the prompt's last token. */
    for (int32_t first = 0; first < given - 1; first += prefill.width) {
        SPLICE_TRY(run_step(model, &prefill, tokens, first, given - 1 - first, error));
    }
    for (int32_t next = given; next < total; next++) {
        SPLICE_TRY(run_step(model, &decode, tokens, next - 1, 1, error));
        SPLICE_TRY(best_token(model, &tokens[next], error));
        (void)printf("%d%c", (int)tokens[next], next + 1 < total ? ' ' : '\n');
    }
    return SPLICE_OK;
}

int main(int argc, char **argv) {
    static int32_t tokens[MAX_TOKENS];
    const int32_t given = argc - FIRST_TOKEN_ARGUMENT;
    const long count = given > 0 ? strtol(argv[3], NULL, 10) : 0;
    if (count < 1 || count > MAX_TOKENS - given) {
        (void)fprintf(stderr, "usage: generate MODEL.splice PREFILL_SIGNATURE COUNT TOKEN...\n");
        return 2;
    }
    for (int32_t i = 0; i < given; i++) {
        tokens[i] = (int32_t)strtol(argv[FIRST_TOKEN_ARGUMENT + i], NULL, 10);
    }
    /* With this flag, each `kv_cache_*` input and its output are one buffer in both signatures. */
    const SpliceModelOptions options = {.struct_size = sizeof options,
                                        .must_understand =
                                            SPLICE_UPDATE_IN_PLACE | SPLICE_CACHE_ON_DEVICE,
                                        .path = argv[1]};
    SpliceModel *model = NULL;
    SpliceError error;
    SpliceStatus status = SpliceModelOpen(&options, &model, &error);
    if (status == SPLICE_OK) {
        status = generate(model, argv[2], tokens, given, given + (int32_t)count, &error);
    }
    if (status != SPLICE_OK) {
        (void)fprintf(stderr, "%s\n", error.message);
    }
    SpliceModelClose(model);
    return status != SPLICE_OK;
}
