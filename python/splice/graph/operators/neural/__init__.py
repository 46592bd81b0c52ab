"""Layers: convolutions, pooling, matrix products and recurrent cells."""

from splice.graph.operators.neural import window

OPERATORS = (*window.OPERATORS,)
