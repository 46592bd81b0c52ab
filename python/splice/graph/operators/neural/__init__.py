"""Layers: convolutions, pooling, matrix products and recurrent cells."""

from splice.graph.operators.neural import activation, lstm, matrix, recurrent, transposed, window

OPERATORS = tuple(
    spec
    for module in (activation, lstm, matrix, recurrent, transposed, window)
    for spec in module.OPERATORS
)
