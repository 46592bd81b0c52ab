"""More runs, objects and bytes than a narrow counter or a fixed table holds.

A vendor may run out of memory here. It may not give a wrong result.
"""

import resource
import time
from collections.abc import Callable, Iterator
from itertools import product

from splice.conformance import workloads
from splice.conformance.areas.bytecode import require_refusal_of_damage
from splice.conformance.areas.common import kinds, memory_kinds
from splice.conformance.host.buffers import kind_name
from splice.conformance.host.context import INPUT, Context
from splice.conformance.host.fixture import Fixture
from splice.conformance.host.guarded_memory import Placement
from splice.conformance.host.objects import Device
from splice.conformance.registry import check
from splice.conformance.results import BrokenRuleError, need, require
from splice.conformance.workloads import Workload
from splice.errors import VendorError
from splice.native.event import Event

_BEYOND_6_BITS, _BEYOND_8_BITS, _BEYOND_10_BITS, _BEYOND_16_BITS = 70, 300, 1100, 66_000
_PATIENCE = 12  # In seconds. A slow device stops short of a long count, but not of 300.


def _counting(fixture: Fixture, limit: int) -> Iterator[int]:
    deadline = time.monotonic() + fixture.rounds(_PATIENCE)
    for number in range(limit):
        if number >= _BEYOND_8_BITS and time.monotonic() > deadline:
            return
        yield number


def _quick_device(fixture: Fixture) -> tuple[Device, Workload]:
    """A device whose host allocates at full speed, and the smallest workload."""
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard, 1 << 14), hard))  # An event takes one.
    workload = fixture.any_workload(1, 1)
    for variant in range(3):
        fixture.expected(variant, workload)
    return fixture.open(fixture.instance(fixture.host(None))), workload


def _until_full(fixture: Fixture, limit: int, what: str, add: Callable[[int], object]) -> int:
    """Calls `add` until the count or the memory runs out. Returns how often it succeeded."""
    count = 0
    for count in _counting(fixture, limit):
        try:
            add(count)
        except VendorError as cause:
            require(cause.status == "out of memory", f"with {count} {what}, {cause}", "4.4")
            return count
    return count + 1


def _repeat(fixture: Fixture, run: Callable[[Context], object], what: str) -> str:
    device, workload = _quick_device(fixture)
    context = fixture.ready(workload, device)
    inputs = [{p: b for p, b in context.buffers().items() if p.kind == INPUT} for _ in range(3)]
    for variant, buffers in enumerate(inputs):
        context.feed(variant, buffers)
    number = 0
    for number in _counting(fixture, _BEYOND_16_BITS):
        try:
            context.attach(inputs[number % 3])
            run(context)
        except VendorError as cause:
            raise BrokenRuleError(f"in {what} {number + 1:,}, {cause}") from None
        if context.answer() != fixture.expected(number % 3, workload):
            raise BrokenRuleError(f"{what} {number + 1:,} of one context gives other results")
    return f"{number + 1:,} {what}s"


@check("7.4")
def many_runs(fixture: Fixture) -> str:
    """Gives the right results in each of 66,000 runs."""
    return _repeat(fixture, Context.invoke, "run")


@check("8.1")
def many_submissions(fixture: Fixture) -> str:
    """Gives the right results in each of 66,000 submissions."""
    fixture.need_async()

    def submit(context: Context) -> None:
        fixture.succeeds(context.submit())
        context.forget_submissions()

    return _repeat(fixture, submit, "submission")


@check("8.3")
def many_queued_submissions(fixture: Fixture) -> str:
    """Queues 1,100 submissions behind one event without waiting, and then runs each."""
    fixture.need_async()
    device, workload = _quick_device(fixture)
    context, gate, queued = fixture.ready(workload, device), Event.create(), []
    context.hold(gate)

    def submit(number: int) -> None:
        context.attach(buffers := context.buffers())
        context.feed(number % 3)
        fixture.note(f"{number} submissions in the queue")
        queued.append((context.submit(), buffers))

    count = _until_full(fixture, _BEYOND_10_BITS, "submissions in the queue", submit)
    gate.signal()
    for number, (events, buffers) in enumerate(queued):
        fixture.succeeds(events, "8.3")
        is_right = context.answer(buffers) == fixture.expected(number % 3, workload)
        require(is_right, f"submission {number + 1} of {count} in the queue gives other results")
    return f"{count:,} submissions"


@check("8.2")
def many_input_events(fixture: Fixture) -> None:
    """Heeds an event on any of 70 inputs."""
    fixture.need_async()
    failed = Event.create()
    failed.fail("the camera was unplugged")
    for executable in fixture.load_together([fixture.any_workload(1, 1)] * _BEYOND_6_BITS):
        context = executable.context().ready()
        context.feed()
        for port in context.ports_of(INPUT):
            context.hold(failed, port)
            status = fixture.outcome(context.submit(), "8.2")
            require(status != "ok", f"{port} failed, and the work did not")
            context.forget_submissions()


def _require_each(fixture: Fixture, contexts: list[Context], what: str) -> None:
    for number, context in enumerate(contexts):
        context.feed(number % 3)
    for context in contexts:
        context.invoke()
    for number, context in enumerate(contexts):
        is_right = context.answer() == fixture.expected(number % 3, context.workload)
        require(is_right, f"{what} {number + 1} of {len(contexts)} gives other results")


@check("6.4")
def many_objects(fixture: Fixture) -> str:
    """Keeps apart 1,100 contexts with their buffers, 300 executables and 40 device contexts."""
    device, workload = _quick_device(fixture)
    executable, listed = fixture.load(workload, device), kinds(fixture)
    work = [fixture.any_workload(1, side) for side in (1, 2, 3, 4, 5)]
    makers: dict[str, tuple[int, Callable[[int], Context]]] = {
        "context": (_BEYOND_10_BITS, lambda n: executable.context().ready(listed[n % len(listed)])),
        "executable": (_BEYOND_8_BITS, lambda n: fixture.ready(work[n % len(work)], device)),
        "device context": (40, lambda _: fixture.ready(workload, fixture.open(device.instance))),
        "instance": (20, lambda _: fixture.ready(workload, fixture.open())),
    }
    counts = []
    for what, (limit, make) in makers.items():
        contexts: list[Context] = []
        count = _until_full(fixture, limit, f"{what}s", lambda n: contexts.append(make(n)))  # noqa: B023
        _require_each(fixture, contexts, what)
        for context in contexts[::2]:
            context.close()
        _require_each(fixture, contexts[1::2], what)
        counts.append(f"{count:,} {what}s")
    return ", ".join(counts)


@check("4.3")
def objects_come_and_go(fixture: Fixture) -> None:
    """Never runs out of room for buffers, contexts or executables that come one after another."""
    device, workload = _quick_device(fixture)
    context, listed = fixture.load(workload, device).context(), kinds(fixture)
    buffers, what = context.buffers(), ""
    try:
        for number in _counting(fixture, _BEYOND_16_BITS):
            what = f"registration {number + 1:,}"
            buffers[context.ports[0]].unregister()
            buffers[context.ports[0]].register()
        for number in _counting(fixture, _BEYOND_10_BITS):
            what = f"executable {number + 1:,}"
            executable = fixture.load(workload, device)
            answer = executable.context().ready(listed[number % len(listed)]).run(number % 3)
            message = f"{what}, loaded after the others, gives other results"
            require(answer == fixture.expected(number % 3, workload), message)
            executable.discard()
    except VendorError as cause:
        raise BrokenRuleError(f"at {what}, with one alive, {cause}") from None
    context.attach(buffers)
    require(
        context.run() == fixture.expected(0, workload), "a much-used buffer gives other results"
    )


@check("7.4", local=True)
def far_offsets(fixture: Fixture) -> None:
    """Finds buffers that are 16 MiB, 2 GiB and 4 GiB from their handles, or refuses them."""
    for kind in memory_kinds(fixture):
        for offset in (1 << 24, 1 << 31, 1 << 32):
            where = f"{kind_name(kind)} at offset {offset:#x}"
            fixture.note(where)
            try:
                context = fixture.load().context().ready(kind, Placement(offset=offset + 4096))
            except VendorError as cause:
                require(cause.status in ("unsupported", "out of memory"), f"given {where}, {cause}")
                continue
            require(context.run() == fixture.expected(), f"its results differ in {where}")


def _far_damage(_fixture: Fixture, bytecode: bytes) -> Iterator[tuple[str, bytes]]:
    size = len(bytecode)
    for place in (size // 3, size // 2 + 1, size - size // 16, size - size // 5 - 3):
        # Several bytes, since one weight among millions may change no result.
        changed = bytes(byte ^ 0x55 for byte in bytecode[place : place + 64])
        yield (
            f"changed at byte {place} of {size}",
            bytecode[:place] + changed + bytecode[place + 64 :],
        )
    for lost in (1 << 16, 1 << 24):
        if lost < size:
            yield f"that lacks the last {lost} of its {size} bytes", bytecode[:-lost]


@check("5.7")
def long_bytecode(fixture: Fixture) -> None:
    """Finds damage anywhere in bytecode of 300 KB and of 17 MB."""
    need(fixture.compiles, "it loads no bytecode that it can compile")
    for size in (300_000, 17_000_000):
        offered = workloads.heavy(fixture.target.settings.seed, size)
        workload = next(fixture.claimed(offered), None)
        need(workload or size > 1 << 20, "it claims no operator that has weights")
        for executable in fixture.load_together([workload] if workload else []):
            executable.close()
            require_refusal_of_damage(fixture, executable.workload, _far_damage)


@check("5.1")
def executables_give_their_memory_back(fixture: Fixture) -> None:
    """Can load, one after another, executables that together exceed its memory budget."""
    budget = fixture.capabilities.memory_budget
    need(0 < budget <= 1 << 30, "it has no memory budget that the suite can use up")
    size = min(budget // 16, 1 << 23)
    offered = workloads.heavy(fixture.target.settings.seed, size)
    workload = fixture.first_claimed(offered, "it claims no operator that has weights")
    device = fixture.open(fixture.instance(fixture.host(None)))
    fixture.load_within_limits(workload, device).close()
    source = workload.view if fixture.capabilities.loads_graph_views else fixture.bytecode(workload)
    # In the second pass, each is unloaded only once its successor is loaded.
    for kept, number in product((0, 1), range(budget // size + 2)):
        try:
            device.load(workload, source)
        except VendorError as cause:
            raise BrokenRuleError(f"after {number} executables were unloaded, {cause}") from None
        if len(device.executables) > kept:
            device.executables[0].close()
