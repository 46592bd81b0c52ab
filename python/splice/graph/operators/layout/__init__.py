"""Operators that move, pick or reduce elements."""

from splice.graph.operators.layout import reduction, reshaping

OPERATORS = (
    *reduction.OPERATORS,
    *reshaping.OPERATORS,
)
