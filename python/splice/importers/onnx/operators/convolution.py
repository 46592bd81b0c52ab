"""Convolutions, plain and transposed."""

from dataclasses import replace

from splice.errors import UnsupportedError
from splice.importers.onnx import arrays, windows
from splice.importers.onnx.binding import Ints, defines
from splice.importers.onnx.values import Value
from splice.importers.onnx.windows import Axis
from splice.ir.operators.spec import Padding, require


@defines("Conv", limits="More than three spatial axes")
def conv(
    x: Value,
    weights: Value,
    bias: Value | None = None,
    *,
    auto_pad: str = "NOTSET",
    dilations: Ints = (),
    group: int = 1,
    kernel_shape: Ints = (),
    pads: Ints = (),
    strides: Ints = (),
) -> Value:
    axes = windows.axes_of(x, weights.shape[2:], strides, dilations, pads, auto_pad)
    require(kernel_shape in ((), weights.shape[2:]), f"its filter is not {kernel_shape}")
    return convolve(x, weights, bias, axes, group)


def convolve(
    x: Value,
    weights: Value,
    bias: Value | None,
    axes: list[Axis],
    group: int,
    dynamic: bool = False,
) -> Value:
    """If `dynamic`, the weights are a symmetric quantised constant, and the layer takes them so."""
    fits = group > 0 and weights.shape[1] * group == x.shape[1] and weights.shape[0] % group == 0
    require(
        fits, f"its filter {weights.shape} does not fit {x.shape[1]} channels in {group} groups"
    )
    if len(axes) > 3:
        raise UnsupportedError(f"it has {len(axes)} spatial axes, and the most is 3")
    image, axes = windows.as_image(x.widened(), axes)
    if (padding := windows.implicit_padding(axes)) is None:
        image, padding = windows.padded(image, axes), Padding.VALID
    names = "dhw"[-len(axes) :]
    attributes = {"padding": int(padding), **windows.strides_of(axes)}
    attributes |= {f"dilation_{n}_factor": a.dilation for n, a in zip(names, axes, strict=True)}
    filters = arrays.channels_last(weights if weights.rank > 3 else weights.unsqueeze(2))
    if len(axes) == 3:
        parts = zip(*(_groups(*each, group) for each in ((image, -1), (filters, 0))), strict=True)
        results = [a.apply("CONV_3D", b.moveaxis(0, -1), None, **attributes) for a, b in parts]
        result = arrays.concatenate(results, -1)
        return windows.from_image(result + bias if bias else result, x.rank)
    kind = "CONV_2D"
    if 1 < group == x.shape[1]:
        kind, filters = "DEPTHWISE_CONV_2D", filters.transpose(3, 1, 2, 0)
        attributes["depth_multiplier"] = weights.shape[0] // group
    if dynamic and (stored := filters.stored):
        filters = x.context.constant(stored.data, quantization=stored.quantization)
    bias = bias or x.context.full(weights.shape[:1], 0, x.dtype)
    (result,) = x.context.call(kind, [image, filters, bias], [(x.type, None)], **attributes)
    return windows.from_image(result, x.rank)


def _groups(x: Value, axis: int, count: int) -> list[Value]:
    return arrays.split(x, [x.shape[axis] // count] * count, axis)


@defines("ConvTranspose", limits="More than three spatial axes")
def conv_transpose(
    x: Value,
    weights: Value,
    bias: Value | None = None,
    *,
    auto_pad: str = "NOTSET",
    dilations: Ints = (),
    group: int = 1,
    kernel_shape: Ints = (),
    output_padding: Ints = (),
    output_shape: Ints = (),
    pads: Ints = (),
    strides: Ints = (),
) -> Value:
    rank, taps = x.rank - 2, weights.shape[2:]
    require(rank > 0 and kernel_shape in ((), taps), f"its filter does not fit {x.shape}")
    require(
        group > 0 and x.shape[1] == weights.shape[0] and x.shape[1] % group == 0,
        f"its filter {weights.shape} does not fit {x.shape[1]} channels in {group} groups",
    )
    ones, zeros = (1,) * rank, (0,) * rank
    pads, targets = pads or zeros * 2, output_shape[-rank:] or zeros
    listed = x.shape[2:], taps, strides or ones, dilations or ones, output_padding or zeros
    # Each is an axis of the convolution that this one is the transpose of.
    axes = []
    for i, (count, *window, extra) in enumerate(zip(*listed, strict=True)):
        require(
            min(count, *window) > 0, "its input, window, strides and dilations must be positive"
        )
        bare = Axis(0, window[0], window[1], window[2])
        full = (count - 1) * bare.stride + bare.span + extra
        if targets[i] or auto_pad.startswith("SAME"):
            total = full - (targets[i] or count * bare.stride)
            side = "SAME_UPPER" if auto_pad == "SAME_UPPER" else "SAME_LOWER"
            margins = windows.margins_for(side, total) if total > 0 else (0, total)
        else:
            margins = windows.margins_for(auto_pad, 0) or (pads[i], pads[i + rank])
        assert margins is not None
        axes.append(replace(bare, length=full - sum(margins), before=margins[0], after=margins[1]))
        require(axes[-1].length > 0 and margins[0] >= 0, "its padding leaves no output")
    is_plain = group == 1 and rank < 3 and all(each.dilation == 1 for each in axes)
    if is_plain and any(each.stride > 1 for each in axes):
        return _transposed(x, weights, bias, axes)
    return _as_convolution(x, weights, bias, axes, group)


def _transposed(x: Value, weights: Value, bias: Value | None, axes: list[Axis]) -> Value:
    image, axes = windows.as_image(x.widened(), axes)
    filters = (weights if weights.rank > 3 else weights.unsqueeze(2)).transpose(1, 2, 3, 0)
    counts = image.shape[1:3]
    is_same = all(a.count == n and a.suits(Padding.SAME) for a, n in zip(axes, counts, strict=True))
    full = [(n - 1) * a.stride + a.taps for a, n in zip(axes, counts, strict=True)]
    lengths = [each.length for each in axes] if is_same else full
    margins = [
        (0, 0) if is_same else (-a.before, a.before + a.length - n)
        for a, n in zip(axes, lengths, strict=True)
    ]
    grows = any(after > 0 for _, after in margins)  # The new elements get the bias too.
    inputs = [(x.shape[0], *lengths, filters.shape[0]), filters, image, None if grows else bias]
    padding = int(Padding.SAME if is_same else Padding.VALID)
    (result,) = x.context.call(
        "TRANSPOSE_CONV", inputs, [(x.type, None)], padding=padding, **windows.strides_of(axes)
    )
    result = arrays.pad(result, [(0, 0), *margins, (0, 0)])
    return windows.from_image(result + bias if bias and grows else result, x.rank)


def _as_convolution(
    x: Value, weights: Value, bias: Value | None, axes: list[Axis], group: int
) -> Value:
    """Spreads the input out with zeros, and convolves it with the mirrored filter."""
    given, made, *taps = weights.shape
    if group > 1:
        weights = weights.reshape((group, given // group, made, *taps)).moveaxis(1, 2)
        weights = weights.reshape((group * made, given // group, *taps))
    else:
        weights = weights.moveaxis(0, 1)
    mirrored = weights[(slice(None), slice(None), *[slice(None, None, -1)] * len(taps))]
    forward = []
    for place, axis in enumerate(axes, 2):
        spread = x.unsqueeze(place + 1)
        gaps = [(0, axis.stride - 1 if i == place + 1 else 0) for i in range(spread.rank)]
        x = arrays.pad(spread, gaps).reshape((*x.shape[:place], -1, *x.shape[place + 1 :]))
        before = axis.span - 1 - axis.before
        after = axis.length + axis.span - 1 - before - x.shape[place]
        x = x.along(place, max(-before, 0), x.shape[place] + min(after, 0))
        margins = max(before, 0), max(after, 0)
        forward.append(Axis(x.shape[place], axis.taps, 1, axis.dilation, *margins))
    return convolve(x, mirrored, bias, forward, group)
