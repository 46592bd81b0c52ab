"""Steps that several areas take."""

from collections.abc import Callable

from splice.conformance.host.buffers import can_make
from splice.conformance.host.objects import Device
from splice.conformance.host.rig import Rig, status_of
from splice.conformance.host.services import Host
from splice.conformance.probes import Probe
from splice.conformance.results import require
from splice.native._ffi import ffi, lib
from splice.native.dispatch import GraphView
from splice.native.event import Event
from splice.native.handle import CData, c_string


def kinds(rig: Rig) -> list[int]:
    """The device's buffer kinds that the suite can make."""
    return [kind for kind in rig.capabilities.buffer_kinds if can_make(kind)]


def exercise(rig: Rig, device: Device, probe: Probe | None = None, message: str = "") -> None:
    """Runs the probe with each kind of buffer and in each way. With a `message`, the results must
    be the expected ones.
    """
    executable = rig.load(probe, device)
    for kind in kinds(rig):
        context = executable.context().ready(kind)
        answers = [context.run()]
        if device.capabilities.runs_async and device.instance.host.table.events:
            with Event.create() as gate:
                context.hold(gate)
                events = context.submit()
                gate.signal()
                status = rig.outcome(events)
            require(status == "ok", f"a submission ended with '{status}'")
            answers.append(context.answer())
        require(not message or all(a == rig.expected(0, probe) for a in answers), message)


def whole_life(rig: Rig, host: Host | None = None, message: str = "") -> None:
    """From Initialize to Shutdown."""
    instance = rig.instance(host)
    exercise(rig, rig.open(instance), message=message)
    instance.close()


def refuses(what: str, attempt: Callable[[], object], *statuses: str) -> None:
    status = status_of(attempt)
    wanted = " or ".join(f"'{each}'" for each in statuses)
    require(status in statuses, f"{what} gave '{status}', and must give {wanted}")


def _ask_compiler(rig: Rig, slot: str, view: GraphView, host: Host, *arguments: object) -> None:
    driver = rig.driver
    with driver.lending([]) as loan:
        request = loan.struct(
            "SpliceCompileRequest",
            host=host.table,
            options=loan.options(rig.target.subject.options, 0),
            target=loan.array("char", c_string(rig.capabilities.target)),
            graph_view=view.pointer,
        )
        driver.call(slot, driver.root, request, *arguments)
    host.raise_faults()


def support(rig: Rig, view: GraphView, host: Host | None = None) -> list[bool]:
    """Asks the library's own compiler, with nothing of the core's in between."""
    count = view.pointer.graphs[0].operator_count
    verdicts = ffi.new("SpliceVerdict[]", [[ffi.sizeof("SpliceVerdict")]] * count)
    pointers = ffi.new("SpliceVerdict *[]", [verdicts + i for i in range(count)])
    _ask_compiler(rig, "Support", view, host or rig.host(), pointers)
    return [bool(verdict.supported) for verdict in verdicts]


def compile_view(
    rig: Rig, view: GraphView, host: Host | None = None, is_full: bool = False
) -> bytes:
    """As `support`. If `is_full`, no write succeeds."""
    bytecode = bytearray()

    def write(_context: CData, data: CData, size: int, error: CData) -> int:
        if is_full:
            error.message = b"there is no room for the bytecode"
            return int(lib.SPLICE_OUT_OF_MEMORY)
        bytecode.extend(ffi.buffer(data, size))
        return int(lib.SPLICE_OK)

    callback = ffi.callback("SpliceWriteFunction", write)
    _ask_compiler(rig, "Compile", view, host or rig.host(), callback, ffi.NULL)
    return bytes(bytecode)
