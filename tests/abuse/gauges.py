"""How much a process holds, and how that grows as it repeats something."""

import ctypes
import gc
import json
import os
import sys
from pathlib import Path

from tests.remote.helpers import children

# What is still flat. The least leak in each of 1,000 rounds is twice the heap's figure.
SLACK = {"heap": 16 << 10, "resident": 2 << 20, "descriptors": 0, "threads": 0, "processes": 0}


class _Heap(ctypes.Structure):
    """glibc's mallinfo2."""

    _fields_ = [
        (name, ctypes.c_size_t)
        for name in ["a", "b", "c", "d", "mapped", "f", "g", "used", "i", "j"]
    ]


_libc = ctypes.CDLL(None)
_libc.mallinfo2.restype = _Heap


def readings():
    sys._clear_type_cache()  # It holds on to names.
    gc.collect()
    _libc.malloc_trim(0)
    heap, tasks = _libc.mallinfo2(), list(Path("/proc/self/task").iterdir())
    return {
        "heap": heap.used + heap.mapped,
        "resident": int(Path("/proc/self/statm").read_text().split()[1])
        * os.sysconf("SC_PAGESIZE"),
        "descriptors": len(list(Path("/proc/self/fd").iterdir())),
        "threads": len(tasks),
        "processes": len(children()),
    }


def growth(action, rounds, warm_up):
    """Caches fill, and threads start, during the warm-up."""
    for number in range(warm_up):
        action(number)
    readings()
    before = readings()
    for number in range(rounds):
        action(number)
    return {name: value - before[name] for name, value in readings().items()}


def excess(grown):
    return {name: value for name, value in grown.items() if value > SLACK[name]}


def soak(subject, inferences, cycles):
    """Prints the growth over so many inferences, and over so many cycles of load, run and close."""

    def cycle(number):
        with subject.load() as model:
            subject.check(model.run, number)

    with subject.load() as model:
        running = growth(lambda number: subject.check(model.run, number), inferences, 500)
    print(json.dumps([running, growth(cycle, cycles, 30)]))
