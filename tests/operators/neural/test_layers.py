"""Convolutions, matrix products, pooling and activations, against the oracles."""

from functools import partial

import pytest

from splice.conformance.numbers.cases import layers
from splice.conformance.numbers.cases.forms import Oracle
from tests.operators.neural import twins
from tests.support import oracles
from tests.support.cases import check, for_random_cases

# Where LiteRT's reference kernels do not run the case as it is.
OTHER_ORACLES = {
    layers.fully_connected_with_zero_point: twins.InUint8,
    layers.fully_connected_to_int16: twins.InUint8,
    layers.mediapipe_transpose_conv: partial(oracles.LiteRt, kernels="AUTO"),
}


def litert_for(make, dtype):
    def load(data):
        if dtype == layers.DYNAMIC_RANGE:
            data = twins.in_float(data)
        if make in (layers.conv, layers.depthwise_conv):
            data = twins.with_bias(data)
        return oracles.LiteRt(data)

    return load


@pytest.mark.parametrize("form", layers.FORMS, ids=str)
@for_random_cases
def test_matches_the_oracle(form, case):
    make, dtype, defined_by = form
    usual = oracles.Micro if defined_by is Oracle.MICRO else litert_for(make, dtype)
    oracle = OTHER_ORACLES.get(make, usual)
    if make.__name__.startswith("fully_connected") and oracle is not oracles.Micro:
        case.steps = 1  # LiteRT rounds once here, and Splice twice, as tflite-micro does.
    check(case, make(case, dtype), oracle)
