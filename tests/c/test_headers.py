"""The rules that the public headers and the built libraries keep."""

import re
import subprocess

import pytest

from tests.abi.c_surface import exports
from tests.support import native
from tests.support.needs import ROOT, need_program

HEADERS = sorted((ROOT / "include" / "splice").glob("*.h"))
STANDARD = {"stddef.h", "stdint.h", "stdarg.h", "stdio.h", "string.h"}


@pytest.mark.parametrize(
    ("compiler", "language", "standard"), [("cc", "c", "c99"), ("c++", "c++", "c++11")]
)
def test_each_header_compiles_alone(compiler, language, standard):
    need_program(compiler, "g++")
    flags = (
        f"-x{language}",
        f"-std={standard}",
        "-pedantic",
        "-Wall",
        "-Wextra",
        "-Werror",
        "-fsyntax-only",
    )
    for header in HEADERS:
        native.run(
            compiler,
            *flags,
            "-I",
            ROOT / "include",
            "-",
            input=f'#include "splice/{header.name}"\n',
        )


@pytest.mark.parametrize("header", HEADERS, ids=lambda header: header.name)
def test_layout_is_portable(header):
    code = re.sub(r"/\*.*?\*/", "", header.read_text(), flags=re.DOTALL)
    assert set(re.findall(r"#include <(.*)>", code)) <= STANDARD
    assert not re.search(r"\b(typedef enum|bool|_Bool)\b", code)
    for body in re.findall(r"struct \w+ \{(.*?)\n\}", code, flags=re.DOTALL):
        assert not re.search(r"\b(int|long|short|unsigned|size_t|enum)\b|: *\d+;|#", body)


@pytest.mark.parametrize(
    ("compiler", "padding"),
    [("cc", "padding (?:struct size|size of)"), ("arm-linux-gnueabihf-gcc", "padding")],
)
def test_no_field_can_hide_in_padding(compiler, padding):
    """One appended there would leave `struct_size` as it was, and one inserted would move none."""
    need_program(compiler, "gcc-arm-linux-gnueabihf")
    source = "".join(f'#include "{header}"\n' for header in HEADERS)
    source += "struct control { uint64_t a; uint32_t b; };"
    command = compiler, "-xc", "-Wpadded", "-fsyntax-only", "-I", ROOT / "include", "-"
    warnings = subprocess.run(command, input=source, capture_output=True, text=True).stderr
    assert re.findall(rf"^(.*?):\d+:.*warning: {padding}", warnings, re.MULTILINE) == ["<stdin>"]


def test_a_vendor_exports_one_symbol_and_links_nothing_of_splice(host_build):
    need_program("nm", "binutils")
    for directory in host_build.vendor_dirs:
        (library,) = directory.glob("*.so")
        assert native.run("nm", "-Dj", "--defined-only", library).split() == ["SpliceVendorQuery"]
        assert "Splice" not in native.run("nm", "-Dj", "--undefined-only", library)


def test_the_core_exports_exactly_what_the_headers_declare(host_build):
    need_program("nm", "binutils")
    declared = {
        name
        for h in HEADERS
        for name in re.findall(r"^SPLICE_API[^(]*?(\w+)\(", h.read_text(), re.MULTILINE)
    }
    _, *symbols = exports(host_build.library)
    assert {symbol.partition("@SPLICE_")[0] for symbol in symbols} == declared
