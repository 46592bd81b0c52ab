"""The buffer requirements of ports. The validation layer checks that each answer is well formed."""

import mmap
import os
from dataclasses import replace

from splice.conformance import workloads
from splice.conformance.areas.common import kinds, memory_kinds
from splice.conformance.host.buffers import HostBuffer, kind_name
from splice.conformance.host.context import INPUT, OUTPUT, UNWRITTEN
from splice.conformance.host.fixture import Fixture
from splice.conformance.registry import check
from splice.conformance.results import need, require
from splice.native.buffer import Access, Layout


@check("7.1")
def never_change(fixture: Fixture) -> None:
    """Reports the same requirements for a port before and after use, and in every context."""
    context = fixture.load().context()
    before = [context.requirements(port) for port in context.ports]
    context.ready().run()
    fixture.load(fixture.any_workload(2, workloads.LARGE)).context().ready()
    for each in (context, context.executable.context()):
        for port, needs in zip(each.ports, before, strict=True):
            require(each.requirements(port) == needs, f"the requirements of {port} changed")


@check("7.1")
def are_enough(fixture: Fixture) -> None:
    """Runs on each buffer kind that a port lists, with the minimum size and alignment."""
    for kind in kinds(fixture):
        context = fixture.load().context().ready(kind)
        require(context.run() == fixture.expected(), f"its results differ in {kind_name(kind)}")


@check("7.1")
def may_be_exceeded(fixture: Fixture) -> None:
    """Runs on larger and better aligned buffers, and writes only the size that it asked for."""
    for kind in kinds(fixture):
        _exceed(fixture, kind)


def _exceed(fixture: Fixture, kind: int) -> None:
    context, extra = fixture.load().context(), 4096
    usual = context.buffers(kind)
    for port, buffer in usual.items():
        needs = buffer.needs
        if needs.layout != Layout.OPAQUE:
            larger = replace(needs, size=needs.size + extra, alignment=max(needs.alignment, extra))
            usual[port] = fixture.device.buffer(larger, kind=kind)
            usual[port].fill(UNWRITTEN)
    context.attach(usual)
    require(context.run() == fixture.expected(), "its results differ in larger buffers")
    for port, buffer in usual.items():
        # Skip inputs. The suite writes them under a write lock, which need not preserve the spare
        # bytes.
        if port.kind != INPUT:
            spare = buffer.contents()[context.requirements(port).size :]
            require(set(spare) <= {UNWRITTEN}, f"it wrote beyond the size of {port}", "7.6")


@check("7.1")
def may_differ_from_port_to_port(fixture: Fixture) -> None:
    """Runs with buffers of different kinds on its ports."""
    listed = kinds(fixture)
    need(len(listed) > 1, "it takes one kind of buffer")
    context = fixture.load().context()
    sets = [context.buffers(kind) for kind in listed]
    for turn in range(len(sets)):
        context.attach({p: sets[(turn + i) % len(sets)][p] for i, p in enumerate(context.ports)})
        message = "its results differ when its ports have buffers of different kinds"
        require(context.run(turn % 3) == fixture.expected(turn % 3), message)


@check("7.1", local=True)
def allow_one_way_access(fixture: Fixture) -> None:
    """Takes inputs that can only be read, and outputs that are only for writing."""
    for kind in memory_kinds(fixture):
        context, readers = fixture.load().context(), []
        buffers = context.buffers(kind)
        context.feed(0, buffers)
        for port, buffer in buffers.items():
            if not isinstance(buffer, HostBuffer) or port.kind not in (INPUT, OUTPUT):
                continue
            buffer.unregister()
            buffer.info["access"] = Access.READ if port.kind == INPUT else Access.WRITE
            if port.kind == INPUT:
                buffer.pages.allow(mmap.PROT_READ)
                if buffer.pages.descriptor >= 0:
                    readers.append(os.open(f"/proc/self/fd/{buffer.info['handle']}", os.O_RDONLY))
                    buffer.info["handle"] = readers[-1]
            fixture.note(f"read-only inputs in {kind_name(kind)}")
            buffer.register()
        context.attach(buffers)
        context.invoke()
        message = f"its results differ with read-only inputs in {kind_name(kind)}"
        require(context.answer() == fixture.expected(), message)
        context.executable.discard()
        for descriptor in readers:
            os.close(descriptor)
