"""Operators that compute on each element, or on each row."""

from splice.graph.operators.math import binary, conversion, detection, rows, unary

OPERATORS = (
    *binary.OPERATORS,
    *conversion.OPERATORS,
    *detection.OPERATORS,
    *rows.OPERATORS,
    *unary.OPERATORS,
)
