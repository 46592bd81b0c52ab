"""The attention operators that ONNX Runtime's optimiser writes."""

import math

import numpy as np

from splice.errors import UnsupportedError
from splice.importers.onnx import arrays
from splice.importers.onnx.binding import Ints, defines
from splice.importers.onnx.nodes import MICROSOFT
from splice.importers.onnx.operators.arithmetic import tanh
from splice.importers.onnx.operators.indexing import gather
from splice.importers.onnx.operators.quantized_weights import dynamic_mat_mul
from splice.importers.onnx.values import Value
from splice.ir.operators.spec import require

_LOWEST = float(np.finfo(np.float32).min)


def _heads(x: Value, count: int) -> Value:
    """From (batch, position, feature) to (batch, head, position, feature)."""
    return x.reshape((*x.shape[:2], count, x.shape[2] // count)).moveaxis(1, 2)


def _merged(x: Value) -> Value:
    return x.moveaxis(1, 2).reshape((x.shape[0], x.shape[2], x.shape[1] * x.shape[3]))


def _penalty(is_allowed: Value, penalty: float = _LOWEST) -> Value:
    return arrays.where(is_allowed, is_allowed.context.constant(0, np.float32), penalty)


def _attend(
    q: Value, k: Value, v: Value, scale: float, masks: list[Value], softcap: float = 0
) -> Value:
    """There may be several heads of queries for each head of keys and values."""
    batch, heads, count, depth = q.shape

    def shared(x: Value) -> Value:
        groups = (batch, x.shape[1], heads // x.shape[1], *x.shape[2:])
        return x.unsqueeze(2).broadcast_to(groups).reshape((batch, heads, *x.shape[2:]))

    scores = arrays.matmul(q, shared(k).moveaxis(2, 3)) * (scale or 1 / math.sqrt(depth))
    if softcap:
        scores = tanh(scores / softcap) * softcap
    if masks:
        scores += sum(masks[1:], masks[0])
    require(scores.shape == (batch, heads, count, k.shape[2]), "a mask does not fit its scores")
    return _merged(arrays.matmul(scores.apply("SOFTMAX", beta=1.0), shared(v)))


def _masks(
    q: Value, k: Value, padding: Value | None, bias: Value | None, is_causal: int, penalty: float
) -> list[Value]:
    (batch, _, count, _), total = q.shape, k.shape[2]
    keys, masks = q.context.arange(total), [bias] if bias else []
    if padding and padding.shape == (batch,):
        masks.append(_penalty(keys < padding.astype(np.int32).reshape((batch, 1, 1, 1)), penalty))
    elif padding and padding.rank in (2, 3):
        masks.append(_penalty(padding.reshape((padding.shape[0], 1, -1, total)) > 0, penalty))
    elif padding:
        raise UnsupportedError(f"its mask has the shape {padding.shape}")
    if is_causal:
        masks.append(_penalty(keys < q.context.arange(count).unsqueeze(1) + (total - count + 1)))
    return masks


def _self_attention(
    packed: Value,
    sizes: Ints,
    heads: int,
    past: Value | None,
    masking: tuple[Value | None, Value | None, int, float],
    scale: float,
) -> list[Value]:
    parts = arrays.split(packed, sizes or [packed.shape[2] // 3] * 3, 2)
    q, k, v = (_heads(each, heads) for each in parts)
    if past:
        k, v = (arrays.concatenate(p, 2) for p in zip(arrays.unstack(past), (k, v), strict=True))
    result = _attend(q, k, v, scale, _masks(q, k, *masking))
    return [result, arrays.stack([k, v])] if any(q.context.wanted[1:]) else [result]


@defines(f"{MICROSOFT}.Attention", limits="A rotary embedding, or a cache that is shared")
def attention(
    x: Value,
    weights: Value,
    bias: Value | None = None,
    mask: Value | None = None,
    past: Value | None = None,
    attention_bias: Value | None = None,
    *,
    num_heads: int,
    do_rotary: int = 0,
    mask_filter_value: float = -10000.0,
    past_present_share_buffer: int = 0,
    qkv_hidden_sizes: Ints = (),
    scale: float = 0.0,
    unidirectional: int = 0,
) -> list[Value]:
    if do_rotary or past_present_share_buffer:
        raise UnsupportedError("it has a rotary embedding, or shares its cache")
    packed = arrays.matmul(x, weights)
    masking = mask, attention_bias, unidirectional, mask_filter_value
    packed = packed + bias if bias else packed
    return _self_attention(packed, qkv_hidden_sizes, num_heads, past, masking, scale)


@defines(f"{MICROSOFT}.QAttention")
def quantized_attention(
    x: Value,
    weights: Value,
    bias: Value,
    x_scale: Value,
    weight_scale: Value,
    mask: Value | None = None,
    x_zero: Value | None = None,
    weight_zero: Value | None = None,
    past: Value | None = None,
    *,
    num_heads: int,
    mask_filter_value: float = -10000.0,
    scale: float = 0.0,
    unidirectional: int = 0,
) -> list[Value]:
    real = (x.astype(np.float32) - (x_zero.astype(np.float32) if x_zero else 0)) * x_scale
    packed = dynamic_mat_mul(real, weights, weight_scale, weight_zero, bias)
    masking = mask, None, unidirectional, mask_filter_value
    return _self_attention(packed, (), num_heads, past, masking, scale)


@defines(f"{MICROSOFT}.MultiHeadAttention", limits="Packed inputs, or a cache that is shared")
def multi_head_attention(
    q: Value,
    k: Value | None = None,
    v: Value | None = None,
    bias: Value | None = None,
    mask: Value | None = None,
    attention_bias: Value | None = None,
    past_key: Value | None = None,
    past_value: Value | None = None,
    *,
    num_heads: int,
    mask_filter_value: float = -10000.0,
    scale: float = 0.0,
    unidirectional: int = 0,
) -> list[Value]:
    if k is None or v is None or q.rank != 3:
        raise UnsupportedError("its queries, keys and values are packed together")
    if bias and k.rank == 3:
        parts = arrays.split(bias, [each.shape[2] for each in (q, k, v)], 0)
        q, k, v = (x + part for x, part in zip((q, k, v), parts, strict=True))
    elif bias:
        q += bias[: q.shape[2]]
    q, k, v = (each if each.rank == 4 else _heads(each, num_heads) for each in (q, k, v))
    if past_key and past_value:
        k, v = arrays.concatenate([past_key, k], 2), arrays.concatenate([past_value, v], 2)
    masks = _masks(q, k, mask, attention_bias, unidirectional, mask_filter_value)
    return [_attend(q, k, v, scale, masks), k, v]


def _rotated(x: Value, positions: Value, cosines: Value, sines: Value, interleaved: int) -> Value:
    """`x` is in heads, and `positions` is (batch, position). The tables' width decides how many
    features turn.
    """
    half = cosines.shape[1]
    c, s = (gather(each, positions).unsqueeze(1) for each in (cosines, sines))
    turning, rest = arrays.split(x, [2 * half, x.shape[3] - 2 * half], 3)
    if interleaved:
        a, b = turning.along(3, 0, None, 2), turning.along(3, 1, None, 2)
    else:
        a, b = arrays.split(turning, [half, half], 3)
    pair = [a * c - b * s, a * s + b * c]
    parts = [arrays.stack(pair, -1).reshape(turning.shape)] if interleaved else pair
    return arrays.concatenate([*parts, rest], 3)


@defines(f"{MICROSOFT}.RotaryEmbedding", ignored=("scale",), limits="Packed batches")
def rotary_embedding(
    x: Value,
    positions: Value,
    cosines: Value,
    sines: Value,
    *,
    interleaved: int = 0,
    is_packed_batching: int = 0,
    num_heads: int = 0,
    rotary_embedding_dim: int = 0,
) -> Value:
    if is_packed_batching:
        raise UnsupportedError("its batch is packed")
    heads = x if x.rank == 4 else _heads(x, num_heads or x.shape[2] // (2 * cosines.shape[1]))
    if positions.size == 1:  # It is the first position.
        positions = positions.reshape((1, 1)) + x.context.arange(heads.shape[2], positions.dtype)
    half = (rotary_embedding_dim or heads.shape[3]) // 2
    result = _rotated(
        heads, positions, cosines.along(1, 0, half), sines.along(1, 0, half), interleaved
    )
    return result if x.rank == 4 else _merged(result)


def _appended(past: Value | None, new: Value, lengths: Value, total: int) -> Value:
    """A cache of `total` places. Each batch has `lengths` of the past, the new ones and zeros."""
    if past is None or not past.size:
        return arrays.pad(new, [(0, 0), (0, 0), (0, total - new.shape[2]), (0, 0)])
    places, old, count = new.context.arange(total), past.shape[2], new.shape[2]
    joined = arrays.pad(arrays.concatenate([past, new], 2), [(0, 0), (0, 0), (0, 1), (0, 0)])
    picks = arrays.where(places < lengths, places, (places - lengths + old).minimum(old + count))
    return joined.move("GATHER", picks, axis=2, batch_dims=1)


@defines(
    f"{MICROSOFT}.GroupQueryAttention",
    limits="Attention sinks, a quantised cache, and normalised queries or keys",
)
def group_query_attention(
    q: Value,
    k: Value | None = None,
    v: Value | None = None,
    past_key: Value | None = None,
    past_value: Value | None = None,
    last_places: Value | None = None,
    total_length: int = 0,
    cosines: Value | None = None,
    sines: Value | None = None,
    positions: Value | None = None,
    attention_bias: Value | None = None,
    *,
    kv_num_heads: int,
    num_heads: int,
    do_rotary: int = 0,
    local_window_size: int = -1,
    rotary_interleaved: int = 0,
    scale: float = 0.0,
    smooth_softmax: int = 0,
    softcap: float = 0.0,
) -> list[Value]:
    if smooth_softmax == 1:
        raise UnsupportedError("its softmax is smoothed")
    if last_places is None or total_length < 1:
        raise ValueError("it lacks the lengths of its sequences")
    if k is None or v is None:
        depth = q.shape[2] // (num_heads + 2 * kv_num_heads)
        q, k, v = arrays.split(q, [n * depth for n in (num_heads, kv_num_heads, kv_num_heads)], 2)
    q, k, v = _heads(q, num_heads), _heads(k, kv_num_heads), _heads(v, kv_num_heads)
    context, count = q.context, q.shape[2]
    ends = last_places.astype(np.int32).reshape((-1, 1)) + 1
    starts = ends * 0 if count == total_length else ends - count  # A prompt is padded at its end.
    places = starts + context.arange(count)
    if do_rotary and cosines and sines:
        q, k = (
            _rotated(x, positions or places, cosines, sines, rotary_interleaved) for x in (q, k)
        )
    total = max(total_length, past_key.shape[2] if past_key else 0)
    k, v = _appended(past_key, k, starts, total), _appended(past_value, v, starts, total)
    distances = places.reshape((-1, 1, count, 1)) - context.arange(total)
    is_allowed = distances > -1
    if local_window_size >= 0:
        is_allowed &= distances < local_window_size
    masks = [_penalty(is_allowed)]
    if attention_bias:
        masks.append(
            arrays.pad(attention_bias, [*[(0, 0)] * 3, (0, total - attention_bias.shape[3])])
        )
    return [_attend(q, k, v, scale, masks, softcap), k, v]
