/* The template vendor: int8 convolutions and fully connected layers, on the host's processor.
 *
 * A kernel says what it supports, prepares once at load, and executes. The kit (kit/kit.h) turns a
 * list of kernels into the whole vendor ABI. Put your device's code where the loops are.
 */
#include "kit/kit.h"
#include "kit/window.h"

/* One operator's parameters. The kit allocates them zeroed, and passes them to `supports`,
 * `prepare` and `execute`. */
typedef struct Conv {
    KitConv layer;
    KitScale *scales; /* One for each output channel. */
} Conv;

/* Returns why this operator cannot run here, or NULL. Users see the reason in `splice inspect`.
 * Models are untrusted, so check everything that `execute` relies on. */
static const char *conv_supports(KitOp *op, void *params) {
    KitConv *layer = &((Conv *)params)->layer;
    KIT_CHECK(kit_describe_conv(op, layer)); /* Reads the attributes, and checks the shapes. */
    KIT_REQUIRE(layer->type == SPLICE_INT8 && layer->output->element_type == SPLICE_INT8,
                "the input and output must be int8");
    KIT_REQUIRE(kit_is_symmetric(layer->filter, 0), "the filter must have no zero point");
    KIT_REQUIRE(layer->groups == 1, "grouped convolutions are not supported");
    return NULL;
}

/* Runs once, at load: the place to pack weights, or to send them to a device. The kit frees what
 * kit_allocate gives. Undo anything else in KitVendor.release. */
static SpliceStatus conv_prepare(const KitOp *op, void *params, KitPreparation *preparation) {
    (void)op;
    Conv *conv = params;
    const int32_t channels = conv->layer.window.output_channels;
    conv->scales = kit_allocate(preparation, (uint64_t)channels, sizeof *conv->scales);
    if (!conv->scales) {
        return SPLICE_NO_MEMORY(preparation->error);
    }
    for (int32_t channel = 0; channel < channels; channel++) {
        conv->scales[channel] = kit_conv_scale(&conv->layer, channel);
    }
    return SPLICE_OK;
}

/* The dot product of one filter with the image patch under it. Sums wrap at 32 bits, so they are
 * unsigned. */
static uint32_t sum_of_products(const KitConv *layer, const int8_t *image, const int8_t *filter,
                                int32_t y, int32_t x) {
    const KitWindow *window = &layer->window;
    const KitTaps rows = kit_taps(&window->y, y); /* The taps that are not in the padding. */
    const KitTaps columns = kit_taps(&window->x, x);
    const int32_t depth = window->input_channels;
    const int32_t zero_point = kit_zero_point(layer->input);
    uint32_t sum = 0;
    for (int32_t row = rows.first; row < rows.end; row++) {
        for (int32_t column = columns.first; column < columns.end; column++) {
            const int32_t image_y = rows.origin + row * window->y.dilation;
            const int32_t image_x = columns.origin + column * window->x.dilation;
            const int8_t *pixel = image + (image_y * window->x.input + image_x) * depth;
            const int8_t *weights = filter + (row * window->x.taps + column) * depth;
            for (int32_t i = 0; i < depth; i++) {
                sum += (uint32_t)((pixel[i] - zero_point) * weights[i]);
            }
        }
    }
    return sum;
}

/* Runs for every inference, perhaps on several threads at once, so `params` is only read. */
static SpliceStatus conv_execute(const void *params, const KitRun *run) {
    const Conv *conv = params;
    const KitWindow *window = &conv->layer.window;
    const size_t image_size = (size_t)window->y.input * window->x.input * window->input_channels;
    const size_t filter_size = (size_t)window->y.taps * window->x.taps * window->input_channels;
    const int8_t *images = kit_in(run, 0);
    const int8_t *filters = kit_in(run, 1);
    const int32_t *biases = kit_in(run, 2); /* NULL if the model has none. */
    int8_t *output = kit_out(run, 0);

    for (int32_t image = 0; image < window->batch; image++) {
        for (int32_t y = 0; y < window->y.output; y++) {
            for (int32_t x = 0; x < window->x.output; x++) {
                for (int32_t channel = 0; channel < window->output_channels; channel++) {
                    uint32_t sum = biases ? (uint32_t)biases[channel] : 0;
                    sum += sum_of_products(&conv->layer, images + image * image_size,
                                           filters + channel * filter_size, y, x);
                    *output++ = (int8_t)kit_finish((int32_t)sum, conv->scales[channel],
                                                   conv->layer.activation.quantized);
                }
            }
        }
    }
    return SPLICE_OK;
}

/* The kit describes a fully connected layer as a 1x1 convolution, so one kernel serves both. */
#define CONV_KERNEL(operator_code)                                                                 \
    {.code = (operator_code),                                                                      \
     .required_inputs = 2,                                                                         \
     .most_inputs = 3,                                                                             \
     .outputs = 1,                                                                                 \
     .params_size = sizeof(Conv),                                                                  \
     .supports = conv_supports,                                                                    \
     .prepare = conv_prepare,                                                                      \
     .execute = conv_execute}

static const KitKernel conv_2d = CONV_KERNEL(SPLICE_OP_CONV_2D);
static const KitKernel fully_connected = CONV_KERNEL(SPLICE_OP_FULLY_CONNECTED);

static const KitKernel *const kernels[] = {
    &conv_2d,
    &fully_connected,
    NULL,
};

static const KitVendor vendor = {
    .root = KIT_ROOT("template", "The template vendor", "0.1.0"),
    .device_class = SPLICE_DEVICE_CPU, /* Where the work is really done. */
    .kernels = kernels,
};

/* The library's one exported symbol. */
SPLICE_VENDOR_ENTRY(template) {
    (void)host_abi_version;
    return &vendor.root;
}
