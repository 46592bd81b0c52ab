"""Gives each constant its final form: dequantised if no integer operator took it, and dense."""

from dataclasses import replace

from splice.ir.derived import dense
from splice.ir.graph import Graph, Operator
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
    for index in {*graph.outputs, *(index for op in operators for index in op.inputs if index >= 0)}:
        data = tensors[index].data
        if data is not None and tensors[index].is_constant and not data.flags.c_contiguous:
            tensors[index] = replace(tensors[index], data=dense(data))
    return replace(graph, tensors=tuple(tensors), operators=tuple(operators))
