"""Interpreters that we did not write, which Splice's answers are compared with."""

import platform
import sys
import warnings

import numpy as np
import pytest

from tests.support.needs import need_module

# The one platform for which pyproject.toml installs it: there is no wheel for Arm.
MICRO_IS_PUBLISHED = platform.machine() == "x86_64" and sys.version_info[:2] == (3, 11)


class Micro:
    """PyPI's tflite-micro. `run` keeps state, and `tensor` shows any tensor afterwards."""

    def __init__(self, data, arena_size=64 << 20):
        if not MICRO_IS_PUBLISHED:
            pytest.skip("tflite-micro is published only for x86-64, and pinned to Python 3.11")
        runtime = need_module("tflite_micro.python.tflite_micro.runtime", "tflite-micro")
        self._outputs = runtime.convert_bytearray_to_object(data).subgraphs[0].outputs
        self._interpreter = runtime.Interpreter.from_bytes(
            data,
            arena_size=arena_size,
            intrepreter_config=runtime.InterpreterConfig.kPreserveAllTensors,
        )

    def run(self, *inputs):
        for index, value in enumerate(inputs):
            self._interpreter.set_input(value, index)
        self._interpreter.invoke()
        return [self._interpreter.get_output(i).copy() for i in range(len(self._outputs))]

    def tensor(self, index):
        return self._interpreter.GetTensor(index, 0)["tensor_data"].copy()


class LiteRt:
    """LiteRT's reference kernels, or with `kernels="AUTO"` its default XNNPACK delegate."""

    def __init__(self, data, kernels="BUILTIN_REF"):
        litert = need_module("ai_edge_litert.interpreter", "ai-edge-litert")
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            self.interpreter = litert.Interpreter(
                model_content=data,
                experimental_op_resolver_type=getattr(litert.OpResolverType, kernels),
                experimental_preserve_all_tensors=kernels != "AUTO",
            )
        self.interpreter.allocate_tensors()

    def run(self, *inputs):
        interpreter = self.interpreter
        for details, value in zip(interpreter.get_input_details(), inputs, strict=True):
            interpreter.set_tensor(details["index"], value)
        interpreter.invoke()
        return [self.tensor(details["index"]) for details in interpreter.get_output_details()]

    def tensor(self, index):
        return self.interpreter.get_tensor(index)


def assert_identical(actual, expected, what=""):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), what
    np.testing.assert_array_equal(actual, expected, err_msg=str(what))


def assert_within_steps(actual, expected, steps, what=""):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), what
    assert np.abs(actual.astype(np.int64) - expected).max(initial=0) <= steps, what


def assert_close(actual, expected, depth, magnitude=None, what=""):
    """The specification's bound for a float result that sums `depth` terms.

    `magnitude` is the sum of the terms' absolute values. Without it, the largest expected value
    stands in, which is stricter wherever terms cancel.
    """
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), what
    if magnitude is None:
        magnitude = np.abs(expected[np.isfinite(expected)]).max(initial=0)
    bound = (depth + 8) * 2.0**-23 * np.asarray(magnitude, np.float64) + 2.0**-120
    close = np.isclose(actual, expected, rtol=0, atol=bound, equal_nan=True)
    assert close.all(), (
        f"{what}: {actual[~close][:5]} should be {expected[~close][:5]}, within {np.max(bound):.3g}"
    )
