"""No command loses an input, an old file, or without saying so its own output."""

import io
import json
import os
import resource
import shlex
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import typer

import splice
from splice import paths
from splice.cli.app import app
from tests.support.models import adder

A = np.arange(6, dtype=np.float32).reshape(2, 3)
FEED = "-i a.npy -i b=b.npy --vendors reference"
SPLICE = f"{shlex.quote(sys.executable)} -m splice"

# Each command that writes, and a test of what it wrote.
WRITERS = {
    f"run m.tflite {FEED} -o": lambda data: np.array_equal(np.load(io.BytesIO(data)), 2 * A),
    f"bench m.tflite {FEED} --runs 1 --trace": lambda data: json.loads(data)["traceEvents"],
    f"inspect m.tflite {FEED} --no-times --html": lambda data: data.strip().endswith(b"</html>"),
    "compile m.tflite --vendors reference -o": lambda data: splice.load(data).inputs,
    "demo --save": lambda data: data[4:8] == b"TFL3",
    "conformance reference --in-process -k loading.starts --model m.tflite --junit": (
        lambda data: ElementTree.fromstring(data).tag == "testsuites"
    ),
}
RUN, BENCH, INSPECT, COMPILE, DEMO, CONFORMANCE = WRITERS
each_writer = pytest.mark.parametrize("command", WRITERS, ids=lambda command: command.split()[0])


@pytest.fixture(autouse=True)
def _files(cli, saved):  # noqa: ARG001  `cli` changes the directory.
    saved(adder(), "m.tflite")
    np.save("a.npy", A)
    np.save("b.npy", A)
    np.savez("m.npz", a=A, b=A)
    Path("labels.txt").write_text("ant\nbee\ncat\n")


def shell(script):
    return subprocess.run(["bash", "-c", script], capture_output=True, timeout=300)


@pytest.mark.parametrize("link", [None, os.symlink, os.link])
@pytest.mark.parametrize(
    ("command", "source"),
    [
        *((c, source) for c in (RUN, BENCH, INSPECT) for source in ("m.tflite", "a.npy", "b.npy")),
        (RUN.replace("-o", "--labels labels.txt -o"), "labels.txt"),
        (COMPILE, "m.tflite"),
        (COMPILE.replace("-o", "--custom-ops labels.txt -o"), "labels.txt"),
        (COMPILE.replace("-o", "--option reference.firmware=labels.txt -o"), "labels.txt"),
        (COMPILE.replace("-o", "--library-dir . -o"), "libsplice_vendor_cpu.so"),
        (CONFORMANCE, "m.tflite"),
        (CONFORMANCE, "m.npz"),
        ("conformance ./libsplice_vendor_cpu.so -k loading --junit", "libsplice_vendor_cpu.so"),
    ],
)
def test_an_input_is_not_an_output(cli, command, source, link):
    if source.endswith(".so"):
        shutil.copy(paths.vendor_dir() / source, source)
    before, output = Path(source).read_bytes(), source
    if link:
        link(source, output := "alias.npy")
    words = "the model itself" if source == "m.tflite" else f"would destroy the input {source}"
    cli(*command.split(), output).assert_refused(words)
    assert Path(source).read_bytes() == before


@each_writer
def test_a_symlink_is_written_through(cli, command):
    Path("elsewhere").mkdir()
    Path("out.npy").symlink_to("elsewhere/real")
    for _ in "a dangling link", "a link to an old file":
        assert cli(*command.split(), "out.npy").status == 0
        assert Path("out.npy").is_symlink()
        assert WRITERS[command](Path("elsewhere/real").read_bytes())
        Path("elsewhere/real").write_bytes(b"old")


@each_writer
def test_devices_and_pipes(cli, command):
    os.mkfifo("pipe")
    # Until this end is closed, the reader waits for more.
    writer = os.open("pipe", os.O_RDWR)
    with Path("pipe").open("rb") as reader, ThreadPoolExecutor() as pool:
        received = pool.submit(reader.read)
        try:
            assert cli(*command.split(), "pipe").status == 0
        finally:
            os.close(writer)
    assert WRITERS[command](received.result())
    full = cli(*command.split(), "/dev/full")
    assert (full.status, "cannot write /dev/full: No space left" in full.err) == (2, True)


@pytest.mark.parametrize("command", [RUN, CONFORMANCE])
def test_standard_output_takes_the_file_and_not_the_report(command):
    Path("log").write_bytes(b"old")
    done = shell(f"{SPLICE} {command} /dev/stdout --json >>log")
    assert (done.returncode, bool(json.loads(done.stderr))) == (0, True)
    written = Path("log").read_bytes()
    assert written.startswith(b"old")
    assert WRITERS[command](written[3:])


@each_writer
def test_a_failed_write_leaves_the_old_file(cli, command):
    Path("out.npy").write_bytes(b"old")
    before, limits = set(Path().iterdir()), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (140, limits[1]))
    try:
        done = cli(*command.split(), "out.npy")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (done.status, "File too large" in done.err) == (2, True)
    assert (Path("out.npy").read_bytes(), set(Path().iterdir())) == (b"old", before)


@pytest.mark.parametrize(
    "command",
    [
        "--version",
        "config",
        f"run m.tflite {FEED}",
        f"run m.tflite {FEED} --json",
        "inspect m.tflite --vendors reference",
        "new-vendor acme",
        *(f"{name} --help" for name in typer.main.get_command(app).commands),
    ],
)
@pytest.mark.parametrize("fault", ["full", "closed", "no reader"])
def test_lost_output_is_a_failure(cli, monkeypatch, command, fault):
    reader, writer = os.pipe()
    os.close(reader)
    with (
        Path("/dev/full").open("w") as full,
        os.fdopen(writer, "w") as pipe,
        monkeypatch.context() as patch,
    ):
        patch.setattr(sys, "stdout", {"full": full, "closed": None, "no reader": pipe}[fault])
        done = cli(*command.split())
    reason = {"full": "No space left on device", "closed": "it is closed"}.get(fault)
    message = f"splice: error: cannot write to standard output: {reason}\n" if reason else ""
    assert (done.status, done.err) == (2, message)


@pytest.mark.parametrize(
    ("redirection", "status", "lines"),
    [(">/dev/full", 2, 1), (">&-", 2, 1), (">/dev/full 2>&1", 2, 0), ("2>&-", 0, 0)],
)
def test_a_file_is_written_even_if_the_report_is_lost(redirection, status, lines):
    done = shell(f"{SPLICE} {BENCH} out {redirection}")
    assert (done.returncode, len(done.stderr.splitlines())) == (status, lines), done.stderr
    assert WRITERS[BENCH](Path("out").read_bytes())


def test_an_error_of_several_lines_is_printed_as_lines(cli, monkeypatch):
    def fail(*_):
        raise splice.VendorError("the driver is missing\nInstall it.")

    monkeypatch.setattr("splice.tools.doctor.sample_graphs.formats", fail)
    monkeypatch.setattr("splice.Model.measure_arena", fail)
    for command in "doctor --vendors reference", "inspect m.tflite --vendors reference":
        lines = cli(*command.split()).out.splitlines()
        (first,) = (n for n, line in enumerate(lines) if line.endswith("the driver is missing"))
        assert lines[first + 1].endswith("  Install it.")
