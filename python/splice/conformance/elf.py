"""Reads what a shared library exports and imports, whichever processor it is for."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

_DYNAMIC, _DYNAMIC_SYMBOLS = 6, 11  # Kinds of section.
_NEEDED = 1
_UNDEFINED, _ABSOLUTE = 0, 0xFFF1  # In place of a symbol's section. A version's name is absolute.
_GLOBAL = 1


@dataclass(frozen=True)
class Linkage:
    exported: tuple[
        str, ...
    ]  # Not the weak ones, which C++ makes for templates whatever it is told.
    imported: tuple[str, ...]
    libraries: tuple[str, ...]


def linkage(path: Path) -> Linkage | None:
    """None unless it is a whole, little-endian ELF file with its section headers."""
    try:
        data = path.read_bytes()
        return _parse(data) if data.startswith(b"\x7fELF") and data[5] == 1 else None
    except (OSError, struct.error, IndexError, ValueError):
        return None


def _parse(data: bytes) -> Linkage | None:
    is_wide = data[4] == 2
    start, size, count = struct.unpack_from("<40xQ10xHH" if is_wide else "<32xI10xHH", data)
    # Each is a section's kind, offset, size, and the index of its strings.
    header = "<4xI16xQQI" if is_wide else "<4xI8xIII"
    sections = [struct.unpack_from(header, data, start + i * size) for i in range(count)]

    def entries(wanted: int, layout: str) -> Iterator[tuple[int, tuple[int, ...]]]:
        for kind, offset, length, strings in sections:
            if kind == wanted:
                for entry in struct.iter_unpack(layout, data[offset : offset + length]):
                    yield sections[strings][1], entry

    def string(offset: int) -> str:
        return data[offset : data.index(0, offset)].decode(errors="replace")

    symbols = [
        (string(strings + name), info >> 4, section)
        for strings, (name, info, section) in entries(
            _DYNAMIC_SYMBOLS, "<IBxH16x" if is_wide else "<I8xBxH"
        )
    ]
    needed = entries(_DYNAMIC, "<QQ" if is_wide else "<II")
    found = Linkage(
        tuple(
            n for n, bind, at in symbols if bind == _GLOBAL and at not in (_UNDEFINED, _ABSOLUTE)
        ),
        tuple(name for name, _, section in symbols if name and section == _UNDEFINED),
        tuple(string(strings + value) for strings, (tag, value) in needed if tag == _NEEDED),
    )
    return found if symbols else None
