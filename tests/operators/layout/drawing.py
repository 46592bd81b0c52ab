"""What the layout cases share: how they declare their types, and how they draw operands."""

import numpy as np

from splice.graph.ir import ElementType

INTEGERS = "int8 uint8 int16 int32 int64"
NUMBERS = f"float32 {INTEGERS}"
COMMON = f"{NUMBERS} bool"


def covers(litert="", micro=""):
    """Marks a case function with the types in which each oracle runs it."""

    def mark(make):
        make.litert, make.micro = litert.split(), micro.split()
        return make

    return mark


def beyond_micro(case, condition=True):
    """Notes a form that tflite-micro lacks, which leaves LiteRT as the only oracle."""
    case.beyond_micro = getattr(case, "beyond_micro", False) or bool(condition)


def rarely(case):
    return case.integer(0, 4) == 4


def shape_maybe_empty(case, ranks=(1, 4)):
    shape = list(case.shape(ranks))
    if shape and rarely(case):
        shape[case.integer(0, len(shape) - 1)] = 0
        beyond_micro(case)
    return tuple(shape)


def spelled(case, axis, rank):
    """An axis, counted from either end."""
    return axis - rank * case.flag()


def some_axis(case, rank):
    axis = case.integer(0, rank - 1)
    return axis, spelled(case, axis, rank)


def index_type(case, *others):
    """Usually int32, which is all that tflite-micro takes."""
    dtype = case.choice("int32", "int32", *(others or ["int64"]))
    beyond_micro(case, dtype != "int32")
    return dtype


def either(case, value, quantization=None):
    """An operand that may be a constant, or may be known only at run time."""
    add = case.feed if case.flag() or not value.size else case.constant
    return add(value, quantization)


def alike(case, shapes, dtype):
    """Inputs that share their quantisation."""
    quantization = case.quantization(dtype)
    return [case.feed(case.array(shape, dtype), quantization) for shape in shapes]


def like(case, tensor, count=1):
    """The outputs, for `operator_with`, that have a tensor's type and quantisation."""
    return [(case.tensors[tensor].type, case.tensors[tensor].quantization)] * count


def code(dtype):
    return int(ElementType.of(np.dtype(dtype)))


def mask(flags):
    return sum(bool(flag) << bit for bit, flag in enumerate(flags))
