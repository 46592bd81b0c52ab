"""`splice doctor`: the checklist for judging a chip."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich.text import Text

import splice
from splice.cli import options, progress, report
from splice.ir.graph import Graph
from splice.ir.work import count_macs
from splice.loading.graphs import graph_of
from splice.tools.doctor import machine

if TYPE_CHECKING:
    from splice.tools.doctor.vendors import DeviceFacts, VendorFacts

_MAX_REASONS = 5
_ERRORS = "Not usable", "Problem"  # The rows whose values may take several lines.
_COMPILERS = {
    "device": "in the library, so it runs on the device",
    "host": "a Python package, which runs on a host",
    "absent": "none",
}


def doctor(
    model: Annotated[
        Path | None,
        typer.Argument(metavar="[MODEL]", help="Also say how much of this model each can take."),
    ] = None,
    vendors: Annotated[
        str | None, typer.Option(metavar="A,B", help="Only these vendors. Default: all.")
    ] = None,
    list_operators: Annotated[
        bool, typer.Option("--operators", help="List each device's operators and their types.")
    ] = False,
    library_dirs: options.LibraryDirs = None,
    settings: options.Options = None,
    input_shapes: options.InputShapes = None,
    signature: options.Signature = None,
    launcher: options.Launcher = None,
    timeout: options.Timeout = None,
    as_json: options.Json = False,
) -> None:
    """Show what is installed, what failed to load and why, and what each device can do."""
    # These are slow to import, and every other command would pay for it.
    from splice.tools.doctor import sample_graphs
    from splice.tools.doctor.vendors import Diagnosis

    given = options.Loading(settings=settings, input_shapes=input_shapes)
    ids = None if vendors is None else options.names(vendors)
    found = Diagnosis(library_dirs or (), given.vendor_options, ids, launcher, timeout)
    graph = None if model is None else graph_of(found.available, model, signature, given.shapes)
    _show_progress(found.examine(graph, list_operators))
    # With a launcher the vendors are on another machine, so this one is not described.
    here = None if launcher else machine.describe()
    totals = None if graph is None else _totals(model, graph)
    if as_json:
        report.print_json(
            {
                "splice": splice.__version__,
                "machine": here and asdict(here),
                "operators_asked": sample_graphs.operator_count(),
                "vendors": [asdict(vendor) for vendor in found.vendors],
                "model": totals,
            }
        )
        return
    report.say(f"Splice {splice.__version__}", "bold")
    if here:
        _section("This machine", _machine_lines(here))
    for vendor in found.vendors:
        _section(vendor.id or vendor.path, _vendor_lines(vendor))
        for device in vendor.devices:
            _lines(_device_lines(device, sample_graphs.operator_count()))
    devices = [device for vendor in found.vendors for device in vendor.devices]
    if list_operators:
        _print_operators(devices)
    if totals:
        _print_shares(totals, devices)


def _show_progress(labels: Iterator[str]) -> None:
    with progress.console().status("") as status:
        for label in labels:
            status.update(Text(f"Asking {label}"))


def _totals(model: Path | None, graph: Graph) -> dict[str, Any]:
    macs = sum(count_macs(graph, op) for op in graph.operators)
    return {"path": str(model), "operators": len(graph.operators), "macs": macs}


def _section(title: str, lines: Iterable[tuple[str, str]]) -> None:
    report.say(f"\n{title}", "bold")
    _lines(lines)


def _lines(lines: Iterable[tuple[str, str]]) -> None:
    for name, value in lines:
        if name.strip() in _ERRORS:
            report.say_message(f"  {name:<14}{value}", indent=16)
        else:
            report.say(f"  {name:<14}{value}")


def _listed(items: Iterable[str]) -> str:
    return ", ".join(items) or "none"


def _machine_lines(here: machine.Machine) -> Iterator[tuple[str, str]]:
    wasted = here.user_space_bits == 32 and here.architecture in ("aarch64", "armv8l", "x86_64")
    note = ", on a 64-bit processor, whose faster instructions it cannot use" if wasted else ""
    if here.board:
        yield "Board", here.board
    yield "Processor", "; ".join(here.processors) or "unknown"
    yield "Architecture", f"{here.architecture}, Linux {here.kernel}"
    yield "User space", f"{here.user_space_bits}-bit{note}"
    yield "Vectors", _listed(here.vector_instructions)
    yield "Dot products", _listed(here.dot_product_instructions)
    kinds = [
        f"{len(c.cores)} {c.role or 'alike'} ({report.spans(c.cores)})"
        + (f" at up to {c.max_mhz} MHz" if c.max_mhz else "")
        for c in here.clusters
    ]
    yield "Cores", "; ".join([*kinds, f"this process may use {here.usable_cores}"])


def _vendor_lines(vendor: "VendorFacts") -> Iterator[tuple[str, str]]:
    if vendor.id:
        yield "Library", vendor.path
    if vendor.abi_version:
        yield "Version", f"{vendor.name} {vendor.version}, for ABI {vendor.abi_version}"
    if vendor.error:
        yield "Not usable", vendor.error.removeprefix(f"{vendor.path}: ")
    if vendor.compiler:
        yield "Compiler", _COMPILERS[vendor.compiler]


def _device_lines(device: "DeviceFacts", operators_asked: int) -> Iterator[tuple[str, str]]:
    traits = [
        device.device_class.upper() if device.device_class != "other" else "other",
        "virtual" if device.virtual else "real",
        *(["the fallback"] if device.fallback else []),
        "programmable" if device.programmable else "runs only precompiled models",
    ]
    yield "Device", f"{device.label}: {device.name} ({_listed(traits)})"
    if device.operators is not None:
        yield "  Operators", f"{len(device.operators)} of {operators_asked}"
    elif device.formats is not None and not device.problems:
        yield "  Operators", "use --operators, since its compiler may take a minute"
    if device.formats is not None:
        yield "  Formats", _listed(name for name, why in device.formats.items() if why is None)
    yield "  Imports", _listed(device.imports)
    shared = [f"{other} ({_listed(kinds)})" for other, kinds in device.shares.items() if kinds]
    apart = [other for other, kinds in device.shares.items() if not kinds]
    if shared:
        yield "  Shares with", _listed(shared)
    if apart:
        yield "  Copies to", _listed(apart)
    memory = ["dedicated" if device.dedicated_memory else "the host's"]
    if device.memory_budget:
        memory.append(f"up to {device.memory_budget:,} bytes")
    if device.contiguous_memory is not None:
        memory.append(f"{'must' if device.contiguous_memory else 'need not'} be contiguous")
        memory.append(f"{device.layout} and aligned to {device.alignment}")
    yield "  Memory", _listed(memory)
    yield "  Async", "yes" if device.runs_async else "no; Splice uses a thread"
    yield "  Graphs", "yes" if device.chains else "no; partitions run one by one"
    for problem in device.problems:
        yield "  Problem", problem


def _print_operators(devices: list["DeviceFacts"]) -> None:
    taken = {device.label: device.operators for device in devices if device.operators}
    rows = [
        (name, *(" ".join(each.get(name, "-")) for each in taken.values()))
        for name in sorted(set().union(*taken.values()))
    ]
    report.table("Operators", ("Operator", *taken), rows)


def _percentage(part: int, whole: int) -> str:
    """Formats a percentage. A partial share never rounds to 0% or 100%."""
    if not whole:
        return "-"
    tenths = min(max(round(1000 * part / whole), part > 0), 1000 - (part < whole))
    return f"{tenths / 10:g}%"


def _print_shares(totals: dict[str, Any], devices: list["DeviceFacts"]) -> None:
    shares = {device.label: device.model for device in devices if device.model}
    title = f"{totals['path']}: {report.counted(totals['operators'], 'operator')}, "
    report.table(
        title + report.counted(totals["macs"], "MAC"),
        ("Device", ">MACs", ">Operators", ">Pieces"),
        [
            (n, _percentage(s.macs, totals["macs"]), s.operators, s.pieces)
            for n, s in shares.items()
        ],
    )
    rows = [
        (label, each.operator, each.count, _percentage(each.macs, totals["macs"]), each.reason)
        for label, share in shares.items()
        for each in share.declined[:_MAX_REASONS]
    ]
    if rows:
        headings = "Device", "Operator", ">Count", ">MACs", "Why"
        report.table(f"Declined (up to {_MAX_REASONS} causes for each device)", headings, rows)
