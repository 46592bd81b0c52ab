"""`./dev models`, with a shell script in place of the converters, which need the network."""

import subprocess
from pathlib import Path

import pytest

from tests.benchmarks.sets import MODERN
from tests.support.needs import ROOT
from tools import models

# It is called as `python -I -B SCRIPT NAME FOLDER`.
CONVERTER = """#!/bin/sh
echo "$4" >> "$(dirname "$0")/calls"
touch "$5/$4_f32.tflite"
test "$4" != resnet50
"""


@pytest.fixture
def run(tmp_path):
    python = tmp_path / ".venv/bin/python"
    python.parent.mkdir(parents=True)
    python.write_text(CONVERTER)
    python.chmod(0o755)
    (tmp_path / ".venv/ready").touch()
    return lambda *names: subprocess.run(
        [ROOT / "dev", "models", "--folder", tmp_path, *names], capture_output=True, text=True
    )


def test_finished_models_are_kept_and_a_failure_leaves_no_part(run, tmp_path):
    assert run("minilm").returncode == 0
    assert run("minilm", "resnet50").returncode == 1
    assert (tmp_path / ".venv/bin/calls").read_text().split() == ["minilm", "resnet50"]
    assert {path.name for path in tmp_path.iterdir()} == {
        ".venv",
        ".minilm.done",
        "minilm_f32.tflite",
    }
    assert "there is no model 'gpt'" in run("gpt").stderr


def test_the_default_folder(monkeypatch):
    monkeypatch.delenv(models.FOLDER_VARIABLE, raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", "")
    assert models.default_folder() == Path.home() / ".cache/splice-models"
    monkeypatch.setenv("XDG_CACHE_HOME", "/cache")
    assert models.default_folder() == Path("/cache/splice-models")
    monkeypatch.setenv(models.FOLDER_VARIABLE, "/models")
    assert models.default_folder() == Path("/models")


def test_the_benchmark_measures_what_is_exported():
    assert {name.rpartition("_")[0] for name in MODERN} == set(models.EXPORTED) - {"piper"}
