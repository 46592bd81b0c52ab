"""Printing. Names come from models and vendors, so they are shown as text and never as markup."""

import json
import math
import re
import sys
from collections.abc import Iterable, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

import splice
from splice.support.names import visible, visible_message
from splice.tools.reports.ports import PortGroup

MAX_OPERATOR_ROWS = 200  # A longer table of operators or kernels is summarised by kind.


def _shown(text: str) -> str:
    """Escapes control characters, and any characters that the terminal's encoding lacks."""
    encoding = sys.stdout.encoding or "utf-8"
    return visible(text).encode(encoding, "backslashreplace").decode(encoding)


def say(text: str = "", style: str = "") -> None:
    """Prints one line. Leading and trailing newlines are kept, and any others are escaped."""
    spelled = re.sub(r"(?s)[^\n](.*[^\n])?", lambda line: _shown(line[0]), text)
    Console(soft_wrap=True).print(Text(spelled, style))


def say_lines(lines: Iterable[str], style: str = "") -> None:
    Console(soft_wrap=True).print(Text("\n".join(map(_shown, lines)), style))


def say_message(message: str, style: str = "", indent: int = 2) -> None:
    """Prints an error message, and indents every line after the first."""
    first, *later = message.split("\n")
    say_lines([first, *(" " * indent + line.removeprefix("  ") for line in later)], style)


def one_line(message: str) -> str:
    """An error's lines joined, for a table's cell or a page."""
    return " ".join(line.strip() for line in message.split("\n"))


def complain(level: str, message: str) -> None:
    print(f"splice: {level}: {visible_message(message)}", file=sys.stderr)


def table(title: str, headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A heading that starts with ">" is for a column of numbers."""
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for heading in headings:
        grid.add_column(
            Text(_shown(heading.lstrip(">"))),
            justify="right" if heading.startswith(">") else "left",
            overflow="fold",
        )
    for row in rows:
        grid.add_row(*(Text(_shown(str(cell))) for cell in row))
    say(f"\n{title}", "bold")
    Console(width=None if sys.stdout.isatty() else 200).print(grid)


def _jsonable(value: Any) -> Any:
    """JSON has no NaN, infinity or complex numbers, so those become strings."""
    if isinstance(value, dict):
        return {key: _jsonable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_jsonable(item) for item in value]
    unwritable = isinstance(value, complex) or (
        isinstance(value, float) and not math.isfinite(value)
    )
    return str(value) if unwritable else value


def print_json(report: dict[str, Any]) -> None:
    print(json.dumps(_jsonable(report), indent=2))


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def shortened(name: str, width: int = 40) -> str:
    """Keeps the end of a long name. Converters join the names of fused layers, and the last part is
    the most informative.
    """
    return name if len(name) <= width else "..." + name[3 - width :]


def some_names(names: Iterable[str]) -> str:
    """The first of some nodes' names, and how many more there are."""
    first, *others = [each for each in dict.fromkeys(names) if each] or [""]
    return shortened(first) + (f" and {len(others)} more" if others else "")


def spans(indices: Sequence[int]) -> str:
    """[0, 1, 2, 5] as "0-2, 5"."""
    runs: list[list[int]] = []
    for index in indices:
        if runs and runs[-1][-1] == index - 1:
            runs[-1][1:] = [index]
        else:
            runs.append([index])
    return ", ".join("-".join(map(str, run)) for run in runs)


def vendors_used(plan: splice.Plan) -> list[dict[str, Any]]:
    """Each device that runs part of the plan, and how much it runs."""
    used: dict[str, dict[str, Any]] = {}
    for partition in plan.partitions:
        blank = {
            "vendor": partition.label,
            "device": partition.device_name,
            "virtual": partition.is_virtual,
        }
        entry = used.setdefault(partition.label, {**blank, "operators": 0, "partitions": 0})
        entry["operators"] += len(partition.ops)
        entry["partitions"] += 1
    return list(used.values())


def say_vendors(plan: splice.Plan) -> None:
    say_used(vendors_used(plan))


def say_used(vendors: Iterable[dict[str, Any]]) -> None:
    for used in vendors:
        device = used["device"] + (", virtual" if used["virtual"] else "")
        share = (
            f"{counted(used['operators'], 'operator')} in "
            f"{counted(used['partitions'], 'partition')}"
        )
        say(f"Ran on {used['vendor']} ({device}): {share}")


def port_line(side: str, ports: Sequence[splice.TensorInfo], group: PortGroup) -> str:
    """`side` is "Input" or "Output"."""
    if not group.alike:
        return counted(len(group.members), f"more {side.lower()}")
    port = ports[group.members[0]]
    text = f"'{group.label}': {port}"
    if port.scale is not None:
        text += f", scale {port.scale:.6g}, zero point {port.zero_point}"
    if axes := port.dynamic_axes:
        text += f", dynamic {'axis' if len(axes) == 1 else 'axes'} {', '.join(map(str, axes))}"
    count = len(group.members)
    return f"{side} {text}" if count == 1 else f"{count} {side.lower()}s {text}"


def port_json(port: splice.TensorInfo) -> dict[str, Any]:
    return {**vars(port), "dtype": str(port.dtype)}


def entries_json(plans: Sequence[splice.Plan]) -> list[dict[str, Any]]:
    return [
        {"signature": plan.signature, "inputs": {port.name: port.shape for port in plan.inputs}}
        for plan in plans
    ]


def say_entries(plans: Sequence[splice.Plan]) -> None:
    """A line for each entry of a file, with the shapes that distinguish it from its signature's
    other entries.
    """
    for number, plan in enumerate(plans):
        others = [other.inputs for other in plans if other.signature == plan.signature]
        shapes = "".join(
            f", '{port.name}' {port.shape}"
            for port in plan.inputs
            if any(p.name == port.name and p.shape != port.shape for own in others for p in own)
        )
        say(f"Entry {number}: {plan.signature or 'no signature'}{shapes}")
