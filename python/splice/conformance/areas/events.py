"""Input and output events. The validation layer checks that each is signalled exactly once."""

import os
import threading
import time
from functools import partial
from itertools import product

from splice.conformance import workloads
from splice.conformance.areas.common import GRACE_PERIOD, kinds, memory_kinds
from splice.conformance.host.buffers import HostBuffer
from splice.conformance.host.context import INPUT, OUTPUT, STATE, UNWRITTEN, Answer, Context, Port
from splice.conformance.host.fault_injector import FaultInjector
from splice.conformance.host.fixture import Fixture, status_of
from splice.conformance.registry import check
from splice.conformance.results import require
from splice.native.event import Event


def ready_to_submit(fixture: Fixture) -> Context:
    fixture.need_async()
    context = fixture.ready()
    context.feed()
    return context


@check("8.1")
def signals_when_outputs_are_ready(fixture: Fixture) -> None:
    """Signals an output's event once that output is complete, and never writes to it afterwards."""
    fixture.need_async()
    workload = fixture.wide_workload(workloads.LARGE)
    context = fixture.ready(workload)
    for turn in range(fixture.rounds(4)):
        expected = fixture.expected(turn % 2, workload)
        context.feed(turn % 2)
        context.fill(OUTPUT, UNWRITTEN)
        fixture.succeeds(context.submit())
        require(
            context.answer() == expected, "an event was signalled before its output was complete"
        )
    context.fill(OUTPUT, UNWRITTEN)
    before = context.answer()
    time.sleep(GRACE_PERIOD)
    require(context.answer() == before, "it wrote to an output after its event was signalled")


@check("8.1", local=True)
def has_finished_when_it_signals(fixture: Fixture) -> None:
    """Has written an output when its event is signalled, and touches nothing once all are."""
    fixture.need_async()
    # In the last two, work goes on after an output is written.
    branched = fixture.claimed(workloads.branched(fixture.target.settings.seed, workloads.LARGE))
    offered = fixture.wide_workload(workloads.LARGE), next(branched, None), fixture.stateful
    for workload in filter(None, offered):
        executables = list(fixture.load_together([workload]))
        for executable, kind in product(executables, memory_kinds(fixture)):
            context = executable.context().ready(kind)
            expected = context.run()
            for cancels in (False, True, False):
                context.reset()
                _watch_signals(fixture, context, None if cancels else expected)


def _watch_signals(fixture: Fixture, context: Context, expected: Answer | None) -> None:
    """Looks at the buffers from the events' callbacks. With no `expected`, it cancels."""
    context.feed()
    context.fill(OUTPUT, UNWRITTEN)
    own = {port: each for port, each in context.bound.items() if isinstance(each, HostBuffer)}
    outputs, seen, gate = context.ports_of(OUTPUT), dict[Port, bytes](), Event.create()
    all_seen = threading.Event()

    def look(port: Port, _failure: object) -> None:
        seen[port] = own[port].read(context.tensor(port)).tobytes() if port in own else b""
        if port in own:
            own[port].fill(_mark(port))  # The application may now reuse it.
        if len(seen) == len(outputs):
            for each, buffer in own.items():
                buffer.fill(_mark(each))
            all_seen.set()

    context.hold(gate)
    events = context.submit()
    for port, event in zip(outputs, events, strict=True):
        event.notify(partial(look, port))
    gate.signal()
    if expected is None:
        time.sleep(0.0005)  # Let it begin.
        context.cancel()
    fixture.outcome(events)
    all_seen.wait(fixture.target.timeout)
    time.sleep(GRACE_PERIOD)
    for port, right in zip(outputs, expected or (), strict=False):
        message = f"{port} was signalled before it was ready, or is computed from one that was"
        require(port not in own or seen[port] == right, message)
    for port, buffer in own.items():
        message = f"it wrote to {port} after every event was signalled"
        require(buffer.contents().count(_mark(port)) == buffer.needs.size, message)


def _mark(port: Port) -> int:
    """It differs by the kind of port, so that a late copy from an output to a state shows."""
    return {INPUT: 0x11, OUTPUT: 0x22, STATE: 0x33}.get(port.kind, 0x44)


@check("8.2")
def waits_for_each_input(fixture: Fixture) -> None:
    """Waits for an event on any one input, in each kind of buffer, and passes on its failure."""
    fixture.need_async()
    for kind in kinds(fixture):
        context = fixture.load().context().ready(kind)
        done = Event.create()
        done.signal()
        for port, others in product(context.ports_of(INPUT), (None, done)):
            gate, broken = Event.create(), Event.create()
            context.feed(0)
            context.bound[port].fill(0)
            context.hold(others)
            context.hold(gate, port)
            events = context.submit()
            time.sleep(GRACE_PERIOD / 5)
            context.bound[port].write(context.tensor(port), context.workload.values[port.index])
            gate.signal()
            fixture.succeeds(events, "8.2")
            message = f"it read {port} before its event was signalled"
            require(context.answer() == fixture.expected(), message)
            context.hold(others)
            context.hold(broken, port)
            events = context.submit()
            broken.fail("the camera was unplugged", "unavailable")
            statuses = {fixture.outcome([event]) for event in events}
            require("unavailable" in statuses, f"{port} failed, and the work did not")


@check("8.2")
def waits_for_input_events(fixture: Fixture) -> None:
    """Reads an input only once its event has succeeded, even one that came from a descriptor."""
    context = ready_to_submit(fixture)
    reader, writer = os.pipe()
    own, imported = Event.create(), Event.from_descriptor(reader)
    for variant, gate in enumerate((own, imported), 1):
        expected = fixture.expected(variant)
        context.hold(gate)
        events = context.submit()
        time.sleep(GRACE_PERIOD)
        require(
            not any(e.done for e in events), "it finished before its input's event was signalled"
        )
        context.feed(variant)
        if gate is own:
            own.signal()
        else:
            os.write(writer, b"1")
        fixture.succeeds(events, "8.2")
        require(context.answer() == expected, "it read an input before its event was signalled")
    os.close(reader)
    os.close(writer)


@check("8.2")
def passes_on_a_failed_input(fixture: Fixture) -> None:
    """Fails a submission with the status of its failed input event. The next one still succeeds."""
    context = ready_to_submit(fixture)
    for is_early, cause in product((True, False), ("unavailable", "timed out", "cancelled")):
        gate = Event.create()
        if is_early:
            gate.fail("the camera was unplugged", cause)
        context.hold(gate)
        events, queued = context.submit(), context.submit()
        gate.fail("the camera was unplugged", cause)
        for status in (fixture.outcome([event]) for event in events):
            require(status == cause, f"an input was '{cause}', and an output was '{status}'")
        fixture.succeeds(queued)
        require(
            context.answer() == fixture.expected(), "a failed input changed the next submission"
        )


@check("8.2")
def lets_an_input_event_be_replaced(fixture: Fixture) -> None:
    """Drops an input's event when the host replaces or clears it."""
    context, failed, ready = ready_to_submit(fixture), Event.create(), Event.create()
    failed.fail("the camera was unplugged")
    ready.signal()
    for replacement in (ready, None):
        context.hold(failed)
        context.hold(replacement)
        status = fixture.outcome(context.submit(), "8.2")
        require(status == "ok", "an event that had been replaced failed the submission")


@check("4.3", local=True)
def keeps_input_events_if_submitting_fails(fixture: Fixture) -> None:
    """Still waits for an input's event when a submission that failed is made again."""
    fixture.need_async()
    expected, host, gate = fixture.expected(), fixture.host(), Event.create()
    host.count_services()
    context = fixture.ready(device=fixture.open(fixture.instance(host)))
    context.hold(gate)
    status_of(lambda: context.submit(must_understand=1 << 30))
    unwatched, fixture.driver.around = fixture.driver.around, FaultInjector(host)
    events = context.submit()
    fixture.driver.around = unwatched
    time.sleep(GRACE_PERIOD)
    require(
        not any(event.done for event in events), "InvokeAsync failed, and lost an input's event"
    )
    context.feed()
    gate.signal()
    fixture.succeeds(events)
    require(context.answer() == expected, "InvokeAsync failed, and changed the next submission")


@check("7.4")
def captures_bindings(fixture: Fixture) -> None:
    """Uses the buffers that were attached when the work was submitted."""
    context, gate = ready_to_submit(fixture), Event.create()
    expected = [fixture.expected(0), fixture.expected(1)]
    first, second = dict(context.bound), context.buffers()
    context.feed(1, second)
    context.hold(gate)
    events = context.submit()
    context.attach(second)
    events += context.submit()
    context.detach()
    gate.signal()
    fixture.succeeds(events)
    answers = [context.answer(first), context.answer(second)]
    require(answers == expected, "work used buffers that were attached after it was submitted")


@check("8.3")
def runs_in_order(fixture: Fixture) -> None:
    """Runs the submissions of one context in order."""
    context, gate = ready_to_submit(fixture), Event.create()
    expected, later = fixture.expected(1), context.buffers()
    context.feed(1, later)
    context.hold(gate)
    first = context.submit()
    context.attach({port: later[port] for port in context.ports_of(INPUT)})
    second = context.submit(priority=9)
    time.sleep(GRACE_PERIOD)
    message = "a submission overtook an earlier one of the same context"
    require(not all(event.done for event in second), message)
    gate.signal()
    fixture.succeeds(first + second)
    require(context.answer() == expected, message)


@check("8.3")
def cancels_without_waiting(fixture: Fixture) -> None:
    """Returns from Cancel at once, still signals the events, and works afterwards."""
    context, gate = ready_to_submit(fixture), Event.create()
    context.cancel()  # There is nothing to cancel yet.
    fixture.succeeds(context.submit())
    context.hold(gate)
    submissions = [context.submit(), context.submit()]
    time.sleep(GRACE_PERIOD)
    context.cancel()
    context.cancel()
    for events in submissions:  # The gate is never signalled.
        status = fixture.outcome(events, "8.3")
        require(status == "cancelled", f"cancelled work ended with '{status}'")
    context.feed(1)
    fixture.succeeds(context.submit(), "8.3")
    require(context.answer() == fixture.expected(1), "Cancel changed a later submission's results")


@check("8.6")
def feeds_its_own_events(fixture: Fixture) -> None:
    """Lets one context's output event start another's work."""
    first, gate = ready_to_submit(fixture), Event.create()
    contexts = [first, *(first.executable.context().ready() for _ in range(2))]
    waited, events = gate, []
    for context in contexts:
        context.feed()
        context.hold(waited)
        events += context.submit()
        waited = events[-1]
    time.sleep(GRACE_PERIOD)
    with fixture.trace.call(fixture.target.id, "a callback of Signal"):
        gate.signal()
    fixture.succeeds(events, "8.6")
    require(contexts[-1].answer() == fixture.expected(), "work that followed other work is wrong")
