"""`Resize` and `Upsample`.

Each output element is a weighted sum of some input elements along each axis. Where those are the
ones that an operator of the table takes, that operator is used. Otherwise they are gathered.
"""

import itertools
import math
from dataclasses import dataclass

import numpy as np

from splice.importers.onnx import arrays
from splice.importers.onnx.binding import Floats, Ints, defines
from splice.importers.onnx.values import Context, Value
from splice.ir import limits
from splice.ir.graph import Array
from splice.ir.operators.spec import require

_MAX_LENGTH = 1 << 22
_TIE = 1e-6  # In pixels. A position this near a tie is the tie, computed with rounding errors.
_ROUNDINGS = {
    "round_prefer_floor": lambda x: np.ceil(x - 0.5 - _TIE),
    "round_prefer_ceil": lambda x: np.floor(x + 0.5 + _TIE),
    "floor": lambda x: np.floor(x + _TIE),
    "ceil": lambda x: np.ceil(x - _TIE),
}
# The table's ways to place the samples, as (align_corners, half_pixel_centers).
_TABLE_MODES = {"asymmetric": (0, 0), "half_pixel": (0, 1), "align_corners": (1, 0)}


@dataclass(frozen=True)
class _Axis:
    given: int
    made: int
    scale: float
    crop: tuple[float, float] = (0, 1)

    def positions(self, mode: str) -> Array:
        """Where each output element lies in the input."""
        x, last, exact = np.arange(self.made), self.given - 1, self.given * self.scale
        centred = (x + 0.5) / self.scale - 0.5
        low, high = self.crop
        corners = x / (self.made - 1) if self.made > 1 else x + 0.5
        modes = {
            "align_corners": corners * last if self.made > 1 else x,
            "asymmetric": x / self.scale,
            "half_pixel": centred,
            "half_pixel_symmetric": centred + self.given / 2 * (1 - self.made / exact),
            "pytorch_half_pixel": centred if self.made > 1 else x,
            "tf_crop_and_resize": (low + corners * (high - low)) * last,
            "tf_half_pixel_for_nn": centred + 0.5,
        }
        require(mode in modes, f"its coordinate_transformation_mode '{mode}' is unknown")
        return np.asarray(modes[mode], np.float64)


@dataclass(frozen=True)
class _Filter:
    mode: str
    rounding: str = "floor"
    cubic: float = -0.75
    antialias: bool = False
    excludes_outside: bool = False

    def taps(self, axis: _Axis, positions: Array) -> tuple[Array, Array]:
        """The indices and the weights for each output element, as rows."""
        if self.mode == "nearest":
            require(self.rounding in _ROUNDINGS, f"its nearest_mode '{self.rounding}' is unknown")
            picks = _ROUNDINGS[self.rounding](positions)[:, None]
            return np.clip(picks, 0, axis.given - 1), np.ones_like(picks)
        require(self.mode in ("linear", "cubic"), f"its mode '{self.mode}' is unknown")
        squeeze = min(axis.scale, 1) if self.antialias else 1
        radius = math.ceil((1 if self.mode == "linear" else 2) / squeeze)
        limits.check(radius * axis.made, 4 * _MAX_LENGTH, "samples along one axis")
        picks = np.floor(positions)[:, None] + np.arange(1 - radius, radius + 1)
        distances = np.abs(picks - positions[:, None]) * squeeze
        weights = (
            np.maximum(1 - distances, 0) if self.mode == "linear" else cubic(distances, self.cubic)
        )
        if self.excludes_outside:
            weights = weights * ((picks >= 0) & (picks < axis.given))
        return np.clip(picks, 0, axis.given - 1), weights / weights.sum(1, keepdims=True)


def cubic(distances: Array, a: float) -> Array:
    """Keys's kernel."""
    near = ((a + 2) * distances - (a + 3)) * distances**2 + 1
    far = ((distances - 5) * distances + 8) * distances * a - 4 * a
    return np.where(distances <= 1, near, np.where(distances < 2, far, 0))


@defines("Resize")
def resize(
    x: Value,
    roi: Floats = (),
    scales: Floats = (),
    sizes: Ints = (),
    *,
    antialias: int = 0,
    axes: Ints = (),
    coordinate_transformation_mode: str = "half_pixel",
    cubic_coeff_a: float = -0.75,
    exclude_outside: int = 0,
    extrapolation_value: float = 0.0,
    keep_aspect_ratio_policy: str = "stretch",
    mode: str = "nearest",
    nearest_mode: str = "round_prefer_floor",
    context: Context,
) -> Value:
    if context.opset < 11:  # Its second input is the scales.
        return upsample(x, roi, mode=mode)
    listed = [x.axis(each) for each in axes or range(x.rank)]
    given = [x.shape[each] for each in listed]
    made, scales = _lengths(given, scales, sizes, keep_aspect_ratio_policy)
    crops = [(0.0, 1.0)] * len(listed)
    if coordinate_transformation_mode == "tf_crop_and_resize":
        crops = list(zip(roi[: len(listed)], roi[len(listed) :], strict=True))
    resized = dict(zip(listed, map(_Axis, given, made, scales, crops), strict=True))
    kernel = _Filter(mode, nearest_mode, cubic_coeff_a, bool(antialias), bool(exclude_outside))
    return _resample(x, resized, coordinate_transformation_mode, kernel, extrapolation_value)


@defines("Upsample")
def upsample(x: Value, scales: Floats, *, mode: str = "nearest") -> Value:
    made, scales = _lengths(list(x.shape), scales, (), "stretch")
    axes = dict(enumerate(map(_Axis, x.shape, made, scales)))
    kernel = _Filter(mode.replace("bilinear", "linear"), "floor" if min(scales) >= 1 else "ceil")
    return _resample(x, axes, "asymmetric", kernel, 0)


def _lengths(
    given: list[int], scales: Floats, sizes: Ints, policy: str
) -> tuple[list[int], Floats]:
    require(len(given) == len(sizes or scales), f"it needs {len(given)} sizes or scales")
    require(min((*given, *(sizes or scales))) > 0, "its input, sizes and scales must be positive")
    if not sizes:
        return [int(np.float32(s) * n) for s, n in zip(scales, given, strict=True)], scales
    scales = tuple(size / n for size, n in zip(sizes, given, strict=True))
    if policy == "stretch":
        return list(sizes), scales
    require(policy in ("not_larger", "not_smaller"), f"its policy '{policy}' is unknown")
    common = min(scales) if policy == "not_larger" else max(scales)
    return [int(common * n + 0.5) for n in given], (common,) * len(given)


def _resample(
    x: Value, axes: dict[int, _Axis], mode: str, kernel: _Filter, outside: float
) -> Value:
    axes = {i: a for i, a in axes.items() if a != _Axis(a.given, a.given, 1)}
    for axis in axes.values():
        require(0 < axis.made <= _MAX_LENGTH, f"it resizes an axis to {axis.made:,} elements")
    if (result := _by_table(x, axes, mode, kernel)) is not None:
        return result
    result = x if x.is_float or kernel.mode == "nearest" else x.astype(np.float32)
    for place, axis in axes.items():
        picks, weights = kernel.taps(axis, axis.positions(mode))
        trailing = [1] * (x.rank - 1 - place)
        if kernel.mode == "nearest":
            result = arrays.take(result, x.context.constant(picks[:, 0], np.int32), place)
        else:
            taken = arrays.take(result, x.context.constant(picks, np.int32), place)
            terms = taken * weights.reshape(*weights.shape, *trailing)
            result = terms.reduce("SUM", [place + 1], keep=False)
    for place, axis in axes.items() if mode == "tf_crop_and_resize" else ():
        positions = axis.positions(mode).reshape(-1, *[1] * (x.rank - 1 - place))
        is_outside = x.context.constant((positions < 0) | (positions > axis.given - 1))
        result = arrays.where(is_outside, outside, result)
    return result.astype(x.dtype)


def _by_table(x: Value, axes: dict[int, _Axis], mode: str, kernel: _Filter) -> Value | None:
    is_nearest = kernel.mode == "nearest"
    is_bilinear = kernel.mode == "linear" and not kernel.antialias and x.dtype == np.float32
    if not axes or x.rank != 4 or mode == "tf_crop_and_resize" or not (is_nearest or is_bilinear):
        return None
    for first, table_mode in itertools.product((2, 1), _TABLE_MODES):
        pair = [axes.get(i) or _Axis(x.shape[i], x.shape[i], 1) for i in (first, first + 1)]
        changed = [axes[i] for i in (first, first + 1) if i in axes]
        if len(changed) == len(axes) and all(_agree(a, mode, kernel, table_mode) for a in changed):
            aligns, centres = _TABLE_MODES[table_mode]
            image = (arrays.channels_last(x) if first == 2 else x).move(
                "RESIZE_NEAREST_NEIGHBOR" if is_nearest else "RESIZE_BILINEAR",
                [each.made for each in pair],
                align_corners=aligns,
                half_pixel_centers=centres,
            )
            return arrays.channels_first(image) if first == 2 else image
    return None


def _agree(axis: _Axis, mode: str, kernel: _Filter, table_mode: str) -> bool:
    """Whether the table's operator samples this axis where the node does."""
    wanted, last = axis.positions(mode), axis.given - 1
    found = _Axis(axis.given, axis.made, axis.made / axis.given).positions(table_mode)
    if kernel.mode == "linear":
        return np.allclose(np.clip(wanted, 0, last), np.clip(found, 0, last), 0, _TIE)
    # The table's positions are float32, which decides its ties.
    aligns, centres = _TABLE_MODES[table_mode]
    ends = int(aligns and axis.made > 1)
    step = np.float32(axis.given - ends) / np.float32(axis.made - ends)
    found = (np.arange(axis.made, dtype=np.float32) + np.float32(centres / 2)) * step
    picks = np.minimum(np.floor(found.astype(np.float64) + aligns / 2), last)
    return np.array_equal(picks, kernel.taps(axis, wanted)[0][:, 0])
