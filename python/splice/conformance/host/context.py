"""An invocation context, with the operations that checks use on it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias

from splice.conformance.host.buffers import Buffer
from splice.conformance.host.guarded_memory import TIGHT, Placement
from splice.conformance.results import require
from splice.conformance.workloads import Workload
from splice.ir.graph import Array, Tensor
from splice.native._ffi import ffi
from splice.native.buffer import Requirements
from splice.native.event import Event
from splice.native.handle import CData

if TYPE_CHECKING:
    from splice.conformance.host.objects import Executable

INPUT, OUTPUT, STATE, SCRATCH = "Input", "Output", "State", "Scratch"
UNWRITTEN = 0xA5


@dataclass(frozen=True)
class Port:
    kind: str  # As spelt in the names of the vendor's functions.
    index: int
    tensor: int | None  # The tensor's index in the graph, or None for scratch.

    def __str__(self) -> str:
        return f"{self.kind.lower()} {self.index}"


Bindings: TypeAlias = Mapping[Port, Buffer]
Answer: TypeAlias = list[bytes]  # The elements of each output.


class Context:
    def __init__(self, executable: "Executable", index: int, workload: Workload) -> None:
        self.executable, self.workload = executable, workload
        self.device, self.driver = executable.device, executable.device.driver
        entry, graph = executable.entry_point(index), workload.graph
        self.pointer = self.driver.create(
            "InvocationContextCreate", "SpliceVendorInvocation", executable.pointer, index
        )
        self.bound: dict[Port, Buffer] = {}
        self.submitted: list[Event] = []
        self._kept: list[object] = []  # What the latest calls were lent.
        executable.contexts.append(self)
        counts = entry.input_count, entry.output_count, entry.state_count
        expected = len(graph.inputs), len(graph.outputs), len(graph.states)
        message = f"it has {counts} inputs, outputs and states, and its graph has {expected}"
        require(counts == expected, message, "6.3")
        tensors = graph.inputs, graph.outputs, graph.states, [None] * entry.scratch_count
        self.ports = [
            Port(kind, number, tensor)
            for kind, own in zip((INPUT, OUTPUT, STATE, SCRATCH), tensors, strict=True)
            for number, tensor in enumerate(own)
        ]

    def ports_of(self, kind: str) -> list[Port]:
        return [port for port in self.ports if port.kind == kind]

    def tensor(self, port: Port) -> Tensor:
        assert port.tensor is not None
        return self.workload.graph.tensors[port.tensor]

    def requirements(self, port: Port) -> Requirements:
        with self.driver.lending([]) as loan:
            needs = loan.struct("SpliceRequirements")
            self.driver.call(f"Get{port.kind}Requirements", self.pointer, port.index, needs)
            return Requirements.from_c(needs)

    def buffers(self, kind: int = 0, placement: Placement = TIGHT) -> dict[Port, Buffer]:
        """A new buffer for each port, which is not yet attached."""
        tensors = self.workload.view.pointer.graphs[0].tensors
        made = {}
        for port in self.ports:
            tensor = ffi.NULL if port.tensor is None else tensors[port.tensor]
            made[port] = self.device.buffer(self.requirements(port), tensor, kind, placement)
            made[port].fill(UNWRITTEN)
        return made

    def attach(self, bindings: Bindings) -> None:
        for port, buffer in bindings.items():
            self.driver.call(f"Attach{port.kind}", self.pointer, port.index, buffer.registered)
            self.bound[port] = buffer

    def detach(self) -> None:
        while self.bound:
            port, _ = self.bound.popitem()
            self.driver.ask(f"Detach{port.kind}", self.pointer, port.index)

    def ready(self, kind: int = 0, placement: Placement = TIGHT) -> "Context":
        """Attaches new buffers, and resets any state."""
        self.attach(self.buffers(kind, placement))
        self.reset()
        return self

    def reset(self) -> None:
        if self.ports_of(STATE):
            self.driver.call("ResetState", self.pointer)

    def _of(self, kind: str, bindings: Bindings | None) -> Iterator[tuple[Tensor, Buffer]]:
        return ((self.tensor(p), (bindings or self.bound)[p]) for p in self.ports_of(kind))

    def feed(self, variant: int = 0, bindings: Bindings | None = None) -> None:
        values = self.workload.inputs(variant)
        for (tensor, buffer), value in zip(self._of(INPUT, bindings), values, strict=True):
            buffer.write(tensor, value)

    def answer(self, bindings: Bindings | None = None) -> Answer:
        return [output.tobytes() for output in self.outputs(bindings)]

    def outputs(self, bindings: Bindings | None = None) -> list[Array]:
        return [buffer.read(tensor) for tensor, buffer in self._of(OUTPUT, bindings)]

    def fill(self, kind: str, byte: int) -> None:
        for port in self.ports_of(kind):
            self.bound[port].fill(byte)

    def invoke(self, **options: object) -> None:
        self._kept.clear()
        with self.driver.lending(self._kept) as loan:
            self.driver.call("Invoke", self.pointer, loan.struct("SpliceInvokeOptions", **options))

    def run(self, variant: int = 0) -> Answer:
        self.feed(variant)
        self.invoke()
        return self.answer()

    def hold(self, event: Event | None, only: Port | None = None) -> None:
        """Attaches the event to one input of the next submission, or to all. None clears them."""
        pointer = ffi.NULL if event is None else event.pointer
        for port in [only] if only else self.ports_of(INPUT):
            self.driver.call("AttachInputEvent", self.pointer, port.index, pointer)

    def submit(self, **options: object) -> list[Event]:
        pointers: CData = ffi.new("SpliceEvent *[]", len(self.ports_of(OUTPUT)))
        with self.driver.lending(self._kept) as loan:
            settings = loan.struct("SpliceInvokeOptions", **options)
            self.driver.call("InvokeAsync", self.pointer, settings, pointers)
        events = [Event(pointer) for pointer in pointers]
        self.submitted += events
        return events

    def forget_submissions(self) -> None:
        """Releases the events of submissions, all of which have ended."""
        self._kept.clear()
        while self.submitted:
            self.submitted.pop().close()

    def cancel(self) -> None:
        self.driver.ask("Cancel", self.pointer)

    def require_guards(self, rule: str = "") -> None:
        for port, buffer in self.bound.items():
            damage = buffer.damage()
            require(not damage, f"{self.workload.name}: it wrote {damage} {port}", rule)

    def close(self) -> None:
        self.detach()
        self.driver.ask("InvocationContextDestroy", self.pointer)
        self.executable.contexts.remove(self)
        self.forget_submissions()
