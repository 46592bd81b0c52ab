"""Which bytes an invocation reads and writes."""

from itertools import chain, product

from splice.conformance import workloads
from splice.conformance.areas.common import claimed_operators, in_batches, kinds, one_of_each_type
from splice.conformance.host.buffers import kind_name
from splice.conformance.host.context import INPUT, OUTPUT, SCRATCH, UNWRITTEN, Context
from splice.conformance.host.fixture import Fixture
from splice.conformance.host.guarded_memory import AT_GUARD_PAGE
from splice.conformance.registry import check
from splice.conformance.results import BrokenRuleError, need, require
from splice.native.buffer import HOST_KIND


def _op_name(context: Context, tensor: int | None) -> str:
    """Names the operator that a port belongs to."""
    graph = context.workload.graph
    users = [op for op in graph.operators if tensor in op.outputs + op.inputs]
    if tensor is None or not users:
        return "it"
    return f"{users[0].label}, on {graph.tensors[tensor].type} {graph.tensors[tensor].shape},"


def _run_over(context: Context, kind: str, byte: int) -> list[bytes]:
    context.reset()
    context.fill(kind, byte)
    context.invoke()
    return context.answer()


def _keeps_to_its_ports(context: Context) -> None:
    context.feed()
    inputs = {port: context.bound[port].contents() for port in context.ports_of(INPUT)}
    # Run over two different fill values. A byte that is not written differs between the results.
    answers = _run_over(context, OUTPUT, 0x00), _run_over(context, OUTPUT, 0xFF)
    for port, buffer in context.bound.items():
        who, damage = _op_name(context, port.tensor), buffer.damage()
        require(not damage, f"{who} wrote {damage} {port}")
        require(port not in inputs or buffer.contents() == inputs[port], f"{who} wrote to {port}")
    for port, first, second in zip(context.ports_of(OUTPUT), *answers, strict=True):
        if first != second:
            place = next(i for i in range(len(first)) if first[i] != second[i])
            raise BrokenRuleError(
                f"{_op_name(context, port.tensor)} left byte {place} of the {len(first)} in {port} "
                "unwritten, or read what was there"
            )


@check("7.6")
def keeps_to_its_ports(fixture: Fixture) -> None:
    """Writes all of each output, no input and nothing out of bounds, in each kind of buffer."""
    for kind in kinds(fixture):
        _keeps_to_its_ports(fixture.load().context().ready(kind, AT_GUARD_PAGE))


@check("7.6")
def every_operator_keeps_to_its_ports(fixture: Fixture) -> None:
    """Stays inside buffers with guard pages, for each operator and type that it claims."""
    for executable in chain([fixture.load(fixture.any_workload(1))], claimed_operators(fixture)):
        context = executable.context().ready(HOST_KIND, AT_GUARD_PAGE)
        _keeps_to_its_ports(context)
        _ignores_old_scratch(context)


@check("7.1")
def every_operator_takes_every_kind(fixture: Fixture) -> None:
    """Gives the same results for each operator in each kind of buffer, and when it is submitted."""
    for executable in claimed_operators(fixture):
        expected, name = executable.context().ready().run(), executable.workload.name[:80]
        for kind in kinds(fixture):
            context = executable.context().ready(kind)
            require(context.run() == expected, f"in {kind_name(kind)}, {name} gives other results")
            if fixture.capabilities.runs_async:
                context.reset()
                context.fill(OUTPUT, UNWRITTEN)
                fixture.succeeds(context.submit())
                message = f"when it is submitted, {name} gives other results"
                require(context.answer() == expected, message, "8.1")


@check("7.6")
def takes_empty_tensors(fixture: Fixture) -> None:
    """Declines operators on empty tensors, or runs them and touches nothing."""
    full = fixture.any_workload(1)
    offered = workloads.layers(fixture.target.settings.seed, 2, 0)
    claimed = list(fixture.claimed(offered))
    need(claimed, "it declines empty tensors")
    for empty, kind in product(claimed, kinds(fixture)):
        for executable in fixture.load_together([empty, full]):
            context = executable.context().ready(kind, AT_GUARD_PAGE)
            _keeps_to_its_ports(context)
            is_whole = len(context.workload.graph.operators) > len(empty.graph.operators)
            message = f"beside an empty {empty.name}, another operator's results differ"
            require(not is_whole or context.run()[1:] == fixture.expected(0, full), message)
            executable.discard()


def _ignores_old_scratch(context: Context) -> None:
    answers = [_run_over(context, SCRATCH, byte) for byte in (0x00, 0xFF, 0x7F)]
    message = "its results depend on what is in scratch before Invoke"
    require(answers[0] == answers[1] == answers[2], message, "4.5")


@check("4.5")
def no_operator_relies_on_scratch(fixture: Fixture) -> None:
    """Writes the whole of each operator's result in every run, even where that lies in scratch."""
    need(fixture.load().entry_point().scratch_count, "it asks for no scratch")
    results = [
        (each, each.graph.tensors[each.graph.outputs[0]])
        for each in one_of_each_type(fixture.operators)
    ]
    offered = [
        each.doubled()
        for each, result in results
        if result.type.name in ("INT8", "FLOAT32") and not each.graph.states
    ]
    for executable in in_batches(fixture, fixture.all_claimed(offered)):
        context = executable.context().ready()
        context.feed()
        _ignores_old_scratch(context)


@check("4.5")
def scratch_does_not_last(fixture: Fixture) -> None:
    """Gives the same results whatever its scratch buffer holds before the run."""
    context = fixture.ready()
    need(context.ports_of(SCRATCH), "it asks for no scratch")
    context.feed()
    _ignores_old_scratch(context)
