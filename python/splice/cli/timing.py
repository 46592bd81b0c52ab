"""Times a model's runs."""

import time
from dataclasses import dataclass

import numpy as np

import splice

_FEWEST_RUNS = 5
_MOST_RUNS = 100_000


@dataclass(frozen=True)
class Timing:
    runs: int
    first_ms: float
    min_ms: float
    median_ms: float
    p90_ms: float
    p99_ms: float
    max_ms: float


def _once(bound: splice.BoundModel) -> float:
    start = time.perf_counter()
    bound.run()
    return (time.perf_counter() - start) * 1e3


def measure(bound: splice.BoundModel, warmup: int, runs: int | None, seconds: float) -> Timing:
    """Times the first run by itself, warms up, and then makes `runs` runs, or runs for
    `seconds`.
    """
    first = _once(bound)
    for _ in range(warmup):
        bound.run()
    times: list[float] = []
    end = time.perf_counter() + seconds
    while len(times) < (runs or _FEWEST_RUNS) or (
        not runs and time.perf_counter() < end and len(times) < _MOST_RUNS
    ):
        times.append(_once(bound))
    return Timing(len(times), first, *map(float, np.percentile(times, [0, 50, 90, 99, 100])))
