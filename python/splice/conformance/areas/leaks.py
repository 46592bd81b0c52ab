"""What is left after Shutdown. The validation layer counts the host's memory and events.

A driver may keep threads and descriptors for the life of the process, so these look for growth.
"""

import gc
from collections import Counter
from itertools import pairwise
from statistics import median_low

from splice.conformance import census
from splice.conformance.areas.common import exercise, whole_life
from splice.conformance.host.rig import Rig, status_of
from splice.conformance.registry import check
from splice.conformance.results import need, require

_LEAST_BLOCK = 24  # Bytes. In malloc's accounts, no block is smaller than 32.


def _lives(rig: Rig, count: int) -> None:
    for _ in range(count):
        whole_life(rig)
        status_of(lambda: rig.instance(options={"no_such_option": "1"}))


@check("3.6", local=True)
def descriptors_and_threads(rig: Rig) -> None:
    """Leaves no descriptor, shared mapping or thread behind."""
    _lives(rig, 1)
    gc.collect()
    held, threads = Counter(_held()), len(census.threads())
    _lives(rig, count := rig.rounds(3))
    gc.collect()
    left = Counter(_held()) - held
    require(left.total() < count, f"{count} instances left {dict(left)} open")
    more = census.settled_threads(threads + count - 1) - threads
    require(more < count, f"{count} instances left {more} threads running")


def _held() -> list[str]:
    shared = [name for name in census.mapped_files() if name.startswith(("/memfd:", "/dev/"))]
    return census.descriptors() + [name for name in shared if not name.startswith("/dev/zero")]


@check("3.6", local=True)
def heap(rig: Rig) -> None:
    """Leaves nothing behind that it took from malloc."""
    rig.bypass_layer()  # It keeps records of what has been destroyed.
    need(census.heap_bytes() is not None, "the C library does not report on its heap")
    _ = rig.driver
    files = set(census.mapped_files())
    rig.open().instance.close()
    drivers = [name for name in set(census.mapped_files()) - files if ".so" in name]
    need(not drivers, "it shares the heap with a driver")
    sizes, count = [], 4
    for _ in range(6):
        _lives(rig, count)
        sizes.append(census.heap_bytes() or 0)
    # Python's own use of the heap settles, and then goes up and down. A leak is steady.
    growth = median_low(after - before for before, after in pairwise(sizes[1:])) // count
    is_steady = all(after > before for before, after in pairwise(sizes))
    require(
        not is_steady or growth < _LEAST_BLOCK,
        f"each instance leaves about {growth} bytes on the heap",
    )


@check("3.6", local=True)
def long_runs(rig: Rig) -> None:
    """Does not grow with each run, registration or executable while an instance lives."""
    device = rig.open()
    context, counts = rig.ready(device=device), []
    for _ in range(3):
        for _ in range(rig.rounds(20)):
            context.run()
            if device.capabilities.runs_async:
                rig.outcome(context.submit())
                context.submitted.clear()
        executables, buffers = len(device.executables), len(device.buffers)
        exercise(rig, device)
        for executable in device.executables[executables:]:
            executable.close()
        for buffer in device.buffers[buffers:]:
            buffer.close()
        gc.collect()
        counts.append((len(device.instance.host.live), len(_held()), len(census.threads())))
    for what, *sizes in zip(("allocations", "descriptors", "threads"), *counts, strict=True):
        is_growing = sizes[0] < sizes[1] < sizes[2] and sizes[2] - sizes[0] >= rig.rounds(20)
        require(not is_growing, f"its {what} grow as it runs: {', then '.join(map(str, sizes))}")
