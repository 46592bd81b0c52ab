"""Runs `splice-run`, from the package or from a plain meson build."""

import json
import subprocess

import numpy as np

from splice import paths
from tests.support.native import CROSS


def command(build=None):
    if build is None:
        return [paths.program("splice-run")]
    program = build.directory / "dispatch_core/runner/splice-run"
    if build.name not in CROSS:
        return [program]
    triple, qemu, _ = CROSS[build.name]
    return [qemu, "-L", f"/usr/{triple}", program]


def attempt(*arguments, build=None):
    words = [str(word) for word in (*command(build), *arguments)]
    return subprocess.run(words, capture_output=True, text=True, errors="replace", timeout=600)


def refusal(*arguments):
    """The message of a run that must fail."""
    done = attempt(*arguments)
    assert (done.returncode, done.stdout) == (2, ""), done.stderr
    return done.stderr


def run(path, model, inputs, *arguments, build=None):
    """Gives the outputs of the file at `path`, which `model` wrote, and the report."""
    options = []
    for index, array in enumerate(inputs):
        array.tofile(path.with_suffix(f".in{index}"))
        options += ["-i", path.with_suffix(f".in{index}")]
    files = [path.with_suffix(f".out{index}") for index in range(len(model.outputs))]
    options += [word for file in files for word in ("-o", file)]
    done = attempt(path, "--json", "--runs", 0, *options, *arguments, build=build)
    assert done.returncode == 0, done.stderr
    outputs = [
        np.fromfile(file, port.dtype).reshape(port.shape)
        for file, port in zip(files, model.outputs, strict=True)
    ]
    return outputs, json.loads(done.stdout)


def as_bytes(arrays):
    return [array.tobytes() for array in arrays]
