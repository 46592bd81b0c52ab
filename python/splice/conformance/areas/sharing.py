"""Buffers that serve several ports or contexts, that share a handle, or that reuse an address."""

from dataclasses import replace

from splice.conformance import workloads
from splice.conformance.areas.common import kinds, memory_kinds
from splice.conformance.host.buffers import Buffer, HostBuffer, kind_name
from splice.conformance.host.context import INPUT, OUTPUT, SCRATCH, UNWRITTEN, Context, Port
from splice.conformance.host.fixture import Fixture
from splice.conformance.host.guarded_memory import ROOMY, GuardedMemory
from splice.conformance.registry import check
from splice.conformance.results import need, require
from splice.native.buffer import HOST_KIND, SHARED_MEMORY_KIND

_ARENA_SIZE = 1 << 22


@check("7.4")
def one_buffer_serves_several_inputs(fixture: Fixture) -> None:
    """Takes one buffer on two inputs, and goes on using it when one of them gets another."""
    one = fixture.any_workload(1)
    twice, count = workloads.joined([one, one]), len(one.graph.inputs)
    for kind in kinds(fixture):
        context = fixture.load_within_limits(twice).context().ready(kind)
        inputs, own = context.ports_of(INPUT), dict(context.bound)
        context.attach(
            {later: own[first] for first, later in zip(inputs, inputs[count:], strict=False)}
        )
        message = f"in {kind_name(kind)}, its results differ when two inputs share a buffer"
        require(context.run() == 2 * fixture.expected(0, one), message)
        context.attach(
            {first: own[later] for first, later in zip(inputs, inputs[count:], strict=False)}
        )
        require(context.run(1) == 2 * fixture.expected(1, one), message)


@check("7.4")
def one_buffer_serves_several_contexts(fixture: Fixture) -> None:
    """Lets contexts and executables share inputs and scratch, and part with them in any order."""
    for kind in kinds(fixture):
        first = fixture.load().context().ready(kind)
        others = [each.context().ready(kind) for each in (first.executable, fixture.load())]
        for context in others:
            context.attach({p: b for p, b in first.bound.items() if p.kind in (INPUT, SCRATCH)})
        contexts = [first, *others]
        for variant in range(3):
            contexts[0].feed(variant)
            for context in contexts:
                context.invoke()
                message = f"in {kind_name(kind)}, contexts that share their inputs disagree"
                require(context.answer() == fixture.expected(variant), message)
            contexts.pop(0).close()


@check("7.4")
def outputs_become_inputs(fixture: Fixture) -> None:
    """Reads as an input what it wrote as an output, with no lock between the two."""
    workload = fixture.any_workload(1)
    ends = [
        workload.graph.tensors[each[0]] for each in (workload.graph.inputs, workload.graph.outputs)
    ]
    need((ends[0].shape, ends[0].type) == (ends[1].shape, ends[1].type), "its layer changes shape")
    values = list(workload.values)
    for _ in range(3):
        context = fixture.ready(replace(workload, values=values))
        expected, values = context.run(), [context.outputs()[0], *values[1:]]
    for kind in kinds(fixture):
        context = fixture.load(workload).context().ready(kind)
        source, result = context.ports_of(INPUT)[0], context.ports_of(OUTPUT)[0]
        need(context.requirements(source) == context.requirements(result), "its ports differ")
        context.feed()
        for turn in range(3):
            if turn:
                context.attach({source: context.bound[result], result: context.bound[source]})
            context.invoke()
        message = f"in {kind_name(kind)}, an output that becomes an input gives other results"
        require(context.answer() == expected, message)


def _slices(context: Context, kind: int) -> dict[Port, Buffer]:
    """Buffers that lie end to end in one allocation, last port first, as in a host's arena."""
    own = context.buffers(kind)
    ports = [port for port in context.ports[::-1] if own[port].info["kind"] == kind]
    starts, end = {}, 0
    for port in ports:
        starts[port] = end + -end % own[port].needs.alignment
        end = starts[port] + own[port].needs.size
    alignment = max(own[port].needs.alignment for port in ports)
    arena = GuardedMemory(end, alignment, shared=kind == SHARED_MEMORY_KIND)
    device = context.device
    for port in ports:
        own[port] = device.register(HostBuffer(device, own[port].needs, arena, starts[port]))
    return own


@check("7.4")
def buffers_share_a_handle(fixture: Fixture) -> None:
    """Takes slices of one allocation, and keeps each when others are unregistered."""
    for kind in memory_kinds(fixture):
        context = fixture.load().context()
        buffers = _slices(context, kind)
        context.attach(buffers)
        message = f"its results differ in slices of one block of {kind_name(kind)}"
        require(context.run() == fixture.expected(), message)
        for variant, (port, old) in enumerate(buffers.items(), 1):
            if isinstance(old, HostBuffer):
                again = HostBuffer(fixture.device, old.needs, old.pages, old.start)
                context.attach({port: fixture.device.register(again)})
                old.close()
            message = f"unregistering {kind_name(kind)} spoilt another registration of it"
            require(context.run(variant % 3) == fixture.expected(variant % 3), message)


@check("7.4", local=True)
def handles_are_reused(fixture: Fixture) -> None:
    """Takes a new buffer that has the address or the descriptor of one that was unregistered."""
    sizes = [fixture.any_workload(1, side) for side in (3, 3, workloads.LARGE, workloads.SMALL)]
    expected = [fixture.expected(variant, each) for variant, each in enumerate(sizes)]
    for kind in memory_kinds(fixture):
        # Host memory comes from the same block each time. Descriptors are simply reused.
        arena = GuardedMemory(_ARENA_SIZE, 4096, ROOMY)
        for variant, workload in enumerate(sizes):
            context = fixture.load(workload).context()
            buffers = {
                port: _at_usual_handle(context, port, kind, arena) for port in context.ports[::-1]
            }
            context.attach(buffers)
            context.fill(OUTPUT, UNWRITTEN)
            message = f"it still uses the {kind_name(kind)} that a handle used to name"
            require(context.run(variant) == expected[variant], message)
            context.executable.discard()


def _at_usual_handle(context: Context, port: Port, kind: int, arena: GuardedMemory) -> Buffer:
    needs, share = context.requirements(port), _ARENA_SIZE // 8
    start = share * context.ports.index(port)
    if kind == HOST_KIND and kind in needs.kinds and needs.size <= share and start < _ARENA_SIZE:
        return context.device.register(HostBuffer(context.device, needs, arena, start))
    return context.device.buffer(needs, kind=kind, placement=ROOMY)
