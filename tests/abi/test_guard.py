"""Today's interfaces against each release's record, and that the record notices a break."""

import shutil
import subprocess

import pytest

from tests.abi import c_surface, python_surface
from tests.abi.kept import RELEASES
from tests.support import native
from tests.support.needs import ROOT, need_program

each_release = pytest.mark.parametrize("release", RELEASES, ids=str)
each_width = pytest.mark.parametrize("compiler", [c_surface.WIDE, c_surface.NARROW])


def complaints(release, compiler, include=ROOT / "include"):
    need_program(compiler, "gcc-arm-linux-gnueabihf")
    flags = "-fsyntax-only", f"-I{include}", f"-I{ROOT}/vendors", release.folder / "assertions.c"
    done = subprocess.run([compiler, *flags], capture_output=True, text=True)
    return done.stderr if done.returncode else ""


def changed_headers(folder, header, old, new):
    path = shutil.copytree(ROOT / "include", folder / "include") / "splice" / header
    assert path.read_text().count(old) == 1
    path.write_text(path.read_text().replace(old, new))
    return folder / "include"


@each_release
@each_width
def test_every_offset_type_and_constant_stands(release, compiler):
    assert complaints(release, compiler) == ""


@each_release
def test_every_symbol_is_exported_with_its_version(release, host_build):
    assert set(release.lines("symbols.txt")) - set(c_surface.exports(host_build.library)) == set()


@each_release
def test_every_python_name_argument_and_flag_stands(release):
    assert set(release.lines("python.txt")) - set(python_surface.facts()) == set()


BREAKS = {
    "a field inserted": (
        ("device.h", "uint32_t input_count;", "uint32_t extra, input_count;"),
        "the place of SpliceEntryPoint.input_count",
    ),
    "a field removed": (("device.h", "uint32_t scratch_count;", ""), "scratch_count"),
    "fields swapped": (
        (
            "vendor_dispatch.h",
            "SpliceAttachFunction AttachInput;\n    SpliceDetachFunction DetachInput;",
            "SpliceDetachFunction DetachInput;\n    SpliceAttachFunction AttachInput;",
        ),
        "the place of SpliceDispatchInterface.AttachInput",
    ),
    "a field's type changed": (
        ("device.h", "int64_t priority;", "double priority;"),
        "the type of SpliceInvokeOptions.priority",
    ),
    "a slot's signature changed": (
        ("vendor_async.h", "void (*Cancel)", "SpliceStatus (*Cancel)"),
        "the type of SpliceAsyncInterface.Cancel",
    ),
    "a function's signature changed": (
        ("model.h", "void *arena, uint64_t size", "void *arena, uint32_t size"),
        "SpliceModelLoad has changed",
    ),
    "a typedef changed": (
        ("base.h", "typedef int32_t SpliceStatus", "typedef uint32_t SpliceStatus"),
        "SpliceStatus has changed",
    ),
    "a constant changed": (
        ("base.h", "SPLICE_CORRUPT = 8", "SPLICE_CORRUPT = 18"),
        "SPLICE_CORRUPT has changed",
    ),
    "an extension renamed": (
        ("extensions.h", "metrics/1", "metrics/2"),
        "SPLICE_EXTENSION_METRICS has changed",
    ),
    "a fixed struct grown": (
        ("host.h", "} SpliceMemoryBlock;", "uint64_t extra; } SpliceMemoryBlock;"),
        "SpliceMemoryBlock has changed",
    ),
    "a function dropped": (
        ("model.h", "SPLICE_API void SpliceModelClose(SpliceModel *model);", ""),
        "SpliceModelClose",
    ),
}


@each_width
@pytest.mark.parametrize("name", BREAKS)
def test_the_guard_names_a_break(name, compiler, tmp_path):
    change, words = BREAKS[name]
    assert words in complaints(RELEASES[0], compiler, changed_headers(tmp_path, *change))


def test_a_field_that_hides_in_padding_shows_on_32_bits(tmp_path):
    old = "uint32_t struct_size;\n    void *context;"
    include = changed_headers(tmp_path, "base.h", old, old.replace(";", ", extra;", 1))
    assert "SpliceAllocator.context" in complaints(RELEASES[0], c_surface.NARROW, include)


@each_width
def test_the_guard_passes_an_appended_field(compiler, tmp_path):
    end = "} SpliceCapabilities;"
    include = changed_headers(tmp_path, "device.h", end, f"uint64_t extra; {end}")
    assert complaints(RELEASES[0], compiler, include) == ""


def test_the_guard_names_a_symbol_that_is_dropped(host_build, tmp_path):
    script, library = tmp_path / "script", tmp_path / "library"
    script.write_text(
        (ROOT / "dispatch_core/libsplice.map").read_text().replace("SpliceModelRun;", "")
    )
    archive = host_build.library.with_name("libsplice_core.a")
    names = f"-Wl,-soname,libsplice.so.1,--version-script,{script}"
    contents = f"-Wl,--whole-archive,{archive},--no-whole-archive"
    native.run("cc", "-shared", names, contents, "-o", library)
    missing = set(RELEASES[0].lines("symbols.txt")) - set(c_surface.exports(library))
    assert missing == {"SpliceModelRun@SPLICE_1.0"}
