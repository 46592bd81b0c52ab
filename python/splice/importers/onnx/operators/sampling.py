"""`GridSample`, which reads an image at positions that the model computes."""

import itertools
import math

import numpy as np

from splice.importers.onnx import arrays
from splice.importers.onnx.binding import defines
from splice.importers.onnx.values import Value
from splice.ir.operators.spec import require

_CUBIC = -0.75


@defines("GridSample")
def grid_sample(
    x: Value,
    grid: Value,
    *,
    align_corners: int = 0,
    mode: str = "linear",
    padding_mode: str = "zeros",
) -> Value:
    mode, lengths = mode.removeprefix("bi"), x.shape[2:]
    require(mode in ("nearest", "linear", "cubic"), f"its mode '{mode}' is unknown")
    require(padding_mode in ("zeros", "border", "reflection"), "its padding_mode is unknown")
    fits = grid.rank == x.rank and 0 < grid.shape[-1] == len(lengths) <= 3 and all(lengths)
    require(fits, f"a grid of {grid.shape} does not fit {x.shape}")
    points = grid.reshape((x.shape[0], math.prod(grid.shape[1:-1]), len(lengths)))
    pixels = arrays.channels_last(x).reshape((x.shape[0], math.prod(lengths), x.shape[1]))
    taps = []
    for axis, length in enumerate(lengths):  # The grid lists the last axis first.
        unit = points.along(2, len(lengths) - 1 - axis, len(lengths) - axis)
        position = unit * ((length - bool(align_corners)) / 2) + (length - 1) / 2
        stride = math.prod(lengths[axis + 1 :])
        taps.append(
            [
                _bounded(place, weight, length, stride, padding_mode, bool(align_corners))
                for place, weight in _taps(position, mode)
            ]
        )
    terms = []
    for corner in itertools.product(*taps):
        places, weights = zip(*corner, strict=True)
        picks = sum(places[1:], places[0]).reshape(points.shape[:2])
        values = pixels.move("GATHER", picks, axis=1, batch_dims=1)
        terms.append(values * math.prod(weights[1:], start=weights[0]))
    return arrays.channels_first(sum(terms[1:], terms[0]).reshape((*grid.shape[:-1], x.shape[1])))


def _taps(position: Value, mode: str) -> list[tuple[Value, Value]]:
    """The places that are read along one axis, each with its weight."""
    if mode == "nearest":
        return [(position.elementwise("ROUND"), position.like(1))]
    low = position.elementwise("FLOOR")
    past = position - low
    if mode == "linear":
        return [(low, 1 - past), (low + 1, past)]

    def near(d: Value) -> Value:
        return (d * (_CUBIC + 2) - (_CUBIC + 3)) * d * d + 1

    def far(d: Value) -> Value:
        return ((d - 5) * d + 8) * d * _CUBIC - 4 * _CUBIC

    weights = far(past + 1), near(past), near(1 - past), far(2 - past)
    return [(low + offset, weight) for offset, weight in enumerate(weights, -1)]


def _bounded(
    place: Value, weight: Value, length: int, stride: int, padding: str, aligns: bool
) -> tuple[Value, Value]:
    """Moves a place into the image, and gives its offset there."""
    if padding == "reflection" and (period := 2 * (length - aligns)):
        folded = place.elementwise("FLOOR_MOD", period)
        place = folded.minimum(period - (not aligns) - folded)
    inside = place.maximum(0).minimum(length - 1)
    if padding == "zeros":
        weight = arrays.where(inside.equals(place), weight, 0)
    return inside.astype(np.int32) * stride, weight
