"""Command streams as readable operations, from the simulator's own decoder."""

import ctypes
from dataclasses import dataclass

from splice.native._ffi import ffi, lib
from splice.planning.vendors import discover

_EXTENSION = b"ethos_u_sim.disassembler/1"

# These follow vendors/ethos_u_sim/npu/disassemble.h, which is no part of the public headers.
_Receive = ctypes.CFUNCTYPE(
    None, ctypes.c_void_p, ctypes.c_uint32, ctypes.c_uint32, ctypes.c_char_p, ctypes.c_char_p
)
_Disassemble = ctypes.CFUNCTYPE(
    ctypes.c_int32,
    ctypes.c_char_p,
    ctypes.c_uint64,
    ctypes.POINTER(ctypes.c_char_p),
    _Receive,
    ctypes.c_void_p,
    ctypes.c_char_p,
)


class _Disassembler(ctypes.Structure):
    _fields_ = (("struct_size", ctypes.c_uint32), ("Disassemble", _Disassemble))


@dataclass(frozen=True)
class Command:
    offset: int  # In bytes from the first command.
    name: str
    sets_register: bool
    details: tuple[str, ...]


@dataclass(frozen=True)
class Listing:
    """If there is an `error`, the commands are those that came before it."""

    config: str | None
    commands: tuple[Command, ...]
    error: str | None


def disassemble(payload: bytes) -> Listing:
    """`payload` is the first input of an `ethos-u` operator."""
    commands = []

    def receive(_: int, offset: int, sets_register: int, name: bytes, details: bytes) -> None:
        lines = tuple(details.decode().splitlines())
        commands.append(Command(offset, name.decode(), bool(sets_register), lines))

    config, message = ctypes.c_char_p(), ctypes.create_string_buffer(lib.SPLICE_ERROR_CAPACITY)
    status = _disassembler().Disassemble(
        payload, len(payload), ctypes.byref(config), _Receive(receive), None, message
    )
    return Listing(
        config.value.decode() if config.value else None,
        tuple(commands),
        message.value.decode(errors="replace") if status else None,
    )


def _disassembler() -> _Disassembler:
    with discover() as environment:
        library = ctypes.CDLL(environment.find_library("ethos_u_sim").info.path)
    entry = ffi.cast(
        "SpliceVendorEntry", ctypes.cast(library.SpliceVendorQuery, ctypes.c_void_p).value
    )
    vendor = entry(lib.SPLICE_ABI_VERSION)
    table = vendor.GetExtension(vendor, _EXTENSION)
    return _Disassembler.from_address(int(ffi.cast("uintptr_t", table)))
