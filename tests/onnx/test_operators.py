"""The forms of operators that real models have and ONNX's node tests lack, against ONNX Runtime."""

import itertools
import math

import numpy as np
import pytest

import splice
from tests.support.onnx_models import Sketch, assert_agrees

MS = {"domain": "com.microsoft"}
SEEDS = range(40)


def window(g, rank):
    def draw(low, high, count=rank):
        return g.random.integers(low, high + 1, count).tolist()

    return draw(5, 9), draw(1, 3), {"strides": draw(1, 3), "dilations": draw(1, 2)}, draw


@pytest.mark.parametrize("kind", ["Conv", "ConvTranspose"])
def test_convolutions(kind):
    for seed in SEEDS:
        g = Sketch(seed=seed)
        lengths, taps, attributes, draw = window(g, rank := 1 + seed % 3)
        group, depth, made = draw(1, 3, 3)
        if seed % 2:
            attributes["dilations"], group = [1] * rank, 1 if seed % 4 == 1 else group
        if seed % 5 == 1 and min(np.subtract(taps, attributes["strides"])) >= 0 and seed % 2:
            attributes["auto_pad"] = g.random.choice(["SAME_UPPER", "SAME_LOWER", "VALID"]).item()
        else:
            attributes["pads"] = draw(0, 2, 2 * rank)
        shape = (group * made, depth, *taps)
        if kind == "ConvTranspose":
            shape = (group * depth, made, *taps)
            if "pads" in attributes:
                attributes["output_padding"] = [draw(0, s - 1, 1)[0] for s in attributes["strides"]]
        operands = g.input((2, group * depth, *lengths)), g.normal(*shape), g.normal(group * made)
        assert_agrees(g, g.Relu(getattr(g, kind)(*operands, group=group, **attributes)))


@pytest.mark.parametrize("kind", ["MaxPool", "AveragePool"])
def test_pools(kind):
    for seed in SEEDS:
        g = Sketch(seed=seed)
        lengths, taps, attributes, draw = window(g, rank := 1 + seed % 3)
        attributes |= {"pads": [draw(0, n - 1, 1)[0] for n in taps * 2], "ceil_mode": seed // 2 % 2}
        if seed % 5:
            attributes["dilations"] = [1] * rank
        if kind == "AveragePool":
            attributes["count_include_pad"] = seed % 2
        assert_agrees(
            g, getattr(g, kind)(g.input((1, 3, *lengths)), kernel_shape=taps, **attributes)
        )


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
def test_resizing(mode):
    places = "half_pixel", "asymmetric", "align_corners", "pytorch_half_pixel"
    targets = [(None, np.int64([1, 2, *size])) for size in ((10, 14), (3, 4), (13, 7), (1, 9))]
    targets += [(np.float32([1, 1, 2, 1.5]),), (np.float32([1, 1, 0.6, 4]),)]
    for place, target, rounding in itertools.product(
        places, targets, ("floor", "round_prefer_floor")
    ):
        g = Sketch()
        attributes = {"coordinate_transformation_mode": place, "nearest_mode": rounding}
        assert_agrees(g, g.Resize(g.input((1, 2, 5, 7)), None, *target, mode=mode, **attributes))


@pytest.mark.parametrize(("kind", "gates"), [("RNN", 1), ("GRU", 3), ("LSTM", 4)])
@pytest.mark.parametrize("steps", [1, 5, 100])
def test_recurrent_layers(kind, gates, steps):
    for variant, direction in enumerate(("forward", "reverse", "bidirectional")):
        g, ways = Sketch(seed=variant), 1 + variant // 2
        weights = [
            g.normal(ways, gates * 4, 3),
            g.normal(ways, gates * 4, 4) / 3,
            g.normal(ways, gates * 8),
        ]
        lengths = g.input(np.int32([steps, (steps + 1) // 2])) if variant else None
        states = [g.input((ways, 2, 4)) for _ in range(1 + (kind == "LSTM"))]
        extra = [g.normal(ways, 12) / 3] if kind == "LSTM" and variant == 1 else []
        attributes = {"linear_before_reset": variant % 2} if kind == "GRU" else {}
        attributes |= {"clip": 1.5} if variant == 2 else {}
        operands = g.input((steps, 2, 3)), *weights, lengths, *states, *extra
        layer = getattr(g, kind)
        outputs = layer(
            *operands, outputs=1 + len(states), hidden_size=4, direction=direction, **attributes
        )
        assert ("WHILE" in assert_agrees(g, *outputs, within=1e-4)) == (steps == 100)


def test_erf_is_accurate_near_zero_and_in_its_tails():
    g = Sketch()
    x = np.float32(
        [*np.linspace(-6, 6, 2001), *np.geomspace(1e-20, 1, 200), -np.inf, np.inf, np.nan]
    )
    (found,) = splice.load(g.model(g.Erf(g.input(x)))).run(x)
    np.testing.assert_allclose(found, [math.erf(each) for each in x], rtol=1e-6)


def test_float64_is_computed_only_on_constants():
    g = Sketch()
    rates = g.Pow(np.float64(1e4), np.linspace(0, -1, 80))
    table = g.Sin(g.Einsum(np.arange(90.0), rates, equation="i,j->ij"))
    assert_agrees(g, g.Add(g.input((90, 80)), g.Cast(table, to=1)))
    with pytest.raises(splice.UnsupportedError, match="computes in float64"):
        splice.load(g.model(g.Add(g.input(np.zeros((90, 80))), table)))


def test_float16_models():
    g = Sketch()
    x = g.Conv(g.input(g.normal(1, 3, 6, 6).astype("f2")), g.normal(4, 3, 3, 3).astype("f2"))
    assert_agrees(g, g.Tanh(x), x, g.Cast(x, to=1), within=2e-3)


@pytest.mark.parametrize("reduction", ["none", "add", "max"])
@pytest.mark.parametrize("rows", [[[1, 2], [1, 3]], [[2, 0], [-1, -1]], [[0, 1], [2, 1]]])
def test_scatters(reduction, rows):
    g = Sketch()
    x, updates = g.input((3, 4, 2)), g.input((2, 2))
    both = (
        g.ScatterND(x, i, updates, reduction=reduction)
        for i in (np.int64(rows), g.input(np.int64(rows)))
    )
    picks = g.input(np.int64([[[3, 0], [-2, 1]]]))
    elements = g.ScatterElements(x, picks, g.input((1, 2, 2)), axis=1, reduction=reduction)
    assert_agrees(
        g, *both, elements, g.GatherND(x, g.input(np.int64([[3], [0], [-1]])), batch_dims=1)
    )


def test_an_index_out_of_range_fails_the_run():
    g = Sketch()
    data = g.model(g.ScatterND(g.input((3, 4)), g.input(np.int64([[0, 4]])), g.input((1,))))
    with pytest.raises(splice.VendorError):
        splice.load(data).run(g.feeds)


def test_transforms_and_einsum():
    g = Sketch()
    signal = g.input((2, 64, 1))
    frames = g.STFT(signal, np.int64(8), g.normal(16))
    spectrum = g.DFT(g.DFT(signal, np.int64(50), np.int64(1)), None, np.int64(1), inverse=1)
    chain = g.Einsum(
        g.input((2, 3, 4)), g.input((2, 4, 5)), g.normal(5, 3), equation="bij,bjk,ki->bk"
    )
    assert_agrees(g, frames, spectrum, chain, within=1e-4)


def test_random_numbers_differ_between_runs_and_repeat_after_a_reset():
    g = Sketch()
    model = splice.load(
        g.model(g.RandomNormalLike(g.input((4000,)), mean=3.0, scale=2.0, seed=5.0))
    )
    first, second = (model.run(g.feeds)[0] for _ in range(2))
    assert (round(first.mean()), round(first.std())) == (3, 2)
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.1
    model.reset()
    assert np.array_equal(model.run(g.feeds)[0], first)


def test_what_the_optimiser_fuses():
    g = Sketch()
    x, image, vector = g.input((2, 5, 8)), g.input((1, 4, 6, 6)), g.normal(8)
    skip = g.SkipLayerNormalization(x, g.input((2, 5, 8)), vector, g.normal(8), g.normal(8), **MS)
    ids, mask = g.input(np.int32([[1, 2, 0]])), g.input(np.int32([[1, 1, 0]]))
    tables = g.normal(4, 8), g.normal(6, 8), g.normal(2, 8)
    assert_agrees(
        g,
        skip,
        g.SkipSimplifiedLayerNormalization(x, skip, vector, **MS),
        g.EmbedLayerNormalization(ids, mask, *tables, vector, vector, mask, outputs=2, **MS)[0],
        g.FusedConv(
            image,
            g.normal(4, 4, 1, 1),
            g.normal(4),
            image,
            activation="HardSigmoid",
            activation_params=[0.1, 0.4],
            **MS,
        ),
        g.FusedGemm(
            g.input((3, 8)),
            g.normal(8, 8),
            vector,
            activation="LeakyRelu",
            activation_alpha=0.2,
            **MS,
        ),
        g.FusedMatMul(x, x, transB=1, alpha=0.5, **MS),
        *(g.BiasGelu(x, vector, **MS), g.FastGelu(x, vector, **MS), g.QuickGelu(x, **MS)),
    )


@pytest.mark.parametrize("causal", [0, 1])
def test_attention(causal):
    g = Sketch()
    x, mask = g.input((2, 5, 16)), g.input(np.int32([[1] * 5, [1, 1, 1, 0, 0]]))
    attributes = {"num_heads": 2, "unidirectional": causal, **MS}
    weights = g.normal(16, 48) / 4, g.normal(48)
    tables = g.normal(9, 4), g.normal(9, 4)
    assert_agrees(
        g,
        g.Attention(x, *weights, mask, **attributes),
        g.Attention(x, *weights, g.input(np.int32([5, 2])), **attributes),
        g.MultiHeadAttention(
            x, g.input((2, 5, 16)), g.input((2, 5, 16)), weights[1], mask, **attributes
        ),
        g.RotaryEmbedding(x, g.input(np.int64([2])), *tables, interleaved=causal, **MS),
        within=1e-4,
    )


@pytest.mark.parametrize(
    ("count", "past", "window"), [(5, 0, -1), (1, 6, -1), (1, 6, 3), (3, 4, -1)]
)
def test_group_query_attention(count, past, window):
    g, total = Sketch(), count + past
    q, k, v = (g.input((1, count, 16 * heads)) for heads in (4, 2, 2))
    caches = g.input((1, 2, past, 16)), g.input((1, 2, past, 16))
    lengths = g.input(np.int32([total - 1])), g.input(np.int32(total))
    attributes = {"num_heads": 4, "kv_num_heads": 2, "do_rotary": 1, "local_window_size": window}
    operands = q, k, v, *caches, *lengths, g.normal(9, 8), g.normal(9, 8)
    assert_agrees(g, *g.GroupQueryAttention(*operands, outputs=3, **attributes, **MS), within=1e-4)
