"""`splice demo`, `inspect` and `bench`."""

import subprocess
import sys

import numpy as np
import pytest

import splice
from splice.importers.tflite.writer import write_tflite
from splice.tools.demo import transformer
from tests.mali.opencl import count_devices
from tests.support import oracles
from tests.support.cases import Case
from tests.support.models import add_softmax_add, adder, demo_model


def test_demo(cli, test_vendors):
    outcome = cli("demo", "--library-dir", test_vendors)
    assert outcome.status == 0
    assert "untrained" in outcome.out
    report = cli("demo", "--json").json
    assert outcome.out.count("identical") == len(report["trials"]) + 2
    assert report["passed"]
    vendors = sorted(trial["vendors"][0]["vendor"] for trial in report["trials"])
    gpus = ["mali_opencl"] if count_devices() else []
    assert vendors == ["cpu", "ethos_u_sim", *gpus, "reference"]
    assert [used["vendor"] for used in report["split"]["vendors"]] == ["ethos_u_sim", *gpus, "cpu"]
    assert report["split"]["identical"]
    assert [(each["tokens"], each["agrees"]) for each in report["transformer"]] == [
        (16, True),
        (100, True),
    ]


def test_the_demos_transformer_agrees_with_litert_at_any_length():
    with splice.load(write_tflite(transformer.graph(16))) as model:
        for length in (1, 16, 100):
            tokens = transformer.tokens(length)
            (expected,) = oracles.LiteRt(write_tflite(transformer.graph(length))).run(tokens)
            assert expected.std() > 0.5
            np.testing.assert_allclose(model.run(tokens)[0], expected, atol=2e-5)


@pytest.mark.parametrize("faulty", ["picture", "tokens"])
def test_demo_fails_when_a_vendor_is_wrong(cli, monkeypatch, faulty):
    run = splice.Model.run

    def off_by_one(model, *inputs):
        wrong = model.plan.partitions[0].vendor == "cpu" and model.inputs[0].name == faulty
        return [
            output + 1 if wrong and model.inputs[0].dtype != "f4" else output
            for output in run(model, *inputs)
        ]

    monkeypatch.setattr(splice.Model, "run", off_by_one)
    outcome = cli("demo")
    assert outcome.status == 1
    assert "DIFFERENT" in outcome.out


def test_inspect_shows_partitions_reasons_and_copies(cli, saved, test_vendors):
    arguments = (
        "inspect",
        saved(add_softmax_add()),
        "--vendors",
        "demanding,reference",
        "--library-dir",
        test_vendors,
    )
    lines = [" ".join(line.split()) for line in cli(*arguments).out.splitlines()]
    assert "2 demanding vault (virtual) bytecode 2-3" in lines
    assert "1 SOFTMAX 1 reference no demanding declined: it only adds" in lines
    assert "a 24 the application 0 (demanding) no buffer kind in common" in lines
    report = cli(*arguments, "--json").json
    assert [(p["vendor"], p["ops"]) for p in report["partitions"]] == [
        ("demanding", [0]),
        ("reference", [1]),
        ("demanding", [2, 3]),
    ]
    assert [op["vendor"] for op in report["operators"]] == [
        "demanding",
        "reference",
        "demanding",
        "demanding",
    ]


def test_bench_names_what_ran(cli, saved):
    arguments = (
        "bench",
        saved(demo_model()),
        "--runs",
        7,
        "--profile",
        "--threads",
        1,
        "--option",
        "cpu.isa=portable",
    )
    assert "Ran on cpu (portable, 1 thread): 40 operators in 1 partition" in cli(*arguments).out
    report = cli(*arguments, "--json").json
    assert report["runs"] == 7
    assert 0 < report["min_ms"] <= report["median_ms"] <= report["p99_ms"] <= report["max_ms"]
    assert [kernel["ops"] for kernel in report["profile"]] == [[index] for index in range(40)]


def test_names_stay_text(cli, saved):
    case = Case(0)
    x = case.input((2,), name="[red]x\x1b[2J")
    out = cli("inspect", saved(case.model(case.operator("ADD", [x, x])))).out
    assert r"Input '[red]x\x1b[2J'" in out


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--vendors", "acme"], "there is no vendor 'acme'"),
        (["--option", "isa=neon"], "expected VENDOR.KEY=VALUE"),
        (["--option", "cpu.speed=11"], "unknown option 'speed'"),
        (["--threads", "0"], "threads"),
    ],
)
def test_mistakes_exit_2(cli, saved, arguments, words):
    cli("inspect", saved(adder()), *arguments).assert_refused(words)


def test_as_a_real_process(tmp_path):
    (tmp_path / "empty.tflite").touch()
    command = [
        sys.executable,
        "-m",
        "splice",
        "inspect",
        "empty.tflite",
        "--library-dir",
        "nowhere",
    ]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 2
    assert done.stderr.splitlines() == [
        "splice: warning: nowhere: cannot read this library directory: No such file or directory",
        "splice: error: empty.tflite: this is not a TFLite or ONNX model: the file is empty",
    ]
