"""Reads what a shared library exports and imports, whichever processor it is for."""

from dataclasses import dataclass
from pathlib import Path

from elftools.common.exceptions import ELFError
from elftools.elf.dynamic import DynamicSection
from elftools.elf.elffile import ELFFile
from elftools.elf.sections import SymbolTableSection


@dataclass(frozen=True)
class Linkage:
    exported: tuple[str, ...]
    imported: tuple[str, ...]
    libraries: tuple[str, ...]


def linkage(path: Path) -> Linkage | None:
    """Returns None unless the file is an intact ELF file with section headers."""
    try:
        with path.open("rb") as file:
            return _read(ELFFile(file))
    except (OSError, ELFError, OverflowError, ValueError):  # A damaged offset can fail a seek.
        return None


def _read(elf: ELFFile) -> Linkage | None:
    exported, imported, libraries = list[str](), list[str](), list[str]()
    for section in elf.iter_sections():
        if isinstance(section, DynamicSection):
            tags = section.iter_tags("DT_NEEDED")
            libraries += (tag.needed for tag in tags)  # type: ignore[attr-defined]
        elif isinstance(section, SymbolTableSection) and section["sh_type"] == "SHT_DYNSYM":
            for symbol in section.iter_symbols():
                # Absolute symbols are version names, and are not exports.
                if symbol["st_shndx"] == "SHN_UNDEF":
                    imported.append(symbol.name)
                elif symbol["st_info"]["bind"] != "STB_LOCAL" and symbol["st_shndx"] != "SHN_ABS":
                    exported.append(symbol.name)
    if not (exported or imported):
        return None
    return Linkage(tuple(exported), tuple(filter(None, imported)), tuple(libraries))
