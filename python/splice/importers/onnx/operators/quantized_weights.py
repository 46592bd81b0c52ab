"""Layers with float activations and integer weights, and the products that give int32."""

from typing import Any

import numpy as np

from splice.errors import UnsupportedError
from splice.importers.onnx import arrays, windows
from splice.importers.onnx.binding import Ints, defines
from splice.importers.onnx.nodes import MICROSOFT
from splice.importers.onnx.operators.convolution import conv, convolve
from splice.importers.onnx.operators.quantization import dequantize
from splice.importers.onnx.values import Value
from splice.ir import weights as packing
from splice.ir.graph import Quantization, Tensor
from splice.ir.operators.spec import require

_EXACT_IN_FLOAT = 2**24


def _symmetric(weights: Value) -> Tensor | None:
    """The int8 constant of these real weights, if it has one with no zero points."""
    signed = weights.stored and packing.signed(weights.stored)
    return (
        signed
        if signed and signed.quantization and not signed.quantization.zero_points.any()
        else None
    )


def as_dynamic_range(weights: Value) -> Value:
    """Real weights as a dynamic-range layer takes them, or as they are if it cannot."""
    stored = _symmetric(weights)
    return (
        weights.context.constant(stored.data, quantization=stored.quantization)
        if stored
        else weights
    )


@defines(f"{MICROSOFT}.DynamicQuantizeMatMul")
def dynamic_mat_mul(
    a: Value, b: Value, scale: Value, zero_point: Value | None = None, bias: Value | None = None
) -> Value:
    real = dequantize(b, scale, zero_point, axis=-1)
    if real.rank != 2 or not a.size or not (stored := real.transpose(1, 0).stored):
        return arrays.matmul(a, real) + bias if bias else arrays.matmul(a, real)
    stored = packing.signed(stored)
    assert stored.quantization is not None
    scales, zeros = stored.quantization.scales, stored.quantization.zero_points
    result = arrays.dense(a, a.context.constant(stored.data, quantization=Quantization.of(scales)))
    if zeros.any():  # The layer takes no zero points, so their share is subtracted.
        result -= a.reduce("SUM", [-1]) * (scales * zeros)
    return result + bias if bias else result


@defines("splice.DynamicQuantizeConv", ignored=("kernel_shape",))
def dynamic_conv(
    x: Value,
    weights: Value,
    scale: Value,
    zero_point: Value | None = None,
    *,
    auto_pad: str = "NOTSET",
    dilations: Ints = (),
    group: int = 1,
    pads: Ints = (),
    strides: Ints = (),
) -> Value:
    axes = windows.axes_of(x, weights.shape[2:], strides, dilations, pads, auto_pad)
    real = dequantize(weights, scale.reshape((-1,)), zero_point, axis=0)
    stored = _symmetric(real)
    return convolve(
        x, x.context.dequantize(stored) if stored else real, None, axes, group, bool(stored)
    )


def _centred(x: Value, zero_point: Value | None, axis: int) -> Value:
    require(x.dtype.kind in "iu" and x.type.bits == 8, f"it multiplies {x.type}")
    if zero_point is None:
        return x.astype(np.float32)
    if zero_point.rank == 1 and zero_point.size > 1:
        zero_point = zero_point.reshape((-1, *[1] * (x.rank - 1 - x.axis(axis))))
    return x.astype(np.float32) - zero_point.astype(np.float32)


@defines("MatMulInteger")
def mat_mul_integer(
    a: Value, b: Value, a_zero: Value | None = None, b_zero: Value | None = None
) -> Value:
    """It sums in float32, a few terms at a time, so that every sum is exact."""
    a, b = _centred(a, a_zero, -2), _centred(b, b_zero, -1)
    size, axis = _EXACT_IN_FLOAT // 255**2, max(b.rank - 2, 0)
    require(a.shape[-1] == b.shape[axis], f"it cannot multiply {a.shape} by {b.shape}")
    parts = [
        arrays.matmul(a.along(-1, i, i + size), b.along(axis, i, i + size)).astype(np.int32)
        for i in range(0, max(a.shape[-1], 1), size)
    ]
    return sum(parts[1:], parts[0])


@defines(f"{MICROSOFT}.MatMulIntegerToFloat")
def mat_mul_integer_to_float(
    a: Value,
    b: Value,
    a_scale: Value,
    b_scale: Value,
    a_zero: Value | None = None,
    b_zero: Value | None = None,
    bias: Value | None = None,
) -> Value:
    result = arrays.matmul(_centred(a, a_zero, -2) * a_scale, _centred(b, b_zero, -1) * b_scale)
    return result + bias if bias else result


@defines("ConvInteger", extends=[conv], limits="A window of more than 258 elements")
def conv_integer(
    x: Value,
    weights: Value,
    x_zero: Value | None = None,
    weight_zero: Value | None = None,
    **attributes: Any,
) -> Value:
    """It sums in float32, a few channels at a time, so that every sum is exact."""
    images, filters = _centred(x, x_zero, 1), _centred(weights, weight_zero, 0)
    depth = weights.shape[1]
    size = _EXACT_IN_FLOAT // 255**2 * depth // max(weights.size // weights.shape[0], 1)
    if not size:
        raise UnsupportedError("its window is too large to sum exactly in float32")
    grouped = images.reshape((x.shape[0], -1, depth, *x.shape[2:]))
    parts = [
        conv(
            grouped.along(2, i, i + size).reshape((x.shape[0], -1, *x.shape[2:])),
            filters.along(1, i, i + size),
            **attributes,
        )
        .elementwise("ROUND")
        .astype(np.int32)
        for i in range(0, depth, size)
    ]
    return sum(parts[1:], parts[0])
