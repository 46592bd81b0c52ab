"""Rebuilds a graph operator by operator, so that a rule can look back and emit something else."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from splice.ir.graph import NO_TENSOR, Array, ElementType, Graph, Operator, Shape, Tensor
from splice.passes.corrections import same_quantization
from splice.passes.dead_code import needed_operators

# It returns True if it has written the operator's outputs, or given them aliases.
Rule: TypeAlias = Callable[["Editor", Operator], bool]


class Editor:
    """Tensors keep their indices. A rule need not remove what it makes unnecessary."""

    def __init__(self, graph: Graph) -> None:
        self.tensors = list(graph.tensors)
        self.producers: dict[int, Operator] = {}  # Of the operators that have been emitted.
        self._graph = graph
        self._old = needed_operators(graph)
        self._new: list[Operator] = []
        self._outputs = list(graph.outputs)
        self._aliases: dict[int, int] = {}
        self._uses = Counter(index for op in self._old for index in op.inputs)
        self._uses.update(graph.outputs)

    def apply(self, rules: Mapping[str, Rule], otherwise: Rule | None = None) -> None:
        """Gives each operator to the rule for its kind, and keeps it if no rule takes it."""
        for op in self._old:
            if not self._aliases.keys().isdisjoint(op.inputs):
                op = replace(op, inputs=tuple(self._aliases.get(i, i) for i in op.inputs))
            rule = rules.get(op.kind)
            if not (rule and rule(self, op)) and not (otherwise and otherwise(self, op)):
                self.emit(op)

    def finish(self) -> Graph:
        tensors, operators = tuple(self.tensors), tuple(self._new)
        return replace(
            self._graph, tensors=tensors, operators=operators, outputs=tuple(self._outputs)
        )

    def emit(self, op: Operator) -> bool:
        self._new.append(op)
        for index in op.outputs:
            self.producers[index] = op
        return True

    def add(self, tensor: Tensor) -> int:
        self.tensors.append(tensor)
        return len(self.tensors) - 1

    def like(self, index: int, shape: Shape) -> int:
        """A new tensor with the name, the type and the scale of another."""
        old = self.tensors[index]
        return self.add(Tensor(old.name, old.type, shape, old.quantization))

    def constant(self, data: Any, dtype: Any = np.int32) -> int:
        array = np.asarray(data, dtype)
        return self.add(Tensor("", ElementType.of(array.dtype), array.shape, data=array))

    def data(self, index: int) -> Array | None:
        """A tensor's contents, if it is a constant."""
        tensor = self.tensors[index] if index != NO_TENSOR else None
        return tensor.data if tensor and tensor.is_constant else None

    def ints(self, index: int) -> list[Any] | None:
        data = self.data(index)
        return None if data is None else np.atleast_1d(data).tolist()

    def sole_producer(self, index: int) -> Operator | None:
        """The operator that writes a tensor, if nothing but the present operator reads that."""
        op = self.producers.get(index) if self._uses[index] <= 1 else None
        return op if op and len(op.outputs) == 1 else None

    def alias(self, index: int, other: int, source: int) -> bool:
        """Lets `other`, which has the same contents, stand for a tensor."""
        if index in self._outputs:
            # In a subgraph, each output needs an operator of its own that writes it.
            if (
                other in self._outputs
                or other not in self.producers
                or self._outputs.count(index) > 1
            ):
                return self._emit_reshape(other, index, source)
            self._outputs[self._outputs.index(index)] = other
        self._aliases[index] = other
        self._uses[other] += self._uses[index] - (self._uses[other] > 0)
        return True

    def reshape_into(self, index: int, result: int, source: int) -> bool:
        """Gives `result` the elements of another tensor."""
        if self.tensors[index].shape == self.tensors[result].shape:
            return self.alias(result, index, source)
        return self._emit_reshape(index, result, source)

    def reshaped(self, index: int, shape: Sequence[int], source: int) -> int:
        if self.tensors[index].shape == tuple(shape):
            return index
        if (data := self.data(index)) is not None:
            return self.add(
                replace(self.tensors[index], shape=tuple(shape), data=data.reshape(shape))
            )
        result = self.like(index, tuple(shape))
        self._emit_reshape(index, result, source)
        return result

    def _emit_reshape(self, index: int, result: int, source: int) -> bool:
        shape = self.constant(self.tensors[result].shape)
        return self.emit(Operator("RESHAPE", (index, shape), (result,), {"new_shape": ()}, source))

    def only_reshapes(self, op: Operator | None) -> bool:
        """A RESHAPE may also give integers a scale, or take theirs away."""
        if op is None or op.kind != "RESHAPE":
            return False
        source, result = self.tensors[op.inputs[0]], self.tensors[op.outputs[0]]
        return not source.is_state and same_scale(source, result)


def same_scale(a: Tensor, b: Tensor) -> bool:
    x, y = a.quantization, b.quantization
    if x is None or y is None or x is y:
        return x is y
    return same_quantization(a, b)


def rewrite(graph: Graph, rules: Mapping[str, Rule]) -> Graph:
    if not any(op.kind in rules for op in graph.operators):
        return graph
    editor = Editor(graph)
    editor.apply(rules)
    return editor.finish()
