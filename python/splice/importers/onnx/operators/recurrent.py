"""`RNN`, `GRU` and `LSTM`.

The table's recurrent layers keep their state inside, and ONNX's take it as inputs and give it as
outputs. So each is one product for all the steps' inputs, and then a scan of its cell.
"""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from splice.importers.onnx import arrays, loops
from splice.importers.onnx.binding import Floats, Strings, defines
from splice.importers.onnx.loops import Values
from splice.importers.onnx.nodes import MICROSOFT
from splice.importers.onnx.operators.fused import activate
from splice.importers.onnx.operators.quantization import dequantize
from splice.importers.onnx.operators.quantized_weights import as_dynamic_range
from splice.importers.onnx.values import Value
from splice.ir.operators.spec import require

Function: TypeAlias = Callable[[Value], Value]
# From the activations, the states, the input's terms and the weights, to the new states.
Cell: TypeAlias = Callable[[Sequence[Function], Values, Value, Values], Values]

_OF_LSTM = "Sigmoid", "Tanh", "Tanh"
_TAKE_ALPHA = ("affine", "elu", "hardsigmoid", "leakyrelu", "scaledtanh", "thresholdedrelu")
_TAKE_BETA = ("affine", "hardsigmoid", "scaledtanh")


@dataclass(frozen=True)
class _Layer:
    """What the three kinds of layer share."""

    x: Value
    lengths: Value | None
    initial: Sequence[Value | None]
    usual_activations: Strings  # For one direction.
    _: KW_ONLY  # The rest are the attributes.
    activation_alpha: Floats = ()
    activation_beta: Floats = ()
    activations: Strings = ()
    clip: float | None = None
    direction: str = "forward"
    layout: int = 0

    def run(self, cell: Cell, weights: Sequence[tuple[Value, Value | None, Values]]) -> list[Value]:
        """Each direction has weights for its input, a bias, and what its cell takes."""
        ways = {"forward": [False], "reverse": [True], "bidirectional": [False, True]}
        require(len(ways.get(self.direction, ())) == len(weights), "its direction does not fit")
        x = self.x.moveaxis(0, 1) if self.layout else self.x
        shape = len(weights), x.shape[1], weights[0][2][0].shape[1]
        initial = [
            arrays.unstack(
                x.context.full(shape, 0, x.dtype) if s is None else s.moveaxis(self.layout, 0)
            )
            for s in self.initial
        ]
        functions, per_direction, results = self._functions(), len(self.usual_activations), []
        for i, (matrix, bias, own) in enumerate(weights):
            terms = arrays.dense(x, matrix)
            used = functions[i * per_direction :][:per_direction] or functions[:per_direction]
            states = [each[i] for each in initial]
            require(all(s.shape == shape[1:] for s in states), f"its states must be {shape}")
            reverses = ways[self.direction][i]
            results.append(
                self._scan(
                    partial(cell, used), terms + bias if bias else terms, states, own, reverses
                )
            )
        outputs, *last = (arrays.stack(each, 0) for each in zip(*results, strict=True))
        if self.layout:
            return [outputs.transpose(2, 1, 0, 3), *(each.moveaxis(0, 1) for each in last)]
        return [outputs.moveaxis(0, 1), *last]

    def _functions(self) -> list[Function]:
        alphas, betas = iter(self.activation_alpha), iter(self.activation_beta)

        def function(name: str) -> Function:
            alpha = next(alphas, None) if name.lower() in _TAKE_ALPHA else None
            beta = next(betas, None) if name.lower() in _TAKE_BETA else None
            return partial(activate, name=name, alpha=alpha, beta=beta)

        return list(map(function, self.activations or self.usual_activations))

    def _scan(
        self,
        cell: Callable[[Values, Value, Values], Values],
        terms: Value,
        states: Values,
        weights: Values,
        reverses: bool,
    ) -> list[Value]:
        """Gives the output of each step, and then the last states."""
        lengths, steps, sequences = self.lengths, terms.shape[0], [terms]
        if lengths and (lengths.data is None or (lengths.data != steps).any()):
            numbers = terms.context.arange(steps, lengths.dtype).reshape((steps, 1, 1))
            sequences.append(numbers < lengths.reshape((-1, 1)))

        def step(before: Values, items: Values, own: Values) -> tuple[Values, Values]:
            after = cell(before, items[0], own)
            if len(items) == 1:
                return after, after[:1]
            kept = [arrays.where(items[1], *pair) for pair in zip(after, before, strict=True)]
            return kept, [arrays.where(items[1], after[0], 0)]

        way = -1 if reverses else 1
        last, (outputs,) = loops.scan(step, states, [each[::way] for each in sequences], weights)
        return [outputs[::way], *last]


def _clipped(x: Value, limit: float | None) -> Value:
    return x if limit is None else x.maximum(-limit).minimum(limit)


def _biases(bias: Value | None, directions: int) -> list[tuple[Value, Value] | None]:
    """For each direction, the bias of the input's terms and that of the state's."""
    if bias is None:
        return [None] * directions
    half = bias.shape[1] // 2
    return [(row[:half], row[half:]) for row in arrays.unstack(bias)]


def _summed(
    weights: Values, recurrent: Values, bias: Value | None
) -> list[tuple[Value, Value | None, Values]]:
    """Each direction of a layer whose two biases may be added together."""
    rows = weights, recurrent, _biases(bias, len(weights))
    return [(w, b and b[0] + b[1], [r]) for w, r, b in zip(*rows, strict=True)]


@defines("RNN", ignored=("hidden_size",), extends=[_Layer])
def rnn(
    x: Value,
    weights: Value,
    recurrent: Value,
    bias: Value | None = None,
    lengths: Value | None = None,
    hidden: Value | None = None,
    **attributes: Any,
) -> list[Value]:
    layer = _Layer(x, lengths, [hidden], ("Tanh",), **attributes)

    def cell(functions: Sequence[Function], states: Values, terms: Value, own: Values) -> Values:
        return [functions[0](_clipped(terms + arrays.dense(states[0], own[0]), layer.clip))]

    return layer.run(cell, _summed(arrays.unstack(weights), arrays.unstack(recurrent), bias))


@defines("GRU", ignored=("hidden_size",), extends=[_Layer])
def gru(
    x: Value,
    weights: Value,
    recurrent: Value,
    bias: Value | None = None,
    lengths: Value | None = None,
    hidden: Value | None = None,
    *,
    linear_before_reset: int = 0,
    **attributes: Any,
) -> list[Value]:
    layer = _Layer(x, lengths, [hidden], ("Sigmoid", "Tanh"), **attributes)
    size, clip = recurrent.shape[2], layer.clip

    def cell(functions: Sequence[Function], states: Values, terms: Value, own: Values) -> Values:
        (gate, squash), (state,), (matrix, offset) = functions, states, own
        for_gates, for_new = arrays.split(terms, [2 * size, size], 1)
        if linear_before_reset:
            own_gates, own_new = arrays.split(
                arrays.dense(state, matrix) + offset, [2 * size, size], 1
            )
        else:
            own_gates = arrays.dense(state, matrix[: 2 * size]) + offset[: 2 * size]
        update, reset = arrays.split(gate(_clipped(for_gates + own_gates, clip)), [size, size], 1)
        if linear_before_reset:
            own_new *= reset
        else:
            own_new = arrays.dense(state * reset, matrix[2 * size :]) + offset[2 * size :]
        new = squash(_clipped(for_new + own_new, clip))
        return [(state - new) * update + new]

    zeros = x.context.full((3 * size,), 0, x.dtype)
    rows = arrays.unstack(weights), arrays.unstack(recurrent), _biases(bias, weights.shape[0])
    directions = [(w, b and b[0], [r, b[1] if b else zeros]) for w, r, b in zip(*rows, strict=True)]
    return layer.run(cell, directions)


def _lstm_cell(
    clip: float | None,
    couples: int,
    functions: Sequence[Function],
    states: Values,
    terms: Value,
    own: Values,
) -> Values:
    """The gates are in the order input, output, forget and cell."""
    (gate, squash, squash_output), (hidden, memory) = functions, states
    size = hidden.shape[1]
    sums = terms + arrays.dense(hidden, own[0])
    for_gates, for_cell = arrays.split(sums, [3 * size, size], 1)
    if len(own) == 1:
        admit, emit, keep = arrays.split(gate(_clipped(for_gates, clip)), [size] * 3, 1)
    else:
        admit, emit, keep = arrays.split(for_gates, [size] * 3, 1)
        admit = gate(_clipped(admit + memory * own[1][:size], clip))
        keep = gate(_clipped(keep + memory * own[1][2 * size :], clip))
    memory = memory * (1 - admit if couples else keep) + admit * squash(_clipped(for_cell, clip))
    if len(own) > 1:
        emit = gate(_clipped(emit + memory * own[1][size : 2 * size], clip))
    return [emit * squash_output(memory), memory]


def _lstm(
    layer: _Layer,
    directions: list[tuple[Value, Value | None, Values]],
    peepholes: Value | None,
    input_forget: int,
) -> list[Value]:
    if peepholes:
        pairs = zip(directions, arrays.unstack(peepholes), strict=True)
        directions = [(w, b, [*own, p]) for (w, b, own), p in pairs]
    return layer.run(partial(_lstm_cell, layer.clip, input_forget), directions)


@defines("LSTM", ignored=("hidden_size",), extends=[_Layer])
def lstm(
    x: Value,
    weights: Value,
    recurrent: Value,
    bias: Value | None = None,
    lengths: Value | None = None,
    hidden: Value | None = None,
    memory: Value | None = None,
    peepholes: Value | None = None,
    *,
    input_forget: int = 0,
    **attributes: Any,
) -> list[Value]:
    layer = _Layer(x, lengths, [hidden, memory], _OF_LSTM, **attributes)
    return _lstm(
        layer,
        _summed(arrays.unstack(weights), arrays.unstack(recurrent), bias),
        peepholes,
        input_forget,
    )


@defines(f"{MICROSOFT}.DynamicQuantizeLSTM", ignored=("hidden_size",), extends=[_Layer])
def dynamic_quantize_lstm(
    x: Value,
    weights: Value,
    recurrent: Value,
    bias: Value | None = None,
    lengths: Value | None = None,
    hidden: Value | None = None,
    memory: Value | None = None,
    peepholes: Value | None = None,
    *scaling: Value,
    input_forget: int = 0,
    **attributes: Any,
) -> list[Value]:
    def matrices(stored: Value, scales: Value, zero_points: Value) -> list[Value]:
        rows = zip(*map(arrays.unstack, (stored, scales, zero_points)), strict=True)
        return [as_dynamic_range(dequantize(*each, axis=1).transpose(1, 0)) for each in rows]

    require(len(scaling) == 4, "it needs a scale and a zero point for each of its matrices")
    directions = _summed(matrices(weights, *scaling[:2]), matrices(recurrent, *scaling[2:]), bias)
    layer = _Layer(x.astype(np.float32), lengths, [hidden, memory], _OF_LSTM, **attributes)
    return _lstm(layer, directions, peepholes, input_forget)
