"""Operators that move, pick or reduce elements."""

from splice.graph.operators.layout import (
    gathering,
    images,
    joining,
    padding,
    reduction,
    reordering,
    repeating,
    reshaping,
    running,
    scattering,
    searching,
    shapes,
    slicing,
)

OPERATORS = (
    *gathering.OPERATORS,
    *images.OPERATORS,
    *joining.OPERATORS,
    *padding.OPERATORS,
    *reduction.OPERATORS,
    *reordering.OPERATORS,
    *repeating.OPERATORS,
    *reshaping.OPERATORS,
    *running.OPERATORS,
    *scattering.OPERATORS,
    *searching.OPERATORS,
    *shapes.OPERATORS,
    *slicing.OPERATORS,
)
