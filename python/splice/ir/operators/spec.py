"""What a row of the operator table holds, and what its shape rule is given."""

import enum
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

from splice.errors import DataDependenceError, ModelError
from splice.ir.graph import Array, AttributeValue, ElementType, Shape, Tensor

ANY_COUNT = 1 << 16

HiddenState: TypeAlias = tuple[ElementType, Shape]


def types(*names: str) -> frozenset[ElementType]:
    return frozenset(ElementType[name.upper()] for name in names)


ANY_TYPE = frozenset(element_type for element_type in ElementType if element_type.has_dtype)
INDEX_TYPES = types("int32", "int64")
QUANTIZED_TYPES = types("int8", "uint8", "int16")
REAL_TYPES = QUANTIZED_TYPES | types("float32")


class Padding(enum.IntEnum):
    SAME = 0
    VALID = 1


class Activation(enum.IntEnum):
    NONE = 0
    RELU = 1
    RELU_N1_TO_1 = 2
    RELU6 = 3
    TANH = 4
    SIGN_BIT = 5


class CType(enum.Enum):
    """How TFLite stores an option in the C struct that it gives a delegate."""

    NUMBER = enum.auto()  # An int or a float, as the attribute's default is.
    BOOL = enum.auto()
    ACTIVATION = enum.auto()
    ENUM_FROM_ZERO = enum.auto()  # It has two values, which are numbered as in the schema.
    ENUM_FROM_ONE = enum.auto()  # It has two values, each one higher than in the schema.
    ELEMENT_TYPE = enum.auto()
    OUTPUT_TYPE = enum.auto()  # An element type that replaces that of output 0.


class NotDelegated(enum.Enum):
    """Why the TFLite delegate never offers an operator to a vendor."""

    STATEFUL = "it has state, which TFLite resets"
    CONTROL_FLOW = "it calls other graphs"
    DYNAMIC_SHAPE = "the shape of its output depends on data"
    CONSTANT = "TFLite works it out before running"
    STABLEHLO = "it is a StableHLO operator, which only the planner rewrites for vendors"


@dataclass(frozen=True)
class Attribute:
    """A field of the operator's TFLite options table. Its type is that of its schema default.

    `for_vendors` is false for an attribute that has no effect, or that the shapes already express.
    """

    name: str
    default: AttributeValue = 0
    for_vendors: bool = True
    c_type: CType = CType.NUMBER
    item_type: str = "int32"  # For a list: the NumPy type of its items in the file.
    in_file: bool = True  # False if the file has no such field, and a pass computes it.

    @property
    def accessor(self) -> str:
        """The field's name in the generated schema bindings."""
        return self.name.title().replace("_", "")


def flag(name: str, default: int = 0, *, for_vendors: bool = True) -> Attribute:
    """An attribute that is a `bool` in TFLite's schema."""
    return Attribute(name, default, for_vendors, CType.BOOL)


FUSED_ACTIVATION = Attribute("fused_activation_function", c_type=CType.ACTIVATION)


def require(condition: object, complaint: str) -> None:
    if not condition:
        raise ModelError(complaint)


@dataclass(frozen=True)
class Node:
    """One operator with its tensors. Inputs have their inferred shapes, and outputs have the shapes
    in the file.
    """

    inputs: Sequence[Tensor | None]
    outputs: Sequence[Tensor]
    attributes: Mapping[str, AttributeValue]
    # The known elements of inputs that are lists of indices, but not constants. Keyed by input
    # position.
    partly_known: Mapping[int, Sequence[int | None]] = field(default_factory=dict)

    def optional(self, index: int) -> Tensor | None:
        return self.inputs[index] if index < len(self.inputs) else None

    def input(self, index: int) -> Tensor:
        tensor = self.optional(index)
        if tensor is None:
            raise ModelError(f"input {index} is missing")
        return tensor

    def one_type(
        self,
        allowed: Collection[ElementType],
        inputs: Iterable[int] = (0,),
        outputs: Iterable[int] = (0,),
    ) -> ElementType:
        """Checks that the listed operands share a type, which is one of those `allowed`."""
        tensors = [*map(self.input, inputs), *(self.outputs[index] for index in outputs)]
        found = dict.fromkeys(tensor.type for tensor in tensors)
        if len(found) > 1:
            raise ModelError(f"it mixes the types {' and '.join(map(str, found))}")
        if tensors[0].type not in allowed:
            listed = ", ".join(sorted(map(str, allowed)))
            raise ModelError(
                f"'{tensors[0].name}' is {tensors[0].type}, and must be one of: {listed}"
            )
        return tensors[0].type

    def shape(self, index: int, rank: int | None = None) -> Shape:
        shape = self.input(index).shape
        require(
            rank in (None, len(shape)), f"input {index} has shape {shape}, and needs rank {rank}"
        )
        return shape

    def value(self, index: int) -> Array:
        """An input that the output's shape depends on. It must be a constant."""
        tensor = self.input(index)
        if tensor.data is None or tensor.is_state:
            raise DataDependenceError.of_shape(tensor.name)
        return tensor.data

    def ints(self, index: int) -> list[int]:
        """As `value`, flattened, for a tensor of indices or sizes."""
        self.one_type(INDEX_TYPES, [index], ())
        return [int(value) for value in self.value(index).flat]

    def known(self, index: int, position: int) -> int | None:
        """One element of a list of indices, or None if it depends on data."""
        if self.input(index).is_constant:
            return int(self.value(index).flat[position])
        return self.partly_known[index][position] if index in self.partly_known else None

    def element(self, index: int, position: int) -> int:
        """As `known`, for an element that the output's shape depends on."""
        known = self.known(index, position)
        return int(self.value(index).flat[position]) if known is None else known

    def attribute(self, name: str) -> int:
        value = self.attributes[name]
        assert isinstance(value, int), f"{name} is not an integer attribute"
        return value

    def attribute_list(self, name: str) -> tuple[int, ...]:
        value = self.attributes[name]
        assert isinstance(value, tuple), f"{name} is not a list attribute"
        return value


def resolve_axis(axis: int, rank: int) -> int:
    require(-rank <= axis < rank, f"axis {axis} is out of range for rank {rank}")
    return axis % rank


@dataclass(frozen=True)
class OperatorSpec:
    """`rule` gives the outputs' shapes, or raises `ModelError` if the operands' shapes, types or
    quantisation do not fit together."""

    kind: str
    rule: Callable[[Node], list[Shape]]
    inputs: tuple[int, int] = (1, 1)  # The minimum and maximum number.
    # The name of TFLite's options table, in BuiltinOptions or BuiltinOptions2.
    options: str | None = None
    # List them in the order of TFLite's C struct (builtin_op_data.h), which the delegate reads.
    attributes: tuple[Attribute, ...] = ()
    outputs: tuple[int, int] = (1, 1)
    states: tuple[int, ...] = ()  # The inputs that it updates in place.
    # Set if TFLite's kernel keeps state that the file does not show. It gives the type and shape of
    # a variable tensor, which `passes.hidden_state` adds as the last input.
    hidden_state: Callable[[Node], HiddenState] | None = None
    shape_only: bool = False  # Its result depends only on shapes, so it is always constant-folded.
    # Set for a custom operator, whose `kind` is its name: turns its option bytes into attributes.
    parse_options: Callable[[bytes], Mapping[str, AttributeValue]] | None = None
    replaceable: bool = False  # An application may register a custom operator in its place.
    # Versions from 1 to this are accepted. These are the versions in LiteRT 2.4.1. Each only
    # announces types, ranks or options that are checked anyway. A later version could mean
    # anything.
    max_version: int = 1

    # How much arithmetic it does, given a node with inferred shapes.
    macs: Callable[[Node], int] = lambda _: 0  # Its multiply-accumulates (MACs).
    terms: Callable[[Node], int] = lambda _: 1  # The terms in one result's sum: `n` in rule 9.3.

    # The rest is for the TFLite delegate, which runs no shape rule.
    shape_inputs: tuple[int, ...] = ()  # The inputs whose values decide an output's shape.
    sized_late: bool = False  # If input 0 is dynamic, TFLite sizes the output only during a run.
    not_delegated: NotDelegated | None = None  # `states` and `shape_only` each imply a reason.

    @property
    def defaults(self) -> dict[str, AttributeValue]:
        return {attribute.name: attribute.default for attribute in self.attributes}

    @property
    def stored_attributes(self) -> list[Attribute]:
        return [attribute for attribute in self.attributes if attribute.in_file]
