"""Quantising and dequantising, and the operators on quantised tensors.

Each of the latter is defined as ONNX defines it: as a float operator between a dequantisation and a
quantisation. `passes.converter` then makes it one integer operator, as it does for a QDQ model.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from splice.errors import UnsupportedError
from splice.importers.onnx import arrays
from splice.importers.onnx.binding import defines
from splice.importers.onnx.element_types import element_type
from splice.importers.onnx.nodes import MICROSOFT
from splice.importers.onnx.operators import activations, arithmetic, pooling, reduction
from splice.importers.onnx.operators.convolution import conv
from splice.importers.onnx.operators.products import gemm
from splice.importers.onnx.values import Value
from splice.ir.derived import derive
from splice.ir.graph import Array, ElementType, Quantization
from splice.ir.operators.spec import require

_BYTES = (ElementType.INT8, ElementType.UINT8)
_NARROW = "float8, and integers of fewer than 8 bits unless they are constants"


def _quantization(scale: Value, zero_point: Value | None, axis: int) -> Quantization | None:
    """These parameters as the IR holds them, if they are constants that it can hold."""
    zeros = np.zeros(1, np.int32) if zero_point is None else zero_point.data
    if scale.data is None or zeros is None or scale.size != max(scale.shape, default=1):
        return None
    scales = scale.data.astype(np.float32).ravel()
    if not (scales.size and np.isfinite(scales).all() and scales.min() > 0):
        return None
    zero_points = np.broadcast_to(zeros.ravel(), scales.shape).astype(np.int32)
    return Quantization(scales, zero_points, axis if scales.size > 1 else 0)


def _spread(parameter: Value, x: Value, axis: int, block_size: int) -> Value:
    """A scale or a zero point, in a shape that broadcasts over `x`."""
    if block_size:
        picks = x.context.arange(x.shape[axis]) / block_size
        return arrays.take(parameter, arrays.from_start(picks, parameter.shape[axis]), axis)
    if parameter.size == 1:
        return parameter.reshape(())
    return parameter.reshape((x.shape[axis], *[1] * (x.rank - 1 - x.axis(axis))))


@defines(
    "DequantizeLinear", f"{MICROSOFT}.DequantizeLinear", ignored=("output_dtype",), limits=_NARROW
)
def dequantize(
    x: Value, scale: Value, zero_point: Value | None = None, *, axis: int = 1, block_size: int = 0
) -> Value:
    require(x.dtype.kind in "iu" and scale.is_float, f"it dequantises {x.type} with {scale.type}")
    require(zero_point is None or zero_point.type is x.type, "its zero point has another type")
    axis = x.axis(axis) if scale.size > 1 or block_size else 0
    known = _quantization(scale, zero_point, axis) if x.type in _BYTES and not block_size else None
    if known and x.data is not None and x.size:
        require(known.scales.size in (1, *x.shape[axis : axis + 1]), "its scales do not fit")
        return x.context.dequantize(replace(x.tensor, quantization=known))
    if known and known.scales.size == 1:
        own = x.tensor.quantization
        is_same = own and (own.scales[0], own.zero_points[0]) == (
            known.scales[0],
            known.zero_points[0],
        )
        source = x if is_same else x.with_scale(known)
        return x.context.call("DEQUANTIZE", [source], [(ElementType.FLOAT32, None)])[0]
    centred = x.astype(np.int32)
    if zero_point:
        centred -= _spread(zero_point.astype(np.int32), x, axis, block_size)
    return centred.astype(np.float32) * _spread(scale, x, axis, block_size)


def _rounded(x: Array, scale: Array, zero_point: Array, dtype: str) -> Array:
    bounds = np.iinfo(dtype)
    return np.asarray(np.clip(np.rint(x / scale) + zero_point, bounds.min, bounds.max), dtype)


@defines(
    "QuantizeLinear",
    f"{MICROSOFT}.QuantizeLinear",
    ignored=("saturate", "precision"),
    limits=_NARROW,
)
def quantize(
    x: Value,
    scale: Value,
    zero_point: Value | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
) -> Value:
    result = zero_point.type if zero_point else element_type(output_dtype or 2)
    if result.dtype.kind not in "iu" or result.bits > 16:
        raise UnsupportedError(f"it quantises to {result}")
    x, scale = x.astype(np.float32), scale.astype(np.float32)
    known = _quantization(scale, zero_point, 0) if scale.size == 1 else None
    if known and result in _BYTES and x.data is None:
        return x.context.call("QUANTIZE", [x], [(result, known)])[0]
    divisor = _spread(scale, x, axis, block_size)
    offset = (
        _spread(zero_point.astype(np.float32), x, axis, block_size) if zero_point else x.like(0)
    )
    if x.data is not None and divisor.data is not None and offset.data is not None:
        return x.context.constant(derive(_rounded, x.data, divisor.data, offset.data, str(result)))
    bounds = np.iinfo(result.dtype)
    shifted = (x / divisor).elementwise("ROUND") + offset
    return shifted.maximum(bounds.min).minimum(bounds.max).astype(result.dtype)


def _result(real: Value, scale: Value, zero_point: Value | None, like: Value) -> Value:
    return quantize(real, scale, zero_point or like.like(0))


def _accumulator_bias(bias: Value, first: Value, second: Value) -> Value:
    """The real values of an int32 bias, whose scale is the product of two others."""
    return bias.astype(np.float32) * (first.reshape((-1,)) * second.reshape((-1,)))


@defines("QLinearConv", extends=[conv])
def quantized_conv(
    x: Value,
    x_scale: Value,
    x_zero: Value,
    weights: Value,
    weight_scale: Value,
    weight_zero: Value,
    y_scale: Value,
    y_zero: Value,
    bias: Value | None = None,
    **attributes: Any,
) -> Value:
    real = conv(
        dequantize(x, x_scale, x_zero),
        dequantize(weights, weight_scale, weight_zero, axis=0),
        bias and _accumulator_bias(bias, x_scale, weight_scale),
        **attributes,
    )
    return quantize(real, y_scale, y_zero)


@defines("QLinearMatMul")
def quantized_mat_mul(
    a: Value,
    a_scale: Value,
    a_zero: Value,
    b: Value,
    b_scale: Value,
    b_zero: Value,
    y_scale: Value,
    y_zero: Value,
) -> Value:
    real = arrays.matmul(
        dequantize(a, a_scale, a_zero, axis=-2), dequantize(b, b_scale, b_zero, axis=-1)
    )
    return quantize(real, y_scale, y_zero, axis=-2)


@defines(f"{MICROSOFT}.QGemm")
def quantized_gemm(
    a: Value,
    a_scale: Value,
    a_zero: Value,
    b: Value,
    b_scale: Value,
    b_zero: Value,
    c: Value | None = None,
    y_scale: Value | None = None,
    y_zero: Value | None = None,
    *,
    alpha: float = 1.0,
    transA: int = 0,
    transB: int = 0,
) -> Value:
    operands = dequantize(a, a_scale, a_zero), dequantize(b, b_scale, b_zero, axis=int(not transB))
    bias = c and _accumulator_bias(c, a_scale, b_scale)
    real = gemm(*operands, bias, alpha=alpha, beta=alpha, transA=transA, transB=transB)
    return _result(real, y_scale, y_zero, a) if y_scale else real


def _between(
    function: Callable[[Value], Value], x: Value, scaling: tuple[Value | None, ...]
) -> Value:
    """`scaling` holds the scale and the zero point of `x`, and then those of the result."""
    x_scale, x_zero, y_scale, y_zero = (*scaling, None)[:4]
    if x_scale is None or y_scale is None:
        raise ValueError("it lacks a scale")
    return _result(function(dequantize(x, x_scale, x_zero)), y_scale, y_zero, x)


def _define_binary(name: str, kind: str) -> None:
    @defines(f"{MICROSOFT}.{name}")
    def binary(a: Value, *rest: Value | None) -> Value:
        b, b_scale, b_zero = rest[2:5]
        if b is None or b_scale is None:
            raise ValueError("it lacks its second operand, or that operand's scale")
        other = dequantize(b, b_scale, b_zero)
        return _between(lambda real: real.elementwise(kind, other), a, (*rest[:2], *rest[5:]))


_define_binary("QLinearAdd", "ADD")
_define_binary("QLinearMul", "MUL")


@defines(f"{MICROSOFT}.QLinearSigmoid")
def quantized_sigmoid(x: Value, *scaling: Value | None) -> Value:
    return _between(arithmetic.sigmoid, x, scaling)


@defines(f"{MICROSOFT}.QLinearLeakyRelu")
def quantized_leaky_relu(x: Value, *scaling: Value | None, alpha: float = 0.01) -> Value:
    return _between(lambda real: activations.leaky_relu(real, alpha=alpha), x, scaling)


@defines(f"{MICROSOFT}.QLinearSoftmax")
def quantized_softmax(x: Value, *scaling: Value | None, axis: int = -1, opset: int) -> Value:
    return _between(lambda real: activations.softmax_of_opset(real, axis, opset), x, scaling)


def _in_layout(function: Callable[[Value], Value], channels_last: int) -> Callable[[Value], Value]:
    if channels_last:
        return lambda x: arrays.channels_last(function(arrays.channels_first(x)))
    return function


@defines(f"{MICROSOFT}.QLinearGlobalAveragePool")
def quantized_global_pool(x: Value, *scaling: Value | None, channels_last: int = 0) -> Value:
    return _between(_in_layout(reduction.global_average_pool, channels_last), x, scaling)


@defines(f"{MICROSOFT}.QLinearAveragePool", extends=[pooling.average_pool, pooling.pooled_image])
def quantized_average_pool(
    x: Value, *scaling: Value | None, channels_last: int = 0, **attributes: Any
) -> Value:
    pool = partial(pooling.average_pool, **attributes)
    return _between(_in_layout(pool, channels_last), x, scaling)


@defines(f"{MICROSOFT}.QLinearConcat")
def quantized_concat(y_scale: Value, y_zero: Value, *triples: Value, axis: int) -> Value:
    parts = zip(triples[::3], triples[1::3], triples[2::3], strict=True)
    return quantize(
        arrays.concatenate([dequantize(*each) for each in parts], axis), y_scale, y_zero
    )
