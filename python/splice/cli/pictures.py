"""Pictures as model inputs. A model does not record its pixel scaling, so Splice prints the scaling
that it used.
"""

import enum
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from splice.cli.quantize import quantize
from splice.errors import InputError
from splice.ir.graph import Array
from splice.planning.plan import TensorInfo

if TYPE_CHECKING:
    from PIL import Image

_MODES = {1: "L", 3: "RGB", 4: "RGBA"}
_MODE_NAMES = {"L": "grey", "P": "palette"}


class PixelScaling(str, enum.Enum):
    AUTO = "auto"
    SYMMETRIC = "-1..1"
    UNIT = "0..1"
    WHOLE = "0..255"
    BYTES = "bytes"


def read_picture(
    path: Path, port: TensorInfo, scaling: PixelScaling
) -> tuple[Array, list[str], tuple[int, int]]:
    """Gives the input, the steps that made it, and the upright picture's width and height."""
    steps: list[str] = []
    picture = _decode(path, port, steps)
    array, scaled = _scale(_resize(picture, port, steps), port, scaling)
    return array, steps + scaled, picture.size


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


def _upright_8_bit(picture: "Image.Image", mode: str, steps: list[str]) -> "Image.Image":
    from PIL import ExifTags, Image, ImageOps

    if picture.getexif().get(ExifTags.Base.Orientation, 1) != 1:
        picture = ImageOps.exif_transpose(picture) or picture
        steps.append("turned it upright, as its EXIF data says")
    if picture.mode.startswith("I;16") or (
        picture.mode == "I" and picture.format in ("PNG", "PPM")
    ):
        picture = Image.fromarray(np.round(np.asarray(picture) / 257).astype(np.uint8))
        steps.append("reduced 16 bits to 8")
    if picture.mode in ("I", "F"):
        raise ValueError("its pixels are 32-bit, and their range is unknown; save it as .npy")
    if picture.has_transparency_data and mode != "RGBA":
        layer = picture.convert("RGBA")
        if np.asarray(layer)[..., 3].min() < 255:
            picture = Image.alpha_composite(Image.new("RGBA", layer.size, "white"), layer)
            steps.append("put its transparent parts on white")
        else:
            picture = layer
    if picture.mode != mode:
        steps.append(
            f"converted {_MODE_NAMES.get(picture.mode, picture.mode)} to "
            f"{_MODE_NAMES.get(mode, mode)}"
        )
    return picture.convert(mode)


def _decode(path: Path, port: TensorInfo, steps: list[str]) -> "Image.Image":
    try:
        from PIL import Image, UnidentifiedImageError
    except ImportError:
        raise InputError(f"reading {path} as a picture needs Pillow: pip install pillow") from None
    try:
        with Image.open(path) as stored:
            _, _, channels, _ = _geometry(port)
            return _upright_8_bit(stored, _MODES[channels], steps)
    except UnidentifiedImageError:
        raise InputError(
            f"{path} is not a NumPy file or a picture; name text .txt or .csv, and raw bytes "
            ".bin or .raw"
        ) from None
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as cause:
        raise InputError(f"cannot read the picture {path}: {cause}") from None


def _resize(picture: "Image.Image", port: TensorInfo, steps: list[str]) -> Array:
    from PIL import Image

    height, width, channels, channels_first = _geometry(port)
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
    return pixels.reshape(port.shape)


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
