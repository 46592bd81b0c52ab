"""The graph interface."""

from dataclasses import replace
from functools import partial
from itertools import islice, product

from splice.conformance import workloads
from splice.conformance.areas.common import kinds, refuses, together
from splice.conformance.host.context import OUTPUT, Answer, Context
from splice.conformance.host.fixture import Fixture, status_of
from splice.conformance.host.objects import Device, Executable
from splice.conformance.registry import check
from splice.conformance.results import NotApplicableError, need, require
from splice.conformance.workloads import Workload
from splice.errors import VendorError


def _row(fixture: Fixture, depth: int) -> Workload:
    need(fixture.capabilities.chains, "the device does not chain")
    offered = workloads.layers(fixture.target.settings.seed, depth)
    return fixture.first_claimed(offered, "it claims no layer that the suite can chain")


def chained(fixture: Fixture, device: Device, depth: int = 2) -> Executable | None:
    """Chains `depth` layers, one to a node. Returns None if the vendor declines the chain."""
    return _chain_of(fixture, device, _row(fixture, depth))


def _chain_of(fixture: Fixture, device: Device, workload: Workload) -> Executable | None:
    parts = [fixture.load(piece, device) for piece in workload.pieces()]
    try:
        return device.chain(workload, parts, workload.view)
    except VendorError as cause:
        if cause.status == "unsupported":
            return None
        raise


def _one_by_one(fixture: Fixture, workload: Workload, variant: int) -> Answer:
    values = dict(zip(workload.graph.inputs, workload.inputs(variant), strict=True))
    for op, piece in zip(workload.graph.operators, workload.pieces(), strict=True):
        context = fixture.ready(
            replace(piece, values=[values[i] for i in op.inputs if i in values])
        )
        context.run()
        for index, port in zip(op.outputs, context.ports_of(OUTPUT), strict=True):
            values[index] = context.bound[port].read(context.tensor(port))
    return [values[index].tobytes() for index in workload.graph.outputs]


@check("8.10")
def chains_equal_their_nodes(fixture: Fixture) -> None:
    """Gives the same results from a chain as from running its nodes one by one."""
    rows = [_row(fixture, depth) for depth in (2, 4, 40)]
    branched = islice(fixture.claimed(workloads.branched(fixture.target.settings.seed)), 1)
    chains = [c for each in (*rows, *branched) if (c := _chain_of(fixture, fixture.device, each))]
    if not chains:
        raise NotApplicableError("it declines the suite's chains")
    for chain in chains:
        expected = [_one_by_one(fixture, chain.workload, variant) for variant in (0, 1)]
        count = len(chain.workload.graph.operators)
        for kind in kinds(fixture):
            context = chain.context().ready(kind)
            answers = [context.run(variant) for variant in (0, 1)]
            require(
                answers == expected, f"a chain of {count} differs from its nodes run one by one"
            )
            context.require_guards("7.6")
        first, second = chain.context().ready(), chain.context().ready()
        together(
            *(
                partial(_require_answer, context, variant, expected[variant])
                for variant, context in enumerate((first, second))
            )
        )
    parts = [each for each in fixture.device.executables if each not in chains]
    for chain in chains:
        chain.close()
    for part in parts[:2]:
        status = status_of(part.context().ready().invoke)
        require(status == "ok", f"once its chain is unloaded, a node gives '{status}'")


def _require_answer(context: Context, variant: int, expected: Answer) -> None:
    for _ in range(5):
        message = "two contexts of a chain change each other's results"
        require(context.run(variant) == expected, message, "6.4")


@check("8.10")
def chains_keep_state(fixture: Fixture) -> None:
    """Starts each node's state at its initial value, carries it between runs, and resets it."""
    need(fixture.capabilities.chains, "the device does not chain")
    if (node := fixture.stateful) is None:
        raise NotApplicableError("it claims no operator with state")
    whole, part = workloads.joined([node, node]), fixture.load(node)
    first, second = zip(
        *(
            (ports[: len(ports) // 2], ports[len(ports) // 2 :])
            for ports in (whole.graph.inputs, whole.graph.outputs, whole.graph.states)
        ),
        strict=True,
    )
    try:
        chain = fixture.device.chain(whole, [part, part], whole.view, [first, second])
    except VendorError as cause:
        need(cause.status != "unsupported", "it declines chains with state")
        raise
    alone, context = part.context().ready(), chain.context().ready()
    for _ in range(2):
        for variant in range(3):
            message = "a chain with state differs from its nodes run one by one"
            require(context.run(variant) == 2 * alone.run(variant), message)
        alone.reset()
        context.reset()


@check("8.10")
def checks_each_edge(fixture: Fixture) -> None:
    """Refuses a chain with an edge whose size differs from that of the ports that it joins."""
    workload = _row(fixture, 2)
    parts, graph = [fixture.load(piece) for piece in workload.pieces()], workload.graph
    edges = *graph.inputs, graph.operators[0].outputs[0], graph.outputs[0]
    for index, shape in product(edges, [(1, 1, 1, 1), (2, 99, 99, 9)]):
        tensors = list(graph.tensors)
        tensors[index] = replace(tensors[index], shape=shape)
        view = Workload(workload.name, replace(graph, tensors=tuple(tensors)), ()).view
        attempt = partial(fixture.device.chain, workload, parts, view)
        refuses(
            "ChainCreate, given an edge of the wrong size,",
            attempt,
            "invalid argument",
            "unsupported",
        )


@check("1.5", local=True)
def refuses_unknown_bits(fixture: Fixture) -> None:
    """Refuses a chain that has a must_understand bit which it does not know."""
    workload = _row(fixture, 2)
    parts = [fixture.load(piece) for piece in workload.pieces()]
    attempt = partial(fixture.device.chain, workload, parts, workload.view, must_understand=1 << 30)
    refuses("ChainCreate, with an unknown bit,", attempt, "unsupported")
