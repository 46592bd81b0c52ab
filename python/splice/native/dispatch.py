"""One-to-one bindings of splice/dispatch.h: instances, devices and executables."""

import weakref
from dataclasses import dataclass

from splice.native._ffi import ffi, lib
from splice.native.buffer import Buffer, Requirements
from splice.native.chain import Chain
from splice.native.handle import Bytes, CData, Handle, c_string, call, create, struct, text
from splice.native.invocation import InvocationContext, Registration

_DEVICE_CLASSES = {
    lib.SPLICE_DEVICE_CPU: "cpu",
    lib.SPLICE_DEVICE_GPU: "gpu",
    lib.SPLICE_DEVICE_NPU: "npu",
    lib.SPLICE_DEVICE_DSP: "dsp",
}


@dataclass(frozen=True)
class Capabilities:
    name: str
    target: str
    device_class: str
    loads_graph_views: bool
    loads_bytecode: bool
    is_virtual: bool
    is_fallback: bool
    has_dedicated_memory: bool
    buffer_kinds: tuple[int, ...]
    memory_budget: int
    runs_async: bool = False
    chains: bool = False
    launch_ns: int = 0
    copy_bytes_per_second: int = 0

    @classmethod
    def from_c(cls, c: CData) -> "Capabilities":
        return cls(
            name=text(c.name),
            target=text(c.target),
            device_class=_DEVICE_CLASSES.get(c.device_class, "other"),
            loads_graph_views=bool(c.flags & lib.SPLICE_CAN_LOAD_GRAPH_VIEW),
            loads_bytecode=bool(c.flags & lib.SPLICE_CAN_LOAD_BYTECODE),
            is_virtual=bool(c.flags & lib.SPLICE_IS_VIRTUAL),
            is_fallback=bool(c.flags & lib.SPLICE_IS_FALLBACK),
            has_dedicated_memory=bool(c.flags & lib.SPLICE_HAS_DEDICATED_MEMORY),
            buffer_kinds=tuple(c.buffer_kinds[i] for i in range(c.buffer_kind_count)),
            memory_budget=c.memory_budget,
            runs_async=bool(c.flags & lib.SPLICE_CAN_RUN_ASYNC),
            chains=bool(c.flags & lib.SPLICE_CAN_CHAIN),
            launch_ns=c.launch_ns,
            copy_bytes_per_second=c.copy_bytes_per_second,
        )


@dataclass(frozen=True)
class EntryPoint:
    name: str
    input_count: int
    output_count: int
    state_count: int
    scratch_count: int
    executable_bytes: int = 0
    context_bytes: int = 0

    @classmethod
    def from_c(cls, c: CData) -> "EntryPoint":
        counts = c.input_count, c.output_count, c.state_count, c.scratch_count
        return cls(text(c.name), *counts, c.executable_bytes, c.context_bytes)


class GraphView(Handle):
    """A graph in the form that vendors read. See `splice.dispatch.view_of`."""

    def __init__(self, pointer: CData, data: object) -> None:
        super().__init__(pointer, lib.SpliceGraphViewDestroy, data)


class Executable(Handle):
    def __init__(self, pointer: CData, borrowed: object) -> None:
        super().__init__(pointer, lib.SpliceDispatchExecutableUnload, borrowed)

    def get_entry_point_count(self) -> int:
        return int(lib.SpliceDispatchGetEntryPointCount(self.pointer))

    def get_entry_point(self, index: int = 0) -> EntryPoint:
        entry = struct("SpliceEntryPoint")
        call(lib.SpliceDispatchGetEntryPoint, self.pointer, index, entry)
        return EntryPoint.from_c(entry)

    def create_invocation_context(self, entry_point: str | None = None) -> InvocationContext:
        name = ffi.NULL if entry_point is None else c_string(entry_point)
        pointer = create(
            lib.SpliceDispatchInvocationContextCreate, "SpliceInvocationContext", self.pointer, name
        )
        entries = map(self.get_entry_point, range(self.get_entry_point_count()))
        entry = next(entry for entry in entries if entry_point in (None, entry.name))
        return InvocationContext(pointer, self.borrowed, entry.output_count)


class DeviceContext(Handle):
    def __init__(self, pointer: CData) -> None:
        super().__init__(pointer, lib.SpliceDispatchDeviceContextDestroy)

    def load_executable(self, source: GraphView | Bytes) -> Executable:
        """Loads a graph view, or the vendor's bytecode."""
        if isinstance(source, GraphView):
            borrowed = source.pointer
            fields = {"format": lib.SPLICE_EXECUTABLE_GRAPH_VIEW, "graph_view": borrowed}
        else:
            borrowed = ffi.from_buffer(source)
            fields = {
                "format": lib.SPLICE_EXECUTABLE_BYTECODE,
                "bytecode": borrowed,
                "size": len(borrowed),
            }
        description = struct("SpliceExecutableSource", **fields)
        pointer = create(
            lib.SpliceDispatchExecutableLoad, "SpliceExecutable", self.pointer, description
        )
        return Executable(pointer, borrowed)

    def create_chain(self, chain: Chain) -> Executable:
        """Joins executables of this device into one."""
        held: list[CData] = []
        parts = [node.executable.pointer for node in chain.nodes]
        arguments = self.pointer, chain.to_c(held), ffi.new("SpliceExecutable *[]", parts)
        pointer = create(lib.SpliceDispatchChainCreate, "SpliceExecutable", *arguments)
        return Executable(pointer, [node.executable.borrowed for node in chain.nodes])

    def create_buffer(self, requirements: Requirements) -> Buffer:
        return Buffer(
            create(
                lib.SpliceBufferCreate, "SpliceBuffer", self.pointer, requirements.to_c(), ffi.NULL
            )
        )

    def register_tensor_buffer(self, buffer: Buffer) -> Registration:
        pointer = create(
            lib.SpliceDispatchRegisterTensorBuffer,
            "SpliceRegistration",
            self.pointer,
            buffer.pointer,
        )
        return Registration(pointer, buffer.borrowed)


class Instance(Handle):
    """An initialised vendor. Closing it is Shutdown."""

    def __init__(self, pointer: CData) -> None:
        super().__init__(pointer, lib.SpliceDispatchShutdown)
        # The SplicePlans that are loaded on it.
        self.plans: weakref.WeakValueDictionary[int, CData] = weakref.WeakValueDictionary()

    def get_device_count(self) -> int:
        return int(lib.SpliceDispatchGetDeviceCount(self.pointer))

    def get_capabilities(self, device: int = 0) -> Capabilities:
        c = struct("SpliceCapabilities")
        call(lib.SpliceDispatchGetCapabilities, self.pointer, device, c)
        return Capabilities.from_c(c)

    def create_device_context(self, device: int = 0) -> DeviceContext:
        return DeviceContext(
            create(
                lib.SpliceDispatchDeviceContextCreate, "SpliceDeviceContext", self.pointer, device
            )
        )
