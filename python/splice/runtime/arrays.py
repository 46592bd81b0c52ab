"""Matches the arrays that a caller gives to a model's inputs and outputs."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from splice.errors import InputError
from splice.ir.graph import Array, Shape
from splice.planning.plan import TensorInfo
from splice.runtime import dlpack
from splice.runtime.device_array import DeviceArray
from splice.runtime.names import Indices

T = TypeVar("T")

_LISTED_AT_EACH_END = 4


def arrange(
    ports: Sequence[TensorInfo],
    indices: Indices,
    positional: Sequence[T],
    named: Mapping[str, T],
    side: str = "input",
) -> dict[int, T]:
    """The given values, by the index of their port."""
    if len(positional) > len(ports):
        raise InputError(f"{len(positional)} {side}s were given, and {_listing(ports, side)}")
    values = dict(enumerate(positional))
    for name, value in named.items():
        if name not in indices:
            raise InputError(f"there is no {side} '{name}'; {_listing(ports, side)}")
        if indices[name] in values:
            raise InputError(f"{side} '{name}' was given twice")
        values[indices[name]] = value
    return values


def complete(ports: Sequence[TensorInfo], values: Mapping[int, T]) -> list[T]:
    if missing := [f"'{port.name}'" for index, port in enumerate(ports) if index not in values]:
        raise InputError(f"no value was given for {_abridged(missing)}; {_listing(ports, 'input')}")
    return [values[index] for index in range(len(ports))]


def _listing(ports: Sequence[TensorInfo], side: str) -> str:
    described = _abridged([f"'{port.name}' {port}" for port in ports]) or "none"
    return f"the model's {side}s are: {described}"


def _abridged(items: Sequence[str]) -> str:
    """A language model has dozens of ports, so a long list shows only its two ends."""
    if len(items) > 3 * _LISTED_AT_EACH_END:
        gap = f"{len(items) - 2 * _LISTED_AT_EACH_END} more"
        items = [*items[:_LISTED_AT_EACH_END], gap, *items[-_LISTED_AT_EACH_END:]]
    return ", ".join(items)


def through_dlpack(port: TensorInfo, value: Any, side: str, in_place: bool = True) -> Any:
    """A DLPack producer's memory as an array, with no copy. Anything else is left as it is.

    An array that is not used `in_place` is only read once, so it may be read-only or a copy.
    """
    if isinstance(value, np.ndarray) or not hasattr(value, "__dlpack__"):
        return value
    try:
        return dlpack.share(value) if in_place else np.from_dlpack(value)
    except (BufferError, RuntimeError, TypeError, ValueError) as cause:
        raise InputError(
            f"{side} '{port.name}' cannot be shared through DLPack as host memory: {cause}"
        ) from None


def conform_all(
    ports: Sequence[TensorInfo], indices: Indices, inputs: tuple[Any, ...], named: Mapping[str, Any]
) -> list[Array]:
    """Turns the arguments of `Model.run` into one checked array for each input, in order."""
    if len(inputs) == 1 and isinstance(inputs[0], Mapping):
        named = {**inputs[0], **named}
        inputs = ()
    values = complete(ports, arrange(ports, indices, inputs, named))
    return [conform(port, value) for port, value in zip(ports, values, strict=True)]


def conform(port: TensorInfo, value: object) -> Array:
    """`value` as an array of the port's shape and type. An array's type is never changed
    silently.
    """
    value = through_dlpack(port, value, "input", in_place=False)
    try:
        array = np.asarray(value)
    except (ValueError, TypeError) as cause:
        raise InputError(
            f"input '{port.name}' must be {port}, and is not an array: {cause}"
        ) from None
    if isinstance(value, list | tuple | int | float | complex) and array.dtype.kind in "biufc":
        array = _from_python(array, port)
    if not fits(port, array.shape) or array.dtype.newbyteorder("=") != port.dtype:
        raise InputError(_mismatch(port, array, "input"))
    return array


def fits(port: TensorInfo, shape: Shape) -> bool:
    """Whether `shape` differs from the port's only on dynamic axes."""
    return shape == port.shape or (
        len(shape) == len(port.shape)
        and all(n == port.shape[axis] or axis in port.dynamic_axes for axis, n in enumerate(shape))
    )


def _mismatch(port: TensorInfo, array: Array, side: str) -> str:
    free = f" with any length on axes {port.dynamic_axes}" if port.dynamic_axes else ""
    hint = _hint(port, array) if side == "input" else ""
    return f"{side} '{port.name}' must be {port}{free}, and is {array.dtype} {array.shape}{hint}"


def _from_python(array: Array, port: TensorInfo) -> Array:
    """Converts Python numbers, which have no dtype, to the port's dtype if they fit in it."""
    if port.dtype.kind in "fc" and np.can_cast(array.dtype, port.dtype, "same_kind"):
        return array.astype(port.dtype)
    if array.dtype.kind in "iu" and np.array_equal(array.astype(port.dtype), array):
        return array.astype(port.dtype)
    return array


def _hint(port: TensorInfo, array: Array) -> str:
    if fits(port, (1, *array.shape)):
        return "; add a batch axis with array[None]"
    if fits(port, array.shape) and array.dtype.kind == "f" and port.scale is not None:
        return f"; quantise it as round(x / {port.scale:.9g}) + {port.zero_point}"
    if fits(port, array.shape) and array.dtype.kind == port.dtype.kind:
        return f"; convert it with array.astype('{port.dtype}')"
    if array.ndim == len(port.shape) and not fits(port, array.shape):
        return "; to change a fixed axis, load the model with input_shapes"
    return ""


def check_bindable(ports: Sequence[TensorInfo], arrays: Mapping[int, object], side: str) -> None:
    for index, array in arrays.items():
        port = ports[index]
        if not isinstance(array, np.ndarray | DeviceArray):
            raise InputError(
                f"{side} '{port.name}' must be a NumPy array, a DLPack producer, a DeviceArray or "
                f"a DescriptorBuffer, and not {type(array).__name__}"
            )
        if not fits(port, array.shape) or array.dtype != port.dtype:
            raise InputError(_mismatch(port, np.asarray(array), side))
        if isinstance(array, DeviceArray):
            continue
        if not array.flags.c_contiguous:
            raise InputError(f"{side} '{port.name}' must be C-contiguous to be used in place")
        if side == "output" and not array.flags.writeable:
            raise InputError(f"output '{port.name}' is read-only")


def random_input(port: TensorInfo, generator: np.random.Generator) -> Array:
    """Quantised inputs span their type. Other integers are 0 or 1, which are valid as indices."""
    if port.dtype.kind in "fc":
        return np.asarray(generator.uniform(-1, 1, port.shape)).astype(port.dtype)
    if port.scale is None and port.dtype != np.uint8:
        return np.asarray(generator.integers(0, 2, port.shape)).astype(port.dtype)
    limits = np.iinfo(port.dtype)
    return np.asarray(
        generator.integers(limits.min, limits.max, port.shape, port.dtype, endpoint=True)
    )
