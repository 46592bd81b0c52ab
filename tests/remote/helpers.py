import enum
import os
import time
from contextlib import suppress
from pathlib import Path

import numpy as np

from splice import paths
from tests.support.branching import PATIENCE
from tests.support.cases import Case

HOST = paths.program("splice-host")

# What the unruly vendor does when an input starts with this number.
Order = enum.IntEnum(
    "Order", "PRINT SEGFAULT ABORT EXIT HANG OVERRUN UNDERRUN WRITE_INPUT SKIP FLOOD READ"
)


LENGTH = 1024  # Of a page, so that no padding follows a buffer.


def negation():
    case = Case(0)
    return case.model(case.operator("NEG", [case.input((LENGTH,), name="a")]))


def order(number=0):
    return np.array([number, *[40] * (LENGTH - 1)], np.float32)


def lists(arrays):
    return [array.tolist() for array in arrays]


def state_of(process):
    """The process's state letter and its parent, or None if it is gone."""
    with suppress(OSError):
        state, parent = Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[:2]
        return state, int(parent)
    return None


def is_running(process):
    state = state_of(process)
    return state is not None and state[0] != "Z"


def children():
    """Zombies included."""
    numbers = [int(entry.name) for entry in Path("/proc").iterdir() if entry.name.isdigit()]
    return {number for number in numbers if (state_of(number) or "  ")[1] == os.getpid()}


def descriptors(process="self"):
    targets = []
    for entry in Path(f"/proc/{process}/fd").iterdir():
        with suppress(OSError):
            targets.append(str(entry.readlink()))
    return sorted(target for target in targets if not target.startswith("/proc/"))


def eventually(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def script(folder, name, body):
    path = folder / name
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path
