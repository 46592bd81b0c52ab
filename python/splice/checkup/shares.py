"""How much of a model a device can take, counted in multiply-accumulates (MACs)."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from splice.graph.ir import NO_TENSOR, Graph, Operator
from splice.native.environment import Verdict
from splice.planning.partition import dependencies, partition

# A recurrent layer multiplies each row of its input by matrices among this many first operands.
_RECURRENT = {
    "RNN": 3,
    "SVDF": 3,
    "UNIDIRECTIONAL_SEQUENCE_RNN": 3,
    "BIDIRECTIONAL_SEQUENCE_RNN": 7,
    "LSTM": 17,
    "UNIDIRECTIONAL_SEQUENCE_LSTM": 17,
    "BIDIRECTIONAL_SEQUENCE_LSTM": 34,
}


@dataclass(frozen=True)
class Declined:
    operator: str
    count: int
    macs: int
    reason: str


@dataclass(frozen=True)
class Share:
    operators: int
    macs: int
    pieces: int  # Partitions, if every other operator runs on one other device.
    declined: tuple[Declined, ...]  # The most MACs first.


def count_macs(graph: Graph, op: Operator) -> int:
    """Those of convolutions, matrix products and recurrent layers. A subgraph counts once."""
    if op.subgraphs:
        return sum(count_macs(g, inner) for g in op.subgraphs.values() for inner in g.operators)
    shapes = [() if index == NO_TENSOR else graph.tensors[index].shape for index in op.inputs]
    results = graph.tensors[op.outputs[0]].size if op.outputs else 0
    match op.kind:
        case "CONV_2D" | "FULLY_CONNECTED":
            return results * math.prod(shapes[1][1:])
        case "DEPTHWISE_CONV_2D" | "CONV_3D":
            return results * math.prod(shapes[1][:-1])
        case "TRANSPOSE_CONV" | "CONV_3D_TRANSPOSE":
            return math.prod(shapes[2]) * math.prod(shapes[1][:-1])
        case "BATCH_MATMUL":
            return results * shapes[0][-2 if op.attributes.get("adj_x") else -1]
        case kind if kind in _RECURRENT:
            matrices = [shape for shape in shapes[1 : _RECURRENT[kind]] if len(shape) == 2]
            return math.prod(shapes[0][:-1]) * sum(map(math.prod, matrices))
    return 0


def share_of(graph: Graph, verdicts: Sequence[Verdict]) -> Share:
    taken = [verdict.supported for verdict in verdicts]
    macs = [count_macs(graph, op) for op in graph.operators]
    counts: Counter[tuple[str, str]] = Counter()
    costs: Counter[tuple[str, str]] = Counter()
    for op, verdict, cost in zip(graph.operators, verdicts, macs, strict=True):
        if not verdict.supported:
            counts[op.label, verdict.reason] += 1
            costs[op.label, verdict.reason] += cost
    return Share(
        sum(taken),
        sum(macs) - costs.total(),
        sum(taken[region[0]] for region in partition(dependencies(graph), taken)),
        tuple(Declined(k[0], counts[k], cost, k[1]) for k, cost in costs.most_common()),
    )
