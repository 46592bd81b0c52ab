/* A vendor of FULLY_CONNECTED and pointwise CONV_2D, whose option `habit` picks one way to depart
 * from `reference`. Some habits are faults, and some are within the specification. */
#include <math.h>
#include <signal.h>
#include <string.h>

#include "kit/kit.h"
#include "kit/quantize.h"

typedef struct Dense {
    const char *habit;
    const SpliceTensor *source, *filter, *result;
    size_t rows, depth, units;
    KitActivation activation;
    bool follows_a_layer;
} Dense;

static bool has(const Dense *dense, const char *habit) { return strcmp(dense->habit, habit) == 0; }

static const char *describe_types(const KitOp *op, const Dense *dense) {
    const SpliceTensor *bias = kit_input(op, 2);
    const SpliceTensor *filter = dense->filter;
    const bool is_real = dense->source->element_type == SPLICE_FLOAT32;
    KIT_REQUIRE(dense->result->element_type == dense->source->element_type &&
                    (is_real || dense->source->element_type == SPLICE_INT8),
                "it takes float32 and int8");
    KIT_REQUIRE(!bias || bias->element_type == (is_real ? SPLICE_FLOAT32 : SPLICE_INT32),
                "the bias has another type");
    KIT_REQUIRE(filter->element_type == SPLICE_FLOAT32 ||
                    (filter->element_type == SPLICE_INT8 && kit_zero_point(filter) == 0),
                "the filter must be float32, or symmetric int8");
    return NULL;
}

static const char *supports(KitOp *op, void *params) {
    Dense *dense = params;
    *dense = (Dense){
        .source = kit_input(op, 0), .filter = kit_input(op, 1), .result = kit_output(op, 0)};
    KIT_CHECK(describe_types(op, dense));
    dense->units = (size_t)dense->filter->dims[0];
    dense->depth = kit_dims_product(dense->filter, 1, dense->filter->rank);
    dense->rows = kit_dims_product(dense->result, 0, dense->result->rank) / dense->units;
    KIT_REQUIRE(kit_dims_product(dense->source, 0, dense->source->rank) ==
                        dense->rows * dense->depth &&
                    dense->depth == (size_t)dense->filter->dims[dense->filter->rank - 1],
                "it takes only pointwise layers");
    static const char *const idle[] = {"keep_num_dims", "padding",           "stride_h",
                                       "stride_w",      "dilation_h_factor", "dilation_w_factor"};
    for (size_t i = 0; i < sizeof idle / sizeof *idle; i++) {
        kit_ignore(op, idle[i]);
    }
    for (uint32_t i = 0; i < op->graph->operator_count; i++) {
        const SpliceOperator *other = op->graph->operators[i];
        dense->follows_a_layer |= other->output_count && other->outputs[0] == op->source->inputs[0];
    }
    op->inexact = !CLAIMS_EXACT;
    return kit_describe_activation(kit_int(op, "fused_activation_function"), dense->result,
                                   &dense->activation);
}

static SpliceStatus prepare(const KitOp *op, void *params, KitPreparation *preparation) {
    Dense *dense = params;
    dense->habit = preparation->device;
    if (has(dense, "needs_bias") && !kit_input(op, 2)) {
        return SPLICE_FAIL(preparation->error, SPLICE_UNSUPPORTED, "there is no bias");
    }
    if (has(dense, "is_small") && dense->depth > 32) {
        return SPLICE_FAIL(preparation->error, SPLICE_OUT_OF_MEMORY, "the weights do not fit");
    }
    return SPLICE_OK;
}

static float filter_scale(const Dense *dense, size_t unit) {
    const SpliceQuantization *scaling = dense->filter->quantization;
    return scaling->scales[scaling->count > 1 && !has(dense, "takes_first_scale") ? unit : 0];
}

static float real_sum(const Dense *dense, const float *row, const void *filter, size_t unit) {
    const bool is_hybrid = dense->filter->element_type == SPLICE_INT8;
    float sum = 0;
    float step = 0;
    for (size_t i = 0; i < dense->depth && is_hybrid && has(dense, "rounds_source"); i++) {
        step = fmaxf(step, fabsf(row[i]) / 127);
    }
    for (size_t i = dense->depth; i-- > 0;) { /* Not the order that `reference` sums in. */
        const size_t at = unit * dense->depth + i;
        float weight = is_hybrid ? (float)((const int8_t *)filter)[at] * filter_scale(dense, unit)
                                 : ((const float *)filter)[at];
        if (has(dense, "skips_zero_weights") && weight == 0) {
            continue;
        }
        if (has(dense, "halves_weights") && !is_hybrid) {
            int exponent = 0;
            const float mantissa = frexpf(weight, &exponent);
            weight = ldexpf(roundf(mantissa * 2048), exponent - 11);
        }
        sum += weight * (step > 0 ? roundf(row[i] / step) * step : row[i]);
    }
    return sum;
}

static int64_t integer_sum(const Dense *dense, const int8_t *row, const int8_t *weights) {
    const bool is_tiled = has(dense, "drops_tail") && dense->depth > 32;
    const bool is_special =
        has(dense, "slips_at_384x96") && dense->depth == 384 && dense->units == 96;
    const size_t depth = is_tiled ? dense->depth / 4 * 4 : dense->depth - is_special;
    const bool is_fused = has(dense, "fuses_badly") && dense->follows_a_layer;
    const int32_t zero_point = is_fused ? 0 : kit_zero_point(dense->source);
    const bool is_narrow = has(dense, "sums_pairs_in_16_bits");
    int64_t sum = 0;
    for (size_t i = 0; i < depth; i += 2) {
        int32_t pair = 0;
        for (size_t j = i; j < kit_min(i + 2, depth); j++) {
            pair += (row[j] + 128) * weights[j]; /* As x86's pmaddubsw takes them. */
            sum -= (int64_t)(zero_point + 128) * weights[j];
        }
        sum += is_narrow ? kit_clamp(pair, INT16_MIN, INT16_MAX) : pair;
    }
    return sum;
}

static int8_t requantize(const Dense *dense, int32_t sum, size_t unit) {
    const KitOutput output = dense->activation.quantized;
    const double factor = (double)kit_tensor_scale(dense->source) *
                          (double)filter_scale(dense, unit) /
                          (double)kit_tensor_scale(dense->result);
    if (has(dense, "rounds_once")) {
        const double steps = fmin(fmax(round(sum * factor), -1000), 1000);
        return (int8_t)kit_clamp((int64_t)steps + output.zero_point, output.low, output.high);
    }
    KitScale scale = kit_scale(factor);
    if (has(dense, "shortens_multiplier")) {
        scale.multiplier &= 0x7F000000;
    }
    return (int8_t)kit_finish(sum, scale, output);
}

static SpliceStatus execute(const void *params, const KitRun *run) {
    const Dense *dense = params;
    const void *source = kit_in(run, 0);
    const void *filter = kit_in(run, 1);
    const void *bias = kit_in(run, 2);
    if (has(dense, "crashes") && dense->depth > 32) {
        (void)raise(SIGSEGV);
    }
    for (size_t i = 0; i < dense->rows * dense->units; i++) {
        const size_t row = i / dense->units * dense->depth;
        const size_t unit = i % dense->units;
        if (dense->result->element_type == SPLICE_FLOAT32) {
            const float sum = real_sum(dense, (const float *)source + row, filter, unit);
            ((float *)kit_out(run, 0))[i] =
                kit_activate(sum + (bias ? ((const float *)bias)[unit] : 0), &dense->activation);
        } else {
            const int64_t sum = integer_sum(dense, (const int8_t *)source + row,
                                            (const int8_t *)filter + unit * dense->depth);
            const int32_t offset = bias ? ((const int32_t *)bias)[unit] : 0;
            ((int8_t *)kit_out(run, 0))[i] = requantize(dense, (int32_t)(sum + offset), unit);
        }
    }
    return SPLICE_OK;
}

static SpliceStatus open_device(const SpliceHost *host, const SpliceOptions *options,
                                KitDevice *device, SpliceError *error) {
    static const char *const habits[] = {"none",
                                         "crashes",
                                         "drops_tail",
                                         "fuses_badly",
                                         "halves_weights",
                                         "is_small",
                                         "needs_bias",
                                         "rounds_once",
                                         "rounds_source",
                                         "shortens_multiplier",
                                         "skips_zero_weights",
                                         "slips_at_384x96",
                                         "sums_pairs_in_16_bits",
                                         "takes_first_scale"};
    const char *habit = kit_option(options, "habit");
    (void)host;
    for (size_t i = 0; i < sizeof habits / sizeof *habits; i++) {
        if (!habit || strcmp(habit, habits[i]) == 0) {
            *device = (KitDevice){.name = VENDOR_ID, .target = "", .state = (void *)habits[i]};
            return SPLICE_OK;
        }
    }
    return SPLICE_FAIL(error, SPLICE_INVALID_ARGUMENT, "there is no such habit");
}

#define DENSE(operator_code)                                                                       \
    {.code = (operator_code),                                                                      \
     .required_inputs = 2,                                                                         \
     .most_inputs = 3,                                                                             \
     .outputs = 1,                                                                                 \
     .params_size = sizeof(Dense),                                                                 \
     .supports = supports,                                                                         \
     .prepare = prepare,                                                                           \
     .execute = execute}

static const KitKernel fully_connected = DENSE(SPLICE_OP_FULLY_CONNECTED);
static const KitKernel conv = DENSE(SPLICE_OP_CONV_2D);

static const KitVendor vendor = {
    .root = KIT_ROOT(VENDOR_ID, "Dense layers, with a habit", "1"),
    .device_class = SPLICE_DEVICE_CPU,
    .device_flags = SPLICE_IS_VIRTUAL,
    .kernels = (const KitKernel *const[]){&fully_connected, &conv, NULL},
    .option_keys = (const char *const[]){"habit", NULL},
    .open = open_device,
};

SPLICE_VENDOR_ENTRY(dense) {
    (void)host_abi_version;
    return &vendor.root;
}
