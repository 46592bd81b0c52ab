"""The values of constants that are packed into fewer than 8 bits, or quantised block by block."""

from dataclasses import replace

import numpy as np

from splice.ir.derived import derive
from splice.ir.graph import Array, ElementType, Quantization, Tensor

PACKED_TYPES = frozenset((ElementType.INT4, ElementType.INT2))


def is_blockwise(tensor: Tensor) -> bool:
    return tensor.quantization is not None and tensor.quantization.block_size > 0


def unpack(packed: Array, bits: int, count: int) -> Array:
    """Unpacks the first `count` signed values, each `bits` wide, into a flat int8 array."""
    fields = np.empty((packed.size, 8 // bits), np.int8)
    for place in range(8 // bits):
        fields[:, place] = (packed << (8 - bits * (place + 1))).view(np.int8) >> (8 - bits)
    return fields.reshape(-1)[:count]


def pack(values: Array, bits: int) -> Array:
    """The inverse of `unpack`."""
    planes = np.unpackbits(values.astype(np.uint8).reshape(-1, 1), 1, bits, "little")
    return np.packbits(planes, bitorder="little")


def stored_values(constant: Tensor) -> Array:
    """A constant's elements in its own shape, with no scale applied. Packed ones become int8."""
    assert constant.data is not None
    if constant.type not in PACKED_TYPES:
        return constant.data
    return unpack(constant.data, constant.type.bits, constant.size).reshape(constant.shape)


def dequantized(constant: Tensor) -> Array:
    """The float32 values of a quantised constant."""
    quantization, shape = constant.quantization, constant.shape
    assert quantization is not None
    values, axis = stored_values(constant).astype(np.float32), quantization.axis
    if block_size := quantization.block_size:
        blocks = values.reshape(
            *shape[:axis], shape[axis] // block_size, block_size, *shape[axis + 1 :]
        )
        blocks *= quantization.scales.reshape(*blocks.shape[: axis + 1], 1, *shape[axis + 1 :])
    else:
        along_axis = [-1 if each == axis else 1 for each in range(len(shape))]
        values -= quantization.zero_points.reshape(along_axis)
        values *= quantization.scales.reshape(along_axis)
    return values


def real_values(stored: Tensor) -> Array:
    """As `dequantized`, for a constant of whole bytes. All plans share the result."""
    quantization = stored.quantization
    assert quantization is not None
    scaling = quantization.scales, quantization.zero_points, quantization.axis
    return derive(_dequantized, stored.data, *scaling)


def _dequantized(data: Array, scales: Array, zero_points: Array, axis: int) -> Array:
    quantization = Quantization(scales, zero_points, axis)
    return dequantized(Tensor("", ElementType.of(data.dtype), data.shape, quantization, data))


def signed(constant: Tensor) -> Tensor:
    """A quantised 8-bit constant as int8, with the same real values."""
    if constant.type is ElementType.INT8:
        return constant
    return replace(with_other_sign(constant), data=derive(_flipped, constant.data, "int8"))


def unsigned(constant: Tensor) -> Tensor:
    if constant.type is ElementType.UINT8:
        return constant
    return replace(with_other_sign(constant), data=derive(_flipped, constant.data, "uint8"))


def with_other_sign(tensor: Tensor) -> Tensor:
    """The int8 tensor that holds the same real values as a uint8 one, or the reverse."""
    quantization, is_signed = tensor.quantization, tensor.type is ElementType.INT8
    assert quantization is not None
    zero_points = quantization.zero_points + np.int32(128 if is_signed else -128)
    other = ElementType.UINT8 if is_signed else ElementType.INT8
    return Tensor(tensor.name, other, tensor.shape, replace(quantization, zero_points=zero_points))


def _flipped(data: Array, dtype: str) -> Array:
    return np.asarray(data.view(np.uint8) ^ np.uint8(0x80)).view(dtype)
