"""The options that several commands share."""

from collections import defaultdict
from pathlib import Path
from typing import Annotated

import typer

import splice
from splice.cli.pictures import PixelScaling

ModelPath = Annotated[Path, typer.Argument(metavar="MODEL", help="A .tflite file.")]
Vendors = Annotated[
    str | None,
    typer.Option(metavar="A,B", help="Vendors in order of preference. Default: every real device."),
]
Strict = Annotated[
    bool,
    typer.Option("--strict", help="Fail rather than fall back to a vendor that is not listed."),
]
Threads = Annotated[
    int | None, typer.Option(min=1, metavar="N", help="The most threads for each vendor.")
]
LibraryDirs = Annotated[
    list[Path] | None,
    typer.Option("--library-dir", metavar="DIR", help="Look here first for vendor libraries."),
]
Options = Annotated[
    list[str] | None,
    typer.Option("--option", metavar="VENDOR.KEY=VALUE", help="Set a vendor's option."),
]
Inputs = Annotated[
    list[str] | None,
    typer.Option(
        "--input",
        "-i",
        metavar="[NAME=]FILE",
        help="An array file or a picture. Repeat for each input.",
    ),
]
Pixels = Annotated[
    PixelScaling, typer.Option(help="The range that the model wants a picture's pixels in.")
]
Json = Annotated[bool, typer.Option("--json", help="Print the report as JSON.")]


def vendor_options(settings: list[str] | None) -> dict[str, dict[str, str]]:
    options: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for setting in settings or ():
        name, equals, value = setting.partition("=")
        vendor, _, key = name.partition(".")
        if not (vendor and key and equals):
            raise splice.InputError(
                f"--option {setting}: expected VENDOR.KEY=VALUE, as in cpu.isa=neon"
            )
        options[vendor][key] = value
    return dict(options)


def load_model(
    model: Path | bytes,
    vendors: str | None,
    strict: bool,
    threads: int | None,
    library_dirs: list[Path] | None,
    options: list[str] | None,
) -> splice.Model:
    names = (
        None if vendors is None else [name.strip() for name in vendors.split(",") if name.strip()]
    )
    return splice.load(
        model,
        names,
        strict=strict,
        threads=threads,
        library_dirs=library_dirs or (),
        options=vendor_options(options),
    )
