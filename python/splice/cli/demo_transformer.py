"""The second part of `splice demo`: one loaded transformer, run at two lengths."""

import time
from collections.abc import Callable, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

import splice
from splice.cli import report
from splice.cli.timing import measure
from splice.importers.tflite.writer import write_tflite
from splice.tools.demo import transformer

_LENGTHS = 16, 100
# The results are normalised, so they are near 1. Rounding moves them by about a millionth in
# float32, and by some thousandths where an option asks for float16.
_TOLERANCE, _REDUCED_TOLERANCE = 1e-4, 5e-2


def run_lengths(load: Callable[[bytes, str | None], splice.Model]) -> list[dict[str, Any]]:
    """`load` takes a model and a vendor, or None for the default choice."""
    data, trials = write_tflite(transformer.graph(_LENGTHS[0])), []
    with load(data, None) as model, load(data, "reference") as oracle:
        is_reduced = any(placement.precision for placement in model.plan.placements)
        for length in _LENGTHS:
            tokens, begin = transformer.tokens(length), time.perf_counter()
            (result,) = model.run(tokens)
            first_ms = (time.perf_counter() - begin) * 1e3
            difference = float(np.abs(result - oracle.run(tokens)[0]).max())
            with model.bind([tokens]) as bound:
                timing = measure(bound, warmup=2, runs=None, seconds=0.1)
            trials.append(
                {
                    "tokens": length,
                    "vendors": report.vendors_used(model.plan),
                    "difference": difference,
                    "agrees": difference <= (_REDUCED_TOLERANCE if is_reduced else _TOLERANCE),
                    **asdict(timing),
                    "first_ms": first_ms,
                }
            )
    return trials


def print_lengths(trials: Sequence[dict[str, Any]]) -> None:
    report.say(f"\nAn untrained float transformer of {transformer.LAYERS} layers, loaded once.")
    report.say_used(trials[0]["vendors"])
    rows = [
        (
            trial["tokens"],
            f"{trial['first_ms']:.3f}",
            f"{trial['median_ms']:.3f}",
            f"{'within' if trial['agrees'] else 'DIFFERENT by'} {trial['difference']:.0e}",
        )
        for trial in trials
    ]
    report.table(
        "The first run at a new length makes a plan for it",
        (">Tokens", ">First run, ms", ">Median ms", "Against reference"),
        rows,
    )
