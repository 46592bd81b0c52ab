"""Gives each constant the form in which it is kept."""

from collections.abc import Mapping, Sequence

import numpy as np

from splice.importers.onnx.nodes import MICROSOFT, Node
from splice.ir.derived import buffered
from splice.ir.graph import Array, ElementType, Tensor

_AS_FLOAT32 = ("float16", "bfloat16")
_SUB_BYTE = {"int4": np.int8, "int2": np.int8, "uint4": np.uint8, "uint2": np.uint8}
# These only read the values of such a constant, so one byte for each element loses nothing.
_READ_SUB_BYTE = ("DequantizeLinear", f"{MICROSOFT}.DequantizeLinear", "splice.BlockwiseMatMul")
_PLAIN = frozenset(
    str(each) for each in ElementType if each.has_dtype and "complex" not in str(each)
)
_PRODUCTS = ("MatMul", "Gemm", f"{MICROSOFT}.DynamicQuantizeMatMul")


def unusable_type(node: Node, constants: Mapping[str, Array]) -> str:
    """The type of a constant that the node has and cannot use, or ""."""
    arrays = [constants[name] for name in node.inputs if name in constants]
    arrays += (each for each in node.attributes.values() if isinstance(each, np.ndarray))
    for name in (array.dtype.name for array in arrays):
        is_read = name in _SUB_BYTE and node.meaning in _READ_SUB_BYTE
        if not (name in _PLAIN or name in _AS_FLOAT32 or is_read):
            return "strings" if name == "object" else name
    return ""


def computed_form(array: Array) -> Array:
    """The array in a type that expansions compute with."""
    name = array.dtype.name
    wider = np.float32 if name in _AS_FLOAT32 else _SUB_BYTE.get(name)
    return array.astype(wider) if wider else array


class Storage:
    """A layer's weights are stored in the order that its expansion wants them, behind a view that
    has the file's order. Rearranging them then copies nothing, so they are held once.
    """

    def __init__(self) -> None:
        self._tensors: dict[int, tuple[Array, Tensor]] = {}  # By the `id` of the array.

    def tensor(self, name: str, array: Array, readers: Mapping[str, Sequence[Node]]) -> Tensor:
        if id(array) not in self._tensors:
            data = computed_form(array)
            if data.dtype.name in _PLAIN:
                order = _wanted_order(name, data.ndim, readers)
                data = buffered(data.transpose(order)).transpose(np.argsort(order))
                made = Tensor(name, ElementType.of(data.dtype), data.shape, data=data)
            else:
                made = Tensor(name, ElementType.VARIANT, data.shape, data=data)
            self._tensors[id(array)] = array, made
        return self._tensors[id(array)][1]


def _wanted_order(name: str, rank: int, readers: Mapping[str, Sequence[Node]]) -> list[int]:
    node = next(iter(readers.get(name, ())), None)
    if node and node.kind == "DequantizeLinear" and node.inputs[0] == name:
        name = node.outputs[0]
        node = next(iter(readers.get(name, ())), None)
    if node and node.inputs[1:2] == [name]:
        if node.meaning in _PRODUCTS and rank == 2 and not node.attributes.get("transB"):
            return [1, 0]
        if node.meaning.endswith("Conv") and rank > 2:
            return [0, *range(2, rank), 1]
    return list(range(rank))
