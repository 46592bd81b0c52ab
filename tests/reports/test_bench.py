"""`splice bench`, on a vendor whose time and memory are known. A sleep gives only lower bounds."""

import json
import os
import pty
import subprocess
import sys
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest

import splice
from splice.cli.binding import bind_values
from splice.cli.limits import Limit
from splice.importers.tflite.reader import read_tflite
from splice.importers.tflite.writer import write_tflite
from splice.ir.graph import Signature
from splice.tools.reports.trace import Slice, trace_of
from tests.reports.models import blocks, chain


@pytest.fixture
def bench(cli, saved):
    return lambda *words, model=None: cli(
        "bench", saved(model or chain("NEG", "TANH")), "--runs", 5, "--warmup", 0, *words
    )


def test_the_first_run_is_kept_apart(bench, rude):
    report = bench("--vendors", "rude", *rude(first_ms=400, each_ms=2), "--json").json
    assert report["runs"] == 5
    assert 2 <= report["min_ms"] <= report["max_ms"] != report["first_ms"] >= 400


def test_fallback_is_named(bench, rude):
    assert "Fell back to reference" not in bench("--vendors", "rude,reference", *rude()).out
    assert "Fell back" not in bench("--vendors", "rude", "--pin", "1=reference", *rude()).out
    report = bench("--vendors", "rude", *rude(), "--json").json
    first, second = (used["vendor"] for used in report["vendors"])
    assert (first, report["fell_back_to"]) == ("rude", [second])
    assert f"Fell back to {second}" in bench("--vendors", "rude", *rude()).out


def test_lists_side_by_side_each_have_their_own_peak(bench, rude):
    words = "--vendors", "rude", "--vendors", "reference", "--vendors", "auto"
    large, small, auto = bench(*words, *rude(megabytes=60), "--json").json["trials"]
    assert (large["asked"], small["asked"], auto["asked"]) == words[1::2]
    assert [used["vendor"] for used in small["vendors"]] == ["reference"]
    assert large["memory"]["run_peak_bytes"] == pytest.approx(60e6, abs=5e6)
    assert max(large["memory"]["load_peak_bytes"], small["memory"]["peak_bytes"]) < 20e6
    lines = [line.split() for line in bench(*words, *rude()).out.splitlines()]
    assert ["--vendors", "rude", "reference", "auto"] in lines


def test_one_list_that_cannot_run_leaves_the_others(bench):
    outcome = bench("--vendors", "reference", "--vendors", "acme")
    assert outcome.status == 2
    assert "Ran on reference" in outcome.out
    assert "on acme: there is no vendor 'acme'" in outcome.err
    bench("--vendors", "acme").assert_refused("there is no vendor 'acme'")


@pytest.mark.parametrize(
    ("limit", "status"),
    [("2", 1), ("p99=2000us", 1), ("first=9", 1), ("memory=30", 1), ("60s", 0), ("memory=1GB", 0)],
)
def test_limits(bench, rude, limit, status):
    vendor = rude(first_ms=10, each_ms=3, megabytes=40 * ("memory" in limit))
    outcome = bench("--vendors", "rude", *vendor, "--limit", limit, "--json")
    assert outcome.status == status
    assert ("over the limit" in outcome.err) == bool(status)
    assert json.loads(outcome.out)["passed"] == (not status)


def test_a_figure_that_is_unknown_breaks_its_limit():
    assert "could not be measured" in Limit.parse("memory=5").breach({"memory": None})


@pytest.mark.parametrize("limit", ["nan", "-1", "p50=3", "median=", "memory=5ms", "5MB"])
def test_bad_limits(bench, limit):
    bench(f"--limit={limit}").assert_refused(f"--limit {limit}: ")


def test_the_profile_finds_the_slow_operators(bench, rude):
    words = "--vendors", "rude,reference", *rude(each_ms=4), "--profile"
    profile = bench(*words, "--json", model=blocks(1)).json["profile"]
    slow = [
        (k["ops"], k["operator"], k["median_ms"] >= 4) for k in profile if k["vendor"] == "rude"
    ]
    assert slow == [([0], "NEG", True), ([2], "NEG", True)]
    assert "By kind of operator" in bench(*words, model=blocks(1)).out


@pytest.mark.parametrize("hosting", [(), ("--isolate",)])
def test_the_trace_has_each_kernel_inside_its_run(bench, rude, hosting):
    lists = "--vendors", "rude,reference", "--vendors", "reference"
    assert bench(*lists, *rude(each_ms=2), *hosting, "--trace", "t.json").status == 0
    events = json.loads(Path("t.json").read_text())["traceEvents"]
    names = {(e["pid"], e.get("tid")): e["args"]["name"] for e in events if e["ph"] == "M"}
    assert [names[pid, None] for pid in (1, 2)] == [f"model.tflite on {v}" for v in lists[1::2]]
    own = [e for e in events if e["ph"] == "X" and e["pid"] == 1]
    assert [e["name"] for e in own[:3]] == ["load", "first run", "warm-up and timed runs"]
    runs = [own[i : i + 3] for i in range(3, len(own), 3)]
    assert runs
    for run, neg, tanh in runs:
        assert (run["name"], neg["name"], tanh["name"]) == ("profiled run", "NEG", "TANH")
        assert (names[1, neg["tid"]], neg["args"]["operators"]) == ("rude (rude)", "0")
        assert neg["dur"] >= 2000
        assert run["ts"] <= neg["ts"] <= tanh["ts"] <= run["ts"] + run["dur"] - tanh["dur"]


def test_kernels_that_overlap_get_tracks_of_their_own():
    slices = [Slice("npu", "k", 1000 * begin, 1000 * (begin + 3)) for begin in range(9)]
    events = json.loads(trace_of([("model", slices)]))["traceEvents"]
    tracks = {event["tid"] for event in events if event["ph"] == "X"}
    assert len(tracks) == 3
    for track in tracks:
        own = [e for e in events if e["ph"] == "X" and e["tid"] == track]
        assert all(a["ts"] + a["dur"] <= b["ts"] for a, b in pairwise(own))


def test_progress_shows_only_on_a_terminal(bench, rude):
    words = "--vendors", "rude", *map(str, rude(each_ms=100)), "--json"
    assert bench(*words).err == ""
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "splice", "bench", "model.tflite", "--runs", "5", *words]
    variables = {**os.environ, "TERM": "xterm"}
    shown = b""
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=theirs, env=variables) as process:
        os.close(theirs)
        with suppress(OSError):  # The terminal's end is an error.
            while more := os.read(ours, 4096):
                shown += more
        os.close(ours)
        assert json.load(process.stdout)["runs"] == 5
    assert b"Loading model.tflite on rude" in shown
    assert any(b"Timing on rude" in line and b"  0%" not in line for line in shown.split(b"\r"))


def test_in_place_feeds_an_output_back_to_the_input_of_its_name(cli, saved):
    model = read_tflite(chain("NEG"))
    signatures = (Signature("step", 0, {"cache": 0}, {"cache": 1}),)
    stateful = saved(write_tflite(replace(model, signatures=signatures)), "stateful.tflite")
    ones = np.ones(250, np.float32)
    for in_place, expected in ((False, -1), (True, 1)):
        bound = bind_values(splice.load(stateful), [ones], in_place)
        bound.run()
        bound.run()
        assert (bound.outputs[0] == expected).all()
    assert cli("bench", stateful, "--in-place", "--runs=1").status == 0
    assert not cli("inspect", stateful, "--in-place", "--html=page.html").err
    cli("bench", saved(chain("NEG")), "--in-place").assert_refused("has the name of an input")
