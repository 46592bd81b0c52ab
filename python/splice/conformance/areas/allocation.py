"""Where a vendor gets its memory, and running out of it."""

from collections.abc import Callable
from itertools import pairwise

from splice.conformance import resource_counts, workloads
from splice.conformance.areas.common import (
    compile_view,
    exercise,
    run_life_cycle,
    support,
)
from splice.conformance.areas.graphs import chained
from splice.conformance.host.fault_injector import FaultInjector
from splice.conformance.host.fixture import Fixture
from splice.conformance.host.guarded_memory import AT_GUARD_PAGE
from splice.conformance.host.objects import Executable
from splice.conformance.registry import check
from splice.conformance.results import need, require

_WEIGHTS = 1 << 20
_NOISE = 300 << 10  # Less growth than this may be the suite's own.


def _taken_elsewhere(create: Callable[[int], object]) -> int:
    """The least that the process grows by for one more object, apart from the host's allocator.

    That allocator's blocks, like the suite's buffers, are shared mappings, which are not counted.
    """
    heap, resident = [], []
    for number in range(4):
        create(number)
        heap.append(resource_counts.heap_bytes() or 0)
        resident.append(resource_counts.private_bytes())
    return max(min(b - a for a, b in pairwise(sizes)) for sizes in (heap, resident))


def _require_reported(fixture: Fixture, taken: int, reported: int, what: str, field: str) -> None:
    message = f"{what} takes {taken:,} bytes that are not from the host's allocator"
    require(taken < _NOISE or 2 * reported >= taken, f"{message}, and its {field} is {reported:,}")
    fixture.advise(taken < _NOISE, f"{message}, so an application cannot limit them", "4.4")


@check("4.4", local=True)
def accounts_for_its_weights(fixture: Fixture) -> None:
    """Keeps an executable's weights in memory from the host's allocator, or reports them."""
    seed, lack = fixture.target.settings.seed, "it claims no operator that has weights"
    heavy = [fixture.first_claimed(workloads.heavy(seed + n, _WEIGHTS), lack) for n in range(4)]
    fixture.load_within_limits(heavy[0]).close()
    is_read = fixture.capabilities.loads_graph_views
    sources = [each.view if is_read else fixture.bytecode(each) for each in heavy]
    loaded: list[Executable] = []

    def load(number: int) -> None:
        loaded.append(fixture.device.load(heavy[number], sources[number]))

    host = fixture.device.instance.host
    taken, entry = _taken_elsewhere(load), loaded[-1].entry_point()
    _require_reported(fixture, taken, entry.executable_bytes, heavy[0].name, "executable_bytes")
    held = taken + sum(block.bytes.size for block in host.live.values()) // len(loaded)
    message = f"it reports {entry.executable_bytes:,} bytes, and holds about {held:,}"
    is_local = fixture.capabilities.is_virtual or fixture.capabilities.device_class == "cpu"
    require(not is_local or entry.executable_bytes < 2 * max(held, _WEIGHTS) + _NOISE, message)
    taken = _taken_elsewhere(lambda _: loaded[0].context())
    _require_reported(fixture, taken, entry.context_bytes, "each context", "context_bytes")


@check("4.4", local=True)
def accounts_for_its_working_memory(fixture: Fixture) -> None:
    """Asks for its working memory as scratch, takes it from the host's allocator, or reports it."""
    workload = fixture.any_workload(3, 300)
    executable = fixture.load_within_limits(workload)
    _ = workload.view
    entry, buffers = executable.entry_point(), executable.context().buffers()
    message = "it asks for no scratch, so its intermediate tensors cannot share the host's arena"
    fixture.advise(entry.scratch_count or len(workload.graph.operators) == 1, message, "4.5")

    def run(_number: int) -> None:
        context = executable.context()
        context.attach(buffers)
        context.invoke()

    executable.contexts[0].attach(buffers)
    executable.contexts[0].feed()
    taken = _taken_elsewhere(run)
    _require_reported(fixture, taken, entry.context_bytes, "each context", "context_bytes")


@check("6.2", local=True)
def stays_within_its_allocations(fixture: Fixture) -> None:
    """Works when each allocation ends at a guard page, whatever it holds at first."""
    fixture.expected()
    for byte in (0x00, 0xFF):
        host = fixture.host(AT_GUARD_PAGE)
        host.uninitialised = byte
        run_life_cycle(fixture, host, "its results depend on what new memory holds")


@check("4.4", local=True)
def survives_each_failure(fixture: Fixture) -> str:
    """Fails cleanly when any one allocation of a call fails, and works afterwards."""
    fixture.expected()
    host = fixture.host()
    host.count_services()
    unwatched, fixture.driver.around = fixture.driver.around, (injector := FaultInjector(host))
    if fixture.driver.has("Support"):
        require(
            all(support(fixture, fixture.workload.view, host)),
            "short of memory, it declines an operator",
        )
    if fixture.driver.has("Compile"):
        compile_view(fixture, fixture.workload.view, host)
    device = fixture.open(fixture.instance(host))
    exercise(fixture, device, message="after it ran out of memory, its results differ")
    if fixture.stateful:
        fixture.ready(fixture.stateful, device).run()
    if fixture.compiles and device.capabilities.loads_graph_views:
        device.load(fixture.workload, fixture.bytecode(fixture.workload))
    if device.capabilities.chains:
        chained(fixture, device)
    device.instance.close()
    fixture.driver.around = unwatched
    need(host.allocations, "it allocates nothing from the host")
    return f"{injector.failures} failures"
