"""Moves transposes towards the outputs, where they meet their inverses and cancel.

A transpose is not emitted when it is met. Its result is **pending**: it is known as another tensor,
the base, with its axes in some order. An operator that does not mind the order runs on the base,
and its result is pending too. Only an operator that does mind has the transpose emitted.
"""

import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from typing import TypeAlias

from splice.ir.graph import Graph, Operator, Shape
from splice.ir.limits import MAX_RANK
from splice.passes.converter.editor import Editor, Rule

Order: TypeAlias = tuple[int, ...]

_ELEMENTWISE = [
    "ABS",
    "ADD",
    "ATAN2",
    "CAST",
    "CEIL",
    "COS",
    "DEQUANTIZE",
    "DIV",
    "ELU",
    "EQUAL",
    "EXP",
    "FLOOR",
    "FLOOR_DIV",
    "FLOOR_MOD",
    "GELU",
    "GREATER",
    "GREATER_EQUAL",
    "HARD_SWISH",
    "LEAKY_RELU",
    "LESS",
    "LESS_EQUAL",
    "LOG",
    "LOGICAL_AND",
    "LOGICAL_NOT",
    "LOGICAL_OR",
    "LOGISTIC",
    "MAXIMUM",
    "MINIMUM",
    "MUL",
    "NEG",
    "NOT_EQUAL",
    "POW",
    "PRELU",
    "QUANTIZE",
    "RELU",
    "RELU6",
    "RELU_0_TO_1",
    "RELU_N1_TO_1",
    "ROUND",
    "RSQRT",
    "SELECT_V2",
    "SIGN",
    "SIN",
    "SQRT",
    "SUB",
    "TANH",
]
# For each operator, the inputs that list something for each axis.
_LISTS = {
    "BROADCAST_TO": (1,),
    "MIRROR_PAD": (1,),
    "PAD": (1,),
    "PADV2": (1,),
    "SLICE": (1, 2),
    "STRIDED_SLICE": (1, 2, 3),
    "TILE": (1,),
}
_REDUCTIONS = [
    "ARG_MAX",
    "ARG_MIN",
    "MEAN",
    "REDUCE_ALL",
    "REDUCE_ANY",
    "REDUCE_MAX",
    "REDUCE_MIN",
    "REDUCE_PROD",
    "SUM",
]
_IMAGE_RANK = 4


@dataclass(frozen=True)
class _Pending:
    """Axis `i` of the tensor is axis `order[i]` of `base`."""

    base: int
    order: Order
    source: int


def sink_transposes(graph: Graph) -> Graph:
    if not any(op.kind == "TRANSPOSE" for op in graph.operators):
        return graph
    images = {op.inputs[0] for op in graph.operators if op.kind.endswith("_2D")}
    sinker = _Sinker(editor := Editor(graph), images)
    rules: dict[str, Rule] = {
        **dict.fromkeys((*_ELEMENTWISE, "CONCATENATION"), sinker.combine),
        **dict.fromkeys(_LISTS, sinker.by_lists),
        **dict.fromkeys(_REDUCTIONS, sinker.reduce),
        "BATCH_MATMUL": sinker.multiply,
        "GATHER": sinker.gather,
        "RESHAPE": sinker.reshape,
        "TRANSPOSE": sinker.transpose,
    }
    editor.apply(rules, sinker.settle_inputs)
    for index in dict.fromkeys(graph.outputs):
        if (settled := sinker.settled(index)) != index:
            editor.alias(index, settled, sinker.pending[index].source)
    return editor.finish()


def _inverse(order: Sequence[int]) -> Order:
    return tuple(sorted(range(len(order)), key=order.__getitem__))


def _permuted(items: Sequence[int], order: Sequence[int]) -> Order:
    return tuple(items[each] for each in order)


def _moves_data(shape: Shape, order: Sequence[int]) -> bool:
    long = [each for each in order if shape[each] != 1]
    return long != sorted(long)


def _coalesced(shape: Shape, order: Sequence[int]) -> tuple[Shape, Order]:
    """The same transpose, with as few axes as it can have."""
    long = [each for each in range(len(shape)) if shape[each] != 1]
    runs: list[list[int]] = []
    for axis in filter(long.__contains__, order):
        if runs and long.index(axis) == long.index(runs[-1][-1]) + 1:
            runs[-1].append(axis)
        else:
            runs.append([axis])
    lengths = tuple(math.prod(_permuted(shape, run)) for run in sorted(runs))
    return lengths, tuple(map(sorted(runs).index, runs))


class _Sinker:
    """`images` are what layers read. Their padding stays beside the layer, which may absorb it."""

    def __init__(self, editor: Editor, images: set[int]) -> None:
        self._images = images
        self.pending: dict[int, _Pending] = {}
        self._editor = editor
        self._made: dict[tuple[int, Order], int] = {}

    def _shape(self, index: int) -> Shape:
        return self._editor.tensors[index].shape

    def _transposed(self, index: int, order: Order, source: int) -> int:
        """A tensor that really has these axes of another, which is not pending."""
        editor, shape = self._editor, self._shape(index)
        wanted = _permuted(shape, order)
        if (data := editor.data(index)) is not None:
            return editor.add(
                replace(editor.tensors[index], shape=wanted, data=data.transpose(order))
            )
        if (index, order) not in self._made:
            result = index
            if _moves_data(shape, order):
                lengths, steps = (
                    _coalesced(shape, order) if len(shape) > _IMAGE_RANK else (shape, order)
                )
                inputs = editor.reshaped(index, lengths, source), editor.constant(steps)
                result = editor.like(index, _permuted(lengths, steps))
                editor.emit(Operator("TRANSPOSE", inputs, (result,), source=source))
            self._made[index, order] = editor.reshaped(result, wanted, source)
        return self._made[index, order]

    def settled(self, index: int) -> int:
        own = self.pending.get(index)
        return index if own is None else self._transposed(own.base, own.order, own.source)

    def settle_inputs(self, editor: Editor, op: Operator) -> bool:
        is_affected = not self.pending.keys().isdisjoint(op.inputs)
        return is_affected and editor.emit(replace(op, inputs=tuple(map(self.settled, op.inputs))))

    def _defer(self, op: Operator, inputs: Sequence[int], order: Order, source: int) -> bool:
        """Emits the operator on bases, and leaves its result pending."""
        base = self._editor.like(
            op.outputs[0], _permuted(self._shape(op.outputs[0]), _inverse(order))
        )
        self.pending[op.outputs[0]] = _Pending(base, order, source)
        return self._editor.emit(replace(op, inputs=tuple(inputs), outputs=(base,)))

    def transpose(self, editor: Editor, op: Operator) -> bool:
        if (order := editor.ints(op.inputs[1])) is None:
            return False
        own = self.pending.get(op.inputs[0])
        base, steps = (
            (own.base, _permuted(own.order, order)) if own else (op.inputs[0], tuple(order))
        )
        self.pending[op.outputs[0]] = _Pending(base, steps, op.source)
        return True

    def _route(self, index: int, order: Order) -> tuple[int, Shape, Order]:
        """To make a base for this order from an operand: a tensor, its shape with the full rank,
        and the order of its axes.
        """
        own = self.pending.get(index) or _Pending(index, tuple(range(len(self._shape(index)))), 0)
        extra = len(order) - len(own.order)
        full = (*range(extra), *(extra + each for each in own.order))
        return own.base, (*[1] * extra, *self._shape(own.base)), _permuted(full, _inverse(order))

    def _cost(self, op: Operator, order: Order) -> int:
        """The elements that must move for the operator to run in this order."""
        routes = [self._route(i, order) for i in op.inputs if self._editor.data(i) is None]
        return sum(math.prod(shape) for _, shape, steps in routes if _moves_data(shape, steps))

    def combine(self, editor: Editor, op: Operator) -> bool:
        """An elementwise operator or a concatenation takes the order of its largest operand."""
        result, joins = editor.tensors[op.outputs[0]], op.kind == "CONCATENATION"
        leads = [
            i for i in op.inputs if i in self.pending and (joins or self._shape(i) == result.shape)
        ]
        if not leads:
            return False
        lead = self.pending[max(leads, key=lambda index: editor.tensors[index].size)]
        if self._cost(op, lead.order) > self._cost(op, tuple(range(len(lead.order)))):
            return False
        inputs = []
        for index in op.inputs:
            base, shape, steps = self._route(index, lead.order)
            if joins or math.prod(shape) > 1 or shape == result.shape:
                base = self._transposed(editor.reshaped(base, shape, op.source), steps, op.source)
            if not joins and editor.data(base) is not None:  # A converter drops the leading ones.
                shape = self._shape(base)
                base = editor.reshaped(
                    base,
                    shape[next((i for i, n in enumerate(shape) if n != 1), len(shape)) :],
                    op.source,
                )
            inputs.append(base)
        if joins:
            op = replace(op, attributes={**op.attributes, "axis": lead.order[_axis(op)]})
        return self._defer(op, inputs, lead.order, lead.source)

    def by_lists(self, editor: Editor, op: Operator) -> bool:
        own = self.pending.get(op.inputs[0])
        if own is None or (op.kind.startswith("PAD") and op.outputs[0] in self._images):
            return False
        inputs = [own.base, *map(self.settled, op.inputs[1:])]
        for position in _LISTS[op.kind]:
            listed = editor.ints(op.inputs[position])
            if listed is None or len(listed) != len(own.order):
                return False
            inputs[position] = editor.constant(_permuted(listed, _inverse(own.order)))
        return self._defer(op, inputs, own.order, own.source)

    def reduce(self, editor: Editor, op: Operator) -> bool:
        own, axes = self.pending.get(op.inputs[0]), editor.ints(op.inputs[1])
        if own is None or axes is None:
            return False
        reduced = sorted(own.order[each] for each in axes)
        kept = [each for each in own.order if op.attributes.get("keep_dims") or each not in reduced]
        order = tuple(map(sorted(kept).index, kept))
        return self._defer(op, [own.base, editor.constant(reduced)], order, own.source)

    def gather(self, _: Editor, op: Operator) -> bool:
        own = self.pending.get(op.inputs[0])
        if own is None or op.attributes["batch_dims"] or len(self._shape(op.inputs[1])) != 1:
            return False
        op = replace(op, attributes={**op.attributes, "axis": own.order[_axis(op)]})
        return self._defer(op, [own.base, self.settled(op.inputs[1])], own.order, own.source)

    def multiply(self, editor: Editor, op: Operator) -> bool:
        """A product can itself exchange the last two axes of its right-hand side."""
        own = self.pending.get(op.inputs[1])
        if own is None or own.order[-2] != len(own.order) - 1 or op.attributes["adj_y"]:
            return False
        order = (*own.order[:-2], own.order[-1], own.order[-2])
        inputs = self.settled(op.inputs[0]), self._transposed(own.base, order, own.source)
        return editor.emit(replace(op, inputs=inputs, attributes={**op.attributes, "adj_y": 1}))

    def reshape(self, editor: Editor, op: Operator) -> bool:
        """Both shapes are cut into the same factors. The result stays pending if each of its axes
        is a run of factors in the base, or if it is an image, which a layer is likely to read.
        """
        own = self.pending.get(op.inputs[0])
        old, new = self._shape(op.inputs[0]), self._shape(op.outputs[0])
        if own is None or 0 in old:
            return False
        if old == new:
            shape = editor.constant(self._shape(own.base))
            return self._defer(op, [own.base, shape], own.order, own.source)
        cuts = sorted({1, *accumulate(old, operator.mul), *accumulate(new, operator.mul)})
        is_uneven = any(b % a for a, b in pairwise(cuts))
        if is_uneven or len(cuts) > MAX_RANK or not editor.only_reshapes(op):
            return False

        def factors(shape: Shape) -> list[range]:
            ends = [cuts.index(each) for each in accumulate(shape, operator.mul, initial=1)]
            return [range(a, b) for a, b in pairwise(ends)]

        of_old, of_new = factors(old), factors(new)
        stored = [each for axis in _inverse(own.order) for each in of_old[axis]]
        axes = sorted(
            range(len(new)), key=lambda i: stored.index(of_new[i][-1]) if of_new[i] else -1
        )
        steps = tuple(stored.index(each) for axis in axes for each in of_new[axis])
        base = own.base
        if list(steps) != sorted(steps):
            if len(new) != _IMAGE_RANK:
                return False
            lengths = [cuts[each + 1] // cuts[each] for each in stored]
            base = self._transposed(editor.reshaped(base, lengths, op.source), steps, own.source)
        base = editor.reshaped(base, _permuted(new, axes), op.source)
        self.pending[op.outputs[0]] = _Pending(base, _inverse(axes), own.source)
        return True


def _axis(op: Operator) -> int:
    axis = op.attributes["axis"]
    assert isinstance(axis, int)
    return axis
