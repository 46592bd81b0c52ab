"""`splice config`: where the SDK is, for build systems."""

import json
import shlex
from typing import Annotated

import typer

from splice import paths
from splice.cli.options import Json


def _flag(name: str, meaning: str) -> typer.models.OptionInfo:
    option: typer.models.OptionInfo = typer.Option(f"--{name}", help=meaning)
    return option


def config(
    cflags: Annotated[bool, _flag("cflags", "Compiler flags for the headers and the kit.")] = False,
    libs: Annotated[bool, _flag("libs", "Linker flags for an application.")] = False,
    include_dirs: Annotated[bool, _flag("include-dirs", "The directories in --cflags.")] = False,
    kit_sources: Annotated[bool, _flag("kit-sources", "The C files of the vendor kit.")] = False,
    kit_posix_sources: Annotated[
        bool, _flag("kit-posix-sources", "More of them, for a vendor with a compiler.")
    ] = False,
    version_script: Annotated[bool, _flag("version-script", "Hides a vendor's symbols.")] = False,
    cmake_dir: Annotated[bool, _flag("cmake-dir", "For CMake's Splice_DIR.")] = False,
    pkgconfig_dir: Annotated[bool, _flag("pkgconfig-dir", "For PKG_CONFIG_PATH.")] = False,
    vendor_dir: Annotated[bool, _flag("vendor-dir", "The bundled vendors.")] = False,
    program_dir: Annotated[bool, _flag("program-dir", "The bundled C programs.")] = False,
    tflite_delegate: Annotated[bool, _flag("tflite-delegate", "For load_delegate.")] = False,
    litert_dir: Annotated[bool, _flag("litert-dir", "LiteRT's dispatch_library_path.")] = False,
    onnxruntime_provider: Annotated[
        bool, _flag("onnxruntime-provider", "ONNX Runtime's execution provider.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Print where the headers and libraries are, one path a line. With no option, list it all."""
    headers, libraries = [paths.include_dir(), paths.source_dir()], paths.library_dir()
    answers: dict[str, tuple[bool, str | list[str]]] = {
        "cflags": (cflags, shlex.join(f"-I{directory}" for directory in headers)),
        "libs": (libs, shlex.join([f"-L{libraries}", "-lsplice", f"-Wl,-rpath,{libraries}"])),
        "include_dirs": (include_dirs, [str(directory) for directory in headers]),
        "kit_sources": (kit_sources, [str(source) for source in paths.kit_sources()]),
        "kit_posix_sources": (kit_posix_sources, [str(each) for each in paths.kit_posix_sources()]),
        "version_script": (version_script, str(paths.kit_version_script())),
        "cmake_dir": (cmake_dir, str(paths.cmake_dir())),
        "pkgconfig_dir": (pkgconfig_dir, str(paths.pkgconfig_dir())),
        "vendor_dir": (vendor_dir, str(paths.vendor_dir())),
        "program_dir": (program_dir, str(paths.program_dir())),
        "tflite_delegate": (tflite_delegate, str(paths.tflite_delegate())),
        "litert_dir": (litert_dir, str(paths.litert_dir())),
        "onnxruntime_provider": (onnxruntime_provider, str(paths.onnxruntime_provider())),
    }
    asked = {name: value for name, (wanted, value) in answers.items() if wanted}
    shown = asked or {name: value for name, (_, value) in answers.items()}
    if as_json:
        print(json.dumps(shown, indent=2))
        return
    for name, value in shown.items():
        for line in [value] if isinstance(value, str) else value:
            print(line if asked else f"--{name.replace('_', '-'):<22}{line}")
