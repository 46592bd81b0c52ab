"""Small graphs that give the contract checks something to run. Accuracy is checked elsewhere."""

import math
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from splice.conformance import numbers
from splice.conformance.numbers.sample import Sample, merge
from splice.ir.builder import GraphBuilder
from splice.ir.extract import extract
from splice.ir.graph import Array, Graph, Operator, Quantization, Shape
from splice.native.dispatch import GraphView
from splice.native.environment import Environment
from splice.planning.encoding import graph_view

SMALL, LARGE = 5, 61  # The height of an input image.
_CHANNELS = 7
_WINDOW: Mapping[str, Any] = {"padding": 0, "stride_h": 1, "stride_w": 1}
_TYPES = "int8", "float32", "uint8"
_LAYERS = "CONV_2D", "ADD", "DEPTHWISE_CONV_2D", "MUL", "SUB", "MAX_POOL_2D", "RELU"


@dataclass(frozen=True, eq=False)
class Workload:
    name: str
    graph: Graph
    values: Sequence[Array]  # Valid inputs.

    @property
    def form(self) -> str:
        """For a workload from `operators`: its name without the seed."""
        return self.name.rpartition("-")[0]

    def named(self, name: str) -> "Workload":
        """The same workload, with this name for its entry point."""
        return replace(self, graph=replace(self.graph, name=name))

    def inputs(self, variant: int) -> list[Array]:
        """Each variant has the same values in another order, which keeps indices in range."""
        return [np.roll(value, variant) for value in self.values]

    def new_view(self) -> GraphView:
        return graph_view(Environment(), self.graph)

    @cached_property
    def view(self) -> GraphView:
        return self.new_view()

    def doubled(self) -> "Workload":
        """Adds the first output to itself, so that the operator's result is an intermediate."""
        graph, result = self.graph, self.graph.outputs[0]
        total = len(graph.tensors)
        attributes = {"fused_activation_function": 0, "pot_scale_int16": 0}
        add = Operator("ADD", (result, result), (total,), attributes, source=len(graph.operators))
        longer = replace(
            graph,
            tensors=(*graph.tensors, replace(graph.tensors[result], name="doubled")),
            operators=(*graph.operators, add),
            outputs=(total, *graph.outputs[1:]),
        )
        return replace(self, graph=longer)

    def pieces(self) -> list["Workload"]:
        """Splits this into one workload for each operator, with no input values."""
        tensors = self.graph.tensors
        return [
            Workload(
                f"{self.name}, operator {op.source}",
                extract(
                    tensors, [op], [i for i in op.inputs if tensors[i].data is None], op.outputs
                ),
                (),
            )
            for op in self.graph.operators
        ]


class _WorkloadBuilder(GraphBuilder):
    def __init__(self, seed: int, dtype: str) -> None:
        super().__init__()
        self.dtype = np.dtype(dtype)
        self.values: list[Array] = []
        self._random = np.random.default_rng(seed)
        self._zero = 128 if dtype == "uint8" else 0

    def quantization(self, scale: float) -> Quantization | None:
        return None if self.dtype.kind == "f" else Quantization.of(scale, self._zero)

    def _draw(self, shape: Shape, scale: float) -> Array:
        levels = self._random.integers(-30, 31, shape)
        return (levels * scale if self.dtype.kind == "f" else levels + self._zero).astype(
            self.dtype
        )

    def operand(self, shape: Shape) -> int:
        self.values.append(self._draw(shape, 0.05))
        return self.input(shape, self.dtype, self.quantization(0.05))

    def weights(self, shape: Shape, scale: float) -> int:
        return self.constant(self._draw(shape, scale), self.quantization(scale))

    def bias(self, channels: int, scale: float) -> int:
        if self.dtype.kind == "f":
            return self.constant(np.ones(channels, np.float32))
        return self.constant(np.ones(channels, np.int32), Quantization.of(0.05 * scale))

    def running_total(self, shape: Shape) -> int:
        """Adds an input to a variable, which does not start at zero."""
        x, name = self.operand(shape), f"total_{len(self.tensors)}"
        port = self.tensors[x]
        total = self.add(replace(port, name=name, data=self._draw(shape, 0.05), is_state=True))
        before = self.add(replace(port, name=f"{name}_before"))
        self._append("READ_VARIABLE", (total,), (before,))
        after = self.operator("ADD", [before, x])
        self._append("ASSIGN_VARIABLE", (total, after), ())
        return after

    def _append(self, kind: str, inputs: tuple[int, ...], outputs: tuple[int, ...]) -> None:
        self.operators.append(Operator(kind, inputs, outputs, source=len(self.operators)))

    def layer(self, kind: str, x: int) -> int:
        """Adds a layer that keeps the shape, the type and roughly the values' range."""
        window = dict(_WINDOW)
        if kind in ("ADD", "SUB", "MUL"):
            return self.operator(kind, [x, self.operand(self.tensors[x].shape)])
        if kind == "MAX_POOL_2D":
            return self.operator(kind, [x], filter_height=2, filter_width=2, **window)
        if kind == "RELU":
            return self.operator(kind, [x])
        is_full, channels = kind == "CONV_2D", self.tensors[x].shape[-1]
        shape, scale = (channels if is_full else 1, 3, 3, channels), 0.007 if is_full else 0.02
        weights, bias = self.weights(shape, scale), self.bias(channels, scale)
        if not is_full:
            window["depth_multiplier"] = 1
        return self.operator(kind, [x, weights, bias], **window)


def layers(
    seed: int,
    depth: int,
    side: int = SMALL,
    kinds: Sequence[str] = _LAYERS,
    channels: int = _CHANNELS,
) -> Iterator[Workload]:
    """Yields a chain of `depth` equal layers, for each common operator and type."""
    for kind in kinds:
        for dtype in _TYPES:
            builder = _WorkloadBuilder(seed, dtype)
            x = builder.operand((1, side, side + 2, channels))
            for _ in range(depth):
                x = builder.layer(kind, x)
            yield Workload(f"{dtype} {kind}", builder.graph([x]), builder.values)


def joined(workloads: Sequence[Workload]) -> Workload:
    """Merges the workloads into one graph, side by side, with their ports in order."""
    whole = merge([Sample.of(each.name, each.graph, each.values) for each in workloads])
    return Workload(whole.name, whole.graph, whole.inputs)


def operators(seed: int, forms: Container[str] | None = None) -> Iterator[Workload]:
    """Yields a one-operator workload for these forms, or for every operator and type."""
    return _alone(numbers.samples(seed, lambda form: forms is None or form in forms))


def _alone(samples: Iterable[tuple[str, Graph, list[Array]]]) -> Iterator[Workload]:
    for name, graph, inputs in samples:
        sample = Sample.of(name, graph, inputs)
        whole = merge([sample.part(sample.operators)])
        if whole.graph.inputs and whole.graph.outputs:
            yield Workload(name, whole.graph, whole.inputs)


def lengthy(seed: int) -> Iterator[Workload]:
    """Yields single operators that run for long enough to overlap another thread's."""
    yield from layers(seed, 1, LARGE)
    yield from heavy(seed, 1 << 18)
    yield from _alone(numbers.samples(seed, large=True))


def heavy(seed: int, size: int) -> Iterator[Workload]:
    """Yields single operators that have about `size` bytes of constants."""
    for kind, dtype in product(("FULLY_CONNECTED", "CONV_2D", "ADD"), _TYPES):
        builder = _WorkloadBuilder(seed, dtype)
        side = math.isqrt(size // builder.dtype.itemsize) | 1
        if kind == "ADD":
            operands = [builder.operand((side, side)), builder.weights((side, side), 0.05)]
            output = builder.operator(kind, operands)
        else:
            middle, scale = (1, 1) * (kind == "CONV_2D"), 0.06 / math.sqrt(side)
            x = builder.operand((1, *middle, side))
            operands = [x, builder.weights((side, *middle, side), scale), builder.bias(side, scale)]
            output = builder.operator(kind, operands, **(_WINDOW if middle else {}))
        yield Workload(f"{dtype} {kind} of {side}x{side}", builder.graph([output]), builder.values)


def running_totals(seed: int) -> Iterator[Workload]:
    """Yields workloads that keep totals in two variables."""
    for dtype in _TYPES:
        builder = _WorkloadBuilder(seed, dtype)
        totals = [builder.running_total((rows, _CHANNELS)) for rows in (SMALL, LARGE)]
        yield Workload(f"{dtype} running totals", builder.graph(totals), builder.values)


def caches(seed: int) -> Iterator[Workload]:
    """Yields workloads whose first output is a new value for their first input. Some of them read
    the old value afterwards, so that updating it in place would be wrong.
    """
    for dtype, kind, reads_old in product(_TYPES, ("ADD", "DYNAMIC_UPDATE_SLICE"), (False, True)):
        builder = _WorkloadBuilder(seed, dtype)
        old = builder.operand((SMALL, _CHANNELS))
        if kind == "ADD":
            new = builder.layer(kind, old)
        else:
            start = builder.constant(np.array([2, 0], np.int32))
            new = builder.operator(kind, [old, builder.operand((2, _CHANNELS)), start])
        total = builder.operator("ADD", [new, old if reads_old else new])
        name = f"{dtype} {kind}, then ADD of the {'old' if reads_old else 'new'} value"
        yield Workload(name, builder.graph([new, total]), builder.values)


def branched(seed: int, side: int = SMALL) -> Iterator[Workload]:
    """Yields graphs whose first result is read again at the end, and whose third is an output."""
    for kind, dtype in product(_LAYERS, _TYPES):
        builder = _WorkloadBuilder(seed, dtype)
        results = [builder.operand((1, side, side + 2, _CHANNELS))]
        for _ in range(5):
            results.append(builder.layer(kind, results[-1]))
        total = builder.operator("ADD", [results[-1], results[1]])
        graph = builder.graph([total, results[3]])
        yield Workload(f"{dtype} {kind} with a residual", graph, builder.values)
