"""Writes ONNX models from some of another's nodes."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import onnx
from onnx import helper

from splice.errors import UnsupportedError
from splice.importers.onnx.element_types import CODES
from splice.importers.onnx.nodes import MICROSOFT
from splice.importers.onnx.tensors import Constants
from splice.ir.graph import Tensor

_MAX_BYTES = 2**31 - 2**24  # A protobuf holds under 2 GiB.


def embed_external_data(model: onnx.ModelProto, folder: Path | None) -> None:
    constants = Constants(folder)
    functions = (each for function in model.functions for each in _tensors_in(function.node))
    for tensor in (*model.graph.initializer, *_tensors_in(model.graph.node), *functions):
        if tensor.data_location == onnx.TensorProto.EXTERNAL:
            tensor.CopyFrom(constants.embedded(tensor))


def _tensors_in(nodes: Iterable[onnx.NodeProto]) -> Iterator[onnx.TensorProto]:
    for attribute in (each for node in nodes for each in node.attribute):
        if attribute.HasField("t"):
            yield attribute.t
        if attribute.HasField("g"):
            yield from attribute.g.initializer
            yield from _tensors_in(attribute.g.node)


def port(name: str, shapes: Sequence[Tensor]) -> onnx.ValueInfoProto:
    """`shapes` has the tensor at each set of input shapes. An axis that varies is dynamic."""
    if len({len(each.shape) for each in shapes}) > 1:
        return helper.make_tensor_value_info(name, CODES[shapes[0].type], None)
    axes = zip(*(each.shape for each in shapes), strict=True)
    lengths = [own[0] if len(set(own)) == 1 else None for own in axes]
    return helper.make_tensor_value_info(name, CODES[shapes[0].type], lengths)


def untyped_axes(info: onnx.ValueInfoProto) -> onnx.ValueInfoProto:
    """The same value with no shape, so that ONNX Runtime assumes none."""
    return helper.make_tensor_value_info(info.name, info.type.tensor_type.elem_type, None)


def context_node(
    number: int, source: str, image: bytes, inputs: Sequence[str], outputs: Sequence[str]
) -> onnx.NodeProto:
    name = f"splice_{number}"
    attributes = {"ep_cache_context": image, "source": source, "partition_name": name}
    return helper.make_node(
        "EPContext",
        inputs,
        outputs,
        name,
        None,
        MICROSOFT,
        None,
        embed_mode=1,
        main_context=1,
        **attributes,
    )


def serialized(
    like: onnx.ModelProto,
    nodes: Sequence[onnx.NodeProto],
    reads: Iterable[str],
    inputs: Sequence[onnx.ValueInfoProto],
    outputs: Sequence[onnx.ValueInfoProto],
    infos: Sequence[onnx.ValueInfoProto] = (),
) -> bytes:
    """A model with the opsets and functions of `like`, and with its initializers that are read."""
    wanted = {*reads, *(each.name for each in outputs)}
    constants = [each for each in like.graph.initializer if each.name in wanted]
    if sum(each.ByteSize() for each in (*nodes, *constants)) > _MAX_BYTES:
        raise UnsupportedError(
            "the compiled model would be over 2 GiB, which an ONNX file cannot hold"
        )
    graph = helper.make_graph(
        nodes, like.graph.name or "main", inputs, outputs, constants, value_info=infos
    )
    opsets = [each for each in like.opset_import if each.domain != MICROSOFT]
    model = helper.make_model(
        graph,
        opset_imports=[*opsets, helper.make_opsetid(MICROSOFT, 1)],
        # Before version 4, each initializer had to be an input too.
        ir_version=max(like.ir_version, 4),
        functions=like.functions,
        producer_name="splice",
    )
    if any(node.op_type == "EPContext" for node in nodes):
        model.metadata_props.extend(like.metadata_props)
    return bytes(model.SerializeToString())
