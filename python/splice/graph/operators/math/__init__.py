"""Operators that compute on each element, or on each row."""

from splice.graph.operators.math import elementwise, rows

OPERATORS = (
    *elementwise.OPERATORS,
    *rows.OPERATORS,
)
