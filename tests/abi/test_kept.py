"""Each release's vendor, application and files, against today's core."""

import subprocess
import zipfile

import numpy as np
import pytest

import splice
from splice import paths
from tests.abi.kept import RELEASES
from tests.cli.conftest import cli  # noqa: F401
from tests.ethos.npu import small_network
from tests.mali.opencl import need_opencl
from tests.support import native, oracles
from tests.support.models import adder, random_inputs

pytestmark = pytest.mark.parametrize("release", RELEASES, ids=str)
FILES = ["reference", "cpu", "mali_opencl", "ethos_u_sim", "split", "loop", "state", "kept"]
TABLES = ["as released", "shorter", "longer"]


def arrays(ports, data):
    ends = np.cumsum([np.prod(port.shape, dtype=int) * port.dtype.itemsize for port in ports])
    assert len(data) == (ends[-1] if ports else 0)
    pieces = np.split(np.frombuffer(data, np.uint8), ends[:-1])
    return [p.view(port.dtype).reshape(port.shape) for p, port in zip(pieces, ports, strict=False)]


def assert_gives_its_record(folder, name, **options):
    with splice.load((folder / f"{name}.splice").read_bytes(), **options) as model:
        outputs = model.run(*arrays(model.inputs, (folder / f"{name}.in").read_bytes()))
        recorded = arrays(model.outputs, (folder / f"{name}.out").read_bytes())
    for ours, theirs in zip(outputs, recorded, strict=True):
        if ours.dtype.kind in "fc":  # The C library's functions may round differently.
            np.testing.assert_allclose(ours, theirs, rtol=1e-6, atol=1e-6, err_msg=name)
        else:
            oracles.assert_identical(ours, theirs, name)


@pytest.mark.parametrize("name", FILES)
def test_a_file_opens_whole_and_gives_its_result(release, name, cli, host_build, tmp_path):  # noqa: F811
    if name == "mali_opencl":
        need_opencl()
    release.build_vendor(host_build, tmp_path)
    assert_gives_its_record(release.folder / "files", name, library_dirs=[tmp_path])
    path, page = release.folder / "files" / f"{name}.splice", tmp_path / "page.html"
    report = cli("inspect", path, "--library-dir", tmp_path, "--html", page, "--json").json
    vendors = {
        "split": {"ethos_u_sim", "cpu", "reference"},
        "loop": {"reference"},
        "state": {"reference"},
    }
    assert {each["vendor"] for each in report["partitions"]} == vendors.get(name, {name})


def test_a_file_keeps_its_signatures_shapes_and_metadata(release):
    if release is RELEASES[0]:
        pytest.skip("format 1 has one entry")
    with splice.load(release.folder / "files" / "entries.splice") as model:
        assert (list(model.signatures), model.metadata) == (
            ["negate", "both"],
            {"labels.txt": b"ant"},
        )
        for length in (3, 5):
            x = np.arange(length, dtype=np.float32)
            assert model.signatures["negate"].run(x=x)[0].tolist() == (-x).tolist()


def test_a_file_of_each_operator_gives_its_result(release):
    archive = zipfile.Path(release.folder / "operators.zip")
    names = [
        each.name.removesuffix(".splice") for each in archive.iterdir() if ".splice" in each.name
    ]
    assert len(names) > 100
    for name in names:
        assert_gives_its_record(archive, name)
    archive.root.close()


@pytest.mark.parametrize("build_name", ["host", *native.CROSS])
def test_the_application_runs_the_files_and_the_vendor(release, build_name, tmp_path, monkeypatch):
    build, files = native.build(build_name), release.folder / "files"
    release.build_vendor(build, tmp_path)
    application = release.build_application(build, tmp_path)
    trials = [(name, TABLES[0]) for name in FILES if name != "mali_opencl"]
    for name, tables in [*trials, *(("kept", each) for each in TABLES[1:])]:
        monkeypatch.setenv("KEPT_TABLES", tables)
        for growth in ("0", "64"):
            command = [*build.launcher(), application, growth, tmp_path, files / f"{name}.splice"]
            with (files / f"{name}.in").open("rb") as inputs:
                done = subprocess.run(command, stdin=inputs, capture_output=True)
            expected = 0, b"", 2 * (files / f"{name}.out").read_bytes()
            assert (done.returncode, done.stderr, done.stdout) == expected, (name, tables, growth)


@pytest.mark.parametrize("tables", TABLES)
@pytest.mark.parametrize("way", ["plainly", "validated", "isolated"])
def test_the_vendor_takes_a_new_model(release, tables, way, host_build, tmp_path, monkeypatch):
    monkeypatch.setenv("KEPT_TABLES", tables)
    monkeypatch.setenv("SPLICE_VALIDATE", str(int(way == "validated")))
    release.build_vendor(host_build, tmp_path)
    options = {"strict": True, "library_dirs": [tmp_path], "isolate": way == "isolated"}
    with splice.load(adder((5, 7)), ["kept"], **options) as model:
        a, b = random_inputs(model)
        oracles.assert_identical(model.run(a, b)[0], a + b)
        oracles.assert_identical(model.run_async(b, b).result()[0], b + b)


def test_the_template_builds_with_todays_kit(release, tmp_path):
    includes = f"-I{paths.include_dir()}", f"-I{paths.source_dir()}"
    libraries = f"-L{paths.library_dir()}", "-lsplice_kit", "-lm", "-Wl,--no-undefined"
    output = "-o", tmp_path / "libsplice_vendor_template.so"
    native.run(
        "cc",
        "-shared",
        "-fPIC",
        "-Wall",
        "-Werror",
        *includes,
        release.folder / "template.c",
        *libraries,
        *output,
    )
    data, inputs, expected = small_network()
    with splice.load(data, ["template"], library_dirs=[tmp_path]) as model:
        assert model.plan.partitions[0].vendor == "template"
        oracles.assert_identical(model.run(*inputs)[0], expected[0])
