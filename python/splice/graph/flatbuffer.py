"""Writing FlatBuffers vectors in bulk, which the library's builder does not offer."""

from collections.abc import Sequence

import numpy as np
from flatbuffers import Builder
from numpy.typing import ArrayLike, DTypeLike

from splice.graph.ir import Array

DATA_ALIGNMENT = 16


def _vector(builder: Builder, array: Array, count: int, alignment: int) -> int:
    builder.StartVector(1, array.nbytes, alignment)
    builder.head -= array.nbytes
    memoryview(builder.Bytes)[builder.head : builder.head + array.nbytes] = array.tobytes()
    builder.vectorNumElems = count
    return int(builder.EndVector())


def numbers(builder: Builder, values: ArrayLike, dtype: DTypeLike = np.int32) -> int:
    array = np.asarray(values, dtype)
    return _vector(builder, array, array.size, array.itemsize)


def blob(builder: Builder, data: Array | bytes) -> int:
    """A vector of bytes that is aligned for any element type."""
    array = np.frombuffer(data, np.uint8) if isinstance(data, bytes) else data
    return _vector(builder, array, array.nbytes, DATA_ALIGNMENT)


def tables(builder: Builder, offsets: Sequence[int]) -> int:
    builder.StartVector(4, len(offsets), 4)
    for offset in reversed(offsets):
        builder.PrependUOffsetTRelative(offset)
    return int(builder.EndVector())
