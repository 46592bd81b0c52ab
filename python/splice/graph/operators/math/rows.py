"""Operators that normalise each row."""

from splice.graph.ir import Shape
from splice.graph.operators.spec import Attribute, Node, OperatorSpec, require


def along_last_axis(node: Node) -> list[Shape]:
    require(node.shape(0), "its input is a scalar")
    return [node.shape(0)]


OPERATORS = (
    OperatorSpec("SOFTMAX", along_last_axis, (1, 1), "SoftmaxOptions", (Attribute("beta", 0.0),)),
)
