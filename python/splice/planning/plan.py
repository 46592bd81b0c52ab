"""The plan: what runs where, and the bytes that tell the C runtime so."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from splice.errors import VendorError
from splice.ir.composites import COMPOSITE, kind_of, title
from splice.ir.extract import extract
from splice.ir.graph import NO_TENSOR, Graph, Operator, Shape, Tensor
from splice.native.environment import Environment
from splice.passes.lowering import has_lowering
from splice.planning import compilers
from splice.planning.decision import Alternative, Choice, Decision
from splice.planning.encoding import Encoded, Port, Step, encode_plan
from splice.planning.entry import Entry, Ports
from splice.planning.outline import Outline, outline_of
from splice.planning.partition import dependencies, limit, partition
from splice.planning.vendors import Device


@dataclass(frozen=True)
class TensorInfo:
    """One of a model's inputs or outputs. `scale` and `zero_point` are None unless it is
    quantised. The lengths of the `dynamic_axes` may differ from one run to the next.
    """

    name: str
    shape: Shape
    dtype: np.dtype[Any]
    scale: float | None
    zero_point: int | None
    dynamic_axes: tuple[int, ...] = ()

    def __str__(self) -> str:
        return f"{self.dtype} {self.shape}"


@dataclass(frozen=True)
class Partition:
    """`ops` are operator indices in the source model."""

    vendor: str
    ops: list[int]
    device: int
    device_name: str
    is_virtual: bool
    is_bytecode: bool
    # The source index of each operator of the executable, in order.
    sources: tuple[int, ...] = field(repr=False)

    @property
    def label(self) -> str:
        return f"{self.vendor}:{self.device}" if self.device else self.vendor


@dataclass(frozen=True)
class Placement:
    """Where one operator of the source model went. With no `partition`, it does not need to run."""

    index: int
    kind: str  # For a composite, its name. "WHILE/ADD" is an ADD in a loop that was unrolled.
    partition: int | None
    exact: bool
    reason: str
    estimated_ns: int = 0  # 0 if it is not known.
    # Why each other vendor does not run it.
    alternatives: tuple[Alternative, ...] = field(default=(), repr=False)
    # "whole" or "lowered" for an operator that has a lowering, such as a composite. Otherwise "".
    form: str = ""
    precision: str = ""  # "float16" or "bfloat16" if its vendor declares that. Otherwise "".
    name: str = ""  # An ONNX node's own name.


@dataclass(frozen=True, eq=False)
class Plan:
    inputs: tuple[TensorInfo, ...]
    outputs: tuple[TensorInfo, ...]
    partitions: tuple[Partition, ...]
    placements: tuple[Placement, ...] = field(repr=False)
    signatures: tuple[str, ...]  # The source model's signatures.
    data: NDArray[np.uint8] = field(repr=False)  # The plan's FlatBuffer. See `encoded`.
    outline: Outline = field(default=Outline(), repr=False)
    policy: str = "preference"  # Or "cost", or "tuned" if the times were measured.
    estimated_ns: int = 0  # For a whole run. It is 0 under "preference".
    notes: tuple[str, ...] = ()  # For example, why a vendor is left unused.
    constants: Sequence[NDArray[np.uint8]] = field(default=(), repr=False)
    signature: str = ""  # The signature that this plan runs, if any.
    # That signature's names, in its order, each with the index of its input or output.
    signature_inputs: Mapping[str, int] = field(default_factory=dict, repr=False)
    signature_outputs: Mapping[str, int] = field(default_factory=dict, repr=False)
    states: tuple[str, ...] = field(default=(), repr=False)  # The names of its state tensors.

    @property
    def encoded(self) -> Encoded:
        """The encoded plan. `bytes(plan.encoded)` is what SplicePlanLoad takes."""
        return Encoded(self.data, self.constants)


class PartitionError(VendorError):
    """A device failed on operators that it claimed, given by their indices in the source model."""

    def __init__(self, cause: VendorError, device: Device, sources: set[int]) -> None:
        super().__init__(str(cause), cause.status)
        self.device = device
        self.sources = sources


class Executables:
    """What devices load in order to run regions of one graph. Each is compiled only once."""

    def __init__(self, environment: Environment, graph: Graph) -> None:
        self.environment, self.graph = environment, graph
        self._made: dict[tuple[Device, tuple[int, ...]], Graph | bytes] = {}
        self._readers: defaultdict[int, set[int | None]] = defaultdict(set)
        for index, op in enumerate(graph.operators):
            for tensor in op.inputs:
                self._readers[tensor].add(index)
        for tensor in graph.outputs:
            self._readers[tensor].add(None)

    def ports(self, region: Sequence[int]) -> tuple[list[int], list[int]]:
        """A region's inputs, and the tensors that it writes for others to read."""
        graph, members = self.graph, set(region)
        operators = [graph.operators[index] for index in region]
        own = dict.fromkeys(tensor for op in operators for tensor in op.outputs)
        read = dict.fromkeys(t for op in operators for t in op.inputs if t != NO_TENSOR)
        inputs = [t for t in read if t not in own and graph.tensors[t].data is None]
        return inputs, [t for t in own if not self._readers[t] <= members]

    def of(self, device: Device, region: Sequence[int]) -> Graph | bytes:
        if (key := (device, tuple(region))) not in self._made:
            graph, operators = self.graph, [self.graph.operators[index] for index in region]
            part = extract(graph.tensors, operators, *self.ports(region), graph.name)
            try:
                self._made[key] = compilers.executable(self.environment, device, part)
            except VendorError as cause:
                raise self.blame(cause, device, region) from None
        return self._made[key]

    def blame(self, cause: VendorError, device: Device, region: Sequence[int]) -> PartitionError:
        return PartitionError(cause, device, {self.graph.operators[i].source for i in region})


def regions_of(graph: Graph, decision: Decision, max_ops: int | None) -> list[list[int]]:
    owners = [choice.device for choice in decision.choices]
    return limit(decision.regions or partition(dependencies(graph), owners), max_ops)


def make_plan(
    environment: Environment,
    entry: Entry,
    graph: Graph,
    decision: Decision,
    max_partition_ops: int | None = None,
    executables: Executables | None = None,
) -> Plan:
    """`graph` is the simplified form of `entry`, and `decision` places its operators."""
    choices, regions = decision.choices, regions_of(graph, decision, max_partition_ops)
    executables = executables or Executables(environment, graph)
    numbers: dict[int, int] = {}

    def renumber(indices: Sequence[int]) -> list[int]:
        return [numbers.setdefault(index, len(numbers)) for index in indices]

    steps, partitions = [], []
    for region in regions:
        device, operators = choices[region[0]].device, [graph.operators[index] for index in region]
        inputs, outputs = executables.ports(region)
        executable = executables.of(device, region)
        states = dict.fromkeys(
            t for op in operators for t in op.inputs if t != NO_TENSOR and graph.tensors[t].is_state
        )
        steps.append(
            Step(
                device.vendor,
                device.index,
                executable,
                renumber(inputs),
                renumber(outputs),
                renumber(list(states)),
            )
        )
        partitions.append(_describe(device, operators, isinstance(executable, bytes)))
    ends = (
        _named(entry.inputs, renumber(graph.inputs)),
        _named(entry.outputs, renumber(graph.outputs)),
    )
    # The executable, and not the plan, holds a state's initial value.
    tensors = [
        replace(t, data=None) if t.is_state else t for t in map(graph.tensors.__getitem__, numbers)
    ]
    encoded = encode_plan(tensors, steps, *ends, entry.signature)
    return Plan(
        describe_ports(entry.inputs, [graph.tensors[index] for index in graph.inputs]),
        describe_ports(entry.outputs, [graph.tensors[index] for index in graph.outputs]),
        tuple(partitions),
        _placements(entry.model.graphs[entry.graph].operators, graph, regions, choices),
        tuple(signature.key for signature in entry.model.signatures),
        encoded.data,
        outline=outline_of(graph, regions),
        policy=decision.policy,
        estimated_ns=decision.estimated_ns,
        notes=decision.notes,
        constants=encoded.constants,
        signature=entry.signature,
        signature_inputs=entry.inputs.in_signature,
        signature_outputs=entry.outputs.in_signature,
        states=tuple(tensor.name for tensor in tensors if tensor.is_state),
    )


def _named(ports: Ports, tensors: Sequence[int]) -> list[Port]:
    aliases = {index: name for name, index in ports.in_signature.items()}
    return [
        Port(tensor, name, aliases.get(index, name))
        for index, (tensor, name) in enumerate(zip(tensors, ports.names, strict=True))
    ]


def describe_ports(ports: Ports, tensors: Sequence[Tensor]) -> tuple[TensorInfo, ...]:
    return tuple(
        replace(_info(name, tensor), dynamic_axes=_dynamic_axes(marks, tensor.shape))
        for name, marks, tensor in zip(ports.names, ports.shape_signatures, tensors, strict=True)
    )


def _dynamic_axes(marks: Shape, shape: Shape) -> tuple[int, ...]:
    return tuple(i for i, mark in enumerate(marks) if mark < 0) if len(marks) == len(shape) else ()


def _describe(device: Device, operators: Sequence[Operator], is_bytecode: bool) -> Partition:
    sources, capabilities = tuple(op.source for op in operators), device.capabilities
    return Partition(
        device.vendor,
        sorted(set(sources)),
        device.index,
        capabilities.name,
        capabilities.is_virtual,
        is_bytecode,
        sources,
    )


def _info(name: str, tensor: Tensor) -> TensorInfo:
    quantization = tensor.quantization
    if quantization is None or quantization.scales.size != 1 or tensor.type.dtype.kind not in "iu":
        return TensorInfo(name, tensor.shape, tensor.type.dtype, None, None)
    scale, zero_point = float(quantization.scales[0]), int(quantization.zero_points[0])
    return TensorInfo(name, tensor.shape, tensor.type.dtype, scale, zero_point)


def _placements(
    stored: Sequence[Operator],
    graph: Graph,
    regions: Sequence[Sequence[int]],
    choices: Sequence[Choice],
) -> tuple[Placement, ...]:
    source = {op.source: op for op in sorted(stored, key=lambda op: op.source)}
    # In an unrolled loop, many operators come from one source operator.
    placed: defaultdict[int, dict[object, Placement]] = defaultdict(dict)
    for number, region in enumerate(regions):
        for index in region:
            op, choice = graph.operators[index], choices[index]
            key = kind_of(op, source[op.source]), number, choice.exact, choice.reason
            form = _form(graph, op, source[op.source])
            details = choice.alternatives, form, choice.precision, source[op.source].name
            placement = Placement(op.source, *key, choice.estimated_ns, *details)
            earlier = placed[op.source].get(key)
            placed[op.source][key] = _sum(earlier, placement) if earlier else placement
    return tuple(
        placement
        for op in source.values()
        for placement in placed[op.source].values()
        or [Placement(op.source, title(op), None, True, _why_idle(op), name=op.name)]
    )


def _why_idle(op: Operator) -> str:
    merged = " merged with a neighbour," if op.expansion else ""
    return f"resolved at load,{merged} or not needed"


def _form(graph: Graph, op: Operator, source: Operator) -> str:
    if op.kind != COMPOSITE and (op.lowered_from or source.kind == COMPOSITE):
        return "lowered"
    return "whole" if has_lowering(graph.tensors, op) else ""


def _sum(a: Placement, b: Placement) -> Placement:
    alternatives = tuple(
        replace(x, estimated_ns=x.estimated_ns + y.estimated_ns)
        for x, y in zip(a.alternatives, b.alternatives, strict=True)
    )
    return replace(a, estimated_ns=a.estimated_ns + b.estimated_ns, alternatives=alternatives)
