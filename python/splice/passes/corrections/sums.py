"""Operators whose integer sums can overflow TFLite's accumulator."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from splice.errors import UnsupportedError
from splice.ir.graph import Array, ElementType, Graph, Tensor
from splice.ir.operators.spec import Activation
from splice.ir.weights import stored_values
from splice.passes.corrections.rewrite import (
    Correction,
    Site,
    as_float,
    by_definition,
    centred_range,
    in_float,
    is_quantized,
    quantization,
    reach,
    rewrite,
    scale,
    zero_point,
)

_INT32 = np.iinfo(np.int32)
_MAX_WIDE_SUM = 2**47  # The largest sum that Micro allows in an int16 layer.
_MIN_MULTIPLIER = 2.0**-32  # Micro treats a smaller multiplier as zero.
_MAX_RUNNING_SUM = 2**12  # ADD_N and CUMSUM keep 19 fractional bits in an int32.

# For each layer, the positions of its input and its bias, and its filter's output channel axis.
LAYER_OPERANDS = {
    "CONV_2D": (0, 2, 0),
    "DEPTHWISE_CONV_2D": (0, 2, 3),
    "FULLY_CONNECTED": (0, 2, 0),
    "TRANSPOSE_CONV": (2, 3, 0),
}


def _largest(bias: Tensor | None) -> float:
    if bias is None:
        return 0
    if bias.data is None or not bias.is_constant:
        return math.inf
    return float(np.abs(bias.data.astype(np.float64)).max(initial=0))


def _could_overflow(
    source: Tensor, weights: Tensor, terms: int, bias: Tensor | None = None
) -> bool:
    """Decides from the types alone, so that the weights of most layers need not be read."""
    return terms * reach(source) * reach(weights) + _largest(bias) > _INT32.max


def _product_range(source: Tensor, weights: Tensor, axes: tuple[int, ...]) -> tuple[Array, Array]:
    """The least and greatest sums of products along these axes of the weights, over all inputs."""
    if weights.data is None or not weights.is_constant:
        most = math.prod(weights.shape[axis] for axis in axes) * reach(source) * reach(weights)
        return np.array([-most]), np.array([most])
    centred = stored_values(weights).astype(np.int32) - zero_point(weights)
    positive = np.maximum(centred, 0).sum(axes, np.int64)
    negative = centred.sum(axes, np.int64) - positive
    low, high = centred_range(source)
    return positive * low + negative * high, positive * high + negative * low


def _layer_in_float(site: Site, sum_scales: Array) -> Graph:
    """Runs the layer in float. `sum_scales` is the real value of one unit of the bias, for each
    channel.
    """
    source, position, _ = LAYER_OPERANDS[site.op.kind]
    bias = site.input(position)
    real = as_float(bias)
    if bias.data is not None and bias.is_constant:
        values = (bias.data.ravel() * sum_scales).astype(np.float32)
        real = replace(real, data=values.reshape(bias.shape))
    return in_float(site, (source, 1), {position: real})


def _stated_bias_scales(site: Site, bias: Tensor, implied: Array) -> Array | None:
    """The bias's stated scales, if they differ enough from the `implied` ones to change a result.
    TFLite always uses the implied ones.
    """
    stated = bias.quantization
    if stated is None or stated.scales.size not in (implied.size, bias.size):
        return None
    if not stated.scales.any():
        return None
    if stated.zero_points.any():
        raise UnsupportedError(f"its bias must have zero points of 0, unlike '{bias.name}'")
    # Converters compute the scales in float32, so ignore differences of a few ulp.
    gaps = np.where(np.isclose(stated.scales, implied, 1e-6, 0), 0, stated.scales - implied)
    sizes = bias.data.ravel() if bias.data is not None and bias.is_constant else _INT32.max
    shows = (np.abs(gaps * sizes) > scale(site.outputs[0]) / 2).any()
    return stated.scales.astype(np.float64) if shows else None


def _layer(site: Site) -> Graph | None:
    position, bias_position, channel_axis = LAYER_OPERANDS[site.op.kind]
    source, weights, bias = site.input(position), site.input(1), site.optional(bias_position)
    if not is_quantized(source) or not site.outputs[0].size:
        return None
    sum_scales = scale(source) * quantization(weights).scales.astype(np.float64)
    if bias and (stated := _stated_bias_scales(site, bias, sum_scales)) is not None:
        return _layer_in_float(site, stated)
    terms = weights.size // weights.shape[channel_axis]
    if not _could_overflow(source, weights, terms, bias):
        return None

    axes = tuple(axis for axis in range(len(weights.shape)) if axis != channel_axis)
    low, high = _product_range(source, weights, axes)
    products = max(-low.min(), high.max())
    multipliers = sum_scales / scale(site.outputs[0])
    if _has_wide_sums(site, source, bias):
        most = products + _largest(bias)
        vanishing = multipliers[multipliers < _MIN_MULTIPLIER].max(initial=0)
        return by_definition(site) if most >= _MAX_WIDE_SUM or vanishing * most > 0.5 else None
    if bias is None:
        return by_definition(site) if products > _INT32.max else None
    if bias.data is None or not bias.is_constant:
        return by_definition(site)
    given = bias.data.ravel().astype(np.int64)
    if (given + low >= _INT32.min).all() and (given + high <= _INT32.max).all():
        return None
    if products > _INT32.max // 2:
        return by_definition(site)  # Few inputs come near the limit, so Micro is usually right.

    # Converters give a dead channel a bias at the int32 limit. Clamping the bias usually leaves
    # room for the products: the result saturates either way, or moves by at most half an LSB.
    clamped = np.clip(given, _INT32.min - low, _INT32.max - high)
    nearest_zero = np.minimum(np.abs(clamped + low), np.abs(clamped + high))
    saturated = nearest_zero * multipliers > reach(site.outputs[0])
    if not (saturated | (np.abs(clamped - given) * multipliers <= 0.5)).all():
        return _layer_in_float(site, sum_scales)
    data = clamped.astype(np.int32).reshape(bias.shape)
    return rewrite(site, {bias_position: replace(bias, data=data)})


def _has_wide_sums(site: Site, source: Tensor, bias: Tensor | None) -> bool:
    named = 0 if site.op.kind == "TRANSPOSE_CONV" else site.op.attributes.get("quantized_bias_type")
    return source.type is ElementType.INT16 and (bias.type if bias else named) != ElementType.INT32


def _batch_matmul(site: Site) -> Graph | None:
    left, right, result = site.input(0), site.input(1), site.outputs[0]
    if result.type is ElementType.INT32:
        if any(
            quantization(each).zero_points.any() for each in (left, right) if is_quantized(each)
        ):
            raise UnsupportedError("with an int32 output, its inputs' zero points must be 0")
        return None
    axis = -1 if site.op.attributes["adj_y"] else -2
    if not is_quantized(left) or not _could_overflow(left, right, right.shape[axis]):
        return None
    low, high = _product_range(left, right, (axis,))
    most = max(-low.min(initial=0), high.max(initial=0))
    limit = _MAX_WIDE_SUM if left.type is ElementType.INT16 else _INT32.max
    return by_definition(site) if most > limit else None


def _svdf(site: Site) -> Graph | None:
    """Micro also lets the state wrap if it has a zero point, and applies no activation."""
    source, features, times, state = map(site.input, (0, 1, 2, 4))
    if not is_quantized(source):
        return None
    activation, rank = (site.op.attributes[name] for name in ("fused_activation_function", "rank"))
    assert isinstance(rank, int)
    is_implied = activation == Activation.RELU and centred_range(site.outputs[0])[0] == 0
    is_wrong = (
        (activation and not is_implied)
        or zero_point(state)
        or _could_overflow(source, features, features.shape[1])
        or _could_overflow(state, times, rank * times.shape[1], site.optional(3))
    )
    return by_definition(site) if is_wrong else None


def _lstm(site: Site) -> Graph | None:
    """LiteRT also clips a projection's input and its result around the wrong zero points."""
    source, hidden, projection = site.input(0), site.input(18), site.optional(16)
    if not is_quantized(source):
        return None
    products = [(source, 1 + gate, 12 + gate) for gate in range(4)]
    products += [(hidden, 5 + gate, 12 + gate) for gate in range(4)]
    if projection and site.intermediates and is_quantized(unprojected := site.intermediates[-1]):
        if zero_point(unprojected) or (site.op.attributes["proj_clip"] and zero_point(hidden)):
            return by_definition(site)
        products.append((unprojected, 16, 17))
    for vector, position, bias in products:
        weights = site.optional(position)
        if weights and _could_overflow(vector, weights, weights.shape[-1], site.optional(bias)):
            return by_definition(site)
    return None


def _running_sum(site: Site) -> Graph | None:
    """Micro starts ADD_N and CUMSUM from a stored zero, and not from a real one."""
    source, is_list = site.input(0), site.op.kind == "ADD_N"
    if not is_quantized(source):
        return None
    terms = len(site.inputs) if is_list else max(source.shape, default=1)
    if zero_point(source) == 0 and terms * reach(source) < _MAX_RUNNING_SUM:
        return None
    return in_float(site, range(len(site.inputs)) if is_list else (0,))


def _reduction(site: Site) -> Graph | None:
    source, result = site.input(0), site.outputs[0]
    if not is_quantized(source):
        return None
    # TFLite rounds a product after each factor, and stores 0 for an empty sum.
    if site.op.kind == "REDUCE_PROD" or (not source.size and zero_point(result)):
        return in_float(site)
    overflows = source.size // max(result.size, 1) * reach(source) > _INT32.max
    return by_definition(site) if overflows else None


CORRECTIONS: Mapping[str, Correction] = {
    **dict.fromkeys(LAYER_OPERANDS, _layer),
    "BATCH_MATMUL": _batch_matmul,
    "SVDF": _svdf,
    **dict.fromkeys(("LSTM", "UNIDIRECTIONAL_SEQUENCE_LSTM"), _lstm),
    **dict.fromkeys(("ADD_N", "CUMSUM"), _running_sum),
    **dict.fromkeys(("MEAN", "SUM", "REDUCE_PROD"), _reduction),
}
