"""The options that several commands share."""

import functools
import inspect
import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

import splice
from splice.cli.pictures import PixelScaling
from splice.planning.hosting import DEFAULT_TIMEOUT, Hosting

ModelPath = Annotated[
    Path, typer.Argument(metavar="MODEL", help="A .tflite, .litertlm, .onnx or .splice file.")
]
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
InputShapes = Annotated[
    list[str] | None,
    typer.Option("--input-shape", metavar="NAME=4,96,96,3", help="Give an input another shape."),
]
Signature = Annotated[
    str | None, typer.Option(metavar="KEY", help="The signature to run. Default: the first graph.")
]
CustomOps = Annotated[
    list[Path] | None,
    typer.Option("--custom-ops", metavar="LIBRARY", help="A shared library of custom operators."),
]
MaxPartitionOps = Annotated[
    int | None, typer.Option(min=1, metavar="N", help="The most operators in one partition.")
]
Placement = Annotated[
    str | None,
    typer.Option(
        metavar="cost|preference", help="How to place. Default: by cost, unless vendors are named."
    ),
]
Tune = Annotated[
    bool, typer.Option("--tune", help="Place by times that are measured here, and then cached.")
]
Precision = Annotated[
    str | None,
    typer.Option(
        metavar="float16,bfloat16", help="Let vendors that are not named compute in these types."
    ),
]
Pins = Annotated[
    list[str] | None,
    typer.Option(
        "--pin", metavar="OPS=VENDOR", help="Give operators, such as 3 or 0,4-9, a vendor."
    ),
]
MaxPartitions = Annotated[
    int | None, typer.Option(min=1, metavar="N", help="The most partitions in the plan.")
]
Isolate = Annotated[
    bool, typer.Option("--isolate", help="Run each vendor in a process of its own.")
]
IsolateOnly = Annotated[
    str | None,
    typer.Option(metavar="A,B", help="Isolate, or launch, only these vendors."),
]
Launcher = Annotated[
    str | None,
    typer.Option(
        metavar="COMMAND",
        help="Run vendors in the splice-host that this starts, as in 'ssh board'.",
    ),
]
Timeout = Annotated[
    float | None,
    typer.Option(
        metavar="SECONDS",
        help=f"When a call to another process counts as hung. Default: {DEFAULT_TIMEOUT:g}.",
    ),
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
InPlace = Annotated[
    bool,
    typer.Option(
        "--in-place", help="Bind each output to the input of its name, as for a KV cache."
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Print the report as JSON.")]


def names(listed: str) -> list[str]:
    return re.findall(r"[^,\s]+", listed)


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


def shape_lists(settings: list[str] | None) -> dict[str, list[list[int]]]:
    """Every shape that is given for each input, in order."""
    shapes: dict[str, list[list[int]]] = {}
    for setting in settings or ():
        match = re.fullmatch(r"(.+)=[\[(]?([\d,x ]*)[\])]?", setting)
        if match is None:
            raise splice.InputError(f"--input-shape {setting}: expected NAME=4,96,96,3")
        shapes.setdefault(match[1], []).append([int(n) for n in re.findall(r"\d+", match[2])])
    return shapes


def _pins(settings: list[str] | None) -> dict[int | range, str]:
    pins: dict[int | range, str] = {}
    for setting in settings or ():
        operators, _, vendor = setting.partition("=")
        for part in operators.split(","):
            match = re.fullmatch(r" *(\d{1,9})(?:-(\d{1,9}))? *", part)
            span = match and range(int(match[1]), int(match[2] or match[1]) + 1)
            if not (span and vendor):
                raise splice.InputError(
                    f"--pin {setting}: expected operators and a vendor, as in 3=cpu or 0,4-9=cpu"
                )
            pins.pop(span, None)  # A later pin overrides an earlier one, so move it to the end.
            pins[span] = vendor
    return pins


@dataclass(frozen=True)
class Loading:
    """The options that say how to load a model. A command lists them with `with_loading`."""

    vendors: Vendors = None
    strict: Strict = False
    threads: Threads = None
    library_dirs: LibraryDirs = None
    settings: Options = None
    input_shapes: InputShapes = None
    signature: Signature = None
    custom_ops: CustomOps = None
    max_partition_ops: MaxPartitionOps = None
    isolate: Isolate = False
    isolate_only: IsolateOnly = None
    launcher: Launcher = None
    timeout: Timeout = None
    placement: Placement = None
    tune: Tune = False
    precision: Precision = None
    pins: Pins = None
    max_partitions: MaxPartitions = None

    @property
    def vendor_options(self) -> dict[str, dict[str, str]]:
        return vendor_options(self.settings)

    @property
    def shapes(self) -> dict[str, list[int]]:
        return {name: shapes[-1] for name, shapes in shape_lists(self.input_shapes).items()}

    @property
    def hosting(self) -> Hosting:
        isolate = self.isolate if self.isolate_only is None else names(self.isolate_only)
        return Hosting(isolate, self.launcher, self.timeout)

    @property
    def arguments(self) -> dict[str, Any]:
        """For `splice.load`."""
        return {
            "vendors": None if self.vendors is None else names(self.vendors),
            "strict": self.strict,
            "threads": self.threads,
            "library_dirs": self.library_dirs or (),
            "options": self.vendor_options,
            "input_shapes": self.shapes,
            "signature": self.signature,
            "custom_op_libraries": self.custom_ops or (),
            "placement": self.placement,
            "tune": self.tune,
            "precision": names(self.precision or ""),
            "pin": _pins(self.pins),
            "max_partitions": self.max_partitions,
            "max_partition_ops": self.max_partition_ops,
            "isolate": self.hosting.isolate,
            "launcher": self.launcher,
            "timeout": self.timeout,
        }

    def load(self, model: Path | bytes, pin: dict[int, str] | None = None) -> splice.Model:
        arguments = self.arguments
        arguments["pin"] = pin or arguments["pin"]
        return splice.load(model, **arguments)


def with_loading(command: Callable[..., None]) -> Callable[..., None]:
    """Replaces the command's parameter `loading` with one typer option for each field of `Loading`.

    If the command has a parameter with the same name as a field, it handles that option itself.
    """
    own = [p for p in inspect.signature(command).parameters.values() if p.name != "loading"]
    shared = dict(inspect.signature(Loading).parameters)
    for parameter in own:
        shared.pop(parameter.name, None)

    @functools.wraps(command)
    def expanded(**arguments: Any) -> None:
        loading = Loading(**{name: arguments.pop(name) for name in shared})
        command(loading=loading, **arguments)

    parameters = [*own, *shared.values()]
    expanded.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    expanded.__dict__["__signature__"] = inspect.Signature(parameters)
    return expanded
