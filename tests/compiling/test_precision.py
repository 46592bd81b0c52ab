"""Devices that compute float32 operators in float16 or bfloat16."""

import numpy as np
import pytest

import splice
from tests.bridges.stock import Interpreted
from tests.support.cases import Case
from tests.support.conforming import assert_conforms, run_suite

LAYERS = {f"numbers.{name}" for name in ("ADD", "CONV_2D", "large_layers", "large_sizes")}
CASE = Case(0)
X = CASE.array((4, 64), "float32")
WEIGHTS = CASE.array((8, 64), "float32")
DENSE = CASE.model(CASE.operator("FULLY_CONNECTED", [CASE.feed(X), CASE.constant(WEIGHTS)]))


def vendor_of(model):
    (partition,) = model.plan.partitions
    return partition.vendor


def error_of(model):
    """Relative to the sum of the terms' absolute values."""
    (expected,) = Interpreted(DENSE).run(X)
    return np.max(np.abs(model.run(X)[0] - expected) / (np.abs(X) @ np.abs(WEIGHTS).T))


@pytest.mark.slow
def test_a_float16_vendor_conforms(install, tmp_path):
    passed = assert_conforms(install("half"), tmp_path)
    assert {"numbers.mobilenet_float32", "numbers.large_sizes", "numbers.non_finite"} < passed


def test_a_bfloat16_vendor_is_within_its_bound(install, tmp_path):
    assert "numbers.CONV_2D" in assert_conforms(install("brain"), tmp_path, LAYERS.__contains__)


def test_a_vendor_that_hides_its_precision_does_not_conform(install, tmp_path):
    (result,) = run_suite(install("secretly_half"), tmp_path, "numbers.FULLY_CONNECTED".__eq__)
    assert {each.rule for each in result.findings} == {"9.3"}


@pytest.mark.parametrize("placement", ["preference", "cost"])
def test_a_default_load_leaves_it_unused_and_says_why(placement, install):
    install("half")
    model = splice.load(DENSE, placement=placement)
    (placed,) = model.plan.placements
    assert (vendor_of(model), placed.precision) == ("cpu", "")
    assert "half declined: it computes in float16" in placed.reason
    assert error_of(model) < 1e-6


@pytest.mark.parametrize(
    "consent", [{"vendors": ["half"]}, {"precision": "float16"}, {"pin": {0: "half"}}], ids=str
)
def test_naming_the_vendor_or_the_precision_is_consent(consent, install):
    install("half")
    model = splice.load(DENSE, **consent)
    (placed,) = model.plan.placements
    assert (vendor_of(model), placed.precision) == ("half", "float16")
    assert 1e-5 < error_of(model) < 16 * 2**-10


def test_one_precision_is_no_consent_to_another(install):
    install("brain")
    assert vendor_of(splice.load(DENSE, precision="float16")) == "cpu"
    both = splice.load(DENSE, precision=["float16", "bfloat16"])
    assert vendor_of(both) == "brain"


@pytest.mark.parametrize("precision", ["half", 16, ["float16", "int8"]])
def test_an_unknown_precision_is_refused(precision):
    with pytest.raises(splice.InputError, match="precision must be one of float32, float16, bfl"):
        splice.load(DENSE, precision=precision)


def test_inspect_shows_the_precision(install, cli, tmp_path):
    install("half")
    (path := tmp_path / "dense.tflite").write_bytes(DENSE)
    assert "it computes in float16" in " ".join(cli("inspect", path).out.split())
    assert "float16" in cli("inspect", path, "--precision", "float16").out
