"""Pools. One that the table lacks is computed from a strided slice for each tap."""

import functools
import math
from typing import Any

import numpy as np

from splice.importers.onnx import windows
from splice.importers.onnx.binding import Ints, defines
from splice.importers.onnx.operators.reduction import lp_norm
from splice.importers.onnx.values import Value
from splice.importers.onnx.windows import Axis
from splice.ir import limits
from splice.ir.graph import Array
from splice.ir.operators.spec import Padding

_MAX_TAPS = 1024  # Along one axis, where each tap is an operator.


def pooled_image(
    x: Value,
    *,
    kernel_shape: Ints,
    auto_pad: str = "NOTSET",
    ceil_mode: int = 0,
    dilations: Ints = (),
    pads: Ints = (),
    strides: Ints = (),
) -> tuple[Value, list[Axis]]:
    """The image to pool, and its axes."""
    return windows.as_image(
        x, windows.axes_of(x, kernel_shape, strides, dilations, pads, auto_pad, ceil_mode)
    )


def _is_in_table(axes: list[Axis]) -> bool:
    return len(axes) == 2 and all(each.dilation == 1 for each in axes)


def _pool(image: Value, kind: str, axes: list[Axis], padding: Padding) -> Value:
    window = {"filter_height": axes[0].taps, "filter_width": axes[1].taps}
    return image.move(kind, padding=int(padding), **window, **windows.strides_of(axes))


def _by_taps(padded: Value, kind: str, axes: list[Axis]) -> Value:
    for place, a in enumerate(axes, 1):
        limits.check(a.taps, _MAX_TAPS, "taps along one axis")
        reach = (a.count - 1) * a.stride + 1
        starts = range(0, a.span, a.dilation)
        taps = [padded.along(place, start, start + reach, a.stride) for start in starts]
        padded = functools.reduce(lambda total, tap: total.elementwise(kind, tap), taps)
    return padded


@defines(
    "MaxPool", ignored=("storage_order",), limits="The output `Indices`", extends=[pooled_image]
)
def max_pool(x: Value, **attributes: Any) -> Value:
    image, axes = pooled_image(x, **attributes)
    lowest = -math.inf if x.is_float else np.iinfo(x.dtype).min
    if not _is_in_table(axes):
        result = _by_taps(windows.padded(image, axes, lowest), "MAXIMUM", axes)
    elif (padding := windows.implicit_padding(axes)) is None:
        padded = windows.padded(image, axes, lowest)
        # The new elements are as low as any, so the integers' scale still holds.
        if x.tensor.quantization:
            padded = padded.with_scale(x.tensor.quantization)
        result = _pool(padded, "MAX_POOL_2D", axes, Padding.VALID)
    else:
        result = _pool(image, "MAX_POOL_2D", axes, padding)
    return windows.from_image(result, x.rank)


def _mean_with_zeros(image: Value, axes: list[Axis]) -> Value:
    """The mean of each whole window, with zeros outside the image."""
    padded = windows.padded(image.widened(), axes)
    if _is_in_table(axes):
        return _pool(padded, "AVERAGE_POOL_2D", axes, Padding.VALID)
    return _by_taps(padded, "ADD", axes) / windows.window_size(axes)


def _shares(axis: Axis, with_padding: bool) -> Array:
    """The share of each window's taps that the mean counts."""
    low, high = (-axis.before, axis.length + axis.after) if with_padding else (0, axis.length)
    starts = np.arange(axis.count) * axis.stride - axis.before
    first, end = (
        np.clip(-((starts - each) // axis.dilation), 0, axis.taps) for each in (low, high)
    )
    return np.asarray((end - first) / axis.taps)


@defines("AveragePool", extends=[pooled_image])
def average_pool(x: Value, *, count_include_pad: int = 0, **attributes: Any) -> Value:
    image, axes = pooled_image(x.widened(), **attributes)
    padding = windows.implicit_padding(axes)
    counts_padding = count_include_pad and any(each.before or each.after for each in axes)
    if _is_in_table(axes) and padding is not None and not counts_padding:
        return windows.from_image(_pool(image, "AVERAGE_POOL_2D", axes, padding), x.rank)
    result = _mean_with_zeros(image, axes)
    for place, axis in enumerate(axes):
        if ((shares := _shares(axis, bool(count_include_pad))) != 1).any():
            result *= 1 / shares.reshape(-1, *[1] * (len(axes) - place))
    return windows.from_image(result, x.rank)


@defines("LpPool", extends=[pooled_image])
def lp_pool(x: Value, *, p: int = 2, **attributes: Any) -> Value:
    image, axes = pooled_image(x, **attributes)
    result = lp_norm(
        image, p, lambda terms: _mean_with_zeros(terms, axes) * windows.window_size(axes)
    )
    return windows.from_image(result, x.rank)
