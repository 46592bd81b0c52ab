"""For `./dev wheels`, which runs these on what it has built in dist/."""

import json
import platform
import re
import shutil
import sys
import tarfile
from pathlib import Path

import pytest

import splice
from tests.ethos.npu import small_network
from tests.sdk.pages import Shell
from tests.support import debian_arm, native
from tests.support.needs import ROOT, need_program
from tools.wheels import PROCESSORS, platform_tag

HERE = platform.machine()
ONLY_WHEELS = "install --quiet --only-binary=:all:"
needs_emulation = pytest.mark.skipif(HERE != "x86_64", reason="it emulates AArch64 on x86-64")


def built(processor, suffix):
    paths = list((ROOT / "dist").glob(f"*-{splice.__version__}-*{platform_tag(processor)}{suffix}"))
    return paths[0] if paths else pytest.skip(f"dist has nothing for {processor}")


def devices_of(demo):
    report = json.loads(demo)
    assert report["passed"]
    return {trial["first_choice"]: trial["vendors"][0]["device"] for trial in report["trials"]}


def test_this_machines_wheel_needs_no_compiler(tmp_path):
    shell = Shell(tmp_path)
    shell.run("python3 -m venv .venv")
    demo = shell.run(f"""
        export PATH=$PWD/.venv/bin:/nowhere
        pip {ONLY_WHEELS} '{built(HERE, ".whl")}[conformance]' >pip.log 2>&1
        splice demo --json 2>demo.log
        PATH=$PATH:/usr/bin:/bin
    """)
    with splice.load(small_network()[0], ["cpu"]) as from_source:
        assert devices_of(demo)["cpu"] == from_source.plan.partitions[0].device_name
    checks = "splice conformance cpu -k 'loading or binding or mobilenet or transformer'"
    assert "None of the selected checks failed." in shell.run(checks)
    shell.run(f"""
        cc {ROOT}/examples/run_model.c $(splice config --cflags --libs) -o run_model
        splice demo --save model.tflite && splice compile model.tflite -o model.splice
        ./run_model model.splice </dev/zero >output.bin
    """)
    assert (tmp_path / "output.bin").stat().st_size == 10


@needs_emulation
def test_the_aarch64_wheel_runs_the_demo_under_qemu(tmp_path):
    wheel, root = built("aarch64", ".whl"), ROOT / "build" / "wheels" / "debian-arm64"
    need_program("qemu-aarch64", "qemu-user")
    if not root.exists():
        debian_arm.unpack(["python3", "libstdc++6"], root)
    version = re.match(r"\d+\.\d+", (root / "version").read_text())[0]
    platforms = (f"--platform=manylinux{each}_aarch64" for each in ("_2_28", "_2_27", "2014"))
    target = f"--target={tmp_path}", f"--python-version={version}", *platforms
    native.run(sys.executable, "-m", "pip", *ONLY_WHEELS.split(), "--no-compile", *target, wheel)
    python = "qemu-aarch64", "-L", root, "-cpu", "cortex-a76", root / f"usr/bin/python{version}"
    variables = {"PYTHONPATH": str(tmp_path), "PYTHONHOME": str(root / "usr")}
    demo = native.run(*python, "-m", "splice", "demo", "--json", variables=variables, cwd=tmp_path)
    assert devices_of(demo)["cpu"].startswith("neon_dot")


@pytest.mark.parametrize("processor", PROCESSORS)
def test_an_archive_runs_a_model_wherever_it_is_unpacked(processor, tmp_path):
    if HERE not in (processor, "x86_64"):
        pytest.skip("it emulates AArch64 on x86-64")
    with tarfile.open(built(processor, ".tar.gz")) as archive:
        archive.extractall(tmp_path, filter="data")
    (folder,) = tmp_path.iterdir()
    folder = Path(shutil.move(folder, tmp_path / "elsewhere"))
    data, (given,), (expected,) = small_network()
    splice.load(data, ["cpu"]).save(tmp_path / "model.splice")
    given.tofile(tmp_path / "in")
    launcher = [] if processor == HERE else native.Build(processor, folder).launcher()
    arguments = "model.splice", "-i", "in", "-o", "out"
    native.run(*launcher, folder / "bin/splice-run", *arguments, cwd=tmp_path)
    assert (tmp_path / "out").read_bytes() == expected.tobytes()
