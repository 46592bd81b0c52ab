"""Bytecode that is compiled twice, damaged, for another target, unaligned, or inside a file."""

import mmap
import os
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, product
from pathlib import Path

import numpy as np

from splice.conformance import workloads
from splice.conformance.areas.common import claimed_operators, compile_view, refuses
from splice.conformance.host.buffers import is_still_open
from splice.conformance.host.context import Answer
from splice.conformance.host.fixture import Fixture
from splice.conformance.host.guarded_memory import AT_GUARD_PAGE, ROOMY, GuardedMemory
from splice.conformance.host.objects import Device, Executable
from splice.conformance.host.views import CopiedView
from splice.conformance.registry import check
from splice.conformance.results import BrokenRuleError, need, require
from splice.conformance.workloads import Workload
from splice.errors import Error, VendorError
from splice.native._ffi import ffi, lib

_NO_TARGET = "no_such_target"
_REFUSALS = "corrupt", "incompatible"
_HEADER = 64  # Each of this many leading bytes is corrupted in turn.


def _bytecode(fixture: Fixture) -> bytes:
    need(fixture.compiles, "it loads no bytecode that it can compile")
    return fixture.bytecode(fixture.workload)


def _load(fixture: Fixture, bytecode: bytes, workload: Workload | None = None) -> Executable:
    """Loads bytecode that is read-only, and ends at a guard page."""
    pages = GuardedMemory.of(bytecode, 1, AT_GUARD_PAGE)
    pages.allow(mmap.PROT_READ)
    return fixture.device.load(workload or fixture.workload, pages)


@check("5.7")
def loads_from_any_address(fixture: Fixture) -> None:
    """Loads its bytecode at any alignment, reads nothing beyond it, and never writes to it."""
    bytecode = _bytecode(fixture)
    sources = [GuardedMemory.of(bytecode, alignment) for alignment in (1, 4, 8, 16, 4096)]
    loaded = [fixture.device.load(fixture.workload, source) for source in sources]
    for executable in (*loaded, _load(fixture, bytecode)):
        answer = executable.context().ready().run()
        require(answer == fixture.expected(), "where its bytecode lies changes its results")


@check("3.5")
def keeps_no_bytecode_that_was_lent(fixture: Fixture) -> None:
    """Runs each operator from bytecode that is overwritten as soon as ExecutableLoad returns."""
    _bytecode(fixture)
    plain = map(fixture.load, filter(None, (fixture.workload.named("lent"), fixture.stateful)))
    for usual in chain(plain, claimed_operators(fixture)):
        workload, expected = usual.workload, _three_runs(usual)
        if fixture.capabilities.loads_graph_views:
            message = f"{workload.name[:80]} gives other results from bytecode than from its view"
            compiled = fixture.device.load(workload, fixture.bytecode(workload))
            require(_three_runs(compiled) == expected, message, "6.13")
            compiled.discard()
        for alignment in (1, 4096):
            lent = GuardedMemory.of(fixture.bytecode(workload), alignment, ROOMY)
            executable = fixture.device.load_from(
                workload,
                lent,
                format=lib.SPLICE_EXECUTABLE_BYTECODE,
                lifetime=lib.SPLICE_UNTIL_RETURN,
                bytecode=ffi.cast("void *", lent.address),
                size=lent.bytes.size,
            )
            lent.bytes[:] = 0
            message = "it used bytecode that was lent only until ExecutableLoad returned"
            require(executable.entry_point().name == usual.entry_point().name, message)
            require(_three_runs(executable) == expected, message)
            executable.discard()


def _three_runs(executable: Executable) -> list[Answer]:
    """They differ if it has state."""
    context = executable.context().ready()
    return [context.run() for _ in range(3)]


@check("5.7")
def refuses_what_is_not_bytecode(fixture: Fixture) -> None:
    """Refuses empty bytecode, zeros and random bytes."""
    need(fixture.capabilities.loads_bytecode, "it loads no bytecode")
    noise = np.random.default_rng(fixture.target.settings.seed).bytes(4096)
    for what, data in {"no bytes": b"", "zeros": bytes(4096), "noise": noise}.items():
        refuses(f"ExecutableLoad, given {what},", partial(_load, fixture, data), *_REFUSALS)


def _damaged(fixture: Fixture, bytecode: bytes) -> Iterator[tuple[str, bytes]]:
    random, size = np.random.default_rng(fixture.target.settings.seed), len(bytecode)
    for length in sorted({1, 4, 8, 16, size - 1, *random.integers(size, size=fixture.rounds(16))}):
        if length < size:
            yield f"cut to {length} of its {size} bytes", bytecode[:length]
    for place in [
        *range(min(_HEADER, size)),
        *range(max(size - 8, 0), size),
        *random.integers(size, size=fixture.rounds(64)),
    ]:
        flipped, bit = bytearray(bytecode), int(random.integers(8))
        flipped[place] ^= 1 << bit
        yield f"with bit {bit} of byte {place} flipped", bytes(flipped)
    # A checksum that only adds or XORs misses these.
    for place in 8 * random.integers(max(size // 8 - 2, 1), size=fixture.rounds(24)):
        swapped = bytecode[place + 8 : place + 16] + bytecode[place : place + 8]
        damaged = bytecode[:place] + swapped + bytecode[place + 16 :]
        yield f"with the two words at byte {place} swapped", damaged


@check("5.7")
def refuses_damage(fixture: Fixture) -> None:
    """Refuses bytecode that is cut short or has a bit flipped, unless that changes nothing."""
    _bytecode(fixture)
    require_refusal_of_damage(fixture, fixture.workload, _damaged)


def require_refusal_of_damage(
    fixture: Fixture,
    workload: Workload,
    damage: Callable[[Fixture, bytes], Iterator[tuple[str, bytes]]],
) -> None:
    expected = fixture.expected(0, workload)
    for what, damaged in damage(fixture, fixture.bytecode(workload)):
        fixture.note(f"bytecode {what}")
        try:
            executable = _load(fixture, damaged, workload)
        except VendorError as cause:
            message = f"bytecode {what} must be 'corrupt': {cause}"
            require(cause.status in _REFUSALS, message, "5.7")
            continue
        try:
            outcome = "" if executable.context().ready().run() == expected else "gave other results"
        except (BrokenRuleError, VendorError) as cause:
            outcome = f"then {cause}"
        require(not outcome, f"bytecode {what} was loaded, and {outcome}", "5.7")
        executable.discard()


@check("5.7")
def refuses_other_targets(fixture: Fixture) -> None:
    """Refuses bytecode for another of its devices, or runs it correctly."""
    _bytecode(fixture)
    instance = fixture.device.instance
    targets = {instance.capabilities(index).target for index in range(instance.device_count())}
    # A compiler may take any name for a target, but then its devices must refuse the bytecode.
    targets = (targets | {_NO_TARGET}) - {fixture.capabilities.target}
    for target in sorted(targets):
        arguments = fixture.workload.graph, target, fixture.target.subject.options
        try:
            if not all(verdict.supported for verdict in fixture.compiler.support(*arguments)):
                continue
            bytecode = fixture.compiler.compile(*arguments)
        except Error:
            if target == _NO_TARGET:
                continue
            raise
        try:
            executable = _load(fixture, bytecode)
        except VendorError as cause:
            message = f"bytecode for '{target}' must be 'incompatible': {cause}"
            require(cause.status == "incompatible", message)
            continue
        answer = executable.context().ready().run()
        require(
            answer == fixture.expected(), f"bytecode for '{target}' was loaded, and is wrong here"
        )
        if target == _NO_TARGET and bytecode != _bytecode(fixture):
            raise BrokenRuleError(f"it records the target '{target}', and loads that bytecode")


def load_from_file(
    fixture: Fixture, device: Device, bytecode: bytes, lead: int = 4099, lifetime: int = 0
) -> Executable:
    """Loads bytecode from `lead` bytes into a read-only file, whose descriptor is then closed. With
    SPLICE_UNTIL_RETURN, the file is overwritten too.
    """
    with os.fdopen(os.memfd_create("splice-conformance"), "wb", buffering=0) as file:
        os.pwrite(file.fileno(), bytecode + bytes(7), lead)
        descriptor = os.open(f"/proc/self/fd/{file.fileno()}", os.O_RDONLY)
        before, position = os.fstat(descriptor), os.lseek(descriptor, 3, os.SEEK_SET)
        try:
            executable = device.load_from(
                fixture.workload,
                None,
                format=lib.SPLICE_EXECUTABLE_BYTECODE_IN_FILE,
                lifetime=lifetime,
                descriptor=descriptor,
                offset=lead,
                size=len(bytecode),
            )
        finally:
            message = "ExecutableLoad closed the host's descriptor"
            require(is_still_open(descriptor, before), message, "8.9")
            has_moved = os.lseek(descriptor, 0, os.SEEK_CUR) != position
            os.close(descriptor)
        require(not has_moved, "ExecutableLoad moved the position of the host's descriptor", "3.8")
        if lifetime == lib.SPLICE_UNTIL_RETURN:
            os.pwrite(file.fileno(), bytes(len(bytecode)), lead)
    return executable


@check("8.9")
def loads_from_a_file(fixture: Fixture) -> None:
    """Loads bytecode from the middle of a file, and does not close the caller's descriptor."""
    bytecode, expected = _bytecode(fixture), fixture.expected()
    lifetimes = lib.SPLICE_UNTIL_UNLOAD, lib.SPLICE_UNTIL_RETURN
    for lead, lifetime in product((0, 4099, (1 << 32) + 4099), lifetimes):
        fixture.note(f"bytecode at byte {lead} of a file")
        try:
            executable = load_from_file(fixture, fixture.device, bytecode, lead, lifetime)
        except VendorError as cause:
            need(lead or cause.status != "unsupported", "it loads no bytecode from files")
            raise BrokenRuleError(f"given bytecode at byte {lead} of a file, {cause}") from None
        with Path(os.devnull).open("rb"):  # This takes the number that the descriptor had.
            answer = executable.context().ready().run()
            executable.discard()
        message = f"bytecode at byte {lead} of a file that was then closed gives other results"
        require(answer == expected, message)


@check("5.8")
def compiles_to_the_same_bytes(fixture: Fixture) -> None:
    """Gives the same bytecode again: later, in another process, and after other graphs."""
    first, workload = _bytecode(fixture), fixture.workload
    if not fixture.driver.has("Compile"):  # `first` was compiled by an earlier check's process.
        arguments = fixture.capabilities.target, fixture.target.subject.options
        message = "compiling the same graph again gives other bytes"
        require(fixture.compiler.compile(workload.graph, *arguments) == first, message)
        return
    earlier = fixture.remembered("bytecode", first)
    require(earlier == first, "compiling the same graph in another process gives other bytes")
    compile_view(fixture, fixture.any_workload(2, workloads.LARGE).view)
    time.sleep(1)  # Let a timestamp change.
    for byte in (0x00, 0xFF):
        host = fixture.host()
        host.uninitialised = byte
        again = compile_view(fixture, CopiedView(workload.view), host)
        place = next((i for i, (a, b) in enumerate(zip(first, again, strict=False)) if a != b), 0)
        require(again == first, f"compiling the same graph again gives other bytes, from {place}")
