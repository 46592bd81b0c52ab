"""Measures one device: each operator in its place in the model, a launch, and a copy."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from splice.ir.extract import extract
from splice.ir.graph import NO_TENSOR, Graph
from splice.ir.work import count_bytes
from splice.native.environment import Environment
from splice.planning.decision import Choice, Decision
from splice.planning.estimates import STEP_NS, DeviceCosts
from splice.planning.vendors import Device
from splice.runtime.bound import BoundModel
from splice.runtime.tuning.timing import bind_placement, run_ns, sample

_PROFILE_SECONDS = 0.1
_OVERHEAD_SECONDS = 0.01
_MIN_BYTES_FOR_A_RATE = 16384


@dataclass(frozen=True)
class _Profile:
    times: list[float]  # One for each operator. It is 0 for an operator on another device.
    partitions: int
    has_kernels: bool  # True if the vendor timed its kernels, and not just whole partitions.


def measure(
    environment: Environment,
    graph: Graph,
    device: Device,
    owners: Sequence[Device],
    guess: DeviceCosts,
) -> DeviceCosts:
    own = [index for index, owner in enumerate(owners) if owner is device]

    def profile(max_ops: int | None) -> _Profile:
        with bind_placement(environment, graph, Decision(list(map(Choice, owners))), max_ops) as (
            plan,
            bound,
        ):
            steps = {n for n, each in enumerate(plan.partitions) if each.label == device.label}
            runs = sample(lambda: _attribute(bound, steps, guess.compute), _PROFILE_SECONDS)
        return _Profile(np.min([times for times, _ in runs], 0).tolist(), len(steps), runs[0][1])

    found, hidden = profile(None), 0.0
    if not found.has_kernels and not device.capabilities.chains and len(own) > found.partitions:
        # Make each operator a partition, to time it separately. The added time is launch overhead.
        whole, found = found, profile(1)
        added = (sum(found.times) - sum(whole.times)) / (found.partitions - whole.partitions)
        hidden = max(min(added, *(found.times[index] for index in own)), 0)
    compute = list(guess.compute)
    for index in own:
        compute[index] = max(found.times[index] - hidden, 1)
    costs = DeviceCosts(compute, guess.launch, guess.per_byte)
    launch, per_byte = _launch_and_copy(environment, graph, device, own, costs)
    return DeviceCosts(compute, launch + hidden, per_byte)


def _attribute(
    bound: BoundModel, steps: set[int], guesses: Sequence[float]
) -> tuple[list[float], bool]:
    """Runs once. A fused kernel's time is divided among its operators by their estimates."""
    times, has_kernels = [0.0] * len(guesses), False
    for span in bound.profile():
        if span.partition in steps:
            has_kernels |= span.kernel not in ("partition", "chain")
            whole = sum(guesses[op] for op in span.ops)
            for op in span.ops:
                times[op] += span.seconds * 1e9 * guesses[op] / whole
    return times, has_kernels


def _launch_and_copy(
    environment: Environment, graph: Graph, device: Device, own: Sequence[int], costs: DeviceCosts
) -> tuple[float, float]:
    """Gives the time of a launch and of copying one byte. It fits a line through the overheads of
    two operators that run alone: a quick one with few bytes, and one with many for its time.
    """
    sizes = {i: count_bytes(graph, graph.operators[i]) for i in own if _can_run_alone(graph, i)}
    if not sizes:
        return costs.launch, costs.per_byte
    small = min(sizes, key=lambda i: sizes[i] + costs.compute[i])
    large = max(sizes, key=lambda i: sizes[i] ** 1.5 / costs.compute[i])
    launch, per_byte = _overhead(environment, graph, device, small), costs.per_byte
    if (more := sizes[large] - sizes[small]) >= _MIN_BYTES_FOR_A_RATE:
        per_byte = max(_overhead(environment, graph, device, large) - launch, 0) / more
    return max(launch - sizes[small] * per_byte, STEP_NS), per_byte


def _can_run_alone(graph: Graph, index: int) -> bool:
    """Random operands could make a loop run for ever, or be an invalid index or divisor."""
    op = graph.operators[index]
    given = (graph.tensors[t] for t in op.inputs if t != NO_TENSOR)
    return not op.subgraphs and all(
        t.data is not None or t.quantization or t.type.dtype.kind == "f" for t in given
    )


def _overhead(environment: Environment, graph: Graph, device: Device, index: int) -> float:
    op = graph.operators[index]
    inputs = [
        t for t in dict.fromkeys(op.inputs) if t != NO_TENSOR and graph.tensors[t].data is None
    ]
    alone = extract(graph.tensors, [op], inputs, op.outputs)
    with bind_placement(environment, alone, Decision([Choice(device)])) as (_, bound):
        kernels = sample(lambda: sum(span.seconds for span in bound.profile()), _OVERHEAD_SECONDS)
        return run_ns(bound, _OVERHEAD_SECONDS) - min(kernels) * 1e9
