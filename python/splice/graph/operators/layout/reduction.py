"""Operators that combine values along axes."""

from splice.graph.ir import Shape
from splice.graph.operators.spec import Attribute, Node, OperatorSpec, resolve_axis


def reduce(node: Node) -> list[Shape]:
    shape = node.shape(0)
    axes = {resolve_axis(axis, len(shape)) for axis in node.ints(1) if shape}
    if node.attribute("keep_dims"):
        return [tuple(1 if axis in axes else length for axis, length in enumerate(shape))]
    return [tuple(length for axis, length in enumerate(shape) if axis not in axes)]


OPERATORS = (OperatorSpec("MEAN", reduce, (2, 2), "ReducerOptions", (Attribute("keep_dims"),)),)
