"""Calls from several threads."""

import operator
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import chain
from typing import Any

from splice.conformance import workloads
from splice.conformance.areas.common import (
    compile_view,
    exercise,
    in_batches,
    kinds,
    one_of_each_type,
    run_life_cycle,
    support,
    together,
)
from splice.conformance.host.context import INPUT, Answer, Context
from splice.conformance.host.fixture import Fixture, status_of
from splice.conformance.host.views import View
from splice.conformance.registry import check
from splice.conformance.results import BrokenRuleError, need, require

_THREADS = 3


def _repeat(context: Context, variant: int, expected: Answer, count: int, message: str) -> None:
    for _ in range(count):
        require(context.run(variant) == expected, message)


@check("3.4")
def any_thread_may_call(fixture: Fixture) -> None:
    """Works when each call comes from a different thread than the previous one."""
    fixture.expected()
    unwatched, turn, caller = fixture.driver.around, 0, threading.current_thread()
    with ThreadPoolExecutor(1) as odd, ThreadPoolExecutor(1) as even:

        def elsewhere(_slot: str, call: Callable[[], Any]) -> Any:
            nonlocal turn
            if threading.current_thread() is not caller:
                return call()  # The vendor is locking a buffer.
            turn += 1
            return (odd if turn % 2 else even).submit(call).result()

        fixture.driver.around = elsewhere
        run_life_cycle(fixture, message="its results depend on which thread makes a call")
        fixture.driver.around = unwatched


@check("3.4")
def contexts_run_at_once(fixture: Fixture) -> None:
    """Runs contexts of one executable at the same time, while other objects are created and
    destroyed.
    """
    workload = fixture.wide_workload(workloads.LARGE)
    expected = [fixture.expected(variant, workload) for variant in range(_THREADS)]
    fixture.expected()
    executable = fixture.load(workload)
    listed = kinds(fixture)
    contexts = [executable.context().ready(listed[n % len(listed)]) for n in range(_THREADS)]
    message = "contexts that run at the same time change each other's results"
    together(
        partial(exercise, fixture, fixture.device, message=message),
        *(
            partial(_repeat, context, variant, expected[variant], fixture.rounds(10), message)
            for variant, context in enumerate(contexts)
        ),
    )


@check("3.4")
def instances_run_at_once(fixture: Fixture) -> None:
    """Starts, runs and shuts down several instances at the same time."""
    fixture.expected()
    message = "instances that run at the same time change each other's results"
    for _ in range(fixture.rounds(1)):
        together(*[partial(run_life_cycle, fixture, message=message)] * _THREADS)


@check("3.4")
def executables_run_at_once(fixture: Fixture) -> None:
    """Runs different executables at the same time, on one device context and on several."""
    work = [fixture.wide_workload(workloads.LARGE - 9 * number) for number in range(_THREADS)]
    expected = [fixture.expected(0, workload) for workload in work]
    devices = fixture.device, fixture.device, fixture.open(fixture.device.instance)
    message = "executables that run at the same time change each other's results"
    for kind in kinds(fixture):
        contexts = [
            fixture.load(*pair).context().ready(kind) for pair in zip(work, devices, strict=True)
        ]
        together(
            *(
                partial(_repeat, context, 0, answer, fixture.rounds(8), message)
                for context, answer in zip(contexts, expected, strict=True)
            )
        )


@check("3.4")
def every_operator_runs_at_once(fixture: Fixture) -> None:
    """Runs each operator that it claims in two contexts at the same time."""
    lengthy = fixture.all_claimed(list(workloads.lengthy(fixture.target.settings.seed)))
    batches = (in_batches(fixture, each) for each in (fixture.operators, one_of_each_type(lengthy)))
    for executable in chain(*batches):
        if executable.workload.graph.states:
            continue
        contexts = [executable.context().ready() for _ in range(2)]
        expected = [contexts[0].run(), _run_on_other_values(contexts[1])]
        together(
            *(
                partial(_overlap, *pair, fixture.rounds(8))
                for pair in zip(contexts, expected, strict=True)
            )
        )


def _run_on_other_values(context: Context) -> Answer:
    """Only floats and quantised values are moved. Other integers may be indices or sizes."""
    work = context.workload
    for port, same, moved in zip(context.ports_of(INPUT), work.values, work.inputs(1), strict=True):
        tensor = context.tensor(port)
        is_data = tensor.quantization or same.dtype.kind == "f"
        context.bound[port].write(tensor, moved if is_data else same)
    return context.answer() if status_of(context.invoke) == "ok" else context.run()


def _overlap(context: Context, expected: Answer, count: int) -> None:
    for _ in range(count):
        context.invoke()
        if (answer := context.answer()) != expected:
            graph, index = (
                context.workload.graph,
                [*map(operator.eq, answer, expected)].index(False),
            )
            label = next(op.label for op in graph.operators if graph.outputs[index] in op.outputs)
            raise BrokenRuleError(f"{label} gives other results when two contexts run it at once")


@check("3.4", local=True)
def compiles_at_once(fixture: Fixture) -> None:
    """Answers Support, and compiles, on several threads at the same time."""
    need(fixture.driver.has("Support"), "its compiler is not in its library")
    seed, compiles = fixture.target.settings.seed, fixture.driver.has("Compile")
    heavy = [next(fixture.claimed(workloads.heavy(seed + n, 1 << 18)), None) for n in range(2)]
    views = [each.view for each in (fixture.workload, *heavy) if each]
    mixed = workloads.joined(list(workloads.layers(seed, 3))).view
    claims = support(fixture, mixed)
    if compiles:
        views = [v for v in views if status_of(partial(compile_view, fixture, v)) == "ok"]

    def ask(view: View, bytecode: bytes) -> None:
        for _ in range(fixture.rounds(10)):
            message = "compilations that run at the same time change each other's results"
            require(support(fixture, mixed) == claims, message)
            require(not compiles or compile_view(fixture, view) == bytecode, message)

    alone = [compile_view(fixture, view) if compiles else b"" for view in views]
    together(*(partial(ask, *pair) for pair in zip(views, alone, strict=True)))
