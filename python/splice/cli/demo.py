"""`splice demo`: a generated network on each vendor that is present, and then a transformer."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

import splice
from splice.cli import options, outputs, report
from splice.cli.demo_transformer import print_lengths, run_lengths
from splice.cli.inspect import plan_json, print_memory, print_partitions
from splice.cli.timing import measure
from splice.importers.tflite.writer import write_tflite
from splice.ir.graph import Array, Graph
from splice.planning.vendors import discover
from splice.support.files import write_atomically
from splice.tools.demo import network

_PICTURES = 3
_ORACLE = "reference"


def demo(
    threads: options.Threads = None,
    library_dirs: options.LibraryDirs = None,
    settings: options.Options = None,
    save: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write the network as a .tflite file, and run nothing."),
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Run generated models on each vendor and split among them; check and time the results."""
    graph = network.quantized_graph()
    if save is not None:
        outputs.claim(save, options.Loading(library_dirs=library_dirs))
        write_atomically(save, write_tflite(graph))
        if as_json:
            report.print_json({"saved": str(save)})
        else:
            report.say(f"Wrote {save}: an untrained int8 network in the shape of MobileNetV2.")
        return
    graph = _with_logits(graph)
    data = write_tflite(graph)
    pictures = [network.picture(seed) for seed in range(_PICTURES)]

    def load(data: bytes, vendor: str | None, pin: dict[int, str] | None = None) -> splice.Model:
        return options.Loading(vendor, False, threads, library_dirs, settings).load(data, pin)

    with load(data, _ORACLE) as oracle:
        expected = [oracle.run(picture) for picture in pictures]
    trials, absent = [], []
    for library in discover(library_dirs or ()).libraries:
        try:
            if library.error is None:
                with load(data, library.id) as model:
                    trials.append({"first_choice": library.id, **_trial(model, pictures, expected)})
        except splice.VendorError as cause:
            absent.append(str(cause))
    split = None
    if len(sharers := _sharers(trials)) > 1:
        count = len(graph.operators)
        pin = {i: sharers[i * len(sharers) // count] for i in range(count)}
        with load(data, None, pin) as model:
            split = _trial(model, pictures, expected)
    checked = [*trials, split] if split else trials
    are_exact = all(trial["identical"] or not trial["claims_exact"] for trial in checked)
    lengths = run_lengths(load)
    passed = are_exact and all(trial["agrees"] for trial in lengths)

    with load(data, None) as model:
        if as_json:
            report.print_json(
                {"passed": passed, "trials": trials, "split": split, "absent": absent}
                | {"transformer": lengths}
                | plan_json(model)
            )
        else:
            _print(graph, model, trials, split, absent)
            print_lengths(lengths)
    if not passed:
        fault = "a vendor that claims to be exact gave other bytes than reference"
        report.complain("error", "the transformer's results are wrong" if are_exact else fault)
        raise typer.Exit(1)


def _with_logits(graph: Graph) -> Graph:
    """Adds the logits as an output, because softmax would hide a small error in them."""
    return Graph(
        graph.tensors,
        graph.operators,
        graph.inputs,
        (*graph.outputs, graph.operators[-1].inputs[0]),
    )


def _sharers(trials: list[dict[str, Any]]) -> list[str]:
    """The vendors to split the model among: those that ran all of it, with `cpu` last.

    `reference` is included only if there would otherwise be fewer than two.
    """
    able = [t for t in trials if [v["vendor"] for v in t["vendors"]] == [t["first_choice"]]]
    names = [t["first_choice"] for t in sorted(able, key=lambda t: t["first_choice"] == "cpu")]
    others = [name for name in names if name != _ORACLE]
    return others if len(others) > 1 else names


def _trial(
    model: splice.Model, pictures: list[Array], expected: Sequence[list[Array]]
) -> dict[str, Any]:
    identical = all(
        np.array_equal(ours, theirs)
        for picture, wanted in zip(pictures, expected, strict=True)
        for ours, theirs in zip(model.run(picture), wanted, strict=True)
    )
    with model.bind([pictures[0]]) as bound:
        timing = measure(bound, warmup=2, runs=None, seconds=0.3)
    exact = all(placement.exact for placement in model.plan.placements)
    return {
        "vendors": report.vendors_used(model.plan),
        "identical": identical,
        "claims_exact": exact,
        **asdict(timing),
    }


def _shares(vendors: list[dict[str, Any]]) -> str:
    if len(vendors) == 1:
        return f"{vendors[0]['operators']} on {vendors[0]['device']}"
    return ", ".join(f"{each['operators']} on {each['vendor']}" for each in vendors)


def _print(
    graph: Graph,
    model: splice.Model,
    trials: list[dict[str, Any]],
    split: dict[str, Any] | None,
    absent: list[str],
) -> None:
    weights = sum(tensor.size for tensor in graph.tensors if tensor.is_constant)
    report.say(
        f"An untrained int8 network in the shape of MobileNetV2: {len(graph.operators)} operators, "
        f"{weights:,} seeded weights."
    )
    report.say("Its answers mean nothing, but every vendor must give the same ones.")
    print_partitions(model.plan)
    print_memory(model)
    rows = [
        (
            trial.get("first_choice", "(split)"),
            _shares(trial["vendors"]),
            f"{trial['median_ms']:.3f}",
            "identical" if trial["identical"] else "DIFFERENT",
        )
        for trial in ([*trials, split] if split else trials)
    ]
    report.table(
        "Each vendor as first choice, and the model split among them",
        ("Vendor", "Operators", ">Median ms", "Against reference"),
        rows,
    )
    for reason in absent:
        report.say_message(f"Could not use {reason}")
