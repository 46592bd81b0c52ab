"""The options `fp16` and `fp16_activations`, against NumPy in float64."""

import numpy as np
import pytest

import splice
from splice.conformance.numbers.cases import kernels
from splice.ir.operators.spec import Padding
from tests.mali import sizes
from tests.mali.opencl import VENDOR, Device, load
from tests.support.cases import Case, run_on


def product(inputs, weights):
    case = Case(0)
    return case.model(case.operator("FULLY_CONNECTED", [case.feed(inputs), case.constant(weights)]))


@pytest.mark.usefixtures("device")
def test_fp16_rounds_weights_and_sums_in_float32():
    halved = Device(fp16="true")
    # One product for each result, with ties, subnormal halves and the largest half.
    weights = np.float32([1 + 2**-11, 1 + 3 * 2**-11, -0.1, 3e-6, 2**-25, 2 - 2**-12, 65504, 0])
    weights, one = weights.reshape(-1, 1), np.ones((1, 1), np.float32)
    [actual] = halved.run(product(one, weights), [one], [weights.T])
    assert actual.tolist() == weights.T.astype(np.float16).tolist() != weights.T.tolist()

    large = np.full((1, 64), 300, np.float32)
    assert halved.run(product(large, large), [large], [one])[0].item() == 64 * 300 * 300

    weights[0] = 1e6  # Beyond half precision, so this layer stays in float32.
    assert halved.run(product(one, weights), [one], [weights.T])[0].tolist() == weights.T.tolist()


@pytest.mark.parametrize("make", [kernels.conv, kernels.depthwise])
@pytest.mark.usefixtures("device")
def test_fp16_convolutions_are_within_the_weights_rounding(make):
    halved = Device(fp16="true")
    for seed in range(4):
        case = Case(seed)
        data = case.model(make(case, "float32"))
        expected = run_on("reference", data, case.values)
        [actual] = halved.run(data, case.values, expected)
        terms = case.tensors[case.operators[0].inputs[1]].size // actual.shape[-1]
        assert np.abs(actual - expected[0]).max() <= (16 * terms + 4) * 2.0**-11


def run_profiled(data, values, library):
    """The outputs, and the names of the kernels that made them."""
    with load(data, fp16_activations="true", library=library, cache="") as model:
        return model.run(*values), [time.kernel for time in model.bind(values).profile()]


@pytest.mark.parametrize(("value", "weight"), [(65504, 16), (-65504, 1 / 32), (2**-10, 2**-12)])
def test_sums_in_float16_neither_overflow_nor_stop_growing(arm_library, value, weight):
    inputs, weights = np.full((5, 4096), value, np.float32), np.full((3, 4096), weight, np.float32)
    [actual], used = run_profiled(product(inputs, weights), [inputs], arm_library)
    assert any(name.endswith("_half") for name in used)
    np.testing.assert_allclose(actual, 4096 * value * weight, 2**-8)


@pytest.mark.parametrize(
    "make", [sizes.gemm_tiles, sizes.conv_tiles, sizes.deep, sizes.transposed_phases]
)
def test_float16_arithmetic_is_close(arm_library, make):
    halved = Device(fp16_activations="true", library=arm_library, cache="")
    for seed in range(6):
        case = Case(seed)
        data = case.model(make(case, "float32"))
        [expected] = run_on("reference", data, case.values)
        [actual] = halved.run(data, case.values, [expected])
        assert 0 < np.abs(actual - expected).max() <= 2**-8 * np.abs(expected).max()


def test_what_may_leave_the_range_of_float16_stays_in_float32(arm_library):
    """A layer's result is stored as float16. Its square, their sum and a masked score are not."""
    case, window = Case(0), {"padding": Padding.VALID, "stride_h": 1, "stride_w": 1}
    image = np.full((1, 2, 2, 8), 100, np.float32)
    operands = [case.feed(image), case.constant(np.ones((8, 1, 1, 8), np.float32))]
    layer = case.operator("RELU", [case.operator("CONV_2D", operands, **window)])
    squares = case.operator("SUM", [case.operator("MUL", [layer, layer]), case.ints([1, 2, 3])])
    masked = case.operator(
        "NEG", [case.operator("ADD", [layer, case.constant(np.float32([-1e30]))])]
    )
    (total, scores), used = run_profiled(case.model([squares, masked]), [image], arm_library)
    assert "f16_gemm_4x4_half" in used
    assert total.item() == 32 * 800**2
    assert set(scores.flat) == {np.float32(1e30)}


@pytest.mark.usefixtures("device")
def test_the_precision_is_declared():
    one = np.ones((1, 8), np.float32)
    for options, precision in [({}, "float32"), ({"fp16_activations": "true"}, "float16")]:
        plan = splice.load(product(one, one), [VENDOR], options={VENDOR: options}).plan
        assert [(each.precision or "float32") for each in plan.placements] == [precision]
