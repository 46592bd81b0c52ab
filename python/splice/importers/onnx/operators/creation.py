"""Operators that make a tensor from a shape, from a range, or from random numbers."""

import math
from typing import Any

import numpy as np

from splice.errors import UnsupportedError
from splice.importers.onnx.arrays import where
from splice.importers.onnx.binding import Ints, defines
from splice.importers.onnx.element_types import element_type
from splice.importers.onnx.values import Context, Value
from splice.ir import limits
from splice.ir.graph import ElementType, Shape
from splice.ir.operators.spec import require, resolve_axis


def _computed_type(code: int) -> np.dtype[np.generic]:
    found = element_type(code)
    return (ElementType.FLOAT32 if found is ElementType.FLOAT16 else found).dtype


@defines("ConstantOfShape")
def constant_of_shape(shape: Ints, *, value: Value | None = None, context: Context) -> Value:
    return (value or context.constant(0, np.float32)).reshape(()).broadcast_to(shape)


@defines("Range", ignored=("stash_type",))
def range_(start: Value, limit: Value, delta: Value) -> Value:
    first, last, step = (each.contents().item() for each in (start, limit, delta))
    count = max(
        math.ceil((last - first) / step) if start.is_float else -((first - last) // step), 0
    )
    limits.check_shape((count,), start.type)
    numbers = start.context.arange(count, np.int64).astype(start.dtype)
    return numbers * start.like(step) + start.like(first)


def _diagonals(context: Context, shape: Shape) -> Value:
    """Each element's column minus its row."""
    rows, columns = (context.arange(each, np.int64) for each in shape[-2:])
    return columns - rows.unsqueeze(1)


@defines("EyeLike")
def eye_like(x: Value, *, dtype: int | None = None, k: int = 0) -> Value:
    return (
        _diagonals(x.context, x.shape).equals(k).astype(_computed_type(dtype) if dtype else x.dtype)
    )


@defines("Trilu")
def triangle(x: Value, k: Value | None = None, *, upper: int = 1) -> Value:
    diagonals, offset = _diagonals(x.context, x.shape), k.reshape(()) if k else 0
    return where(diagonals < offset if upper else diagonals > offset, 0, x)


@defines("OneHot")
def one_hot(indices: Value, depth: float, values: Value, *, axis: int = -1) -> Value:
    axis, count = resolve_axis(axis, indices.rank + 1), int(depth)
    require(0 < count < 2**31 and values.shape == (2,), "it needs a positive depth and two values")
    picks = indices.astype(np.int64)
    picks = where(picks < 0, picks + count, picks).unsqueeze(axis)
    classes = picks.context.arange(count, np.int64).reshape((-1, *[1] * (indices.rank - axis)))
    return where(picks.equals(classes), values[1:].reshape(()), values[:1].reshape(()))


def _draw(
    kind: str, shape: Shape, *, dtype: int = 1, seed: float | None = None, generator: Value
) -> Value:
    if _computed_type(dtype) != np.float32:
        raise UnsupportedError(f"it draws {element_type(dtype)}, and not float32")
    # To the table, two seeds of zero mean that there is none.
    seeds = {} if seed is None else {"seed": int(np.float32(seed).view(np.uint32) >> 1), "seed2": 1}
    return generator.context.call(kind, [shape, generator], [(ElementType.FLOAT32, None)], **seeds)[
        0
    ]


@defines("RandomNormal", extends=[_draw])
def random_normal(
    shape: Ints, *, mean: float = 0.0, scale: float = 1.0, **attributes: Any
) -> Value:
    return _draw("RANDOM_STANDARD_NORMAL", shape, **attributes) * scale + mean


@defines("RandomNormalLike", extends=[random_normal, _draw])
def random_normal_like(x: Value, **attributes: Any) -> Value:
    return random_normal(x.shape, **attributes)


@defines("RandomUniform", extends=[_draw])
def random_uniform(shape: Ints, *, low: float = 0.0, high: float = 1.0, **attributes: Any) -> Value:
    return _draw("RANDOM_UNIFORM", shape, **attributes) * (high - low) + low


@defines("RandomUniformLike", extends=[random_uniform, _draw])
def random_uniform_like(x: Value, **attributes: Any) -> Value:
    return random_uniform(x.shape, **attributes)
