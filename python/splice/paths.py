"""Locates the SDK that comes with the package: headers, sources, libraries and programs."""

import functools
import os
import shutil
from collections.abc import Iterator
from importlib import resources
from pathlib import Path
from typing import Any

from splice.native import _ffi

__all__ = [
    "cmake_dir",
    "include_dir",
    "kit_posix_sources",
    "kit_sources",
    "kit_version_script",
    "library_dir",
    "litert_dir",
    "onnxruntime_provider",
    "pkgconfig_dir",
    "program",
    "program_dir",
    "source_dir",
    "tflite_delegate",
    "vendor_dir",
]


@functools.cache
def sdk_dir() -> Path:
    """A real directory that holds the whole SDK, in an editable install too."""
    bundled = resources.files("splice") / "sdk"
    if isinstance(bundled, Path):
        return bundled
    # An editable install leaves each file in the source or build tree. Compilers, pkg-config and
    # the bridges need the installed layout, so it is mirrored beside the extension module.
    mirror = Path(_ffi.__file__).parent / "sdk"
    _mirror(dict(_files(bundled, mirror)), mirror)
    return mirror


def include_dir() -> Path:
    return sdk_dir() / "include"


def source_dir() -> Path:
    """Holds `kit`, which vendors compile in, and `template`, which `splice new-vendor` copies."""
    return sdk_dir() / "src"


def kit_sources() -> list[Path]:
    """The kit's C files that need only the C library."""
    return sorted(set((source_dir() / "kit").rglob("*.c")).difference(kit_posix_sources()))


def kit_posix_sources() -> list[Path]:
    """The kit's C files that need threads or files. A vendor with a compiler uses them too."""
    return sorted((source_dir() / "kit" / "device" / "posix").glob("*.c"))


def kit_version_script() -> Path:
    """For the linker. It hides every symbol of a vendor but its entry point."""
    return source_dir() / "kit" / "exports.map"


def library_dir() -> Path:
    return sdk_dir() / "lib"


def pkgconfig_dir() -> Path:
    return library_dir() / "pkgconfig"


def cmake_dir() -> Path:
    """Holds SpliceConfig.cmake."""
    return library_dir() / "cmake" / "Splice"


def vendor_dir() -> Path:
    return sdk_dir() / "vendors"


def program_dir() -> Path:
    return sdk_dir() / "bin"


def program(name: str) -> Path:
    """A bundled C program, such as "splice-host"."""
    return program_dir() / name


def litert_dir() -> Path:
    """The directory to pass to LiteRT as `dispatch_library_path`."""
    return sdk_dir() / "bridges"


def tflite_delegate() -> Path:
    """The library to pass to TFLite's `load_delegate`."""
    return litert_dir() / "libsplice_tflite_delegate.so"


def onnxruntime_provider() -> Path:
    """The library to pass to ONNX Runtime's `register_execution_provider_library`."""
    return litert_dir() / "libsplice_onnxruntime_provider.so"


def _files(folder: Any, place: Path) -> Iterator[tuple[Path, Path]]:
    """For each file in a folder of resources: its path under `place`, and its real one."""
    for entry in folder.iterdir():
        if entry.is_dir():
            yield from _files(entry, place / entry.name)
        else:
            yield place / entry.name, Path(str(entry))


def _mirror(files: dict[Path, Path], root: Path) -> None:
    """Makes `root` hold just these files. Other processes may be doing the same."""
    for path in root.rglob("*"):
        if path.is_symlink() and path not in files:
            path.unlink(missing_ok=True)
    for path, real in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.resolve() == real.resolve():
            continue
        draft = root.with_name(f"{root.name}.{os.getpid()}.{path.name}")
        if path.suffix == ".pc":  # pkg-config may follow a link before it resolves ${pcfiledir}.
            shutil.copyfile(real, draft)
        else:
            draft.symlink_to(real)
        draft.replace(path)
