"""Operators that reshape, join, split and pad."""

import math
from typing import Literal

import numpy as np

from splice.errors import UnsupportedError
from splice.importers.onnx import arrays
from splice.importers.onnx.binding import Ints, defines
from splice.importers.onnx.values import Context, Value
from splice.ir import limits
from splice.ir.operators.operands import distinct_axes
from splice.ir.operators.spec import require

# The modes of padding that repeat elements, with NumPy's names for them.
_BY_INDEX: dict[str, Literal["reflect", "edge", "wrap"]] = {
    "reflect": "reflect",
    "edge": "edge",
    "wrap": "wrap",
}


@defines("Identity")
def identity(x: Value) -> Value:
    return x


@defines("Dropout", ignored=("seed",), limits="Training mode")
def dropout(x: Value, ratio: Value | None = None, training_mode: int = 0) -> list[Value]:
    if training_mode and (ratio is None or ratio.contents().any()):
        raise UnsupportedError("it is in training mode")
    return [x, x.context.full(x.shape, True, np.bool_)] if x.context.wanted[1:] else [x]


@defines("Shape")
def shape_of(x: Value, *, start: int = 0, end: int | None = None) -> Value:
    return x.context.constant(x.shape[start:end], np.int64)


@defines("Size")
def size_of(x: Value) -> Value:
    return x.context.constant(x.size, np.int64)


@defines("Reshape")
def reshape(x: Value, shape: Ints, *, allowzero: int = 0) -> Value:
    return x.reshape([n if n or allowzero else x.shape[axis] for axis, n in enumerate(shape)])


@defines("Flatten")
def flatten(x: Value, *, axis: int = 1) -> Value:
    require(abs(axis) <= x.rank, f"axis {axis} is out of range for rank {x.rank}")
    return x.reshape((math.prod(x.shape[:axis]), math.prod(x.shape[axis:])))


@defines("Squeeze")
def squeeze(x: Value, axes: Ints | None = None) -> Value:
    if not axes:
        return x.reshape([n for n in x.shape if n != 1])
    dropped = {x.axis(each) for each in axes}
    require(all(x.shape[i] == 1 for i in dropped), f"axes {axes} of {x.shape} are not all 1")
    return x.reshape([n for i, n in enumerate(x.shape) if i not in dropped])


@defines("Unsqueeze")
def unsqueeze(x: Value, axes: Ints) -> Value:
    shape = list(x.shape)
    for axis in sorted(distinct_axes(axes, x.rank + len(axes))):
        shape.insert(axis, 1)
    return x.reshape(shape)


@defines("Transpose")
def transpose(x: Value, *, perm: Ints | None = None) -> Value:
    return x.transpose(*(reversed(range(x.rank)) if perm is None else map(x.axis, perm)))


@defines("Expand")
def expand(x: Value, shape: Ints) -> Value:
    limits.check_shape(shape, x.type)
    return x.broadcast_to(np.broadcast_shapes(x.shape, shape))


@defines("Tile")
def tile(x: Value, repeats: Ints) -> Value:
    shape = tuple(n * times for n, times in zip(x.shape, repeats, strict=True))
    if all(1 in pair for pair in zip(x.shape, repeats, strict=True)):
        return x.broadcast_to(shape)
    return x.move("TILE", repeats)


@defines("Concat")
def concat(*parts: Value, axis: int) -> Value:
    return arrays.concatenate(parts, axis)


@defines("Split")
def split_(
    x: Value, split: Ints = (), *, axis: int = 0, num_outputs: int = 0, context: Context
) -> list[Value]:
    count, length = len(context.wanted), x.shape[x.axis(axis)]
    require(len(split) in (0, count) and num_outputs in (0, count), f"it has {count} outputs")
    size = -(-length // count)
    return arrays.split(
        x, split or [min(size, max(length - i * size, 0)) for i in range(count)], axis
    )


@defines("Slice")
def slice_(x: Value, starts: Ints, ends: Ints, axes: Ints = (), steps: Ints = ()) -> Value:
    slices = [slice(None)] * x.rank
    listed = distinct_axes(axes or range(len(starts)), x.rank)
    for axis, start, end, step in zip(
        listed, starts, ends, steps or [1] * len(starts), strict=True
    ):
        # Unlike Python, ONNX clamps a start before the first element to that element.
        slices[axis] = slice(max(start, -x.shape[axis]), end, step)
    return x[tuple(slices)]


@defines("Pad")
def pad(
    x: Value, pads: Ints, value: Value | None = None, axes: Ints = (), *, mode: str = "constant"
) -> Value:
    listed = distinct_axes(axes or range(x.rank), x.rank)
    pairs = zip(pads[: len(listed)], pads[len(listed) :], strict=True)
    given = dict(zip(listed, pairs, strict=True))
    margins = [given.get(axis, (0, 0)) for axis in range(x.rank)]
    shape = tuple(n + sum(pair) for n, pair in zip(x.shape, margins, strict=True))
    limits.check_shape(shape, x.type)
    if mode == "constant":
        return arrays.pad(x, margins, value.astype(x.dtype) if value and value.size else 0)
    require(mode in _BY_INDEX, f"its mode '{mode}' is unknown")
    x = arrays.pad(x, [(min(before, 0), min(after, 0)) for before, after in margins])
    margins = [(max(before, 0), max(after, 0)) for before, after in margins]
    if mode == "reflect" and all(max(m) < n for m, n in zip(margins, x.shape, strict=True)):
        return x.move("MIRROR_PAD", margins, mode=0)
    for axis, pair in enumerate(margins):
        if any(pair):
            picks = np.pad(np.arange(x.shape[axis], dtype=np.int32), pair, _BY_INDEX[mode])
            x = arrays.take(x, x.context.constant(picks), axis)
    return x


def _blocks_order(mode: str) -> bool:
    """Whether a block's position varies more slowly than its channel, as in the table."""
    require(mode in ("DCR", "CRD"), f"its mode '{mode}' is unknown")
    return mode == "DCR"


def _swap_channels(image: Value, outer: int) -> Value:
    """Exchanges two factors of the last axis, of which the first is `outer`."""
    return image.reshape((*image.shape[:3], outer, -1)).moveaxis(3, 4).reshape(image.shape)


@defines("DepthToSpace")
def depth_to_space(x: Value, *, blocksize: int, mode: str = "DCR") -> Value:
    image = arrays.channels_last(x)
    if not _blocks_order(mode):
        image = _swap_channels(image, x.shape[1] // blocksize**2)
    return arrays.channels_first(image.move("DEPTH_TO_SPACE", block_size=blocksize))


@defines("SpaceToDepth")
def space_to_depth(x: Value, *, blocksize: int, mode: str = "DCR") -> Value:
    image = arrays.channels_last(x).move("SPACE_TO_DEPTH", block_size=blocksize)
    if not _blocks_order(mode):
        image = _swap_channels(image, blocksize**2)
    return arrays.channels_first(image)


@defines("ReverseSequence")
def reverse_sequence(x: Value, lengths: Value, *, batch_axis: int = 1, time_axis: int = 0) -> Value:
    return x.move("REVERSE_SEQUENCE", lengths, batch_dim=batch_axis, seq_dim=time_axis)
