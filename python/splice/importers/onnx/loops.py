"""Loops whose bodies are Python functions on `Value`s."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from splice.importers.onnx import arrays
from splice.importers.onnx.values import Context, Value
from splice.ir.expansion import NOT_WORTH_UNROLLING, Tracing
from splice.ir.graph import ElementType, Graph, Operator, Tensor
from splice.ir.operators.spec import require

Values: TypeAlias = Sequence[Value]
# From the states, one slice of each sequence and the fixed values, to new states and outputs. It
# may use no other `Value`, because it is also called to trace the body of a loop.
Step: TypeAlias = Callable[[Values, Values, Values], tuple[Values, Values]]

_MAX_UNROLLED = 64
_STEPS_PER_TRIP = 16  # Each trip copies the outputs so far, so it takes several steps.


def repeat(
    condition: Callable[[Values, Values], Value],
    body: Callable[[Values, Values], Values],
    values: Values,
    fixed: Values,
    is_worth_unrolling: bool = True,
) -> list[Value]:
    """A WHILE loop. Both functions take the changing values and the `fixed` ones."""
    context, count = values[0].context, len(values)
    total = count + len(fixed)
    attributes = {"cond_subgraph_index": 0, "body_subgraph_index": 0}
    if not is_worth_unrolling:
        attributes[NOT_WORTH_UNROLLING] = 1
    graphs = {
        "cond_subgraph_index": _graph(
            context, lambda v: [condition(v[:count], v[count:])], total, 1
        ),
        "body_subgraph_index": _graph(
            context, lambda v: body(v[:count], v[count:]), total, count, True
        ),
    }
    op = Operator("WHILE", (), (), attributes, subgraphs=graphs)
    inputs = [*(each.plain() for each in values), *fixed]
    results = context.tracing.call(op, [each.index for each in inputs], [v.tensor for v in inputs])
    return [Value(context, each) for each in results[:count]]


def _graph(
    outer: Context,
    function: Callable[[Values], Values],
    given: int,
    made: int,
    passes_on: bool = False,
) -> Graph:
    """A graph of one operator. If it `passes_on`, the inputs after the first `made` are outputs."""
    name, opset = outer.name, outer.opset

    def expand(tracing: Tracing, inputs: Sequence[int], _: Sequence[Tensor]) -> list[int]:
        context = Context(tracing, name, opset)
        with context.expanding():
            results = function([Value(context, each) for each in inputs])
            require(len(results) == made, f"its body gives {len(results)} values, and needs {made}")
            return [each.plain().index for each in results]

    inputs, outputs = tuple(range(given)), tuple(range(given, given + made))
    tensors = (Tensor(name, ElementType.FLOAT32, ()),) * (given + made)
    op = Operator("trip", inputs, outputs, expansion=expand)
    return Graph(tensors, (op,), inputs, outputs + (inputs[made:] if passes_on else ()), "the loop")


def scan(step: Step, states: Values, sequences: Values, fixed: Values) -> tuple[Values, Values]:
    """Calls `step` along the first axis of the sequences. Gives the last states, and each output
    stacked. A short scan is unrolled, so that any vendor can run it.
    """
    length = sequences[0].shape[0]
    require(all(each.shape[0] == length for each in sequences), "its sequences differ in length")
    if length <= _MAX_UNROLLED:
        return _unrolled(step, states, sequences, fixed)
    head = length % _STEPS_PER_TRIP or _STEPS_PER_TRIP  # These steps show the outputs' shapes.
    trips, context = (length - head) // _STEPS_PER_TRIP, sequences[0].context
    states, first = _unrolled(step, states, [each[:head] for each in sequences], fixed)
    rest = [each[head:].reshape((trips, _STEPS_PER_TRIP, *each.shape[1:])) for each in sequences]
    blanks = [context.full((length - head, *each.shape[1:]), 0, each.dtype) for each in first]
    carried, count = 1 + len(states), len(rest)

    def trip(values: Values, others: Values) -> Values:
        number, zero = values[0], values[0].context.constant([0], np.int32)
        pieces = [arrays.take(each, number, 0) for each in others[:count]]
        new_states, outputs = _unrolled(step, values[1:carried], pieces, others[count:])
        start = (number * _STEPS_PER_TRIP).reshape((1,))
        filled = [
            whole.apply(
                "DYNAMIC_UPDATE_SLICE",
                part,
                arrays.concatenate([start, *[zero] * (part.rank - 1)], 0),
            )
            for whole, part in zip(values[carried:], outputs, strict=True)
        ]
        return [number + 1, *new_states, *filled]

    values = [context.constant(0, np.int32), *states, *blanks]
    values = repeat(
        lambda v, _: v[0] < trips, trip, values, [*rest, *fixed], is_worth_unrolling=False
    )
    joined = [arrays.concatenate(pair, 0) for pair in zip(first, values[carried:], strict=True)]
    return values[1:carried], joined


def _unrolled(
    step: Step, states: Values, sequences: Values, fixed: Values
) -> tuple[Values, Values]:
    if not sequences[0].shape[0]:  # One step on zeros gives the outputs' types and shapes.
        zeros = [each.context.full(each.shape[1:], 0, each.dtype) for each in sequences]
        return states, [each.unsqueeze(0)[:0] for each in step(states, zeros, fixed)[1]]
    results = []
    for items in zip(*map(arrays.unstack, sequences), strict=True):
        states, outputs = step(states, items, fixed)
        results.append(outputs)
    return states, [arrays.stack(each) for each in zip(*results, strict=True)]
