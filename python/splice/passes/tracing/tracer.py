"""Builds one simplified graph, operator by operator."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace

import numpy as np

from splice.errors import DataDependenceError, ModelError, UnsupportedError
from splice.ir import limits
from splice.ir.check import check_tensor, locate
from splice.ir.graph import NO_TENSOR, Array, ElementType, Graph, ModelFile, Operator, Tensor
from splice.ir.operators.spec import Node, require
from splice.passes.corrections import Site, correction, needs_requantizing
from splice.passes.hooks import Hooks
from splice.passes.shape_inference import infer_outputs, known_elements
from splice.passes.stablehlo import without_stablehlo
from splice.passes.tracing import control_flow, counted, variables, weights
from splice.passes.tracing.budget import Budget
from splice.passes.tracing.folding import Folder
from splice.passes.tracing.stages import Cutter, RunStage

_HANDLERS = control_flow.HANDLERS | counted.HANDLERS | variables.HANDLERS
_UNROLLED = "operators once its loops are unrolled"


@dataclass
class Trace:
    """What the tracers of a model and of its subgraphs share."""

    model: ModelFile
    hooks: Hooks
    shares_state: bool = False  # Another plan may read a variable that this one only writes.
    unrolls_fully: bool = False
    kept_a_known_loop: bool = False  # Its counters are then no longer constants.
    depth: int = 0
    visits: int = 0
    state_bytes: int = 0
    source: int = 0  # The operator of the entry graph that is being traced.
    budget: Budget = field(default_factory=Budget)
    # Caches small folded results, because loops compute the same index expressions many times.
    remembered: dict[Hashable, Sequence[Array] | None] = field(default_factory=dict)


@dataclass(frozen=True)
class _TracedNode(Node):
    """A node that folds a deferred input, or cuts the graph, when a rule asks for a value."""

    computed: Callable[[int], Array] = field(kw_only=True)

    def value(self, index: int) -> Array:
        if self.input(index).is_constant:
            return super().value(index)
        return self.computed(index)


class Tracer:
    """Builds one graph. A "value" is an index into `tensors`."""

    def __init__(
        self, trace: Trace, is_entry: bool = True, run_stage: RunStage | None = None
    ) -> None:
        self.trace = trace
        self.is_entry = is_entry
        self.tensors: list[Tensor] = []
        self.operators: list[Operator] = []
        self.producers: dict[int, Operator] = {}
        self.variables = variables.Variables(self)
        self.folder = Folder(self)
        self.cutter = Cutter(self, run_stage)
        self.wide_values: dict[int, int] = {}  # Maps each packed constant to its widened copy.
        self._partly_known: dict[int, tuple[int | None, ...]] = {}
        self._own_values: dict[Tensor, int] = {}

    def nested(self) -> "Tracer":
        """A tracer for a subgraph that will be called at run time."""
        return Tracer(self.trace, is_entry=False)

    def add(self, tensor: Tensor) -> int:
        self.tensors.append(tensor)
        return len(self.tensors) - 1

    def add_input(self, tensor: Tensor) -> int:
        if tensor.type is ElementType.RESOURCE and not self.is_entry:
            raise DataDependenceError(control_flow.NO_STATE)
        check_tensor(tensor)
        return self.add(replace(tensor, data=None, is_state=False))

    def add_state(self, tensor: Tensor, initial: Array | None = None) -> int:
        if not self.is_entry:
            raise DataDependenceError(control_flow.NO_STATE)
        check_tensor(tensor)
        limits.check(tensor.nbytes, limits.MAX_STATE_BYTES, f"bytes of state in '{tensor.name}'")
        self.trace.state_bytes += tensor.nbytes
        if self.trace.state_bytes > limits.MAX_TOTAL_STATE_BYTES:
            raise UnsupportedError("the model's state takes over 2 GiB, which is the limit")
        if initial is None:  # TFLite starts an int8 variable at its zero point, and others at zero.
            quantization = tensor.quantization if tensor.type is ElementType.INT8 else None
            element = np.array(
                quantization.zero_points[0] if quantization else 0, tensor.type.dtype
            )
            initial = np.broadcast_to(element, tensor.shape)  # It takes no memory.
        name = self.variables.state_name(tensor)
        return self.add(replace(tensor, name=name, data=initial, is_state=True))

    def emit(self, op: Operator, inputs: Sequence[int], outputs: Sequence[Tensor]) -> list[int]:
        results = [self.add(tensor) for tensor in outputs]
        self.operators.append(
            replace(op, inputs=tuple(inputs), outputs=tuple(results), source=self.trace.source)
        )
        self.producers.update(dict.fromkeys(results, self.operators[-1]))
        self.folder.note_emitted(self.operators[-1])
        return results

    def value_of(self, value: int) -> Array:
        return self.cutter.value_of(value)

    def holding(self, values: Callable[[], Iterable[int]]) -> AbstractContextManager[None]:
        return self.cutter.holding(values)

    def copy(self, value: int) -> int:
        """A new tensor with the same contents, which an operator writes."""
        tensor = replace(self.tensors[value], data=None, is_state=False)
        return self.emit(
            Operator("RESHAPE", (), (), {"new_shape": tensor.shape}), [value], [tensor]
        )[0]

    def requantize(self, value: int, like: Tensor) -> int:
        """The same real values, stored with the quantisation of `like`."""
        tensor = self.tensors[value]
        if not needs_requantizing(tensor, like):
            return value
        result = Tensor(tensor.name, tensor.type, tensor.shape, like.quantization)
        copy = Operator("RESHAPE", (0,), (1,), {"new_shape": tensor.shape}, self.trace.source)
        return self.inline(Graph((tensor, result), (copy,), (0,), (1,)), [value])[0]

    def inline(
        self, graph: Graph, arguments: Sequence[int], allows_absent: bool = False
    ) -> list[int]:
        """Traces a stored graph on these values, and gives the values of its outputs."""
        trace = self.trace
        limits.check(trace.depth, limits.MAX_NESTING, "levels of subgraphs")
        require(
            len(arguments) == len(graph.inputs) and (allows_absent or NO_TENSOR not in arguments),
            f"a subgraph takes {len(graph.inputs)} inputs, and is given {len(arguments)}",
        )
        values = dict(zip(graph.inputs, arguments, strict=True))
        values[NO_TENSOR] = NO_TENSOR

        def value(index: int) -> int:
            return values[index] if index in values else self._own_value(graph.tensors[index])

        # A folded value is released after its last use. Several stored tensors may share one value.
        last_steps = {i: step for step, op in enumerate(graph.operators) for i in op.inputs}
        last_steps.update(dict.fromkeys(graph.outputs, len(graph.operators)))
        first_own = len(self.tensors)
        needed_until: dict[int, int] = {}

        def live() -> Iterator[int]:
            return (each for index, each in values.items() if last_steps.get(index, -1) >= step)

        trace.depth += 1
        trace.visits += 1
        self.cutter.holders.append(live)
        try:
            for step, op in enumerate(graph.operators):
                trace.source = op.source if trace.depth == 1 else trace.source
                first_new = len(self.tensors)
                try:
                    inputs = [value(index) for index in op.inputs]
                    results = self._visit(graph, op, inputs)
                except (ModelError, UnsupportedError) as cause:
                    raise locate(cause, op.place) from None
                for index, result in zip(op.outputs, results, strict=True):
                    values[index] = result
                    needed_until[result] = max(
                        needed_until.get(result, 0), last_steps.get(index, 0)
                    )
                self.folder.release(
                    each
                    for each in (*inputs, *range(first_new, len(self.tensors)))
                    if each >= first_own and needed_until.get(each, 0) <= step
                )
        finally:
            self.cutter.holders.pop()
            trace.depth -= 1
        limits.check(trace.visits, limits.MAX_OPERATORS, _UNROLLED)
        return [value(index) for index in graph.outputs]

    def finish(self, inputs: Sequence[int], outputs: Sequence[int], name: str) -> Graph:
        """The graph of everything that was emitted, with these values as its inputs and outputs."""
        outputs = [self.copy(value) if self.tensors[value].is_state else value for value in outputs]
        for value in outputs:
            check_tensor(self.tensors[value])
        return Graph(
            tuple(self.tensors), tuple(self.operators), tuple(inputs), tuple(outputs), name
        )

    def _own_value(self, tensor: Tensor) -> int:
        """The value of a stored constant or variable tensor, which every use shares."""
        if tensor not in self._own_values:
            check_tensor(tensor)
            if tensor.is_state:
                self._own_values[tensor] = self.add_state(tensor)
            else:
                data = (
                    np.zeros(tensor.shape, tensor.type.dtype)
                    if tensor.data is None
                    else tensor.data
                )
                self._own_values[tensor] = self.add(replace(tensor, data=data))
                self.trace.budget.credit(data)
        return self._own_values[tensor]

    def _visit(self, graph: Graph, op: Operator, inputs: list[int]) -> Sequence[int]:
        declared = [graph.tensors[index] for index in op.outputs]
        if op.expansion:
            self.trace.visits += 1
            return op.expansion(self, inputs, declared)
        return self.call(op, inputs, declared, [graph.tensors[i] for i in op.intermediates])

    def call(
        self,
        op: Operator,
        inputs: list[int],
        declared: list[Tensor],
        intermediates: Sequence[Tensor] = (),
    ) -> Sequence[int]:
        """Traces any operator of the table."""
        self.trace.visits += 1
        limits.check(self.trace.visits, limits.MAX_OPERATORS, _UNROLLED)
        if special := _HANDLERS.get(op.kind):
            results = special(self, op, inputs, declared)
            require(
                len(results) == len(declared),
                f"it has {len(declared)} outputs, and its subgraph gives {len(results)}",
            )
            return results
        return self.apply(op, inputs, declared, intermediates)

    def apply(
        self,
        op: Operator,
        inputs: list[int],
        declared: list[Tensor],
        intermediates: Sequence[Tensor] = (),
    ) -> Sequence[int]:
        """Infers a plain operator's shapes, and then corrects, folds or emits it."""
        inputs = weights.readable_inputs(self, op, inputs, declared)
        outputs = infer_outputs(
            op, self._node(op, inputs, declared), self.trace.hooks.custom_shapes
        )
        # Inference may have computed deferred operands, so they are looked up again.
        operands = self._operands(inputs)
        site = Site(op, operands, outputs, intermediates)
        if replacement := without_stablehlo(site) or correction(site):
            return self.inline(replacement, [value for value in inputs if value != NO_TENSOR])
        if (values := self.folder.fold(op, inputs, outputs)) is not None:
            return values
        if intermediates:
            op = replace(op, intermediates=tuple(map(self._add_intermediate, intermediates)))
        results = self.emit(op, inputs, outputs)
        if results and (elements := known_elements(op, operands, outputs[0])) is not None:
            self._partly_known[results[0]] = elements
        return results

    def _operands(self, inputs: Sequence[int]) -> list[Tensor | None]:
        return [None if value == NO_TENSOR else self.tensors[value] for value in inputs]

    def _node(self, op: Operator, inputs: Sequence[int], declared: Sequence[Tensor]) -> Node:
        """The `Node` to pass to the operator's shape rule."""
        partly_known = {
            i: self._partly_known[value]
            for i, value in enumerate(inputs)
            if value in self._partly_known
        }

        def computed(position: int) -> Array:
            return self.cutter.value_of(inputs[position])

        operands = self._operands(inputs)
        return _TracedNode(operands, declared, op.attributes, partly_known, computed=computed)

    def _add_intermediate(self, stored: Tensor) -> int:
        """An intermediate tensor only carries quantisation parameters, so it needs no memory."""
        tensor = replace(stored, shape=(), data=None, is_state=False)
        check_tensor(tensor)
        return self.add(tensor)
