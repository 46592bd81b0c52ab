"""Helpers that several areas share."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

from splice.conformance import resource_counts
from splice.conformance.host.buffers import can_make, is_device_kind
from splice.conformance.host.fixture import Fixture, status_of
from splice.conformance.host.guarded_memory import AT_GUARD_PAGE, GuardedMemory
from splice.conformance.host.objects import Device, Executable
from splice.conformance.host.services import Host
from splice.conformance.host.views import View
from splice.conformance.results import need, require
from splice.conformance.workloads import Workload
from splice.native._ffi import ffi, lib
from splice.native.event import Event
from splice.native.handle import CData, c_string

GRACE_PERIOD = 0.05  # In seconds. Long enough for work that wrongly starts early to show itself.
_BATCH = 24


def kinds(fixture: Fixture) -> list[int]:
    """The device's buffer kinds that the suite can make."""
    return [kind for kind in fixture.capabilities.buffer_kinds if can_make(kind)]


def memory_kinds(fixture: Fixture) -> list[int]:
    """Those of them whose memory is the suite's own, and that the first input takes."""
    context = fixture.load().context()
    needs = context.requirements(context.ports[0])
    context.executable.close()
    found = [k for k in kinds(fixture) if k in needs.kinds and not is_device_kind(k)]
    need(found and not needs.flags, "its ports take only the device's own memory")
    return found


def claimed_operators(fixture: Fixture) -> Iterator[Executable]:
    """Loads every operator and type that the vendor claims, in batches, one batch at a time."""
    return in_batches(fixture, fixture.operators)


def in_batches(fixture: Fixture, parts: Sequence[Workload]) -> Iterator[Executable]:
    for start in range(0, len(parts), _BATCH):
        for executable in fixture.load_together(parts[start : start + _BATCH]):
            yield executable
            executable.discard()


def one_of_each_type(singles: Sequence[Workload]) -> list[Workload]:
    """The first workload for each operator and type of result."""
    found = {}
    for each in singles[::-1]:
        (op,) = each.graph.operators
        found[op.label, each.graph.tensors[op.outputs[0]].type] = each
    return list(found.values())


def has_driver(fixture: Fixture) -> bool:
    """Whether opening the device loads another library. Call it before anything else opens it."""
    _ = fixture.driver
    files = set(resource_counts.mapped_files())
    fixture.open().instance.close()
    return any(".so" in name for name in set(resource_counts.mapped_files()) - files)


def need_views(fixture: Fixture) -> None:
    is_read = fixture.capabilities.loads_graph_views or fixture.driver.has("Compile")
    need(is_read, "it reads no graph views")


def load_view(
    fixture: Fixture, workload: Workload, view: View, device: Device | None = None
) -> Executable:
    source = view if fixture.capabilities.loads_graph_views else compile_view(fixture, view)
    return (device or fixture.device).load(workload, source)


def together(*tasks: Callable[[], object]) -> None:
    """Runs the tasks at the same time, each on a thread of its own."""
    start = threading.Barrier(len(tasks))

    def run(task: Callable[[], object]) -> None:
        start.wait()
        task()

    with ThreadPoolExecutor(len(tasks)) as pool:
        list(pool.map(run, tasks))


def exercise(
    fixture: Fixture, device: Device, workload: Workload | None = None, message: str = ""
) -> None:
    """Runs the workload with each kind of buffer, both synchronously and asynchronously.

    If a `message` is given, the results must match the expected ones, or the check fails with it.
    """
    executable = fixture.load(workload, device)
    for kind in kinds(fixture):
        context = executable.context().ready(kind)
        answers = [context.run()]
        if device.capabilities.runs_async and device.instance.host.table.events:
            with Event.create() as gate:
                context.hold(gate)
                events = context.submit()
                gate.signal()
                fixture.succeeds(events)
            answers.append(context.answer())
        require(not message or all(a == fixture.expected(0, workload) for a in answers), message)


def run_life_cycle(fixture: Fixture, host: Host | None = None, message: str = "") -> None:
    """Takes a new instance from Initialize, through some runs, to Shutdown."""
    instance = fixture.instance(host)
    exercise(fixture, fixture.open(instance), message=message)
    instance.close()


def refuses(what: str, attempt: Callable[[], object], *statuses: str) -> None:
    status = status_of(attempt)
    wanted = " or ".join(f"'{each}'" for each in statuses)
    require(status in statuses, f"{what} gave '{status}', and must give {wanted}")


def _ask_compiler(fixture: Fixture, slot: str, view: View, host: Host, *arguments: object) -> None:
    driver = fixture.driver
    with driver.lending([]) as loan:
        request = loan.struct(
            "SpliceCompileRequest",
            host=host.table,
            options=loan.options(fixture.target.subject.options, 0),
            target=loan.array("char", c_string(fixture.capabilities.target)),
            graph_view=view.pointer,
        )
        driver.call(slot, driver.root, request, *arguments)
    host.raise_faults()


def support(
    fixture: Fixture, view: View, host: Host | None = None, size: int | None = None
) -> list[bool]:
    """Asks the library's own compiler, bypassing the core. Each verdict has `size` bytes, and ends
    at a guard page.
    """
    size = size or ffi.sizeof("SpliceVerdict")
    count = view.pointer.graphs[0].operator_count
    pages = [GuardedMemory.of(bytes(size), 8, AT_GUARD_PAGE) for _ in range(count)]
    verdicts = [ffi.cast("SpliceVerdict *", each.address) for each in pages]
    for verdict in verdicts:
        verdict.struct_size = size
    pointers = ffi.new("SpliceVerdict *[]", verdicts)
    _ask_compiler(fixture, "Support", view, host or fixture.host(), pointers)
    return [bool(verdict.supported) for verdict in verdicts]


def compile_view(
    fixture: Fixture, view: View, host: Host | None = None, failing_write: int | None = None
) -> bytes:
    """Calls the library's own Compile. The write numbered `failing_write`, from 0, fails."""
    pieces: list[bytes] = []
    threads = set()

    def write(_context: CData, data: CData, size: int, error: CData) -> int:
        threads.add(threading.get_ident())
        pieces.append(bytes(ffi.buffer(data, size)) if size else b"")
        if len(pieces) - 1 == failing_write:
            error.message = b"there is no room for the bytecode"
            return int(lib.SPLICE_OUT_OF_MEMORY)
        return int(lib.SPLICE_OK)

    callback = ffi.callback("SpliceWriteFunction", write)
    _ask_compiler(fixture, "Compile", view, host or fixture.host(), callback, ffi.NULL)
    message = "it wrote bytecode from another thread than the one that called Compile"
    require(threads <= {threading.get_ident()}, message, "3.5")
    need(failing_write is None or failing_write < len(pieces), "it makes no such write")
    return b"".join(pieces)
