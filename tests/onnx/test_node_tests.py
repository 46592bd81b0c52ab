"""ONNX's own tests of single operators, as far as they are on plain numeric tensors."""

import warnings
from collections import Counter

import numpy as np
import pytest

import splice
from tests.support.onnx_models import libraries, oracle

MIN_SHARE = 0.8


def plain_cases():
    onnx, _ = libraries()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        from onnx.backend.test.case.node import collect_testcases

        cases = collect_testcases(None)

    def array(value):
        is_proto = isinstance(value, onnx.TensorProto)
        return onnx.numpy_helper.to_array(value) if is_proto else value

    def is_plain(value):
        dtype = getattr(value, "dtype", np.dtype(object))
        return dtype.kind in "biuf" and dtype.isbuiltin == 1

    for case in cases:
        inputs, outputs = ([array(each) for each in side] for side in case.data_sets[0])
        if "_expanded" not in case.name and all(map(is_plain, (*inputs, *outputs))):
            names = (each.name for each in case.model.graph.input)
            yield case, dict(zip(names, map(np.asarray, inputs), strict=False)), outputs


def passes(case, found, expected):
    return len(found) == len(expected) and all(
        (a.dtype, a.shape) == (b.dtype, b.shape)
        and np.allclose(a, b, case.rtol, case.atol, equal_nan=True)
        for a, b in zip(found, expected, strict=True)
    )


def oracle_passes(case, feeds, expected):
    try:
        return passes(case, oracle(case.model.SerializeToString(), True).run(None, feeds), expected)
    except Exception:  # Its errors have no base class of their own.
        return False


def with_constant_operands(case, feeds):
    """The model with all its inputs but the first as initializers, as real models have them."""
    onnx, _ = libraries()
    model = onnx.ModelProto.FromString(case.model.SerializeToString())
    constants = list(feeds.items())[1:]
    model.graph.initializer.extend(onnx.numpy_helper.from_array(v, name) for name, v in constants)
    return model.SerializeToString(), dict(list(feeds.items())[:1])


def outcome(case, data, feeds, expected):
    try:
        with splice.load(data, threads=1) as model:
            return "passed" if passes(case, model.run(feeds), expected) else "wrong"
    except splice.UnsupportedError:
        return "refused"


@pytest.mark.slow
def test_most_that_onnx_runtime_passes_pass_and_the_rest_are_refused():
    outcomes, wrong = Counter(), []
    for case, feeds, expected in plain_cases():
        if oracle_passes(case, feeds, expected):
            found = outcome(case, case.model.SerializeToString(), feeds, expected)
            outcomes[found] += 1
            fixed = outcome(case, *with_constant_operands(case, feeds), expected)
            wrong += [case.name] * ("wrong" in (found, fixed))
    print(dict(outcomes))
    assert not wrong
    assert outcomes.total() > 1000
    assert outcomes["passed"] >= MIN_SHARE * outcomes.total()
