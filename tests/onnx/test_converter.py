"""The graph that vendors get from an ONNX model."""

import math

import numpy as np
import pytest

import splice
from splice.ir.builder import GraphBuilder
from splice.passes.converter.layout import sink_transposes
from splice.passes.converter.reshapes import merge_reshapes
from splice.passes.dead_code import remove_dead_code
from tests.support.onnx_models import Sketch, assert_agrees, kinds_in


def conv(g, x, given=4, made=4):
    return g.Conv(x, g.normal(made, given, 3, 3) / 6, pads=[1] * 4)


def batch_norm(g, x):
    return g.BatchNormalization(x, g.normal(4), g.normal(4), g.normal(4), np.abs(g.normal(4)) + 1)


def classifier(g, shape=None):
    x = g.Relu(batch_norm(g, conv(g, g.input((1, 4, 6, 6), shape))))
    x = g.Clip(g.Add(batch_norm(g, conv(g, x)), x), 0.0, 6.0)
    return g.Gemm(g.Flatten(x), g.normal(10, 144), g.normal(10), transB=1)


def test_a_classifier_has_only_its_layers():
    g = Sketch()
    kinds = assert_agrees(g, classifier(g))
    assert kinds == ["TRANSPOSE", "CONV_2D", "CONV_2D", "ADD", "RESHAPE", "FULLY_CONNECTED"]


def test_a_result_that_is_read_twice_is_not_fused_away():
    g = Sketch()
    x = conv(g, g.input((1, 4, 5, 5)))
    assert assert_agrees(g, g.Relu(x), batch_norm(g, x), x).count("CONV_2D") == 1


BETWEEN_LAYERS = {
    "squeeze and excite": lambda g, x: g.Mul(
        x, g.Sigmoid(g.Conv(g.GlobalAveragePool(x), g.normal(4, 4, 1, 1)))
    ),
    "split and join": lambda g, x: g.Concat(
        *g.Split(x, axis=1, num_outputs=2, outputs=2)[::-1], axis=1
    ),
    "instance norm": lambda g, x: g.InstanceNormalization(x, g.normal(4), g.normal(4)),
    "prelu": lambda g, x: g.PRelu(x, g.normal(4, 1, 1)),
    "mirror": lambda g, x: g.Pad(x, np.int64([0, 0, 1, 2, 0, 0, 2, 1]), mode="reflect"),
    "upsample": lambda g, x: g.Resize(x, None, np.float32([1, 1, 2, 2]), mode="linear"),
    "channel softmax": lambda g, x: g.Softmax(x, axis=1),
    "tokens": lambda g, x: g.Reshape(
        g.Transpose(
            g.Tanh(
                g.MatMul(
                    g.Transpose(g.Reshape(x, np.int64([1, 4, 36])), perm=[0, 2, 1]), g.normal(4, 4)
                )
            ),
            perm=[0, 2, 1],
        ),
        np.int64([1, 4, 6, 6]),
    ),
}


@pytest.mark.parametrize("name", BETWEEN_LAYERS)
def test_no_transpose_is_left_between_layers(name):
    g = Sketch()
    kinds = assert_agrees(g, conv(g, BETWEEN_LAYERS[name](g, conv(g, g.input((1, 4, 6, 6))))))
    assert [i for i, kind in enumerate(kinds) if kind == "TRANSPOSE"] == [0, len(kinds) - 1]


def random_step(g, values):
    """An operator that a transpose may sink through, on one of the values so far."""
    (x, shape), draw = values[-1 - g.random.integers(min(len(values), 3))], g.random.integers
    axis, order = int(draw(len(shape))), g.random.permutation(len(shape)).tolist()
    twin = next(name for name, other in values if other == shape)

    def resized(length):
        return (*shape[:axis], length, *shape[axis + 1 :])

    factors = [math.gcd(math.prod(shape), int(draw(1, 7))), 1]
    reshaped = tuple(g.random.permutation([*factors, math.prod(shape) // factors[0], 1]).tolist())
    merged = (*shape[:axis], math.prod(shape[axis : axis + 2]), *shape[axis + 2 :], 1)
    spread = tuple(n if draw(2) else 1 for n in shape)[draw(len(shape)) :]
    axes, one = np.int64([axis]), np.int64([1])
    steps = [
        *[lambda: (g.Transpose(x, perm=order), tuple(shape[i] for i in order))] * 4,
        lambda: (g.Reshape(x, np.int64(reshaped)), reshaped),
        lambda: (g.Reshape(x, np.int64(merged)), merged),
        lambda: (g.Sub(g.normal(*spread), x), shape),
        lambda: (g.Mul(x, g.input(spread)), shape),
        lambda: (g.Add(x, twin), shape),
        lambda: (g.Concat(twin, x, axis=axis), resized(2 * shape[axis])),
        lambda: (g.ReduceSum(x, axes), resized(1)),
        lambda: (g.Unsqueeze(g.ReduceMax(x, axes, keepdims=0), axes), resized(1)),
        lambda: (g.Slice(x, -one, one * -99, axes, one * -2), resized((shape[axis] + 1) // 2)),
        lambda: (g.Pad(x, np.int64([1, 2]), 0.5, axes), resized(shape[axis] + 3)),
        lambda: (g.Gather(x, np.int64([-1, 0, 0]), axis=axis), resized(3)),
    ]
    return steps[draw(len(steps))]()


def test_random_graphs_of_transposes_keep_their_meaning():
    for seed in range(200):
        g = Sketch(seed=seed)
        shape = tuple(g.random.integers(1, 5, 2 + seed % 4).tolist())
        values = [(g.input(shape), shape)]
        for _ in range(10):
            values.append(random_step(g, values))
        assert_agrees(g, *(name for name, _ in values[-3:]), within=1e-4)


def test_the_passes_work_on_any_graph():
    builder = GraphBuilder()
    swap = builder.constant(np.int32([1, 0]))
    x = builder.operator("TANH", [builder.operator("TRANSPOSE", [builder.input((2, 3)), swap])])
    x = builder.operator("TRANSPOSE", [x, swap])
    for shape in ([6], [2, 3]):
        x = builder.operator("RESHAPE", [x, builder.constant(np.int32(shape))])
    graph = remove_dead_code(merge_reshapes(sink_transposes(builder.graph([x]))))
    assert [op.kind for op in graph.operators] == ["TANH"]


def cubic(g, x):
    return g.Tanh(g.Mul(g.Add(x, g.Mul(g.Pow(x, 3.0), 0.044715)), math.sqrt(2 / math.pi)))


@pytest.mark.parametrize(
    ("build", "expected"),
    [
        (lambda g, x: g.Mul(g.Mul(x, g.Add(g.Erf(g.Div(x, 2**0.5)), 1.0)), 0.5), "GELU"),
        (lambda g, x: g.Mul(g.Add(1.0, g.Erf(g.Mul(0.5**0.5, x))), g.Div(x, 2.0)), "GELU"),
        (lambda g, x: g.Mul(g.Mul(x, 0.5), g.Add(cubic(g, x), 1.0)), "GELU"),
        (lambda g, x: g.Div(g.Mul(x, g.Clip(g.Add(x, 3.0), 0.0, 6.0)), 6.0), "HARD_SWISH"),
        (lambda g, x: g.Mul(g.HardSigmoid(x, alpha=1 / 6), x), "HARD_SWISH"),
        (lambda g, x: g.Mul(g.HardSigmoid(x), x), None),
        (lambda g, x: g.Div(g.Mul(x, g.Clip(g.Add(x, 3.0), 0.0, 5.0)), 6.0), None),
        (lambda g, x: g.Mul(g.Mul(x, g.Add(g.Erf(g.Div(x, 1.4)), 1.0)), 0.5), None),
        (lambda g, x: g.Mul(g.Mul(g.Neg(x), g.Add(cubic(g, x), 1.0)), 0.5), None),
    ],
)
def test_activations_that_are_spelt_out(build, expected):
    g = Sketch()
    kinds = assert_agrees(g, build(g, g.input(g.normal(50) * 3)))
    assert kinds == [expected] if expected else not {"GELU", "HARD_SWISH"} & set(kinds)


def test_all_shapes_share_one_copy_of_the_weights():
    g = Sketch()
    x = g.Conv(g.input((1, 64, 4, 4), ["batch", 64, 4, 4]), g.normal(64, 64, 3, 3))
    x = g.BatchNormalization(x, *[np.abs(g.normal(64)) + 1] * 4)
    model = splice.load(g.model(g.MatMul(g.Tanh(g.Flatten(x)), g.normal(256, 256))))

    def large(batch):
        model.run(np.zeros((batch, 64, 4, 4), np.float32))
        return {each.ctypes.data for each in model._latest.plan.constants if each.size > 10_000}

    assert len(large(1)) == 2
    assert large(1) == large(3)
    assert "MUL" not in kinds_in(model)
