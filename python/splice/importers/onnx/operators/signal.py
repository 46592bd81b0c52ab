"""Fourier transforms, as products with the matrix of the transform. They take any length."""

import numpy as np

from splice.errors import UnsupportedError
from splice.importers.onnx import arrays
from splice.importers.onnx.binding import defines
from splice.importers.onnx.operators.convolution import conv
from splice.importers.onnx.values import Context, Value
from splice.ir.graph import Array
from splice.ir.operators.spec import require

_MAX_LENGTH = 4096  # The matrix grows with the square of the length.
_LIMITS = f"A length over {_MAX_LENGTH:,}"


def _matrix(length: int, parts: int, onesided: int, inverse: int = 0) -> Array:
    """Its axes are the frequency, the result's part, the sample and the sample's part."""
    require(length > 0 and parts in (1, 2), "it needs a length, and real or complex samples")
    if length > _MAX_LENGTH:
        raise UnsupportedError(f"its length is {length:,}, and the limit is {_MAX_LENGTH:,}")
    frequencies = np.arange(length // 2 + 1 if onesided else length)
    angles = np.arange(length) * (2 * np.pi / length) * (1 if inverse else -1)
    turns = np.outer(frequencies, np.arange(length)) % length
    cosines, sines = (f(angles).astype(np.float32)[turns] for f in (np.cos, np.sin))
    matrix = np.stack([np.stack([cosines, -sines], -1), np.stack([sines, cosines], -1)], 1)
    return np.ascontiguousarray(matrix[..., :parts] / (length if inverse else 1))


@defines("DFT", limits=f"{_LIMITS}, and a one-sided inverse")
def dft(
    x: Value,
    length: int | None = None,
    axis: int | None = None,
    *,
    inverse: int = 0,
    onesided: int = 0,
    context: Context,
) -> Value:
    if inverse and onesided:
        raise UnsupportedError("it is a one-sided inverse")
    axis = x.axis((1 if context.opset < 20 else -2) if axis is None else axis)
    rows = x.moveaxis(axis, -2)
    *batch, given, parts = rows.shape
    matrix = _matrix(given if length is None else length, parts, onesided, inverse)[:, :, :given]
    rows = rows.along(-2, 0, matrix.shape[2]).reshape((*batch, -1))
    result = arrays.dense(rows, context.constant(matrix.reshape(2 * len(matrix), -1)))
    return result.reshape((*batch, -1, 2)).moveaxis(-2, axis)


@defines("STFT", limits=_LIMITS)
def stft(
    signal: Value,
    step: int,
    window: Value | None = None,
    length: int | None = None,
    *,
    onesided: int = 1,
) -> Value:
    signal = signal.unsqueeze(2) if signal.rank == 2 else signal
    matrix = _matrix(length or (window.size if window else 0), signal.shape[2], onesided)
    filters = signal.context.constant(matrix.reshape(-1, *matrix.shape[2:]))
    if window:
        filters *= window.unsqueeze(1)
    frames = conv(arrays.channels_first(signal), arrays.channels_first(filters), strides=(step,))
    return arrays.channels_last(frames).reshape((signal.shape[0], -1, len(matrix), 2))
