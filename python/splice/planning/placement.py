"""Gives each operator to the first device, in order of preference, that supports it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from splice.errors import UnsupportedError
from splice.graph.ir import Graph
from splice.native.dispatch import GraphView
from splice.native.environment import Environment, Verdict
from splice.planning.encoding import encode_graph
from splice.planning.vendors import Device

_MOST_INDICES_LISTED = 8


@dataclass(frozen=True)
class Choice:
    device: Device
    exact: bool
    declined: tuple[tuple[str, str], ...]  # Each preferred device's label, and its reason.


def whole_view(environment: Environment, graph: Graph) -> GraphView:
    """A view of the whole graph, less any output that no operator writes or that is listed
    twice.
    """
    written = {index for op in graph.operators for index in op.outputs}
    outputs = tuple(index for index in dict.fromkeys(graph.outputs) if index in written)
    return environment.decode_graph_view(encode_graph(replace(graph, outputs=outputs)))


def place(
    environment: Environment, graph: Graph, devices: Iterable[Device], remedy: str = ""
) -> list[Choice]:
    """`devices` is read only as far as is needed, so a fallback that is not needed is never
    opened.
    """
    view = whole_view(environment, graph)
    choices: dict[int, Choice] = {}
    declined: dict[int, list[tuple[str, str]]] = {
        index: [] for index in range(len(graph.operators))
    }
    asked: set[Device] = set()
    for device in devices if declined else ():
        if device in asked:
            continue
        asked.add(device)
        verdicts = _ask(device, view, len(graph.operators))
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
        raise UnsupportedError(_explain(graph, declined) + remedy)
    return [choices[index] for index in range(len(graph.operators))]


def _ask(device: Device, view: GraphView, count: int) -> Sequence[Verdict]:
    if not device.library.info.has_compiler:
        return [Verdict(False, False, 0, "it runs only precompiled models")] * count
    return device.library.support(view, device.capabilities.target, device.options)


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
