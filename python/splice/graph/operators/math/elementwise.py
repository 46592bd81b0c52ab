"""Operators whose output has the shape of their broadcast inputs."""

from itertools import zip_longest

from splice.graph.ir import Shape
from splice.graph.operators.spec import (
    FUSED_ACTIVATION,
    Attribute,
    Node,
    OperatorSpec,
    require,
    same_shape,
)


def broadcast(node: Node) -> list[Shape]:
    shapes = [node.shape(index) for index in range(len(node.inputs))]
    result = []
    for lengths in zip_longest(*map(reversed, shapes), fillvalue=1):
        distinct = set(lengths) - {1}
        require(len(distinct) <= 1, f"the shapes {shapes} do not broadcast")
        result.append(distinct.pop() if distinct else 1)
    return [tuple(reversed(result))]


OPERATORS = (
    OperatorSpec(
        "ADD",
        broadcast,
        (2, 2),
        "AddOptions",
        (FUSED_ACTIVATION, Attribute("pot_scale_int16", 1, for_vendors=False)),
    ),
    OperatorSpec("QUANTIZE", same_shape),
    OperatorSpec("DEQUANTIZE", same_shape),
)
