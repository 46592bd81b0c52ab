"""Decides whether each replaceable custom operator is run by Splice's built-in version or by the
application's.
"""

from collections.abc import Container
from dataclasses import replace

from splice.errors import UnsupportedError
from splice.ir.check import error_context
from splice.ir.graph import ModelFile, Operator
from splice.ir.operators import REPLACEABLE


def resolve_custom_operators(model: ModelFile, registered: Container[str]) -> ModelFile:
    """Importers leave these operators' options unparsed, since an application's replacement may
    have its own. This parses them for the operators that are not replaced.
    """

    def resolve(op: Operator) -> Operator:
        spec = REPLACEABLE.get(op.custom_name)
        if spec is None or spec.parse_options is None:
            return op
        if op.custom_name in registered:
            return replace(op, is_registered=True)
        with error_context(op.place):
            if op.version != 1:
                raise UnsupportedError(f"it is version {op.version}, and Splice knows version 1")
            return replace(op, attributes=spec.parse_options(op.custom_options))

    graphs = (
        replace(graph, operators=tuple(map(resolve, graph.operators)))
        if any(op.custom_name in REPLACEABLE for op in graph.operators)
        else graph
        for graph in model.graphs
    )
    return replace(model, graphs=tuple(graphs))
