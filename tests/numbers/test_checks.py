"""The catalogue, the bounds, and authors' own models."""

import numpy as np
import pytest

import splice
from splice.conformance import numbers
from splice.conformance.numbers.sample import Sample
from splice.conformance.numbers.tolerance import find_mismatch
from splice.ir.graph import Quantization
from splice.ir.operators import OPERATORS
from tests.support.cases import Case, reference
from tests.support.models import adder
from tests.support.needs import need_model

CPU = numbers.Subject("cpu", threads=1)
# `simplify` leaves none of these for a vendor.
RESOLVED = {"BROADCAST_ARGS", "CALL_ONCE", "DENSIFY", "RANGE", "RANK", "SHAPE", "UNIQUE"}
RESOLVED |= {"VAR_HANDLE", "WHERE", "ZEROS_LIKE"}
RESOLVED |= {"DILATE", "STABLEHLO_CASE", "STABLEHLO_PAD", "STABLEHLO_REDUCE_WINDOW"}


@pytest.mark.slow
def test_a_vendor_that_claims_everything_runs_every_operator(settings):
    subject = numbers.Subject("reference")
    names = [name for name in numbers.names() if not name.endswith(("float32", "int8", "int16"))]
    outcomes = [numbers.check(name, subject, settings) for name in names]
    assert [each for each in outcomes if each.failures or each.notes or not each.ran] == []
    cells = numbers.support_matrix(outcomes)
    ran = {cell.operator for cell in cells if cell.ran}
    composites = {name for name in ran if "." in name}  # Each has a row under its own name.
    assert {"odml.rms_norm", "odml.scaled_dot_product_attention"} <= composites
    assert ran - composites == OPERATORS.keys() - RESOLVED - {"STABLEHLO_COMPOSITE"}


def test_samples_are_single_operators_with_their_inputs():
    drawn = list(numbers.samples(0))
    assert {graph.operators[0].label for _, graph, _ in drawn} > {"CONV_2D", "LSTM", "GATHER"}
    for name, graph, values in drawn:
        assert len(graph.operators) == 1, name
        assert [graph.tensors[index].shape for index in graph.inputs] == [v.shape for v in values]


def verdict(case, output, change, exact=False):
    """The rule that is broken by a vendor whose result is `change` of the right one."""
    graph = reference().simplify(case.file(output))
    sample = reference().evaluate(Sample.of("", graph, case.values))
    actual = np.asarray(change(sample.values[graph.outputs[0]].copy()))
    mismatch = find_mismatch(reference(), sample, () if exact else graph.operators, [actual])
    return mismatch and mismatch.rule


@pytest.mark.parametrize(("share", "rule"), [(0.95, None), (1.05, "9.3")])
def test_the_float_bound_is_that_of_the_specification(share, rule):
    case = Case(0)
    source, weights = case.array((3, 500), "float32"), case.array((7, 500), "float32")
    output = case.operator("FULLY_CONNECTED", [case.feed(source), case.constant(weights)])
    bound = (500 + 8) * 2.0**-23 * (np.abs(source) @ np.abs(weights).T)

    def change(values):
        values[1, 2] += share * bound[1, 2]
        return values

    assert verdict(case, output, change) == rule


@pytest.mark.parametrize(
    ("right", "given", "exact", "rule"),
    [
        (np.nan, -np.nan, True, None),
        (0.0, -0.0, True, "5.6"),
        (0.0, -0.0, False, None),
        (1e-38, 0.0, False, None),
        (1.0, np.nan, False, "9.3"),
        (np.nan, 1.0, False, "9.3"),
        (np.inf, 3e38, False, "9.3"),
        (np.inf, -np.inf, False, "9.3"),
    ],
)
def test_special_floats(right, given, exact, rule):
    case = Case(0)
    output = case.operator("NEG", [case.feed(np.float32([-right]))])
    assert verdict(case, output, lambda _: np.float32([given]), exact) == rule


@pytest.mark.parametrize(
    ("dtype", "right", "given", "rule"),
    [
        ("int8", 5, 6, None),
        ("int8", 5, 7, "9.2"),
        ("int8", 127, -128, "9.2"),
        ("uint8", 0, 255, "9.2"),
        ("int32", 5, 6, "9.2"),
        ("int64", 2**62, 2**62 + 1, "9.2"),
        ("bool", True, False, "9.2"),
    ],
)
def test_only_a_quantised_result_has_a_step_to_be_within(dtype, right, given, rule):
    case = Case(0)
    source = case.feed(np.array([right], dtype), Quantization.of(1) if "8" in dtype else None)
    output = case.operator("TILE", [source, case.ints([1])])
    assert verdict(case, output, lambda _: np.array([given], dtype)) == rule


@pytest.mark.parametrize(
    "name",
    [
        "mlperf_resnet8_f32",
        "mlperf_kws_dynrange",
        "mlperf_vww_int8",
        "wakeword_okay_nabu_stateful_int8",
    ],
)
def test_cpu_passes_on_public_models(name, settings):
    outcome = numbers.check_model(need_model(name), CPU, settings)
    assert outcome.failures == ()
    assert outcome.ran == sum(cell.claimed for cell in outcome.cells) > 0


def test_an_honest_inexact_vendor_passes_on_a_deep_model(subject, settings):
    model = need_model("mlperf_ad_int8")
    assert numbers.check_model(model, subject("roughly", "rounds_once"), settings).failures == ()
    assert numbers.check_model(model, subject("roughly", "fuses_badly"), settings).failures


@pytest.mark.parametrize(
    ("model", "inputs", "message"),
    [
        (None, None, "m.tflite: cannot read the file"),
        (b"not a model", None, "m.tflite: "),
        (adder(), b"not an archive", "m.npz is not a usable NumPy file"),
        (adder(), {"a": np.zeros((2, 3), "float32")}, r"must hold 'b' as float32 \(2, 3\)"),
        (adder(), dict.fromkeys("ab", np.zeros((2, 3))), "must hold 'a' as float32"),
    ],
    ids=["absent", "damaged", "damaged inputs", "missing input", "wrong type"],
)
def test_bad_files_are_refused(model, inputs, message, settings, tmp_path):
    if model:
        (tmp_path / "m.tflite").write_bytes(model)
    if isinstance(inputs, dict):
        np.savez(tmp_path / "m.npz", **inputs)
    elif inputs:
        (tmp_path / "m.npz").write_bytes(inputs)
    with pytest.raises(splice.Error, match=message):
        numbers.check_model(tmp_path / "m.tflite", CPU, settings)
