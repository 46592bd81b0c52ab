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


def padding(compiler):
    """Each place that has some, and whether that is the end of a struct."""
    source = "".join(f'#include "{header}"\n' for header in HEADERS)
    source += "struct control { uint32_t a; uint64_t b; uint32_t c; };"
    command = compiler, "-xc", "-Wpadded", "-fsyntax-only", "-I", ROOT / "include", "-"
    warnings = subprocess.run(command, input=source, capture_output=True, text=True).stderr
    found = re.findall(r"^(.*?):(\d+):.*warning: padding (struct size|size of)?", warnings, re.M)
    return {(path, line, bool(at_the_end)) for path, line, at_the_end in found}


def test_no_field_can_hide_in_padding():
    """At the end it would leave `struct_size` as it was. Elsewhere it must move another field on
    at least one width.
    """
    need_program("arm-linux-gnueabihf-gcc", "gcc-arm-linux-gnueabihf")
    wide, narrow = padding("cc"), padding("arm-linux-gnueabihf-gcc")
    assert [path for path, _, at_the_end in wide | narrow if at_the_end] == ["<stdin>"]
    assert [path for path, _, at_the_end in wide & narrow if not at_the_end] == ["<stdin>"]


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
