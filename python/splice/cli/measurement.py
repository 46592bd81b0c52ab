"""Measures a model as it is loaded with one list of vendors."""

import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

import splice
from splice.cli import options, progress, report
from splice.cli.binding import bind_values
from splice.cli.timing import Timing, measure
from splice.ir.graph import Array
from splice.tools.reports.profile import Run, kinds_of, medians, outline_graph, record
from splice.tools.reports.resident import PeakMeter
from splice.tools.reports.trace import APPLICATION, Slice, slices_of

AUTO = "auto"  # The name for the default choice of vendors.


@dataclass(frozen=True)
class BenchSettings:
    inputs: Callable[[splice.Plan], list[Array]]
    warmup: int
    runs: int | None
    seconds: float
    profiles: bool
    in_place: bool


@dataclass(frozen=True)
class MemoryUse:
    """Peaks are resident memory above the process's earlier level, or None if they are unknown."""

    before_bytes: int | None
    load_peak_bytes: int | None
    run_peak_bytes: int | None
    arena_bytes: int
    device_bytes: int
    copied_bytes: int  # In each run.

    @property
    def peak_bytes(self) -> int | None:
        peaks = self.load_peak_bytes, self.run_peak_bytes
        return max((peak for peak in peaks if peak is not None), default=None)


@dataclass(frozen=True)
class Measurement:
    asked: str
    vendors: list[dict[str, Any]]
    fell_back_to: list[str]
    load_ms: float
    timing: Timing
    memory: MemoryUse
    metrics: list[dict[str, Any]]
    profile: list[dict[str, Any]]
    slices: list[Slice]

    @property
    def figures(self) -> dict[str, float | None]:
        """The values that `splice bench --limit` can test, by name."""
        times = {name.removesuffix("_ms"): value for name, value in vars(self.timing).items()}
        peak = self.memory.peak_bytes
        return {**times, "load": self.load_ms, "memory": None if peak is None else peak / 1e6}


def measure_model(model: Path, loading: options.Loading, settings: BenchSettings) -> Measurement:
    asked = AUTO if loading.vendors is None else loading.vendors
    where = "" if asked == AUTO else f" on {asked}"
    # Do NumPy's lazy imports before measuring memory.
    np.percentile(np.random.default_rng(0).random(1), 50)
    with progress.waiting(f"Loading {model.name}{where}"):
        meter, begin = PeakMeter(), time.monotonic_ns()
        loaded = loading.load(model)
        load = Slice(APPLICATION, "load", begin, time.monotonic_ns())
    load_peak, plan = meter.peak(), loaded.plan
    with loaded, bind_values(loaded, settings.inputs(plan), settings.in_place) as bound:
        with progress.bar(f"Timing{where}") as advance:
            meter.restart()
            begin = time.monotonic_ns()
            timing = measure(bound, settings.warmup, settings.runs, settings.seconds, advance)
            end, run_peak = time.monotonic_ns(), meter.peak()
        metrics = [
            {"partition": number, "vendor": plan.partitions[number].label, **asdict(each)}
            for number, reported in enumerate(bound.metrics())
            for each in reported
        ]
        runs: list[Run] = []
        if settings.profiles:
            with progress.bar(f"Timing each operator{where}") as advance:
                runs = record(bound, advance)
        memory = bound.memory
    first = Slice(APPLICATION, "first run", begin, begin + round(timing.first_ms * 1e6))
    steady = Slice(APPLICATION, "warm-up and timed runs", first.end_ns, end, {"runs": timing.runs})
    sizes = memory.arena_bytes, memory.device_bytes, sum(copy.bytes for copy in memory.copies)
    return Measurement(
        asked,
        report.vendors_used(plan),
        _not_asked_for(plan, loading),
        (load.end_ns - load.begin_ns) / 1e6,
        timing,
        MemoryUse(meter.before, load_peak, run_peak, *sizes),
        metrics,
        _profile(plan, runs),
        [load, first, steady, *slices_of(plan, runs)],
    )


def _not_asked_for(plan: splice.Plan, loading: options.Loading) -> list[str]:
    if loading.vendors is None:
        return []
    pinned = (pin.partition("=")[2] for pin in loading.pins or ())
    asked = {name.removesuffix(":0") for name in (*options.names(loading.vendors), *pinned)}
    return list(dict.fromkeys(each.label for each in plan.partitions if each.label not in asked))


def _profile(plan: splice.Plan, runs: Sequence[Run]) -> list[dict[str, Any]]:
    """The iterations of an unrolled loop are added together."""
    totals: dict[tuple[tuple[int, ...], str, str, str], float] = {}
    outline = outline_graph(plan)
    for each in medians(runs):
        vendor = plan.partitions[each.partition].label
        key = each.ops, kinds_of(outline, each.nodes), vendor, each.kernel
        totals[key] = totals.get(key, 0) + each.seconds * 1e3
    names = {each.index: each.name for each in plan.placements if each.name}
    return [
        {"ops": ops, "operator": kinds, "vendor": vendor, "kernel": kernel, "median_ms": ms}
        | ({"nodes": [names.get(index, "") for index in ops]} if names else {})
        for (ops, kinds, vendor, kernel), ms in totals.items()
    ]
