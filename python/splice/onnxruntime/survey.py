"""Finds which nodes Splice can plan at some input shapes, and the shape of each tensor between
them.

It traces the model as a load does, but goes on past a node that Splice cannot run. ONNX's own shape
inference then says what that node gives.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import onnx
from onnx import defs, helper, numpy_helper, shape_inference

from splice.errors import UnsupportedError
from splice.importers.onnx.element_types import CODES
from splice.importers.onnx.graphs import Converter
from splice.importers.onnx.nodes import Body, Node
from splice.importers.onnx.reader import opsets_of
from splice.importers.onnx.tensors import declared_tensor
from splice.importers.onnx.values import SMALL
from splice.ir.expansion import Tracing
from splice.ir.graph import NO_TENSOR, ElementType, Graph, ModelFile, Operator, Shape, Tensor
from splice.loading.placeholders import with_namesakes
from splice.passes import Hooks, simplify

_HALF, _SINGLE = ElementType.FLOAT16, ElementType.FLOAT32


@dataclass
class Survey:
    tensors: dict[str, Tensor] = field(default_factory=dict)  # Those whose shapes are known.
    refusals: dict[Node, str] = field(default_factory=dict)
    resolved: set[Node] = field(default_factory=set)  # Constants and shapes decide their results.


class Surveyor:
    def __init__(self, proto: onnx.ModelProto, body: Body, hooks: Hooks) -> None:
        converter = Converter(replaces_patterns=False)
        self._graph = converter.graph(body)
        self._unsupported = converter.refusals
        self._proto, self._body, self._hooks = proto, body, hooks

    def survey(self, shapes: Mapping[str, Shape]) -> Survey:
        found, graph = Survey(), self._graph
        numbers = dict(zip(self._body.inputs, graph.inputs, strict=True))
        given = with_namesakes(graph, {numbers[name]: shape for name, shape in shapes.items()})

        def walk(tracing: Tracing, *_: object) -> list[int]:
            values: dict[str, int] = {}
            for name, index in numbers.items():
                stored = graph.tensors[index]
                self._add(
                    tracing,
                    found,
                    values,
                    name,
                    replace(stored, shape=given.get(index, stored.shape)),
                )
            for node, op in zip(self._body.nodes, graph.operators, strict=True):
                if op.outputs or node in self._unsupported:
                    self._visit(tracing, found, values, node, op)
            return []

        whole = Graph((), (Operator("the graph", (), (), expansion=walk),), (), ())
        simplify(ModelFile((whole,)), 0, {}, self._hooks)
        return found

    @staticmethod
    def _add(
        tracing: Tracing, found: Survey, values: dict[str, int], name: str, tensor: Tensor
    ) -> None:
        if tensor.type.has_dtype:
            found.tensors[name], values[name] = tensor, tracing.add(tensor)

    def _visit(
        self, tracing: Tracing, found: Survey, values: dict[str, int], node: Node, op: Operator
    ) -> None:
        reads = [name for name in dict.fromkeys(node.reads) if name not in self._body.constants]
        try:
            if refusal := self._unsupported.get(node):
                raise UnsupportedError(refusal)
            if unknown := [name for name in reads if name not in values]:
                raise UnsupportedError(f"the shape of '{unknown[0]}' is not known before a run")
            numbers = dict(zip((*node.inputs, *node.captures), op.inputs, strict=False))
            alone = Graph(
                self._graph.tensors, (op,), tuple(map(numbers.__getitem__, reads)), op.outputs
            )
            results = tracing.inline(alone, [values[name] for name in reads])
        except UnsupportedError as cause:
            found.refusals[node] = str(cause).partition("; at ")[0]
            for name, tensor in self._inferred(node, found).items():
                self._add(tracing, found, values, name, tensor)
            return
        is_half = any(self._type_of(name, found) is _HALF for name in node.inputs)
        for name, value in zip(node.outputs, results, strict=True):
            if name:
                values[name] = value
                found.tensors[name] = self._as_declared(node, name, tracing.tensors[value], is_half)
        has_state = any(i != NO_TENSOR and self._graph.tensors[i].is_state for i in op.inputs)
        producers = self._writers
        is_derived = all(producers.get(name) in found.resolved for name in reads) and not has_state
        if is_derived or all(tracing.tensors[value].is_constant for value in results):
            found.resolved.add(node)

    @cached_property
    def _writers(self) -> dict[str, Node]:
        return self._body.producers()

    def _type_of(self, name: str, found: Survey) -> ElementType | None:
        if (constant := self._body.constants.get(name)) is not None:
            return _HALF if constant.dtype == "float16" else None
        return found.tensors[name].type if name in found.tensors else None

    def _as_declared(self, node: Node, name: str, traced: Tensor, is_half: bool) -> Tensor:
        """Splice computes float16 in float32, and ONNX Runtime must get the model's own type."""
        if node.kind == "Cast":
            is_half = node.attributes.get("to") == CODES[_HALF]
        elif node.kind == "ConstantOfShape":
            is_half = getattr(node.attributes.get("value"), "dtype", None) == "float16"
        if (declared := self._body.declared.get(name)) and declared.type.has_dtype:
            is_half = declared.type is _HALF
        return replace(traced, type=_HALF) if is_half and traced.type is _SINGLE else traced

    def _inferred(self, node: Node, found: Survey) -> dict[str, Tensor]:
        """The outputs of a node that Splice does not run, if their shapes are known."""
        results = (*map(self._body.declared.get, node.outputs), *self._infer(node, found))
        # With no dimensions, a scalar cannot be told from a tensor of unknown rank.
        return {t.name: t for t in results if t and min(t.shape_signature, default=-1) >= 0}

    def _infer(self, node: Node, found: Survey) -> Sequence[Tensor]:
        proto, types, contents = self._proto.graph.node[node.index], {}, {}
        for name in filter(None, node.inputs):
            tensor, data = found.tensors.get(name), self._body.constants.get(name)
            if tensor:
                types[name] = helper.make_tensor_type_proto(CODES[tensor.type], tensor.shape)
                data = tensor.data if tensor.type is not _HALF else None
            elif data is not None:
                code = helper.np_dtype_to_tensor_dtype(data.dtype)
                types[name] = helper.make_tensor_type_proto(code, data.shape)
            else:
                return ()
            if data is not None and data.size <= SMALL:
                contents[name] = numpy_helper.from_array(data)
        domain = "" if proto.domain == "ai.onnx" else proto.domain
        try:
            schema = defs.get_schema(
                proto.op_type, opsets_of(self._proto.opset_import).get(domain, 1), domain
            )
            results = shape_inference.infer_node_outputs(
                schema, proto, types, contents, opset_imports=list(self._proto.opset_import)
            )
        except (
            defs.SchemaError,
            shape_inference.InferenceError,
            onnx.checker.ValidationError,
            TypeError,
        ):
            return ()
        return [declared_tensor(helper.make_value_info(*each), {}) for each in results.items()]
