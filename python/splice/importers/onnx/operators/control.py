"""`If`, `Loop` and `Scan`."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from splice.errors import ModelError, UnsupportedError
from splice.importers.onnx import arrays, loops
from splice.importers.onnx.binding import Ints, defines
from splice.importers.onnx.loops import Values
from splice.importers.onnx.values import Context, Value
from splice.ir import limits
from splice.ir.graph import ElementType, Graph, Operator, Tensor
from splice.ir.operators.spec import require

_ENDLESS = 2**62


@dataclass(frozen=True)
class Subgraph:
    """The inputs of `graph` are its own, and then the tensors that its node captures."""

    graph: Graph
    own_inputs: int

    def __call__(self, context: Context, arguments: Values, captured: Values) -> list[Value]:
        count = len(arguments)
        require(
            count == self.own_inputs, f"its graph takes {self.own_inputs} inputs, and not {count}"
        )
        results = context.tracing.inline(
            self.graph, [each.index for each in (*arguments, *captured)]
        )
        return [context.operand(each) for each in results]


@defines("If")
def branch(
    condition: Value, *, then_branch: Subgraph, else_branch: Subgraph, context: Context
) -> Sequence[Value]:
    require(condition.size == 1, f"its condition has the shape {condition.shape}")
    if condition.data is None:
        graphs = {
            "then_subgraph_index": then_branch.graph,
            "else_subgraph_index": else_branch.graph,
        }
        op = Operator("IF", (), (), dict.fromkeys(graphs, 0), subgraphs=graphs)
        inputs = [each.index for each in (condition, *context.captured)]
        declared = [Tensor(context.name, ElementType.FLOAT32, ())] * len(context.wanted)
        try:
            return [Value(context, each) for each in context.tracing.call(op, inputs, declared)]
        except ModelError:
            pass  # A branch need not suit the shapes of a run that does not take it.
    taken = then_branch if condition.contents().item() else else_branch
    return taken(context, (), context.captured)


@defines("Loop", limits=f"More than {limits.MAX_UNROLLED_TRIPS:,} trips, if it has scan outputs")
def loop(
    max_trips: Value | None = None,
    condition: Value | None = None,
    *values: Value,
    body: Subgraph,
    context: Context,
) -> Sequence[Value]:
    count, has_condition = len(values), condition is not None
    require(len(body.graph.outputs) > count, "its body has too few outputs")
    limit = (max_trips or context.constant(_ENDLESS, np.int64)).reshape(())
    going = (condition or context.constant(True)).reshape(())

    def trip(now: Values, captured: Values) -> list[Value]:
        """`now` holds the trip's number, whether to go on, and the loop's own values."""
        again, *results = body(now[0].context, now, captured)
        return [now[0] + 1, again.reshape(()) if has_condition else now[1], *results]

    state = [context.constant(0, np.int64), going, *values]
    if len(body.graph.outputs) == count + 1:
        fixed = [limit, *context.captured]
        return loops.repeat(
            lambda now, f: (now[0] < f[0]) & now[1], lambda now, f: trip(now, f[1:]), state, fixed
        )[2:]
    # The length of a scan output is the number of trips, so those must be known.
    rows: list[Values] = []
    while len(rows) < limit.contents() and state[1].contents():
        limits.check(len(rows) + 1, limits.MAX_UNROLLED_TRIPS, "trips that must be unrolled")
        results = trip(state, context.captured)
        state = results[: count + 2]
        rows.append(results[count + 2 :])
    if not rows:
        return [
            *values,
            *(each.unsqueeze(0)[:0] for each in trip(state, context.captured)[count + 2 :]),
        ]
    return [*state[2:], *(arrays.stack(each) for each in zip(*rows, strict=True))]


@defines("Scan", ignored=("directions",), limits="Opset 8")
def scan(
    *inputs: Value | None,
    body: Subgraph,
    num_scan_inputs: int,
    scan_input_axes: Ints = (),
    scan_input_directions: Ints = (),
    scan_output_axes: Ints = (),
    scan_output_directions: Ints = (),
    context: Context,
) -> Sequence[Value]:
    if context.opset < 9:
        raise UnsupportedError("opset 8 defines it with a batch axis; convert it to a later opset")
    values = [each for each in inputs if each]
    count = len(inputs) - num_scan_inputs
    require(
        0 <= count < len(inputs) == len(values), f"it lacks some of {num_scan_inputs} sequences"
    )

    def step(states: Values, items: Values, captured: Values) -> tuple[Values, Values]:
        results = body(items[0].context, [*states, *items], captured)
        return results[:count], results[count:]

    def each_with(sequences: Values, axes: Ints, reverses: Ints) -> list[tuple[Value, int, int]]:
        zeros = (0,) * len(sequences)
        steps = [-1 if each else 1 for each in reverses or zeros]
        return list(zip(sequences, axes or zeros, steps, strict=True))

    given = each_with(values[count:], scan_input_axes, scan_input_directions)
    sequences = [x.moveaxis(axis, 0)[::way] for x, axis, way in given]
    states, outputs = loops.scan(step, values[:count], sequences, context.captured)
    made = each_with(outputs, scan_output_axes, scan_output_directions)
    return [*states, *(x[::way].moveaxis(0, axis) for x, axis, way in made)]
