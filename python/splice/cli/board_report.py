"""`splice report`: the JSON of `doctor`, `demo` and `bench` in one file, to send to someone."""

import json
import re
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

import splice
from splice.cli import options, outputs, progress, report
from splice.importers.tflite.writer import write_tflite
from splice.support.files import write_atomically
from splice.tools.demo import network, transformer

_TOKENS = 128

Part = dict[str, Any]


def board_report(
    models: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[MODEL]...", help="Default: the demo's two generated models."),
    ] = None,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="Where to write the report.")
    ] = Path("splice-report.json"),
    runs: Annotated[
        int | None, typer.Option(min=1, help="Timed runs. Default: two seconds' worth.")
    ] = None,
    library_dirs: options.LibraryDirs = None,
    settings: options.Options = None,
    as_json: options.Json = False,
) -> None:
    """Describe this machine, check its vendors and time each real device, in one file to send."""
    outputs.claim(
        output, options.Loading(library_dirs=library_dirs, settings=settings), models or ()
    )
    for model in models or ():
        if not model.is_file():
            raise splice.InputError(f"there is no model at {model}")
    common = [
        *(f"--library-dir={folder}" for folder in library_dirs or ()),
        *(f"--option={setting}" for setting in settings or ()),
    ]
    doctor, demo = _run("doctor", common), _run("demo", common)
    timing = [*common, "--profile", *([f"--runs={runs}"] if runs else [])]
    with tempfile.TemporaryDirectory() as folder:
        benches = [
            _run("bench", [*choice, *timing, str(model.absolute())])
            | {"model": model.name, "arguments": choice}
            for model in models or _generate(Path(folder))
            for choice in _choices(doctor)
        ]
    whole = _without_home({"doctor": doctor, "demo": demo, "bench": benches})
    write_atomically(output, f"{json.dumps(whole, indent=2)}\n".encode())
    if as_json:
        report.print_json(whole)
    else:
        _print(whole, output)


def _generate(folder: Path) -> Iterator[Path]:
    graphs = {
        "mobilenet_int8": network.quantized_graph(),
        "encoder_f32": transformer.graph(_TOKENS),
    }
    for name, graph in graphs.items():
        path = folder / f"generated_{name}.tflite"
        path.write_bytes(write_tflite(graph))
        yield path


def _choices(doctor: Part) -> list[list[str]]:
    """Each real device that is built for speed. A CPU is also timed on one thread."""
    choices = []
    for vendor in doctor.get("vendors", ()):
        for device in vendor["devices"]:
            if not device["virtual"] and not device["fallback"]:
                choice = [f"--vendors={device['label']}"]
                choices.append(choice)
                if device["device_class"] == "cpu":
                    choices.append([*choice, "--threads=1"])
    return choices or [[]]


def _run(command: str, arguments: Sequence[str]) -> Part:
    """A command's JSON, with an `error` if it failed. Each has a process of its own, so a driver's
    crash loses only that part, and no figure includes an earlier one's memory.
    """
    with progress.waiting(f"Running splice {command}"):
        done = subprocess.run(
            [sys.executable, "-m", "splice", command, "--json", *arguments],
            capture_output=True,
            text=True,
            errors="replace",
        )
    # A driver may print before or after the report.
    printed = re.search(r"^\{$.*^\}$", done.stdout, re.MULTILINE | re.DOTALL)
    part: Part = json.loads(printed[0]) if printed else {}
    if done.returncode < 0:
        part["error"] = f"it was killed by {signal.Signals(-done.returncode).name}"
    elif done.returncode:
        part["error"] = done.stderr.strip().removeprefix("splice: error: ")
    return part


def _without_home(whole: Part) -> Part:
    """The paths of libraries would name the user."""
    home = re.escape(json.dumps(str(Path.home()))[1:-1])
    return dict(json.loads(re.sub(rf"(?<![\w/]){home}(?=/)", "~", json.dumps(whole))))


def _print(whole: Part, output: Path) -> None:
    rows = [
        (
            bench["model"],
            " ".join(bench["arguments"]),
            ", ".join(used["vendor"] for used in bench.get("vendors", ())),
            f"{bench['median_ms']:.3f}" if "median_ms" in bench else "failed",
        )
        for bench in whole["bench"]
    ]
    report.table("Timed", ("Model", "With", "Ran on", ">Median ms"), rows)
    parts = [(name, whole[name]) for name in ("doctor", "demo")]
    for name, part in [*parts, *((bench["model"], bench) for bench in whole["bench"])]:
        if "error" in part:
            report.complain("warning", f"{name}: {part['error']}")
    report.say(f"\nWrote {output}. Nothing was sent anywhere.")
