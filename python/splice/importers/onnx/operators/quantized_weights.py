"""Layers with float activations and integer weights, and the products that give int32."""

import numpy as np

from splice.errors import UnsupportedError
from splice.importers.onnx import arrays, windows
from splice.importers.onnx.binding import Ints, defines
from splice.importers.onnx.nodes import MICROSOFT
from splice.importers.onnx.operators.convolution import conv, convolve
from splice.importers.onnx.operators.indexing import gather
from splice.importers.onnx.operators.quantization import dequantize
from splice.importers.onnx.values import Value
from splice.ir import weights as packing
from splice.ir.derived import derive
from splice.ir.graph import Array, ElementType, Quantization, Tensor
from splice.ir.operators.spec import require
from splice.ir.widening import WEIGHT_ONLY

_PACKED_TYPES = {2: ElementType.INT2, 4: ElementType.INT4, 8: ElementType.INT8}
_INT8_ACCURACY = 4  # The `accuracy_level` that lets the input be rounded to 8 bits.
_HALF_PRECISION = 2.0**-11
_EXACT_IN_FLOAT = 2**24


def _symmetric(weights: Value) -> Tensor | None:
    """The int8 constant of these real weights, if it has one with no zero points."""
    signed = weights.stored and packing.signed(weights.stored)
    return (
        signed
        if signed and signed.quantization and not signed.quantization.zero_points.any()
        else None
    )


def as_dynamic_range(weights: Value) -> Value:
    """Real weights as a dynamic-range layer takes them, or as they are if it cannot."""
    stored = _symmetric(weights)
    return (
        weights.context.constant(stored.data, quantization=stored.quantization)
        if stored
        else weights
    )


@defines(f"{MICROSOFT}.DynamicQuantizeMatMul")
def dynamic_mat_mul(
    a: Value, b: Value, scale: Value, zero_point: Value | None = None, bias: Value | None = None
) -> Value:
    real = dequantize(b, scale, zero_point, axis=-1)
    if real.rank != 2 or not a.size or not (stored := real.transpose(1, 0).stored):
        return arrays.matmul(a, real) + bias if bias else arrays.matmul(a, real)
    stored = packing.signed(stored)
    assert stored.quantization is not None
    scales, zeros = stored.quantization.scales, stored.quantization.zero_points
    result = arrays.dense(a, a.context.constant(stored.data, quantization=Quantization.of(scales)))
    if zeros.any():  # The layer takes no zero points, so their share is subtracted.
        result -= a.reduce("SUM", [-1]) * (scales * zeros)
    return result + bias if bias else result


@defines("splice.DynamicQuantizeConv", ignored=("kernel_shape",))
def dynamic_conv(
    x: Value,
    weights: Value,
    scale: Value,
    zero_point: Value | None = None,
    *,
    auto_pad: str = "NOTSET",
    dilations: Ints = (),
    group: int = 1,
    pads: Ints = (),
    strides: Ints = (),
) -> Value:
    axes = windows.axes_of(x, weights.shape[2:], strides, dilations, pads, auto_pad)
    real = dequantize(weights, scale.reshape((-1,)), zero_point, axis=0)
    stored = _symmetric(real)
    return convolve(
        x, x.context.dequantize(stored) if stored else real, None, axes, group, bool(stored)
    )


def _centred(x: Value, zero_point: Value | None, axis: int) -> Value:
    require(x.dtype.kind in "iu" and x.type.bits == 8, f"it multiplies {x.type}")
    if zero_point is None:
        return x.astype(np.float32)
    if zero_point.rank == 1 and zero_point.size > 1:
        zero_point = zero_point.reshape((-1, *[1] * (x.rank - 1 - x.axis(axis))))
    return x.astype(np.float32) - zero_point.astype(np.float32)


@defines("MatMulInteger")
def mat_mul_integer(
    a: Value, b: Value, a_zero: Value | None = None, b_zero: Value | None = None
) -> Value:
    """It sums in float32, a few terms at a time, so that every sum is exact."""
    a, b = _centred(a, a_zero, -2), _centred(b, b_zero, -1)
    size, axis = _EXACT_IN_FLOAT // 255**2, max(b.rank - 2, 0)
    require(a.shape[-1] == b.shape[axis], f"it cannot multiply {a.shape} by {b.shape}")
    parts = [
        arrays.matmul(a.along(-1, i, i + size), b.along(axis, i, i + size)).astype(np.int32)
        for i in range(0, max(a.shape[-1], 1), size)
    ]
    return sum(parts[1:], parts[0])


@defines(f"{MICROSOFT}.MatMulIntegerToFloat")
def mat_mul_integer_to_float(
    a: Value,
    b: Value,
    a_scale: Value,
    b_scale: Value,
    a_zero: Value | None = None,
    b_zero: Value | None = None,
    bias: Value | None = None,
) -> Value:
    result = arrays.matmul(_centred(a, a_zero, -2) * a_scale, _centred(b, b_zero, -1) * b_scale)
    return result + bias if bias else result


@defines("ConvInteger", limits="A window of more than 258 elements")
def conv_integer(
    x: Value,
    weights: Value,
    x_zero: Value | None = None,
    weight_zero: Value | None = None,
    *,
    auto_pad: str = "NOTSET",
    dilations: Ints = (),
    group: int = 1,
    kernel_shape: Ints = (),
    pads: Ints = (),
    strides: Ints = (),
) -> Value:
    """It sums in float32, a few channels at a time, so that every sum is exact."""
    images, filters = _centred(x, x_zero, 1), _centred(weights, weight_zero, 0)
    depth = weights.shape[1]
    size = _EXACT_IN_FLOAT // 255**2 * depth // max(weights.size // weights.shape[0], 1)
    if not size:
        raise UnsupportedError("its window is too large to sum exactly in float32")
    grouped = images.reshape((x.shape[0], group, depth, *x.shape[2:]))
    parts = [
        conv(
            grouped.along(2, i, i + size).reshape((x.shape[0], -1, *x.shape[2:])),
            filters.along(1, i, i + size),
            auto_pad=auto_pad,
            dilations=dilations,
            group=group,
            kernel_shape=kernel_shape,
            pads=pads,
            strides=strides,
        )
        .elementwise("ROUND")
        .astype(np.int32)
        for i in range(0, depth, size)
    ]
    return sum(parts[1:], parts[0])


# ---- Block-wise weights ----


def _constant(value: Value) -> Array:
    if value.data is None:
        raise UnsupportedError("its weights, scales and zero points must be constants")
    return value.data


def _unsigned_fields(packed: Array, bits: int) -> Array:
    """The fields of each byte along the last axis, from the low bits up."""
    shifts = np.arange(0, 8, bits, dtype=np.uint8)
    fields = (packed[..., None] >> shifts) & np.uint8((1 << bits) - 1)
    return fields.reshape(*packed.shape[:-1], -1)


def _recentred(packed: Array, bits: int) -> Array:
    """Packed unsigned fields, each less half its range. That flips its top bit."""
    flipped = packed ^ np.uint8(sum(1 << bit for bit in range(bits - 1, 8, bits)))
    return flipped.view(np.int8) if bits == 8 else flipped.reshape(-1)


def _as_halves(scales: Array) -> Array:
    return scales.astype(np.float16)


def _block_weights(packed: Array, bits: int, scales: Array, offsets: Array) -> Array:
    blocks = _unsigned_fields(packed, bits).reshape(*scales.shape, -1) - offsets[..., None]
    real = (blocks - (1 << bits - 1)) * scales[..., None]
    return np.asarray(real.reshape(len(scales), -1), np.float32)


def _blockwise_product(
    x: Value, packed: Array, bits: int, scales: Array, offsets: Array, rounds_input: bool
) -> Value:
    """`packed` has a row of unsigned fields for each channel. `offsets` holds each block's zero
    point, less half the range.
    """
    (channels, blocks), context = scales.shape, x.context
    depth = packed.shape[1] * 8 // bits
    x = arrays.pad(x, [*[(0, 0)] * (x.rank - 1), (0, depth - x.shape[-1])])
    halves = derive(_as_halves, scales)
    # The ABI's scales are float16. One that is tiny loses precision, which must not matter.
    errors = np.abs(halves - scales).max(1)
    if not (errors <= _HALF_PRECISION * np.abs(scales).max(1)).all():
        return arrays.dense(
            x, context.constant(derive(_block_weights, packed, bits, scales, offsets))
        )
    quantization = Quantization(halves.ravel(), np.zeros(0, np.int32), 1, depth // blocks)
    data = derive(_recentred, packed, bits)
    stored = Tensor(context.name, _PACKED_TYPES[bits], (channels, depth), quantization, data)
    flags = {} if rounds_input else {WEIGHT_ONLY: 1}
    result = arrays.dense(x, Value(context, context.tracing.add(stored)), **flags)
    if offsets.any():  # The layer takes no zero points, so their share is subtracted.
        sums = x.reshape((*x.shape[:-1], blocks, -1)).reduce("SUM", [-1], keep=False)
        result -= arrays.dense(sums, context.constant(derive(np.multiply, offsets, halves)))
    return result


def _offsets(zero_points: Value | None, bits: int, shape: tuple[int, ...]) -> Array:
    if zero_points is None:
        return np.zeros(shape, np.float32)
    rows = _constant(zero_points).reshape(shape[0], -1)
    fields = rows if zero_points.is_float else _unsigned_fields(rows.view(np.uint8), bits)
    return fields[:, : shape[1]].reshape(shape).astype(np.float32) - (1 << bits - 1)


@defines(f"{MICROSOFT}.MatMulNBits", limits="The input `g_idx`, and weights that are not constants")
def mat_mul_n_bits(
    a: Value,
    b: Value,
    scales: Value,
    zero_points: Value | None = None,
    group_indices: Value | None = None,
    bias: Value | None = None,
    *,
    K: int,
    N: int,
    block_size: int,
    accuracy_level: int = 0,
    bits: int = 4,
) -> Value:
    if group_indices or bits not in _PACKED_TYPES:
        raise UnsupportedError("it has g_idx" if group_indices else f"its weights have {bits} bits")
    require(min(K, N, block_size) > 0 and block_size % 4 == 0, "its sizes make no sense")
    shape = N, -(-K // block_size)
    fits = a.shape[-1:] == (K,) and b.size * 8 == N * shape[1] * block_size * bits
    require(fits and b.type is ElementType.UINT8, f"{a.shape} and {b.shape} do not fit its sizes")
    result = _blockwise_product(
        a,
        _constant(b).reshape(N, -1),
        bits,
        _constant(scales.astype(np.float32)).reshape(shape),
        _offsets(zero_points, bits, shape),
        accuracy_level == _INT8_ACCURACY,
    )
    return result + bias if bias else result


def _packed_columns(values: Array, bits: int, depth: int) -> Array:
    """Each column, as a row of `depth` unsigned fields."""
    fields = (values.T.astype(np.int16) + (1 << bits - 1 if values.dtype == np.int8 else 0)).astype(
        np.uint8
    )
    padded = np.pad(fields, [(0, 0), (0, depth - len(values))])
    return packing.pack(padded, bits).reshape(len(padded), -1)


@defines("splice.BlockwiseMatMul")
def blockwise_mat_mul(
    a: Value,
    b: Value,
    scales: Value,
    zero_points: Value | None = None,
    *,
    bits: int,
    block_size: int,
) -> Value:
    """What `patterns` puts in place of a `MatMul` of block-wise weights."""
    require(
        block_size > 0 and bits in _PACKED_TYPES and b.type.bits == 8, "its sizes make no sense"
    )
    shape = -(-b.shape[0] // block_size), b.shape[1]
    require(scales.shape == shape and a.shape[-1:] == b.shape[:1], "its operands do not fit")
    packed = derive(_packed_columns, _constant(b), bits, shape[0] * block_size)
    zeros = np.zeros(shape) if zero_points is None else _constant(zero_points).reshape(shape)
    offsets = zeros.T.astype(np.float32) - (1 << bits - 1 if b.type is ElementType.UINT8 else 0)
    return _blockwise_product(a, packed, bits, _constant(scales).T, offsets, rounds_input=False)


@defines(
    f"{MICROSOFT}.GatherBlockQuantized",
    limits="Tables that are not uint8 matrices, in blocks along rows",
)
def gather_blocks(
    table: Value,
    indices: Value,
    scales: Value,
    zero_points: Value | None = None,
    *,
    bits: int = 4,
    block_size: int = 128,
    gather_axis: int = 0,
    quantize_axis: int = 1,
) -> Value:
    is_plain = table.rank == 2 and (table.axis(gather_axis), table.axis(quantize_axis)) == (0, 1)
    if not is_plain or table.type is not ElementType.UINT8 or bits not in _PACKED_TYPES:
        raise UnsupportedError("its table is not a uint8 matrix, in blocks along its rows")
    context = table.context
    fields = context.constant(
        _unsigned_fields(np.arange(256, dtype=np.uint8)[:, None], bits), np.float32
    )

    def rows(packed: Value) -> Value:
        picked = gather(packed, indices).astype(np.int32)
        return arrays.take(fields, picked, 0).reshape((*indices.shape, -1))

    values = rows(table)
    blocks = arrays.from_start(context.arange(values.shape[-1]) / block_size, scales.shape[-1])
    zeros = arrays.take(rows(zero_points), blocks, -1) if zero_points else 1 << bits - 1
    return (values - zeros) * arrays.take(gather(scales, indices), blocks, -1)
