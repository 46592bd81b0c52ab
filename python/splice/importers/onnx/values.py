"""Tensors that expansions compute with, as if they were NumPy arrays.

Each operation emits operators of the table. Small constants, such as shapes, are computed at once
by NumPy, which is several times quicker than folding them on a vendor.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from splice.errors import ModelError, UnsupportedError
from splice.ir import limits
from splice.ir.derived import derive
from splice.ir.expansion import Tracing
from splice.ir.graph import NO_TENSOR, Array, ElementType, Operator, Quantization, Shape, Tensor
from splice.ir.operators import OPERATORS
from splice.ir.operators.spec import require, resolve_axis
from splice.ir.weights import real_values

Operand: TypeAlias = "Value | Array | float"
Type: TypeAlias = tuple[ElementType, Quantization | None]

SMALL = 4096  # The most elements that NumPy computes.
_TYPES = {each.dtype: each for each in ElementType if each.has_dtype}
_DEFAULTS = {kind: spec.defaults for kind, spec in OPERATORS.items()}
_NUMPY: dict[str, Callable[..., Any]] = {
    "ABS": np.abs,
    "ADD": np.add,
    "CEIL": np.ceil,
    "DIV": np.divide,
    "EQUAL": np.equal,
    "FLOOR": np.floor,
    "GREATER": np.greater,
    "GREATER_EQUAL": np.greater_equal,
    "LESS": np.less,
    "LESS_EQUAL": np.less_equal,
    "LOGICAL_AND": np.logical_and,
    "LOGICAL_NOT": np.logical_not,
    "LOGICAL_OR": np.logical_or,
    "MAXIMUM": np.maximum,
    "MINIMUM": np.minimum,
    "MUL": np.multiply,
    "NEG": np.negative,
    "NOT_EQUAL": np.not_equal,
    "SQRT": np.sqrt,
    "SUB": np.subtract,
}
# No vendor computes in float64, in which some models work out their positional embeddings.
MAX_DOUBLES = 1 << 20
_NUMPY_DOUBLES = _NUMPY | {
    "COS": np.cos,
    "EXP": np.exp,
    "LOG": np.log,
    "POW": np.power,
    "SIN": np.sin,
}
_COMPARISONS = ("EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL")
# The table's arithmetic takes narrow integers only if they are quantised.
_WIDER = {"int8": "int32", "uint8": "int32", "int16": "int32", "uint16": "int32", "uint32": "int64"}


class Context:
    """The expansion of one node. Its tensors take `name`."""

    def __init__(self, tracing: Tracing, name: str, opset: int = 0) -> None:
        self.tracing, self.name, self.opset = tracing, name, opset
        self.wanted: Sequence[bool] = ()  # Whether the node has each of its outputs.
        self.captured: Sequence[Value] = ()  # What its graphs read from the enclosing one.
        self.held: list[int] = []

    @contextmanager
    def expanding(self) -> Iterator[None]:
        """Keeps the node's values available across cuts. Operands whose ranks or lengths do not
        fit each other fail as they would in NumPy, and that is an error in the model.
        """
        try:
            with self.tracing.holding(lambda: self.held), np.errstate(all="ignore"):
                yield
        except (ValueError, IndexError, ArithmeticError) as cause:
            raise ModelError(f"its operands and attributes do not fit together: {cause}") from None

    def operand(self, index: int) -> "Value":
        """An input of the node. float16 is computed in float32."""
        value = Value(self, index)
        if not value.type.has_dtype:
            raise UnsupportedError(f"'{value.tensor.name}' is not a tensor of a supported type")
        return value.astype(np.float32) if value.type is ElementType.FLOAT16 else value

    def constant(
        self, data: Any, dtype: DTypeLike | None = None, quantization: Quantization | None = None
    ) -> "Value":
        array = np.asarray(data, dtype)
        limits.check_shape(array.shape, _TYPES[array.dtype])
        tensor = Tensor(self.name, _TYPES[array.dtype], array.shape, quantization, array)
        return Value(self, self.tracing.add(tensor))

    def full(self, shape: Shape, value: Any, dtype: DTypeLike) -> "Value":
        return self.constant(value, dtype).broadcast_to(shape)

    def arange(self, count: int, dtype: DTypeLike = np.int32) -> "Value":
        if count <= SMALL:
            return self.constant(np.arange(count, dtype=dtype))
        start, limit, step = (self.constant(each, dtype) for each in (0, count, 1))
        return start.apply("RANGE", limit, step)

    def dequantize(self, stored: Tensor) -> "Value":
        """The real values of a quantised constant, which stays quantised for the passes."""
        result = Tensor(self.name, ElementType.FLOAT32, stored.shape)
        op = Operator("DEQUANTIZE", (), ())
        return Value(self, self.tracing.emit(op, [self.tracing.add(stored)], [result])[0])

    def call(
        self, kind: str, inputs: Sequence[Any], types: Sequence[Type], **attributes: Any
    ) -> list["Value"]:
        """An operator of the table. An input that is not a `Value` or None is an int32 constant."""
        indices = [
            NO_TENSOR
            if each is None
            else (each if isinstance(each, Value) else self.constant(each, np.int32)).index
            for each in inputs
        ]
        require(
            all(abs(each) < 2**31 for each in attributes.values() if type(each) is int),
            "one of its attributes is too large",
        )
        op = Operator(kind, (), (), {**_DEFAULTS[kind], **attributes})
        declared = [Tensor(self.name, each, (), quantization) for each, quantization in types]
        results = [Value(self, each) for each in self.tracing.call(op, indices, declared)]
        return [r if r.size else self.constant(np.zeros(r.shape, r.dtype)) for r in results]


class Value:
    """An integer value may carry the scale that `QuantizeLinear` gave it. That changes nothing that
    it means in ONNX, so only operations that merely move elements keep the scale.
    """

    __array_ufunc__ = None  # NumPy then leaves `array * value` to this class.

    def __init__(self, context: Context, index: int) -> None:
        self.context, self.index = context, index
        context.held.append(index)
        self.shape, self.type = self.tensor.shape, self.tensor.type

    @property
    def tensor(self) -> Tensor:
        return self.context.tracing.tensors[self.index]

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.type.dtype

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_float(self) -> bool:
        return self.dtype.kind == "f"

    @property
    def data(self) -> Array | None:
        """Its contents, if it is a constant."""
        return self.tensor.data if self.tensor.is_constant else None

    @property
    def scalar(self) -> Any:
        """Its one element, if it is such a constant. Otherwise None."""
        return self.data.item() if self.data is not None and self.size == 1 else None

    @property
    def stored(self) -> Tensor | None:
        """The quantised constant that this holds the real values of, if there is one."""
        tracing = self.context.tracing
        op = tracing.producers.get(self.index)
        source = tracing.tensors[op.inputs[0]] if op and op.kind == "DEQUANTIZE" else None
        return source if source and source.is_constant else None

    def contents(self) -> Array:
        """Its contents. If only a run can give them, the graph is cut here."""
        return self.context.tracing.value_of(self.index)

    def axis(self, axis: int) -> int:
        return resolve_axis(axis, self.rank)

    def like(self, other: Operand) -> "Value":
        """`other`, which gets this value's type if it is not a `Value` yet."""
        return other if isinstance(other, Value) else self.context.constant(other, self.dtype)

    # ---- Operators of the table ----

    def apply(
        self, kind: str, *others: Any, dtype: DTypeLike | None = None, **named: Any
    ) -> "Value":
        """An operator with this as its first input, and by default with a result of its type."""
        inputs = [each.plain() if isinstance(each, Value) else each for each in (self, *others)]
        result = self.type if dtype is None else _TYPES[np.dtype(dtype)]
        return self.context.call(kind, inputs, [(result, None)], **named)[0]

    def move(self, kind: str, *others: Any, **attributes: Any) -> "Value":
        """As `apply`, for an operator that only moves this value's elements."""
        own = self.type, self.tensor.quantization
        return self.context.call(kind, [self, *others], [own], **attributes)[0]

    def with_scale(self, quantization: Quantization | None) -> "Value":
        """The same integers, standing for other real values."""
        if self.data is not None:
            return self.context.constant(self.data, quantization=quantization)
        source = self.plain() if quantization else self
        return self.context.call("RESHAPE", [source, self.shape], [(self.type, quantization)])[0]

    def plain(self) -> "Value":
        return self.with_scale(None) if self.tensor.quantization else self

    def widened(self) -> "Value":
        """The same numbers, in a type that the table's arithmetic takes."""
        if self.type in (ElementType.FLOAT64, ElementType.UINT64):
            raise UnsupportedError(
                f"it computes in {self.type}, which Splice only stores and casts"
            )
        return self.astype(_WIDER.get(self.dtype.name, self.dtype))

    def elementwise(self, kind: str, *others: Operand, **attributes: Any) -> "Value":
        operands = [self, *map(self.like, others)]
        for each in operands:
            require(each.type is self.type, f"it mixes the types {self.type} and {each.type}")
        if (folded := _folded(kind, operands)) is not None:
            return self.context.constant(folded)
        first, *rest = (each.widened() for each in operands)
        if kind in _COMPARISONS:
            return first.apply(kind, *rest, dtype=np.bool_)
        return first.apply(kind, *rest, **attributes).astype(self.dtype)

    def astype(self, dtype: DTypeLike) -> "Value":
        if self.dtype == dtype:
            return self
        if self.data is not None and self.size <= SMALL:
            return self.context.constant(self.data.astype(dtype))
        if np.dtype(dtype) == np.bool_ and self.type is ElementType.FLOAT32:
            return self.elementwise("NOT_EQUAL", 0)
        return self.apply("CAST", dtype=dtype)

    def reduce(self, kind: str, axes: Sequence[int], keep: bool = True) -> "Value":
        axes = sorted({self.axis(each) for each in axes})
        if all(self.shape[each] == 1 for each in axes):
            return self.reshape([n for i, n in enumerate(self.shape) if keep or i not in axes])
        return self.widened().apply(kind, axes, keep_dims=int(keep)).astype(self.dtype)

    def __add__(self, other: Operand) -> "Value":
        return self.elementwise("ADD", other)

    def __sub__(self, other: Operand) -> "Value":
        return self.elementwise("SUB", other)

    def __rsub__(self, other: Operand) -> "Value":
        return self.like(other) - self

    def __mul__(self, other: Operand) -> "Value":
        is_one = isinstance(other, int | float) and other == 1
        return self if is_one else self.elementwise("MUL", other)

    def __truediv__(self, other: Operand) -> "Value":
        """Integers are divided towards zero."""
        return self.elementwise("DIV", other)

    def __rtruediv__(self, other: Operand) -> "Value":
        return self.like(other) / self

    def __neg__(self) -> "Value":
        return self.elementwise("NEG")

    def __abs__(self) -> "Value":
        if self.is_float:
            return self.elementwise("ABS")
        return self if self.dtype.kind == "u" else self.maximum(-self)

    def __lt__(self, other: "Value | float") -> "Value":
        return self.elementwise("LESS", other)

    def __gt__(self, other: "Value | float") -> "Value":
        return self.elementwise("GREATER", other)

    def __and__(self, other: Operand) -> "Value":
        return self.elementwise("LOGICAL_AND", other)

    def __or__(self, other: Operand) -> "Value":
        return self.elementwise("LOGICAL_OR", other)

    def __invert__(self) -> "Value":
        return self.elementwise("LOGICAL_NOT")

    __radd__, __rmul__ = __add__, __mul__

    def equals(self, other: Operand) -> "Value":
        return self.elementwise("EQUAL", other)

    def maximum(self, other: Operand) -> "Value":
        return self.elementwise("MAXIMUM", other)

    def minimum(self, other: Operand) -> "Value":
        return self.elementwise("MINIMUM", other)

    # ---- Moving elements. A constant gives a view, and a quantised one stays quantised. ----

    def _moved(self, function: Callable[[Array], Array], axis: Callable[[int], int | None]) -> Any:
        """The result for a constant, or None. `axis` says where an axis goes, if it stays whole."""
        if self.data is not None:
            return self.context.constant(function(self.data))
        if (stored := self.stored) is None:
            return None
        assert stored.data is not None
        scales = stored.quantization
        assert scales is not None
        if (place := axis(scales.axis) if scales.scales.size > 1 else 0) is None:
            return self.context.constant(function(real_values(stored)))
        data, scales = function(stored.data), replace(scales, axis=place)
        return self.context.dequantize(
            replace(stored, shape=data.shape, data=data, quantization=scales)
        )

    def reshape(self, lengths: Sequence[int]) -> "Value":
        """One length may be -1."""
        shape = tuple(lengths)
        if -1 in shape and (known := -math.prod(shape)) > 0 and shape.count(-1) == 1:
            shape = tuple(self.size // known if each == -1 else each for each in shape)
        fits = math.prod(shape) == self.size and min(shape, default=0) >= 0
        require(fits, f"{self.shape} cannot be reshaped to {tuple(lengths)[:16]}")
        if shape == self.shape:
            return self

        def axis(old: int) -> int | None:
            outer = math.prod(self.shape[:old])
            kept = (i for i, n in enumerate(shape) if n == self.shape[old])
            return next((i for i in kept if math.prod(shape[:i]) == outer), None)

        moved: Value | None = self._moved(lambda data: _reshaped(data, shape), axis)
        return moved or self.move("RESHAPE", shape)

    def unsqueeze(self, axis: int) -> "Value":
        axis = resolve_axis(axis, self.rank + 1)
        return self.reshape((*self.shape[:axis], 1, *self.shape[axis:]))

    def transpose(self, *order: int) -> "Value":
        require(sorted(order) == list(range(self.rank)), f"{order} does not permute {self.shape}")
        if list(order) == sorted(order):
            return self
        moved: Value | None = self._moved(lambda data: data.transpose(order), order.index)
        return moved or self.move("TRANSPOSE", order)

    def moveaxis(self, source: int, destination: int) -> "Value":
        order = [each for each in range(self.rank) if each != self.axis(source)]
        order.insert(self.axis(destination), self.axis(source))
        return self.transpose(*order)

    def __getitem__(self, slices: slice | tuple[slice, ...]) -> "Value":
        slices = slices if isinstance(slices, tuple) else (slices,)
        slices += (slice(None),) * (self.rank - len(slices))
        spans = [range(length)[each] for length, each in zip(self.shape, slices, strict=True)]
        is_whole = [span == range(length) for span, length in zip(spans, self.shape, strict=True)]
        if all(is_whole):
            return self
        if not all(spans):
            return self.context.constant(np.zeros([len(span) for span in spans], self.dtype))
        moved: Value | None = self._moved(lambda d: d[slices], lambda i: i if is_whole[i] else None)
        if moved:
            return moved
        begins, steps = [s[0] for s in spans], [s.step if len(s) > 1 else 1 for s in spans]
        if set(steps) == {1}:
            return self.move("SLICE", begins, [len(span) for span in spans])
        ends = [s[-1] + (1 if step > 0 else -1) for s, step in zip(spans, steps, strict=True)]
        # An end before the first element is counted from the other end.
        ends = [end if end >= 0 else -1 - n for end, n in zip(ends, self.shape, strict=True)]
        return self.move("STRIDED_SLICE", begins, ends, steps)

    def along(self, axis: int, start: int | None, stop: int | None, step: int = 1) -> "Value":
        """A slice of one axis."""
        return self[(*[slice(None)] * self.axis(axis), slice(start, stop, step))]

    def broadcast_to(self, shape: Sequence[int]) -> "Value":
        shape = tuple(shape)
        limits.check_shape(shape, self.type)
        if np.broadcast_shapes(self.shape, shape) != shape:
            raise ModelError(f"{self.shape} cannot be broadcast to {shape}")
        if math.prod(shape) == self.size:
            return self.reshape(shape)
        if self.data is not None and math.prod(shape) <= SMALL:
            return self.context.constant(np.broadcast_to(self.data, shape).copy())
        return self.move("BROADCAST_TO", shape)


def _folded(kind: str, operands: Sequence[Value]) -> Array | None:
    arrays = [each.data for each in operands if each.data is not None]
    is_double = operands[0].type is ElementType.FLOAT64
    functions = _NUMPY_DOUBLES if is_double else _NUMPY
    if kind not in functions or len(arrays) < len(operands):
        return None
    size = math.prod(np.broadcast_shapes(*(each.shape for each in arrays)))
    if size > (MAX_DOUBLES if is_double else SMALL):
        return None
    if arrays[0].dtype.kind == "b" and kind[:7] not in ("LOGICAL", "EQUAL", "NOT_EQU"):
        return None
    if kind == "DIV" and not operands[0].is_float:
        a, b = arrays
        return np.asarray((a - np.fmod(a, b)) // b) if b.all() else None
    result = np.asarray(functions[kind](*arrays))
    return result if result.dtype in (arrays[0].dtype, np.bool_) else None


def _reshaped(data: Array, shape: Shape) -> Array:
    """A view if there is one. Otherwise a copy that all plans share."""
    is_view = data.flags.c_contiguous or [n for n in data.shape if n != 1] == [
        n for n in shape if n != 1
    ]
    return data.reshape(shape) if is_view else derive(np.reshape, data, shape)
