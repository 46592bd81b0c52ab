"""Cases for the operators that pick or place elements by their indices."""

import numpy as np

from splice.graph.ir import Quantization
from tests.operators.layout.drawing import (
    COMMON,
    covers,
    either,
    index_type,
    like,
    some_axis,
)


@covers(COMMON, micro="int8")
def gather(case, dtype):
    shape = case.shape()
    axis, given = some_axis(case, len(shape))
    batch = case.integer(0, axis)
    picks = (*shape[:batch], *case.shape((0, 2)))
    stated = batch - len(picks) if batch < len(picks) and case.flag() else batch
    indices = case.array(picks, index_type(case, "int16", "int64"), 0, shape[axis] - 1)
    operands = [case.operand(shape, dtype), either(case, indices)]
    return case.operator("GATHER", operands, axis=given, batch_dims=stated)


def _coordinates(case, rows, lengths, dtype):
    return np.stack([case.array(rows, dtype, 0, length - 1) for length in lengths], -1)


@covers(COMMON, micro="int8")
def gather_nd(case, dtype):
    shape = case.shape((1, 5))
    lengths = shape[: case.integer(1, len(shape))]
    indices = _coordinates(case, case.shape((0, 2)), lengths, index_type(case, "int16", "int64"))
    return case.operator("GATHER_ND", [case.operand(shape, dtype), either(case, indices)])


def _picks(case, rows):
    return case.feed(case.array((case.integer(1, 6),), "int32", 0, rows - 1))


@covers("float32 int8 uint8 int32", micro="int8")
def embedding_lookup(case, dtype):
    shape = case.shape((2, 4))
    quantization = None if dtype in ("float32", "int32") else Quantization.of(0.1)
    picks, table = _picks(case, shape[0]), either(case, case.array(shape, dtype), quantization)
    return case.operator_with("EMBEDDING_LOOKUP", [picks, table], like(case, table))


@covers("int8 uint8")
def embedding_lookup_hybrid(case, dtype):
    shape = case.shape((2, 4))
    scales = [case.scale(0.01, 1) for _ in range(case.choice(1, shape[0]))]
    table = case.constant(case.array(shape, dtype), Quantization.of(scales))
    return case.operator("EMBEDDING_LOOKUP", [_picks(case, shape[0]), table], "float32")
