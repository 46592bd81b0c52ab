"""Layers: convolutions, pooling, matrix products and recurrent cells."""

from splice.graph.operators.neural import activation, matrix, transposed, window

OPERATORS = (*activation.OPERATORS, *matrix.OPERATORS, *transposed.OPERATORS, *window.OPERATORS)
