"""How every benchmark measures: two sides in one process, in alternating batches, as a ratio."""

import platform
import re
import statistics
import time
from dataclasses import dataclass
from pathlib import Path

from tests.support.needs import public_path

MODELS = public_path("models")

# Long enough for either side's worker threads to stop spinning and go to sleep.
SETTLE_SECONDS = 0.05


@dataclass(frozen=True)
class Comparison:
    ours: float  # Median seconds for one call.
    theirs: float
    ratio: float  # The median, over rounds, of ours / theirs.


def time_batch(function, count):
    start = time.perf_counter()
    for _ in range(count):
        function()
    return (time.perf_counter() - start) / count


def compare(ours, theirs, rounds=15, batch_seconds=0.1, settle_seconds=SETTLE_SECONDS):
    sides = (ours, theirs)
    counts = [max(3, int(batch_seconds / min(time_batch(f, 3) for _ in range(3)))) for f in sides]
    samples = ([], [])
    for _ in range(rounds):
        for function, count, times in zip(sides, counts, samples, strict=True):
            time.sleep(settle_seconds)
            time_batch(function, max(1, count // 8))
            times.append(time_batch(function, count))
    ratios = [a / b for a, b in zip(*samples, strict=True)]
    return Comparison(*map(statistics.median, (*samples, ratios)))


def processor():
    """The processor, and those of its instruction sets that either side might use."""
    info = Path("/proc/cpuinfo").read_text()
    name = re.search(r"model name\s*: (.*)", info)
    words = set(info.split())
    sets = ["avx2", "avx512f", "avx_vnni", "avx512_vnni", "asimd", "asimddp", "i8mm", "sve"]
    return f"{name[1] if name else platform.machine()} ({', '.join(s for s in sets if s in words)})"
