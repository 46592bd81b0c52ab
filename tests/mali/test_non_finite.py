"""Every float operator against its definition in NumPy, on infinity, NaN and the largest floats."""

import itertools
import math
import re

import numpy as np
import pytest

from splice.ir.operators.spec import Activation, Padding
from tests.support.cases import Case
from tests.support.needs import ROOT

LARGEST = np.finfo(np.float32).max
NON_FINITE = [np.inf, -np.inf, np.nan]
EXTREMES = np.float32([*NON_FINITE, LARGEST, -LARGEST, 0, 0.5, -2, 7])
RANGES = {
    Activation.NONE: (-np.inf, np.inf),
    Activation.RELU: (0, np.inf),
    Activation.RELU_N1_TO_1: (-1, 1),
    Activation.RELU6: (0, 6),
}
UNARY = {
    "RELU": lambda x: np.maximum(x, 0),
    "RELU6": lambda x: np.clip(x, 0, 6),
    "RELU_0_TO_1": lambda x: np.clip(x, 0, 1),
    "RELU_N1_TO_1": lambda x: np.clip(x, -1, 1),
    "LEAKY_RELU": lambda x: np.where(x > 0, x, x * 0.25),
    "HARD_SWISH": lambda x: x * (np.clip(x + 3, 0, 6) / 6),
    "LOGISTIC": lambda x: 1 / (1 + np.exp(-x)),
    "TANH": np.tanh,
    "ELU": lambda x: np.where(x < 0, np.expm1(x), x),
    "GELU": lambda x: x * np.float32([math.erfc(-float(each) / math.sqrt(2)) / 2 for each in x]),
    "RSQRT": lambda x: 1 / np.sqrt(x),
    "NEG": np.negative,
    "ROUND": np.rint,
    **{
        kind: getattr(np, kind.lower())
        for kind in ("ABS", "SIGN", "SQUARE", "SQRT", "EXP", "LOG", "SIN", "COS", "FLOOR", "CEIL")
    },
}
FUSING = {"ADD": np.add, "SUB": np.subtract, "MUL": np.multiply, "DIV": np.divide}
BINARY = {
    **FUSING,
    "MAXIMUM": np.maximum,
    "MINIMUM": np.minimum,
    "PRELU": lambda x, slope: np.where(x >= 0, x, x * slope),
    "SQUARED_DIFFERENCE": lambda a, b: np.square(a - b),
    "ADD_N": np.add,
    "POW": np.power,
    "ATAN2": np.arctan2,
    "FLOOR_DIV": lambda a, b: np.floor(a.astype(np.float64) / b),
    "FLOOR_MOD": np.mod,
    **{
        kind: getattr(np, kind.lower())
        for kind in ("EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL")
    },
}
REDUCTIONS = {
    "MEAN": np.mean,
    "SUM": np.sum,
    "REDUCE_PROD": np.prod,
    "REDUCE_MAX": np.max,
    "REDUCE_MIN": np.min,
    "ARG_MAX": np.argmax,
    "ARG_MIN": np.argmin,
}
# Each gives an operator's constant inputs, its options, and its result for a (2, 1, 7) array.
MOVES = {
    "RESHAPE": ([[7, 2]], {}, lambda x: x.reshape(7, 2)),
    "SQUEEZE": ([], {}, np.squeeze),
    "EXPAND_DIMS": ([0], {}, lambda x: x[None]),
    "TRANSPOSE": ([[2, 1, 0]], {}, np.transpose),
    "SLICE": ([[0, 0, 1], [2, 1, 5]], {}, lambda x: x[..., 1:6]),
    "STRIDED_SLICE": ([[0, 0, 0], [2, 1, 7], [1, 1, 2]], {}, lambda x: x[..., ::2]),
    "PAD": ([[[1, 1]] * 3], {}, lambda x: np.pad(x, 1)),
    "TILE": ([[1, 2, 3]], {}, lambda x: np.tile(x, (1, 2, 3))),
    "BROADCAST_TO": ([[2, 3, 7]], {}, lambda x: np.broadcast_to(x, (2, 3, 7))),
    "PACK": ([], {"values_count": 1}, lambda x: x[None]),
    "GATHER": ([[6, 0, 6]], {"axis": 2}, lambda x: x[..., [6, 0, 6]]),
    "GATHER_ND": ([[[1, 0]]], {}, lambda x: x[1]),
}


def sprinkled(case, shape, count=3):
    """So few non-finite values that a sum leaves many results finite."""
    values = case.array(shape, "float32")
    values.flat[case.numbers.choice(values.size, count)] = case.numbers.choice(NON_FINITE, count)
    return values


def fuse(case):
    activation = case.activation()
    return {"fused_activation_function": activation}, lambda x: np.clip(x, *RANGES[activation])


def unary(case, kind):
    options = {"alpha": 0.25} if kind == "LEAKY_RELU" else {}
    return case.operator(kind, [case.feed(EXTREMES)], **options), UNARY[kind](EXTREMES)


def binary(case, kind):
    a, b = (np.ascontiguousarray(side) for side in np.meshgrid(EXTREMES, EXTREMES))
    options, activate = fuse(case) if kind in FUSING else ({}, np.asarray)
    expected = activate(BINARY[kind](a, b))
    dtype = "bool" if expected.dtype == bool else "float32"
    return case.operator(kind, [case.feed(a), case.feed(b)], dtype, **options), expected


def move(case, kind):
    constants, options, function = MOVES[kind]
    x = case.numbers.choice(EXTREMES, (2, 1, 7))
    return case.operator(kind, [case.feed(x), *map(case.ints, constants)], **options), function(x)


def pad_with_value(case, kind):
    value = case.numbers.choice(EXTREMES)
    inputs = [case.feed(EXTREMES), case.ints([[2, 3]]), case.constant(np.array(value))]
    return case.operator(kind, inputs), np.pad(EXTREMES, (2, 3), constant_values=value)


def concatenation(case, kind):
    options, activate = fuse(case)
    result = case.operator(kind, [case.feed(EXTREMES), case.feed(-EXTREMES)], axis=0, **options)
    return result, activate(np.concatenate([EXTREMES, -EXTREMES]))


def taps_inside(y, x, side):
    """A 3 by 3 window's taps, each with the pixel that it meets. Padding takes no part."""
    for ty, tx in np.ndindex(3, 3):
        if 0 <= y + ty - 1 < side and 0 <= x + tx - 1 < side:
            yield ty, tx, y + ty - 1, x + tx - 1


def pool(case, kind):
    image, (options, activate) = sprinkled(case, (1, 6, 6, 5), 8), fuse(case)
    reduce = np.max if kind == "MAX_POOL_2D" else np.mean
    expected = np.empty_like(image)
    for y, x in np.ndindex(6, 6):
        expected[0, y, x] = reduce([image[0, sy, sx] for *_, sy, sx in taps_inside(y, x, 6)], 0)
    options |= {"padding": Padding.SAME, "stride_h": 1, "stride_w": 1}
    result = case.operator(kind, [case.feed(image)], filter_height=3, filter_width=3, **options)
    return result, activate(expected)


def layer_operands(case, *shapes):
    """The input, the weights and the bias, of which one is not all finite."""
    chosen = case.integer(0, 2)
    return [sprinkled(case, shape, 3 * (i == chosen)) for i, shape in enumerate(shapes)]


def convolution(case, kind):
    is_depthwise = kind == "DEPTHWISE_CONV_2D"
    depth = 11 if is_depthwise else case.choice(3, 6, 37)  # The last uses split-K.
    shapes = (1, 5, 5, depth), (1 if is_depthwise else 11, 3, 3, depth), (11,)
    image, weights, bias = layer_operands(case, *shapes)
    expected = np.zeros((1, 5, 5, 11)) + bias
    for y, x in np.ndindex(5, 5):
        for ty, tx, sy, sx in taps_inside(y, x, 5):
            if kind == "TRANSPOSE_CONV":
                expected[0, sy, sx] += (weights[:, ty, tx] * image[0, y, x]).sum(1)
            else:
                expected[0, y, x] += (weights[:, ty, tx] * image[0, sy, sx]).sum(1 - is_depthwise)
    options, activate = fuse(case)
    options |= {"padding": Padding.SAME, "stride_h": 1, "stride_w": 1}
    inputs = [case.feed(image), case.constant(weights), case.constant(bias)]
    if kind == "TRANSPOSE_CONV":
        inputs = [case.ints(expected.shape), inputs[1], inputs[0], inputs[2]]
    return case.operator(kind, inputs, "float32", **options), activate(expected)


def fully_connected(case, kind):
    depth = case.choice(3, 6, 301)
    rows, weights, bias = layer_operands(case, (5, depth), (11, depth), (11,))
    options, activate = fuse(case)
    inputs = [case.feed(rows), case.constant(weights), case.constant(bias)]
    return case.operator(kind, inputs, **options), activate((rows[:, None] * weights).sum(2) + bias)


def reduction(case, kind):
    """A team shares the longer axis."""
    x, axis = sprinkled(case, (6, case.choice(7, 70))), case.flag()
    x = np.where(np.isfinite(x), 1 + x / 64, x)  # No product overflows on the way.
    dtype, options = ("int32", {"output_type": 2}) if "ARG" in kind else ("float32", {})
    result = case.operator(kind, [case.feed(x), case.ints([axis])], dtype, **options)
    return result, REDUCTIONS[kind](x, axis)


def batch_matmul(case, kind):
    depth = case.choice(3, 8, 301)
    a, b = sprinkled(case, (2, 5, depth), case.integer(0, 3)), sprinkled(case, (depth, 6), 1)
    result = case.operator(kind, [case.feed(a), case.feed(b)])
    return result, (a[..., None] * b).sum(2)


def select(case, kind):
    condition = case.array(EXTREMES.shape, bool)
    inputs = [case.feed(condition), case.feed(EXTREMES), case.feed(-EXTREMES)]
    return case.operator(kind, inputs, "float32"), np.where(condition, EXTREMES, -EXTREMES)


def cast(case, kind):
    """An integer saturates, and is 0 for NaN."""
    dtype = np.dtype(case.choice("int32", "uint8", "float16", "bool"))
    expected = EXTREMES.astype(np.float64)
    if dtype.kind in "iu":
        expected = np.clip(np.nan_to_num(expected), np.iinfo(dtype).min, np.iinfo(dtype).max)
    return case.operator(kind, [case.feed(EXTREMES)], dtype), expected


def l2_normalization(case, kind):
    x = np.float32([[a, b, 1] for a, b in itertools.product(EXTREMES, repeat=2)])
    lengths = np.sqrt(np.square(x, dtype=np.float64).sum(1, keepdims=True))
    return case.operator(kind, [case.feed(x)]), x / lengths


def softmax(case, kind):
    x = np.float32([[a, b, 1] for a, b in itertools.product(EXTREMES, repeat=2)] + [[-np.inf] * 3])
    beta = case.choice(1.0, -1.0) if kind == "SOFTMAX" else 1.0
    shifted = beta * x - (beta * x).max(1, keepdims=True)
    total = np.exp(shifted).sum(1, keepdims=True)
    if kind == "LOG_SOFTMAX":
        return case.operator(kind, [case.feed(x)]), shifted - np.log(total)
    return case.operator(kind, [case.feed(x)], beta=beta), np.exp(shifted) / total


def resize(case, kind):
    """It doubles each side. A pixel with no weight takes no part."""
    image, half = sprinkled(case, (1, 4, 4, 5), 9), case.flag()
    image[0, 0, 0, 0] = np.inf
    expected = image.repeat(2, 1).repeat(2, 2)
    if kind == "RESIZE_BILINEAR":
        places = np.clip(np.arange(8) / 2 - half / 4, 0, 3)
        along = np.maximum(1 - np.abs(places[:, None] - np.arange(4)), 0)
        weights = np.einsum("yi,xj->yxij", along, along)[..., None]
        expected = np.where(weights > 0, weights * image[0], 0).sum((2, 3))[None]
    inputs = [case.feed(image), case.ints([8, 8])]
    return case.operator(kind, inputs, half_pixel_centers=half), expected


def quantize(case, kind):
    steps = case.quantization("int8")
    rounded = np.nan_to_num(np.round(EXTREMES / steps.scales[0])) + steps.zero_points[0]
    result = case.operator(kind, [case.feed(EXTREMES)], "int8", steps)
    return result, np.clip(rounded, -128, 127).astype(np.int8)


def dequantize(case, kind):
    """The scale is so large that most results overflow."""
    stored, steps = case.array((40,), "int8"), case.quantization("int8", 1e37, 1e38)
    expected = (stored - np.float32(steps.zero_points[0])) * steps.scales[0]
    return case.operator(kind, [case.feed(stored, steps)], "float32"), expected


DEFINITIONS = {
    **dict.fromkeys(UNARY, unary),
    **dict.fromkeys(BINARY, binary),
    **dict.fromkeys(MOVES, move),
    **dict.fromkeys(["AVERAGE_POOL_2D", "MAX_POOL_2D"], pool),
    **dict.fromkeys(["CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV"], convolution),
    **dict.fromkeys(["RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"], resize),
    **dict.fromkeys(REDUCTIONS, reduction),
    **dict.fromkeys(["SOFTMAX", "LOG_SOFTMAX"], softmax),
    **dict.fromkeys(["SELECT", "SELECT_V2"], select),
    "CONCATENATION": concatenation,
    "DEQUANTIZE": dequantize,
    "FULLY_CONNECTED": fully_connected,
    "BATCH_MATMUL": batch_matmul,
    "CAST": cast,
    "L2_NORMALIZATION": l2_normalization,
    "PADV2": pad_with_value,
    "QUANTIZE": quantize,
}
# The first take no floats. The others are further uses of the kernel that MOVES runs.
WITHOUT_DEFINITIONS = {
    *("LOGICAL_AND", "LOGICAL_OR", "LOGICAL_NOT", "BITWISE_XOR", "RIGHT_SHIFT"),
    *("REDUCE_ANY", "REDUCE_ALL"),
    *("DYNAMIC_UPDATE_SLICE", "EMBEDDING_LOOKUP", "FILL", "ZEROS_LIKE"),
    *("SPLIT", "SPLIT_V", "UNPACK"),
}


def test_each_of_the_vendors_operators_has_a_definition():
    table = (ROOT / "vendors/mali_opencl/operators/table.c").read_text()
    claimed = {name.upper() for name in re.findall(r"(?:\bX\(|&kit_)(\w+),", table)}
    assert claimed == DEFINITIONS.keys() | WITHOUT_DEFINITIONS


@pytest.mark.parametrize("kind", DEFINITIONS)
def test_infinity_and_nan_are_numpys(device, kind):
    for seed in range(1 if kind in UNARY else 16):
        case = Case(seed)
        with np.errstate(all="ignore"):
            result, expected = DEFINITIONS[kind](case, kind)
            expected = expected.astype(case.tensors[result].type.dtype)
        [actual] = device.run(case.model(result), case.values, [expected])
        # This finds a misplaced infinity or NaN. test_kernels.py holds finite results to rule 9.3.
        np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-3, err_msg=f"seed {seed}")


@pytest.mark.parametrize("kind", ["CONV_2D", "DEPTHWISE_CONV_2D"])
@pytest.mark.parametrize("dilation", [5000, 10**9])
def test_a_dilation_beyond_the_image_leaves_only_the_middle_tap(device, kind, dilation):
    case = Case(0)
    image = case.array((1, 8, 8, 4), "float32")
    weights = case.array((4 if kind == "CONV_2D" else 1, 3, 3, 4), "float32")
    options = {"padding": Padding.SAME, "stride_h": 1, "stride_w": 1}
    options |= {"dilation_h_factor": dilation, "dilation_w_factor": dilation}
    data = case.model(case.operator(kind, [case.feed(image), case.constant(weights)], **options))
    middle = weights[:, 1, 1]
    expected = image @ middle.T if kind == "CONV_2D" else image * middle
    np.testing.assert_allclose(device.run(data, [image], [expected])[0], expected, atol=1e-5)
