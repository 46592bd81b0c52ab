"""Loads the first stage of a model whose shapes depend on data, and describes that model."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from splice.errors import InputError, ModelError
from splice.ir.check import check_tensor
from splice.ir.graph import Array, Graph, Shape
from splice.passes import Stage
from splice.planning.entry import Entry
from splice.planning.plan import Plan, describe_ports
from splice.runtime.plans import ReadyPlan, StagedPlan

_LATER = "resolved at load, or placed by a run once its shapes are known"


class _CutError(Exception):
    """Stops tracing when the first stage is complete."""

    def __init__(self, stage: Stage) -> None:
        self.stage = stage


def _stop(stage: Stage) -> Array:
    raise _CutError(stage)


def staged_plan(
    entry: Entry,
    shapes: Mapping[int, Shape],
    reason: str,
    trace: Callable[[Callable[[Stage], Array]], Stage],
    load: Callable[[Stage], ReadyPlan],
) -> StagedPlan:
    try:
        stage = trace(_stop)
    except _CutError as cut:
        stage = cut.stage
    note = f"This plan is only the first stage, because {reason}"
    first = load(stage)
    return StagedPlan(reason, _described(entry, shapes, first, note), (stage, first), trace, load)


def waiting_plan(
    entry: Entry,
    shapes: Mapping[int, Shape],
    refusal: ModelError,
    load: Callable[[Stage], ReadyPlan],
) -> StagedPlan:
    """An empty plan, for a model that runs at none of the shapes that were guessed for it. A run
    with other shapes makes its own plan, and a run with these fails.
    """
    reason = (
        f"the model needs other lengths on its dynamic axes; give input_shapes. With 1: {refusal}"
    )

    def trace(_: Callable[[Stage], Array]) -> Stage:
        raise InputError(f"the model cannot take these shapes: {refusal}")

    stage = Stage(Graph((), (), (), ()), (), (), decider=0, live=frozenset([0]))
    first = load(stage)
    plan = _described(entry, shapes, first, f"Nothing is planned yet, because {reason}")
    return StagedPlan(reason, plan, (stage, first), trace, load)


def _described(entry: Entry, shapes: Mapping[int, Shape], first: ReadyPlan, note: str) -> Plan:
    """The first stage's plan, with the whole model's ports."""
    graph = entry.model.graphs[entry.graph]
    inputs = [replace(t := graph.tensors[i], shape=shapes.get(i, t.shape)) for i in graph.inputs]
    for tensor in inputs:
        check_tensor(tensor)
    outputs = describe_ports(entry.outputs, [graph.tensors[index] for index in graph.outputs])
    return replace(
        first.plan,
        inputs=describe_ports(entry.inputs, inputs),
        # If the file does not say which axes of an output vary, any may.
        outputs=tuple(
            replace(port, dynamic_axes=port.dynamic_axes or tuple(range(len(port.shape))))
            for port in outputs
        ),
        placements=tuple(
            replace(each, reason=_LATER) if each.partition is None else each
            for each in first.plan.placements
        ),
        notes=(note, *first.plan.notes),
        signature=entry.signature,
        signature_inputs=entry.inputs.in_signature,
        signature_outputs=entry.outputs.in_signature,
    )
