"""Quantised models become integer layers, and agree with ONNX Runtime."""

import numpy as np
import pytest

import splice
from tests.support.onnx_models import Sketch, assert_agrees, kinds_in, libraries, oracle

MS = {"domain": "com.microsoft"}
STEP = np.float32(0.0371)


def scaling(dtype, scale=STEP, offset=3):
    return np.float32(scale), np.array(offset + 128 * (dtype == "uint8"), dtype)


def qdq(g, x, dtype, scale=STEP, offset=3):
    parameters = scaling(dtype, scale, offset)
    return g.DequantizeLinear(g.QuantizeLinear(x, *parameters), *parameters)


def weights(g, shape, form, axis=0):
    if form == "uint8":
        return g.random.integers(0, 256, shape, np.uint8), np.float32(0.002), np.uint8(121)
    scales = g.random.uniform(0.002, 0.006, shape[axis]).astype(np.float32)
    # On AVX2, ONNX Runtime's products of uint8 and int8 saturate unless the weights have 7 bits.
    return g.random.integers(-63, 64, shape, np.int8), scales, np.zeros(shape[axis], np.int8)


def assert_integer(g, output, lsbs=1):
    """Only the ends convert from and to float."""
    data = g.model(output)
    model = splice.load(data)
    (found,), (expected,) = model.run(g.feeds), oracle(data).run(None, g.feeds)
    assert np.abs(found - expected).max() <= lsbs * STEP * 1.001
    assert len(np.unique(expected)) > 4
    assert kinds_in(model).count("DEQUANTIZE") == 1


@pytest.mark.parametrize(
    ("dtype", "form"), [("int8", "int8"), ("uint8", "int8"), ("uint8", "uint8")]
)
@pytest.mark.parametrize("kind", ["Conv", "depthwise", "Conv1D", "ConvTranspose", "Gemm", "MatMul"])
def test_qdq_layers(kind, dtype, form):
    shapes = {
        "Conv": ((1, 4, 8, 8), (6, 4, 3, 3), 0, {"pads": [1] * 4, "strides": [2, 2]}),
        "depthwise": ((1, 6, 8, 8), (6, 1, 3, 3), 0, {"group": 6}),
        "Conv1D": ((1, 4, 9), (6, 4, 3), 0, {}),
        "ConvTranspose": ((1, 4, 5, 5), (4, 6, 3, 3), 1, {"strides": [2, 2], "pads": [1] * 4}),
        "Gemm": ((5, 16), (6, 16), 0, {"transB": 1}),
        "MatMul": ((2, 5, 16), (16, 6), 1, {}),
    }
    g, (image, filters, axis, attributes) = Sketch(), shapes[kind]
    real = g.DequantizeLinear(*weights(g, filters, form, axis), axis=axis)
    operands = [qdq(g, g.input(image), dtype), real, *[g.normal(6)] * (kind != "MatMul")]
    layer = getattr(g, "Conv" if kind in ("depthwise", "Conv1D") else kind)(*operands, **attributes)
    assert_integer(g, qdq(g, g.Relu(layer), dtype, offset=-9))


@pytest.mark.parametrize("dtype", ["int8", "uint8"])
@pytest.mark.parametrize(
    "build",
    [
        lambda g, x, y: g.Add(x, y),
        lambda g, x, y: g.Mul(x, y),
        lambda g, x, y: g.Concat(x, y, axis=1),
        lambda g, x, _: g.Sigmoid(x),
        lambda g, x, _: g.Tanh(x),
        lambda g, x, _: g.HardSwish(x),
        lambda g, x, _: g.GlobalAveragePool(x),
        lambda g, x, _: g.MaxPool(x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4),
        lambda g, x, _: g.Pad(x, np.int64([0, 0, 1, 2, 0, 0, 2, 1])),
    ],
)
def test_qdq_operators(build, dtype):
    g = Sketch()
    x, y = (
        qdq(g, g.input((1, 16, 4, 4)), dtype, 0.029),
        qdq(g, g.input((1, 16, 4, 4)), dtype, 0.023, -20),
    )
    assert_integer(g, qdq(g, build(g, x, y), dtype))


@pytest.mark.parametrize("dtype", ["int8", "uint8"])
@pytest.mark.parametrize(
    "build",
    [
        lambda g, x, p: g.QLinearConv(
            x, *p, *weights(g, (5, 4, 3, 3), "int8"), *p, np.int32(range(5)) * 999
        ),
        lambda g, x, p: g.QLinearMatMul(x, *p, *weights(g, (6, 5), "int8", 1), *p),
        lambda g, x, p: g.QGemm(
            g.Flatten(x, axis=3),
            *p,
            *weights(g, (5, 6), "int8"),
            np.int32(range(5)),
            *p,
            transB=1,
            **MS,
        ),
        lambda g, x, p: g.QLinearAdd(x, *p, x, *p, *p, **MS),
        lambda g, x, p: g.QLinearMul(x, *p, x, *p, *p, **MS),
        lambda g, x, p: g.QLinearLeakyRelu(x, *p, *p, alpha=0.3, **MS),
        lambda g, x, p: g.QLinearConcat(*p, x, *p, x, *p, axis=2, **MS),
        lambda g, x, p: g.QLinearAveragePool(x, *p, *p, kernel_shape=[2, 2], **MS),
        lambda g, x, _: g.MaxPool(x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4),
    ],
)
def test_qoperators(build, dtype):
    g, parameters = Sketch(), scaling(dtype)
    x = g.QuantizeLinear(g.input((1, 4, 6, 6)), *parameters)
    assert_integer(g, g.DequantizeLinear(build(g, x, parameters), *parameters))


def test_quantised_integers_are_still_plain_integers():
    g = Sketch()
    q = g.QuantizeLinear(g.input(np.arange(-20, 20, dtype=np.float32)), *scaling("uint8", 2))
    other = g.DequantizeLinear(q, *scaling("uint8", 0.3, -7))
    assert_agrees(
        g, q, g.Add(q, q), g.Cast(q, to=1), other, g.Pad(q, np.int64([1, 1])), within=1e-7
    )


def stored_bytes(data):
    return sum(each.size for each in splice.load(data).plan.constants)


@pytest.mark.parametrize("form", ["int8", "uint8"])
@pytest.mark.parametrize("kind", ["MatMul", "Conv"])
def test_dynamic_quantisation(kind, form):
    g = Sketch()
    image, shape = ((7, 256), (256, 128)) if kind == "MatMul" else ((1, 64, 4, 4), (64, 64, 3, 3))
    stored, scale, zero = weights(g, shape, "uint8")
    stored, zero = (stored, zero) if form == "uint8" else (stored.view(np.int8) // 2, np.int8(0))
    q, own_scale, own_zero = g.DynamicQuantizeLinear(g.input(image), outputs=3)
    sums = getattr(g, f"{kind}Integer")(q, stored, own_zero, zero)
    y = g.Mul(g.Cast(sums, to=1), g.Mul(own_scale, scale))
    assert "ROUND" not in assert_agrees(g, y, within=0.02)
    assert (stored_bytes(g.model(y)) < 1.2 * stored.size) == ((kind, form) != ("Conv", "uint8"))
    assert_agrees(g, sums, within=0)


@pytest.mark.parametrize("bits", [4, 8])
@pytest.mark.parametrize("has_zero_points", [False, True])
@pytest.mark.parametrize(
    ("scale", "level", "within"), [(1, 0, 5e-4), (1, 4, 0.02), (1e-7, 0, 1e-5)]
)
def test_mat_mul_n_bits(bits, has_zero_points, scale, level, within):
    g, depth, channels = Sketch(), 250, 128
    packed = g.random.integers(0, 256, (channels, 8, 4 * bits), np.uint8)
    zeros = [g.random.integers(0, 256, (channels, bits), np.uint8)] * has_zero_points
    sizes = {"K": depth, "N": channels, "bits": bits, "block_size": 32, "accuracy_level": level}
    y = g.MatMulNBits(
        g.input((3, depth)),
        packed,
        g.normal(channels, 8) * np.float32(scale),
        *zeros,
        **sizes,
        **MS,
    )
    assert_agrees(g, y, within=within)
    assert (stored_bytes(g.model(y)) < 1.5 * packed.size) == (scale == 1)


def test_blocks_in_qdq_form_and_in_tables():
    onnx, _ = libraries()
    g = Sketch()
    int4 = onnx.helper.tensor_dtype_to_np_dtype(onnx.TensorProto.INT4)
    stored, scales = g.random.integers(-8, 8, (128, 64)).astype(int4), np.abs(g.normal(4, 64))
    y = g.MatMul(g.input((3, 128)), g.DequantizeLinear(stored, scales, axis=0, block_size=32))
    assert stored_bytes(g.model(y)) < 0.7 * stored.size
    table = g.random.integers(0, 256, (9, 32), np.uint8)
    rows = g.GatherBlockQuantized(
        table, g.input(np.int64([[4, 0]])), g.normal(9, 2), block_size=32, **MS
    )
    assert_agrees(g, y, rows, within=5e-4)
