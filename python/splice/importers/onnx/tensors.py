"""Reads the tensors of an ONNX file: the values of constants, and the declared types of others."""

import math
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

from splice.errors import ModelError, UnsupportedError
from splice.importers.external_files import ExternalFiles
from splice.importers.onnx.element_types import ELEMENT_TYPES
from splice.ir import limits
from splice.ir.graph import Array, ElementType, Tensor

_EXTERNAL_KEYS = frozenset(("location", "offset", "length", "checksum", "basepath"))


def text(value: str | bytes) -> str:
    """Protobuf gives bytes for a string that is not UTF-8."""
    return value if isinstance(value, str) else value.decode(errors="backslashreplace")


class Constants:
    """Reads constants, from the model itself or from files in `folder`."""

    def __init__(self, folder: Path | None) -> None:
        self._files = ExternalFiles(folder)
        self._allowances: dict[int, int] = {}  # The bytes that each file may still give.

    def read(self, proto: onnx.TensorProto) -> Array:
        name = text(proto.name)
        if proto.data_type not in onnx.helper.get_all_tensor_dtypes():
            raise ModelError(f"tensor '{name}' has the unknown element type {proto.data_type}")
        if min(proto.dims, default=0) < 0 or math.prod(filter(None, proto.dims)) >> 32:
            raise ModelError(f"tensor '{name}' has the impossible shape {tuple(proto.dims)}")
        try:
            return numpy_helper.to_array(self.embedded(proto))
        except (ValueError, TypeError, OverflowError) as cause:
            raise ModelError(f"the data of tensor '{name}' is damaged: {cause}") from None

    def embedded(self, proto: onnx.TensorProto) -> onnx.TensorProto:
        """The same tensor, with any external data inside it."""
        if proto.data_location != onnx.TensorProto.EXTERNAL:
            return proto
        place = {text(entry.key): text(entry.value) for entry in proto.external_data}
        if unknown := place.keys() - _EXTERNAL_KEYS:
            raise UnsupportedError(f"its external data has the unknown key '{min(unknown)}'")
        file = self._files.read(location := place.get("location", ""))
        numbers = place.get("offset", "0"), place.get("length", "0")
        if not all(number.isdecimal() and len(number) < 20 for number in numbers):
            raise ModelError(f"tensor '{text(proto.name)}' has the offset and length {numbers}")
        offset, length = map(int, numbers)
        length = length or _stored_bytes(proto)
        if offset + length > len(file):
            raise ModelError(
                f"'{location}' is truncated: it has {len(file):,} bytes, and tensor "
                f"'{text(proto.name)}' ends at {offset + length:,}"
            )
        left = self._allowances.get(id(file), limits.BASE_DECODED_BYTES + 2 * len(file)) - length
        if left < 0:
            raise ModelError(f"too many of its tensors share the same bytes of '{location}'")
        self._allowances[id(file)] = left
        data = file[offset : offset + length]
        return onnx.TensorProto(
            name=text(proto.name), data_type=proto.data_type, dims=proto.dims, raw_data=data
        )


def _stored_bytes(proto: onnx.TensorProto) -> int:
    dtype = np.dtype(onnx.helper.tensor_dtype_to_np_dtype(proto.data_type))
    bits = {"int4": 4, "uint4": 4, "int2": 2, "uint2": 2}.get(dtype.name, 8 * dtype.itemsize)
    return (math.prod(proto.dims) * bits + 7) // 8


def declared_tensor(info: onnx.ValueInfoProto, symbols: dict[str, int]) -> Tensor:
    """A dynamic axis has the length 1. `symbols` numbers the axes' names, and gains any new ones.
    A value that is not a tensor of a type that Splice has is a `variant`, which is refused if used.
    """
    described = info.type.tensor_type

    def mark(axis: onnx.TensorShapeProto.Dimension) -> int:
        if axis.HasField("dim_value") and 0 <= axis.dim_value <= limits.MAX_TENSOR_BYTES:
            return int(axis.dim_value)
        name = text(axis.dim_param)
        return symbols.setdefault(name, -2 - len(symbols)) if name[:1].isalpha() else -1

    marks = tuple(map(mark, described.shape.dim))
    element_type = ELEMENT_TYPES.get(described.elem_type, ElementType.VARIANT)
    shape = tuple(1 if each < 0 else each for each in marks)
    return Tensor(text(info.name), element_type, shape, shape_signature=marks)
