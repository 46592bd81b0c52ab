"""Every model in the manifest, with default settings, against the oracle that the manifest
names.
"""

import functools
from pathlib import Path

import numpy as np
import pytest

import splice
from splice.importers.tflite.reader import read_tflite
from splice.importers.tflite.writer import write_tflite
from tests.support import comparison, oracles
from tests.support.models import random_inputs
from tests.support.needs import need_model
from tools.downloads import manifest

ENTRIES = [
    {"name": Path(file).stem, **entry} for file, entry in manifest().items() if "oracle" in entry
]
ORACLES = {
    "tflite-micro": oracles.Micro,
    "litert-reference": oracles.LiteRt,
    "litert-xnnpack": functools.partial(oracles.LiteRt, kernels="AUTO"),
}
for_each_model = pytest.mark.parametrize("entry", ENTRIES, ids=lambda entry: entry["name"])


def is_stateful(graph):
    return bool(graph.states) or any(
        op.kind in comparison.VARIABLE_OPERATORS for op in graph.operators
    )


@for_each_model
def test_end_to_end(entry):
    data = need_model(entry["name"]).read_bytes()
    stored, model = read_tflite(data), splice.load(data, options=comparison.IN_FLOAT)
    if entry.get("dynamic_range"):
        # The test below holds these to the oracle's own arithmetic, and tests/cpu checks rounding.
        data = write_tflite(comparison.with_float_weights(stored))
    oracle = ORACLES[entry["oracle"]](data)
    # Errors add up along the graph, so a float model gets the sum of its operators' bounds.
    depth = sum(comparison.depth(graph, op) for graph in stored.graphs for op in graph.operators)
    runs = [random_inputs(model, seed) for seed in range(6 if is_stateful(stored.graphs[0]) else 1)]
    first = None
    for inputs in runs:
        outputs = model.run(*inputs)
        first = first or outputs
        for actual, expected in zip(outputs, oracle.run(*inputs), strict=True):
            if expected.dtype.kind == "f":
                oracles.assert_close(actual, expected, min(depth, comparison.MAX_DEPTH))
            else:
                oracles.assert_identical(actual, expected)
    if len(runs) > 1:
        model.reset()
        assert model.run(*runs[0])[0].tobytes() == first[0].tobytes()


def tensors_through_xnnpack(stored, inputs):
    """The delegate shows only outputs, and never the weights that it widens for itself."""
    graph = stored.graphs[0]
    widening = [op for op in graph.operators if op.kind == "DEQUANTIZE"]
    inner = [index for op in graph.operators if op not in widening for index in op.outputs]
    results = oracles.LiteRt(comparison.with_outputs(stored, inner), "AUTO").run(*inputs)
    tensors = dict(zip([*graph.inputs, *inner], [*inputs, *results], strict=True))
    for op in widening:
        (tensors[op.outputs[0]],) = oracles.LiteRt(comparison.alone(stored, op, None)[0]).run()
    return tensors


@for_each_model
@pytest.mark.slow
def test_operator_by_operator(entry):
    """Each operator is given the oracle's own inputs, so no error is inherited or hidden."""
    data = need_model(entry["name"]).read_bytes()
    stored = read_tflite(data)
    graph = stored.graphs[0]
    with splice.load(data) as model:
        inputs = random_inputs(model)
    if entry["oracle"] == "litert-xnnpack":
        tensor = tensors_through_xnnpack(stored, inputs).__getitem__
    else:
        oracle = ORACLES[entry["oracle"]](data)
        oracle.run(*inputs)
        tensor = oracle.tensor

    for op in graph.operators:
        if op.kind not in comparison.VARIABLE_OPERATORS:
            comparison.check_operator(stored, op, tensor, entry["oracle"] != "tflite-micro")


@pytest.mark.parametrize("name", ["mlperf_vww_int8", "mobilenet_v2_035_96_embedder_dynbatch"])
def test_a_batch_equals_single_runs(name):
    single = splice.load(need_model(name))
    (port,) = single.inputs
    batched = splice.load(need_model(name), input_shapes={port.name: (4, *port.shape[1:])})
    (batch,) = random_inputs(batched)
    expected = np.concatenate([single.run(image[None])[0] for image in batch])
    oracles.assert_identical(batched.run(batch)[0], expected)


def test_each_signature_matches_litert():
    data = need_model("multi_signature_f32").read_bytes()
    interpreter = oracles.LiteRt(data).interpreter
    keys = splice.load(data).plan.signatures
    assert sorted(keys) == sorted(interpreter.get_signature_list())
    assert len(keys) > 1
    for key in keys:
        model = splice.load(data, signature=key)
        inputs = dict(zip((port.name for port in model.inputs), random_inputs(model), strict=True))
        outputs = {
            port.name: array.tolist()
            for port, array in zip(model.outputs, model.run(**inputs), strict=True)
        }
        assert outputs == {
            name: array.tolist()
            for name, array in interpreter.get_signature_runner(key)(**inputs).items()
        }
