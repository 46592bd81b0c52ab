"""Dead code elimination."""

from splice.ir.extract import extract
from splice.ir.graph import NO_TENSOR, Graph, Operator


def remove_dead_code(graph: Graph) -> Graph:
    """Keeps only the operators and tensors that the outputs or the states depend on."""
    return extract(graph.tensors, needed_operators(graph), graph.inputs, graph.outputs, graph.name)


def needed_operators(graph: Graph) -> list[Operator]:
    tensors, live, kept = graph.tensors, set(graph.outputs), []
    for op in reversed(graph.operators):
        changes_state = op.kind != "READ_VARIABLE" and any(
            i != NO_TENSOR and tensors[i].is_state for i in op.inputs
        )
        # An output may have become a constant, if folding the operator was deferred and done later.
        is_needed = any(i in live and not tensors[i].is_constant for i in op.outputs)
        if changes_state or is_needed:
            live.update(op.inputs)
            kept.append(op)
    return kept[::-1]
