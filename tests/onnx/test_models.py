"""Public ONNX models, against ONNX Runtime."""

import numpy as np
import pytest

import splice
from splice.ir.work import count_macs
from splice.loading.graphs import graph_of
from splice.planning.hosting import Hosting
from splice.planning.vendors import Vendors, discover
from tests.support.onnx_models import (
    DOWNLOADED_MODELS,
    QUANTIZED,
    SHARED_MODELS,
    distance,
    inputs_for,
    kinds_in,
    oracle,
    path_of,
    tokens,
)
from tests.support.vendors import need_vendor

# Two right implementations of these differ by the model's own rounding noise, so each is held to
# be as near its float model as ONNX Runtime is.
FLOAT_TWINS = QUANTIZED | {"minilm_dyn8": "minilm_f32"}


def noise(found, expected):
    return np.mean([np.std(a - b) / np.std(b) for a, b in zip(found, expected, strict=True)])


def assert_right(name, found, feeds):
    expected = oracle(path_of(name)).run(None, feeds)
    if name in FLOAT_TWINS:
        exact = oracle(path_of(FLOAT_TWINS[name])).run(None, feeds)
        assert noise(found, exact) <= 1.25 * noise(expected, exact)
    else:
        assert max(map(distance, found, expected)) < 1e-4


@pytest.mark.parametrize("name", SHARED_MODELS + DOWNLOADED_MODELS)
def test_it_loads_with_defaults_and_agrees(name):
    with splice.load(path_of(name)) as model:
        for seed in range(2):
            assert_right(name, model.run(feeds := inputs_for(name, seed)), feeds)


@pytest.mark.parametrize(
    ("name", "feeds"),
    [
        ("minilm_f32", tokens(9, batch=3)),
        ("nnsplit_en", {"input": np.arange(600, dtype=np.uint8).reshape(2, 300)}),
        ("ppocr_direction", {"x": np.ones((2, 3, 33, 71), np.float32)}),
        (
            "silero_vad",
            {
                "input": np.sin(np.arange(576, dtype=np.float32)).reshape(2, 288),
                "state": np.zeros((2, 2, 128), np.float32),
                "sr": np.array(8000),
            },
        ),
    ],
)
def test_other_shapes(name, feeds):
    with splice.load(path_of(name)) as model:
        assert_right(name, model.run(feeds), feeds)


def test_piper_speaks():
    path, phonemes = path_of("piper"), np.random.default_rng(0).integers(1, 60, (1, 41))
    feeds = {"input": phonemes, "input_lengths": np.array([41]), "scales": np.float32([0, 1, 0])}
    with splice.load(path) as model:
        assert distance(model.run(feeds)[0], oracle(path).run(None, feeds)[0]) < 1e-3
        (noisy,) = model.run(feeds | {"scales": np.float32([0.667, 1, 0.8])})
        assert 0.01 < noisy.std() < 1


@pytest.mark.parametrize(
    "name", ["mnist_cntk", "ppocr_direction", "yunet_n_320", "yunet_n_320_qdq"]
)
def test_only_the_input_is_transposed(name):
    shapes = {key: value.shape for key, value in inputs_for(name).items()}
    kinds = kinds_in(splice.load(path_of(name), input_shapes=shapes))
    assert "TRANSPOSE" not in kinds[kinds.index("CONV_2D") :]


@pytest.mark.parametrize(
    ("name", "vendor"), [("yunet_n_320_qdq", "ethos_u_sim"), ("yunet_n_320", "mali_opencl")]
)
@pytest.mark.slow
def test_an_accelerator_gets_the_multiply_adds(name, vendor):
    need_vendor(vendor)
    graph = graph_of(Vendors(discover([], Hosting()), 1, {}), path_of(name))
    with splice.load(path_of(name), [vendor]) as model:
        plan = model.plan
        own = {
            (each.index, each.kind.rpartition("/")[2])
            for each in plan.placements
            if each.partition is not None and plan.partitions[each.partition].vendor == vendor
        }
        macs = [(count_macs(graph, op), (op.source, op.kind) in own) for op in graph.operators]
        assert sum(n for n, is_own in macs if is_own) > 0.9 * sum(n for n, _ in macs) > 0
        found = model.run(feeds := inputs_for(name))
    assert_right(name, found, feeds)
    if vendor == "ethos_u_sim":  # Its LOGISTIC may differ by one LSB at these scales.
        for ours, exact in zip(
            found, splice.load(path_of(name), ["reference"]).run(feeds), strict=True
        ):
            assert np.abs(ours - exact).max() <= 1.001 * np.diff(np.unique(exact)).min()
