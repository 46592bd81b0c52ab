"""Counts this process's descriptors, threads, mappings and heap, as Linux reports them."""

import ctypes
import gc
import re
import time
from contextlib import suppress
from pathlib import Path

_SELF = Path("/proc/self")


def descriptors() -> list[str]:
    """Returns the target of each open descriptor."""
    found = []
    for link in list((_SELF / "fd").iterdir()):
        with suppress(OSError):  # The descriptor that listed the folder is closed by now.
            found.append(str(link.readlink()))
    return found


def threads() -> set[int]:
    return {int(each.name) for each in (_SELF / "task").iterdir()}


def thread_count(expected: int) -> int:
    """Counts the threads. Joined threads stay listed briefly, so this waits up to 1 s for the count
    to fall to `expected`.
    """
    deadline = time.monotonic() + 1
    while (count := len(threads())) > expected and time.monotonic() < deadline:
        time.sleep(0.01)
    return count


def thread_times() -> dict[int, int]:
    """The nanoseconds for which each thread has run."""
    times = {}
    for thread in threads():
        with suppress(OSError):
            times[thread] = time.clock_gettime_ns(~thread << 3 | 6)  # Linux's clock for a thread.
    return times


def mapped_files() -> list[str]:
    lines = (_SELF / "maps").read_text(errors="replace").splitlines()
    return [line[line.index("/") :] for line in lines if "/" in line]


def _status(path: Path, field: str) -> int:
    found = re.search(rf"^{field}:\s*(\d+)", (path / "status").read_text(), re.MULTILINE)
    return int(found[1]) if found else 0


def private_bytes() -> int:
    """The resident memory that is neither a file's nor shared."""
    return _status(_SELF, "RssAnon") * 1024


def private_address_space() -> int:
    """The size of the writable private mappings, which include threads' stacks."""
    return _status(_SELF, "VmData") * 1024


def wake_ups() -> dict[int, int]:
    """How often each thread has slept."""
    counts = {}
    for thread in threads():
        with suppress(OSError):
            counts[thread] = _status(_SELF / "task" / str(thread), "voluntary_ctxt_switches")
    return counts


class _MallocInfo(ctypes.Structure):
    _fields_ = (("before", ctypes.c_size_t * 4), ("mapped", ctypes.c_size_t),
                ("between", ctypes.c_size_t * 2), ("in_use", ctypes.c_size_t),
                ("after", ctypes.c_size_t * 2))  # fmt: skip


_mallinfo = getattr(ctypes.CDLL(None), "mallinfo2", None)


def heap_bytes() -> int | None:
    """Returns the bytes that malloc has allocated, or None if the C library cannot tell."""
    if _mallinfo is None:
        return None
    gc.collect()
    _mallinfo.restype = _MallocInfo
    info = _mallinfo()
    return int(info.in_use + info.mapped)
