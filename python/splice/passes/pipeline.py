"""The graph passes, and their order.

A graph pass is a function from a `Graph` to a `Graph`, in a module of its own beside this one. Its
graph has static shapes and folded constants, and its operators are in running order. To test one,
build a graph with `GraphBuilder` and call the function.

To rewrite a pattern of operators, add such a function to the end of `GRAPH_PASSES`. It must give
each new tensor its shape, and each new operator the `source` of one that it replaces. If it leaves
operators unused, list `remove_dead_code` again after it.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeAlias

from splice.ir.graph import Graph, Operator
from splice.passes.converter import CONVERTER_PASSES
from splice.passes.dead_code import remove_dead_code

GraphPass: TypeAlias = Callable[[Graph], Graph]

GRAPH_PASSES: tuple[GraphPass, ...] = (remove_dead_code,)


def passes_for(stored: Graph) -> Sequence[GraphPass]:
    """A `.tflite` file has been through a converter already, so vendors get it as it is."""
    is_expanded = any(op.expansion for op in stored.operators)
    return (*CONVERTER_PASSES, *GRAPH_PASSES) if is_expanded else GRAPH_PASSES


def run_graph_passes(graph: Graph, passes: Sequence[GraphPass]) -> Graph:
    """Runs each pass on the graph, and then on the subgraphs of its branches and loops."""
    for graph_pass in passes:
        graph = graph_pass(graph)
    return replace(graph, operators=tuple(_run_on_subgraphs(op, passes) for op in graph.operators))


def _run_on_subgraphs(op: Operator, passes: Sequence[GraphPass]) -> Operator:
    if not op.subgraphs:
        return op
    return replace(op, subgraphs={k: run_graph_passes(g, passes) for k, g in op.subgraphs.items()})
