"""Input files for a model: arrays and pictures."""

import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from splice.arrays import arrange, complete, conform
from splice.cli.pictures import PixelScaling, read_picture
from splice.cli.quantize import quantize
from splice.errors import InputError
from splice.graph.ir import Array
from splice.planning.plan import TensorInfo


@dataclass(frozen=True)
class Input:
    """A value for one input, where it came from, and all that was done to it."""

    array: Array
    source: str
    steps: tuple[str, ...]


def random_input(port: TensorInfo, generator: np.random.Generator) -> Array:
    """Quantised inputs span their type. Other integers are 0 or 1, which are valid as indices."""
    if port.dtype.kind in "fc":
        return np.asarray(generator.uniform(-1, 1, port.shape)).astype(port.dtype)
    if port.scale is None and port.dtype != np.uint8:
        return np.asarray(generator.integers(0, 2, port.shape)).astype(port.dtype)
    limits = np.iinfo(port.dtype)
    return np.asarray(
        generator.integers(limits.min, limits.max, port.shape, port.dtype, endpoint=True)
    )


def read_inputs(
    ports: Sequence[TensorInfo], arguments: Sequence[str], pixels: PixelScaling
) -> list[Input]:
    """Each argument is FILE or NAME=FILE. An `.npz` file may hold several inputs."""
    positional: list[tuple[Array | Path, str]] = []
    named: dict[str, tuple[Array | Path, str]] = {}
    names = [port.name for port in ports]
    for argument in arguments:
        name = next((n for n in names if argument.startswith(f"{n}=")), None)
        path = Path(argument if name is None else argument[len(name) + 1 :])
        contents = _read(path)
        if name is not None and len(contents) != 1:
            raise InputError(f"{path} holds {len(contents)} arrays, and '{name}' takes one")
        for key, value in contents.items():
            entry = value, f"{path}[{key}]" if key else str(path)
            port = name or (key if key in names else None)
            if port is None and len(contents) > 1 and not key.startswith("arr_"):
                raise InputError(
                    f"{path} holds '{key}', and the model's inputs are: {', '.join(names)}"
                )
            if port is None:
                positional.append(entry)
            elif named.setdefault(port, entry) is not entry:
                raise InputError(f"input '{port}' was given twice")
    given = complete(ports, arrange(ports, positional, named))
    return [
        _fit(port, value, source, pixels)
        for port, (value, source) in zip(ports, given, strict=True)
    ]


def _read(path: Path) -> dict[str, Array | Path]:
    """A file's arrays by name. Anything that is not NumPy's is left to be opened as a picture."""
    try:
        with path.open("rb") as file:
            magic = file.read(6)
            file.seek(0)
            if magic == b"\x93NUMPY":
                return {"": np.load(file)}
            if magic.startswith(b"PK"):
                with np.load(file) as archive:
                    return dict(archive)
    except OSError as cause:
        raise InputError(f"cannot read {path}: {cause.strerror or cause}") from None
    except (ValueError, EOFError, zipfile.BadZipFile) as cause:
        raise InputError(f"{path} is not a usable NumPy file: {cause}") from None
    return {"": path}


def _fit(port: TensorInfo, value: Array | Path, source: str, pixels: PixelScaling) -> Input:
    array, steps = (
        read_picture(value, port, pixels) if isinstance(value, Path) else _fit_array(port, value)
    )
    try:
        return Input(conform(port, array), source, tuple(steps))
    except InputError as cause:
        raise InputError(f"{source}: {cause}") from None


def _fit_array(port: TensorInfo, array: Array) -> tuple[Array, list[str]]:
    array, steps = np.asarray(array), []
    if (1, *array.shape) == port.shape:
        array = array[None]
        steps.append("added a batch axis")
    if array.shape != port.shape or array.dtype.newbyteorder("=") == port.dtype:
        return array, steps
    if array.dtype.kind == "f" and port.scale is not None:
        array, step = quantize(array, port)
        return array, [*steps, step]
    to_float = port.dtype.kind == "f" and array.dtype.kind in "fiu"
    fits = port.scale is None and port.dtype.kind in "iu" and array.dtype.kind in "iu"
    if to_float or (fits and np.array_equal(array.astype(port.dtype), array)):
        steps.append(f"converted {array.dtype.name} to {port.dtype}")
        array = array.astype(port.dtype)
    return array, steps
