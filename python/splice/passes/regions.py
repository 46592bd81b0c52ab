"""Resolves the subgraphs of StableHLO operators, which StableHLO calls regions.

The region of a scatter or a windowed reduction becomes the attribute `reduce_function`, and
STABLEHLO_CASE becomes a tree of IFs.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from splice.errors import UnsupportedError
from splice.ir import limits
from splice.ir.builder import GraphBuilder
from splice.ir.check import error_context
from splice.ir.graph import NO_TENSOR, ElementType, Graph, ModelFile, Operator, Tensor
from splice.ir.operators.spec import require
from splice.ir.operators.stablehlo import ReduceFunction

# For each operator that has a function, the option that names its subgraph.
REGION_OPTIONS = {
    "STABLEHLO_SCATTER": "update_computation_subgraph_index",
    "STABLEHLO_REDUCE_WINDOW": "body_subgraph_index",
}
_KINDS = {
    ReduceFunction.ADD: ("STABLEHLO_ADD", "ADD"),
    ReduceFunction.MUL: ("STABLEHLO_MULTIPLY", "MUL"),
    ReduceFunction.MINIMUM: ("STABLEHLO_MINIMUM", "MINIMUM"),
    ReduceFunction.MAXIMUM: ("STABLEHLO_MAXIMUM", "MAXIMUM"),
    ReduceFunction.ALL: ("STABLEHLO_AND", "LOGICAL_AND"),
    ReduceFunction.ANY: ("LOGICAL_OR",),
}
_FUNCTIONS = {kind: function for function, kinds in _KINDS.items() for kind in kinds}
_MAX_BRANCHES = 1024


def resolve_regions(model: ModelFile, numbers: Collection[int]) -> ModelFile:
    """Changes the graphs with these numbers, which must have been checked."""
    graphs = list(model.graphs)
    for number in numbers:
        graph = graphs[number]
        if any(op.kind in (*REGION_OPTIONS, "STABLEHLO_CASE") for op in graph.operators):
            builder = _starting_with(graph.tensors)
            for op in graph.operators:
                with error_context(op.place):
                    _add_resolved(builder, op, graphs)
            graphs[number] = replace(
                graph, tensors=tuple(builder.tensors), operators=tuple(builder.operators)
            )
    return replace(model, graphs=tuple(graphs))


def region_of(function: int, element_type: ElementType) -> Graph:
    """The subgraph that represents a `ReduceFunction` in a file."""
    scalars = tuple(Tensor(name, element_type, ()) for name in ("old", "new", "result"))
    if function == ReduceFunction.REPLACE:
        return Graph(scalars[:2], (), (0, 1), (1,))
    op = Operator(_KINDS[ReduceFunction(function)][0], (0, 1), (2,))
    return Graph(scalars, (op,), (0, 1), (2,))


def _function_of(region: Graph) -> ReduceFunction:
    if len(region.inputs) == 2 and not region.operators and region.outputs == region.inputs[1:]:
        return ReduceFunction.REPLACE
    if len(region.inputs) == 2 and len(region.operators) == 1:
        (op,) = region.operators
        if (
            op.kind in _FUNCTIONS
            and (sorted(op.inputs), op.outputs) == (sorted(region.inputs), region.outputs)
            and not op.attributes.get("fused_activation_function")
        ):
            return _FUNCTIONS[op.kind]
    raise UnsupportedError(
        "its subgraph must give its second input, or apply one addition, multiplication, minimum, "
        "maximum, AND or OR to both inputs"
    )


def _starting_with(tensors: Sequence[Tensor]) -> GraphBuilder:
    builder = GraphBuilder()
    builder.tensors = list(tensors)
    return builder


def _add_resolved(builder: GraphBuilder, op: Operator, graphs: list[Graph]) -> None:
    if op.kind == "STABLEHLO_CASE":
        branches = op.attributes["branch_subgraph_indices"]
        assert isinstance(branches, tuple)
        require(branches and NO_TENSOR not in op.inputs, "a branch or an input is missing")
        limits.check(len(branches), _MAX_BRANCHES, "branches")
        index = builder.tensors[op.inputs[0]]
        require(index.type is ElementType.INT32 and index.size == 1, "its index must be one int32")
        _add_choice(builder, op, list(enumerate(branches)), graphs)
        return
    if op.kind in REGION_OPTIONS:
        number = op.attributes[REGION_OPTIONS[op.kind]]
        assert isinstance(number, int)
        function = int(_function_of(graphs[number]))
        op = replace(op, attributes={**op.attributes, "reduce_function": function})
    builder.operators.append(op)


def _add_choice(
    builder: GraphBuilder, op: Operator, branches: Sequence[tuple[int, int]], graphs: list[Graph]
) -> None:
    """`branches` pairs each index with its subgraph. An index that is out of range fails every
    test, and so takes the last branch, as StableHLO requires.
    """
    first_new, index = len(builder.operators), op.inputs[0]
    if len(branches) == 1:  # A branch on a constant is a plain call.
        inputs = (builder.constant(np.array(True)), *op.inputs[1:])
        taken = otherwise = branches[0][1]
    else:
        middle = len(branches) // 2
        start, end = (builder.constant(np.array(branches[at][0], np.int32)) for at in (0, middle))
        above = builder.operator("GREATER_EQUAL", [index, start], bool)
        below = builder.operator("LESS", [index, end], bool)
        inputs = (builder.operator("LOGICAL_AND", [above, below]), *op.inputs)
        ports = [builder.tensors[each] for each in (*op.inputs, *op.outputs)]
        taken = _add_subgraph(ports, op, branches[:middle], graphs)
        otherwise = _add_subgraph(ports, op, branches[middle:], graphs)
    options = {"then_subgraph_index": taken, "else_subgraph_index": otherwise}
    builder.operators.append(Operator("IF", inputs, op.outputs, options))
    added = builder.operators[first_new:]
    builder.operators[first_new:] = [replace(each, source=op.source) for each in added]


def _add_subgraph(
    ports: Sequence[Tensor], op: Operator, branches: Sequence[tuple[int, int]], graphs: list[Graph]
) -> int:
    """Adds a graph that chooses among some of the branches, and gives its number."""
    numbers, builder = tuple(range(len(ports))), _starting_with(ports)
    inner = replace(op, inputs=numbers[: len(op.inputs)], outputs=numbers[len(op.inputs) :])
    builder.inputs = list(inner.inputs)
    _add_choice(builder, inner, branches, graphs)
    graphs.append(builder.graph(inner.outputs))
    return len(graphs) - 1
