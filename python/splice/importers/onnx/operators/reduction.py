"""Operators that combine the elements along some axes."""

import math
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from splice.importers.onnx.arrays import where
from splice.importers.onnx.binding import Ints, defines
from splice.importers.onnx.operators.arithmetic import exp, log, power, sqrt
from splice.importers.onnx.values import Value
from splice.ir.operators.spec import require

# From a value and the name of one of the table's reductions, to that reduction of the value.
Reduce: TypeAlias = Callable[[Value, str], Value]

_OF_BOOLS = {"REDUCE_MAX": "REDUCE_ANY", "REDUCE_MIN": "REDUCE_ALL"}


def _identity(kind: str, x: Value) -> Any:
    if kind not in _OF_BOOLS:
        return int(kind == "REDUCE_PROD")
    if x.is_float or x.dtype == np.bool_:
        low, high = (-math.inf, math.inf) if x.is_float else (False, True)
    else:
        low, high = np.iinfo(x.dtype).min, np.iinfo(x.dtype).max
    return low if kind == "REDUCE_MAX" else high


def reduce(x: Value, kind: str, axes: Sequence[int], keep: bool = True) -> Value:
    if x.size:
        return x.reduce(_OF_BOOLS.get(kind, kind) if x.dtype == np.bool_ else kind, axes, keep)
    reduced = {x.axis(each) for each in axes}
    shape = [1 if i in reduced else n for i, n in enumerate(x.shape) if keep or i not in reduced]
    return x.context.full(tuple(shape), _identity(kind, x), x.dtype)


def _in_float(x: Value, function: Callable[[Value], Value]) -> Value:
    return function(x if x.is_float else x.astype(np.float32)).astype(x.dtype)


def _log_sum_exp(x: Value, reduced: Reduce) -> Value:
    largest = reduced(x, "REDUCE_MAX")
    shift = where(abs(largest) < math.inf, largest, 0)
    return log(reduced(exp(x - shift), "SUM")) + shift


_REDUCTIONS: dict[str, str | Callable[[Value, Reduce], Value]] = {
    "ReduceL1": lambda x, reduced: reduced(abs(x), "SUM"),
    "ReduceL2": lambda x, reduced: _in_float(x, lambda y: sqrt(reduced(y * y, "SUM"))),
    "ReduceLogSum": lambda x, reduced: _in_float(reduced(x, "SUM"), log),
    "ReduceLogSumExp": lambda x, reduced: _in_float(x, lambda y: _log_sum_exp(y, reduced)),
    "ReduceMax": "REDUCE_MAX",
    "ReduceMean": "MEAN",
    "ReduceMin": "REDUCE_MIN",
    "ReduceProd": "REDUCE_PROD",
    "ReduceSum": "SUM",
    "ReduceSumSquare": lambda x, reduced: reduced(x * x, "SUM"),
}


def _define(name: str, how: str | Callable[[Value, Reduce], Value]) -> None:
    @defines(name)
    def reduction(
        x: Value, axes: Ints = (), *, keepdims: int = 1, noop_with_empty_axes: int = 0
    ) -> Value:
        listed = {x.axis(each) for each in axes or (() if noop_with_empty_axes else range(x.rank))}
        if isinstance(how, str):
            return reduce(x, how, list(listed), bool(keepdims))
        result = how(x, lambda y, kind: reduce(y, kind, list(listed)))
        return result.reshape(
            [n for i, n in enumerate(result.shape) if keepdims or i not in listed]
        )


for _name, _how in _REDUCTIONS.items():
    _define(_name, _how)


@defines("GlobalAveragePool")
def global_average_pool(x: Value) -> Value:
    return reduce(x, "MEAN", range(2, x.rank))


@defines("GlobalMaxPool")
def global_max_pool(x: Value) -> Value:
    return reduce(x, "REDUCE_MAX", range(2, x.rank))


def lp_norm(x: Value, p: int, total: Callable[[Value], Value]) -> Value:
    require(p > 0, f"its p is {p}")
    return power(total(power(abs(x), x.like(p))), x.like(1 / p))


@defines("GlobalLpPool")
def global_lp_pool(x: Value, *, p: int = 2) -> Value:
    return lp_norm(x, p, lambda terms: reduce(terms, "SUM", range(2, x.rank)))


@defines("CumSum")
def cumulative_sum(x: Value, axis: int, *, exclusive: int = 0, reverse: int = 0) -> Value:
    sums = x.widened().apply(
        "CUMSUM", x.axis(axis), exclusive=int(bool(exclusive)), reverse=int(bool(reverse))
    )
    return sums.astype(x.dtype)
