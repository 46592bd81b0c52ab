"""Graph views that are laid out as some other host might lay them out."""

import mmap
from collections.abc import Callable
from typing import Protocol

from splice.conformance.host.guarded_memory import AT_GUARD_PAGE, GuardedMemory
from splice.native._ffi import ffi, lib
from splice.native.handle import CData

_NEWER_FIELDS = b"\x11"
_VALUE_SIZES = {lib.SPLICE_ATTRIBUTE_INT: 8, lib.SPLICE_ATTRIBUTE_FLOAT: 4}


class View(Protocol):
    @property
    def pointer(self) -> CData:
        """A SpliceGraphView."""


class CopiedView:
    """A copy of a view, in which every struct, array and constant is apart and ends at a guard
    page. Further views, which must have no subgraphs, become further entry points.

    `resize` gives the `struct_size` for a type's name.
    """

    def __init__(self, view: View, *more: View, resize: Callable[[str], int] = ffi.sizeof) -> None:
        self._resize, self._pages = resize, list[GuardedMemory]()
        graphs = [v.pointer.graphs[i] for v in (view, *more) for i in range(v.pointer.graph_count)]
        self.pointer = self._struct("SpliceGraphView", view.pointer)
        self.pointer.graph_count += len(more)
        self.pointer.entry_count += len(more)
        self.pointer.graphs = self.array("SpliceGraph *", list(map(self._graph, graphs)))

    def allow(self, protection: int = mmap.PROT_READ) -> None:
        for pages in self._pages:
            pages.allow(protection)

    def _bytes(self, source: CData, size: int, alignment: int) -> CData:
        if source == ffi.NULL:
            return source
        self._pages.append(GuardedMemory.of(ffi.buffer(source, size)[:], alignment, AT_GUARD_PAGE))
        return ffi.cast("void *", self._pages[-1].address)

    def array(self, item: str, values: object) -> CData:
        made = ffi.new(f"{item}[]", values)
        return ffi.cast(f"{item} *", self._bytes(made, ffi.sizeof(made), ffi.alignof(item)))

    def _text(self, source: CData) -> CData:
        return self.array("char", ffi.string(source)) if source else source

    def _struct(self, type_name: str, source: CData) -> CData:
        size = self._resize(type_name)
        data = ffi.buffer(source, ffi.sizeof(type_name))[:size].ljust(size, _NEWER_FIELDS)
        copy = ffi.cast(f"{type_name} *", self._bytes(ffi.from_buffer(data), size, 8))
        copy.struct_size = size
        return copy

    def _copy_ints(self, owner: CData, **counts: int) -> None:
        for name, count in counts.items():
            setattr(owner, name, self._bytes(getattr(owner, name), 4 * count, 4))

    def _graph(self, source: CData) -> CData:
        graph = self._struct("SpliceGraph", source)
        graph.name = self._text(source.name)
        tensors = [self._tensor(source.tensors[i]) for i in range(source.tensor_count)]
        operators = [self._operator(source.operators[i]) for i in range(source.operator_count)]
        graph.tensors = self.array("SpliceTensor *", tensors)
        graph.operators = self.array("SpliceOperator *", operators)
        self._copy_ints(
            graph, inputs=graph.input_count, outputs=graph.output_count, states=graph.state_count
        )
        return graph

    def _tensor(self, source: CData) -> CData:
        tensor = self._struct("SpliceTensor", source)
        tensor.name = self._text(source.name)
        tensor.data = self._bytes(source.data, source.data_size, 16)
        self._copy_ints(tensor, dims=tensor.rank)
        if source.quantization:
            scaling = tensor.quantization = self._struct("SpliceQuantization", source.quantization)
            self._copy_ints(scaling, scales=scaling.count, zero_points=scaling.count)
        return tensor

    def _operator(self, source: CData) -> CData:
        op = self._struct("SpliceOperator", source)
        self._copy_ints(
            op, inputs=op.input_count, outputs=op.output_count, intermediates=op.intermediate_count
        )
        listed = [source.attributes[i] for i in range(source.attribute_count)]
        op.attributes = self.array("SpliceAttribute *", list(map(self._attribute, listed)))
        return op

    def _attribute(self, source: CData) -> CData:
        attribute, width = self._struct("SpliceAttribute", source), _VALUE_SIZES.get(source.type, 1)
        attribute.name = self._text(source.name)
        attribute.values = self._bytes(source.values, source.count * width, width)
        return attribute

    def reverse_attributes(self) -> None:
        """Their order has no meaning."""
        graph = self.pointer.graphs[0]
        for op in (graph.operators[i] for i in range(graph.operator_count)):
            listed = [op.attributes[i] for i in reversed(range(op.attribute_count))]
            op.attributes = self.array("SpliceAttribute *", listed)

    def set_attribute(self, op: CData, name: str, kind: int, value: int) -> None:
        """Gives an operator of this view an attribute, in place of any of the same name."""
        item = {lib.SPLICE_ATTRIBUTE_INT: "int64_t", lib.SPLICE_ATTRIBUTE_FLOAT: "float"}
        values = self.array(item.get(kind, "uint8_t"), [value])
        fields = [ffi.sizeof("SpliceAttribute"), kind, self.array("char", name.encode()), values, 1]
        others = [op.attributes[i] for i in range(op.attribute_count)]
        kept = [each for each in others if ffi.string(each.name) != name.encode()]
        op.attributes = self.array(
            "SpliceAttribute *", [*kept, self.array("SpliceAttribute", [fields])]
        )
        op.attribute_count = len(kept) + 1
