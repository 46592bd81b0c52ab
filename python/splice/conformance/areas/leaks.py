"""Checks for leaks after Shutdown. The validation layer counts host memory and events.

A driver may keep threads and descriptors for the life of the process, so these checks look only for
growth.
"""

import gc
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import pairwise
from statistics import median_low

from splice.conformance import resource_counts
from splice.conformance.areas.bytecode import load_from_file
from splice.conformance.areas.common import compile_view, exercise, has_driver, support
from splice.conformance.areas.graphs import chained
from splice.conformance.host.context import Context
from splice.conformance.host.fixture import Fixture, status_of
from splice.conformance.host.objects import Device
from splice.conformance.registry import check
from splice.conformance.results import NotApplicableError, need, require
from splice.native.event import Event

_MIN_BLOCK_SIZE = 24  # In bytes. malloc never reports a block of fewer than 32.
_ANY_COUNT = 1 << 30


def _run_life_cycles(fixture: Fixture, count: int) -> None:
    for _ in range(count):
        device = fixture.open()
        _use_everything(fixture, device)
        device.instance.close()
        status_of(lambda: fixture.instance(options={"no_such_option": "1"}))


@check("3.6", local=True)
def descriptors_and_threads(fixture: Fixture) -> None:
    """Leaves no descriptor, shared mapping or thread behind."""
    _run_life_cycles(fixture, 1)
    gc.collect()
    held, threads = Counter(_held()), len(resource_counts.threads())
    _run_life_cycles(fixture, count := fixture.rounds(3))
    gc.collect()
    left = Counter(_held()) - held
    require(left.total() < count, f"{count} instances left {dict(left)} open")
    more = resource_counts.thread_count(threads + count - 1) - threads
    require(more < count, f"{count} instances left {more} threads running")


def _held() -> list[str]:
    shared = [
        name for name in resource_counts.mapped_files() if name.startswith(("/memfd:", "/dev/"))
    ]
    return resource_counts.descriptors() + [
        name for name in shared if not name.startswith("/dev/zero")
    ]


def _require_level(what: str, repeat: Callable[[], object], count: int) -> None:
    """Requires that calling `repeat` does not make the heap or the address space grow."""
    heap, space = [], []
    for _ in range(6):
        for _ in range(count):
            repeat()
        heap.append(resource_counts.heap_bytes() or 0)
        space.append(resource_counts.private_address_space())
    for sizes, least, place in ((heap, _MIN_BLOCK_SIZE, "on the heap"), (space, 4096, "mapped")):
        # Python's own use of memory levels off, and then fluctuates. A leak grows steadily.
        growth = median_low(after - before for before, after in pairwise(sizes[1:])) // count
        is_steady = all(after > before for before, after in pairwise(sizes))
        require(not is_steady or growth < least, f"{what} leaves about {growth} bytes {place}")


@check("3.6", local=True)
def heap(fixture: Fixture) -> None:
    """Leaks no memory from malloc or mmap."""
    fixture.bypass_layer()  # The layer keeps records of destroyed objects.
    need(resource_counts.heap_bytes() is not None, "the C library does not report on its heap")
    need(not has_driver(fixture), "it shares the heap with a driver")
    _require_level("each instance", partial(_run_life_cycles, fixture, 1), 4)


def _use_everything(fixture: Fixture, device: Device) -> None:
    """Makes every kind of call, both those that succeed and those that fail, and cleans up."""
    executables, buffers = len(device.executables), len(device.buffers)
    exercise(fixture, device)
    status_of(lambda: device.load(fixture.workload, b"not bytecode"))
    if fixture.driver.has("Support"):
        support(fixture, fixture.workload.view)
    if fixture.driver.has("Compile"):
        compile_view(fixture, fixture.workload.view)
    if fixture.compiles:
        bytecode = fixture.bytecode(fixture.workload)
        for data in (bytecode, bytecode[:-1], bytecode[:-1] + bytes([bytecode[-1] ^ 1])):
            status_of(partial(device.load, fixture.workload, data))
            status_of(partial(load_from_file, fixture, device, data))
    if device.capabilities.chains:
        with suppress(NotApplicableError):
            chained(fixture, device)
    if device.capabilities.runs_async:
        _fail_and_cancel(fixture, fixture.ready(device=device))
    for executable in reversed(device.executables[executables:]):
        executable.close()
    for buffer in device.buffers[buffers:]:
        buffer.close()


def _fail_and_cancel(fixture: Fixture, context: Context) -> None:
    for cancels in (False, True):
        with Event.create() as gate:
            context.hold(gate)
            events = context.submit() + context.submit()
            if cancels:
                context.cancel()
            gate.fail("the camera was unplugged")
            fixture.outcome(events)
    with Event.create() as unused:
        context.hold(unused)


@check("3.6", local=True)
def long_runs(fixture: Fixture) -> None:
    """Does not grow with each run, failure, registration or executable while an instance lives."""
    device, count = fixture.open(), fixture.rounds(5)
    context, counts = fixture.ready(device=device), list[tuple[int, int, int]]()
    for _ in range(4):
        for _ in range(count):
            context.run()
            if device.capabilities.runs_async:
                fixture.outcome(context.submit())
                context.forget_submissions()
            _use_everything(fixture, device)
        gc.collect()
        threads = resource_counts.thread_count(counts[0][2] if counts else _ANY_COUNT)
        counts.append((len(device.instance.host.live), len(_held()), threads))
    for what, *sizes in zip(("allocations", "descriptors", "threads"), *counts, strict=True):
        is_growing = all(after - before >= count for before, after in pairwise(sizes))
        require(not is_growing, f"its {what} grow as it runs: {', then '.join(map(str, sizes))}")
