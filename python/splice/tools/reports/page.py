"""One HTML file that draws a plan. This module gathers the facts, and web/ draws them.

Names reach the page only inside JSON, and leave it only as text nodes. The page's content security
policy allows nothing but its own script and style.
"""

import base64
import hashlib
import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from importlib.resources import files
from itertools import accumulate
from string import Template
from typing import Any

from splice.planning.outline import OutlineGraph
from splice.planning.plan import Placement, Plan, TensorInfo
from splice.runtime.kernel_times import KernelTime
from splice.runtime.model import Model
from splice.support.names import visible
from splice.tools.reports.lanes import Layout, lay_out
from splice.tools.reports.policy import policy_of
from splice.tools.reports.ports import fold_ports
from splice.tools.reports.profile import kinds_of, outline_graph

_SCRIPTS = "elements", "facts", "list", "overview", "panel", "main"  # Joined in this order.


def page_of(title: str, model: Model, kernels: Sequence[KernelTime], note: str) -> str:
    """`note` says where the times came from, or why there are none."""
    style, script = _read("page.css"), "\n".join(_read(f"{name}.js") for name in _SCRIPTS)
    facts = json.dumps(_spelled(facts_of(title, model, kernels, note)), separators=(",", ":"))
    return Template(_read("page.html")).substitute(
        style=style,
        script=script,
        style_hash=_hash(style),
        script_hash=_hash(script),
        facts=facts.replace("<", r"\u003c"),
    )


def facts_of(title: str, model: Model, kernels: Sequence[KernelTime], note: str) -> dict[str, Any]:
    plan, outline = model.plan, outline_graph(model.plan)
    rows, row_of_node = _rows(plan, outline)
    buses = _buses(rows)
    layout = _layout(rows, buses)
    live_bytes = _live_bytes(outline, _layout(rows, {}) if buses else layout, len(rows))
    for row, lane, live in zip(rows, layout.of_row, live_bytes, strict=True):
        row.update(lane=lane, live=live)
    memory = model.memory
    return {
        "title": title,
        "note": note,
        "placement": [policy_of(plan), *plan.notes],
        "tuned": plan.policy == "tuned",
        "rows": rows,
        "values": [
            {**vars(value), "lane": layout.of_value.get(buses.get(index, index))}
            for index, value in enumerate(outline.values)
        ],
        "partitions": [
            {
                "vendor": each.label,
                "device": each.device_name,
                "virtual": each.is_virtual,
                "bytecode": each.is_bytecode,
            }
            for each in plan.partitions
        ],
        "kernels": [
            {
                "rows": sorted(row_of_node[node] for node in each.nodes),
                "kinds": kinds_of(outline, each.nodes),
                "name": each.kernel,
                "ms": max(0, each.seconds * 1e3),
            }
            for each in kernels
            if each.nodes
        ],
        "copies": [asdict(copy) for copy in memory.copies],
        "arena": memory.arena_bytes,
        "deviceBuffers": memory.device_bytes,
        "idle": [asdict(each) for each in plan.placements if each.partition is None],
        "passedOver": model.passed_over,
    }


def _rows(plan: Plan, outline: OutlineGraph) -> tuple[list[dict[str, Any]], list[int]]:
    """Returns the page's rows, and the row of each node. The rows are the inputs, each partition's
    heading and operators, and the outputs.
    """
    placements = defaultdict(list)
    for each in plan.placements:
        placements[each.index, each.partition].append(each)
    rows = _port_rows("input", plan.inputs, outline.inputs)
    row_of_node, partition = [], None
    for node in outline.nodes:
        if node.partition != partition:
            partition = node.partition
            rows.append({"role": "cut", "partition": partition, "reads": [], "writes": []})
        # The operators of an unrolled loop share an index, and are told apart by their kind.
        same = placements[node.source, partition]
        own = [each for each in same if each.kind.endswith(f"/{node.kind}")] or same
        row_of_node.append(len(rows))
        rows.append(
            {
                "role": "operator",
                "label": own[0].kind if own else node.kind,
                "index": node.source,
                "node": own[0].name if own else "",
                "partition": partition,
                "reads": node.inputs,
                "writes": node.outputs,
                "constants": node.constant_bytes,
                "exact": all(each.exact for each in own),
                "precision": max((each.precision for each in own), default=""),
                "why": "; ".join(dict.fromkeys(each.reason for each in own)),
                "offers": _offers(plan.partitions[node.partition].label, own[0]) if own else [],
            }
        )
    return rows + _port_rows("output", plan.outputs, outline.outputs), row_of_node


def _port_rows(
    role: str, ports: Sequence[TensorInfo], values: Sequence[int]
) -> list[dict[str, Any]]:
    return [
        {
            "role": role,
            "label": group.label,
            "names": [ports[index].name for index in group.members],
            "reads": [],
            "writes": [],
            "writes" if role == "input" else "reads": [values[index] for index in group.members],
        }
        for group in fold_ports(ports[: len(values)])
    ]


def _buses(rows: Sequence[dict[str, Any]]) -> dict[int, int]:
    """The tensors of a collapsed row of ports share a lane. Maps each to the row's first."""
    folded = (row["reads"] or row["writes"] for row in rows if len(row.get("names", ())) > 1)
    return {value: values[0] for values in folded for value in values}


def _layout(rows: Sequence[dict[str, Any]], buses: Mapping[int, int]) -> Layout:
    def lines(values: Sequence[int]) -> list[int]:
        return [buses.get(value, value) for value in values]

    return lay_out([(lines(row["reads"]), lines(row["writes"])) for row in rows])


def _offers(vendor: str, placement: Placement) -> list[tuple[str, int]]:
    """Each vendor's estimated time in nanoseconds, with the chosen vendor first."""
    others = ((other.vendor, other.estimated_ns) for other in placement.alternatives)
    return [(name, ns) for name, ns in ((vendor, placement.estimated_ns), *others) if ns]


def _live_bytes(outline: OutlineGraph, layout: Layout, row_count: int) -> list[int]:
    """The bytes that are live at each row. States, which no row writes, are always live."""
    changes = [0] * (row_count + 1)
    for index, value in enumerate(outline.values):
        life = layout.lives.get(index, range(row_count))
        changes[life.start] += value.bytes
        changes[life.stop] -= value.bytes
    return list(accumulate(changes[:-1]))


def _spelled(facts: Any) -> Any:
    if isinstance(facts, dict):
        return {key: _spelled(item) for key, item in facts.items()}
    if isinstance(facts, list | tuple):
        return [_spelled(item) for item in facts]
    return visible(facts) if isinstance(facts, str) else facts


def _read(name: str) -> str:
    return files(__package__).joinpath("web").joinpath(name).read_text("utf-8")


def _hash(text: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
