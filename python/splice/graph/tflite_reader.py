"""Reads a `.tflite` file into graphs. Constants stay views of the file's bytes."""

import struct
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import tflite

from splice.errors import ModelError
from splice.graph.ir import (
    Array,
    AttributeValue,
    ElementType,
    Graph,
    ModelFile,
    Operator,
    Quantization,
    Signature,
    Tensor,
)
from splice.graph.operators import KINDS, OPERATORS
from splice.graph.operators.spec import Attribute, OperatorSpec

IDENTIFIER = b"TFL3"


def read_tflite(data: bytes) -> ModelFile:
    if data[4:8] != IDENTIFIER:
        raise ModelError("this is not a TFLite model: it lacks the TFL3 identifier")
    try:
        return _Reader(data).model()
    except (struct.error, ValueError, TypeError, IndexError, OverflowError) as cause:
        # The generated bindings check nothing, so a bad offset surfaces as one of these.
        raise ModelError("the model is truncated or damaged: an offset leaves the file") from cause


def _text(value: bytes | None) -> str:
    return (value or b"").decode(errors="replace")


def _ints(table: Any, field: str) -> tuple[int, ...]:
    values = getattr(table, f"{field}AsNumpy")()
    return () if isinstance(values, int) else tuple(values.tolist())


def _each(table: Any, field: str) -> list[Any]:
    item: Callable[[int], Any] = getattr(table, field)
    return [item(index) for index in range(getattr(table, f"{field}Length")())]


def _attribute(options: Any, attribute: Attribute) -> AttributeValue:
    if isinstance(attribute.default, tuple):
        return _ints(options, attribute.accessor)
    value = getattr(options, attribute.accessor)()
    if isinstance(attribute.default, str):
        return _text(value)
    return float(value) if isinstance(attribute.default, float) else int(value)


def _attributes(op: Any, spec: OperatorSpec) -> dict[str, AttributeValue]:
    table = op.BuiltinOptions()
    if (
        not spec.options
        or table is None
        or op.BuiltinOptionsType() != getattr(tflite.BuiltinOptions, spec.options)
    ):
        return spec.defaults
    options = getattr(tflite, spec.options)()
    options.Init(table.Bytes, table.Pos)
    return {attribute.name: _attribute(options, attribute) for attribute in spec.attributes}


def _quantization(parameters: Any, rank: int) -> Quantization | None:
    if parameters is None or not parameters.ScaleLength():
        return None
    scales = parameters.ScaleAsNumpy()
    zero_points = (
        parameters.ZeroPointAsNumpy() if parameters.ZeroPointLength() else np.zeros(1, np.int64)
    )
    if zero_points.size not in (1, scales.size):
        raise ModelError(f"it has {scales.size} scales and {zero_points.size} zero points")
    # Some converters copy a filter's axis to its one-dimensional bias.
    axis = parameters.QuantizedDimension() if rank > 1 and scales.size > 1 else 0
    return Quantization.of(scales, zero_points.clip(-(2**31), 2**31 - 1), axis)


def _pick(items: Sequence[Any], index: int, what: str) -> Any:
    if not 0 <= index < len(items):
        raise ModelError(f"it names {what} {index}, and the model has {len(items)}")
    return items[index]


class _Reader:
    def __init__(self, data: bytes) -> None:
        self._data = data
        self._root = tflite.Model.GetRootAs(data, 0)
        self._buffers = [self._buffer(buffer) for buffer in _each(self._root, "Buffers")]
        self._codes = _each(self._root, "OperatorCodes")

    def model(self) -> ModelFile:
        graphs = tuple(self._graph(graph) for graph in _each(self._root, "Subgraphs"))
        if not graphs:
            raise ModelError("the model has no graph")
        metadata = {
            _text(entry.Name()): _pick(self._buffers, entry.Buffer(), "buffer").tobytes()
            for entry in _each(self._root, "Metadata")
        }
        signatures = tuple(self._signature(entry) for entry in _each(self._root, "SignatureDefs"))
        return ModelFile(graphs, signatures, metadata, _text(self._root.Description()))

    def _buffer(self, buffer: Any) -> Array:
        if buffer.DataLength():
            data: Array = buffer.DataAsNumpy()
            return data
        # An offset above 1 places the bytes after the FlatBuffer.
        offset, size = (buffer.Offset(), buffer.Size()) if buffer.Offset() > 1 else (0, 0)
        return np.frombuffer(self._data, np.uint8, size, offset)

    def _signature(self, entry: Any) -> Signature:
        inputs, outputs = (
            {_text(port.Name()): port.TensorIndex() for port in _each(entry, side)}
            for side in ("Inputs", "Outputs")
        )
        return Signature(_text(entry.SignatureKey()), entry.SubgraphIndex(), inputs, outputs)

    def _graph(self, graph: Any) -> Graph:
        tensors = []
        for index, tensor in enumerate(_each(graph, "Tensors")):
            try:
                tensors.append(self._tensor(tensor))
            except ModelError as cause:
                raise ModelError(f"tensor {index} ('{_text(tensor.Name())}'): {cause}") from None
        operators = tuple(
            self._operator(op, index) for index, op in enumerate(_each(graph, "Operators"))
        )
        return Graph(
            tuple(tensors),
            operators,
            _ints(graph, "Inputs"),
            _ints(graph, "Outputs"),
            _text(graph.Name()),
        )

    def _tensor(self, tensor: Any) -> Tensor:
        if tensor.Type() not in tuple(ElementType):
            raise ModelError(f"its element type {tensor.Type()} is unknown")
        element_type, shape = ElementType(tensor.Type()), _ints(tensor, "Shape")
        stored = _pick(self._buffers, tensor.Buffer(), "buffer")
        data = None
        if stored.size and element_type.has_dtype:
            needed = Tensor("", element_type, shape).size * element_type.dtype.itemsize
            if stored.size != needed or min(shape, default=0) < 0:
                raise ModelError(
                    f"it holds {stored.size} bytes, and {element_type} {shape} needs {needed}"
                )
            data = stored.view(element_type.dtype).reshape(shape)
        elif stored.size:
            data = stored
        quantization = _quantization(tensor.Quantization(), len(shape))
        return Tensor(
            _text(tensor.Name()), element_type, shape, quantization, data, tensor.IsVariable()
        )

    def _operator(self, op: Any, index: int) -> Operator:
        code = _pick(self._codes, op.OpcodeIndex(), "operator code")
        kind = KINDS.get(code.BuiltinCode(), f"builtin {code.BuiltinCode()}")
        custom_name = _text(code.CustomCode()) if kind == "CUSTOM" else ""
        custom_options = op.CustomOptionsAsNumpy().tobytes() if op.CustomOptionsLength() else b""
        spec = OPERATORS.get(custom_name or kind)
        attributes: Mapping[str, AttributeValue] = {}
        if spec is not None and bool(custom_name) != bool(spec.parse_options):
            raise ModelError(
                f"operator {index} is a custom operator with the builtin name {custom_name}"
            )
        if spec is not None and spec.parse_options:
            attributes = {**spec.defaults, **spec.parse_options(custom_options)}
        elif spec is not None:
            attributes = _attributes(op, spec)
        return Operator(
            kind,
            _ints(op, "Inputs"),
            _ints(op, "Outputs"),
            attributes,
            source=index,
            version=code.Version(),
            intermediates=_ints(op, "Intermediates"),
            custom_name=custom_name,
            custom_options=custom_options,
        )
