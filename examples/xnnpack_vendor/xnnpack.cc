// A vendor that wraps XNNPACK's subgraph API, for float32 convolutional networks. It stands for any
// SDK that builds a graph, compiles it and runs it. docs/compiler-tutorial.md walks through it.
#include <xnnpack.h>

#include <algorithm>
#include <cmath>
#include <memory>
#include <mutex>
#include <new>
#include <vector>

#include "kit/device/compiler.h"
#include "kit/elementwise.h"
#include "kit/reshape.h"
#include "kit/softmax.h"
#include "kit/window.h"

namespace {

// ---- Support: what XNNPACK takes. Each function fills in a descriptor for `define_node`. ----

// `activations` is the number of leading inputs that are not weights.
const char *check_tensors(const KitOp *op, uint32_t activations) {
    for (uint32_t i = 0; i <= activations; i++) {
        const SpliceTensor *tensor = i < activations ? kit_input(op, i) : kit_output(op, 0);
        KIT_REQUIRE(tensor->element_type == SPLICE_FLOAT32, "the type must be float32");
        KIT_REQUIRE(tensor->rank <= XNN_MAX_TENSOR_DIMS, "the rank must be at most 6");
        KIT_REQUIRE(SpliceTensorElements(tensor), "a tensor is empty");
        // XNNPACK reads a little past an activation's end, and a constant has no bytes to spare.
        KIT_REQUIRE(!tensor->data, "an activation is a constant or a state");
    }
    return nullptr;
}

const char *supports_conv(KitOp *op, void *params) {
    auto *conv = static_cast<KitConv *>(params);
    KIT_CHECK(kit_describe_conv(op, conv));
    KIT_REQUIRE(conv->filter->element_type == SPLICE_FLOAT32, "the filter must be float32");
    KIT_REQUIRE(kit_constant(op, 1) && (!conv->bias || kit_constant(op, 2)),
                "the filter and bias must be constant");
    return check_tensors(op, 1);
}

const char *supports_pool(KitOp *op, void *params) {
    auto *pool = static_cast<KitPool *>(params);
    KIT_CHECK(kit_describe_pool(op, pool));
    const KitAxis &y = pool->window.y;
    const KitAxis &x = pool->window.x;
    KIT_REQUIRE(y.taps > 1 || x.taps > 1, "the window is 1x1");
    KIT_REQUIRE(y.stride <= y.taps && x.stride <= x.taps, "a stride is longer than the window");
    KIT_REQUIRE(y.taps <= 2 * int64_t{y.input} && x.taps <= 2 * int64_t{x.input},
                "the window is over twice the image");
    return check_tensors(op, 1);
}

const char *supports_add(KitOp *op, void *params) {
    KIT_CHECK(kit_describe_add(op, static_cast<KitAdd *>(params)));
    return check_tensors(op, 2);
}

const char *supports_softmax(KitOp *op, void *params) {
    auto *softmax = static_cast<KitSoftmax *>(params);
    KIT_CHECK(kit_describe_softmax(op, softmax));
    KIT_REQUIRE(softmax->beta == 1, "beta must be 1");
    return check_tensors(op, 1);
}

const char *supports_reshape(KitOp *op, void *params) {
    KIT_CHECK(kit_reshape.supports(op, params));
    return check_tensors(op, 1);
}

// The operator's code, its fewest and most inputs, its outputs, flags, and its descriptor's size.
const KitKernel conv_2d{SPLICE_OP_CONV_2D, 2, 3, 1, 0, sizeof(KitConv), supports_conv};
const KitKernel depthwise{SPLICE_OP_DEPTHWISE_CONV_2D, 2, 3, 1, 0, sizeof(KitConv), supports_conv};
const KitKernel dense{SPLICE_OP_FULLY_CONNECTED, 2, 3, 1, 0, sizeof(KitConv), supports_conv};
const KitKernel average{SPLICE_OP_AVERAGE_POOL_2D, 1, 1, 1, 0, sizeof(KitPool), supports_pool};
const KitKernel maximum{SPLICE_OP_MAX_POOL_2D, 1, 1, 1, 0, sizeof(KitPool), supports_pool};
const KitKernel add{SPLICE_OP_ADD, 2, 2, 1, 0, sizeof(KitAdd), supports_add};
const KitKernel softmax{SPLICE_OP_SOFTMAX, 1, 1, 1, 0, sizeof(KitSoftmax), supports_softmax};
const KitKernel reshape{SPLICE_OP_RESHAPE, 1, 2, 1, KIT_MOVES_DATA, kit_reshape.params_size,
                        supports_reshape};
const KitKernel *const operators[] = {&conv_2d, &depthwise, &dense,   &average, &maximum,
                                      &add,     &softmax,   &reshape, nullptr};

// ---- Compile and load: from a graph view to an XNNPACK runtime ----

SpliceStatus check(xnn_status status, const char *action, SpliceError *error) {
    if (status == xnn_status_success) {
        return SPLICE_OK;
    }
    const bool is_memory = status == xnn_status_out_of_memory;
    return SPLICE_FAIL(error, is_memory ? SPLICE_OUT_OF_MEMORY : SPLICE_UNSUPPORTED,
                       "XNNPACK could not %s (status %d)", action, status);
}

// The padding after an axis. KitAxis has the padding before it.
uint32_t end_padding(const KitAxis &a) {
    const int64_t span = int64_t{a.output - 1} * a.stride + int64_t{a.taps - 1} * a.dilation + 1;
    return static_cast<uint32_t>(std::max<int64_t>(span - a.padding - a.input, 0));
}

// A value's id is its tensor's index, so an omitted input is XNN_INVALID_VALUE_ID.
xnn_status define_conv(xnn_subgraph_t subgraph, const SpliceOperator &op, const KitConv &conv) {
    const auto &[batch, y, x, depth, channels] = conv.window;
    const auto &[low, high, quantized] = conv.activation;
    const int32_t *in = op.inputs;
    const uint32_t bias = conv.bias ? in[2] : XNN_INVALID_VALUE_ID;
    if (op.code == SPLICE_OP_FULLY_CONNECTED) {
        return xnn_define_fully_connected(subgraph, low, high, in[0], in[1], bias, op.outputs[0],
                                          XNN_FLAG_TENSORFLOW_RESHAPE_2D);
    }
    if (op.code == SPLICE_OP_DEPTHWISE_CONV_2D) {
        return xnn_define_depthwise_convolution_2d(
            subgraph, y.padding, end_padding(x), end_padding(y), x.padding, y.taps, x.taps,
            y.stride, x.stride, y.dilation, x.dilation, channels / depth, depth, low, high, in[0],
            in[1], bias, op.outputs[0], 0);
    }
    return xnn_define_convolution_2d(subgraph, y.padding, end_padding(x), end_padding(y), x.padding,
                                     y.taps, x.taps, y.stride, x.stride, y.dilation, x.dilation,
                                     conv.groups, depth / conv.groups, channels / conv.groups, low,
                                     high, in[0], in[1], bias, op.outputs[0], 0);
}

xnn_status define_pool(xnn_subgraph_t subgraph, const SpliceOperator &op, const KitPool &pool) {
    const auto &[batch, y, x, depth, channels] = pool.window;
    const auto &[low, high, quantized] = pool.activation;
    if (op.code == SPLICE_OP_MAX_POOL_2D) {
        return xnn_define_max_pooling_2d(subgraph, y.padding, end_padding(x), end_padding(y),
                                         x.padding, y.taps, x.taps, y.stride, x.stride, 1, 1, low,
                                         high, op.inputs[0], op.outputs[0], 0);
    }
    return xnn_define_average_pooling_2d(subgraph, y.padding, end_padding(x), end_padding(y),
                                         x.padding, y.taps, x.taps, y.stride, x.stride, low, high,
                                         op.inputs[0], op.outputs[0], 0);
}

std::vector<size_t> dims_of(const SpliceTensor *tensor) {
    return {tensor->dims, tensor->dims + tensor->rank};
}

xnn_status define_node(xnn_subgraph_t subgraph, const KitProgram &program, uint32_t index) {
    const SpliceOperator &op = *program.graph->operators[index];
    const void *params = program.steps[index].params;
    switch (op.code) {
    case SPLICE_OP_AVERAGE_POOL_2D:
    case SPLICE_OP_MAX_POOL_2D:
        return define_pool(subgraph, op, *static_cast<const KitPool *>(params));
    case SPLICE_OP_ADD: {
        const KitActivation &clamp = static_cast<const KitAdd *>(params)->activation;
        return xnn_define_add2(subgraph, clamp.low, clamp.high, op.inputs[0], op.inputs[1],
                               op.outputs[0], 0);
    }
    case SPLICE_OP_SOFTMAX:
        return xnn_define_softmax(subgraph, op.inputs[0], op.outputs[0], 0);
    case SPLICE_OP_RESHAPE: {
        const auto dims = dims_of(program.graph->tensors[op.outputs[0]]);
        return xnn_define_static_reshape(subgraph, dims.size(), dims.data(), op.inputs[0],
                                         op.outputs[0], 0);
    }
    default:
        return define_conv(subgraph, op, *static_cast<const KitConv *>(params));
    }
}

// An entry point's state. A runtime has the weights and the working memory, so the invocation
// contexts take turns with it.
struct Network {
    std::unique_ptr<xnn_runtime, decltype(&xnn_delete_runtime)> runtime{nullptr,
                                                                        xnn_delete_runtime};
    std::vector<xnn_external_value> values; // Those that are float32 ports,
    std::vector<uint32_t> ports;            // and their port numbers.
    std::mutex mutex;
};

SpliceStatus define_value(xnn_subgraph_t subgraph, KitEntry &entry, const KitProgram &program,
                          uint32_t index, SpliceError *error) {
    auto &network = *static_cast<Network *>(entry.state);
    const SpliceGraph &graph = *program.graph;
    const SpliceTensor *tensor = graph.tensors[index];
    const uint32_t input =
        std::find(graph.inputs, graph.inputs + graph.input_count, index) - graph.inputs;
    const uint32_t output =
        std::find(graph.outputs, graph.outputs + graph.output_count, index) - graph.outputs;
    uint32_t flags = 0;
    if (input < graph.input_count || output < graph.output_count) {
        const bool is_input = input < graph.input_count;
        flags = is_input ? XNN_VALUE_FLAG_EXTERNAL_INPUT : XNN_VALUE_FLAG_EXTERNAL_OUTPUT;
        network.values.push_back({index, nullptr});
        network.ports.push_back(is_input ? input : graph.input_count + output);
    }
    // XNNPACK packs weights into memory of its own, so tell Splice about it.
    entry.executable_bytes += tensor->data ? tensor->data_size : 0;
    const auto dims = dims_of(tensor);
    return check(xnn_define_tensor_value(subgraph, xnn_datatype_fp32, dims.size(), dims.data(),
                                         tensor->data, index, flags, &index),
                 "define a tensor", error);
}

// XNNPACK cannot save what it compiles, so this is `compile` and `load` in one.
SpliceStatus load_graph(KitEntry *entry, const KitProgram *program, SpliceError *error) try {
    const SpliceGraph &graph = *program->graph;
    auto *network = new Network;
    entry->state = network;
    entry->executable_bytes = program->scratch_size; // About the size of its own working memory.

    xnn_subgraph_t subgraph;
    SPLICE_TRY(check(xnn_create_subgraph(graph.tensor_count, 0, &subgraph), "start", error));
    const std::unique_ptr<xnn_subgraph, decltype(&xnn_delete_subgraph)> owner{subgraph,
                                                                              xnn_delete_subgraph};
    for (uint32_t i = 0; i < graph.tensor_count; i++) {
        if (graph.tensors[i]->element_type == SPLICE_FLOAT32) {
            SPLICE_TRY(define_value(subgraph, *entry, *program, i, error));
        }
    }
    for (uint32_t i = 0; i < graph.operator_count; i++) {
        SPLICE_TRY(check(define_node(subgraph, *program, i), "define an operator", error));
    }
    xnn_runtime_t runtime;
    SPLICE_TRY(check(xnn_create_runtime(subgraph, &runtime), "compile", error));
    network->runtime.reset(runtime);
    return SPLICE_OK;
} catch (const std::bad_alloc &) { // No exception may cross the C ABI.
    return SPLICE_NO_MEMORY(error);
}

// ---- Run and release ----

SpliceStatus run(const KitJob *job, SpliceError *error) {
    auto &network = *static_cast<Network *>(job->entry->state);
    const std::lock_guard lock{network.mutex};
    for (size_t i = 0; i < network.values.size(); i++) {
        network.values[i].data = job->ports[network.ports[i]];
    }
    xnn_runtime_t runtime = network.runtime.get();
    SPLICE_TRY(check(xnn_setup_runtime(runtime, network.values.size(), network.values.data()),
                     "bind the buffers", error));
    return check(xnn_invoke_runtime(runtime), "run", error);
}

void release(KitEntry *entry) { delete static_cast<Network *>(entry->state); }

SpliceStatus start(KitInstance *, const SpliceOptions *, SpliceError *error) {
    return xnn_initialize(nullptr) == xnn_status_success
               ? SpliceStatus{SPLICE_OK}
               : SPLICE_FAIL(error, SPLICE_UNAVAILABLE, "XNNPACK does not support this processor");
}

const KitCompiler vendor = {
    .driver = {.root = KIT_JIT_ROOT("xnnpack", "XNNPACK's subgraph API", "1.0", nullptr),
               .device = {.device_class = SPLICE_DEVICE_CPU},
               .padding = XNN_EXTRA_BYTES,
               .run = run,
               .release = release,
               .open = start},
    .operators = operators,
    .load_graph = load_graph,
};

} // namespace

SPLICE_VENDOR_ENTRY(xnnpack) {
    (void)host_abi_version;
    return &vendor.driver.root;
}
