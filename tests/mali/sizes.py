"""Cases whose sizes choose each form of a kernel: every tile, step, split, team and walk."""

import functools
from dataclasses import replace

import numpy as np

from splice.conformance.numbers.cases import composites, kernels, weights
from splice.conformance.numbers.cases.forms import DYNAMIC_RANGE
from splice.ir.graph import Quantization
from splice.ir.operators.spec import Padding

LAYER_TYPES = ("float32", "int8", "uint8", DYNAMIC_RANGE)
DEPTHS = (3, 4, 8, 24, 35, 48)  # They give every step, with and without padding.
CAST_TYPES = ("float32", "float16", "int64", "int32", "uint8", "bool")
LENGTHS = (1, 3, 4, 7, 15)  # They give every tile, with and without an overlap.


def weighted(case, kind, dtype, image, shape, axis=0, **options):
    if dtype != DYNAMIC_RANGE:
        return kernels.weighted(case, kind, dtype, image, shape, axis, **options)
    scales = case.array((shape[axis],), "float32", 0.005, 0.02)
    operands = [
        case.operand(image, "float32"),
        case.constant(case.array(shape, "int8"), Quantization.of(scales, 0, axis)),
        case.constant(case.array((shape[axis],), "float32")),
    ]
    return case.operator(kind, operands, **options)


def window(case, **options):
    strides = {"stride_h": case.integer(1, 2), "stride_w": case.integer(1, 2)}
    return {"padding": Padding.SAME, **strides, **options}


def gemm_tiles(case, dtype):
    """Over 64 columns are several bands of tiles, and the last is narrower."""
    depth, columns = case.choice(*DEPTHS), case.choice(1, 6, 37, 75)
    return weighted(
        case, "FULLY_CONNECTED", dtype, (case.choice(*LENGTHS), depth), (columns, depth)
    )


def conv_tiles(case, dtype):
    depth, groups = case.choice(*DEPTHS), case.choice(1, 1, 3)
    image = case.integer(1, 2), case.choice(2, 5), case.choice(*LENGTHS), depth * groups
    shape = groups * case.choice(1, 5, 12), case.integer(1, 3), case.integer(1, 3), depth
    return weighted(case, "CONV_2D", dtype, image, shape, **window(case))


def sparse_window(case, dtype):
    """Its padding would be many times the image."""
    depth = case.choice(*DEPTHS)
    options = window(case, dilation_h_factor=case.integer(3, 9), dilation_w_factor=4)
    return weighted(case, "CONV_2D", dtype, (2, 5, 6, depth), (5, 3, 3, depth), **options)


def deep(case, dtype):
    """So few results from so many products that the layer uses split-K."""
    taps, channels = case.choice(1, 3), case.integer(1, 20)
    depth = case.choice(1150, 1152) if taps == 1 else case.choice(141, 144)
    image, shape = (1, case.integer(2, 3), 3, depth), (channels, taps, taps, depth)
    return weighted(case, "CONV_2D", dtype, image, shape, **window(case))


def transposed_phases(case, dtype):
    """Strides on both sides of the window's size, so some outputs have no taps at all."""
    taps = case.integer(1, 5), case.integer(1, 5)
    strides, depth = (case.integer(1, 4), case.integer(1, 4)), case.choice(3, 8, 16)
    image = 1, case.integer(1, 5), case.choice(1, 2, 8), depth
    weighted(case, "CONV_2D", dtype, image, (5, *taps, depth), **window(case))
    layer, padding = case.operators.pop(), case.choice(Padding.SAME, Padding.VALID)
    sides = [
        (length - 1) * stride
        + (1 if padding == Padding.SAME else tap)
        + case.integer(0, stride - 1)
        for length, stride, tap in zip(image[1:3], strides, taps, strict=True)
    ]
    result, (source, filter_, bias) = case.tensors[layer.outputs[0]], layer.inputs
    return case.operator(
        "TRANSPOSE_CONV",
        [case.ints([1, *sides, 5]), filter_, source, bias],
        result.type.dtype,
        result.quantization,
        padding=padding,
        stride_h=strides[0],
        stride_w=strides[1],
    )


def depthwise_tiles(case, dtype):
    channels = case.choice(4, 12)
    image = case.integer(1, 2), case.integer(1, 5), case.choice(2, 7, 17), channels
    shape = 1, case.integer(1, 3), case.choice(2, 3, 3, 5), channels
    result = weighted(case, "DEPTHWISE_CONV_2D", dtype, image, shape, 3, **window(case))
    if dtype == "uint8" and case.flag():  # A dot product cannot take this zero point's negative.
        index = case.operators[-1].inputs[1]
        scales = case.tensors[index].quantization.scales
        case.tensors[index] = replace(case.tensors[index], quantization=Quantization.of(scales, 0))
    return result


def blockwise_tiles(case, dtype):
    filter_ = weights.blockwise(case, case.choice(3, 40), case.choice(4, 8))
    shape = case.choice(*LENGTHS), case.tensors[filter_].shape[1]
    return case.operator("FULLY_CONNECTED", [case.operand(shape, dtype), filter_])


def matmul_tiles(case, dtype):
    rows, columns, depth = (
        case.choice(2, *LENGTHS),
        case.choice(3, 8, 38),
        case.choice(*DEPTHS, 1152),
    )
    options = {"adj_x": case.choice(0, 0, 1), "adj_y": case.flag()}
    left = *case.choice((2, 1), (1, 3), ()), *(rows, depth)[:: 1 - 2 * options["adj_x"]]
    right = *case.choice((2, 3), (3,), ()), *(depth, columns)[:: 1 - 2 * options["adj_y"]]
    operands = [case.operand(shape, dtype) for shape in (left, right)]
    step = case.scale_of(operands[0]) * case.scale_of(operands[1]) * 200 * depth**0.75
    return case.operator(
        "BATCH_MATMUL", operands, dtype, case.quantization(dtype, step / 2, step), **options
    )


def attention(case, dtype):
    """With batches, a cache that is long enough for teams, and a mask for each head or for all."""
    batch, queries, keys = case.integer(1, 2), case.choice(1, 1, 9), case.choice(5, 67, 288)
    shared, group, depth = case.integer(1, 2), case.integer(1, 3), case.choice(6, 8)
    heads = shared * group

    def body(inner, query, key, value, mask):
        def reshape(x, *shape):
            return inner.operator("RESHAPE", [x, inner.ints(shape)])

        def swap(x):
            return inner.operator("TRANSPOSE", [x, inner.ints([0, 2, 1, 3])])

        scaled = inner.operator("MUL", [swap(query), inner.constant(np.float32([0.375]))])
        grouped = reshape(scaled, batch, shared, group * queries, depth)
        scores = inner.operator("BATCH_MATMUL", [grouped, swap(key)], adj_y=1)
        masked = inner.operator("ADD", [reshape(scores, batch, heads, queries, keys), mask])
        shares = reshape(inner.operator("SOFTMAX", [masked], beta=1.0), batch, shared, -1, keys)
        mixed = inner.operator("BATCH_MATMUL", [shares, swap(value)])
        return [swap(reshape(mixed, batch, heads, queries, depth))]

    mask = case.choice(1, batch), case.choice(1, heads), case.choice(1, queries), keys
    shapes = (batch, queries, heads, depth), *[(batch, keys, shared, depth)] * 2, mask
    inputs = [case.operand(shape, dtype) for shape in shapes]
    return composites.composite(
        case, "odml.scaled_dot_product_attention", inputs, body, scale=0.375
    )


def long_rows(kind, **options):
    """Rows that a team shares, with a remainder."""

    def make(case, dtype):
        return case.operator(kind, [case.operand((3, case.integer(64, 150)), dtype)], **options)

    make.__name__ = f"long_{kind.lower()}"
    return make


def long_reduction(case, dtype, kind):
    """Along inner axes, outer ones, or alternate ones."""
    shape, axes = case.choice(
        ((3, 131), [1]), ((70, 6), [0]), ((9, 2, 3, 2, 5), [0, 2, 4]), ((2, 5, 2, 7, 5), [1, 3])
    )
    source = case.operand(shape, dtype)
    scale = case.quantization(dtype, 1, 2) if kind == "SUM" else None
    return case.operator(
        kind, [source, case.ints(axes)], dtype, scale or case.tensors[source].quantization
    )


def long_search(case, dtype):
    """Few different values, so that a team has ties to break."""
    source = case.feed(case.array((2, 90, 3), "int8", -3, 3).astype(dtype))
    kind = case.choice("ARG_MAX", "ARG_MIN")
    return case.operator(kind, [source, case.ints(1)], "int32", output_type=2)


def many_axes(case, dtype):
    """Broadcasts, pads, slices and joins in more axes than the simple walk has."""
    length = case.choice(8, 19)
    a, b = (
        case.operand((2, 1, 3, length), dtype),
        case.operand((3, 1, case.choice(1, length)), dtype),
    )
    total = case.operator("SUB", [a, b], dtype, case.quantization(dtype, 0.05, 0.4))
    margins = [[case.integer(0, 5) * case.flag() for _ in range(2)] for _ in range(4)]
    padded = case.operator("PAD", [total, case.ints(margins)])
    part = case.operator(
        "SLICE", [total, case.ints([0, 1, 0, 1]), case.ints([2, 2, 3, length - 1])]
    )
    return [padded, case.operator("CONCATENATION", [part, part], axis=2), total]


def casts(case, dtype):
    """Floats saturate and integers wrap round, so the values go beyond the narrow types."""
    values = case.array((11,), "float32", -400, 400) * case.array((11,), "bool")
    source = case.feed(
        values.astype(np.int64 if dtype in ("bool", "uint8") else dtype).astype(dtype)
    )
    targets = case.random.sample([other for other in CAST_TYPES if other != dtype], 2)
    return [case.operator("CAST", [source], target) for target in targets]


def wide_resize(case, dtype):
    source = case.operand((1, 2, 3, case.integer(17, 21)), dtype)
    return case.operator("RESIZE_BILINEAR", [source, case.ints([3, 5])], half_pixel_centers=1)


def quantize_at_ties(case, dtype):
    """The floats on both sides of each place where the result steps, and those with no value."""
    quantization = case.quantization(dtype)
    ties = ((np.arange(-260, 260) + 0.5) * quantization.scales[0]).astype(np.float32)
    near = [np.nextafter(ties, np.float32(limit)) for limit in (-np.inf, np.inf)]
    values = np.concatenate([ties, *near, np.float32([np.nan, np.inf, -np.inf, 0, -0.0])])
    return case.operator("QUANTIZE", [case.feed(values)], dtype, quantization)


def flat_softmax(case, dtype):
    source = case.feed(case.array((2, 1001), dtype, 1, 3), case.quantization(dtype))
    result = Quantization.of(1 / 256, np.iinfo(dtype).min)
    return case.operator("SOFTMAX", [source], dtype, result, beta=1.0)


def _reduction(kind):
    make = functools.partial(long_reduction, kind=kind)
    make.__name__ = f"long_{kind.lower()}"
    return make


def _each(makers, *dtypes):
    return [(make, dtype) for make in makers for dtype in dtypes]


LAYERS = [
    *_each([gemm_tiles, conv_tiles, sparse_window, deep, depthwise_tiles], *LAYER_TYPES),
    *_each([transposed_phases], "float32", "int8", "uint8"),
    *_each([matmul_tiles], "float32", "int8"),
    *_each([blockwise_tiles, attention], "float32"),
]
OTHERS = [
    *_each([many_axes, wide_resize], "float32", "int8", "uint8"),
    *_each(map(_reduction, ("MEAN", "SUM", "REDUCE_MAX")), "float32", "int8"),
    *_each([casts], *CAST_TYPES),
    *_each([long_search], "float32", "int32"),
    *_each(map(long_rows, ("LOG_SOFTMAX", "L2_NORMALIZATION")), "float32"),
    (long_rows("SOFTMAX", beta=0.75), "float32"),
    *_each([quantize_at_ties, flat_softmax], "int8", "uint8"),
]
