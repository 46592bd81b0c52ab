import shlex
from pathlib import Path

import pytest

from splice import paths
from tests.support import native
from tests.support.needs import ROOT, need_program

APPLICATION = """
#include <splice/runtime.h>
#include <stdio.h>
int main(void) { return puts(SpliceStatusName(SPLICE_OUT_OF_MEMORY)) < 0; }
"""
FALLBACK_USER = """
#include <kit/fallback.h>
KIT_DECLARE_FALLBACK(strided_slice);
const KitKernel *const kernels[] = {&reference_strided_slice, NULL};
"""


def pkg_config(cli, monkeypatch, package):
    need_program("pkg-config", "pkgconf")
    monkeypatch.setenv("PKG_CONFIG_PATH", cli("config", "--pkgconfig-dir").out.strip())
    return native.run("pkg-config", "--cflags", "--libs", package)


def test_every_path_exists(cli):
    listed = cli("config", "--json").json
    del listed["cflags"], listed["libs"]
    for name, value in listed.items():
        expected = [value] if isinstance(value, str) else value
        assert cli("config", f"--{name.replace('_', '-')}").out.splitlines() == expected
        assert all(Path(path).exists() for path in expected), name


@pytest.mark.parametrize("way", ["flags", "pkg-config"])
def test_an_application_builds_and_runs(way, cli, monkeypatch):
    if way == "flags":
        flags = cli("config", "--cflags", "--libs").out
    else:
        flags = pkg_config(cli, monkeypatch, "splice")
    Path("main.c").write_text(APPLICATION)
    native.run("cc", "main.c", *shlex.split(flags))
    assert native.run("./a.out") == "out of memory\n"


def test_a_vendor_links_with_the_kit_as_an_archive(cli, monkeypatch):
    flags = shlex.split(pkg_config(cli, monkeypatch, "splice-kit"))
    source, library = ROOT / "vendors/template/kernels/template.c", "libsplice_vendor_template.so"
    native.run("cc", "-shared", "-fPIC", "-Wl,--no-undefined", source, *flags, "-o", library)
    assert native.run("nm", "-D", "--defined-only", library).split()[2:] == ["SpliceVendorQuery"]


def test_a_vendor_links_only_the_fallback_kernels_that_it_names(cli, monkeypatch):
    flags = shlex.split(pkg_config(cli, monkeypatch, "splice-kit"))
    Path("v.c").write_text(FALLBACK_USER)
    native.run("cc", "-shared", "-fPIC", "-Wl,--no-undefined", "v.c", *flags, "-o", "v.so")
    symbols = native.run("nm", "-j", "v.so").split()
    assert "reference_strided_slice" in symbols
    assert "reference_conv_2d" not in symbols


def test_the_kit_s_sources_are_complete(cli):
    def functions(*files):
        return {
            name
            for name in native.run("nm", "-gj", "--defined-only", *files).split()
            if name[:4] == "kit_"
        }

    config = cli("config", "--json").json
    sources = *config["kit_sources"], *config["kit_posix_sources"]
    native.run("cc", "-c", *(f"-I{each}" for each in config["include_dirs"]), *sources)
    archive = paths.library_dir() / "libsplice_kit.a"
    assert functions(*Path().glob("*.o")) == functions(archive) > {"kit_describe_conv_layer"}
