"""Activation functions, and the softmax family."""

import math

import numpy as np

from splice.importers.onnx.arrays import where
from splice.importers.onnx.binding import defines
from splice.importers.onnx.nodes import MICROSOFT
from splice.importers.onnx.operators.arithmetic import exp, log1p, sigmoid
from splice.importers.onnx.values import Context, Value
from splice.ir.operators.spec import require

_RELUS = {(0, math.inf): "RELU", (0, 6): "RELU6", (-1, 1): "RELU_N1_TO_1", (0, 1): "RELU_0_TO_1"}
_LARGEST = float(np.finfo(np.float32).max)


@defines("Relu")
def relu(x: Value) -> Value:
    return x.elementwise("RELU") if x.is_float else x.maximum(0)


@defines("Clip")
def clip(x: Value, min: Value | None = None, max: Value | None = None) -> Value:
    bounds = min and min.scalar, math.inf if max is None or max.scalar == _LARGEST else max.scalar
    if x.is_float and x.data is None and bounds in _RELUS:
        return x.elementwise(_RELUS[bounds])
    if min:
        x = x.maximum(min.astype(x.dtype).reshape(()))
    return x.minimum(max.astype(x.dtype).reshape(())) if max else x


@defines("LeakyRelu")
def leaky_relu(x: Value, *, alpha: float = 0.01) -> Value:
    return x.elementwise("LEAKY_RELU", alpha=alpha)


@defines("PRelu")
def prelu(x: Value, slope: Value) -> Value:
    return x.elementwise("PRELU", slope) if x.is_float else where(x < 0, x * slope, x)


@defines("ThresholdedRelu")
def thresholded_relu(x: Value, *, alpha: float = 1.0) -> Value:
    return where(x > alpha, x, 0)


@defines("Elu")
def elu(x: Value, *, alpha: float = 1.0) -> Value:
    unit = x.elementwise("ELU")
    return unit if alpha == 1 else where(x < 0, unit * alpha, x)


@defines("Selu")
def selu(x: Value, *, alpha: float = 1.67326319, gamma: float = 1.05070102) -> Value:
    return elu(x, alpha=alpha) * gamma


@defines("HardSigmoid")
def hard_sigmoid(x: Value, *, alpha: float = 0.2, beta: float = 0.5) -> Value:
    return (x * alpha + beta).elementwise("RELU_0_TO_1")


@defines("HardSwish")
def hard_swish(x: Value) -> Value:
    return x.elementwise("HARD_SWISH")


@defines("Softplus")
def softplus(x: Value) -> Value:
    return relu(x) + log1p(exp(-abs(x)))


@defines("Softsign")
def softsign(x: Value) -> Value:
    return x / (abs(x) + 1)


@defines("Gelu", f"{MICROSOFT}.Gelu")
def gelu(x: Value, *, approximate: str = "none") -> Value:
    require(approximate in ("none", "tanh"), f"its approximation '{approximate}' is unknown")
    return x.elementwise("GELU", approximate=int(approximate == "tanh"))


@defines(f"{MICROSOFT}.BiasGelu")
def bias_gelu(x: Value, bias: Value) -> Value:
    return gelu(x + bias)


@defines(f"{MICROSOFT}.FastGelu")
def fast_gelu(x: Value, bias: Value | None = None) -> Value:
    return gelu(x + bias if bias else x, approximate="tanh")


@defines(f"{MICROSOFT}.QuickGelu")
def quick_gelu(x: Value, *, alpha: float = 1.702) -> Value:
    return x * sigmoid(x * alpha)


@defines("splice.Activation")
def found_activation(x: Value, *, function: str, rank: int) -> Value:
    """What `patterns` puts in place of an activation that is spelt out."""
    x = x.reshape((*[1] * (rank - x.rank), *x.shape))
    return hard_swish(x) if function == "hard_swish" else gelu(x, approximate=function)


def _rows(x: Value, axis: int | None, opset: int, kind: str) -> Value:
    """Before opset 13, a row is everything from the axis on."""
    axis = x.axis((1 if opset < 13 else -1) if axis is None else axis)
    if not x.size:
        return x
    if opset < 13 and axis < x.rank - 1:
        return _rows(x.reshape((*x.shape[:axis], -1)), -1, opset, kind).reshape(x.shape)
    rows = x.moveaxis(axis, -1).widened()
    if kind == "ARG_MAX":
        first = rows.apply(kind, [-1], dtype=np.int32).unsqueeze(-1)
        result = first.equals(x.context.arange(rows.shape[-1])).astype(x.dtype)
    else:
        result = rows.apply(kind, beta=1.0) if kind == "SOFTMAX" else rows.apply(kind)
    return result.moveaxis(-1, axis)


@defines("Softmax")
def softmax(x: Value, *, axis: int | None = None, context: Context) -> Value:
    return _rows(x, axis, context.opset, "SOFTMAX")


@defines("LogSoftmax")
def log_softmax(x: Value, *, axis: int | None = None, context: Context) -> Value:
    return _rows(x, axis, context.opset, "LOG_SOFTMAX")


@defines("Hardmax")
def hardmax(x: Value, *, axis: int | None = None, context: Context) -> Value:
    return _rows(x, axis, context.opset, "ARG_MAX")


def softmax_of_opset(x: Value, axis: int, opset: int) -> Value:
    return _rows(x, axis, opset, "SOFTMAX")
