"""Elementwise arithmetic, comparisons, logic and casts."""

import functools
import math

import numpy as np

from splice.errors import UnsupportedError
from splice.importers.onnx.arrays import where
from splice.importers.onnx.binding import defines
from splice.importers.onnx.element_types import element_type
from splice.importers.onnx.values import Value
from splice.ir.graph import Array, ElementType

_UNARY = {
    "Ceil": "CEIL",
    "Cos": "COS",
    "Exp": "EXP",
    "Floor": "FLOOR",
    "Log": "LOG",
    "Neg": "NEG",
    "Not": "LOGICAL_NOT",
    "Round": "ROUND",
    "Sigmoid": "LOGISTIC",
    "Sin": "SIN",
    "Sqrt": "SQRT",
    "Tanh": "TANH",
}
_BINARY = {
    "Add": "ADD",
    "And": "LOGICAL_AND",
    "Div": "DIV",
    "Equal": "EQUAL",
    "Greater": "GREATER",
    "GreaterOrEqual": "GREATER_EQUAL",
    "Less": "LESS",
    "LessOrEqual": "LESS_EQUAL",
    "Mul": "MUL",
    "Or": "LOGICAL_OR",
    "Sub": "SUB",
    "Xor": "NOT_EQUAL",
}
_VARIADIC = {"Max": "MAXIMUM", "Min": "MINIMUM", "Sum": "ADD"}
_ERF_LIMIT = 4.0  # Beyond this, erf is 1 in float32.


def _define(name: str, kind: str) -> None:
    def unary(x: Value) -> Value:
        return x.elementwise(kind)

    def binary(a: Value, b: Value) -> Value:
        return a.elementwise(kind, b)

    def variadic(first: Value, *rest: Value) -> Value:
        return functools.reduce(binary, rest, first)

    defines(name)(unary if name in _UNARY else binary if name in _BINARY else variadic)


for _name, _kind in (_UNARY | _BINARY | _VARIADIC).items():
    _define(_name, _kind)


def exp(x: Value) -> Value:
    return x.elementwise("EXP")


def log(x: Value) -> Value:
    return x.elementwise("LOG")


def sqrt(x: Value) -> Value:
    return x.elementwise("SQRT")


def tanh(x: Value) -> Value:
    return x.elementwise("TANH")


def sigmoid(x: Value) -> Value:
    return x.elementwise("LOGISTIC")


@defines("Mean")
def mean(first: Value, *rest: Value) -> Value:
    return sum(rest, first) / (1 + len(rest))


@defines("Abs")
def absolute(x: Value) -> Value:
    return abs(x)


@defines("Sign")
def sign(x: Value) -> Value:
    return (
        x.elementwise("SIGN") if x.is_float else (x > 0).astype(x.dtype) - (x < 0).astype(x.dtype)
    )


@defines("Reciprocal")
def reciprocal(x: Value) -> Value:
    return 1 / x


@defines("Pow", limits="An int64 base, or an integer base with a float exponent, that varies")
def power(x: Value, exponent: Value) -> Value:
    if x.data is not None and exponent.data is not None and x.size == exponent.size == 1:
        exact = np.asarray(np.power(x.data, exponent.data, dtype=np.float64))
        if abs(exact.item()) < 2**53:
            return x.context.constant(exact.astype(x.dtype))
    if exponent.rank <= x.rank and exponent.scalar in (1, 2, 3):
        return math.prod([x] * (int(exponent.scalar) - 1), start=x)
    if x.is_float and exponent.rank <= x.rank and exponent.scalar == 0.5:
        return sqrt(x)
    if not x.is_float and (exponent.is_float or x.type is not ElementType.INT32):
        raise UnsupportedError(f"it raises {x.type} to a power in {exponent.type}")
    return x.elementwise("POW", exponent.astype(x.dtype))


@defines("Mod")
def modulo(a: Value, b: Value, *, fmod: int = 0) -> Value:
    if fmod and a.is_float:
        remainder = abs(a).elementwise("FLOOR_MOD", abs(b))
        return where(a < 0, -remainder, remainder)
    remainder = a.elementwise("FLOOR_MOD", b)
    if not fmod:
        return remainder
    differs = (a < 0).elementwise("NOT_EQUAL", b < 0) & ~remainder.equals(0)
    return where(differs, remainder - b, remainder)


@defines("Where")
def select(condition: Value, a: Value, b: Value) -> Value:
    return where(condition, a, b)


@defines("IsNaN")
def is_nan(x: Value) -> Value:
    return x.elementwise("NOT_EQUAL", x)


@defines("IsInf")
def is_infinite(x: Value, *, detect_negative: int = 1, detect_positive: int = 1) -> Value:
    above, below = (math.inf if each else math.nan for each in (detect_positive, detect_negative))
    return x.equals(above) | x.equals(-below)


# The two attributes matter only for float8.
@defines("Cast", ignored=("saturate", "round_mode"), limits="Strings, bfloat16 and narrower types")
def cast(x: Value, *, to: int) -> Value:
    result = x.astype(element_type(to).dtype)
    return result.astype(np.float32) if result.type is ElementType.FLOAT16 else result


@defines("CastLike", ignored=("saturate", "round_mode"))
def cast_like(x: Value, target: Value) -> Value:
    return x.astype(target.dtype)


# ---- Functions that the table lacks, in forms that stay accurate near zero ----


@defines("Log1p")
def log1p(x: Value) -> Value:
    rounded = x + 1
    corrected = where(x > 1, log(rounded), log(rounded) * (x / (rounded - 1)))
    return where(rounded.equals(1), x, corrected)


@defines("Expm1")
def expm1(x: Value) -> Value:
    return tanh(x * 0.5) * (exp(x) + 1)


@defines("Tan")
def tan(x: Value) -> Value:
    return x.elementwise("SIN") / x.elementwise("COS")


@defines("Atan")
def atan(x: Value) -> Value:
    return x.elementwise("ATAN2", 1)


@defines("Asin")
def asin(x: Value) -> Value:
    return x.elementwise("ATAN2", sqrt((1 - x) * (1 + x)))


@defines("Acos")
def acos(x: Value) -> Value:
    return sqrt((1 - x) * (1 + x)).elementwise("ATAN2", x)


@defines("Cosh")
def cosh(x: Value) -> Value:
    root = exp(abs(x) * 0.5)
    return root * 0.5 * root + 0.5 / root / root


@defines("Sinh")
def sinh(x: Value) -> Value:
    return tanh(x) * cosh(x)


def _log_of_twice(x: Value, exact: Value) -> Value:
    """The inverse hyperbolic functions tend to log 2x, long before their squares overflow."""
    return where(x > 1e4, log(x) + math.log(2), exact)


@defines("Asinh")
def asinh(x: Value) -> Value:
    size = abs(x)
    return sign(x) * _log_of_twice(size, log1p(size + x * x / (1 + sqrt(1 + x * x))))


@defines("Acosh")
def acosh(x: Value) -> Value:
    return _log_of_twice(x, log1p(x - 1 + sqrt(x - 1) * sqrt(x + 1)))


@defines("Atanh")
def atanh(x: Value) -> Value:
    return (log1p(x) - log1p(-x)) * 0.5


@functools.cache
def _erf_series() -> Array:
    """P, such that erf(x) = tanh(x P(x²)) to within 2e-7. It is a weighted least-squares fit."""
    x = np.linspace(1e-3, _ERF_LIMIT, 512)
    tail = np.array([math.erfc(each) for each in x])
    inner = np.log((2 - tail) / tail) / 2
    slope = tail * (2 - tail) * x / (1 - tail)  # Of erf's relative error, for an error in P.
    return np.polynomial.polynomial.polyfit(x * x, inner / x, 6, w=slope + 1e-6)


@defines("Erf")
def erf(x: Value) -> Value:
    x = x.maximum(-_ERF_LIMIT).minimum(_ERF_LIMIT)
    square, (*lower, highest) = x * x, _erf_series().tolist()
    total = square * highest
    for coefficient in reversed(lower[1:]):
        total = (total + coefficient) * square
    return tanh((total + lower[0]) * x)
