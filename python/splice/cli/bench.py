"""`splice bench`: a model's run time, the devices that it uses, and its memory use."""

from collections import defaultdict
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

import splice
from splice.cli import options, outputs, report
from splice.cli.inputs import given_or_random
from splice.cli.limits import Limit
from splice.cli.measurement import AUTO, BenchSettings, Measurement, measure_model
from splice.cli.pictures import PixelScaling
from splice.support.files import write_atomically
from splice.tools.reports.trace import trace_of

_SECONDS = 2
_SLOWEST = 20  # The number of kernels listed if the whole profile is too long.
_PERCENTILES = {"Min": "min", "Median": "median", "90%": "p90", "99%": "p99", "Max": "max"}


@options.with_loading
def bench(
    model: options.ModelPath,
    loading: options.Loading,
    vendors: Annotated[
        list[str] | None,
        typer.Option(
            metavar="A,B",
            help="Vendors in order of preference. Repeat to compare lists. "
            f"Default: '{AUTO}', which is every real device.",
        ),
    ] = None,
    inputs: options.Inputs = None,
    in_place: options.InPlace = False,
    runs: Annotated[
        int | None, typer.Option(min=1, help="Timed runs. Default: two seconds' worth.")
    ] = None,
    warmup: Annotated[int, typer.Option(min=0, help="Untimed runs after the first.")] = 3,
    profile: Annotated[bool, typer.Option("--profile", help="Also time each operator.")] = False,
    trace: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a timeline that Perfetto opens.")
    ] = None,
    limit: Annotated[
        list[str] | None,
        typer.Option(
            metavar="[FIGURE=]MOST",
            help="Exit with 1 if a figure is higher, as in p99=8ms or memory=64MB. "
            "Default figure: median.",
        ),
    ] = None,
    pixels: options.Pixels = PixelScaling.AUTO,
    as_json: options.Json = False,
) -> None:
    """Time a model: its load, its first run and its steady runs. Inputs are random unless given."""
    limits = [Limit.parse(text) for text in limit or ()]
    if trace:
        outputs.claim(trace, loading, [model], outputs.input_files(inputs))
    feed = partial(given_or_random, given=inputs, pixels=pixels)
    lists = vendors or [AUTO]
    settings = BenchSettings(feed, warmup, runs, _SECONDS, profile or trace is not None, in_place)
    measurements, errors = _measure_each(model, loading, lists, settings)
    breaches = [[text for each in limits if (text := each.breach(t.figures))] for t in measurements]

    if as_json:
        reports = [
            _json(measurement, broken)
            for measurement, broken in zip(measurements, breaches, strict=True)
        ]
        body = reports[0] if len(lists) == 1 else {"trials": reports, "errors": errors}
        passed = not errors and not any(breaches)
        report.print_json({"model": str(model), "passed": passed, **body})
    else:
        report.say(str(model), "bold")
        _print(measurements, profile, is_hosted=bool(loading.hosting.isolate or loading.launcher))
    if trace:
        write_atomically(
            trace, trace_of((f"{model.name} on {t.asked}", t.slices) for t in measurements)
        )
        if not as_json:
            report.say(f"\nWrote {trace}. Open it in Perfetto.")
    for asked, error in errors.items():
        report.complain("error", f"on {asked}: {error}")
    for measurement, broken in zip(measurements, breaches, strict=True):
        for text in broken:
            report.complain("failed", f"on {measurement.asked}: {text}" if len(lists) > 1 else text)
    if errors or any(breaches):
        raise typer.Exit(2 if errors else 1)


def _measure_each(
    model: Path, loading: options.Loading, lists: list[str], settings: BenchSettings
) -> tuple[list[Measurement], dict[str, str]]:
    """Measures each list of vendors. If one list fails, the others are still measured."""
    measurements, errors = [], {}
    for asked in lists:
        own = replace(loading, vendors=None if asked == AUTO else asked)
        try:
            measurements.append(measure_model(model, own, settings))
        except splice.Error as cause:
            errors[asked] = str(cause)
    if not measurements:
        raise splice.Error("\n".join(dict.fromkeys(errors.values())))
    return measurements, errors


def _json(measurement: Measurement, breaches: list[str]) -> dict[str, Any]:
    return {
        "asked": measurement.asked,
        "vendors": measurement.vendors,
        "fell_back_to": measurement.fell_back_to,
        "load_ms": measurement.load_ms,
        **asdict(measurement.timing),
        "memory": {"peak_bytes": measurement.memory.peak_bytes, **asdict(measurement.memory)},
        "limits_broken": breaches,
        "profile": measurement.profile,
        "profile_by_kind": _by_kind(measurement.profile),
        "metrics": measurement.metrics,
    }


def _megabytes(size: int | None) -> str:
    return "unknown" if size is None else f"{size / 1e6:,.1f}"


def _print(measurements: list[Measurement], profile: bool, is_hosted: bool) -> None:
    for measurement in measurements:
        if len(measurements) > 1:
            report.say(f"\n--vendors {measurement.asked}", "bold")
        report.say_used(measurement.vendors)
        if measurement.fell_back_to:
            others = ", ".join(measurement.fell_back_to)
            report.say(f"Fell back to {others}; `splice inspect` says why", "yellow")
        if len(measurements) == 1:
            _print_alone(measurement)
        _print_metrics(measurement.metrics)
        if profile:
            _print_profile(measurement.profile)
    if len(measurements) > 1:
        _print_side_by_side(measurements)
    if is_hosted:
        report.say("Peak memory leaves out the vendors that run in other processes.")


def _print_alone(measurement: Measurement) -> None:
    memory = measurement.memory
    report.say(f"Load {measurement.load_ms:.1f} ms, first run {measurement.timing.first_ms:.3f} ms")
    report.table(
        f"{report.counted(measurement.timing.runs, 'run')}, in ms",
        [f">{heading}" for heading in _PERCENTILES],
        [[f"{measurement.figures[figure]:.3f}" for figure in _PERCENTILES.values()]],
    )
    report.say(
        f"\nPeak memory added, in MB: {_megabytes(memory.load_peak_bytes)} while loading, "
        f"{_megabytes(memory.run_peak_bytes)} while running. "
        f"The process held {_megabytes(memory.before_bytes)} before."
    )
    report.say(
        f"Arena: {memory.arena_bytes:,} bytes. Device buffers: {memory.device_bytes:,} bytes. "
        f"Copied in each run: {memory.copied_bytes:,} bytes."
    )


def _print_side_by_side(measurements: list[Measurement]) -> None:
    fastest = min(measurement.timing.median_ms for measurement in measurements)
    columns = [
        {
            "Ran on": ", ".join(used["vendor"] for used in measurement.vendors),
            "Partitions": sum(used["partitions"] for used in measurement.vendors),
            "Load, ms": f"{measurement.load_ms:.1f}",
            "First run, ms": f"{measurement.timing.first_ms:.3f}",
            "Timed runs": f"{measurement.timing.runs:,}",
            **{
                f"{name}, ms": f"{measurement.figures[key]:.3f}"
                for name, key in _PERCENTILES.items()
            },
            "Median / fastest": f"{measurement.timing.median_ms / fastest:.2f}",
            "Peak loading, MB": _megabytes(measurement.memory.load_peak_bytes),
            "Peak running, MB": _megabytes(measurement.memory.run_peak_bytes),
            "Arena, bytes": f"{measurement.memory.arena_bytes:,}",
            "Device buffers, bytes": f"{measurement.memory.device_bytes:,}",
            "Copied in a run, bytes": f"{measurement.memory.copied_bytes:,}",
        }
        for measurement in measurements
    ]
    report.table(
        "Side by side",
        ["--vendors", *(f">{measurement.asked}" for measurement in measurements)],
        [[name, *(column[name] for column in columns)] for name in columns[0]],
    )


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


def _by_kind(kernels: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The total for each kind of operator on each vendor, the largest first."""
    times = defaultdict(list)
    for kernel in kernels:
        times[kernel["operator"], kernel["vendor"]].append(kernel["median_ms"])
    return [
        {"operator": operator, "vendor": vendor, "kernels": len(own), "total_ms": sum(own)}
        for (operator, vendor), own in sorted(times.items(), key=lambda item: -sum(item[1]))
    ]


def _print_profile(kernels: list[dict[str, Any]]) -> None:
    total = sum(kernel["median_ms"] for kernel in kernels) or 1

    def cost(ms: float) -> tuple[str, str]:
        return f"{ms:.3f}", f"{ms / total:.1%}"

    title, listed = "Profile", kernels
    if len(kernels) > report.MAX_OPERATOR_ROWS:
        title = f"The slowest {_SLOWEST} of {len(kernels):,} kernels; --json lists them all"
        listed = sorted(kernels, key=lambda kernel: -kernel["median_ms"])[:_SLOWEST]

    def operator(kernel: dict[str, Any]) -> str:
        return f"{kernel['operator']} {report.some_names(kernel.get('nodes', ()))}".rstrip()

    rows = [
        (report.spans(k["ops"]), operator(k), k["vendor"], k["kernel"], *cost(k["median_ms"]))
        for k in listed
    ]
    report.table(title, (">#", "Operator", "Vendor", "Kernel", ">ms", ">Share"), rows)
    if len(kinds := _by_kind(kernels)) < len(kernels):
        report.table(
            "By kind of operator",
            ("Operator", "Vendor", ">Kernels", ">ms", ">Share"),
            [(k["operator"], k["vendor"], k["kernels"], *cost(k["total_ms"])) for k in kinds],
        )
