"""Makes a graph of the IR from each `Body`. Each node is an operator with an expansion."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from flatbuffers import flexbuffers

from splice.importers.onnx import functions
from splice.importers.onnx.binding import GENERATOR, expansion_of, objection
from splice.importers.onnx.nodes import Body, Model, Node, describe
from splice.importers.onnx.operators import DEFINITIONS
from splice.importers.onnx.operators.control import Subgraph
from splice.importers.onnx.patterns import replace_patterns
from splice.importers.onnx.storage import Storage, unusable_type
from splice.importers.onnx.values import Context
from splice.ir.check import error_context
from splice.ir.expansion import Expansion, Tracing
from splice.ir.graph import NO_TENSOR, ElementType, Graph, ModelFile, Operator, Tensor

_FLOAT16, _FLOAT32 = ElementType.FLOAT16, ElementType.FLOAT32


def model_file(model: Model) -> ModelFile:
    converter = Converter()
    graph = converter.graph(model.graph, is_entry=True)
    return ModelFile((graph,), metadata=model.metadata, unsupported=tuple(converter.unsupported))


class Converter:
    """With `replaces_patterns` off, every node keeps its own meaning."""

    def __init__(self, replaces_patterns: bool = True) -> None:
        self.unsupported: list[str] = []
        self.refusals: dict[Node, str] = {}  # The same, for each node that has any inside it.
        self._replaces_patterns = replaces_patterns
        self._storage = Storage()
        self._generators = itertools.count()

    def graph(self, body: Body, captures: Sequence[str] = (), is_entry: bool = False) -> Graph:
        """Its inputs are the body's own, and then the `captures`."""
        if self._replaces_patterns:
            replace_patterns(body)
        tensors: list[Tensor] = []
        numbers = {"": NO_TENSOR}
        readers = body.readers()

        def number(name: str) -> int:
            if name not in numbers:
                numbers[name] = len(tensors)
                if name in body.constants:
                    tensors.append(self._storage.tensor(name, body.constants[name], readers))
                else:
                    tensors.append(body.declared.get(name) or Tensor(name, _FLOAT32, ()))
            return numbers[name]

        def result(name: str) -> int:
            if name:
                return number(name)
            tensors.append(Tensor("", _FLOAT32, ()))
            return len(tensors) - 1

        inputs = tuple(map(result, (*body.inputs, *captures)))
        needed, operators = body.needed(), []
        for node in body.nodes:
            op = Operator(node.kind, (), (), source=node.index, name=node.name, expansion=_nothing)
            if node in needed:
                expansion = self._expansion(node, body)
                reads = [*map(number, (*node.inputs, *node.captures))]
                if (known := DEFINITIONS.get(node.meaning)) and GENERATOR in known.parameters:
                    reads.append(len(tensors))
                    tensors.append(self._generator())
                used = (
                    name if readers[name] or name in body.outputs else "" for name in node.outputs
                )
                writes = tuple(map(result, used))
                op = replace(op, inputs=tuple(reads), outputs=writes, expansion=expansion)
            operators.append(op)
        outputs = tuple(map(number, body.outputs))
        graph = Graph(tuple(tensors), tuple(operators), inputs, outputs, body.name or "main")
        return _with_declared_outputs(graph, body) if is_entry else graph

    def _generator(self) -> Tensor:
        name = f"generator_{next(self._generators)}"
        return Tensor(name, ElementType.UINT64, (3,), is_state=True)

    def _expansion(self, node: Node, body: Body) -> Expansion:
        before = len(self.unsupported)
        with error_context(describe(node)):
            expansion = self._define(node, body)
        if inside := self.unsupported[before:]:
            self.refusals[node] = f"Splice does not implement {', '.join(dict.fromkeys(inside))}"
        return expansion

    def _define(self, node: Node, body: Body) -> Expansion:
        definition = DEFINITIONS.get(node.meaning)
        refusal = node.refusal or unusable_type(node, body.constants) or functions.too_new(node)
        if node.function and not refusal:
            return functions.call_of(self.graph(node.function), node)
        if definition and not (refusal := refusal or objection(definition, node)):
            subgraphs = {
                name: Subgraph(self.graph(value, node.captures), len(value.inputs))
                for name, value in node.attributes.items()
                if isinstance(value, Body)
            }
            return expansion_of(definition, node, subgraphs)
        if functions.has_body(node) and not (refusal := refusal or functions.objection(node)):
            return functions.standard(node, _function_graph)
        self.unsupported.append(f"{node.kind} with {refusal}" if refusal else node.kind)
        return _custom(node, body.declared)


def _function_graph(body: Body) -> tuple[Graph, list[str]]:
    converter = Converter()
    return converter.graph(body), converter.unsupported


def _nothing(_tracing: Tracing, _inputs: Sequence[int], _outputs: Sequence[Tensor]) -> list[int]:
    return []


def _custom(node: Node, declared: Mapping[str, Tensor]) -> Expansion:
    """An operator that the application has registered. Its options are its attributes, as a
    FlexBuffer map. An output whose type the file does not declare is float32.
    """
    plain = {k: v for k, v in node.attributes.items() if not isinstance(v, Body | np.ndarray)}
    name, types = node.kind, [declared.get(each) for each in node.outputs]

    def expand(tracing: Tracing, inputs: Sequence[int], outputs: Sequence[Tensor]) -> list[int]:
        options = bytes(flexbuffers.Dumps(plain))
        op = Operator(
            "CUSTOM", (), (), custom_name=name, custom_options=options, is_registered=True
        )
        results = [known or stored for known, stored in zip(types, outputs, strict=True)]
        return list(tracing.call(op, list(inputs), results))

    return expand


def _with_declared_outputs(graph: Graph, body: Body) -> Graph:
    """Expansions compute float16 in float32, so the node that writes a float16 output also casts
    it. A constant output gets its declared type back.
    """
    tensors, outputs, operators = list(graph.tensors), list(graph.outputs), list(graph.operators)
    for position, (index, name) in enumerate(zip(graph.outputs, body.outputs, strict=True)):
        if name and body.declared[name].type is _FLOAT16 and index not in graph.inputs:
            writer = next((op for op in graph.operators if index in op.outputs), None)
            half = replace(tensors[index], type=_FLOAT16)
            outputs[position] = len(tensors)
            if writer is None and half.data is not None:
                tensors.append(replace(half, data=half.data.astype(np.float16)))
            elif writer:
                tensors.append(half)
                operators.append(
                    replace(writer, inputs=(index,), outputs=(len(tensors) - 1,), expansion=_halve)
                )
    return replace(
        graph, tensors=tuple(tensors), operators=tuple(operators), outputs=tuple(outputs)
    )


def _halve(tracing: Tracing, inputs: Sequence[int], outputs: Sequence[Tensor]) -> list[int]:
    return [Context(tracing, outputs[0].name).operand(inputs[0]).astype(np.float16).index]
