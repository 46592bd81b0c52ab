"""Input files for a model: NumPy arrays, raw bytes, text and pictures."""

import io
import math
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from tokenize import TokenError

import numpy as np

from splice.cli.pictures import PixelScaling, read_picture
from splice.cli.quantize import quantize
from splice.cli.tables import read_table
from splice.cli.text import read_bytes
from splice.errors import InputError
from splice.ir.graph import Array
from splice.planning.plan import Plan, TensorInfo
from splice.runtime.arrays import arrange, complete, conform, fits, random_input
from splice.runtime.names import Indices, port_indices

__all__ = ["Input", "given_or_random", "random_input", "read_inputs"]

_TEXT_SUFFIXES = (".txt", ".csv", ".tsv")
_RAW_SUFFIXES = (".bin", ".raw")


@dataclass(frozen=True)
class Input:
    """A value for one input, where it came from, and each conversion that was applied to it."""

    array: Array
    source: str
    steps: tuple[str, ...]
    picture_size: tuple[int, int] | None = None  # The width and height, before resizing.


def given_or_random(plan: Plan, given: Sequence[str] | None, pixels: PixelScaling) -> list[Array]:
    """Returns the given inputs, or random ones. Their shapes must match `plan` exactly, even on
    dynamic axes, because the command reports on that plan.
    """
    ports = plan.inputs
    if not given:
        return [_random(ports, index) for index in range(len(ports))]
    inputs = read_inputs(ports, given, pixels, plan.signature_inputs)
    for port, each in zip(ports, inputs, strict=True):
        if each.array.shape != port.shape:
            shape = ",".join(map(str, each.array.shape))
            raise InputError(
                f"{each.source} has the shape {each.array.shape}, and the model was planned for "
                f"{port.shape}; give --input-shape {port.name}={shape}"
            )
    return [each.array for each in inputs]


def _random(ports: Sequence[TensorInfo], index: int) -> Array:
    return random_input(ports[index], np.random.default_rng(index))


def read_inputs(
    ports: Sequence[TensorInfo],
    arguments: Sequence[str],
    pixels: PixelScaling,
    in_signature: Indices | None = None,
    others_random: bool = False,
) -> list[Input]:
    """Each argument is FILE or NAME=FILE. An `.npz` file may hold several inputs."""
    positional: list[tuple[Array | Path, str]] = []
    named: dict[str, tuple[Array | Path, str]] = {}
    names = port_indices(ports, in_signature or {})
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
    found = arrange(ports, names, positional, named)
    if others_random:
        missing = (index for index in range(len(ports)) if index not in found)
        found |= {index: (_random(ports, index), "random values") for index in missing}
    given = complete(ports, found)
    return [
        _fit(port, value, source, pixels)
        for port, (value, source) in zip(ports, given, strict=True)
    ]


def _read(path: Path) -> dict[str, Array | Path]:
    """Returns a NumPy file's arrays by name. Any other file is returned as its path, to be parsed
    once its input is known.
    """
    data = read_bytes(path)
    try:
        if data.startswith(b"\x93NUMPY"):
            return {"": np.load(io.BytesIO(data))}
        if data.startswith(b"PK\x03\x04") and path.suffix.lower() not in _RAW_SUFFIXES:
            with np.load(io.BytesIO(data)) as archive:
                arrays = dict(archive)
            if not all(isinstance(array, np.ndarray) for array in arrays.values()):
                raise ValueError("it is a zip archive of other things; save a spreadsheet as CSV")
            return arrays
    except (
        ValueError,
        EOFError,
        MemoryError,
        SyntaxError,
        TokenError,
        zipfile.BadZipFile,
        zlib.error,
    ) as cause:
        raise InputError(f"{path} is not a usable NumPy file: {cause}") from None
    return {"": path}


def _fit(port: TensorInfo, value: Array | Path, source: str, pixels: PixelScaling) -> Input:
    picture_size = None
    if not isinstance(value, Path):
        array, steps = _fit_array(port, value)
    elif value.suffix.lower() in _TEXT_SUFFIXES:
        array, steps = _fit_text(port, value)
    elif value.suffix.lower() in _RAW_SUFFIXES:
        array, steps = _fit_raw(port, value)
    else:
        array, steps, picture_size = read_picture(value, port, pixels)
    try:
        return Input(conform(port, array), source, tuple(steps), picture_size)
    except InputError as cause:
        raise InputError(f"{source}: {cause}") from None


def _fit_raw(port: TensorInfo, path: Path) -> tuple[Array, list[str]]:
    data, count = read_bytes(path), math.prod(port.shape)
    if len(data) != count * port.dtype.itemsize:
        width = len(data) / (count or 1)
        hint = (
            f"; it may hold {width:.0f}-byte elements, which a .npy file would say"
            if width in (1, 2, 4, 8)
            else ""
        )
        raise InputError(
            f"{path} holds {len(data)} bytes, and {port} needs {count * port.dtype.itemsize}{hint}"
        )
    return np.frombuffer(data, port.dtype).reshape(port.shape), [
        f"read as raw little-endian {port.dtype}"
    ]


def _fit_text(port: TensorInfo, path: Path) -> tuple[Array, list[str]]:
    array, notes = read_table(path, port.shape)
    if port.dtype.kind in "fc":
        return array.astype(port.dtype), notes
    is_whole = np.array_equal(array, np.round(array))
    if port.scale is not None and not is_whole:
        stored, step = quantize(array, port)
        return stored, [*notes, step]
    if (
        port.scale is not None
        and array.dtype.kind == "f"
        and (port.scale, port.zero_point) != (1, 0)
    ):
        raise InputError(
            f"{path} holds whole numbers written as decimals, which for the quantised input "
            f"'{port.name}' "
            "could be stored values or real ones; write stored values as integers, or save "
            "real ones as .npy"
        )
    with np.errstate(invalid="ignore"):
        stored = array.astype(port.dtype)
    if (wrong := array[stored != array]).size:
        raise InputError(
            f"{path} holds {wrong[0]}, which input '{port.name}' cannot, as {port.dtype}"
        )
    return stored, notes if port.scale is None else [
        *notes,
        f"took the integers as stored {port.dtype} values",
    ]


def _fit_array(port: TensorInfo, array: Array) -> tuple[Array, list[str]]:
    array, steps = np.asarray(array), []
    if fits(port, (1, *array.shape)):
        array = array[None]
        steps.append("added a batch axis")
    if not fits(port, array.shape) or array.dtype.newbyteorder("=") == port.dtype:
        return array, steps
    if array.dtype.kind == "f" and port.scale is not None:
        array, step = quantize(array, port)
        return array, [*steps, step]
    to_float = port.dtype.kind == "f" and array.dtype.kind in "fiu"
    to_integer = port.scale is None and port.dtype.kind in "iu" and array.dtype.kind in "iu"
    if to_float or (to_integer and np.array_equal(array.astype(port.dtype), array)):
        steps.append(f"converted {array.dtype.name} to {port.dtype}")
        array = array.astype(port.dtype)
    return array, steps
