"""Hosts that are older or newer than the vendor."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import product

from splice.conformance.areas.common import compile_view, exercise, refuses, run_life_cycle, support
from splice.conformance.host.buffers import HostBuffer, is_device_kind
from splice.conformance.host.fixture import Fixture, status_of
from splice.conformance.host.guarded_memory import AT_GUARD_PAGE, GuardedMemory
from splice.conformance.host.services import Host
from splice.conformance.host.views import CopiedView, View
from splice.conformance.registry import check
from splice.conformance.results import require
from splice.native._ffi import ffi, lib
from splice.native.buffer import Requirements
from splice.native.handle import CData, struct

_GROWTH = 64
_UNKNOWN_BITS = 1 << 30, 1 << 1, 1 << 9, 1 << 31
# The first field that each struct has gained.
_ADDED_SINCE_1_0 = {
    "SpliceEntryPoint": "executable_bytes",
    "SpliceEventServices": "WaitUnless",
    "SpliceOptions": "flags",
    "SpliceQuantization": "half_scales",
    "SpliceVerdict": "precision",
}
_UNKNOWN_CODE = 0x7777


def _resized(type_name: str, source: CData, size: int, pages: list[GuardedMemory]) -> CData:
    """Copies a struct into `size` bytes that end at a guard page."""
    pages.append(GuardedMemory(size, 8, AT_GUARD_PAGE))
    pages[-1].bytes[:] = 0
    copy = ffi.cast(f"{type_name} *", pages[-1].address)
    ffi.memmove(copy, source, min(size, ffi.sizeof(type_name)))
    copy.struct_size = size
    return copy


@check("1.4", local=True)
def serves_a_newer_host(fixture: Fixture) -> None:
    """Works for a host with a later minor version, whose structs are all longer."""
    fixture.bypass_layer()
    fixture.expected()
    pages: list[GuardedMemory] = []
    host = fixture.host()
    host.table = _resized("SpliceHost", host.table, host.table.struct_size + _GROWTH, pages)
    host.table.abi_version += 3
    fixture.driver.tamper = lambda name, made: _resized(
        name, made, made.struct_size + _GROWTH, pages
    )
    run_life_cycle(fixture, host, "its results differ for a newer host")
    view = CopiedView(fixture.workload.view, resize=lambda name: ffi.sizeof(name) + _GROWTH)
    _serves(fixture, host, view, ffi.sizeof("SpliceVerdict") + _GROWTH, "a newer host")
    fixture.driver.tamper = None


def _serves(fixture: Fixture, host: Host, view: View, verdict_size: int, who: str) -> None:
    if fixture.driver.has("Support"):
        require(all(support(fixture, view, host, verdict_size)), f"it claims less for {who}")
    is_read = fixture.capabilities.loads_graph_views
    if is_read or fixture.driver.has("Compile"):
        source = view if is_read else compile_view(fixture, view, host)
        executable = fixture.open(fixture.instance(host)).load(fixture.workload, source)
        message = f"its results differ for the graph view of {who}"
        require(executable.context().ready().run() == fixture.expected(), message)


def _first_size(type_name: str) -> int:
    """The size of a struct in ABI 1.0."""
    newer = _ADDED_SINCE_1_0.get(type_name)
    return int(ffi.offsetof(type_name, newer) if newer else ffi.sizeof(type_name))


@check("1.3", local=True)
def serves_a_host_of_version_1_0(fixture: Fixture) -> None:
    """Touches no field that ABI 1.0 lacks, if the host's structs have that version's sizes."""
    fixture.bypass_layer()
    fixture.expected()
    pages: list[GuardedMemory] = []
    host, name = fixture.host(), "SpliceEventServices"
    host.table.events = _resized(name, host.table.events, _first_size(name), pages)
    host.table.abi_version = 0x10000
    fixture.driver.tamper = lambda name, made: _resized(name, made, _first_size(name), pages)
    run_life_cycle(fixture, host, "its results differ for a host of version 1.0")
    view = CopiedView(fixture.workload.view, resize=_first_size)
    _serves(fixture, host, view, _first_size("SpliceVerdict"), "a host of version 1.0")
    fixture.close()
    fixture.driver.tamper = None


@check("1.3", local=True)
def serves_an_older_host(fixture: Fixture) -> None:
    """Works for a host with a shorter table or no events, or says that it is incompatible."""
    fixture.bypass_layer()
    fixture.expected()
    pages: list[GuardedMemory] = []
    shorter, blocking = fixture.host(), fixture.host()
    size = ffi.offsetof("SpliceHost", "FindCustomOperator")
    shorter.table = _resized("SpliceHost", shorter.table, size, pages)
    blocking.table.events = ffi.NULL
    for host in (shorter, blocking):
        arguments = "CheckRuntimeCompatibility", fixture.driver.root, host.table
        if status_of(partial(fixture.driver.call, *arguments)) != "incompatible":
            run_life_cycle(fixture, host, "its results differ for an older host")


@check("1.3", local=True)
def fills_structs_of_any_size(fixture: Fixture) -> None:
    """Writes only as much of an output struct as the host allocated, and keeps its struct_size."""
    context, driver = fixture.ready(), fixture.driver
    questions = (
        ("SpliceCapabilities", "memory_budget", "GetCapabilities", fixture.device.instance.pointer),
        ("SpliceRequirements", "opaque_tag", "GetInputRequirements", context.pointer),
        ("SpliceRequirements", "opaque_tag", "GetOutputRequirements", context.pointer),
        ("SpliceEntryPoint", "state_count", "GetEntryPoint", context.executable.pointer),
    )
    pages: list[GuardedMemory] = []
    # The validation layer checks the bytes after each struct.
    for type_name, newest, slot, owner in questions:
        for size in (ffi.sizeof(type_name) + _GROWTH, ffi.offsetof(type_name, newest)):
            answer = _resized(type_name, struct(type_name), size, pages)
            (driver.ask if slot == "GetEntryPoint" else driver.call)(slot, owner, 0, answer)


@contextmanager
def _marked(fixture: Fixture, marked: str, bit: int) -> Iterator[None]:
    def tamper(type_name: str, made: CData) -> CData:
        if type_name == marked:
            made.must_understand = bit
        return made

    fixture.driver.tamper = tamper
    yield
    fixture.driver.tamper = None


@check("1.5", local=True)
def refuses_unknown_bits(fixture: Fixture) -> None:
    """Refuses an argument that has a must_understand bit which it does not know."""
    context, driver = fixture.ready(), fixture.driver
    context.run()
    buffer = context.buffers()[context.ports[0]]
    buffer.unregister()
    attempts: list[tuple[str, str, Callable[[], object]]] = [
        ("Initialize", "SpliceOptions", fixture.instance),
        ("ExecutableLoad", "SpliceExecutableSource", fixture.load),
        ("RegisterTensorBuffer", "SpliceBufferInfo", buffer.register),
        ("Invoke", "SpliceInvokeOptions", context.invoke),
    ]
    if fixture.capabilities.runs_async:
        attempts.append(
            ("InvokeAsync", "SpliceInvokeOptions", lambda: fixture.outcome(context.submit()))
        )
    for slot, ask in (("Support", support), ("Compile", compile_view)):
        if driver.has(slot):
            asking = partial(ask, fixture, fixture.workload.view)
            attempts += ((slot, name, asking) for name in ("SpliceCompileRequest", "SpliceOptions"))
    for kind in filter(is_device_kind, fixture.capabilities.buffer_kinds):
        create = partial(fixture.device.buffer, Requirements(64, 64, (kind,)))
        attempts.append(("Create", "SpliceRequirements", create))
    for (slot, type_name, attempt), bit in product(attempts, _UNKNOWN_BITS):
        with _marked(fixture, type_name, bit):
            refuses(f"{slot}, with an unknown bit in its {type_name},", attempt, "unsupported")


@check("1.6", local=True)
def refuses_unknown_kinds(fixture: Fixture) -> None:
    """Refuses a buffer kind or an executable format that it does not list."""
    buffer = HostBuffer(fixture.device, Requirements(64, 64), GuardedMemory(64, 64))
    for kind in (lib.SPLICE_BUFFER_FIRST_DEVICE_KIND - 1, 0, lib.SPLICE_BUFFER_AHARDWAREBUFFER):
        if kind not in fixture.capabilities.buffer_kinds:
            buffer.info["kind"] = kind
            refuses(f"RegisterTensorBuffer, given kind {kind:#x},", buffer.register, "unsupported")
    load = partial(
        fixture.device.load_from, fixture.workload, None, format=_UNKNOWN_CODE, descriptor=-1
    )
    refuses("ExecutableLoad, given an unknown format,", load, "unsupported")
    exercise(fixture, fixture.device)
