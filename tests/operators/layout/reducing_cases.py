"""Cases for the operators that combine or compare values."""

import math

import numpy as np

from splice.graph.ir import ElementType
from tests.operators.layout.drawing import (
    NUMBERS,
    code,
    covers,
    either,
    index_type,
    like,
    shape_maybe_empty,
    some_axis,
    spelled,
)


def _axes(case, shape):
    """Axes to reduce, which may repeat, and the number of elements in each result."""
    axes = [case.integer(0, len(shape) - 1) for _ in range(case.integer(1, 4))]
    given = [spelled(case, axis, len(shape)) for axis in axes]
    scalar = len(given) == 1 and case.flag()
    return case.ints(given[0] if scalar else given), math.prod(shape[axis] for axis in set(axes))


def _reduce(case, kind, dtype, growth=None):
    """`growth` gives the factor by which results exceed inputs. Without it they share a scale."""
    shape = shape_maybe_empty(case, (1, 5))
    axes, count = _axes(case, shape)
    source, quantization = case.operand(shape, dtype), None
    if growth:
        factor = growth(max(count, 1))
        case.depth, case.magnitude = count, 4 * factor
        quantization = case.quantization(dtype, 0.02 * factor, 0.2 * factor)
    return case.operator(kind, [source, axes], None, quantization, keep_dims=case.flag())


@covers(NUMBERS, micro="int8 int16")
def mean(case, dtype):
    return _reduce(case, "MEAN", dtype, lambda _: 1)


@covers(NUMBERS, micro="int8 int16")
def sum_(case, dtype):
    return _reduce(case, "SUM", dtype, lambda count: count)


@covers("float32 int8 int16 int32 int64")
def reduce_prod(case, dtype):
    shape = case.shape((1, 3), longest=2) if dtype in ("int8", "int16") else case.shape((1, 3), 3)
    axes, case.depth = _axes(case, shape)
    source = case.feed(case.array(shape, dtype), case.quantization(dtype, 0.01, 0.02))
    quantization = case.quantization(dtype, 0.005, 0.05)
    return case.operator("REDUCE_PROD", [source, axes], None, quantization, keep_dims=case.flag())


@covers(NUMBERS, micro="int8")
def reduce_max(case, dtype):
    return _reduce(case, "REDUCE_MAX", dtype)


@covers(NUMBERS, micro="int8")
def reduce_min(case, dtype):
    return _reduce(case, "REDUCE_MIN", dtype)


@covers("bool")
def reduce_any(case, dtype):
    return _reduce(case, "REDUCE_ANY", dtype)


@covers("bool", micro="bool")
def reduce_all(case, dtype):
    return _reduce(case, "REDUCE_ALL", dtype)


def _with_ties(case, shape, dtype):
    most = case.choice(None, 3)
    value = case.array(shape, dtype, most and 0, most)
    rounded = value.round() if most and dtype == "float32" else value
    return case.feed(rounded, case.quantization(dtype))


def _arg(case, kind, dtype):
    shape, positions = case.shape(longest=9), index_type(case)
    axis = some_axis(case, len(shape))[1]
    operands = [
        _with_ties(case, shape, dtype),
        case.ints(case.choice(axis, [axis]), index_type(case)),
    ]
    return case.operator(kind, operands, positions, output_type=code(positions))


@covers("float32 int8 uint8 int32 bool", micro="int8")
def arg_max(case, dtype):
    return _arg(case, "ARG_MAX", dtype)


@covers("float32 int8 uint8 int32 bool", micro="int8")
def arg_min(case, dtype):
    return _arg(case, "ARG_MIN", dtype)


@covers(NUMBERS)
def top_k(case, dtype):
    shape = (*case.shape((0, 2)), case.integer(1, 40))
    source = _with_ties(case, shape, dtype)
    k = case.ints(case.integer(1, shape[-1]), case.choice("int32", "int16"))
    positions = case.choice(ElementType.INT32, ElementType.INT16), None
    return case.operator_with("TOPK_V2", [source, k], [*like(case, source), positions])


@covers("float32 int8 uint8 int32 int64 bool")
def where(case, dtype):
    condition = case.array(case.shape(), "int8", 0, 1)
    condition.flat[-1] = 1
    return case.operator("WHERE", [case.constant(condition.astype(dtype))], "int64")


@covers("float32 int32 int64", micro="int8")
def cumsum(case, dtype):
    shape = case.shape(longest=8)
    axis, given = some_axis(case, len(shape))
    case.depth, case.magnitude = shape[axis], 4 * shape[axis]
    operands = [case.operand(shape, dtype), either(case, np.array(given, np.int32))]
    quantization = case.quantization(dtype, 0.1, 1)
    attributes = {"exclusive": case.flag(), "reverse": case.flag()}
    return case.operator("CUMSUM", operands, None, quantization, **attributes)


@covers("float32 int32 int64")
def range_(case, dtype):
    unit = case.choice(1, 0.1, 0.37) if dtype == "float32" else 1
    start, sign = case.integer(-50, 50), case.choice(1, -1)
    bounds = start, start + sign * case.integer(1, 60), sign * case.integer(1, 7)
    return case.operator("RANGE", [case.constant(np.array(n * unit, dtype)) for n in bounds])
