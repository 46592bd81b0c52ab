"""Networks with the layers and the sizes of real ones, and with random weights."""

from typing import Any

from splice.conformance.numbers.cases.case import Case, Outputs
from splice.conformance.numbers.cases.network import Network
from splice.ir.operators.spec import Activation, Padding

# MobileNetV2's stages: the expansion, the channels, the number of blocks and the first stride.
_STAGES = (
    (1, 16, 1, 1),
    (6, 24, 2, 2),
    (6, 32, 3, 2),
    (6, 64, 4, 2),
    (6, 96, 3, 1),
    (6, 160, 3, 2),
    (6, 320, 1, 1),
)
_TOKENS, _WIDTH, _HEADS = 128, 384, 12  # As in MiniLM.


def _conv(net: Network, x: int, channels: int, taps: int, stride: int = 1, **options: Any) -> int:
    is_linear = options.pop("is_linear", False)
    return net.conv(
        x,
        channels,
        (taps, taps),
        quantization=net.quantization(-6, 6) if is_linear else net.quantization(0, 6),
        gain=0.5,
        padding=Padding.SAME,
        stride_h=stride,
        stride_w=stride,
        dilation_h_factor=1,
        dilation_w_factor=1,
        fused_activation_function=Activation.NONE if is_linear else Activation.RELU6,
        **options,
    )


def mobilenet(case: Case, dtype: str) -> Outputs:
    """MobileNetV2 on a 224x224 image. The features are an output too, since a mean hides errors."""
    net = Network(case, dtype)
    x = _conv(net, net.input((1, 224, 224, 3)), 32, 3, 2)
    for expansion, channels, blocks, first_stride in _STAGES:
        for stride in (first_stride, *[1] * (blocks - 1)):
            depth = expansion * net.shape(x)[3]
            y = _conv(net, x, depth, 1) if expansion > 1 else x
            y = _conv(
                net, _conv(net, y, depth, 3, stride, depthwise=True), channels, 1, is_linear=True
            )
            x = (
                net.apply("ADD", [x, y], net.quantization(-8, 8))
                if net.shape(x) == net.shape(y)
                else y
            )
    features = _conv(net, x, 1280, 1)
    window = {"filter_height": 7, "filter_width": 7, "stride_h": 1, "stride_w": 1}
    pooled = case.operator("AVERAGE_POOL_2D", [features], padding=Padding.VALID, **window)  # type: ignore[arg-type]
    scores = net.dense(net.move("RESHAPE", pooled, [1, -1]), 1001, fused_activation_function=0)
    return [features, scores, net.squash("SOFTMAX", scores)]


def _linear(net: Network, x: int, units: int) -> int:
    return net.dense(x, units, fused_activation_function=0)


def _layer_norm(net: Network, x: int) -> int:
    """An integer model has only the scale and the shift, as converters leave the rest in float."""
    if net.dtype == "float32":
        axis = net.case.ints([1])
        x = net.apply("SUB", [x, net.apply("MEAN", [x, axis], keep_dims=1)])
        variance = net.apply("MEAN", [net.apply("MUL", [x, x]), axis], keep_dims=1)
        floored = net.apply("ADD", [variance, net.constant((), 1e-5, 1e-5)])
        x = net.apply("MUL", [x, net.apply("RSQRT", [floored])])
    scaled = net.apply("MUL", [x, net.constant((_WIDTH,), 0.5, 1)])
    return net.apply("ADD", [scaled, net.constant((_WIDTH,), -0.5, 0.5)])


def _heads(net: Network, x: int) -> int:
    split = net.move("RESHAPE", _linear(net, x, _WIDTH), [_TOKENS, _HEADS, -1])
    return net.move("TRANSPOSE", split, [1, 0, 2])


def transformer(case: Case, dtype: str) -> Outputs:
    """One encoder block: self-attention and a feed-forward layer, each with a residual."""
    net = Network(case, dtype)
    x = net.input((_TOKENS, _WIDTH))
    queries, keys, values = (_heads(net, x) for _ in range(3))
    scores = net.apply("BATCH_MATMUL", [queries, keys], net.quantization(-60, 60), adj_y=1)
    scores = net.apply("MUL", [scores, net.constant((), 0.1, 0.1)], net.quantization(-6, 6))
    mixed = net.apply("BATCH_MATMUL", [net.squash("SOFTMAX", scores), values])
    joined = net.move("RESHAPE", net.move("TRANSPOSE", mixed, [1, 0, 2]), [_TOKENS, _WIDTH])
    x = _layer_norm(net, net.apply("ADD", [x, _linear(net, joined, _WIDTH)]))
    hidden = net.apply("GELU", [_linear(net, x, 4 * _WIDTH)])
    return _layer_norm(net, net.apply("ADD", [x, _linear(net, hidden, _WIDTH)]))
