"""Submissions in company: of other contexts, of callbacks and of signals."""

import signal
import threading
import time
from collections.abc import Callable
from functools import partial

from splice.conformance import workloads
from splice.conformance.areas.common import GRACE_PERIOD, exercise, together
from splice.conformance.areas.events import ready_to_submit
from splice.conformance.host.context import INPUT, Context
from splice.conformance.host.fixture import Fixture
from splice.conformance.registry import check
from splice.conformance.results import need, require
from splice.native._ffi import lib
from splice.native.event import Event
from splice.native.handle import create

_WAITING = 40  # More contexts than a pool has threads.


def _neighbours(fixture: Fixture, context: Context) -> list[Context]:
    """Contexts of the same executable, of another, and of another device context."""
    elsewhere = fixture.open(fixture.device.instance)
    others = [
        context.executable.context().ready(),
        fixture.ready(),
        fixture.ready(device=elsewhere),
    ]
    for other in others:
        other.feed()
    return others


@check("8.6")
def waiting_holds_up_nothing_else(fixture: Fixture) -> None:
    """Runs other contexts, and creates and destroys objects, while work waits for an event."""
    first, gate, expected = ready_to_submit(fixture), Event.create(), fixture.expected()
    waiting = [first, *(first.executable.context().ready() for _ in range(_WAITING))]
    events = []
    for context in waiting:
        context.feed()
        context.hold(gate)
        events += context.submit()
    time.sleep(GRACE_PERIOD)
    fixture.note("other work that waits for an event")
    for other in _neighbours(fixture, first):
        fixture.succeeds(other.submit(), "8.6")
        require(other.run() == expected, "work that waits changed another context's results")
        buffers = list(other.bound.values())
        other.close()
        for buffer in buffers:
            buffer.close()
    fixture.load().close()
    gate.signal()
    fixture.succeeds(events)
    message = "contexts that waited for one event give other results"
    require(all(context.answer() == expected for context in waiting), message)


@check("8.3")
def cancelling_spares_other_work(fixture: Fixture) -> None:
    """Cancels only the submissions that one context has already made."""
    context, gate, expected = ready_to_submit(fixture), Event.create(), fixture.expected()
    others, spared = _neighbours(fixture, context), []
    context.hold(gate)
    cancelled = context.submit()
    for other in others:
        other.hold(gate)
        spared.append(other.submit())
    time.sleep(GRACE_PERIOD)
    context.cancel()
    context.hold(gate)
    spared.append(context.submit())
    fixture.outcome(cancelled, "8.3")
    gate.signal()
    for each, events in zip([*others, context], spared, strict=True):
        whose = "a later submission" if each is context else "another context's submission"
        status = fixture.outcome(events, "8.3")
        require(
            status == "ok" and each.answer() == expected, f"after Cancel, {whose} was '{status}'"
        )
    context.cancel()
    require(context.run(1) == fixture.expected(1), "Cancel changed a later Invoke")


@check("8.3")
def cancelling_spares_the_next_submission(fixture: Fixture) -> None:
    """Runs a submission that is made while cancelled work is still winding down."""
    fixture.need_async()
    workload = fixture.wide_workload(2 * workloads.LARGE)
    expected, context = fixture.expected(0, workload), fixture.ready(workload)
    context.feed()
    for _ in range(fixture.rounds(5)):
        cancelled = context.submit() + context.submit()
        time.sleep(0.0005)  # Let it begin.
        context.cancel()
        status = fixture.outcome(context.submit(), "8.3")
        fixture.outcome(cancelled, "8.3")
        is_right = status == "ok" and context.answer() == expected
        require(is_right, f"a submission just after Cancel was '{status}'")


@check("8.3")
def keeps_a_long_queue_in_order(fixture: Fixture) -> None:
    """Runs many submissions in order, whatever their priorities and whenever their inputs come."""
    context = ready_to_submit(fixture)
    expected = [fixture.expected(variant) for variant in range(3)]
    gates, ended, submissions = [Event.create() for _ in range(12)], list[int](), []
    for number, gate in enumerate(gates):
        context.attach(buffers := context.buffers())
        context.feed(number % 3)
        context.hold(gate)
        submissions.append((context.submit(priority=number % 5 - 2), buffers))
        submissions[-1][0][0].notify(partial(lambda own, _failure: ended.append(own), number))
    for gate in reversed(gates[1:]):
        gate.signal()
    time.sleep(GRACE_PERIOD)
    require(not ended, f"submission {ended[:1]} overtook an earlier one of the same context")
    gates[0].signal()
    for number, (events, buffers) in enumerate(submissions):
        fixture.succeeds(events)
        require(context.answer(buffers) == expected[number % 3], "a queued submission is wrong")
    # A proxy learns of each event separately.
    require(ended == sorted(ended) or fixture.target.is_remote, f"they ended in the order {ended}")


def _calls_back(
    fixture: Fixture, event: Event, other: Context, trigger: Callable[[], object]
) -> None:
    """Has the event's callback submit work on another context, as a pipeline does."""
    done, submitted = threading.Event(), list[Event]()

    def callback(_failure: object) -> None:
        other.cancel()
        other.hold(None)
        submitted.extend(other.submit())
        done.set()

    event.notify(callback)
    fixture.note("a call from an event's callback")
    trigger()
    require(done.wait(fixture.target.timeout), "a call from an event's callback never returned")
    fixture.succeeds(submitted, "8.6")


@check("8.6", local=True)
def holds_no_lock_in_callbacks(fixture: Fixture) -> None:
    """Can be called from the callbacks that signalling or releasing an event runs."""
    context = ready_to_submit(fixture)
    other = _neighbours(fixture, context)[0]
    endings: list[Callable[[Event], None]] = [
        Event.signal,
        lambda gate: gate.fail("the camera was unplugged"),
        lambda _gate: context.cancel(),
    ]
    for ending in endings:
        gate = Event.create()
        context.hold(gate)
        events = context.submit()
        _calls_back(fixture, events[-1], other, partial(ending, gate))
        fixture.outcome(events)
    gate = Event.create()
    context.hold(gate)
    _calls_back(fixture, context.submit()[-1], context, gate.signal)

    # The vendor's reference to this event is the last, so its Release runs the callback.
    orphan = Event(create(lib.SpliceEventCreate, "SpliceEvent", fixture.environment.pointer))
    context.hold(orphan, context.ports_of(INPUT)[0])

    def release() -> None:
        orphan.close()
        context.hold(None)

    _calls_back(fixture, orphan, other, release)


@check("3.4")
def submits_from_several_threads(fixture: Fixture) -> None:
    """Takes submissions and Invoke on different contexts at the same time."""
    fixture.need_async()
    workload = fixture.wide_workload(workloads.LARGE)
    expected = [fixture.expected(variant, workload) for variant in range(3)]
    executable = fixture.load(workload)

    def repeat(variant: int, context: Context) -> None:
        for turn in range(fixture.rounds(8)):
            context.feed((variant + turn) % 3)
            if variant:
                fixture.succeeds(context.submit())
            else:
                context.invoke()
            message = "submissions of different contexts change each other's results"
            require(context.answer() == expected[(variant + turn) % 3], message)

    together(*(partial(repeat, variant, executable.context().ready()) for variant in range(3)))


@check("3.4", local=True)
def survives_signals(fixture: Fixture) -> None:
    """Works while the application's signals interrupt its system calls, as a profiler's do."""
    need(not fixture.target.in_process, "it would disturb the debugger")
    workload = fixture.wide_workload(workloads.LARGE)
    fixture.expected(0, workload)
    signal.signal(signal.SIGALRM, lambda *_: None)
    signal.setitimer(signal.ITIMER_REAL, 0.0005, 0.0005)
    try:
        exercise(fixture, fixture.device, workload, "a signal changed its results")
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
