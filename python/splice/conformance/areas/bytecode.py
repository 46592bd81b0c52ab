"""Bytecode that is damaged, for another target, or in an awkward place."""

import os
import tempfile
from collections.abc import Iterator
from functools import partial

import numpy as np

from splice.conformance.areas.common import refuses
from splice.conformance.host.buffers import is_still_open
from splice.conformance.host.objects import Executable
from splice.conformance.host.pages import Pages
from splice.conformance.host.rig import Rig
from splice.conformance.registry import check
from splice.conformance.results import need, require
from splice.errors import VendorError
from splice.native._ffi import ffi, lib

_REFUSALS = "corrupt", "incompatible"
_HEADER = 64  # Bytes, of which each is damaged in turn.


def _bytecode(rig: Rig) -> bytes:
    need(rig.compiles, "it loads no bytecode that it can compile")
    return rig.bytecode(rig.probe)


def _load(rig: Rig, bytecode: bytes, fenced: bool = True) -> Executable:
    """From an odd address, or from just before a page that cannot be read."""
    pages = Pages(len(bytecode), 1, fenced=fenced)
    pages.bytes[:] = np.frombuffer(bytecode, np.uint8)
    return rig.device.load_from(
        rig.probe,
        pages,
        format=lib.SPLICE_EXECUTABLE_BYTECODE,
        bytecode=ffi.cast("void *", pages.address),
        size=len(bytecode),
    )


@check("5.7")
def loads_from_any_address(rig: Rig) -> None:
    """Loads its bytecode at any alignment, and reads nothing beyond it."""
    bytecode = _bytecode(rig)
    for fenced in (False, True):
        answer = _load(rig, bytecode, fenced).context().ready().run()
        require(answer == rig.expected(), "where its bytecode lies changes its results")


@check("5.7")
def refuses_what_is_not_bytecode(rig: Rig) -> None:
    """Refuses nothing at all, zeros and noise."""
    need(rig.capabilities.loads_bytecode, "it loads no bytecode")
    noise = np.random.default_rng(rig.target.settings.seed).bytes(4096)
    for what, data in {"no bytes": b"", "zeros": bytes(4096), "noise": noise}.items():
        refuses(f"ExecutableLoad, given {what},", partial(_load, rig, data), *_REFUSALS)


def _damaged(rig: Rig, bytecode: bytes) -> Iterator[tuple[str, bytes]]:
    random, size = np.random.default_rng(rig.target.settings.seed), len(bytecode)
    for length in sorted({1, 4, 8, 16, size - 1, *random.integers(size, size=rig.rounds(16))}):
        if length < size:
            yield f"cut to {length} of its {size} bytes", bytecode[:length]
    for place in [
        *range(min(_HEADER, size)),
        size - 1,
        *random.integers(size, size=rig.rounds(64)),
    ]:
        flipped, bit = bytearray(bytecode), int(random.integers(8))
        flipped[place] ^= 1 << bit
        yield f"with bit {bit} of byte {place} flipped", bytes(flipped)


@check("5.7")
def refuses_damage(rig: Rig) -> None:
    """Refuses bytecode that is cut short or has a bit flipped, unless that changes nothing."""
    bytecode, expected = _bytecode(rig), rig.expected()
    for what, damaged in _damaged(rig, bytecode):
        rig.trace.note(rig.target.id, f"bytecode {what}")
        try:
            executable = _load(rig, damaged)
        except VendorError as cause:
            require(cause.status in _REFUSALS, f"bytecode {what} must be 'corrupt': {cause}")
            continue
        require(
            executable.context().ready().run() == expected,
            f"bytecode {what} was loaded, and gave other results",
        )
        executable.close()


@check("5.7")
def refuses_other_targets(rig: Rig) -> None:
    """Refuses bytecode for another of its devices, or runs it correctly."""
    _bytecode(rig)
    instance = rig.device.instance
    targets = {instance.capabilities(index).target for index in range(instance.device_count())}
    targets.discard(rig.capabilities.target)
    need(targets, "it has one target")
    for target in sorted(targets):
        arguments = rig.probe.graph, target, rig.target.subject.options
        if not all(verdict.supported for verdict in rig.compiler.support(*arguments)):
            continue
        bytecode = rig.compiler.compile(*arguments)
        try:
            executable = _load(rig, bytecode)
        except VendorError as cause:
            message = f"bytecode for '{target}' must be 'incompatible': {cause}"
            require(cause.status == "incompatible", message)
            continue
        answer = executable.context().ready().run()
        require(answer == rig.expected(), f"bytecode for '{target}' was loaded, and is wrong here")


@check("8.9")
def loads_from_a_file(rig: Rig) -> None:
    """Loads bytecode from the middle of a file, and leaves the descriptor to its owner."""
    bytecode, lead = _bytecode(rig), 4099
    with tempfile.TemporaryFile() as file:
        file.write(bytes(lead) + bytecode + bytes(7))
        file.flush()
        descriptor = os.dup(file.fileno())
    before = os.fstat(descriptor)
    try:
        executable = rig.device.load_from(
            rig.probe,
            None,
            format=lib.SPLICE_EXECUTABLE_BYTECODE_IN_FILE,
            lifetime=lib.SPLICE_UNTIL_RETURN,
            descriptor=descriptor,
            offset=lead,
            size=len(bytecode),
        )
    except VendorError as cause:
        os.close(descriptor)
        need(cause.status != "unsupported", "it loads no bytecode from files")
        raise
    require(is_still_open(descriptor, before), "ExecutableLoad closed the host's descriptor")
    os.close(descriptor)
    answer = executable.context().ready().run()
    require(
        answer == rig.expected(), "bytecode from a file that was then closed gives other results"
    )
