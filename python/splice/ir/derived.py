"""Constants that passes compute from weights, such as a filter with a batch normalisation folded
in.

Each shape has a plan of its own, and they must share such a constant: to save the memory and the
time, and because vendors know a constant by its address.
"""

import weakref
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from splice.ir.graph import Array

_SMALL_BYTES = 1 << 14  # An array up to this size is known by its contents, and not by its address.

# An entry lasts as long as its result. It holds its sources, so that their addresses stay taken.
_results: dict[Hashable, tuple[weakref.ref[Array], tuple[Any, ...]]] = {}


def derive(function: Callable[..., Array], *arguments: Any) -> Array:
    """`function(*arguments)`, which is computed only once while its result is in use. The arguments
    are arrays that never change, or are hashable.
    """
    if not any(isinstance(a, np.ndarray) and a.nbytes > _SMALL_BYTES for a in arguments):
        return function(*arguments)
    key = function, *map(_identity, arguments)
    if (entry := _results.get(key)) and (known := entry[0]()) is not None:
        return known
    result = buffered(function(*arguments))
    _results[key] = weakref.ref(result, lambda _: _results.pop(key, None)), arguments
    return result


def buffered(array: Array) -> Array:
    """A dense copy that lies in a buffer, as a file's constants do, so that its address identifies
    it. Every view of the copy keeps this very object alive.
    """
    copy = np.ndarray(array.shape, array.dtype, bytearray(array.nbytes))
    copy[...] = array
    return copy


def dense(array: Array) -> Array:
    return array if array.flags.c_contiguous else derive(_in_row_major_order, array)


def _in_row_major_order(array: Array) -> Array:
    return array if array.nbytes > _SMALL_BYTES else array.copy()  # `derive` copies a large one.


def _identity(argument: Any) -> Any:
    if not isinstance(argument, np.ndarray):
        return argument
    is_small = argument.nbytes <= _SMALL_BYTES
    place = argument.tobytes() if is_small else (argument.ctypes.data, argument.strides)
    return place, argument.shape, argument.dtype
