"""Cases for the operators that combine or compare values."""

import math

from tests.operators.layout.drawing import NUMBERS, covers, shape_maybe_empty, spelled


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
