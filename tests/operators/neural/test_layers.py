"""Convolutions, matrix products, pooling and activations, against the oracles."""

from functools import partial

import pytest

from tests.operators.neural import layer_cases, twins
from tests.support import oracles
from tests.support.cases import check, for_random_cases

# Where tflite-micro does not run an int8 or int16 case, or LiteRT's reference kernels another.
OTHER_ORACLES = {
    layer_cases.fully_connected_with_zero_point: twins.InUint8,
    layer_cases.fully_connected_to_int16: twins.InUint8,
    layer_cases.fully_connected_with_int16_weights: oracles.LiteRt,
    layer_cases.batch_matmul_with_int8_weights: oracles.LiteRt,
    layer_cases.transpose_conv_with_int32_bias: oracles.LiteRt,
    layer_cases.mediapipe_transpose_conv: partial(oracles.LiteRt, kernels="AUTO"),
    layer_cases.tanh_to_any_scale: oracles.LiteRt,
}


def litert_for(make, dtype):
    def load(data):
        if dtype == layer_cases.DYNAMIC_RANGE:
            data = twins.in_float(data)
        if make in (layer_cases.conv, layer_cases.depthwise_conv):
            data = twins.with_bias(data)
        return oracles.LiteRt(data)

    return load


@pytest.mark.parametrize(
    ("make", "dtype"), layer_cases.CASES, ids=lambda value: getattr(value, "__name__", value)
)
@for_random_cases
def test_matches_the_oracle(make, dtype, case):
    usual = oracles.Micro if dtype in ("int8", "int16") else litert_for(make, dtype)
    oracle = OTHER_ORACLES.get(make, usual)
    if make.__name__.startswith("fully_connected") and oracle is not oracles.Micro:
        case.steps = 1  # LiteRT rounds once here, and Splice twice, as tflite-micro does.
    check(case, make(case, dtype), oracle)
