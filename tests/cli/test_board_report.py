"""`splice report`."""

import json
import shutil
import sys
from pathlib import Path

import pytest

from splice import paths
from tests.support.models import adder


@pytest.mark.slow
def test_it_describes_checks_and_times_and_names_no_home(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("SPLICE_OPENCL_LIBRARY", "absent.so")
    (tmp_path / "vendors").mkdir()
    shutil.copy(paths.vendor_dir() / "libsplice_vendor_cpu.so", "vendors")
    outcome = cli("report", "--runs=2", "--library-dir", tmp_path / "vendors")
    assert (outcome.status, outcome.err) == (0, "")
    text = Path("splice-report.json").read_text()
    assert str(tmp_path) not in text
    report = json.loads(text)
    assert report["doctor"]["machine"]["processors"]
    assert report["doctor"]["vendors"][0]["path"] == "~/vendors/libsplice_vendor_cpu.so"
    assert report["demo"]["passed"]
    assert [(each["model"], each["arguments"], each["runs"]) for each in report["bench"]] == [
        (f"generated_{model}.tflite", ["--vendors=cpu", *threads], 2)
        for model in ("mobilenet_int8", "encoder_f32")
        for threads in ([], ["--threads=1"])
    ]
    assert all(each["median_ms"] > 0 and each["profile"] for each in report["bench"])


def test_a_part_that_fails_or_crashes_loses_no_other(cli, saved, monkeypatch, tmp_path):
    python = tmp_path / "python"
    python.write_text(f"""#!/bin/sh
        case $3 in
        doctor) echo "A driver's banner"; printf '{{\\n"vendors": []\\n}}\\n' ;;
        demo) kill -SEGV $$ ;;
        *) exec {sys.executable} "$@" ;;
        esac""")
    python.chmod(0o755)
    monkeypatch.setattr(sys, "executable", str(python))
    models = saved(b"not a model", "bad.tflite"), saved(adder())
    outcome = cli("report", *models, "--runs=1", "-o", "out.json")
    report = json.loads(Path("out.json").read_text())
    assert (report["doctor"], report["demo"]) == (
        {"vendors": []},
        {"error": "it was killed by SIGSEGV"},
    )
    assert ["error" in each for each in report["bench"]] == [True, False]
    assert (outcome.status, outcome.err.count("warning")) == (0, 2)


def test_mistakes_are_refused_before_any_work(cli, saved):
    cli("report", "absent.tflite").assert_refused("there is no model at absent.tflite")
    cli("report", saved(adder()), "-o", "model.tflite").assert_refused("it is the model itself")
