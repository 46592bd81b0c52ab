"""Matrix products and `Einsum`."""

import math
import re
from collections import Counter

import numpy as np

from splice.importers.onnx.arrays import matmul, take
from splice.importers.onnx.binding import defines
from splice.importers.onnx.operators.reduction import reduce
from splice.importers.onnx.values import Value
from splice.ir.operators.spec import require

_BATCH_LABELS = "01234567"  # They stand for the axes of an ellipsis.


@defines("MatMul")
def mat_mul(a: Value, b: Value) -> Value:
    return matmul(a, b)


@defines("Gemm")
def gemm(
    a: Value,
    b: Value,
    c: Value | None = None,
    *,
    alpha: float = 1.0,
    beta: float = 1.0,
    transA: int = 0,
    transB: int = 0,
) -> Value:
    require(b.rank == 2, f"its second operand has the shape {b.shape}, and must be a matrix")
    require(a.is_float or (alpha.is_integer() and beta.is_integer()), "it scales integers")
    product = matmul(a.transpose(1, 0) if transA else a, b.transpose(1, 0) if transB else b) * alpha
    return product + c * beta if c and beta else product


@defines("Einsum")
def einsum(*operands: Value, equation: str) -> Value:
    terms, result = _labels(equation, operands)
    labelled = [_diagonals(*pair) for pair in zip(operands, terms, strict=True)]
    total, labels = labelled[0]
    for position, other in enumerate(labelled[1:], 2):
        needed = result + "".join(later for _, later in labelled[position:])
        total, labels = _contract((total, labels), other, needed)
    total, labels = _sum_out(total, labels, result)
    return total.transpose(*map(labels.index, result))


def _labels(equation: str, operands: tuple[Value, ...]) -> tuple[list[str], str]:
    """A label for each axis of each operand, and of the result."""
    left, arrow, result = equation.replace(" ", "").partition("->")
    terms = left.split(",")
    is_sound = all(re.fullmatch(r"[A-Za-z]*(\.\.\.)?[A-Za-z]*", each) for each in (*terms, result))
    require(is_sound and len(terms) == len(operands), f"its equation '{equation}' is malformed")
    spelt = [
        term.replace("...", _BATCH_LABELS[: max(x.rank - len(term) + 3, 0)][::-1])
        for term, x in zip(terms, operands, strict=True)
    ]
    fits = all(len(term) == x.rank for term, x in zip(spelt, operands, strict=True))
    require(fits, f"its equation '{equation}' does not fit its operands' ranks")
    counts = Counter("".join(spelt))
    batch = "".join(each for each in reversed(_BATCH_LABELS) if each in counts)
    if not arrow:
        result = "..." + "".join(sorted(k for k, n in counts.items() if n == 1 and k.isalpha()))
    return spelt, result.replace("...", batch)


def _diagonals(x: Value, labels: str) -> tuple[Value, str]:
    """Takes the diagonal of each two axes that have the same label."""
    for label in dict.fromkeys(labels):
        while (first := labels.index(label)) != (last := labels.rindex(label)):
            rest = [i for i in range(x.rank) if i not in (first, last)]
            length = x.shape[first]
            require(x.shape[last] == length, f"the axes '{label}' of {x.shape} differ")
            flat = x.transpose(*rest, first, last).reshape([*(x.shape[i] for i in rest), length**2])
            x = take(flat, x.context.constant(np.arange(length) * (length + 1), np.int32), -1)
            labels = "".join(labels[i] for i in rest) + label
    return x, labels


def _sum_out(x: Value, labels: str, needed: str) -> tuple[Value, str]:
    axes = [i for i, label in enumerate(labels) if label not in needed]
    return reduce(x, "SUM", axes, keep=False), "".join(each for each in labels if each in needed)


def _contract(left: tuple[Value, str], right: tuple[Value, str], needed: str) -> tuple[Value, str]:
    a, of_a = _sum_out(*left, needed + right[1])
    b, of_b = _sum_out(*right, needed + of_a)
    lengths = dict(zip(of_b, b.shape, strict=True))
    for label, length in zip(of_a, a.shape, strict=True):
        lengths[label] = lengths.get(label, 1) if length == 1 else length
    batch = [each for each in of_a if each in of_b and each in needed]
    summed = [each for each in of_a if each in of_b and each not in needed]
    rows, columns = [e for e in of_a if e not in of_b], [e for e in of_b if e not in of_a]

    def grouped(x: Value, labels: str, *groups: list[str]) -> Value:
        x = x.broadcast_to([lengths[each] for each in labels])
        x = x.transpose(*(labels.index(each) for group in groups for each in group))
        return x.reshape([math.prod(lengths[each] for each in group) for group in groups])

    product = matmul(
        grouped(a, of_a, batch, rows, summed), grouped(b, of_b, batch, summed, columns)
    )
    labels = "".join((*batch, *rows, *columns))
    return product.reshape([lengths[each] for each in labels]), labels
