"""Cases that give any form one very long axis, an empty one, or an infinity or a NaN."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import DTypeLike

from splice.conformance.numbers.cases.case import Case
from splice.errors import ModelError
from splice.ir.graph import Array, Graph, Operator, Quantization, Shape
from splice.ir.operators.spec import Activation
from splice.ir.work import count_macs

_MAX_ELEMENTS = 600_000
_MAX_MACS = 30_000_000

# What these give for an infinity or a NaN is not defined, or would not show in one result.
_NEED_FINITE = ("LSTM", "RNN", "SVDF", "FFT2D", "FAKE_QUANT", "SUPPRESSION_V4", "SUPPRESSION_V5")
# These may pass over a NaN (rule 9.3).
_CLAMPS = (
    "MAX",
    "MIN",
    "RELU",
    "HARD_SWISH",
    "SOFTMAX",
    "LOGISTIC",
    "TANH",
    "CLAMP",
    "ELU",
    "REDUCE_WINDOW",
    "SCATTER",
)


class StressedCase(Case):
    """A form that cannot take the stress raises, or makes a graph that does not suit."""

    label: str  # It starts the names of the cases.

    def __init__(self, name: str, number: int) -> None:
        super().__init__(name)
        self.number = number
        self.is_stressed = False

    def suits(self, graph: Graph) -> bool:
        is_small = all(tensor.size <= _MAX_ELEMENTS for tensor in graph.tensors)
        macs = sum(count_macs(graph, op) for op in graph.operators)
        return self.is_stressed and is_small and macs <= _MAX_MACS


class _OddAxisCase(StressedCase):
    """One axis of the first shape that the form draws has an unusual length."""

    lengths: Sequence[int]

    def shape(self, ranks: tuple[int, int] = (1, 4), longest: int = 5) -> Shape:
        shape = list(super().shape(ranks, min(longest, 2)))
        if shape and not self.is_stressed:
            self.is_stressed = True
            shape[self.integer(0, len(shape) - 1)] = self.lengths[self.number % len(self.lengths)]
        return tuple(shape)

    def array(
        self,
        shape: Sequence[int],
        dtype: DTypeLike,
        least: float | None = None,
        most: float | None = None,
    ) -> Array:
        if math.prod(shape) > _MAX_ELEMENTS:
            raise ModelError("the case is too large")
        return super().array(shape, dtype, least, most)


class LongAxisCase(_OddAxisCase):
    label = "long"
    lengths = 66_001, 301


class EmptyAxisCase(_OddAxisCase):
    label = "empty"
    lengths = (0,)


class NonFiniteCase(StressedCase):
    """One element of the first float input is special. A large finite one overflows a naive exp."""

    label = "non_finite"
    specials = math.inf, -math.inf, math.nan, 200.0
    _has_zeros = False

    def feed(self, value: Array, quantization: Quantization | None = None) -> int:
        if value.dtype == np.float32 and value.size and not self.is_stressed:
            self.is_stressed, value = True, value.copy()
            value.flat[self.integer(0, value.size - 1)] = self._special
        return super().feed(value, quantization)

    def constant(self, value: Array, quantization: Quantization | None = None) -> int:
        """Zeroes some weights. A kernel that skips them loses the NaN that they make."""
        if value.dtype == np.float32 and value.ndim > 1:
            self._has_zeros, value = True, value.copy()
            value[self.numbers.random(value.shape) < 1 / 3] = 0
        return super().constant(value, quantization)

    def activation(self) -> int:
        """A clamp may pass over a NaN, so a case with both would be discarded."""
        return Activation.NONE if math.isnan(self._special) else super().activation()

    @property
    def _special(self) -> float:
        return self.specials[self.number % len(self.specials)]

    def suits(self, graph: Graph) -> bool:
        return super().suits(graph) and all(self._is_defined(graph, op) for op in graph.operators)

    def _is_defined(self, graph: Graph, op: Operator) -> bool:
        is_real = all(graph.tensors[index].type.name == "FLOAT32" for index in op.outputs)
        if not is_real or op.kind == "CUSTOM" or op.kind.endswith(_NEED_FINITE):
            return False
        clamps = op.attributes.get("fused_activation_function") or any(
            w in op.kind for w in _CLAMPS
        )
        makes_nan = math.isnan(self._special) or (math.isinf(self._special) and self._has_zeros)
        return not (clamps and makes_nan)
