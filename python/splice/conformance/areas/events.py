"""The async interface. The validation layer checks that each event is signalled exactly once."""

import os
import time

from splice.conformance import probes
from splice.conformance.host.context import INPUT, OUTPUT, UNWRITTEN, Context
from splice.conformance.host.rig import Rig
from splice.conformance.registry import check
from splice.conformance.results import require
from splice.native.event import Event

_MOMENT = 0.05  # Seconds: long enough for work that is going to start too soon to do so.


def _ready(rig: Rig) -> Context:
    rig.need_async()
    context = rig.ready()
    context.feed()
    return context


def _succeeds(rig: Rig, events: list[Event], rule: str = "8.1") -> None:
    status = rig.outcome(events, rule)
    require(status == "ok", f"a submission ended with '{status}'")


@check("8.1")
def signals_when_outputs_are_ready(rig: Rig) -> None:
    """Signals an output's event once that output is complete, and then leaves it alone."""
    rig.need_async()
    probe = rig.any_probe(3, probes.LARGE)
    context = rig.ready(probe)
    for turn in range(rig.rounds(4)):
        expected = rig.expected(turn % 2, probe)
        context.feed(turn % 2)
        context.fill(OUTPUT, UNWRITTEN)
        _succeeds(rig, context.submit())
        require(
            context.answer() == expected, "an event was signalled before its output was complete"
        )
    context.fill(OUTPUT, UNWRITTEN)
    before = context.answer()
    time.sleep(_MOMENT)
    require(context.answer() == before, "it wrote to an output after its event was signalled")


@check("8.2")
def waits_for_input_events(rig: Rig) -> None:
    """Reads an input only once its event has succeeded, even one that came from a descriptor."""
    context = _ready(rig)
    reader, writer = os.pipe()
    own, imported = Event.create(), Event.from_descriptor(reader)
    for variant, gate in enumerate((own, imported), 1):
        expected = rig.expected(variant)
        context.hold(gate)
        events = context.submit()
        time.sleep(_MOMENT)
        require(
            not any(e.done for e in events), "it finished before its input's event was signalled"
        )
        context.feed(variant)
        if gate is own:
            own.signal()
        else:
            os.write(writer, b"1")
        _succeeds(rig, events, "8.2")
        require(context.answer() == expected, "it read an input before its event was signalled")
    os.close(reader)
    os.close(writer)


@check("8.2")
def passes_on_a_failed_input(rig: Rig) -> None:
    """Fails a submission with the status of its input's event, and not the next one too."""
    context = _ready(rig)
    for is_early in (True, False):
        gate = Event.create()
        if is_early:
            gate.fail("the camera was unplugged", "unavailable")
        context.hold(gate)
        events = context.submit()
        gate.fail("the camera was unplugged", "unavailable")
        status = rig.outcome(events)
        require(status == "unavailable", f"an input was 'unavailable', and the work was '{status}'")
        _succeeds(rig, context.submit())
        require(context.answer() == rig.expected(), "a failed input changed the next submission")


@check("8.2")
def lets_an_input_event_be_replaced(rig: Rig) -> None:
    """Forgets an input's event when it is given another, or none."""
    context, failed, ready = _ready(rig), Event.create(), Event.create()
    failed.fail("the camera was unplugged")
    ready.signal()
    for replacement in (ready, None):
        context.hold(failed)
        context.hold(replacement)
        status = rig.outcome(context.submit(), "8.2")
        require(status == "ok", "an event that had been replaced failed the submission")


@check("7.4")
def captures_bindings(rig: Rig) -> None:
    """Uses the buffers that were attached when the work was submitted."""
    context, gate = _ready(rig), Event.create()
    expected = [rig.expected(0), rig.expected(1)]
    first, second = dict(context.bound), context.buffers()
    context.feed(1, second)
    context.hold(gate)
    events = context.submit()
    context.attach(second)
    events += context.submit()
    gate.signal()
    _succeeds(rig, events)
    answers = [context.answer(first), context.answer(second)]
    require(answers == expected, "work used buffers that were attached after it was submitted")


@check("8.3")
def runs_in_order(rig: Rig) -> None:
    """Holds a submission back behind an earlier one of the same context."""
    context, gate = _ready(rig), Event.create()
    expected, later = rig.expected(1), context.buffers()
    context.feed(1, later)
    context.hold(gate)
    first = context.submit()
    context.attach({port: later[port] for port in context.ports_of(INPUT)})
    second = context.submit()
    time.sleep(_MOMENT)
    message = "a submission overtook an earlier one of the same context"
    require(not all(event.done for event in second), message)
    gate.signal()
    _succeeds(rig, first + second)
    require(context.answer() == expected, message)


@check("8.3")
def cancels_without_waiting(rig: Rig) -> None:
    """Returns from Cancel at once, signals the events all the same, and then works again."""
    context, gate = _ready(rig), Event.create()
    rig.driver.ask("Cancel", context.pointer)  # There is nothing to cancel yet.
    _succeeds(rig, context.submit())
    context.hold(gate)
    submissions = [context.submit(), context.submit()]
    rig.driver.ask("Cancel", context.pointer)
    gate.signal()
    for events in submissions:
        status = rig.outcome(events, "8.3")
        require(status in ("ok", "cancelled"), f"cancelled work ended with '{status}'")
    context.feed(1)
    _succeeds(rig, context.submit(), "8.3")
    require(context.answer() == rig.expected(1), "Cancel changed a later submission's results")


@check("8.6")
def feeds_its_own_events(rig: Rig) -> None:
    """Lets one context's output event start another's work."""
    first, gate = _ready(rig), Event.create()
    contexts = [first, *(first.executable.context().ready() for _ in range(2))]
    waited, events = gate, []
    for context in contexts:
        context.feed()
        context.hold(waited)
        events += context.submit()
        waited = events[-1]
    time.sleep(_MOMENT)
    with rig.trace.call(rig.target.id, "a callback of Signal"):
        gate.signal()
    _succeeds(rig, events, "8.6")
    require(contexts[-1].answer() == rig.expected(), "work that followed other work is wrong")
