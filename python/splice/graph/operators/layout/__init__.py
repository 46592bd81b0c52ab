"""Operators that move, pick or reduce elements."""

from splice.graph.operators.layout import (
    gathering,
    joining,
    reduction,
    reordering,
    repeating,
    reshaping,
    shapes,
    slicing,
)

OPERATORS = (
    *gathering.OPERATORS,
    *joining.OPERATORS,
    *reduction.OPERATORS,
    *reordering.OPERATORS,
    *repeating.OPERATORS,
    *reshaping.OPERATORS,
    *shapes.OPERATORS,
    *slicing.OPERATORS,
)
