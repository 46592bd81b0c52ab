"""The vendor's instances, device contexts and executables. Each closes its children first."""

from collections.abc import Mapping, Sequence
from typing import TypeAlias

from splice.conformance.host.buffers import Buffer, make_buffer
from splice.conformance.host.context import Context
from splice.conformance.host.driver import Driver
from splice.conformance.host.guarded_memory import TIGHT, GuardedMemory, Placement
from splice.conformance.host.services import Host
from splice.conformance.host.views import View
from splice.conformance.workloads import Workload
from splice.native._ffi import ffi, lib
from splice.native.buffer import Requirements
from splice.native.dispatch import Capabilities, EntryPoint, GraphView
from splice.native.handle import CData, struct

# The tensors at one node's inputs, outputs and states.
Wiring: TypeAlias = tuple[Sequence[int], Sequence[int], Sequence[int]]


class Executable:
    def __init__(
        self, device: "Device", pointer: CData, workload: Workload, source: object
    ) -> None:
        self.device, self.pointer, self.workload = device, pointer, workload
        self.source = source  # This must stay alive until the executable is unloaded.
        self.contexts: list[Context] = []
        device.executables.append(self)

    def entry_point(self, index: int = 0) -> EntryPoint:
        driver = self.device.driver
        with driver.lending([]) as loan:
            entry = loan.struct("SpliceEntryPoint")
            driver.ask("GetEntryPoint", self.pointer, index, entry)
            whole = struct("SpliceEntryPoint")  # A check may have made `entry` shorter.
            ffi.memmove(whole, entry, min(entry.struct_size, whole.struct_size))
            whole.name = whole.name or loan.array("char", b"")
            return EntryPoint.from_c(whole)

    def context(self, index: int = 0, workload: Workload | None = None) -> Context:
        """Creates an invocation context with no buffers attached."""
        return Context(self, index, workload or self.workload)

    def discard(self) -> None:
        """Closes it, and the buffers that are attached to its contexts."""
        buffers = dict.fromkeys(b for context in self.contexts for b in context.bound.values())
        self.close()
        for buffer in buffers:
            buffer.close()

    def close(self) -> None:
        while self.contexts:
            self.contexts[-1].close()
        self.device.driver.ask("ExecutableUnload", self.pointer)
        self.device.executables.remove(self)


class Device:
    def __init__(self, instance: "Instance", index: int) -> None:
        self.instance, self.driver = instance, instance.driver
        self.capabilities = instance.capabilities(index)
        self.pointer = self.driver.create(
            "DeviceContextCreate", "SpliceVendorDevice", instance.pointer, index
        )
        self.executables: list[Executable] = []
        self.buffers: list[Buffer] = []
        instance.devices.append(self)

    def load(self, workload: Workload, source: View | bytes | GuardedMemory) -> Executable:
        """Loads a graph view, or bytecode."""
        if not isinstance(source, bytes | GuardedMemory):
            view = lib.SPLICE_EXECUTABLE_GRAPH_VIEW
            return self.load_from(workload, source, format=view, graph_view=source.pointer)
        pages = GuardedMemory.of(source, 16) if isinstance(source, bytes) else source
        return self.load_from(
            workload,
            pages,
            format=lib.SPLICE_EXECUTABLE_BYTECODE,
            bytecode=ffi.cast("void *", pages.address),
            size=pages.bytes.size,
        )

    def load_from(self, workload: Workload, source: object, **fields: object) -> Executable:
        """`fields` are those of SpliceExecutableSource, and `source` owns what they point to."""
        kept = [source]
        with self.driver.lending(kept) as loan:
            description = loan.struct("SpliceExecutableSource", **fields)
            pointer = self.driver.create(
                "ExecutableLoad", "SpliceVendorExecutable", self.pointer, description
            )
        return Executable(self, pointer, workload, kept)

    def chain(
        self,
        workload: Workload,
        parts: Sequence[Executable],
        view: GraphView,
        wiring: Sequence[Wiring] = (),
        **changes: object,
    ) -> Executable:
        """Creates a chain from `parts`. The workload's tensors become the edges. With no `wiring`,
        there is a part for each of its operators.
        """
        graph, tensors = workload.graph, view.pointer.graphs[0].tensors
        wiring = wiring or [(op.inputs, op.outputs, ()) for op in graph.operators]
        used = {index for node in wiring for ports in node for index in ports}
        edges = [i for i in sorted(used) if not graph.tensors[i].is_constant]
        kept: list[object] = [view]
        with self.driver.lending(kept) as loan:

            def ports(indices: Sequence[int]) -> CData:
                return loan.array("uint32_t", [edges.index(i) for i in indices if i in edges])

            nodes = [
                loan.struct(
                    "SpliceChainNode",
                    executable=part.pointer,
                    inputs=ports(inputs),
                    outputs=ports(outputs),
                    states=ports(states),
                )
                for (inputs, outputs, states), part in zip(wiring, parts, strict=True)
            ]
            chain = loan.struct(
                "SpliceChain",
                nodes=loan.array("SpliceChainNode *", nodes),
                edges=loan.array("SpliceTensor *", [tensors[i] for i in edges]),
                inputs=ports(graph.inputs),
                outputs=ports(graph.outputs),
                states=ports(graph.states),
                node_count=len(nodes),
                edge_count=len(edges),
                input_count=len(graph.inputs),
                output_count=len(graph.outputs),
                state_count=len(graph.states),
                **changes,
            )
            pointer = self.driver.create(
                "ChainCreate", "SpliceVendorExecutable", self.pointer, chain
            )
        return Executable(self, pointer, workload, kept)

    def buffer(
        self,
        needs: Requirements,
        tensor: CData = ffi.NULL,
        kind: int = 0,
        placement: Placement = TIGHT,
    ) -> Buffer:
        """A registered buffer, of `kind` if the requirements list it."""
        return self.register(make_buffer(self, needs, tensor, kind, placement))

    def register(self, buffer: Buffer) -> Buffer:
        self.buffers.append(buffer)
        buffer.register()
        return buffer

    def close(self) -> None:
        while self.executables:
            self.executables[-1].close()
        while self.buffers:
            self.buffers[-1].close()
        self.driver.ask("DeviceContextDestroy", self.pointer)
        self.instance.devices.remove(self)


class Instance:
    def __init__(
        self, driver: Driver, host: Host, options: Mapping[str, str], threads: int
    ) -> None:
        self.driver, self.host = driver, host
        self.devices: list[Device] = []
        self._kept: list[object] = []
        driver.call("CheckRuntimeCompatibility", driver.root, host.table)
        with driver.lending(self._kept) as loan:
            arguments = driver.root, host.table, loan.options(options, threads)
            self.pointer = driver.create("Initialize", "SpliceVendorInstance", *arguments)
        self.is_open = True

    def device_count(self) -> int:
        return int(self.driver.ask("GetDeviceCount", self.pointer))

    def capabilities(self, index: int) -> Capabilities:
        with self.driver.lending([]) as loan:
            answer = loan.struct("SpliceCapabilities")
            self.driver.call("GetCapabilities", self.pointer, index, answer)
            return Capabilities.from_c(answer)

    def close(self) -> None:
        while self.devices:
            self.devices[-1].close()
        if self.is_open:
            self.is_open = False
            self.driver.ask("Shutdown", self.pointer)
        self.host.raise_faults()
