"""The graph that every stage works on. Operators name tensors by their index in the graph."""

import enum
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from splice.errors import UnsupportedError
from splice.ir.expansion import Expansion

Shape: TypeAlias = tuple[int, ...]
Array: TypeAlias = NDArray[Any]
AttributeValue: TypeAlias = int | float | str | tuple[int, ...]

NO_TENSOR = -1  # An optional input that is left out.


class ElementType(enum.IntEnum):
    """TFLite's codes, which are also the ABI's."""

    FLOAT32 = 0
    FLOAT16 = 1
    INT32 = 2
    UINT8 = 3
    INT64 = 4
    STRING = 5
    BOOL = 6
    INT16 = 7
    COMPLEX64 = 8
    INT8 = 9
    FLOAT64 = 10
    COMPLEX128 = 11
    UINT64 = 12
    RESOURCE = 13
    VARIANT = 14
    UINT32 = 15
    UINT16 = 16
    INT4 = 17
    BFLOAT16 = 18
    INT2 = 19

    @classmethod
    def of(cls, dtype: DTypeLike) -> "ElementType":
        return cls[np.dtype(dtype).name.upper()]

    @property
    def has_dtype(self) -> bool:
        return self in _DTYPES

    @property
    def dtype(self) -> np.dtype[Any]:
        if self not in _DTYPES:
            raise UnsupportedError(f"tensors of type {self} are not supported")
        return _DTYPES[self]

    @property
    def bits(self) -> int:
        """The width of an element in bits, or 0 for strings, handles and lists."""
        return 8 * _DTYPES[self].itemsize if self in _DTYPES else _NOT_IN_NUMPY[self.name]

    def __str__(self) -> str:
        return self.name.lower()

    def __format__(self, specification: str) -> str:
        return format(str(self), specification)


_NOT_IN_NUMPY = {"STRING": 0, "RESOURCE": 0, "VARIANT": 0, "INT4": 4, "INT2": 2, "BFLOAT16": 16}
_DTYPES = {t: np.dtype(str(t)) for t in ElementType if t.name not in _NOT_IN_NUMPY}


@dataclass(frozen=True, eq=False, slots=True)
class Quantization:
    """real = scale * (stored - zero point). With several scales, there is one for each index along
    `axis`.

    With a `block_size`, each block of that many consecutive elements along `axis` has one float16
    scale, in row-major order, and there are no zero points.
    """

    scales: NDArray[np.float32]
    zero_points: NDArray[np.int32]
    axis: int = 0
    block_size: int = 0

    @classmethod
    def of(cls, scales: Any, zero_points: Any = 0, axis: int = 0) -> "Quantization":
        values = np.array(scales, np.float32, ndmin=1)
        return cls(values, np.full(values.shape, zero_points, np.int32), axis)


@dataclass(frozen=True, eq=False, slots=True)
class Tensor:
    """`data` is a constant's value, or the initial value of a tensor that `is_state`.

    It has the tensor's shape and dtype, or holds the raw bits if NumPy has no such dtype. Sub-byte
    elements are packed into a flat uint8 array, from the low bits up.
    """

    name: str
    type: ElementType
    shape: Shape
    quantization: Quantization | None = None
    data: Array | None = None
    is_state: bool = False
    # As in the file: a negative number marks a dynamic dimension. Those that share a number below
    # -1 have one name in the file, and so are expected to be equal.
    shape_signature: Shape = ()

    @property
    def is_constant(self) -> bool:
        return self.data is not None and not self.is_state

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return (self.size * self.type.bits + 7) // 8


@dataclass(frozen=True, eq=False, slots=True)
class Operator:
    """`kind` is TFLite's name for a builtin, such as "CONV_2D", or "CUSTOM". An operator with an
    `expansion` has the name that its own format gives it, such as "Conv".
    """

    kind: str
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    attributes: Mapping[str, AttributeValue] = field(default_factory=dict)
    source: int = 0  # Its index in the model that the user gave.
    version: int = 1
    intermediates: tuple[int, ...] = ()
    custom_name: str = ""
    custom_options: bytes = b""
    # In a simplified graph: the graphs that this operator calls, keyed by attribute name.
    subgraphs: Mapping[str, "Graph"] = field(default_factory=dict)
    lowered_from: tuple[str, ...] = ()  # The operators that this was lowered from, outermost first.
    is_registered: bool = False  # Set if the application's operator replaces the built-in one.
    expansion: Expansion | None = None
    name: str = ""  # Its own name in the file, if operators have those.

    @property
    def label(self) -> str:
        return self.custom_name if self.kind == "CUSTOM" else self.kind

    @property
    def place(self) -> str:
        """How an error says where it arose."""
        name = f" '{self.name}'" if self.name else ""
        return f"operator {self.source} ({self.label}{name})"


@dataclass(frozen=True, eq=False, slots=True)
class Graph:
    tensors: tuple[Tensor, ...]
    operators: tuple[Operator, ...]
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    name: str = "main"
    # Not empty if the graph uses something that the reader does not know; it says what. Such a
    # graph is incomplete, and must not be run or written. The model's other graphs are unaffected.
    refusal: str = ""

    @property
    def states(self) -> tuple[int, ...]:
        return tuple(index for index, tensor in enumerate(self.tensors) if tensor.is_state)


@dataclass(frozen=True)
class Signature:
    """A named entry point of a model: one graph, and names for its input and output tensors."""

    key: str
    graph: int
    inputs: Mapping[str, int]
    outputs: Mapping[str, int]


@dataclass(frozen=True, eq=False)
class ModelFile:
    graphs: tuple[Graph, ...]
    signatures: tuple[Signature, ...] = ()
    metadata: Mapping[str, bytes] = field(default_factory=dict)
    description: str = ""
    # An entry for each ONNX node that has no expansion, at any depth. It is the name under which an
    # application may register the operator, or else says what about the node is not supported.
    unsupported: tuple[str, ...] = ()
