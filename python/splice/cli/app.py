"""The entry point. Exit status: 0 for success, 1 for a failed check, 2 for bad usage or input."""

import importlib
import importlib.util
import sys
import warnings
from typing import Annotated

import typer

import splice
from splice.cli.report import complain

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
_COMMANDS = (
    "demo run inspect bench compare compile doctor conformance new_vendor config disassemble"
)
for name in _COMMANDS.split():
    if importlib.util.find_spec(f"splice.cli.{name}"):
        app.command()(getattr(importlib.import_module(f"splice.cli.{name}"), name))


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
    """Run .tflite models on ML accelerators, through vendor libraries."""


def main() -> None:
    with warnings.catch_warnings():
        warnings.simplefilter("default", splice.VendorWarning)
        warnings.showwarning = lambda message, *_, **__: complain("warning", str(message))
        try:
            app(prog_name="splice")
        except splice.Error as error:
            complain("error", str(error))
            sys.exit(2)
