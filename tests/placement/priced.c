/* An accelerator whose prices are whatever its options declare.
 *
 *   costs             The nanoseconds of each operator, by its index, repeating. -1 declines it.
 *   launch_ns, bytes_per_second
 *   slow              "NEG" or "ABS": that kernel really takes a millisecond longer.
 *   fails             "NEG" or "ABS": that kernel fails.
 *   unloadable        "NEG" or "ABS": that kernel is claimed, and then fails to load.
 *
 * It has NEG, ABS, and reference's ADD.
 */
#include <stdlib.h>

#include "kit/program.h"
#include "reference/reference.h"

enum { DELAY_NS = 1000000 };

typedef struct Habits {
    const SpliceHost *host;
    int32_t slow; /* These three are operator codes. */
    int32_t fails;
    int32_t unloadable;
    SplicePool pool;
} Habits;

typedef struct Sign {
    size_t count;
    const Habits *habits;
} Sign;

static const char *sign_supports(KitOp *op, void *params) {
    const SpliceTensor *input = kit_input(op, 0);
    KIT_REQUIRE(input->element_type == SPLICE_FLOAT32 &&
                    kit_same_type_and_shape(input, kit_output(op, 0)),
                "it takes only floats");
    ((Sign *)params)->count = SpliceTensorElements(input);
    return NULL;
}

static SpliceStatus sign_prepare(const KitOp *op, void *params, KitPreparation *preparation) {
    const Habits *habits = ((Sign *)params)->habits = preparation->device;
    return op->source->code == habits->unloadable
               ? SPLICE_FAIL(preparation->error, SPLICE_OUT_OF_MEMORY, "the SRAM is full")
               : SPLICE_OK;
}

static SpliceStatus sign_execute(const void *params, const KitRun *run) {
    const Sign *self = params;
    const int32_t code = run->source->code;
    if (code == self->habits->fails) {
        return SPLICE_FAIL(run->error, SPLICE_FAILED, "the kernel broke");
    }
    if (code == self->habits->slow) {
        const SpliceHost *host = self->habits->host;
        const uint64_t end = host->Now(host->context) + DELAY_NS;
        while (host->Now(host->context) < end) {
        }
    }
    const uint32_t sign = 1u << 31;
    const uint32_t keep = code == SPLICE_OP_NEG ? UINT32_MAX : ~sign;
    const uint32_t flip = code == SPLICE_OP_NEG ? sign : 0;
    const uint32_t *input = kit_in(run, 0);
    uint32_t *output = kit_out(run, 0);
    for (size_t i = 0, count = self->count; i < count; i++) {
        output[i] = (input[i] & keep) ^ flip;
    }
    return SPLICE_OK;
}

static int32_t code_in(const SpliceOptions *options, const char *key) {
    const char *name = kit_option(options, key);
    if (!name) {
        return -1;
    }
    return strcmp(name, "NEG") == 0 ? SPLICE_OP_NEG : SPLICE_OP_ABS;
}

static uint64_t number_in(const SpliceOptions *options, const char *key) {
    const char *text = kit_option(options, key);
    return text ? strtoull(text, NULL, 10) : 0;
}

static SpliceStatus open_device(const SpliceHost *host, const SpliceOptions *options,
                                KitDevice *device, SpliceError *error) {
    SplicePool pool = {host->allocator, NULL};
    Habits *habits = SplicePoolAllocate(&pool, 1, sizeof *habits);
    if (!habits) {
        return SPLICE_NO_MEMORY(error);
    }
    *habits = (Habits){host, code_in(options, "slow"), code_in(options, "fails"),
                       code_in(options, "unloadable"), pool};
    device->state = habits;
    device->launch_ns = number_in(options, "launch_ns");
    device->copy_bytes_per_second = number_in(options, "bytes_per_second");
    return SPLICE_OK;
}

static void close_device(void *state) { SplicePoolFree(((Habits *)state)->pool); }

static SpliceStatus support(const SpliceVendor *root, const SpliceCompileRequest *request,
                            SpliceVerdict *const *verdicts, SpliceError *error) {
    SPLICE_TRY(kit_compiler.Support(root, request, verdicts, error));
    const char *costs = kit_option(request->options, "costs");
    const char *next = costs;
    for (uint32_t i = 0; costs && i < request->graph_view->graphs[0]->operator_count; i++) {
        char *end;
        const long long cost = strtoll(next, &end, 10);
        next = *end == ',' ? end + 1 : costs;
        if (cost < 0) {
            *verdicts[i] = (SpliceVerdict){.struct_size = verdicts[i]->struct_size,
                                           .reason = "it has no price for this operator"};
        } else {
            verdicts[i]->estimated_ns = (uint64_t)cost;
        }
    }
    return SPLICE_OK;
}

#define SIGN(code) {(code), 1, 1, 1, 0, sizeof(Sign), sign_supports, sign_prepare, sign_execute}

static const KitKernel negate = SIGN(SPLICE_OP_NEG);
static const KitKernel absolute = SIGN(SPLICE_OP_ABS);
static const SpliceCompilerInterface compiler = {.struct_size = sizeof compiler,
                                                 .Support = support};

static const KitVendor vendor = {
    .root = {.struct_size = sizeof(SpliceVendor),
             .abi_version = SPLICE_ABI_VERSION,
             .id = VENDOR_ID,
             .name = "An accelerator with declared prices",
             .version = "1",
             .dispatch = &kit_dispatch,
             .compiler = &compiler,
             .GetExtension = PROFILES ? kit_get_extension : NULL},
    .device_class = SPLICE_DEVICE_NPU,
    .kernels = (const KitKernel *const[]){&negate, &absolute, &reference_add, NULL},
    .option_keys = (const char *const[]){"bytes_per_second", "costs", "fails", "launch_ns", "slow",
                                         "unloadable", NULL},
    .open = open_device,
    .close = close_device,
};

SPLICE_VENDOR_ENTRY(priced) {
    (void)host_abi_version;
    return &vendor.root;
}
