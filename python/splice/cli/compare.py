"""`splice compare`: finds the first operator at which a vendor differs from `reference`."""

import shlex
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.text import Text

import splice
from splice.cli import options, progress, report
from splice.cli.inputs import given_or_random
from splice.cli.pictures import PixelScaling
from splice.ir.graph import Array

if TYPE_CHECKING:
    from splice.conformance.numbers.comparison import Comparison, Fault

_MAX_LISTED = 20


@options.with_loading
def compare(
    model: options.ModelPath,
    loading: options.Loading,
    inputs: options.Inputs = None,
    seed: Annotated[int, typer.Option(min=0, help="For random inputs, when none are given.")] = 0,
    failures: Annotated[
        Path, typer.Option(metavar="DIR", help="Where to save the first fault, as a small model.")
    ] = Path("compare-failures"),
    pixels: options.Pixels = PixelScaling.AUTO,
    as_json: options.Json = False,
) -> None:
    """Find the first operator at which a vendor departs from the reference vendor."""
    with loading.load(model) as loaded:
        plan = loaded.plan
    given = given_or_random(plan, inputs, pixels) if inputs else None
    comparisons, flat = _compare(model, loading, plan, given, seed)
    found = [(fault, each) for each in comparisons for fault in each.faults]
    found.sort(key=lambda pair: pair[0].operators[-1])
    faults = [fault for fault, _ in found]
    saved = _save(*found[0], failures) if found else None

    if as_json:
        report.print_json(
            {
                "model": str(model),
                "vendors": [
                    {
                        "vendor": each.subject.vendor,
                        "compared": each.compared,
                        "exact": each.exact,
                        "notes": list(each.notes),
                    }
                    for each in comparisons
                ],
                "faults": [asdict(fault) for fault in faults],
                "saved": saved,
                "flat": flat,
            }
        )
    else:
        fed = "the given inputs" if inputs else "random inputs"
        _print(plan, comparisons, flat, faults, saved, fed)
    if faults:
        raise typer.Exit(1)


def _compare(
    path: Path, loading: options.Loading, plan: splice.Plan, given: list[Array] | None, seed: int
) -> tuple[list["Comparison"], list[int]]:
    """Returns the comparisons for the first inputs that show a fault, or else for the last inputs.

    It also returns the operators whose results barely vary on any of the random inputs.
    """
    # These import the case generators, which would slow the start of every other command.
    from splice.conformance.numbers import Subject
    from splice.conformance.numbers.comparison import Comparison
    from splice.conformance.numbers.models import evaluate_model, read_model, spreading_inputs
    from splice.conformance.numbers.runner import Reference
    from splice.conformance.numbers.sample import Sample

    shares: defaultdict[str, set[int]] = defaultdict(set)
    for partition in plan.partitions:
        if partition.vendor != "reference" or loading.hosting.launcher:
            shares[partition.label].update(partition.ops)
    if not shares:
        raise splice.InputError(
            f"no operator of {path} runs on a vendor other than reference, so there is nothing to "
            "compare; `splice inspect` says why"
        )
    libraries = tuple(map(str, loading.custom_ops or ()))
    reference = Reference(libraries)
    graph = read_model(reference, path, loading.signature, loading.shapes)
    subjects = {
        label: Subject(
            label,
            tuple(map(str, loading.library_dirs or ())),
            loading.vendor_options.get(label.partition(":")[0], {}),
            loading.threads,
            loading.hosting,
            libraries,
        )
        for label in shares
    }

    def trace(values: Sequence[Array]) -> Sample:
        return evaluate_model(reference, Sample.of(path.name, graph, values))

    with progress.console().status("Running reference") as status:
        feeds: list[Sequence[Array]] = [given or ()]
        flat: set[int] = set()
        if given is None:
            placed = set().union(*shares.values())
            operators = (op for op in graph.operators if op.source in placed)
            feeds, still_flat = spreading_inputs(reference, path.name, graph, operators, seed)
            flat = {op.source for op in still_flat}
        for model in map(trace, feeds):
            comparisons = []
            for label, share in shares.items():
                count = report.counted(len(share), "operator")
                status.update(Text(f"Comparing {count} on {label}"))
                comparisons.append(Comparison(subjects[label], model, share))
            if any(each.faults for each in comparisons):
                break
    return comparisons, sorted(flat)


def _save(fault: "Fault", comparison: "Comparison", folder: Path) -> dict[str, str] | None:
    try:
        model, inputs = map(str, comparison.save(fault, folder))
    except splice.InputError as cause:
        report.complain("warning", str(cause))
        return None
    subject = comparison.subject
    words = ["splice", "compare", model, "-i", inputs, "--vendors", subject.vendor]
    words += ["--isolate"] if subject.is_hosted and not subject.hosting.launcher else []
    return {"model": model, "inputs": inputs, "command": shlex.join(words + subject.arguments())}


def _name(fault: "Fault", plan: splice.Plan) -> str:
    noun = "operator" if len(fault.operators) == 1 else "operators"
    nodes = report.some_names(
        each.name for each in plan.placements if each.index in fault.operators
    )
    return f"{noun} {report.spans(fault.operators)} ({', '.join(fault.kinds)}) {nodes}".rstrip()


def _print(
    plan: splice.Plan,
    comparisons: list["Comparison"],
    flat: list[int],
    faults: list["Fault"],
    saved: dict[str, str] | None,
    fed: str,
) -> None:
    for each in comparisons:
        count = report.counted(each.compared, "operator")
        report.say(f"Compared {count} on {each.subject.vendor}, {each.exact:,} of them bit for bit")
        for note in each.notes:
            report.say_message(f"Not compared: {note}", "yellow")
    if flat:
        report.say(
            f"Constant or saturated on every random input, which may hide a fault: "
            f"{'operator' if len(flat) == 1 else 'operators'} {report.spans(flat)}. Try --input.",
            "yellow",
        )
    if not faults:
        report.say(f"No operator departs from reference on {fed}.", "bold green")
        return
    first, *later = faults
    together = "" if len(first.operators) == 1 else ", only when they run together"
    report.say(f"\nFirst to depart: {_name(first, plan)} on {first.vendor}{together}", "bold red")
    report.say_message(f"Rule {first.rule}: {first.message}")
    if saved:
        report.say(f"Saved {saved['model']}. Repeat with:")
        report.say(f"  {saved['command']}")
    if later:
        more = f", the first {_MAX_LISTED} of {len(later):,}" if len(later) > _MAX_LISTED else ""
        report.table(
            f"Others that depart, each on the inputs that reference had{more}",
            ["Where", "Vendor", "Rule", "How"],
            [
                (_name(f, plan), f.vendor, f.rule, report.one_line(f.message))
                for f in later[:_MAX_LISTED]
            ],
        )
