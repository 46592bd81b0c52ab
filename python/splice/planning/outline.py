"""The placed graph without its weights: enough to draw it, and small enough to keep with a plan."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from splice.graph.ir import NO_TENSOR, Graph, Shape


@dataclass(frozen=True)
class Value:
    """A tensor that is not a constant."""

    name: str
    type: str
    shape: Shape
    bytes: int


@dataclass(frozen=True)
class Node:
    """An operator that runs. `inputs` and `outputs` index the outline's values."""

    source: int  # Its index in the source model. An unrolled loop gives one index many nodes.
    kind: str
    partition: int
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    constant_bytes: int


@dataclass(frozen=True)
class Outline:
    """`nodes` go partition by partition, each in the order of its executable's operators."""

    values: tuple[Value, ...] = ()
    nodes: tuple[Node, ...] = ()
    inputs: tuple[int, ...] = ()
    outputs: tuple[int, ...] = ()


def outline_of(graph: Graph, regions: Sequence[Sequence[int]]) -> Outline:
    numbers: dict[int, int] = {}

    def renumber(indices: Iterable[int]) -> tuple[int, ...]:
        return tuple(numbers.setdefault(index, len(numbers)) for index in indices)

    inputs, nodes = renumber(graph.inputs), []
    for partition, region in enumerate(regions):
        for op in map(graph.operators.__getitem__, region):
            read = {index: graph.tensors[index] for index in op.inputs if index != NO_TENSOR}
            varying = renumber(index for index, tensor in read.items() if not tensor.is_constant)
            weights = sum(tensor.nbytes for tensor in read.values() if tensor.is_constant)
            nodes.append(
                Node(op.source, op.label, partition, varying, renumber(op.outputs), weights)
            )
    outputs = renumber(graph.outputs)
    tensors = map(graph.tensors.__getitem__, numbers)
    values = tuple(Value(t.name, str(t.type), t.shape, t.nbytes) for t in tensors)
    return Outline(values, tuple(nodes), inputs, outputs)
