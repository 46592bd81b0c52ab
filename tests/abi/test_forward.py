"""Today's vendors, in the core of release 1.0."""

import subprocess

import pytest

from tests.abi.kept import RELEASES
from tests.support import native
from tests.support.needs import ROOT

RELEASE_1_0 = "f4d837ee25d9647be574a337d8fbeae1ae727557"


@pytest.mark.slow
def test_the_first_release_runs_its_files_on_todays_vendors(host_build, tmp_path):
    archive = ["git", "archive", "-o", tmp_path / "source.tar", RELEASE_1_0]
    if subprocess.run(archive, cwd=ROOT, capture_output=True).returncode:
        pytest.skip("needs the repository's history")
    native.run("tar", "-xf", "source.tar", cwd=tmp_path)
    native.run("meson", "setup", "build", "-Dbuildtype=plain", cwd=tmp_path)
    native.run("meson", "compile", "-C", "build", "splice-run", cwd=tmp_path)
    vendors = [f"--library-dir={folder}" for folder in host_build.directory.glob("vendors/*/")]
    runner, files = tmp_path / "build/dispatch_core/runner/splice-run", RELEASES[0].folder / "files"
    for name in ("reference", "cpu", "ethos_u_sim", "split"):
        ports = "-i", files / f"{name}.in", "-o", tmp_path / "out"
        native.run(
            runner, files / f"{name}.splice", *ports, *vendors, variables={"SPLICE_VALIDATE": "1"}
        )
        assert (tmp_path / "out").read_bytes() == (files / f"{name}.out").read_bytes()
