"""An untrained float transformer encoder, which takes any number of tokens."""

from dataclasses import replace
from typing import Any

import numpy as np

from splice.ir.builder import GraphBuilder
from splice.ir.graph import Array, Graph

LAYERS = 2
_VOCABULARY, _WIDTH, _HEADS = 256, 128, 4
_HEAD_WIDTH = _WIDTH // _HEADS


def tokens(length: int) -> Array:
    return np.random.default_rng(length).integers(0, _VOCABULARY, (1, length), np.int32)


def graph(length: int) -> Graph:
    """The file stores this length, and marks it as dynamic."""
    encoder = _Encoder()
    ids = encoder.input((1, length), np.int32, name="tokens")
    encoder.tensors[ids] = replace(encoder.tensors[ids], shape_signature=(1, -1))
    x = encoder.operator("GATHER", [encoder.weights(_VOCABULARY, _WIDTH), ids], axis=0)
    for _ in range(LAYERS):
        x = encoder.layer(x)
    return encoder.graph([encoder.normalized(x)])


class _Encoder(GraphBuilder):
    def __init__(self) -> None:
        super().__init__()
        self._generator = np.random.default_rng(0)

    def weights(self, rows: int, columns: int) -> int:
        values = self._generator.normal(0, columns**-0.5, (rows, columns))
        return self.constant(values.astype(np.float32))

    def layer(self, x: int) -> int:
        x = self.operator("ADD", [x, self._attention(self.normalized(x))])
        hidden = self.operator("GELU", [self._dense(self.normalized(x), 4 * _WIDTH)])
        return self.operator("ADD", [x, self._dense(hidden, _WIDTH)])

    def normalized(self, x: int) -> int:
        """RMS normalisation."""
        mean = self._shaped("MEAN", self.operator("MUL", [x, x]), -1, keep_dims=1)
        floored = self.operator("ADD", [mean, self.constant(np.array([1e-6], np.float32))])
        return self.operator("MUL", [x, self.operator("RSQRT", [floored])])

    def _attention(self, x: int) -> int:
        queries, keys, values = (self._heads(self._dense(x, _WIDTH)) for _ in range(3))
        scores = self.operator("BATCH_MATMUL", [queries, keys], adj_y=1)
        shares = self.operator("SOFTMAX", [scores], beta=_HEAD_WIDTH**-0.5)
        mixed = self._shaped(
            "TRANSPOSE", self.operator("BATCH_MATMUL", [shares, values]), 0, 2, 1, 3
        )
        return self._dense(self._shaped("RESHAPE", mixed, 1, -1, _WIDTH), _WIDTH)

    def _heads(self, x: int) -> int:
        split = self._shaped("RESHAPE", x, 1, -1, _HEADS, _HEAD_WIDTH)
        return self._shaped("TRANSPOSE", split, 0, 2, 1, 3)

    def _dense(self, x: int, width: int) -> int:
        weights = self.weights(width, self.tensors[x].shape[-1])
        return self.operator("FULLY_CONNECTED", [x, weights], keep_num_dims=1)

    def _shaped(self, kind: str, x: int, *numbers: int, **attributes: Any) -> int:
        """An operator whose second input lists axes or sizes."""
        return self.operator(kind, [x, self.constant(np.array(numbers, np.int32))], **attributes)
