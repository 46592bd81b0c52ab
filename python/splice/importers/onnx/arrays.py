"""NumPy's functions of several arrays, for `Value`s."""

import math
from collections.abc import Sequence

import numpy as np

from splice.importers.onnx.values import MAX_DOUBLES, SMALL, Operand, Value
from splice.ir import limits
from splice.ir.graph import ElementType
from splice.ir.operators.spec import require, resolve_axis


def where(condition: Value, chosen: Operand, otherwise: Operand) -> Value:
    """At least one of the choices is a `Value`."""
    typed = chosen if isinstance(chosen, Value) else otherwise
    assert isinstance(typed, Value)
    operands = condition, typed.like(chosen).plain(), typed.like(otherwise).plain()
    arrays = [each.data for each in operands if each.data is not None]
    shape = np.broadcast_shapes(*(each.shape for each in operands))
    if len(arrays) == 3 and math.prod(shape) <= SMALL and arrays[1].dtype == arrays[2].dtype:
        return typed.context.constant(np.where(*arrays))
    return typed.context.call("SELECT_V2", operands, [(typed.type, None)])[0]


def concatenate(parts: Sequence[Value], axis: int) -> Value:
    first, axis = parts[0], parts[0].axis(axis)
    parts = [each for each in parts if each.size] or parts
    if len(parts) == 1:
        return parts[0]
    arrays = [each.data for each in parts if each.data is not None and each.type is first.type]
    if len(arrays) == len(parts) and sum(each.size for each in arrays) <= SMALL:
        return first.context.constant(np.concatenate(arrays, axis))
    return parts[0].apply("CONCATENATION", *parts[1:], axis=axis)


def stack(parts: Sequence[Value], axis: int = 0) -> Value:
    axis = resolve_axis(axis, parts[0].rank + 1)
    if len(parts) == 1:
        return parts[0].unsqueeze(axis)
    return parts[0].apply("PACK", *parts[1:], axis=axis, values_count=len(parts))


def unstack(x: Value) -> list[Value]:
    """The slices along the first axis."""
    count = x.shape[0]
    if count == 1 or not x.size or x.data is not None or x.stored:
        return [x.along(0, i, i + 1).reshape(x.shape[1:]) for i in range(count)]
    return x.context.call("UNPACK", [x.plain()], [(x.type, None)] * count, num=count)


def split(x: Value, sizes: Sequence[int], axis: int) -> list[Value]:
    axis = x.axis(axis)
    fits = sum(sizes) == x.shape[axis] and min(sizes) >= 0
    require(fits, f"axis {axis} of {x.shape} does not make pieces of {tuple(sizes)[:16]}")
    starts = np.cumsum([0, *sizes]).tolist()
    return [x.along(axis, start, start + size) for start, size in zip(starts, sizes, strict=False)]


def pad(x: Value, margins: Sequence[tuple[int, int]], value: Operand = 0) -> Value:
    """A negative margin removes elements."""
    added = [(max(before, 0), max(after, 0)) for before, after in margins]
    if any(map(any, added)):
        filler = x.like(value).reshape(())
        x = x.apply("PAD", added) if filler.scalar == 0 else x.apply("PADV2", added, filler)
    kept = zip(margins, x.shape, strict=True)
    return x[tuple(slice(max(-a, 0), max(n + min(b, 0), 0)) for (a, b), n in kept)]


def from_start(indices: Value, lengths: int | Sequence[int]) -> Value:
    """Indices, with negative ones counted from the end. Constant ones are checked."""
    require(indices.dtype.kind == "i", f"its indices are {indices.type}")
    if (data := indices.data) is None:
        return where(indices < 0, indices + np.asarray(lengths), indices)
    limit = np.asarray(lengths)
    require(((-limit <= data) & (data < limit)).all(), f"an index is out of range for {lengths}")
    return indices.context.constant(np.where(data < 0, data + limit, data), np.int32)


def take(x: Value, indices: Value, axis: int) -> Value:
    """The indices are not negative."""
    axis, data = x.axis(axis), indices.data
    shape = (*x.shape[:axis], *indices.shape, *x.shape[axis + 1 :])
    if data is None:
        return x.move("GATHER", indices.plain(), axis=axis)
    if x.data is not None and math.prod(shape) <= SMALL:
        return x.context.constant(np.take(x.data, data, axis))
    picks = data.ravel()
    step = int(picks[1] - picks[0]) if picks.size > 1 else 1
    if picks.size and step > 0 and (np.diff(picks) == step).all():
        return x.along(axis, int(picks[0]), int(picks[-1]) + 1, step).reshape(shape)
    return x.move("GATHER", picks, axis=axis).reshape(shape)


def matmul(a: Value, b: Value) -> Value:
    require(a.rank and b.rank, "it cannot multiply a scalar")
    if b.rank == 1:
        product = matmul(a, b.unsqueeze(1))
        return product.reshape(product.shape[:-1])
    if a.rank == 1:
        product = matmul(a.unsqueeze(0), b)
        return product.reshape((*product.shape[:-2], product.shape[-1]))
    require(a.shape[-1] == b.shape[-2], f"it cannot multiply {a.shape} by {b.shape}")
    shape = (*np.broadcast_shapes(a.shape[:-2], b.shape[:-2]), a.shape[-2], b.shape[-1])
    if not a.size or not b.size:
        return a.context.full(shape, 0, a.dtype)
    if a.type is b.type is ElementType.FLOAT64 and a.data is not None and b.data is not None:
        limits.check(math.prod(shape) * a.shape[-1], MAX_DOUBLES, "products in float64")
        return a.context.constant(a.data @ b.data)
    if not a.is_float:
        return (a.unsqueeze(-1) * b.unsqueeze(-3)).reduce("SUM", [-2], keep=False)
    if (b.data is not None or b.stored) and math.prod(b.shape[:-2]) == 1:
        return dense(a, b.reshape(b.shape[-2:]).transpose(1, 0)).reshape(shape)
    return a.widened().apply("BATCH_MATMUL", b)


def dense(x: Value, weights: Value, **attributes: int) -> Value:
    """`x` times the transpose of `weights`, which keep any scales that they have."""
    inputs, types = [x.widened(), weights, None], [(x.type, None)]
    keeps = int(x.rank != 2)
    return x.context.call("FULLY_CONNECTED", inputs, types, keep_num_dims=keeps, **attributes)[0]


def channels_last(x: Value) -> Value:
    return x.moveaxis(1, -1)


def channels_first(x: Value) -> Value:
    return x.moveaxis(-1, 1)


def per_channel(vector: Value, x: Value) -> Value:
    """`vector`, shaped to broadcast along axis 1 of `x`."""
    return vector.reshape((-1, *[1] * (x.rank - 2)))
