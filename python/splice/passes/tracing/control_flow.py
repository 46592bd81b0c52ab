"""Inlines IF and unrolls WHILE if the condition is a constant, and otherwise keeps subgraphs."""

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, TypeAlias

from splice.errors import DataDependenceError, UnsupportedError
from splice.ir import limits
from splice.ir.check import error_context
from splice.ir.expansion import NOT_WORTH_UNROLLING
from splice.ir.graph import NO_TENSOR, ElementType, Graph, ModelFile, Operator, Tensor
from splice.ir.operators.spec import INDEX_TYPES, require
from splice.passes.corrections import needs_requantizing, same_quantization
from splice.passes.tracing.composites import composite

if TYPE_CHECKING:
    from splice.passes.tracing.tracer import Tracer

Handler: TypeAlias = Callable[["Tracer", Operator, list[int], list[Tensor]], Sequence[int]]

NO_STATE = "a variable is used in a branch or loop whose condition depends on data"
_BRANCHES = "then_subgraph_index", "else_subgraph_index"

# Unrolling lets any vendor run a loop's operators. Past either limit, the remaining iterations stay
# in a loop, provided that its shapes do not change.
_TRIPS_WORTH_UNROLLING = 256
_OPERATORS_WORTH_UNROLLING = 20_000


def _stored(tracer: "Tracer", op: Operator, attribute: str) -> Graph:
    """A graph that the operator calls. One that an expansion made is not in the file."""
    index = op.attributes[attribute]
    assert isinstance(index, int)
    return op.subgraphs.get(attribute) or tracer.trace.model.graphs[index]


def _inline(tracer: "Tracer", op: Operator, attribute: str, arguments: Sequence[int]) -> list[int]:
    graph = _stored(tracer, op, attribute)
    with error_context(graph.name if op.subgraphs else f"subgraph {op.attributes[attribute]}"):
        return tracer.inline(graph, arguments)


def _decided(tracer: "Tracer", results: Sequence[int]) -> bool | None:
    """The value of a condition, or None if it depends on data."""
    for value in results:
        tracer.folder.request(value)
    flags = [tracer.tensors[value] for value in results if value != NO_TENSOR]
    require(
        len(flags) == 1 and flags[0].type is ElementType.BOOL and flags[0].size == 1,
        "its condition must be one bool",
    )
    return bool(flags[0].data.any()) if flags[0].data is not None and flags[0].is_constant else None


def _subgraph(
    tracer: "Tracer",
    op: Operator,
    attribute: str,
    arguments: Sequence[int],
    fixed: Collection[int],
    dropped: Collection[int] = (),
) -> Graph:
    """Traces a graph to be called at run time. The arguments at the `fixed` positions are constants
    that become part of it, and the results at the `dropped` positions are left out."""
    inner = tracer.nested()
    tracer.folder.keep(arguments)
    require(NO_TENSOR not in arguments, "an input is missing")
    values = [
        (inner.add if position in fixed else inner.add_input)(tracer.tensors[value])
        for position, value in enumerate(arguments)
    ]
    results = [
        value
        for position, value in enumerate(_inline(inner, op, attribute, values))
        if position not in dropped
    ]
    # Each output must be written by an operator, and no tensor may be an output twice.
    written = (value for emitted in inner.operators for value in emitted.outputs)
    unclaimed = {value for value in written if not inner.tensors[value].is_constant}
    outputs = []
    for value in results:
        outputs.append(value if value in unclaimed else inner.copy(value))
        unclaimed.discard(value)
    return inner.finish(
        [value for position, value in enumerate(values) if position not in fixed],
        outputs,
        attribute,
    )


def _results(graph: Graph) -> list[Tensor]:
    return [graph.tensors[index] for index in graph.outputs]


def _require_alike(first: Sequence[Tensor], second: Sequence[Tensor], what: str) -> None:
    require(
        [t.type for t in first] == [t.type for t in second], f"{what} differ in number or in type"
    )
    for a, b in zip(first, second, strict=True):
        if a.shape != b.shape:
            raise DataDependenceError(
                f"{what} have the shapes {a.shape} and {b.shape}, and its condition depends on data"
            )
        if needs_requantizing(a, b) and not same_quantization(a, b):
            raise UnsupportedError(f"{what} differ in scale or zero point")


def branch(tracer: "Tracer", op: Operator, inputs: list[int], _: list[Tensor]) -> Sequence[int]:
    taken = _decided(tracer, inputs[:1])
    if taken is None:
        try:
            return _keep_branch(tracer, op, inputs)
        except DataDependenceError:
            if not tracer.cutter.can_cut:
                raise
        taken = bool(tracer.cutter.value_of(inputs[0]).any())
    return _inline(tracer, op, _BRANCHES[not taken], inputs[1:])


def _keep_branch(tracer: "Tracer", op: Operator, inputs: list[int]) -> Sequence[int]:
    arguments = inputs[1:]
    fixed = {
        position for position, value in enumerate(arguments) if tracer.tensors[value].is_constant
    }
    graphs = {name: _subgraph(tracer, op, name, arguments, fixed) for name in _BRANCHES}
    first, second = map(_results, graphs.values())
    _require_alike(first, second, "its branches' results")
    varying = [value for position, value in enumerate(arguments) if position not in fixed]
    return tracer.emit(
        replace(op, subgraphs=graphs, intermediates=()), [inputs[0], *varying], first
    )


def loop(tracer: "Tracer", op: Operator, inputs: list[int], _: list[Tensor]) -> Sequence[int]:
    if NOT_WORTH_UNROLLING in op.attributes:
        with suppress(UnsupportedError):
            return _keep_loop(tracer, op, inputs)
    return _unroll(tracer, op, inputs)


def _unroll(tracer: "Tracer", op: Operator, inputs: list[int]) -> Sequence[int]:
    trace, values, trips, first_own = tracer.trace, inputs, 0, len(tracer.tensors)
    may_keep, last_visit = not trace.unrolls_fully, trace.visits + _OPERATORS_WORTH_UNROLLING
    is_cut = False  # True once each iteration's condition is found by running a stage.
    with tracer.cutter.holding(lambda: values):
        while True:
            condition = _inline(tracer, op, "cond_subgraph_index", values)
            going = _decided(tracer, condition)
            if going is None and not is_cut:
                if (results := _keep_unless_cut(tracer, op, values)) is not None:
                    return results
                is_cut, may_keep = True, False
                _fix_counters(tracer, op, values)
                continue
            if not (tracer.cutter.value_of(condition[0]).any() if going is None else going):
                return values
            if may_keep and (trips == _TRIPS_WORTH_UNROLLING or trace.visits > last_visit):
                may_keep = False
                # This fails if the loop changes its shapes or uses variables. Then it must be
                # unrolled.
                with suppress(UnsupportedError):
                    results = _keep_loop(tracer, op, values)
                    trace.kept_a_known_loop = True
                    return results
            trips += 1
            limits.check(trips, limits.MAX_UNROLLED_TRIPS, "trips that must be unrolled")
            before, values = values, _inline(tracer, op, "body_subgraph_index", values)
            tracer.folder.release(value for value in {*before} - {*values} if value >= first_own)


def _keep_unless_cut(tracer: "Tracer", op: Operator, values: list[int]) -> list[int] | None:
    try:
        return _keep_loop(tracer, op, values)
    except DataDependenceError:
        if not tracer.cutter.can_cut:
            raise
    return None


def _fix_counters(tracer: "Tracer", op: Operator, values: Sequence[int]) -> None:
    """If the condition reads only integer scalars, makes them constants. A loop that counts up to
    an input then unrolls into one stage, and does not need a new stage for each iteration.
    """
    condition = _stored(tracer, op, "cond_subgraph_index")
    used = {tensor for each in condition.operators for tensor in each.inputs}
    read = [value for value, given in zip(values, condition.inputs, strict=True) if given in used]
    if all(tracer.tensors[v].size == 1 and tracer.tensors[v].type in INDEX_TYPES for v in read):
        for value in read:
            tracer.cutter.value_of(value)


def _untouched(
    model: ModelFile, body: Graph, found: dict[Graph, set[int]], depth: int = 0
) -> set[int]:
    """The positions of the values that a loop's body returns unchanged, perhaps through inner
    loops. `found` caches the answers.
    """
    if body not in found and depth <= limits.MAX_NESTING:
        found[body] = set()  # Stops the recursion if a body calls itself.
        sources: dict[int, int] = {}
        for op in body.operators:
            if op.kind == "WHILE":
                index = op.attributes["body_subgraph_index"]
                assert isinstance(index, int)
                inner = _untouched(model, model.graphs[index], found, depth + 1)
                pairs = enumerate(zip(op.outputs, op.inputs, strict=False))
                sources.update(pair for position, pair in pairs if position in inner)
        ends = enumerate(zip(body.inputs, body.outputs, strict=False))
        found[body] = {at for at, (given, result) in ends if sources.get(result, result) == given}
    return found.get(body, set())


def _keep_loop(tracer: "Tracer", op: Operator, values: list[int]) -> list[int]:
    stored = _stored(tracer, op, "body_subgraph_index")
    require(
        len(stored.inputs) == len(stored.outputs) == len(values),
        "its body must take and give all the loop's values",
    )
    untouched = _untouched(tracer.trace.model, stored, {})
    fixed = {position for position in untouched if tracer.tensors[values[position]].is_constant}
    varying = [value for position, value in enumerate(values) if position not in fixed]
    condition = _subgraph(tracer, op, "cond_subgraph_index", values, fixed)
    body = _subgraph(tracer, op, "body_subgraph_index", values, fixed, dropped=fixed)
    _require_alike(
        [tracer.tensors[value] for value in varying],
        _results(body),
        "its values before and after a trip",
    )
    graphs = {"cond_subgraph_index": condition, "body_subgraph_index": body}
    results = iter(
        tracer.emit(replace(op, subgraphs=graphs, intermediates=()), varying, _results(body))
    )
    return [value if position in fixed else next(results) for position, value in enumerate(values)]


def call_once(tracer: "Tracer", op: Operator, _: list[int], __: list[Tensor]) -> Sequence[int]:
    with tracer.variables.initialising(op.attributes["init_subgraph_index"]) as first_time:
        return _inline(tracer, op, "init_subgraph_index", ()) if first_time else ()


HANDLERS: dict[str, Handler] = {
    "IF": branch,
    "STABLEHLO_COMPOSITE": composite,
    "WHILE": loop,
    "CALL_ONCE": call_once,
}
