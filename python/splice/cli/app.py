"""The entry point.

Exit status: 0 for success, 1 for a failed check, and 2 for bad usage, bad input or lost output.
"""

import errno
import sys
import warnings
from collections.abc import Callable
from typing import Annotated

import typer

import splice
from splice.cli import streams
from splice.cli.bench import bench
from splice.cli.board_report import board_report
from splice.cli.compare import compare
from splice.cli.compile import compile
from splice.cli.config import config
from splice.cli.conformance import conformance
from splice.cli.demo import demo
from splice.cli.disassemble import disassemble
from splice.cli.doctor import doctor
from splice.cli.inspect import inspect
from splice.cli.new_vendor import new_vendor
from splice.cli.report import complain
from splice.cli.run import run

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
_COMMANDS: tuple[Callable[..., None], ...] = (
    demo,
    run,
    inspect,
    bench,
    compare,
    compile,
    doctor,
    conformance,
    new_vendor,
    config,
    disassemble,
)
for command in _COMMANDS:
    app.command()(command)
app.command("report")(board_report)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"splice {splice.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    """Run TFLite and ONNX models on ML accelerators, through vendor libraries."""


def _dispatch() -> str | int | None:
    """Runs the command, and gives its exit status."""
    with warnings.catch_warnings():
        warnings.simplefilter("default", splice.VendorWarning)
        warnings.showwarning = lambda message, *_, **__: complain("warning", str(message))
        try:
            app(prog_name="splice")
        except SystemExit as end:
            return end.code
        except splice.Error as error:
            complain("error", str(error))
            return 2
    return 0


def main() -> None:
    with streams.guarded() as output:
        status = _dispatch()
        output.flush()
        if output.failure is not None:
            status = 2
            # A reader such as `head` closed the pipe on purpose.
            if output.failure.errno != errno.EPIPE:
                complain("error", f"cannot write to standard output: {output.failure.strerror}")
    sys.exit(status)
