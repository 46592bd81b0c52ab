"""Turns a stored graph into one that is ready to place: checked, with true shapes, constants folded
and unused operators gone."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from splice.errors import ModelError, UnsupportedError
from splice.graph.extract import extract
from splice.graph.ir import NO_TENSOR, Array, ElementType, Graph, Operator, Tensor
from splice.graph.operators import OPERATORS
from splice.graph.operators.spec import Node, require

# Runs a graph whose inputs' values do not matter, and gives its outputs, or None if it cannot.
Evaluator: TypeAlias = Callable[[Graph], Sequence[Array] | None]


def simplify(graph: Graph, evaluate: Evaluator) -> Graph:
    if unknown := sorted({op.label for op in graph.operators if op.label not in OPERATORS}):
        raise UnsupportedError(
            f"the model has operators that Splice does not know: {', '.join(unknown)}"
        )
    tensors = [_initial_state(tensor) if tensor.is_state else tensor for tensor in graph.tensors]
    for index in (*graph.inputs, *graph.outputs):
        require(
            0 <= index < len(tensors),
            f"the model's inputs or outputs name a missing tensor {index}",
        )
    remaining = []
    for op in graph.operators:
        try:
            _infer_shapes(op, tensors)
        except (ModelError, UnsupportedError) as cause:
            raise type(cause)(f"operator {op.source} ({op.label}): {cause}") from None
        if not _fold(op, tensors, evaluate):
            remaining.append(op)
    folded = replace(graph, tensors=tuple(tensors))
    return extract(folded, _needed(remaining, graph.outputs), graph.inputs, graph.outputs)


def _initial_state(tensor: Tensor) -> Tensor:
    """TFLite starts an int8 variable at its zero point, and any other at zero."""
    quantization = tensor.quantization if tensor.type is ElementType.INT8 else None
    start = quantization.zero_points[0] if quantization else 0
    return replace(tensor, data=np.full(tensor.shape, start, tensor.type.dtype))


def _infer_shapes(op: Operator, tensors: list[Tensor]) -> None:
    spec = OPERATORS[op.label]
    fewest, most = spec.inputs
    require(fewest <= len(op.inputs) <= most, f"it has {len(op.inputs)} inputs")
    require(
        spec.outputs[0] <= len(op.outputs) <= spec.outputs[1], f"it has {len(op.outputs)} outputs"
    )
    for index in (*(i for i in op.inputs if i != NO_TENSOR), *op.outputs, *op.intermediates):
        require(0 <= index < len(tensors), f"it names a missing tensor {index}")
    inputs = [None if index == NO_TENSOR else tensors[index] for index in op.inputs]
    for position in spec.states:
        state = inputs[position] if position < len(inputs) else None
        require(state is not None and state.is_state, f"input {position} must be a variable tensor")
    shapes = spec.rule(Node(inputs, [tensors[index] for index in op.outputs], op.attributes))
    require(
        len(shapes) == len(op.outputs), f"it has {len(op.outputs)} outputs, and not {len(shapes)}"
    )
    for index, shape in zip(op.outputs, shapes, strict=True):
        tensors[index] = replace(tensors[index], shape=shape)


def _fold(op: Operator, tensors: list[Tensor], evaluate: Evaluator) -> bool:
    operands = dict.fromkeys(index for index in op.inputs if index != NO_TENSOR)
    if not OPERATORS[op.label].shape_only and not all(tensors[i].is_constant for i in operands):
        return False
    unknown = [index for index in operands if tensors[index].data is None]
    values = evaluate(extract(Graph(tuple(tensors), (), (), ()), [op], unknown, op.outputs))
    if values is None:
        return False
    for index, value in zip(op.outputs, values, strict=True):
        tensors[index] = replace(tensors[index], data=value)
    return True


def _needed(operators: Sequence[Operator], outputs: Sequence[int]) -> list[Operator]:
    wanted, kept = set(outputs), []
    for op in reversed(operators):
        if not wanted.isdisjoint(op.outputs):
            wanted.update(op.inputs)
            kept.append(op)
    return kept[::-1]
