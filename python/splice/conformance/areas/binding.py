"""Replacing attached buffers, and changing their contents."""

from itertools import product

from splice.conformance import workloads
from splice.conformance.areas.common import claimed_operators, kinds, memory_kinds
from splice.conformance.host.buffers import is_device_kind, kind_name
from splice.conformance.host.context import INPUT, OUTPUT, UNWRITTEN, Context, Port
from splice.conformance.host.fixture import Fixture
from splice.conformance.host.guarded_memory import Placement
from splice.conformance.host.objects import Executable
from splice.conformance.registry import check
from splice.conformance.results import need, require
from splice.native._ffi import lib


@check("7.4")
def honours_offsets(fixture: Fixture) -> None:
    """Finds a buffer's bytes at its offset from its handle."""
    for kind in memory_kinds(fixture):
        context = fixture.load().context().ready(kind, Placement(offset=1 << 16))
        message = f"in {kind_name(kind)}, it does not use the bytes at a buffer's offset"
        require(context.run() == fixture.expected(), message)


@check("7.4")
def reads_what_is_there_now(fixture: Fixture) -> None:
    """Sees new contents in a buffer that stays attached."""
    for kind in kinds(fixture):
        context = fixture.load().context().ready(kind)
        for variant in (0, 1, 2, 0):
            message = f"in {kind_name(kind)}, a later run did not see its new inputs"
            require(context.run(variant) == fixture.expected(variant), message)


@check("7.4")
def uses_what_is_attached_now(fixture: Fixture) -> None:
    """Uses a buffer that replaces another, on each port in turn, and stops using the old one."""
    for kind in kinds(fixture):
        context = fixture.load().context().ready(kind)
        context.run()
        for variant, (port, new) in enumerate(context.buffers(kind).items(), 1):
            old = context.bound[port]
            context.attach({port: new})
            old.fill(UNWRITTEN)
            context.fill(OUTPUT, UNWRITTEN)
            answer = context.run(variant % 3)
            message = f"after {port} was given another buffer, it still used the old one"
            require(answer == fixture.expected(variant % 3), message)
            require(set(old.contents()) <= {UNWRITTEN}, message)


@check("7.4")
def takes_buffers_again(fixture: Fixture) -> None:
    """Lets buffers be detached, attached again, unregistered and registered again."""
    context = fixture.load().context()
    sets = [context.buffers(), context.buffers()]
    for turn in range(fixture.rounds(6)):
        context.attach(sets[turn % 2])
        message = "buffers that take turns give other results"
        require(context.run(turn % 3) == fixture.expected(turn % 3), message)
        context.detach()
        for buffer in sets[turn % 2].values() if turn % 3 == 2 else ():
            buffer.unregister()
            buffer.register()


@check("7.4")
def binds_in_any_order(fixture: Fixture) -> None:
    """Takes bindings in any order, and keeps the others when one port is detached."""
    executable = fixture.load()
    context = executable.context()
    context.attach(dict(reversed(executable.context().buffers().items())))
    message = "its results depend on the order in which buffers are attached"
    require(context.run() == fixture.expected(), message)
    for variant, (port, buffer) in enumerate(list(context.bound.items()), 1):
        fixture.driver.ask(f"Detach{port.kind}", context.pointer, port.index)
        context.attach({port: buffer})
        message = f"detaching and attaching {port} changed its results"
        require(context.run(variant % 3) == fixture.expected(variant % 3), message)


@check("7.10")
def updates_in_place_as_it_claims(fixture: Fixture) -> None:
    """Gives the same results when an input and an output share a buffer, if it allows that."""
    has_extension = fixture.driver.load_extension("splice.in_place/1", "SpliceInPlaceExtension")
    need(has_extension, "the vendor does not update buffers in place")
    seed = fixture.target.settings.seed
    offered = *workloads.caches(seed), *workloads.layers(seed, 1), *workloads.layers(seed, 3)
    for workload in fixture.claimed(offered):
        executable = fixture.load(workload)
        for kind in lib.SPLICE_BUFFER_HOST, *filter(is_device_kind, kinds(fixture)):
            _update_each_pair(executable, kind)
        executable.close()
    for executable in claimed_operators(fixture):
        _update_each_operator(executable.context())


def _update_each_pair(executable: Executable, kind: int) -> None:
    plain = executable.context().ready(kind)
    expected = plain.run()
    for source, result in _sharable(plain, kind):
        context = executable.context()
        buffers = context.buffers(kind)
        context.attach({**buffers, result: buffers[source]})
        message = f"{context.workload.name}: the results change when {result} overwrites {source}"
        require(context.run() == expected, message)


def _update_each_operator(context: Context) -> None:
    """Lets every operator of a batch overwrite one of its own inputs, all in the same run."""
    expected, graph = context.ready(lib.SPLICE_BUFFER_HOST).run(), context.workload.graph
    reads = {output: op.inputs for op in graph.operators for output in op.outputs}
    pairs = {s: r for s, r in _sharable(context) if s.tensor in reads[r.tensor or 0]}
    own, sources = dict(context.bound), {result: source for source, result in pairs.items()}
    context.attach({result: own[source] for result, source in sources.items()})
    context.reset()
    answers = zip(context.ports_of(OUTPUT), context.run(), expected, strict=True)
    for port, answer, right in answers:
        label = next(op.label for op in graph.operators if port.tensor in op.outputs)
        require(answer == right, f"{label}: the results change when it overwrites an input")
    context.attach(own)


def _sharable(context: Context, kind: int = lib.SPLICE_BUFFER_HOST) -> list[tuple[Port, Port]]:
    return [
        (source, result)
        for source, result in product(context.ports_of(INPUT), context.ports_of(OUTPUT))
        if (needs := context.requirements(source)) == context.requirements(result)
        and kind in needs.kinds
        and context.driver.ask("CanUpdateInPlace", context.pointer, source.index, result.index)
    ]
