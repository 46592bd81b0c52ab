"""Operators that combine values along axes."""

from collections.abc import Callable

from splice.graph.ir import Shape, Tensor
from splice.graph.operators.layout.operands import NUMBER_TYPES, listed
from splice.graph.operators.spec import (
    INDEX_TYPES,
    QUANTIZED_TYPES,
    Attribute,
    Node,
    OperatorSpec,
    require,
    resolve_axis,
    types,
)


def _reduced(node: Node) -> list[Shape]:
    shape = node.shape(0)
    node.one_type(INDEX_TYPES, [1], ())
    axes = {resolve_axis(axis, len(shape)) for axis in listed(node, 1) if shape}
    if node.attribute("keep_dims"):
        return [tuple(1 if axis in axes else length for axis, length in enumerate(shape))]
    return [tuple(length for axis, length in enumerate(shape) if axis not in axes)]


def _scaling(tensor: Tensor) -> tuple[float, int] | None:
    """The scale and zero point, if the tensor's values stand for real numbers."""
    given = tensor.quantization
    if given is None or tensor.type not in QUANTIZED_TYPES:
        return None
    require(
        given.scales.size == 1 and given.scales[0] > 0,
        f"'{tensor.name}' must have one positive scale",
    )
    return float(given.scales[0]), int(given.zero_points[0])


def _check_arithmetic(node: Node) -> None:
    node.one_type(NUMBER_TYPES)
    require(
        (_scaling(node.input(0)) is None) == (_scaling(node.outputs[0]) is None),
        "only one of its input and output is quantised",
    )


def arithmetic(node: Node) -> list[Shape]:
    _check_arithmetic(node)
    return _reduced(node)


def extreme(node: Node) -> list[Shape]:
    node.one_type(NUMBER_TYPES | types("bool"))
    require(
        _scaling(node.input(0)) == _scaling(node.outputs[0]),
        "its input and output must have one scale and zero point",
    )
    return _reduced(node)


def logical(node: Node) -> list[Shape]:
    node.one_type(types("bool"))
    return _reduced(node)


def _reducer(kind: str, rule: Callable[[Node], list[Shape]]) -> OperatorSpec:
    return OperatorSpec(kind, rule, (2, 2), "ReducerOptions", (Attribute("keep_dims"),))


OPERATORS = (
    _reducer("MEAN", arithmetic),
    _reducer("SUM", arithmetic),
    _reducer("REDUCE_PROD", arithmetic),
    _reducer("REDUCE_MAX", extreme),
    _reducer("REDUCE_MIN", extreme),
    _reducer("REDUCE_ANY", logical),
    _reducer("REDUCE_ALL", logical),
)
