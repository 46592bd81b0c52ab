"""`splice inspect`: where each operator runs and why, what is copied, and the memory it takes."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import asdict
from itertools import groupby
from pathlib import Path
from typing import Annotated, Any

import typer

import splice
from splice.cli import options, outputs, progress, report
from splice.cli.binding import bind_values
from splice.cli.inputs import given_or_random
from splice.cli.pictures import PixelScaling
from splice.ir.graph import Array
from splice.runtime.compiled import image
from splice.runtime.compiled.description import restore
from splice.support.files import write_atomically
from splice.tools.reports.page import page_of
from splice.tools.reports.policy import policy_of
from splice.tools.reports.ports import MAX_GROUPS, fold_ports
from splice.tools.reports.profile import medians, record

_MAX_ROWS = 40  # A longer table of partitions or copies is summarised by vendor.
_MAX_SPANS = 3


@options.with_loading
def inspect(
    model: options.ModelPath,
    loading: options.Loading,
    html: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write a page that draws the graph.")
    ] = None,
    times: Annotated[
        bool, typer.Option(help="Whether to run the model, to time the page's operators.")
    ] = True,
    in_full: Annotated[
        bool, typer.Option("--all", help="List every port, partition, operator and copy.")
    ] = False,
    inputs: options.Inputs = None,
    in_place: options.InPlace = False,
    pixels: options.Pixels = PixelScaling.AUTO,
    as_json: options.Json = False,
) -> None:
    """Show a model's partitions, why each operator went where it did, its copies and its memory."""
    if html:
        outputs.claim(html, loading, [model], outputs.input_files(inputs))
    elif inputs:
        raise splice.InputError("--input is what the model is timed on, so it needs --html FILE")
    elif in_place:
        raise splice.InputError("--in-place is how the model is timed, so it needs --html FILE")
    with progress.waiting(f"Loading {model}"):
        loaded = loading.load(model)
    with loaded:
        if html:
            values = given_or_random(loaded.plan, inputs, pixels) if times else None
            write_atomically(
                html, _page(model.name, loaded, values, bool(inputs), in_place).encode()
            )
        try:
            arena, why_not = loaded.measure_arena(), ""
        except splice.Error as cause:
            arena, why_not = None, str(cause)
        entries = _entries(model)
        if as_json:
            sizes = asdict(arena) if arena else None
            report.print_json(
                {
                    "model": str(model),
                    **plan_json(loaded),
                    "arena": sizes,
                    "entries": report.entries_json(entries),
                }
            )
            return
        report.say(str(model), "bold")
        _print_interface(loaded, in_full)
        if len(entries) > 1:
            report.say_entries(entries)
        print_partitions(loaded.plan, in_full)
        _print_policy(loaded.plan)
        _print_operators(loaded.plan, in_full)
        print_memory(loaded, in_full)
        if arena:
            _print_arena(arena)
        else:
            report.say_message(f"The arena for a C program is not known: {why_not}")
        for reason in loaded.passed_over:
            report.say_message(f"Passed over {reason}")
        if html:
            report.say(f"Wrote {html}")


def _entries(path: Path) -> list[splice.Plan]:
    """The plans in a `.splice` file. Empty for any other model, and for a pipe, which cannot be
    read twice.
    """
    if not path.is_file():
        return []
    with path.open("rb") as file:
        if file.read(len(image.MAGIC)) != image.MAGIC:
            return []
    saved = image.unpack(path.read_bytes())
    return restore(saved.description, saved.plans)


def _page(
    name: str, model: splice.Model, values: list[Array] | None, are_given: bool, in_place: bool
) -> str:
    """Draws the page even if the model fails to run, since it is most useful then."""
    if values is None:
        return page_of(name, model, [], "The model was not run.")
    try:
        with (
            bind_values(model, values, in_place) as bound,
            progress.bar("Timing each operator") as advance,
        ):
            bound.run()
            runs = record(bound, advance)
    except splice.Error as cause:
        report.complain("warning", f"the page has no times, since the model did not run: {cause}")
        return page_of(name, model, [], f"The model did not run: {report.one_line(str(cause))}")
    fed = "the given" if are_given else "random"
    note = f"Each time is the median of {report.counted(len(runs), 'run')} on {fed} inputs."
    return page_of(name, model, medians(runs), note)


def _vendor(plan: splice.Plan, placement: splice.Placement) -> str | None:
    return None if placement.partition is None else plan.partitions[placement.partition].label


def plan_json(model: splice.Model) -> dict[str, Any]:
    plan = model.plan
    return {
        "inputs": [report.port_json(port) for port in model.inputs],
        "outputs": [report.port_json(port) for port in model.outputs],
        "signatures": plan.signatures,
        "metadata": {name: len(content) for name, content in model.metadata.items()},
        "policy": plan.policy,
        "estimated_ns": plan.estimated_ns,
        "notes": plan.notes,
        "partitions": [
            {k: v for k, v in asdict(p).items() if k != "sources"} for p in plan.partitions
        ],
        "operators": [{**asdict(p), "vendor": _vendor(plan, p)} for p in plan.placements],
        "memory": asdict(model.memory),
        "passed_over": model.passed_over,
    }


def _print_interface(model: splice.Model, in_full: bool) -> None:
    for side, ports in (("Input", model.inputs), ("Output", model.outputs)):
        for group in fold_ports(ports, len(ports) if in_full else MAX_GROUPS):
            report.say(report.port_line(side, ports, group))
    if keys := list(model.signatures):
        shown = model.plan.signature or "the first graph"
        hint = f". This is {shown}; --signature KEY shows another" if len(keys) > 1 else ""
        report.say(f"Signatures: {', '.join(keys)}{hint}")
    if model.metadata:
        report.say(f"Embedded files: {', '.join(model.metadata)}")


def _summed_up(title: str, count: int) -> str:
    return f"{title}: {count:,}, summed up; --all lists each"


def _first_spans(indices: Iterable[int]) -> str:
    *first, rest = report.spans(sorted(indices)).split(", ", _MAX_SPANS)
    return ", ".join([*first, "..." if len(first) == _MAX_SPANS else rest])


def print_partitions(plan: splice.Plan, in_full: bool = True) -> None:
    rows = [
        (
            number,
            partition.label,
            partition.device_name + (" (virtual)" if partition.is_virtual else ""),
            "bytecode" if partition.is_bytecode else "graph view",
            report.spans(partition.ops),
        )
        for number, partition in enumerate(plan.partitions)
    ]
    if in_full or len(rows) <= _MAX_ROWS:
        report.table("Partitions", (">#", "Vendor", "Device", "Executable", "Operators"), rows)
        return
    report.table(
        _summed_up("Partitions", len(rows)),
        ("Vendor", "Device", ">Partitions", ">Operators"),
        [
            (
                used["vendor"],
                used["device"] + (" (virtual)" if used["virtual"] else ""),
                f"{used['partitions']:,}",
                f"{used['operators']:,}",
            )
            for used in report.vendors_used(plan)
        ],
    )


def _print_policy(plan: splice.Plan) -> None:
    report.say("\nPlacement", "bold")
    report.say_lines([policy_of(plan), *plan.notes])


def _expected(vendor: str | None, members: list[splice.Placement]) -> str:
    """The total estimated time of these operators on each vendor."""
    totals = Counter({vendor: sum(member.estimated_ns for member in members)})
    for member in members:
        totals.update({other.vendor: other.estimated_ns for other in member.alternatives})
    return ", ".join(f"{name} {total / 1e3:,.1f}" for name, total in totals.items() if total)


def _with_form(placement: splice.Placement) -> str:
    return f"{placement.kind} ({placement.form})" if placement.form else placement.kind


def _print_operators(plan: splice.Plan, in_full: bool) -> None:
    title, headings = "Operators", [">#", "Operator", ">Partition", "Vendor", "Exact", "Why"]
    if not in_full and len(plan.placements) > report.MAX_OPERATOR_ROWS:
        title = _summed_up(title, len({each.index for each in plan.placements}))
        rows, headings = _kind_rows(plan), ["#", "Operator", ">Count", *headings[3:]]
    else:
        rows = _operator_rows(plan)
    if plan.policy != "preference":
        headings.append("Measured, us" if plan.policy == "tuned" else "Estimated, us")
    cells = [(*row[:2], names, *row[2 : len(headings)]) for *row, names in rows]
    if any(each.name for each in plan.placements):
        report.table(title, [*headings[:2], "Node", *headings[2:]], cells)
    else:
        report.table(title, headings, [(*row[:2], *row[3:]) for row in cells])


def _exactness(placement: splice.Placement) -> str:
    reduced = f", {placement.precision}" if placement.precision else ""
    return "yes" if placement.exact else f"no{reduced}"


def _operator_rows(plan: splice.Plan) -> list[tuple[object, ...]]:
    """A row for each run of consecutive operators with the same kind and placement."""
    rows: list[tuple[object, ...]] = []
    for (kind, partition, exact, reason), run in groupby(
        plan.placements, lambda p: (_with_form(p), p.partition, _exactness(p), p.reason)
    ):
        members = list(run)
        where = (
            ("-", "-", "-") if partition is None else (partition, _vendor(plan, members[0]), exact)
        )
        indices = report.spans([member.index for member in members])
        expected = _expected(_vendor(plan, members[0]), members)
        rows.append((indices, kind, *where, reason, expected, _names(members)))
    return rows


def _names(members: list[splice.Placement]) -> str:
    return report.some_names(each.name for each in members)


def _kind_rows(plan: splice.Plan) -> list[tuple[object, ...]]:
    """A row for each kind of operator on each vendor, with its most common reason."""
    kinds = defaultdict(list)
    for each in plan.placements:
        kinds[_with_form(each), _vendor(plan, each), _exactness(each)].append(each)
    rows: list[tuple[object, ...]] = []
    for (kind, vendor, exact), members in sorted(kinds.items(), key=lambda item: -len(item[1])):
        (reason, _), *others = Counter(member.reason for member in members).most_common()
        if others:
            reason += f" (and {report.counted(len(others), 'other reason')})"
        indices = {member.index for member in members}
        where = (vendor, exact) if vendor else ("-", "-")
        expected = _expected(vendor, members)
        facts = len(indices), *where, reason, expected
        rows.append((_first_spans(indices), kind, *facts, _names(members)))
    return rows


def _print_arena(arena: splice.Arena) -> None:
    rows = [
        ("Activations", arena.activation_bytes, "Inputs, outputs, states and scratch"),
        ("Graph", arena.graph_bytes, "Descriptions of tensors and operators"),
        ("Vendors", arena.vendor_bytes, "Prepared operators and packed weights"),
        ("Session", arena.session_bytes, "Contexts, buffers and bindings"),
        ("Spare", arena.spare_bytes, "Padding, and room for loading"),
        ("Total", arena.size, "The size to give SpliceModelLoad on this machine"),
    ]
    cells = [(part, f"{size:,}", holds) for part, size, holds in rows]
    report.table("Arena for a C program", ("Part", ">Bytes", "Holds"), cells)


def _print_copies(model: splice.Model, in_full: bool) -> None:
    copies = model.memory.copies
    each_one = in_full or len(copies) <= _MAX_ROWS

    def end(partition: int | None) -> str:
        if partition is None:
            return "the application"
        label = model.plan.partitions[partition].label
        return f"{partition} ({label})" if each_one else label

    routes = [(end(copy.source), end(copy.destination), copy.reason) for copy in copies]
    if each_one:
        rows = [
            (report.shortened(copy.tensor), f"{copy.bytes:,}", *route)
            for copy, route in zip(copies, routes, strict=True)
        ]
        report.table("Copies", ("Tensor", ">Bytes", "From", "To", "Why"), rows)
        return
    sizes = defaultdict(list)
    for copy, route in zip(copies, routes, strict=True):
        sizes[route].append(copy.bytes)
    report.table(
        _summed_up("Copies", len(copies)),
        (">Tensors", ">Bytes", "From", "To", "Why"),
        [(len(own), f"{sum(own):,}", *route) for route, own in sizes.items()],
    )


def print_memory(model: splice.Model, in_full: bool = True) -> None:
    memory = model.memory
    if memory.copies:
        _print_copies(model, in_full)
    report.say(
        f"\nArena: {memory.arena_bytes:,} bytes. Device buffers: {memory.device_bytes:,} bytes. "
        f"Held by vendors: {memory.vendor_bytes:,} bytes. "
        f"Copied in each run: {sum(copy.bytes for copy in memory.copies):,} bytes."
    )
