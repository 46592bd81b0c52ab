"""`splice new-vendor`: a project for a working vendor."""

import re
import shlex
from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

from splice import paths
from splice.cli.options import Json
from splice.cli.report import print_json, say
from splice.errors import InputError

_PLACEHOLDER = "template"  # The vendor id to replace in the template's file names and text.
_MAX_ID_LENGTH = 63


class Kind(str, Enum):
    KERNELS = "kernels"
    COMPILER = "compiler"


class Build(str, Enum):
    MESON = "meson"
    CMAKE = "cmake"


_BUILD_FILES = {Build.MESON: "meson.build", Build.CMAKE: "CMakeLists.txt"}
_BUILD_COMMANDS = {
    Build.MESON: "meson setup build && meson compile -C build",
    Build.CMAKE: "cmake -B build && cmake --build build",
}


def new_vendor(
    vendor: Annotated[
        str, typer.Argument(metavar="ID", help="Lower-case letters, digits and '_', as in acme.")
    ],
    directory: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A new or empty folder. Default: ./ID")
    ] = None,
    kind: Annotated[
        Kind, typer.Option(help="A list of kernels, or a graph compiler and a driver.")
    ] = Kind.KERNELS,
    build: Annotated[Build, typer.Option(help="The build system.")] = Build.MESON,
    as_json: Json = False,
) -> None:
    """Create a project for a working vendor."""
    _check_id(vendor)
    folder, library = directory or Path(vendor), f"libsplice_vendor_{vendor}.so"
    templates = paths.source_dir() / _PLACEHOLDER
    sources = [*sorted((templates / kind.value).iterdir()), templates / _BUILD_FILES[build]]
    files = {
        source.name.replace(_PLACEHOLDER, vendor): source.read_text()
        .replace(_BUILD_COMMANDS[Build.MESON], _BUILD_COMMANDS[build])
        .replace(_PLACEHOLDER, vendor)
        for source in sources
    }
    _write(folder, files)
    steps = [
        f"cd {shlex.quote(str(folder))}",
        _BUILD_COMMANDS[build],
        f"splice conformance build/{library}",
    ]
    if as_json:
        print_json({"id": vendor, "directory": str(folder), "files": list(files), "next": steps})
        return
    say(f"Created {folder}: {', '.join(files)}. Next:\n")
    for step in steps:
        say(f"  {step}")


def _check_id(vendor: str) -> None:
    if not re.fullmatch(r"[a-z0-9_]+", vendor):
        suggestion = re.sub(r"[^a-z0-9_]+", "_", vendor.lower()).strip("_") or "acme"
        raise InputError(
            f"{vendor!r} is not a vendor's id, which has only lower-case letters, digits and '_'. "
            f"Try {suggestion}, and --directory to choose the folder"
        )
    if len(vendor) > _MAX_ID_LENGTH:
        raise InputError(f"a vendor's id has at most {_MAX_ID_LENGTH} characters")
    if (paths.vendor_dir() / f"libsplice_vendor_{vendor}.so").exists():
        raise InputError(f"{vendor} is a bundled vendor, which yours would hide; choose another id")


def _write(folder: Path, files: dict[str, str]) -> None:
    """Writes every file or none, and replaces nothing."""
    try:
        existed = folder.exists()
        if existed and (not folder.is_dir() or any(folder.iterdir())):
            raise InputError(f"{folder} already exists; choose another id, or give --directory")
        folder.mkdir(parents=True, exist_ok=True)
        try:
            for name, text in files.items():
                (folder / name).write_text(text)
        except OSError:
            for name in files:
                (folder / name).unlink(missing_ok=True)
            if not existed:
                folder.rmdir()
            raise
    except OSError as cause:
        raise InputError(f"cannot create {folder}: {cause.strerror}") from None
