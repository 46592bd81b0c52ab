"""Layers and tables whose weights are quantised block by block."""

import numpy as np

from splice.errors import UnsupportedError
from splice.importers.onnx import arrays
from splice.importers.onnx.binding import defines
from splice.importers.onnx.nodes import MICROSOFT
from splice.importers.onnx.operators.indexing import gather
from splice.importers.onnx.values import Value
from splice.ir import weights as packing
from splice.ir.derived import derive
from splice.ir.graph import Array, ElementType, Quantization, Tensor
from splice.ir.operators.spec import require
from splice.ir.widening import WEIGHT_ONLY

_PACKED_TYPES = {2: ElementType.INT2, 4: ElementType.INT4, 8: ElementType.INT8}
_INT8_ACCURACY = 4  # The `accuracy_level` that lets the input be rounded to 8 bits.
_HALF_PRECISION = 2.0**-11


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
