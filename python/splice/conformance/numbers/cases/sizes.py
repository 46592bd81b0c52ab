"""Layers and graphs whose sizes are beyond 8-bit and 16-bit counters, and beyond fixed tables."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from splice.conformance.numbers.cases.case import Case, Outputs
from splice.conformance.numbers.cases.forms import Form, Make, Oracle
from splice.conformance.numbers.cases.network import Network
from splice.ir.graph import Quantization, Shape
from splice.ir.operators.spec import Padding

_LONG = 66_001
_PLAIN: dict[str, Any] = {"padding": Padding.SAME, "stride_h": 1, "stride_w": 1}
_DENSE: dict[str, Any] = {
    "dilation_h_factor": 1,
    "dilation_w_factor": 1,
    "fused_activation_function": 0,
}

_Build = Callable[[Network], Outputs]


def _conv(image: Shape, channels: int, taps: Shape, net: Network, **options: Any) -> int:
    """With no `channels`, it is depthwise."""
    options = {**_PLAIN, **_DENSE, "depthwise": not channels, **options}
    return net.conv(net.input(image), channels or image[3], taps, **options)


def _dense(rows: int, depth: int, units: int, net: Network) -> int:
    return net.dense(net.input((rows, depth)), units, fused_activation_function=0)


def _rising(net: Network, shape: Shape) -> int:
    """An input that is large and positive throughout, so that no errors in a sum cancel."""
    is_float = net.dtype == "float32"
    values = net.case.array(shape, net.dtype, *((1.5, 3) if is_float else (0, 127)))
    return net.case.feed(values, None if is_float else Quantization.of(3 / 255, -128))


def _deep_sum(kind: str, depth: int, net: Network) -> int:
    """Every term is positive, and the integer sums need 30 bits."""
    case, middle = net.case, (1, 1) * (kind == "CONV_2D")
    x, shape = _rising(net, (*middle, 2, depth)), (3, *middle, depth)
    if net.dtype == "float32":
        operands = [
            case.constant(case.array(shape, net.dtype, 0, 2 / depth)),
            case.constant(np.zeros(3, np.float32)),
        ]
    else:
        scale = 2 / depth / 127
        operands = [
            case.constant(case.array(shape, "int8", 0, 127), Quantization.of(scale)),
            case.constant(
                np.zeros(3, np.int32), Quantization.of(np.float32(scale) * np.float32(3 / 255))
            ),
        ]
    return net.apply(kind, [x, *operands], net.quantization(0, 4), **(_PLAIN if middle else {}))


def _pool(kind: str, image: Shape, taps: Shape, net: Network, **options: Any) -> int:
    window = {**_PLAIN, "filter_height": taps[0], "filter_width": taps[1], **options}
    return net.case.operator(kind, [_rising(net, image)], **window)


def _mean(net: Network) -> int:
    operands = [_rising(net, (1, 260, 260, 3)), net.case.ints([1, 2])]
    return net.apply("MEAN", operands, net.quantization(0, 4), keep_dims=1)


def _matmul(batch: int, rows: int, depth: int, columns: int, net: Network) -> int:
    operands = net.input((batch, rows, depth)), net.input((batch, depth, columns))
    return net.apply("BATCH_MATMUL", operands, net.quantization(-7 * depth**0.5, 7 * depth**0.5))


def _huge(net: Network) -> int:
    """Each tensor, and the scratch between the operators, is over 16 MiB."""
    x = net.input((1, 2051, 1031, 8 // np.dtype(net.dtype).itemsize))
    return net.apply("ADD", [net.apply("ADD", [x, x]), x])


def _concatenation(net: Network) -> int:
    case, quantization = net.case, net.quantization()
    parts = [case.feed(case.array((2, 1 + i % 3), net.dtype), quantization) for i in range(300)]
    return case.operator("CONCATENATION", parts, axis=1)


def _shuffle(net: Network, x: int) -> int:
    """A 1x1 convolution that rotates the channels and adds a little, so that nothing fades."""
    case, depth = net.case, net.shape(x)[3]
    weights = np.roll(np.eye(depth), case.integer(1, depth - 1), 0).reshape(depth, 1, 1, depth)
    bias = case.array((depth,), "int32", -2, 2)
    if net.dtype == "float32":
        operands = [
            case.constant(weights.astype(np.float32)),
            case.constant((bias / 40).astype(np.float32)),
        ]
    else:
        operands = [
            case.constant((64 * weights).astype(np.int8), Quantization.of(1 / 64)),
            case.constant(64 * bias, Quantization.of(case.scale_of(x) / 64)),
        ]
    return case.operator("CONV_2D", [x, *operands], **_PLAIN)


def _nudge(net: Network, x: int) -> int:
    offsets = net.constant(net.shape(x), -0.05, 0.05, net.quantization_of(x))
    return net.case.operator("ADD", [x, offsets])


def _deep(layer: Callable[[Network, int], int], net: Network) -> int:
    """Over 512 operators, and over 1,024 tensors."""
    x = net.input((1, 2, 2, 5))
    for _ in range(520):
        x = layer(net, x)
    return x


def _broad(layer: Callable[[Network, int], int], net: Network) -> list[int]:
    """300 inputs and 300 outputs, with 300 intermediate tensors alive at once between them."""
    middles = [layer(net, net.input((1, 1, 1 + i % 3, 5))) for i in range(300)]
    return [layer(net, x) for x in middles[::-1]]


_VALID: dict[str, Any] = {"padding": Padding.VALID}
_LAYERS: dict[str, _Build] = {
    **{
        f"{name}_{what}": partial(_conv, image, channels * is_full, taps)
        for name, is_full in (("conv", 1), ("depthwise", 0))
        for what, image, channels, taps in (
            ("wide", (1, 1, _LONG, 2), 2, (1, 3)),
            ("tall", (1, _LONG, 1, 2), 2, (3, 1)),
            ("large_image", (1, 261, 263, 3), 5, (3, 3)),
            ("large_batch", (300, 2, 3, 3), 4, (3, 3)),
            ("large_filter", (1, 19, 19, 3), 2, (17, 17)),
            ("long_filter", (1, 1, 320, 2), 2, (1, 300)),
            ("300_channels", (1, 3, 4, 301), 303, (3, 3)),
            ("4099_channels", (1, 2, 2, 4099), 5, (3, 3)),
        )
    },
    "conv_many_outputs": partial(_conv, (1, 1, 2, 3), _LONG, (1, 1)),
    "conv_2051_outputs": partial(_conv, (1, 3, 3, 5), 2051, (3, 3)),
    "conv_long_stride": partial(_conv, (1, 2, 1000, 2), 3, (1, 2), stride_w=300),
    "conv_long_dilation": partial(_conv, (1, 2, 700, 2), 3, (1, 3), dilation_w_factor=300),
    "conv_deep_sum": partial(_deep_sum, "CONV_2D", _LONG),
    "depthwise_many_channels": partial(_conv, (1, 2, 2, _LONG), 0, (2, 2)),
    "dense_many_rows": partial(_dense, _LONG, 3, 2),
    "dense_many_units": partial(_dense, 2, 3, _LONG),
    "dense_17_mb": lambda net: _dense(
        1,
        4111 // math.isqrt(np.dtype(net.dtype).itemsize),
        4127 // math.isqrt(np.dtype(net.dtype).itemsize),
        net,
    ),
    "dense_deep_sum": partial(_deep_sum, "FULLY_CONNECTED", _LONG),
    "dense_1500_terms": partial(_deep_sum, "FULLY_CONNECTED", 1500),
    **{
        f"{kind.lower()}_{what}": partial(_pool, kind, image, taps, **options)
        for kind in ("AVERAGE_POOL_2D", "MAX_POOL_2D")
        for what, image, taps, options in (
            ("large_window", (1, 261, 260, 2), (260, 260), _VALID),
            ("289_taps", (1, 19, 19, 3), (17, 17), {}),
            ("large_image", (1, 261, 263, 2), (3, 3), {}),
            ("many_channels", (1, 2, 2, _LONG), (2, 2), _VALID),
            ("large_batch", (300, 3, 3, 2), (2, 2), {}),
        )
    },
    "mean_large_image": _mean,
    "softmax_long_row": lambda net: net.squash("SOFTMAX", net.input((2, 4001))),
    "softmax_many_rows": lambda net: net.squash("SOFTMAX", net.input((_LONG, 3))),
    "matmul_deep_sum": partial(_matmul, 1, 2, 5000, 3),
    "matmul_large_batch": partial(_matmul, 300, 2, 3, 4),
    "matmul_large_result": partial(_matmul, 1, 301, 3, 303),
    "add_16_mb": _huge,
    "concatenation_of_300": _concatenation,
}
_GRAPHS: dict[str, _Build] = {
    f"{shape.__name__[1:]}{layer.__name__}": partial(shape, layer)
    for shape in (_deep, _broad)
    for layer in (_shuffle, _nudge)
}


def _form(name: str, build: _Build, dtype: str) -> Form:
    def make(case: Case, dtype: str) -> Outputs:
        return build(Network(case, dtype))

    named: Make = make
    named.__name__ = name
    return Form(named, dtype, Oracle.LITERT)


LAYER_FORMS, GRAPH_FORMS = (
    [_form(name, build, dtype) for name, build in builds.items() for dtype in ("int8", "float32")]
    for builds in (_LAYERS, _GRAPHS)
)
