"""Expands a node into the body of its function: the model's own, or the one that ONNX defines."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeAlias

import onnx
from onnx import defs, helper

from splice.errors import ModelError, UnsupportedError
from splice.importers.onnx.element_types import CODES
from splice.importers.onnx.nodes import Body, Node
from splice.importers.onnx.reader import Reader
from splice.importers.onnx.tensors import Constants
from splice.importers.onnx.values import Context
from splice.ir.expansion import Expansion, Tracing
from splice.ir.graph import NO_TENSOR, Graph, Tensor
from splice.ir.operators.spec import require

# The expansions follow ONNX's definitions up to this opset. An operator that a later one changes
# could mean anything.
LAST_OPSET = 29
# The operators that are expanded into the bodies that ONNX gives them.
STANDARD_FUNCTIONS = frozenset(
    [
        "AffineGrid",
        "Attention",
        "BlackmanWindow",
        "CausalConvWithState",
        "Celu",
        "CenterCropPad",
        "DynamicQuantizeLinear",
        "GeGLU",
        "GroupNormalization",
        "HammingWindow",
        "HannWindow",
        "LinearAttention",
        "MeanVarianceNormalization",
        "Mish",
        "NegativeLogLikelihoodLoss",
        "RotaryEmbedding",
        "Shrink",
        "SoftmaxCrossEntropyLoss",
        "SwiGLU",
        "Swish",
    ]
)

Convert: TypeAlias = Callable[[Body], tuple[Graph, list[str]]]  # It also gives what it lacks.


def _schema(node: Node) -> defs.OpSchema | None:
    is_known = node.kind.isascii() and node.kind.isalnum() and 0 < node.opset < 1 << 16
    if is_known and defs.has(node.kind, node.opset, ""):
        return defs.get_schema(node.kind, node.opset, "")
    return None


def too_new(node: Node) -> str:
    schema = _schema(node) if node.opset > LAST_OPSET else None
    is_changed = schema is not None and schema.since_version > LAST_OPSET
    return f"its definition of opset {node.opset}" if is_changed else ""


def has_body(node: Node) -> bool:
    schema = _schema(node) if node.kind in STANDARD_FUNCTIONS else None
    return schema is not None and bool(_versions(schema))


def _versions(schema: Any) -> list[int]:
    return [*schema.function_opset_versions, *schema.context_dependent_function_opset_versions]


def objection(node: Node) -> str:
    """What about a node that `has_body` is not supported, or "". It raises for one that breaks its
    schema.
    """
    schema = _schema(node)
    assert schema is not None
    if unknown := node.attributes.keys() - schema.attributes.keys():
        return f"the attribute {min(unknown)}"
    checker = onnx.checker.C.CheckerContext()
    checker.ir_version, checker.opset_imports = onnx.IR_VERSION, {"": node.opset}
    try:
        if not schema.deprecated:
            onnx.checker.check_node(_proto(node), checker)
    except (onnx.checker.ValidationError, TypeError, ValueError) as cause:
        raise ModelError(str(cause).splitlines()[0]) from None
    return ""


def _proto(node: Node) -> onnx.NodeProto:
    return helper.make_node(node.kind, node.inputs, node.outputs, **node.attributes)


def call_of(graph: Graph, node: Node) -> Expansion:
    count, wanted = len(node.inputs), len(node.outputs)
    require(
        count <= len(graph.inputs) and wanted <= len(graph.outputs),
        f"it has more inputs or outputs than the function {graph.name}",
    )
    return lambda tracing, inputs, _: _inline(tracing, graph, inputs)[:wanted]


def _inline(tracing: Tracing, graph: Graph, inputs: Sequence[int]) -> list[int]:
    """An optional input that the call leaves out is left out of each node that reads it."""
    padded = [*inputs, *[NO_TENSOR] * len(graph.inputs)][: len(graph.inputs)]
    return tracing.inline(graph, padded, allows_absent=True)


def standard(node: Node, convert: Convert) -> Expansion:
    """ONNX builds some bodies for the types and shapes of the inputs, so this waits for those."""
    graphs: dict[Hashable, Graph] = {}

    def expand(tracing: Tracing, inputs: Sequence[int], outputs: Sequence[Tensor]) -> list[int]:
        context = Context(tracing, outputs[0].name)
        given = [None if each == NO_TENSOR else context.operand(each) for each in inputs]
        key = tuple((CODES[each.type], each.shape) if each else None for each in given)
        if (graph := graphs.get(key)) is None:
            graph, lacking = convert(_body(node, key))
            if lacking:
                raise UnsupportedError(f"its definition needs {', '.join(dict.fromkeys(lacking))}")
            graphs.clear()
            graphs[key] = graph
        results = _inline(tracing, graph, [each.index if each else NO_TENSOR for each in given])
        require(len(results) >= len(outputs), "it has more outputs than its definition")
        return results[: len(outputs)]

    return expand


def _body(node: Node, types: Sequence[tuple[int, tuple[int, ...]] | None]) -> Body:
    schema: Any = _schema(node)
    versions = _versions(schema)
    version = max((each for each in versions if each <= node.opset), default=min(versions))
    if version in schema.function_opset_versions:
        data = schema.get_function_with_opset_version(version)
    else:
        protos = [helper.make_tensor_type_proto(*t) if t else onnx.TypeProto() for t in types]
        try:
            data = schema.get_context_dependent_function_with_opset_version(
                version, _proto(node).SerializeToString(), [t.SerializeToString() for t in protos]
            )
        except (RuntimeError, ValueError, IndexError, onnx.shape_inference.InferenceError) as cause:
            raise ModelError(f"ONNX cannot define it for these operands: {cause}") from None
    function = onnx.FunctionProto.FromString(data)
    require(function.node, "ONNX cannot define it for these operands and attributes")
    # A body need not write an optional output that the node leaves out, so it gives another twice.
    wanted = [
        inner if outer else "" for inner, outer in zip(function.output, node.outputs, strict=False)
    ]
    function.output[:] = [each or max(wanted) for each in wanted]
    reader = Reader(Constants(None))
    defaults = [
        each.default_value for each in schema.attributes.values() if each.default_value.name
    ]
    return reader.function(function, reader.attributes(defaults) | node.attributes, {"": version})
