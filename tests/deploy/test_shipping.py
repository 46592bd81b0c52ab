"""An application with buffers of its own, and the files that it needs on a device."""

import shutil
import subprocess

import numpy as np
import pytest

from splice import paths
from tests.ethos.npu import small_network
from tests.support import native
from tests.support.models import adder
from tests.support.needs import ROOT


@pytest.fixture
def camera(host_build, tmp_path):
    """Runs examples/camera.c from a folder that has only the files which the manual lists."""
    shutil.copy(host_build.library, tmp_path / "libsplice.so.1")
    shutil.copy(paths.vendor_dir() / "libsplice_vendor_cpu.so", tmp_path)
    flags = "-Wall", "-Wextra", "-Werror", f"-I{ROOT}/include", "-Wl,-rpath,$ORIGIN"
    source, library = ROOT / "examples/camera.c", tmp_path / "libsplice.so.1"
    native.run("cc", *flags, source, library, "-o", tmp_path / "camera")
    command = tmp_path / "camera", tmp_path / "model.splice"
    return lambda frames: subprocess.run(
        command, input=frames, capture_output=True, cwd="/", env={}
    )


def test_frames_go_round_the_ring_with_no_copy(camera, compiled):
    data, (first,), (expected,) = small_network()
    _, model = compiled(data, ["cpu"], strict=True)
    frames = [np.roll(first, shift) for shift in range(7)]
    done = camera(b"".join(frame.tobytes() for frame in frames))
    assert (done.returncode, done.stderr) == (0, b"")
    assert done.stdout == b"".join(model.run(frame)[0].tobytes() for frame in frames)
    assert done.stdout.startswith(expected.tobytes())
    assert b"a frame needs 576 bytes" in camera(bytes(100)).stderr


def test_what_is_missing_or_unsuitable_is_named(camera, compiled):
    compiled(small_network()[0], ["reference"])
    assert b"libsplice_vendor_reference.so" in camera(b"").stderr
    compiled(adder(), ["cpu"])
    assert b"one input and one output" in camera(b"").stderr
