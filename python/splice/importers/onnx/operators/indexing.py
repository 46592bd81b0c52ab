"""Operators that gather, scatter and search by index."""

import math

import numpy as np

from splice.errors import UnsupportedError
from splice.importers.onnx.arrays import concatenate, from_start, pad, stack, take, where
from splice.importers.onnx.binding import defines
from splice.importers.onnx.values import Value
from splice.ir.graph import Array, ElementType, Shape
from splice.ir.operators.spec import require

_SEGMENT_REDUCTIONS = {
    "add": ("UNSORTED_SEGMENT_SUM", "ADD"),
    "mul": ("UNSORTED_SEGMENT_PROD", "MUL"),
    "max": ("UNSORTED_SEGMENT_MAX", "MAXIMUM"),
    "min": ("UNSORTED_SEGMENT_MIN", "MINIMUM"),
}


@defines("Gather")
def gather(x: Value, indices: Value, *, axis: int = 0) -> Value:
    return take(x, from_start(indices, x.shape[x.axis(axis)]), axis)


@defines("GatherElements")
def gather_elements(x: Value, indices: Value, *, axis: int = 0) -> Value:
    axis = x.axis(axis)
    picks = from_start(indices, x.shape[axis]).moveaxis(axis, -1)
    rows = x.moveaxis(axis, -1)[tuple(slice(n) for n in picks.shape[:-1])]
    require(rows.shape[:-1] == picks.shape[:-1], f"indices of {indices.shape} do not fit {x.shape}")
    return rows.move("GATHER", picks, axis=x.rank - 1, batch_dims=x.rank - 1).moveaxis(-1, axis)


@defines("GatherND")
def gather_nd(x: Value, indices: Value, *, batch_dims: int = 0) -> Value:
    depth, batch = indices.shape[-1], x.shape[:batch_dims]
    require(batch == indices.shape[:batch_dims], f"indices of {indices.shape} do not fit {x.shape}")
    picks = from_start(indices, x.shape[batch_dims : batch_dims + depth])
    if batch:
        numbers = x.context.arange(math.prod(batch), picks.dtype)
        numbers = numbers.reshape((*batch, *[1] * (picks.rank - batch_dims)))
        picks = concatenate([numbers.broadcast_to((*picks.shape[:-1], 1)), picks], -1)
        x = x.reshape((math.prod(batch), *x.shape[batch_dims:]))
    return x.move("GATHER_ND", picks)


@defines("ScatterND", limits="The reduction `mean`")
def scatter_nd(x: Value, indices: Value, updates: Value, *, reduction: str = "none") -> Value:
    depth = indices.shape[-1]
    outer, inner = x.shape[:depth], x.shape[depth:]
    fits = depth <= x.rank and updates.shape == (*indices.shape[:-1], *inner)
    require(fits, f"updates of {updates.shape} and indices of {indices.shape} do not fit {x.shape}")
    if not updates.size:
        return x
    picks = from_start(indices, outer).reshape((-1, depth))
    if reduction == "none" and picks.data is not None and (box := _box(picks.data)):
        corner, sides = box
        block = updates.reshape((*sides, *inner))
        if block.shape == x.shape:
            return block
        return x.apply("DYNAMIC_UPDATE_SLICE", block, (*corner, *[0] * len(inner)))
    # Looking up each row's number checks its coordinates too.
    rows = x.context.arange(math.prod(outer)).reshape(outer).move("GATHER_ND", picks)
    flat = x.reshape((-1, *inner)), updates.reshape((-1, *inner))
    return _scatter_rows(*flat, rows, reduction).reshape(x.shape)


def _box(coordinates: Array) -> tuple[Shape, Shape] | None:
    """The corner and the sides of the box that these coordinates fill in order, if they do."""
    corner = coordinates[0]
    sides = tuple((coordinates[-1] - corner + 1).tolist())
    if min(sides) < 1 or math.prod(sides) != len(coordinates):
        return None
    is_box = np.array_equal(np.indices(sides).reshape(len(sides), -1).T + corner, coordinates)
    return (tuple(corner.tolist()), sides) if is_box else None


def _scatter_rows(x: Value, updates: Value, rows: Value, reduction: str) -> Value:
    count, context = x.shape[0], x.context
    # For each row, the last update that names it, as a row of `x` followed by `updates`.
    last = (context.arange(rows.size) + count).apply("UNSORTED_SEGMENT_MAX", rows, count)
    if reduction == "none":
        return take(concatenate([x, updates], 0), last.maximum(context.arange(count)), 0)
    if reduction not in _SEGMENT_REDUCTIONS:
        raise UnsupportedError(f"its reduction '{reduction}' is not supported")
    of_segments, of_two = _SEGMENT_REDUCTIONS[reduction]
    reduced = updates.widened().apply(of_segments, rows, count).astype(x.dtype)
    is_named = (last > 0).reshape((-1, *[1] * (x.rank - 1)))
    return where(is_named, x.elementwise(of_two, reduced), x)


@defines("ScatterElements", "Scatter", limits="The reduction `mean`")
def scatter_elements(
    x: Value, indices: Value, updates: Value, *, axis: int = 0, reduction: str = "none"
) -> Value:
    require(indices.shape == updates.shape, "its indices and updates differ in shape")
    if not updates.size:
        return x
    places = gather_elements(x.context.arange(x.size).reshape(x.shape), indices, axis=axis)
    rows, news, places = (each.reshape((-1,)) for each in (x, updates, places))
    return _scatter_rows(rows, news, places, reduction).reshape(x.shape)


@defines("TensorScatter")
def tensor_scatter(
    cache: Value,
    update: Value,
    starts: Value | None = None,
    *,
    axis: int = -2,
    mode: str = "linear",
) -> Value:
    require(mode in ("linear", "circular"), f"its mode '{mode}' is unknown")
    axis, context = cache.axis(axis), cache.context
    starts = starts or context.full(cache.shape[:1], 0, np.int64)
    places = starts.unsqueeze(1) + context.arange(update.shape[axis], np.int64)
    if mode == "circular":
        places = places.elementwise("FLOOR_MOD", cache.shape[axis])
    batches = context.arange(cache.shape[0], np.int64).unsqueeze(1).broadcast_to(places.shape)
    moved = cache.moveaxis(axis, 1), stack([batches, places], -1), update.moveaxis(axis, 1)
    return scatter_nd(*moved).moveaxis(1, axis)


def coordinates(mask: Value) -> Value:
    """A row for each true element."""
    return mask.apply("WHERE", dtype=np.int64)


@defines("NonZero")
def non_zero(x: Value) -> Value:
    return coordinates(x.astype(np.bool_).reshape(x.shape or (1,))).transpose(1, 0)


@defines("Compress")
def compress(x: Value, condition: Value, *, axis: int | None = None) -> Value:
    x = x.reshape((-1,)) if axis is None else x
    extra = x.shape[x.axis(axis or 0)] - condition.size
    picks = coordinates(pad(condition, [(0, min(extra, 0))])).reshape((-1,))
    return take(x, picks, axis or 0)


@defines("TopK", ignored=("sorted",))
def top_k(x: Value, k: int, *, axis: int = -1, largest: int = 1) -> list[Value]:
    def ordered(keys: Value) -> Value:
        return keys if largest else -keys if keys.is_float else -1 - keys

    rows = ordered(x.moveaxis(axis, -1).widened()).plain()
    types = [(rows.type, None), (ElementType.INT32, None)]
    values, places = x.context.call("TOPK_V2", [rows, k], types)
    results = ordered(values).astype(x.dtype), places.astype(np.int64)
    return [each.moveaxis(-1, axis) for each in results]


def _define_search(name: str, kind: str) -> None:
    @defines(name)
    def search(x: Value, *, axis: int = 0, keepdims: int = 1, select_last_index: int = 0) -> Value:
        axis = x.axis(axis)
        keys = x.along(axis, None, None, -1) if select_last_index else x
        found = keys.widened().apply(kind, [axis], dtype=np.int64)
        found = x.shape[axis] - 1 - found if select_last_index else found
        return found.unsqueeze(axis) if keepdims else found


_define_search("ArgMax", "ARG_MAX")
_define_search("ArgMin", "ARG_MIN")
