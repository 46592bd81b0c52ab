"""Every C file of the libraries, against the headers of Android's C library. Nothing is linked.

Set SPLICE_BIONIC to a checkout of Android's `platform/bionic`.
"""

import configparser
import json
import os
import re
import shlex
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.support import native
from tests.support.needs import ROOT, need_program

BIONIC = "SPLICE_BIONIC"
HEADERS = "include", "kernel/uapi", "kernel/uapi/asm-arm64", "kernel/android/uapi"

pytestmark = pytest.mark.skipif(BIONIC not in os.environ, reason=f"needs {BIONIC}")


@pytest.fixture(scope="module")
def check():
    """Compiles as the NDK's clang that the cross file names would."""
    need_program("clang", "clang")
    cross_file = configparser.ConfigParser()
    cross_file.read(ROOT / "tools/cross/android.ini")
    target = re.fullmatch(r"'(.*)-clang'", cross_file["binaries"]["c"])[1]
    headers = (f"-isystem{Path(os.environ[BIONIC], 'libc', folder)}" for folder in HEADERS)
    clang = "clang", f"--target={target}", "-nostdlibinc", *headers, "-fsyntax-only", "-Werror"
    return lambda *arguments, **options: native.run(*clang, *arguments, **options)


def test_a_function_of_a_later_api_level_is_noticed(check):
    source = '#include <sys/mman.h>\nint f(void) { return memfd_create("", 0); }'
    with pytest.raises(AssertionError, match="memfd_create"):
        check("-D_GNU_SOURCE", "-xc", "-", input=source)


def test_the_core_the_kit_and_the_vendors(check):
    build = native.build("aarch64").directory
    entries = json.loads((build / "compile_commands.json").read_text())
    entries = [entry for entry in entries if not entry["output"].startswith("tests/")]
    assert len(entries) > 300

    def check_entry(entry):
        flags = (
            word for word in shlex.split(entry["command"]) if re.match("-(I|D|std|march)", word)
        )
        check(*flags, "-Wall", "-Wno-pass-failed", entry["file"], cwd=build)

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(check_entry, entries))
