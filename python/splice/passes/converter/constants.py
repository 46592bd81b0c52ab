"""Gives each constant its final form: dequantised if no integer operator took it, dense, and
merged with its equals if it is small.
"""

from collections.abc import Hashable
from dataclasses import replace

from splice.ir.derived import dense
from splice.ir.graph import NO_TENSOR, Graph, Operator
from splice.ir.limits import MAX_RANK
from splice.ir.weights import real_values
from splice.passes.dead_code import needed_operators


def settle_constants(graph: Graph) -> Graph:
    tensors, operators = list(graph.tensors), list[Operator]()
    for op in needed_operators(graph):
        is_folded = op.kind == "DEQUANTIZE" and op.outputs[0] not in graph.outputs
        if is_folded and (stored := tensors[op.inputs[0]]).is_constant:
            tensors[op.outputs[0]] = replace(tensors[op.outputs[0]], data=real_values(stored))
        else:
            operators.append(op)
    numbers = {NO_TENSOR: NO_TENSOR}
    lists: dict[Hashable, int] = {}
    for index in (*(index for op in operators for index in op.inputs), *graph.outputs):
        if index in numbers:
            continue
        tensor, numbers[index] = tensors[index], index
        if tensor.data is None or tensor.is_state:
            continue
        if not tensor.data.flags.c_contiguous:
            tensors[index] = replace(tensor, data=dense(tensor.data))
        if tensor.size <= MAX_RANK and tensor.quantization is None:  # Such as a shape or some axes.
            numbers[index] = lists.setdefault(
                (tensor.type, tensor.shape, tensor.data.tobytes()), index
            )

    def merged(op: Operator) -> Operator:
        inputs = tuple(map(numbers.__getitem__, op.inputs))
        return op if inputs == op.inputs else replace(op, inputs=inputs)

    return replace(graph, tensors=tuple(tensors), operators=tuple(map(merged, operators)))
