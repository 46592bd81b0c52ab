"""Normalisations."""

import numpy as np

from splice.errors import UnsupportedError
from splice.importers.onnx import arrays
from splice.importers.onnx.binding import defines
from splice.importers.onnx.nodes import MICROSOFT
from splice.importers.onnx.operators.arithmetic import power, sqrt
from splice.importers.onnx.operators.indexing import gather
from splice.importers.onnx.operators.reduction import lp_norm, reduce
from splice.importers.onnx.values import Value
from splice.ir.operators.spec import require


@defines("BatchNormalization", ignored=("momentum",), limits="Training mode")
def batch_normalization(
    x: Value,
    scale: Value,
    bias: Value,
    mean: Value,
    variance: Value,
    *,
    epsilon: float = 1e-5,
    spatial: int = 1,
    training_mode: int = 0,
) -> Value:
    if training_mode:
        raise UnsupportedError("it is in training mode")
    factor = scale / sqrt(variance + epsilon)
    terms = factor, bias - mean * factor
    factor, offset = (arrays.per_channel(each, x) if spatial else each for each in terms)
    return x * factor + offset


def _inverse_deviation(centred: Value, axes: range, epsilon: float) -> Value:
    return (reduce(centred * centred, "MEAN", axes) + epsilon).elementwise("RSQRT")


@defines("InstanceNormalization")
def instance_normalization(x: Value, scale: Value, bias: Value, *, epsilon: float = 1e-5) -> Value:
    axes = range(2, x.rank)
    centred = x - reduce(x, "MEAN", axes)
    factor = _inverse_deviation(centred, axes, epsilon) * arrays.per_channel(scale, x)
    return centred * factor + arrays.per_channel(bias, x)


@defines("LayerNormalization", ignored=("stash_type",))
def layer_normalization(
    x: Value, scale: Value, bias: Value | None = None, *, axis: int = -1, epsilon: float = 1e-5
) -> list[Value]:
    axes = range(x.axis(axis), x.rank)
    mean = reduce(x, "MEAN", axes)
    centred = x - mean
    inverse = _inverse_deviation(centred, axes, epsilon)
    scaled = centred * inverse * scale
    return [scaled + bias if bias else scaled, mean, inverse]


@defines("RMSNormalization", "SimplifiedLayerNormalization", ignored=("stash_type",))
def rms_normalization(
    x: Value, scale: Value, *, axis: int = -1, epsilon: float = 1e-5
) -> list[Value]:
    inverse = _inverse_deviation(x, range(x.axis(axis), x.rank), epsilon)
    return [x * inverse * scale, inverse]


@defines(f"{MICROSOFT}.SkipLayerNormalization")
def skip_layer_normalization(
    x: Value,
    skip: Value,
    gamma: Value,
    beta: Value | None = None,
    bias: Value | None = None,
    *,
    epsilon: float = 1e-12,
) -> list[Value]:
    total = (x + bias if bias else x) + skip
    return [*layer_normalization(total, gamma, beta, epsilon=epsilon), total]


@defines(f"{MICROSOFT}.SkipSimplifiedLayerNormalization")
def skip_rms_normalization(
    x: Value, skip: Value, gamma: Value, bias: Value | None = None, *, epsilon: float = 1e-12
) -> list[Value | None]:
    total = (x + bias if bias else x) + skip
    result, inverse = rms_normalization(total, gamma, epsilon=epsilon)
    return [result, None, inverse, total]


@defines(f"{MICROSOFT}.EmbedLayerNormalization", ignored=("mask_index_type",))
def embed_layer_normalization(
    ids: Value,
    segment_ids: Value | None = None,
    words: Value | None = None,
    positions: Value | None = None,
    segments: Value | None = None,
    gamma: Value | None = None,
    beta: Value | None = None,
    mask: Value | None = None,
    position_ids: Value | None = None,
    *,
    epsilon: float = 1e-12,
) -> list[Value]:
    require(words and positions and gamma, "it lacks an embedding or its gain")
    assert words and positions and gamma  # noqa: PT018
    context = ids.context
    total = gather(words, ids) + gather(positions, position_ids or context.arange(ids.shape[1]))
    if segment_ids and segments:
        total += gather(segments, segment_ids)
    if mask:
        lengths = reduce(mask.equals(1).astype(np.int32), "SUM", [1], keep=False)
    else:
        lengths = context.full(ids.shape[:1], 0, np.int32)
    return [layer_normalization(total, gamma, beta, epsilon=epsilon)[0], lengths, total]


@defines("LpNormalization")
def lp_normalization(x: Value, *, axis: int = -1, p: int = 2) -> Value:
    norm = lp_norm(x, p, lambda terms: reduce(terms, "SUM", [axis]))
    return x / arrays.where(norm.equals(0), 1, norm)


@defines("LRN")
def local_response_normalization(
    x: Value, *, size: int, alpha: float = 1e-4, beta: float = 0.75, bias: float = 1.0
) -> Value:
    image = arrays.channels_last(x).widened()
    if size % 2:
        terms = {"radius": size // 2, "bias": bias, "alpha": alpha / size, "beta": beta}
        return arrays.channels_first(image.elementwise("LOCAL_RESPONSE_NORMALIZATION", **terms))
    squares = arrays.pad(image * image, [*[(0, 0)] * (x.rank - 1), (size // 2 - 1, size // 2)])
    windows = [squares.along(-1, start, start + x.shape[1]) for start in range(size)]
    total = sum(windows[1:], windows[0])
    return arrays.channels_first(image / power(total * (alpha / size) + bias, x.like(beta)))
