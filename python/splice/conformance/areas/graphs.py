"""The graph interface."""

from dataclasses import replace
from functools import partial

from splice.conformance import probes
from splice.conformance.areas.common import kinds, refuses
from splice.conformance.host.context import OUTPUT, Answer
from splice.conformance.host.objects import Device, Executable
from splice.conformance.host.rig import Rig
from splice.conformance.probes import Probe
from splice.conformance.registry import check
from splice.conformance.results import NotApplicableError, need, require
from splice.errors import VendorError


def _row(rig: Rig, depth: int) -> Probe:
    need(rig.capabilities.chains, "the device does not chain")
    offered = probes.layers(rig.target.settings.seed, depth)
    return rig.first_claimed(offered, "it claims no layer that the suite can chain")


def chained(rig: Rig, device: Device, depth: int = 2) -> Executable | None:
    """A chain with a node for each layer of a row, or None if the vendor declines it."""
    probe = _row(rig, depth)
    parts = [rig.load(piece, device) for piece in probe.pieces()]
    try:
        return device.chain(probe, parts, probe.view)
    except VendorError as cause:
        if cause.status == "unsupported":
            return None
        raise


def _one_by_one(rig: Rig, probe: Probe, variant: int) -> Answer:
    values = dict(zip(probe.graph.inputs, probe.inputs(variant), strict=True))
    for op, piece in zip(probe.graph.operators, probe.pieces(), strict=True):
        context = rig.ready(replace(piece, values=[values[i] for i in op.inputs if i in values]))
        context.run()
        for index, port in zip(op.outputs, context.ports_of(OUTPUT), strict=True):
            values[index] = context.bound[port].read(context.tensor(port))
    return [values[index].tobytes() for index in probe.graph.outputs]


@check("8.10")
def chains_equal_their_nodes(rig: Rig) -> None:
    """Gives from a chain what its nodes give one by one."""
    chains = [chain for depth in (2, 4) if (chain := chained(rig, rig.device, depth))]
    if not chains:
        raise NotApplicableError("it declines the suite's chains")
    for chain in chains:
        expected = [_one_by_one(rig, chain.probe, variant) for variant in (0, 1)]
        count = len(chain.probe.graph.operators)
        for kind in kinds(rig):
            context = chain.context().ready(kind)
            answers = [context.run(variant) for variant in (0, 1)]
            require(
                answers == expected, f"a chain of {count} differs from its nodes run one by one"
            )
            context.require_guards("7.6")


@check("8.10")
def checks_each_edge(rig: Rig) -> None:
    """Refuses a chain with an edge that is not the size of the ports that it joins."""
    probe = _row(rig, 2)
    parts, graph = [rig.load(piece) for piece in probe.pieces()], probe.graph
    for index in (graph.inputs[0], graph.operators[0].outputs[0], graph.outputs[0]):
        tensors = list(graph.tensors)
        tensors[index] = replace(tensors[index], shape=(1, 1, 1, 1))
        view = Probe(probe.name, replace(graph, tensors=tuple(tensors)), ()).view
        attempt = partial(rig.device.chain, probe, parts, view)
        refuses("ChainCreate, given too small an edge,", attempt, "invalid argument", "unsupported")


@check("1.5", local=True)
def refuses_unknown_bits(rig: Rig) -> None:
    """Refuses a chain that has a must_understand bit which it does not know."""
    probe = _row(rig, 2)
    parts = [rig.load(piece) for piece in probe.pieces()]
    attempt = partial(rig.device.chain, probe, parts, probe.view, must_understand=1 << 30)
    refuses("ChainCreate, with an unknown bit,", attempt, "unsupported")
