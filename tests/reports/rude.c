/* A vendor of float NEG and TANH, which takes only the first. Every text that it gives is its
 * option `words`, and its other options make it slow, large or broken by a known amount. */
#include <stdlib.h>
#include <time.h>

#include "kit/kit.h"

/* Kernels are given no instance, so the tests use one set of options at a time. */
static struct {
    char words[200];
    long first_ms;
    long each_ms;
    long megabytes; /* Held during a run. */
    bool fails;
    long runs;
} told;

static long number(const SpliceOptions *options, const char *key) {
    const char *value = kit_option(options, key);
    return value ? strtol(value, NULL, 10) : 0;
}

static SpliceStatus open_device(const SpliceHost *host, const SpliceOptions *options,
                                KitDevice *device, SpliceError *error) {
    const char *words = kit_option(options, "words");
    (void)snprintf(told.words, sizeof told.words, "%s", words ? words : "rude");
    told.first_ms = number(options, "first_ms");
    told.each_ms = number(options, "each_ms");
    told.megabytes = number(options, "megabytes");
    told.runs = 0;
    device->name = told.words;
    if (words) {
        host->Log(host->context, SPLICE_LOG_WARNING, words);
    }
    told.fails = false;
    return kit_flag_option(options, "fails", &told.fails, error);
}

static const char *decline(KitOp *op, void *params) {
    (void)op, (void)params;
    return told.words;
}

static const char *supports(KitOp *op, void *params) {
    const SpliceTensor *input = kit_input(op, 0);
    *(uint64_t *)params = SpliceTensorBytes(input) / sizeof(float);
    return input->element_type == SPLICE_FLOAT32 ? NULL : told.words;
}

static SpliceStatus prepare(const KitOp *op, void *params, KitPreparation *preparation) {
    (void)op, (void)params;
    preparation->kernel_name = told.words;
    return SPLICE_OK;
}

static SpliceStatus execute(const void *params, const KitRun *run) {
    if (told.fails) {
        return SPLICE_FAIL(run->error, SPLICE_DEVICE_LOST, "%s", told.words);
    }
    const size_t size = (size_t)told.megabytes * 1000000;
    volatile char *held = malloc(size + 1);
    for (size_t i = 0; held && i < size; i += 1024) {
        held[i] = 1;
    }
    free((void *)held);
    const long ms = told.runs++ ? told.each_ms : told.first_ms;
    if (ms) {
        (void)nanosleep(&(struct timespec){ms / 1000, ms % 1000 * 1000000}, NULL);
    }
    const float *input = kit_in(run, 0);
    float *output = kit_out(run, 0);
    for (uint64_t i = 0; i < *(const uint64_t *)params; i++) {
        output[i] = -input[i];
    }
    return SPLICE_OK;
}

#define UNARY(operator_code, judge)                                                                \
    {.code = (operator_code),                                                                      \
     .required_inputs = 1,                                                                         \
     .most_inputs = 1,                                                                             \
     .outputs = 1,                                                                                 \
     .params_size = sizeof(uint64_t),                                                              \
     .supports = (judge),                                                                          \
     .prepare = prepare,                                                                           \
     .execute = execute}

static const KitKernel neg = UNARY(SPLICE_OP_NEG, supports);
static const KitKernel declined = UNARY(SPLICE_OP_TANH, decline);
static const KitKernel *const kernels[] = {&neg, &declined, NULL};
static const char *const keys[] = {"words", "first_ms", "each_ms", "megabytes", "fails", NULL};

static const KitVendor vendor = {
    .root = KIT_ROOT("rude", "\x1b[2J[red]Rude\nforged", "\x1b]0;1\a"),
    .device_class = SPLICE_DEVICE_NPU,
    .kernels = kernels,
    .option_keys = keys,
    .open = open_device,
};

SPLICE_VENDOR_ENTRY(rude) {
    (void)host_abi_version;
    return &vendor.root;
}
