"""Pictures as model inputs. A model does not say how its pixels were scaled, so we say what we
did.
"""

import enum
from pathlib import Path

import numpy as np

from splice.cli.quantize import quantize
from splice.errors import InputError
from splice.graph.ir import Array
from splice.planning.plan import TensorInfo

_MODES = {1: "L", 3: "RGB", 4: "RGBA"}
_MODE_NAMES = {"L": "grey"}


class PixelScaling(str, enum.Enum):
    AUTO = "auto"
    SYMMETRIC = "-1..1"
    UNIT = "0..1"
    WHOLE = "0..255"
    BYTES = "bytes"


def read_picture(path: Path, port: TensorInfo, scaling: PixelScaling) -> tuple[Array, list[str]]:
    pixels, steps = _decode(path, port)
    array, scaled = _scale(pixels, port, scaling)
    return array, steps + scaled


def _geometry(port: TensorInfo) -> tuple[int, int, int, bool]:
    """Height, width and channels, and whether the channels come first."""
    shape = port.shape[1:] if len(port.shape) > 2 and port.shape[0] == 1 else port.shape
    if len(shape) == 2 and min(shape) > 1:
        return shape[0], shape[1], 1, False
    if len(shape) == 3 and shape[2] in _MODES and min(shape) > 0:
        return shape[0], shape[1], shape[2], False
    if len(shape) == 3 and shape[0] in _MODES and min(shape) > 0:
        return shape[1], shape[2], shape[0], True
    raise InputError(f"input '{port.name}' is {port}, which is not the shape of one picture")


def _decode(path: Path, port: TensorInfo) -> tuple[Array, list[str]]:
    try:
        from PIL import Image, UnidentifiedImageError
    except ImportError:
        raise InputError(
            f"{path} is not a NumPy file, and pictures need Pillow: pip install pillow"
        ) from None
    try:
        with Image.open(path) as stored:
            height, width, channels, channels_first = _geometry(port)
            mode, steps = _MODES[channels], []
            picture = stored.convert(mode)
            if stored.mode != mode:
                steps.append(
                    f"converted {_MODE_NAMES.get(stored.mode, stored.mode)} to "
                    f"{_MODE_NAMES.get(mode, mode)}"
                )
    except UnidentifiedImageError:
        raise InputError(f"{path} is not a .npy file, an .npz file or a picture") from None
    except (OSError, ValueError, Image.DecompressionBombError) as cause:
        raise InputError(f"cannot read the picture {path}: {cause}") from None
    if picture.size != (width, height):
        steps.append(
            f"resized {picture.width}x{picture.height} to {width}x{height}, bilinear, without "
            "cropping"
        )
        picture = picture.resize((width, height), Image.Resampling.BILINEAR)
    pixels = np.asarray(picture).reshape(height, width, channels)
    if channels_first:
        steps.append("moved the channels first")
        pixels = pixels.transpose(2, 0, 1)
    return pixels.reshape(port.shape), steps


def _scale(pixels: Array, port: TensorInfo, scaling: PixelScaling) -> tuple[Array, list[str]]:
    if scaling is PixelScaling.BYTES:
        if port.dtype.itemsize != 1:
            raise InputError(
                f"--pixels bytes needs an 8-bit input, and '{port.name}' is {port.dtype}"
            )
        return pixels.view(port.dtype), [f"took each pixel's byte as {port.dtype}, unchanged"]
    if scaling is PixelScaling.AUTO and port.dtype in (np.int8, np.uint8):
        # The quantisation of an 8-bit picture input nearly always spans the pixels' range.
        low = np.iinfo(port.dtype).min
        step = f"mapped pixels 0..255 to {port.dtype} {low}..{low + 255}"
        if port.scale is not None:
            least, most = (
                (value - (port.zero_point or 0)) * port.scale for value in (low, low + 255)
            )
            step += (
                f", which with scale {port.scale:.6g} and zero point {port.zero_point} is "
                f"{least:.3g}..{most:.3g}"
            )
        return (pixels.astype(np.int16) + low).astype(port.dtype), [step]

    is_real = port.dtype.kind == "f" or port.scale is not None
    note = " (a guess; choose with --pixels)" if scaling is PixelScaling.AUTO else ""
    if scaling is PixelScaling.AUTO:
        scaling = PixelScaling.SYMMETRIC if is_real else PixelScaling.WHOLE
    if not is_real and (scaling is not PixelScaling.WHOLE or not np.can_cast(np.uint8, port.dtype)):
        raise InputError(
            f"input '{port.name}' is plain {port.dtype}, which cannot hold {scaling.value}"
        )
    first, last = map(float, scaling.value.split(".."))
    real, steps = (
        pixels * ((last - first) / 255) + first,
        [f"scaled pixels to {scaling.value}{note}"],
    )
    if port.scale is None:
        return real.astype(port.dtype), steps
    array, step = quantize(real, port)
    return array, [*steps, step]
