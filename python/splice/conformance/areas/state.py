"""State ports."""

from splice.conformance.areas.common import kinds
from splice.conformance.host.buffers import kind_name
from splice.conformance.host.context import STATE, Answer, Context
from splice.conformance.host.fixture import Fixture
from splice.conformance.host.objects import Executable
from splice.conformance.registry import check
from splice.conformance.results import NotApplicableError, require
from splice.native.buffer import Access
from splice.native.event import Event


def _stateful(fixture: Fixture) -> tuple[Executable, list[Answer]]:
    """An executable with state, and the answers of its first runs."""
    if fixture.stateful is None:
        raise NotApplicableError("it claims no state")
    executable = fixture.load_within_limits(fixture.stateful)
    context = executable.context().ready()
    return executable, [context.run() for _ in range(4)]


def _copy_state(source: Context, target: Context) -> None:
    for port in source.ports_of(STATE):
        contents = source.bound[port].contents()
        with target.bound[port].locked(Access.WRITE) as view:
            view[:] = memoryview(contents)


@check("7.7")
def lasts_in_its_buffers(fixture: Fixture) -> None:
    """Carries state from run to run in the state ports' buffers, until it is reset."""
    executable, expected = _stateful(fixture)
    name = executable.workload.name
    for first, second in zip(*expected[:2], strict=True):
        require(first != second, f"{name}: its state does not last from one run to the next")
    for kind in kinds(fixture):
        context, copy = (executable.context().ready(kind) for _ in range(2))
        for port in context.ports_of(STATE):
            tensor = context.tensor(port)
            assert tensor.data is not None
            is_initial = context.bound[port].read(tensor).tobytes() == tensor.data.tobytes()
            require(is_initial, f"{name}: ResetState does not give {port} its initial value")
        context.run()
        _copy_state(context, copy)
        message = f"{name}: its state is not in the state ports' {kind_name(kind)}"
        require(copy.run() == context.run() == expected[1], message)
        context.reset()
        message = f"{name}: ResetState does not restore the first state"
        require([context.run(), context.run()] == expected[:2], message)


@check("7.7")
def follows_its_buffers(fixture: Fixture) -> None:
    """Uses whichever state is attached, and resets it only in ResetState."""
    executable, expected = _stateful(fixture)
    context, other = executable.context().ready(), executable.context().ready()
    context.run()
    other.reset()
    require(context.run() == expected[1], "resetting one context changed another's state")
    states = [
        {port: each.bound[port] for port in each.ports_of(STATE)} for each in (context, other)
    ]
    context.attach(states[1])
    require(context.run() == expected[0], "it still used a state's old buffer")
    context.attach(states[0])
    require(context.run() == expected[2], "attaching a state's buffer changed the state")
    bindings = dict(context.bound)
    context.close()
    (later := executable.context()).attach(bindings)
    require(later.run() == expected[3], "a new context does not go on from its state's buffers")


@check("7.7")
def lasts_through_submissions(fixture: Fixture) -> None:
    """Carries state through queued submissions, in the buffers that each was submitted with."""
    fixture.need_async()
    executable, expected = _stateful(fixture)
    context, other, gate = (
        executable.context().ready(),
        executable.context().ready(),
        Event.create(),
    )
    own = dict(context.bound)
    context.feed()
    context.hold(gate)
    events = [event for _ in range(3) for event in context.submit()]
    context.attach({port: other.bound[port] for port in context.ports_of(STATE)})
    gate.signal()
    fixture.succeeds(events)
    require(
        context.answer() == expected[2], "three submissions do not advance the state three times"
    )
    context.attach(own)
    require(context.run() == expected[3], "a submission left its state in another buffer")
