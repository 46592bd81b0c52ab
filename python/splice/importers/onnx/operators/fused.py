"""The layers into which ONNX Runtime's optimiser fuses an activation or a transpose."""

from typing import Any

from splice.errors import UnsupportedError
from splice.importers.onnx.arrays import matmul
from splice.importers.onnx.binding import Floats, defines
from splice.importers.onnx.nodes import MICROSOFT
from splice.importers.onnx.operators import activations, arithmetic
from splice.importers.onnx.operators.convolution import conv
from splice.importers.onnx.operators.products import gemm
from splice.importers.onnx.values import Value


def activate(x: Value, name: str, alpha: float | None = None, beta: float | None = None) -> Value:
    """An activation that an attribute names. A parameter that is None has its usual default."""
    one = {} if alpha is None else {"alpha": alpha}
    two = one if beta is None else {**one, "beta": beta}
    functions = {
        "": lambda: x,
        "affine": lambda: x * (1.0 if alpha is None else alpha) + (beta or 0.0),
        "elu": lambda: activations.elu(x, **one),
        "hardsigmoid": lambda: activations.hard_sigmoid(x, **two),
        "hardswish": lambda: activations.hard_swish(x),
        "leakyrelu": lambda: activations.leaky_relu(x, **one),
        "relu": lambda: activations.relu(x),
        "sigmoid": lambda: arithmetic.sigmoid(x),
        "softplus": lambda: activations.softplus(x),
        "softsign": lambda: activations.softsign(x),
        "tanh": lambda: arithmetic.tanh(x),
        "thresholdedrelu": lambda: activations.thresholded_relu(x, **one),
    }
    if alpha is not None and beta is not None:
        functions["clip"] = lambda: activations.clip(x, x.like(alpha), x.like(beta))
        functions["scaledtanh"] = lambda: arithmetic.tanh(x * beta) * alpha
    if name.lower() not in functions:
        raise UnsupportedError(f"its activation '{name}' is not supported")
    return functions[name.lower()]()


@defines(f"{MICROSOFT}.FusedConv", extends=[conv])
def fused_conv(
    x: Value,
    weights: Value,
    bias: Value | None = None,
    residual: Value | None = None,
    *,
    activation: str = "",
    activation_params: Floats = (),
    **attributes: Any,
) -> Value:
    result = conv(x, weights, bias, **attributes)
    return activate(result + residual if residual else result, activation, *activation_params[:2])


@defines(f"{MICROSOFT}.FusedGemm", extends=[gemm])
def fused_gemm(
    a: Value,
    b: Value,
    c: Value | None = None,
    *,
    activation: str = "",
    activation_alpha: float | None = None,
    activation_beta: float | None = None,
    **attributes: Any,
) -> Value:
    result = gemm(a, b, c, **attributes)
    return activate(result, activation, activation_alpha, activation_beta)


@defines(f"{MICROSOFT}.FusedMatMul")
def fused_mat_mul(
    a: Value,
    b: Value,
    *,
    alpha: float = 1.0,
    transA: int = 0,
    transB: int = 0,
    transBatchA: int = 0,
    transBatchB: int = 0,
) -> Value:
    def arranged(x: Value, moves_batch: int, swaps: int) -> Value:
        x = x.moveaxis(0, -2) if moves_batch else x
        return x.moveaxis(-1, -2) if swaps and x.rank > 1 else x

    return matmul(arranged(a, transBatchA, transA), arranged(b, transBatchB, transB)) * alpha
