/* A vendor with a graph compiler, for convolutions, fully connected layers and ADD. meson.build
 * makes several, which differ in these macros:
 *
 *   ROUND           A function that each float operand, product and result goes through.
 *   PRECISION       What the verdicts say about that.
 *   COMPILE_LIMIT   The most operators in a partition that it compiles,
 *   LOAD_LIMIT      and that it loads.
 *   SDK_VERSION     Turns the disk cache on. The option `cache` names the directory.
 */
#include <stdlib.h>

#include "kit/device/compiler.h"
#include "kit/elementwise.h"
#include "kit/ops/float16.h"
#include "kit/window.h"

#define FLOAT16(value) kit_from_float16(kit_to_float16(value))
#define BFLOAT16(value) kit_from_bfloat16(kit_to_bfloat16(value))
#ifndef ROUND
#define ROUND(value) (value)
#define TAKES_INT8 true
#else
#define TAKES_INT8 false
#endif
#ifndef PRECISION
#define PRECISION 0
#endif
#ifndef COMPILE_LIMIT
#define COMPILE_LIMIT UINT32_MAX
#endif
#ifndef LOAD_LIMIT
#define LOAD_LIMIT UINT32_MAX
#endif

/* A blob is a count and then the commands. A convolution's is followed by its Channels and its
 * weights. The device trusts a blob whose checksum is right. */
typedef struct Command {
    int32_t code;
    SpliceElementType type;
    KitLocation inputs[2];
    KitLocation output;
    uint32_t count; /* Of the results of ADD, or of the weights. */
    int32_t groups;
    int32_t zero_point;
    KitWindow window;
    KitActivation activation;
    KitAdd add;
} Command;

typedef struct Channel {
    union {
        int32_t integer;
        float real;
    } bias;
    KitScale scale;
} Channel;

static const char *check_activation(KitOp *op, uint32_t index) {
    const SpliceElementType type = kit_input(op, index)->element_type;
    KIT_REQUIRE(type == SPLICE_FLOAT32 || (type == SPLICE_INT8 && TAKES_INT8),
                "the type is not supported");
    KIT_REQUIRE(type == kit_output(op, 0)->element_type && !kit_input(op, index)->data,
                "an activation is constant, or is not of the output's type");
    op->precision = PRECISION;
    return NULL;
}

static const char *supports_conv(KitOp *op, void *params) {
    KitConv *conv = params;
    KIT_CHECK(kit_describe_conv(op, conv));
    const uint32_t axis = conv->code == SPLICE_OP_DEPTHWISE_CONV_2D ? 3 : 0;
    KIT_REQUIRE(conv->filter->element_type == conv->type &&
                    (conv->type == SPLICE_FLOAT32 || kit_is_symmetric(conv->filter, axis)),
                "the filter must be of the input's type, with no zero point");
    KIT_REQUIRE(kit_constant(op, 1) && (!conv->bias || kit_constant(op, 2)),
                "the filter and the bias must be constant");
    return check_activation(op, 0);
}

static const char *supports_add(KitOp *op, void *params) {
    KIT_CHECK(kit_describe_add(op, params));
    KIT_REQUIRE(kit_same_type_and_shape(kit_input(op, 0), kit_input(op, 1)), "it cannot broadcast");
    KIT_CHECK(check_activation(op, 0));
    return check_activation(op, 1);
}

static void put_conv(KitWriter *blob, Command command, const KitConv *conv) {
    command.count = (uint32_t)SpliceTensorElements(conv->filter);
    command.groups = conv->groups;
    command.zero_point = conv->type == SPLICE_INT8 ? kit_zero_point(conv->input) : 0;
    command.window = conv->window;
    command.activation = conv->activation;
    kit_put(blob, &command, sizeof command);
    const int32_t count = conv->window.output_channels;
    Channel *channels = kit_put(blob, NULL, (size_t)count * sizeof *channels);
    for (int32_t c = 0; channels && c < count; c++) {
        if (conv->bias) {
            memcpy(&channels[c].bias, (const int32_t *)conv->bias->data + c, sizeof(int32_t));
        }
        if (conv->type == SPLICE_INT8) {
            channels[c].scale = kit_conv_scale(conv, c);
        }
    }
    kit_put(blob, conv->filter->data, SpliceTensorBytes(conv->filter));
}

static SpliceStatus compile(KitCompilation *compilation, SpliceError *error) {
    const KitProgram *program = compilation->program;
    const SpliceGraph *graph = program->graph;
    if (getenv("CHIP_HAS_NO_LICENCE")) {
        return SPLICE_FAIL(error, SPLICE_UNAVAILABLE, "the compiler has no licence");
    }
    if (graph->operator_count > COMPILE_LIMIT) {
        return SPLICE_FAIL(error, SPLICE_UNSUPPORTED, "the compiler takes at most %u operators",
                           (unsigned)COMPILE_LIMIT);
    }
    kit_put(&compilation->blob, &graph->operator_count, sizeof graph->operator_count);
    for (uint32_t i = 0; i < graph->operator_count; i++) {
        const SpliceOperator *op = graph->operators[i];
        const SpliceTensor *output = graph->tensors[op->outputs[0]];
        Command command = {.code = op->code,
                           .type = output->element_type,
                           .inputs = {program->locations[op->inputs[0]]},
                           .output = program->locations[op->outputs[0]]};
        if (op->code == SPLICE_OP_ADD) {
            command.inputs[1] = program->locations[op->inputs[1]];
            command.count = (uint32_t)SpliceTensorElements(output);
            command.add = *(const KitAdd *)program->steps[i].params;
            kit_put(&compilation->blob, &command, sizeof command);
        } else {
            put_conv(&compilation->blob, command, program->steps[i].params);
        }
    }
    compilation->scratch_size = program->scratch_size;
    return SPLICE_OK;
}

static SpliceStatus load(KitEntry *entry, KitReader blob, SpliceError *error) {
    KitReader *kept = entry->state = SplicePoolAllocate(entry->pool, 1, sizeof blob);
    if (!kept) {
        return SPLICE_NO_MEMORY(error);
    }
    *kept = blob;
    const uint32_t *count = kit_take(&blob, 1, sizeof *count);
    return *count > LOAD_LIMIT ? SPLICE_FAIL(error, SPLICE_OUT_OF_MEMORY, "the SRAM is full")
                               : SPLICE_OK;
}

static float finish(float value, const KitActivation *activation) {
    return value < activation->low    ? activation->low
           : value > activation->high ? activation->high
                                      : value;
}

static void add(const KitJob *job, const Command *command) {
    const void *a = kit_address(job, command->inputs[0]);
    const void *b = kit_address(job, command->inputs[1]);
    void *output = kit_address(job, command->output);
    for (uint32_t i = 0; i < command->count; i++) {
        if (command->type == SPLICE_INT8) {
            ((int8_t *)output)[i] =
                (int8_t)kit_add(&command->add, ((const int8_t *)a)[i], ((const int8_t *)b)[i]);
        } else {
            const float sum = ROUND(((const float *)a)[i]) + ROUND(((const float *)b)[i]);
            ((float *)output)[i] = finish(ROUND(sum), &command->add.activation);
        }
    }
}

typedef struct Layer {
    const Command *command;
    const Channel *channels;
    const void *weights;
    const void *input;
    void *output;
} Layer;

static void compute_result(const Layer *layer, size_t index) {
    const Command *command = layer->command;
    const KitWindow *w = &command->window;
    const size_t channels = (size_t)w->output_channels;
    const size_t channel = index % channels;
    const size_t row = index / channels / (size_t)w->x.output;
    const size_t depth = (size_t)(w->input_channels / command->groups);
    const size_t first = channel / (channels / (size_t)command->groups) * depth;
    const KitTaps ys = kit_taps(&w->y, (int32_t)(row % (size_t)w->y.output));
    const KitTaps xs = kit_taps(&w->x, (int32_t)(index / channels % (size_t)w->x.output));
    uint32_t total = (uint32_t)layer->channels[channel].bias.integer;
    float sum = command->type == SPLICE_INT8 ? 0 : ROUND(layer->channels[channel].bias.real);
    for (int32_t y = ys.first; y < ys.end; y++) {
        for (int32_t x = xs.first; x < xs.end; x++) {
            const size_t line = row / w->y.output * w->y.input + (ys.origin + y * w->y.dilation);
            const size_t pixel = line * w->x.input + (xs.origin + x * w->x.dilation);
            const size_t tap = (size_t)y * w->x.taps + x;
            const size_t from = pixel * w->input_channels + first;
            const size_t weight = command->code == SPLICE_OP_DEPTHWISE_CONV_2D
                                      ? tap * channels + channel
                                      : (channel * w->y.taps * w->x.taps + tap) * depth;
            for (size_t i = 0; i < depth; i++) {
                if (command->type == SPLICE_INT8) {
                    total += (uint32_t)((((const int8_t *)layer->input)[from + i] -
                                         command->zero_point) *
                                        ((const int8_t *)layer->weights)[weight + i]);
                } else {
                    sum += ROUND(ROUND(((const float *)layer->input)[from + i]) *
                                 ROUND(((const float *)layer->weights)[weight + i]));
                }
            }
        }
    }
    if (command->type == SPLICE_INT8) {
        ((int8_t *)layer->output)[index] = (int8_t)kit_finish(
            (int32_t)total, layer->channels[channel].scale, command->activation.quantized);
    } else {
        ((float *)layer->output)[index] = finish(ROUND(sum), &command->activation);
    }
}

static SpliceStatus run(const KitJob *job, SpliceError *error) {
    KitReader blob = *(const KitReader *)job->entry->state;
    const uint32_t *count = kit_take(&blob, 1, sizeof *count);
    for (uint32_t i = 0; i < *count; i++) {
        SPLICE_TRY(kit_check_cancelled(job, error));
        const Command *command = kit_take(&blob, 1, sizeof *command);
        if (command->code == SPLICE_OP_ADD) {
            add(job, command);
            continue;
        }
        const KitWindow *w = &command->window;
        Layer layer = {.command = command,
                       .input = kit_address(job, command->inputs[0]),
                       .output = kit_address(job, command->output)};
        layer.channels = kit_take(&blob, (uint64_t)w->output_channels, sizeof(Channel));
        layer.weights = kit_take(&blob, command->count, command->type == SPLICE_INT8 ? 1 : 4);
        const size_t results = (size_t)w->batch * w->y.output * w->x.output * w->output_channels;
        for (size_t index = 0; index < results; index++) {
            compute_result(&layer, index);
        }
    }
    return SPLICE_OK;
}

/* It claims to be far faster than `cpu`, so that placement by cost wants it. */
static KitSpeed speed(const SpliceCompileRequest *request) {
    (void)request;
    return (KitSpeed){1, 1e-6, {1e-6, 1e-6, 1e-6}, {1e-6, 1e-6, 1e-6}};
}

#ifdef SDK_VERSION
#define GET_SDK_VERSION sdk_version
static const char *sdk_version(void) {
    const char *version = getenv("CHIP_SDK_VERSION");
    return version ? version : SDK_VERSION;
}
#else
#define GET_SDK_VERSION NULL
#endif

#define CONV(code)                                                                                 \
    &(const KitKernel){(code), 2, 3, 1, 0, sizeof(KitConv), supports_conv, NULL, NULL}

static const KitKernel *const operators[] = {
    CONV(SPLICE_OP_CONV_2D),
    CONV(SPLICE_OP_DEPTHWISE_CONV_2D),
    CONV(SPLICE_OP_FULLY_CONNECTED),
    &(const KitKernel){SPLICE_OP_ADD, 2, 2, 1, 0, sizeof(KitAdd), supports_add, NULL, NULL},
    NULL,
};

static const KitCompiler vendor = {
    .driver = {.root = KIT_COMPILER_ROOT(VENDOR_ID, "A compiling test vendor", "1", NULL),
               .device = {.target = "chip1", .device_class = SPLICE_DEVICE_CPU},
               .option_keys = (const char *const[]){"cache", "tuning", NULL},
               .run = run},
    .operators = operators,
    .blob_version = BLOB_VERSION,
    .compile = compile,
    .load = load,
    .speed = speed,
    .sdk_version = GET_SDK_VERSION,
};

SPLICE_VENDOR_ENTRY(chip) {
    (void)host_abi_version;
    return &vendor.driver.root;
}
