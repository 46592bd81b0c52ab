"""Buffers of the device's own kinds."""

from functools import partial
from itertools import product

import numpy as np

from splice.conformance.areas.common import kinds, refuses
from splice.conformance.host.buffers import is_device_kind
from splice.conformance.host.context import INPUT, OUTPUT
from splice.conformance.host.fixture import Fixture, status_of
from splice.conformance.registry import check
from splice.conformance.results import need, require
from splice.native._ffi import ffi
from splice.native.buffer import Access, Requirements
from splice.native.handle import struct

_SIZE, _SKIPPED = 1001, 256
_READING = Access.READ_WRITE, Access.READ


def _own_kinds(fixture: Fixture) -> list[int]:
    own = list(filter(is_device_kind, kinds(fixture)))
    need(own, "it has no buffer kind of its own")
    return own


@check("7.8")
def locks_make_a_range_coherent(fixture: Fixture) -> None:
    """Returns earlier writes under a lock, and preserves the bytes outside the locked range."""
    random = np.random.default_rng(fixture.target.settings.seed)
    for kind in _own_kinds(fixture):
        buffer = fixture.device.buffer(Requirements(_SIZE, 64, (kind,)))
        expected = np.zeros(_SIZE, np.uint8)
        buffer.fill(0)
        for turn in range(fixture.rounds(12)):
            mode = (Access.WRITE, Access.READ_WRITE, Access.READ)[turn % 3]
            start, end = sorted(map(int, random.choice(_SIZE + 1, 2, replace=False)))
            lock = f"a {mode.name} lock of bytes {start} to {end}"
            with buffer.locked(mode, start, end - start) as view:
                if mode != Access.WRITE:
                    require((view == expected[start:end]).all(), f"{lock} shows other bytes")
                if mode != Access.READ:
                    view[:] = expected[start:end] = random.integers(256, size=end - start)
            require(buffer.contents() == expected.tobytes(), f"after {lock}, the buffer is wrong")


@check("7.8")
def locks_reach_far_into_a_buffer(fixture: Fixture) -> None:
    """Locks ranges at large offsets, in several buffers at once."""
    for kind, size in product(_own_kinds(fixture), (70_001, (1 << 24) + 70_001)):
        if status_of(partial(fixture.device.buffer, Requirements(size, 64, (kind,)))) != "ok":
            continue
        buffer, other = (
            fixture.device.buffers[-1],
            fixture.device.buffer(Requirements(64, 64, (kind,))),
        )
        buffer.fill(0)
        with (
            buffer.locked(Access.WRITE, size - 99, 64) as view,
            other.locked(Access.WRITE) as beside,
        ):
            view[:], beside[:] = 1, 2
        with buffer.locked(Access.READ) as view:
            is_right = np.array_equal(np.flatnonzero(view), np.arange(64) + size - 99)
        require(is_right, f"a lock at byte {size - 99} of {size} wrote other bytes")
        require(set(other.contents()) == {2}, "two locks that are held at once interfere")


@check("7.8")
def locks_meet_the_device(fixture: Fixture) -> None:
    """Shows the device what a partial lock wrote, and a partial lock what the device wrote."""
    for kind, mode in product(_own_kinds(fixture), (Access.WRITE, Access.READ_WRITE)):
        context = fixture.load().context().ready(kind)
        spare = context.buffers(kind)
        context.feed(1, spare)
        context.run(0)
        for port in context.ports_of(INPUT):
            wanted = np.frombuffer(spare[port].contents(), np.uint8)
            for start, size in _halves(wanted.size):
                with context.bound[port].locked(mode, start, size) as view:
                    view[:] = wanted[start : start + size]
        context.invoke()
        for port in context.ports_of(OUTPUT):  # These change nothing, and so must lose nothing.
            for reading, (start, size) in zip(
                _READING, _halves(context.bound[port].needs.size), strict=True
            ):
                with context.bound[port].locked(reading, start, size):
                    pass
        message = f"after {mode.name} locks of parts of its buffers, its results differ"
        require(context.answer() == fixture.expected(1), message)


def _halves(size: int) -> list[tuple[int, int]]:
    return [(size // 2, size - size // 2), (0, size // 2)]


@check("7.9")
def buffers_belong_to_their_context(fixture: Fixture) -> None:
    """Gives each buffer its own memory, which survives when another context is destroyed."""
    for kind in _own_kinds(fixture):
        needs, other = Requirements(_SIZE, 64, (kind,)), fixture.open(fixture.device.instance)
        buffers = [device.buffer(needs) for device in (fixture.device, other, fixture.device)]
        for byte, buffer in enumerate(buffers, 1):
            buffer.fill(byte)
        require(set(buffers[1].contents()) == {2}, "two buffers share their memory")
        other.close()
        require(
            [set(buffers[i].contents()) for i in (0, 2)] == [{1}, {3}],
            "destroying one device context changed the buffers of another",
        )


@check("7.9")
def imports_leave_the_original(fixture: Fixture) -> None:
    """Gives access to an imported object's bytes, and does not free the object."""
    kind, driver = _own_kinds(fixture)[0], fixture.driver
    need(driver.has("Import"), "it imports no buffers")
    original = fixture.device.buffer(Requirements(_SIZE, 64, (kind,)))
    original.fill(7)
    with original.locked(Access.WRITE, 0, _SKIPPED) as view:
        view[:] = 9
    offset, size = original.info["offset"] + _SKIPPED, _SIZE - _SKIPPED
    info = struct("SpliceBufferInfo", **original.info | {"offset": offset, "size": size})
    memory = driver.create("Import", "SpliceVendorMemory", fixture.device.pointer, info)
    address = driver.create("Lock", "void", memory, Access.READ, 0, size)
    shown = set(ffi.buffer(address, size)[:])
    driver.call("Unlock", memory)
    driver.ask("Destroy", memory)
    require(shown == {7}, "an imported buffer does not show the object's bytes at its offset")
    require(set(original.contents()) == {7, 9}, "destroying an imported buffer spoilt the object")


@check("4.4")
def refuses_what_cannot_fit(fixture: Fixture) -> None:
    """Refuses a buffer that no device could hold."""
    for kind in _own_kinds(fixture):
        for size in (2**60, 2**64 - 1):
            attempt = partial(fixture.device.buffer, Requirements(size, 64, (kind,)))
            refuses(f"Create, for {size} bytes,", attempt, "out of memory", "unsupported")
