"""The geometry of a window that slides over the spatial axes, for convolutions and pools."""

import math
from dataclasses import dataclass

from splice.importers.onnx import arrays
from splice.importers.onnx.binding import Ints
from splice.importers.onnx.values import Value
from splice.ir.operators.spec import Padding, require


@dataclass(frozen=True)
class Axis:
    """One spatial axis. `before` and `after` are the padding that the node states."""

    length: int
    taps: int = 1
    stride: int = 1
    dilation: int = 1
    before: int = 0
    after: int = 0
    rounds_up: bool = False

    @property
    def span(self) -> int:
        return (self.taps - 1) * self.dilation + 1

    @property
    def count(self) -> int:
        """The number of windows. One that would start in the padding at the end is left out."""
        room = self.length + self.before + self.after - self.span
        if not self.rounds_up:
            return room // self.stride + 1
        return min(-(-room // self.stride) + 1, -(-(self.length + self.before) // self.stride))

    @property
    def overhang(self) -> int:
        """How far the last window reaches past the end of the input."""
        return max((self.count - 1) * self.stride + self.span - self.before - self.length, 0)

    def suits(self, padding: Padding) -> bool:
        """Whether the table's operators have these very windows with this padding."""
        if padding is Padding.VALID:
            return not self.before and not self.overhang
        count = -(-self.length // self.stride)
        return self.count == count and self.before == (self.before + self.overhang) // 2


def axes_of(
    x: Value,
    taps: Ints,
    strides: Ints,
    dilations: Ints,
    pads: Ints,
    auto_pad: str,
    ceil_mode: int = 0,
) -> list[Axis]:
    """The spatial axes of `x`, which has its channels first."""
    rank = x.rank - 2
    strides, dilations, pads = (
        strides or (1,) * rank,
        dilations or (1,) * rank,
        pads or (0,) * 2 * rank,
    )
    require(
        rank > 0 and len(taps) == len(strides) == len(dilations) == rank and len(pads) == 2 * rank,
        f"its window {taps} and its other attributes do not fit an input of {x.shape}",
    )
    require(
        min(*taps, *strides, *dilations) > 0, "its window, strides and dilations must be positive"
    )
    require(min(pads) >= 0, "its padding is negative")
    axes = []
    for i, length in enumerate(x.shape[2:]):
        bare = Axis(length, taps[i], strides[i], dilations[i])
        total = max((-(-length // bare.stride) - 1) * bare.stride + bare.span - length, 0)
        margins = margins_for(auto_pad, total) or (pads[i], pads[i + rank])
        rounds_up = bool(ceil_mode) and auto_pad in ("NOTSET", "")
        axes.append(Axis(length, taps[i], strides[i], dilations[i], *margins, rounds_up))
    require(all(a.count > 0 for a in axes), f"its window {taps} is larger than its input {x.shape}")
    return axes


def margins_for(auto_pad: str, total: int) -> tuple[int, int] | None:
    """How `auto_pad` shares out some padding, or None if it leaves that to `pads`."""
    half = total // 2
    known = {
        "SAME_UPPER": (half, total - half),
        "SAME_LOWER": (total - half, half),
        "VALID": (0, 0),
    }
    require(auto_pad in (*known, "NOTSET", ""), f"its auto_pad '{auto_pad}' is unknown")
    return known.get(auto_pad)


def as_image(x: Value, axes: list[Axis]) -> tuple[Value, list[Axis]]:
    """`x` with its channels last, and with at least two spatial axes."""
    image = arrays.channels_last(x)
    return (image.unsqueeze(1), [Axis(1), *axes]) if len(axes) == 1 else (image, axes)


def from_image(image: Value, rank: int) -> Value:
    """The inverse of `as_image`, for a result of this rank."""
    return arrays.channels_first(image.reshape((image.shape[0], *image.shape[1 - rank :])))


def padded(image: Value, axes: list[Axis], filler: float = 0) -> Value:
    return arrays.pad(image, [(0, 0), *((a.before, a.overhang) for a in axes), (0, 0)], filler)


def implicit_padding(axes: list[Axis]) -> Padding | None:
    options = (Padding.VALID, Padding.SAME)
    return next((each for each in options if all(a.suits(each) for a in axes)), None)


def strides_of(axes: list[Axis]) -> dict[str, int]:
    return {f"stride_{name}": a.stride for name, a in zip("dhw"[-len(axes) :], axes, strict=True)}


def window_size(axes: list[Axis]) -> int:
    return math.prod(each.taps for each in axes)
