"""Gives a variable tensor to each operator whose TFLite kernel keeps state of its own.

Such state is then like any other: no pass folds its operator, each bound model has a copy, and
`reset` clears it. This runs before tracing, so the iterations of an unrolled loop share one tensor.
"""

from collections.abc import Collection
from dataclasses import replace

from splice.ir.check import error_context
from splice.ir.graph import NO_TENSOR, Graph, ModelFile, Tensor
from splice.ir.operators import spec_of
from splice.ir.operators.spec import Node


def add_hidden_state(model: ModelFile, numbers: Collection[int]) -> ModelFile:
    """Changes the graphs with these numbers, which must have been checked."""
    graphs = list(model.graphs)
    for number in numbers:
        graphs[number] = _with_state(graphs[number], number)
    return replace(model, graphs=tuple(graphs))


def _with_state(graph: Graph, number: int) -> Graph:
    tensors, operators = list(graph.tensors), list(graph.operators)
    for position, op in enumerate(operators):
        spec = spec_of(op)
        if spec and spec.hidden_state and len(op.inputs) == spec.states[0]:
            inputs = [None if index == NO_TENSOR else tensors[index] for index in op.inputs]
            with error_context(op.place):
                element_type, shape = spec.hidden_state(Node(inputs, (), op.attributes))
            operators[position] = replace(op, inputs=(*op.inputs, len(tensors)))
            name = f"{op.label}/state_{number}_{position}"
            tensors.append(Tensor(name, element_type, shape, is_state=True))
    if len(tensors) == len(graph.tensors):
        return graph
    return replace(graph, tensors=tuple(tensors), operators=tuple(operators))
