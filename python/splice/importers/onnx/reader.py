"""Turns ONNX's protobuf into the objects of `nodes`."""

from collections import ChainMap
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import AttributeProto

from splice.errors import ModelError, UnsupportedError
from splice.importers.onnx.nodes import Body, Model, Node, describe, in_running_order
from splice.importers.onnx.tensors import Constants, declared_tensor, text
from splice.ir import limits
from splice.ir.check import error_context
from splice.ir.graph import Array

FIRST_OPSET = 7
_CONSTANT_TYPES = {
    "value": None,
    "value_float": np.float32,
    "value_floats": np.float32,
    "value_int": np.int64,
    "value_ints": np.int64,
}


def parse(data: bytes | memoryview) -> onnx.ModelProto:
    try:
        proto: onnx.ModelProto = onnx.ModelProto.FromString(bytes(data))
    except DecodeError:
        raise ModelError("it starts as an ONNX model does, but is truncated or damaged") from None
    if not proto.graph.output or not proto.opset_import:
        raise ModelError("it is truncated or damaged: its graph has no outputs, or no opset")
    opset, latest = opsets_of(proto.opset_import).get(""), onnx.defs.onnx_opset_version()
    if proto.ir_version > onnx.IR_VERSION or (opset or 0) > latest:
        raise UnsupportedError(
            f"it has IR version {proto.ir_version} and opset {opset}, and the installed onnx "
            f"package knows up to {onnx.IR_VERSION} and {latest}; upgrade that package"
        )
    if opset is not None and opset < FIRST_OPSET:
        raise UnsupportedError(
            f"it has opset {opset}, and the first that Splice reads is {FIRST_OPSET}; "
            "onnx.version_converter can upgrade it"
        )
    return proto


def opsets_of(imports: Iterable[onnx.OperatorSetIdProto]) -> dict[str, int]:
    return {_domain(each.domain): each.version for each in imports}


def _domain(name: str) -> str:
    return "" if name == "ai.onnx" else text(name)


def read_model(proto: onnx.ModelProto, folder: Path | None) -> Model:
    scope = _Scope(opsets_of(proto.opset_import))
    graph = Reader(Constants(folder), proto.functions).graph(proto.graph, scope)
    metadata = {text(each.key): text(each.value).encode() for each in proto.metadata_props}
    return Model(
        graph, {key: value for key, value in metadata.items() if key.isprintable() and key}
    )


@dataclass(frozen=True)
class _Scope:
    """What a graph sees of those around it."""

    opsets: Mapping[str, int]
    arguments: Mapping[str, Any] = field(default_factory=dict)  # A function's attributes.
    constants: Mapping[str, Array] = field(default_factory=dict)
    depth: int = 0


class Reader:
    def __init__(self, constants: Constants, functions: Iterable[onnx.FunctionProto] = ()) -> None:
        self._constants = constants
        self._functions = {(_domain(f.domain), f.name, f.overload): f for f in functions}
        self._symbols: dict[str, int] = {}
        self._count = 0  # Of nodes. A function is read again for each call.

    def graph(self, proto: onnx.GraphProto, scope: _Scope) -> Body:
        if proto.sparse_initializer:
            raise UnsupportedError("it has sparse initializers, which Splice does not read")
        own = {text(each.name): self._constants.read(each) for each in proto.initializer}
        # An input that has an initializer is a constant, as old exporters list all weights so.
        inputs = [name for each in proto.input if (name := text(each.name)) not in own]
        outputs = [text(each.name) for each in proto.output]
        body = self._body(text(proto.name), proto.node, inputs, outputs, own, scope)
        infos = (*proto.value_info, *proto.output, *proto.input)
        body.declared = {text(each.name): declared_tensor(each, self._symbols) for each in infos}
        if not scope.depth:
            _refuse_captures(body)
        return body

    def function(
        self,
        proto: onnx.FunctionProto,
        arguments: Mapping[str, Any],
        opsets: Mapping[str, int],
        depth: int = 0,
    ) -> Body:
        """A function's body, for a call with these attributes."""
        scope = _Scope({**opsets, **opsets_of(proto.opset_import)}, depth=depth + 1)
        defaults = self.attributes(proto.attribute_proto, scope)
        inputs, outputs = list(map(text, proto.input)), list(map(text, proto.output))
        scope = replace(scope, arguments={**defaults, **arguments})
        body = self._body(text(proto.name), proto.node, inputs, outputs, {}, scope)
        _refuse_captures(body)
        return body

    def _body(
        self,
        name: str,
        protos: Sequence[onnx.NodeProto],
        inputs: list[str],
        outputs: list[str],
        own: dict[str, Array],
        scope: _Scope,
    ) -> Body:
        limits.check(scope.depth, limits.MAX_NESTING, "levels of subgraphs and functions")
        self._count += len(protos) + 1
        limits.check(self._count, limits.MAX_OPERATORS, "operators")
        local = {*inputs, *(text(each) for proto in protos for each in proto.output)}
        scope = replace(scope, constants=ChainMap(own, _without(scope.constants, local)))
        nodes = []
        for index, proto in enumerate(protos):
            nodes.append(node := self._node(index, proto, scope))
            if clash := [each for each in node.outputs if each in own or (each and each in inputs)]:
                raise ModelError(f"{describe(node)} writes '{clash[0]}', which already has a value")
            if node.kind == "Constant" and (value := _constant_value(node)) is not None:
                own[node.outputs[0]] = value
        read = dict.fromkeys((*(each for node in nodes for each in node.reads), *outputs))
        captures = [each for each in read if each not in local and each not in scope.constants]
        return Body(name, in_running_order(nodes), inputs, outputs, scope.constants, captures)

    def _node(self, index: int, proto: onnx.NodeProto, scope: _Scope) -> Node:
        domain, kind = _domain(proto.domain), text(proto.op_type)
        operands = list(map(text, proto.input)), list(map(text, proto.output))
        qualified = f"{domain}.{kind}" if domain else kind
        node = Node(index, qualified, text(proto.name), *operands, {}, scope.opsets.get(domain, 1))
        with error_context(describe(node)):
            try:
                node.attributes = self.attributes(proto.attribute, scope)
            except _UnreadableError as cause:
                node.refusal = str(cause)
            if function := self._functions.get((domain, proto.op_type, proto.overload)):
                node.function = self.function(function, node.attributes, scope.opsets, scope.depth)
                node.attributes = {}
        return node

    def attributes(
        self, protos: Iterable[AttributeProto], scope: _Scope | None = None
    ) -> dict[str, Any]:
        scope, found = scope or _Scope({}), {}
        for proto in protos:
            if not proto.ref_attr_name:
                found[text(proto.name)] = self._attribute(proto, scope)
            elif (argument := scope.arguments.get(text(proto.ref_attr_name))) is not None:
                found[text(proto.name)] = argument
        return found

    def _attribute(self, proto: AttributeProto, scope: _Scope) -> Any:
        match proto.type:
            case AttributeProto.INT | AttributeProto.FLOAT:
                return proto.i if proto.type == AttributeProto.INT else proto.f
            case AttributeProto.INTS | AttributeProto.FLOATS:
                return tuple(proto.ints or proto.floats)
            case AttributeProto.STRING:
                return text(proto.s)
            case AttributeProto.STRINGS:
                return tuple(map(text, proto.strings))
            case AttributeProto.TENSOR:
                return self._constants.read(proto.t)
            case AttributeProto.GRAPH:
                return self.graph(proto.g, replace(scope, depth=scope.depth + 1))
        raise _UnreadableError(f"the type of the attribute {text(proto.name)}")


class _UnreadableError(Exception):
    """It is not raised at once, so that all that is unsupported can be listed together."""


def _without(constants: Mapping[str, Array], hidden: Collection[str]) -> Any:
    if not any(name in constants for name in hidden):
        return constants
    return {name: value for name, value in constants.items() if name not in hidden}


def _constant_value(node: Node) -> Array | None:
    if len(node.attributes) != 1 or len(node.outputs) != 1 or node.function:
        return None
    ((name, value),) = node.attributes.items()
    if name not in _CONSTANT_TYPES or isinstance(value, np.ndarray) != (name == "value"):
        return None
    try:
        return np.asarray(value, _CONSTANT_TYPES[name])
    except (TypeError, ValueError, OverflowError):
        return None


def _refuse_captures(body: Body) -> None:
    for name in body.captures:
        reader = next((describe(node) for node in body.nodes if name in node.reads), "the graph")
        raise ModelError(
            f"{reader} needs '{name}', which is not an input, a constant or any operator's output"
        )
