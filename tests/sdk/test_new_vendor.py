import errno
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import splice
from tests.bridges.stock import Delegated, Interpreted, assert_all_identical
from tests.support.models import random_inputs
from tests.support.needs import need_model


def test_it_makes_a_small_project_that_has_its_id(cli):
    made = cli("new-vendor", "acme_2", "--json").json
    assert sorted(made["files"]) == ["README.md", "acme_2.c", "meson.build"]
    assert len(Path("acme_2/acme_2.c").read_text().splitlines()) <= 150
    assert not any("template" in path.read_text() for path in Path("acme_2").iterdir())


@pytest.mark.slow
def test_it_builds_without_an_active_environment_and_runs_as_a_delegate(cli):
    assert cli("new-vendor", "3d", "--directory", "my vendors/3d").status == 0
    folder, tools = Path("my vendors/3d").resolve(), Path(sys.executable).parent
    path = [p for p in os.environ["PATH"].split(os.pathsep) if not (Path(p) / "splice").exists()]
    variables = {**os.environ, "PATH": os.pathsep.join(path), "NINJA": str(tools / "ninja")}
    for command in ("setup build -Dwerror=true -Doptimization=1", "compile -C build"):
        subprocess.run([tools / "meson", *command.split()], cwd=folder, env=variables, check=True)

    data = need_model("mlperf_ad_int8").read_bytes()
    reference = splice.load(data, ["reference"])
    inputs = random_inputs(reference)
    delegated = Delegated(data, "3d", library_dir=folder / "build")
    assert (delegated.reports[0]["taken"], delegated.reports[0]["left"]) == (10, 0)
    assert_all_identical(delegated.run(*inputs), reference.run(*inputs))
    # LiteRT's own kernels round differently, so those bytes were the vendor's.
    assert not np.array_equal(Interpreted(data).run(*inputs)[0], reference.run(*inputs)[0])


@pytest.mark.parametrize(
    ("vendor", "words"),
    [
        ("Acme-NPU", "Try acme_npu"),
        ("../acme", "Try acme, and --directory"),
        ("", "is not a vendor's id"),
        ("a" * 64, "at most 63 characters"),
        ("cpu", "is a bundled vendor"),
    ],
)
def test_a_bad_id_is_refused(cli, vendor, words):
    cli("new-vendor", vendor).assert_refused(words)
    assert not list(Path().iterdir())


def test_it_replaces_nothing(cli):
    Path("acme").mkdir()
    assert cli("new-vendor", "acme").status == 0
    Path("acme/acme.c").write_text("my work")
    cli("new-vendor", "acme").assert_refused("acme already exists")
    cli("new-vendor", "acme", "--directory", "acme/acme.c").assert_refused("already exists")
    cli("new-vendor", "acme", "--directory", "acme/acme.c/x").assert_refused("Not a directory")
    assert Path("acme/acme.c").read_text() == "my work"


def test_a_full_disk_leaves_nothing_behind(cli, monkeypatch):
    def write(path, text):
        if path.suffix == ".c":
            raise OSError(errno.ENOSPC, "No space left on device")
        path.write_bytes(text.encode())

    monkeypatch.setattr(Path, "write_text", write)
    cli("new-vendor", "acme").assert_refused("cannot create acme: No space left")
    assert not list(Path().iterdir())
