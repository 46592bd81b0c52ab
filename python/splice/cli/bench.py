"""`splice bench`: how long a model takes, and on what."""

import statistics
import time
from dataclasses import asdict
from typing import Annotated, Any

import numpy as np
import typer

import splice
from splice.cli import options, report
from splice.cli.inputs import random_input, read_inputs
from splice.cli.pictures import PixelScaling
from splice.cli.timing import measure

_PROFILED_RUNS = 9


@options.with_loading
def bench(
    model: options.ModelPath,
    loading: options.Loading,
    inputs: options.Inputs = None,
    runs: Annotated[
        int | None, typer.Option(min=1, help="Timed runs. Default: two seconds' worth.")
    ] = None,
    warmup: Annotated[int, typer.Option(min=0, help="Untimed runs after the first.")] = 3,
    profile: Annotated[bool, typer.Option("--profile", help="Also time each operator.")] = False,
    pixels: options.Pixels = PixelScaling.AUTO,
    as_json: options.Json = False,
) -> None:
    """Time a model: its load, its first run and its steady runs. Inputs are random unless given."""
    start = time.perf_counter()
    with loading.load(model) as loaded:
        load_ms = (time.perf_counter() - start) * 1e3
        if inputs:
            values = [given.array for given in read_inputs(loaded.inputs, inputs, pixels)]
        else:
            values = [
                random_input(port, np.random.default_rng(i)) for i, port in enumerate(loaded.inputs)
            ]
        with loaded.bind() as bound:
            for target, value in zip(bound.inputs, values, strict=True):
                target[...] = value
            timing = measure(bound, warmup, runs, seconds=2)
            metrics = [
                {
                    "partition": number,
                    "vendor": loaded.plan.partitions[number].label,
                    **asdict(each),
                }
                for number, reported in enumerate(bound.metrics())
                for each in reported
            ]
            kernels = _profile(loaded.plan, bound) if profile else []

    if as_json:
        used = report.vendors_used(loaded.plan)
        report.print_json(
            {
                "model": str(model),
                "vendors": used,
                "load_ms": load_ms,
                **asdict(timing),
                "profile": kernels,
                "metrics": metrics,
            }
        )
        return
    report.say(str(model), "bold")
    report.say_vendors(loaded.plan)
    report.say(f"Load {load_ms:.1f} ms, first run {timing.first_ms:.3f} ms")
    steady = timing.min_ms, timing.median_ms, timing.p90_ms, timing.p99_ms, timing.max_ms
    report.table(
        f"{report.counted(timing.runs, 'run')}, in ms",
        (">Min", ">Median", ">90%", ">99%", ">Max"),
        [[f"{value:.3f}" for value in steady]],
    )
    _print_metrics(metrics)
    if kernels:
        total = sum(kernel["median_ms"] for kernel in kernels) or 1
        rows = [
            (
                report.spans(k["ops"]),
                k["operator"],
                k["vendor"],
                k["kernel"],
                f"{k['median_ms']:.3f}",
                f"{k['median_ms'] / total:.1%}",
            )
            for k in kernels
        ]
        report.table("Profile", (">#", "Operator", "Vendor", "Kernel", ">ms", ">Share"), rows)


def _print_metrics(metrics: list[dict[str, Any]]) -> None:
    """Estimates get a table of their own, so that none is taken for a measurement."""
    titles = {False: "Counted in the last run", True: "Estimates for the real device, not measured"}
    for is_estimate, title in titles.items():
        rows = [
            (m["partition"], m["vendor"], m["name"], f"{m['value']:,.15g}", m["unit"])
            for m in metrics
            if m["is_estimate"] == is_estimate
        ]
        if rows:
            report.table(title, (">Partition", "Vendor", "Metric", ">Value", "Unit"), rows)


def _profile(plan: splice.Plan, bound: splice.BoundModel) -> list[dict[str, Any]]:
    kinds = {placement.index: placement.kind.split("/")[0] for placement in plan.placements}
    runs: dict[tuple[int, tuple[int, ...], str], list[float]] = {}
    for run in range(_PROFILED_RUNS):
        for kernel in bound.profile():  # An operator in a loop comes up many times in one run.
            key = kernel.partition, kernel.ops, kernel.kernel
            runs.setdefault(key, [0.0] * _PROFILED_RUNS)[run] += kernel.seconds
    return [
        {
            "ops": ops,
            "operator": ", ".join(dict.fromkeys(kinds[op] for op in ops)),
            "vendor": plan.partitions[partition].label,
            "kernel": name,
            "median_ms": statistics.median(seconds) * 1e3,
        }
        for (partition, ops, name), seconds in runs.items()
    ]
