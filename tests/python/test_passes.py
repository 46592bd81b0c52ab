"""Each pass by itself, on graphs that are built by hand. No vendor is involved."""

from dataclasses import replace

import numpy as np
import pytest

from splice.errors import ModelError
from splice.ir.builder import GraphBuilder
from splice.ir.graph import ElementType, Graph, Operator, Tensor
from splice.ir.operators.spec import Node
from splice.passes import pipeline
from splice.passes.dead_code import remove_dead_code
from splice.passes.shape_inference import infer_outputs, known_elements


def kinds(graph):
    return [op.kind for op in graph.operators]


def floats(*shape, **fields):
    return Tensor("x", ElementType.FLOAT32, shape, **fields)


def with_dead_branch():
    builder = GraphBuilder()
    source = builder.input((2, 3))
    builder.operator("EXP", [builder.operator("NEG", [source])])
    return builder.graph([builder.operator("ABS", [source])])


def test_dead_operators_and_their_tensors_are_removed():
    graph = remove_dead_code(with_dead_branch())
    assert kinds(graph) == ["ABS"]
    assert (len(graph.tensors), graph.inputs, graph.outputs) == (2, (0,), (1,))


def test_a_write_to_a_state_is_live_and_an_unused_read_is_not():
    state = floats(2, data=np.zeros(2, np.float32), is_state=True)
    operators = (
        Operator("READ_VARIABLE", (1,), (2,)),
        Operator("NEG", (0,), (3,)),
        Operator("ASSIGN_VARIABLE", (1, 3), ()),
    )
    graph = Graph((floats(2), state, floats(2), floats(2)), operators, (0,), ())
    assert kinds(remove_dead_code(graph)) == ["NEG", "ASSIGN_VARIABLE"]


def test_a_listed_rewrite_reaches_the_subgraphs_too():
    def abs_to_square(graph):
        swapped = (replace(op, kind="SQUARE") if op.kind == "ABS" else op for op in graph.operators)
        return replace(graph, operators=tuple(swapped))

    loop = Operator("WHILE", (1,), (2,), subgraphs={"body_subgraph_index": with_dead_branch()})
    tensors = floats(2, 3), floats(2, 3), floats(2, 3)
    graph = pipeline.run_graph_passes(
        Graph(tensors, (Operator("ABS", (0,), (1,)), loop), (0,), (2,)),
        (*pipeline.GRAPH_PASSES, abs_to_square),
    )
    assert kinds(graph) == ["SQUARE", "WHILE"]
    assert kinds(graph.operators[1].subgraphs["body_subgraph_index"]) == ["SQUARE"]


def test_an_inferred_shape_replaces_the_stored_one():
    node = Node([floats(4, 1, 3), floats(5, 1)], [floats(1)], {})
    (result,) = infer_outputs(Operator("MAXIMUM", (0, 1), (2,)), node, None)
    assert result.shape == np.broadcast_shapes((4, 1, 3), (5, 1))


def test_a_custom_rule_must_give_a_shape_for_each_output():
    op = Operator("CUSTOM", (0,), (1,), custom_name="Twice")
    node = Node([floats(3)], [floats(1)], {})
    assert infer_outputs(op, node, lambda *_: [(6,)])[0].shape == (6,)
    with pytest.raises(ModelError, match="it has 1 outputs, and needs 2"):
        infer_outputs(op, node, lambda *_: [(6,), (6,)])


def test_the_constant_elements_of_a_list_of_indices_are_known():
    index = Tensor("i", ElementType.INT32, ())
    parts = [index, replace(index, data=np.array(7, np.int32))]
    result = replace(index, shape=(2,))
    assert known_elements(Operator("PACK", (0, 1), (2,)), parts, result) == (None, 7)
    assert known_elements(Operator("ADD", (0, 1), (2,)), parts, result) is None
