"""Convolutions, fully connected layers and pooling."""

from splice.graph.ir import Shape
from splice.graph.operators.spec import (
    FUSED_ACTIVATION,
    Attribute,
    Node,
    OperatorSpec,
    Padding,
    require,
)


def _slide(node: Node, taps: tuple[int, int], dilations: tuple[int, int] = (1, 1)) -> Shape:
    """The output's batch, height and width."""
    batch, *lengths, _ = node.shape(0, rank=4)
    strides = node.attribute("stride_h"), node.attribute("stride_w")
    padding = node.attribute("padding")
    require(
        min(*taps, *strides, *dilations) > 0, "its window, strides and dilations must be positive"
    )
    require(padding in tuple(Padding), f"its padding {padding} is unknown")
    outputs = []
    for length, count, stride, dilation in zip(lengths, taps, strides, dilations, strict=True):
        starts = length if padding == Padding.SAME else length - (count - 1) * dilation
        outputs.append(max(0, -(-starts // stride)))
    return (batch, *outputs)


def _dilations(node: Node) -> tuple[int, int]:
    return node.attribute("dilation_h_factor"), node.attribute("dilation_w_factor")


def _check_bias(node: Node, channels: int) -> None:
    if (bias := node.optional(2)) is not None:
        require(bias.size == channels, f"its bias has {bias.size} values for {channels} channels")


def conv(node: Node) -> list[Shape]:
    channels, height, width, depth = node.shape(1, rank=4)
    given = node.shape(0, rank=4)[3]
    require(
        depth and given and given % depth == 0 and channels % (given // depth) == 0,
        f"its filter {node.shape(1)} does not fit an input with {given} channels",
    )
    _check_bias(node, channels)
    return [(*_slide(node, (height, width), _dilations(node)), channels)]


def depthwise_conv(node: Node) -> list[Shape]:
    one, height, width, channels = node.shape(1, rank=4)
    given = node.shape(0, rank=4)[3]
    require(
        one == 1 and given and channels % given == 0,
        f"its filter {node.shape(1)} does not fit an input with {given} channels",
    )
    _check_bias(node, channels)
    return [(*_slide(node, (height, width), _dilations(node)), channels)]


def fully_connected(node: Node) -> list[Shape]:
    units, depth = node.shape(1, rank=2)
    source = node.input(0)
    complaint = f"its weights {node.shape(1)} do not fit the input {source.shape}"
    require(depth and source.size % depth == 0, complaint)
    _check_bias(node, units)
    if node.attribute("keep_num_dims"):
        require(source.shape[-1:] == (depth,), complaint)
        return [(*source.shape[:-1], units)]
    return [(source.size // depth, units)]


def pool(node: Node) -> list[Shape]:
    taps = node.attribute("filter_height"), node.attribute("filter_width")
    return [(*_slide(node, taps), node.shape(0)[3])]


_WINDOW = (Attribute("padding"), Attribute("stride_w"), Attribute("stride_h"), FUSED_ACTIVATION)
_CONV = (*_WINDOW, Attribute("dilation_w_factor", 1), Attribute("dilation_h_factor", 1))
_POOL = (*_WINDOW, Attribute("filter_width"), Attribute("filter_height"))
_BIAS_TYPE = Attribute("quantized_bias_type", for_vendors=False)

OPERATORS = (
    OperatorSpec("CONV_2D", conv, (2, 3), "Conv2DOptions", (*_CONV, _BIAS_TYPE)),
    OperatorSpec(
        "DEPTHWISE_CONV_2D",
        depthwise_conv,
        (2, 3),
        "DepthwiseConv2DOptions",
        (*_CONV, Attribute("depth_multiplier", for_vendors=False)),
    ),
    OperatorSpec(
        "FULLY_CONNECTED",
        fully_connected,
        (2, 3),
        "FullyConnectedOptions",
        (
            FUSED_ACTIVATION,
            Attribute("weights_format"),
            Attribute("keep_num_dims"),
            Attribute("asymmetric_quantize_inputs", for_vendors=False),
            _BIAS_TYPE,
        ),
    ),
    OperatorSpec("AVERAGE_POOL_2D", pool, (1, 1), "Pool2DOptions", _POOL),
    OperatorSpec("MAX_POOL_2D", pool, (1, 1), "Pool2DOptions", _POOL),
)
