"""An ONNX model as plain Python objects. Nodes name their tensors, as in the file."""

import heapq
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from splice.errors import ModelError
from splice.ir.graph import Array, Tensor

MICROSOFT = "com.microsoft"


@dataclass(eq=False)
class Node:
    """`kind` starts with its domain unless that is ONNX's own, as in "com.microsoft.FusedConv". An
    operand that is left out has the name "".
    """

    index: int  # Its position in the file's graph.
    kind: str
    name: str
    inputs: list[str]
    outputs: list[str]
    attributes: dict[str, Any]  # A list is a tuple, a tensor is an array, and a graph is a `Body`.
    opset: int
    function: "Body | None" = None  # Its definition, if the model has one.
    refusal: str = ""  # What about the node cannot be read.
    defined_as: str = ""  # The operator that a pattern has put in its place.

    @property
    def meaning(self) -> str:
        return self.defined_as or self.kind

    def is_plain(self, *kinds: str) -> bool:
        """Whether it is one of these operators, with its usual meaning and one output."""
        is_own = not (self.defined_as or self.function or self.refusal)
        return self.kind in kinds and is_own and len(self.outputs) == 1

    @property
    def bodies(self) -> list["Body"]:
        return [each for each in self.attributes.values() if isinstance(each, Body)]

    @property
    def captures(self) -> list[str]:
        """The tensors that its graphs read from the graph that it is in."""
        return list(dict.fromkeys(name for body in self.bodies for name in body.captures))

    @property
    def reads(self) -> list[str]:
        return [*filter(None, self.inputs), *self.captures]


@dataclass(eq=False)
class Body:
    """A graph or a function. `constants` has those of the enclosing graphs too."""

    name: str
    nodes: list[Node]  # In running order.
    inputs: list[str]
    outputs: list[str]
    constants: Mapping[str, Array]
    captures: list[str] = field(default_factory=list)
    declared: Mapping[str, Tensor] = field(default_factory=dict)  # Where the file gives a type.

    def producers(self) -> dict[str, Node]:
        return {name: node for node in self.nodes for name in node.outputs if name}

    def readers(self) -> defaultdict[str, list[Node]]:
        readers = defaultdict(list)
        for node in self.nodes:
            for name in node.reads:
                readers[name].append(node)
        return readers

    def needed(self) -> set[Node]:
        """The nodes that the outputs depend on."""
        names, nodes = set(self.outputs), set()
        for node in reversed(self.nodes):
            if any(name in names and name not in self.constants for name in node.outputs):
                nodes.add(node)
                names.update(node.reads)
        return nodes


@dataclass(frozen=True)
class Model:
    graph: Body
    metadata: Mapping[str, bytes]


def in_running_order(nodes: list[Node]) -> list[Node]:
    """ONNX asks for this order, but optimisers do not always keep it."""
    writers: dict[str, int] = {}
    for node in nodes:
        for name in filter(None, node.outputs):
            if name in writers:
                raise ModelError(f"'{name}' is written twice, the second time by {describe(node)}")
            writers[name] = node.index
    waiting = [{writers[name] for name in node.reads if name in writers} for node in nodes]
    ordered = [nodes[index] for index in _released(waiting)]
    if len(ordered) < len(nodes):
        stuck = next(node for node in nodes if waiting[node.index])
        raise ModelError(f"the graph has a cycle, so {describe(stuck)} can never run")
    return ordered


def _released(waiting: list[set[int]]) -> Iterator[int]:
    """Yields each index once all that it waits for have been yielded, the lowest first."""
    followers = defaultdict(list)
    for index, earlier in enumerate(waiting):
        for each in earlier:
            followers[each].append(index)
    ready = [index for index, earlier in enumerate(waiting) if not earlier]
    while ready:
        yield (done := heapq.heappop(ready))
        for index in followers[done]:
            waiting[index].remove(done)
            if not waiting[index]:
                heapq.heappush(ready, index)


def describe(node: Node) -> str:
    name = f" '{node.name}'" if node.name else ""
    return f"operator {node.index} ({node.kind}{name})"
