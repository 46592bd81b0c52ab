"""Gives each operator to the first device, in order of preference, that supports it."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from splice.errors import UnsupportedError
from splice.graph.ir import Graph
from splice.native.dispatch import GraphView
from splice.native.environment import Environment
from splice.planning import compilers
from splice.planning.compilers import whole_view
from splice.planning.vendors import Device

__all__ = ["Choice", "place", "whole_view"]

_MOST_INDICES_LISTED = 8


@dataclass(frozen=True)
class Choice:
    device: Device
    exact: bool
    declined: tuple[tuple[str, str], ...]  # Each preferred device's label, and its reason.
    pinned: bool = False


def place(
    environment: Environment,
    graph: Graph,
    devices: Iterable[Device],
    remedy: str = "",
    pins: Mapping[int, Device] | None = None,
) -> list[Choice]:
    """`devices` is read only as far as is needed, so a fallback that is not needed is never
    opened. `pins` gives the only device for some operators, by their index in the source model.
    """
    view = whole_view(environment, graph)
    choices = _pinned(environment, graph, view, pins or {})
    declined: dict[int, list[tuple[str, str]]] = {
        index: [] for index in range(len(graph.operators)) if index not in choices
    }
    asked: set[Device] = set()
    for device in devices if declined else ():
        if device in asked:
            continue
        asked.add(device)
        verdicts = compilers.verdicts(environment, device, graph, view)
        for index in list(declined):
            if verdicts[index].supported:
                choices[index] = Choice(device, verdicts[index].exact, tuple(declined.pop(index)))
            else:
                declined[index].append(
                    (device.label, verdicts[index].reason or "it gave no reason")
                )
        if not declined:
            break
    if declined:
        hint = _name_adopter({graph.operators[index].custom_name for index in declined}, asked)
        raise UnsupportedError(_explain(graph, declined) + (hint or remedy))
    return [choices[index] for index in range(len(graph.operators))]


def _pinned(
    environment: Environment, graph: Graph, view: GraphView, pins: Mapping[int, Device]
) -> dict[int, Choice]:
    choices, declined = {}, {}
    for device in dict.fromkeys(pins.values()):
        verdicts = compilers.verdicts(environment, device, graph, view)
        for index, (op, verdict) in enumerate(zip(graph.operators, verdicts, strict=True)):
            if pins.get(op.source) is device and verdict.supported:
                choices[index] = Choice(device, verdict.exact, (), pinned=True)
            elif pins.get(op.source) is device:
                declined[index] = [(device.label, verdict.reason)]
    if declined:
        raise UnsupportedError(_explain(graph, declined) + "\nEach is pinned to that vendor.")
    return choices


def _name_adopter(custom_names: set[str], asked: set[Device]) -> str:
    for vendor, adopter in compilers.adopters() if any(custom_names) else ():
        if adopter.custom_name in custom_names and all(d.vendor != vendor for d in asked):
            return f"\nThis model was compiled for {vendor}: list that among the vendors."
    return ""


def _explain(graph: Graph, declined: dict[int, list[tuple[str, str]]]) -> str:
    groups: defaultdict[tuple[str, str], list[int]] = defaultdict(list)
    for index, reasons in declined.items():
        op = graph.operators[index]
        why = "; ".join(f"{label}: {reason}" for label, reason in reasons) or "there is no device"
        groups[op.label, why].append(op.source)
    lines = [f"no vendor takes {len(declined)} of the model's operators:"]
    for (label, why), sources in groups.items():
        listed = ", ".join(map(str, sources[:_MOST_INDICES_LISTED]))
        more = ", ..." if len(sources) > _MOST_INDICES_LISTED else ""
        lines.append(f"  {label} ({listed}{more}): {why}")
    return "\n".join(lines)
