"""Vendors that cannot compile or load a large partition."""

import numpy as np
import pytest

import splice
from splice.conformance.numbers.cases import full_size
from tests.bridges.stock import assert_all_identical
from tests.support.cases import Case
from tests.support.conforming import assert_conforms
from tests.support.models import adder, random_inputs, with_logits
from tests.support.needs import need_model

LIMITED = {"compiles_ten": "at most 10 operators", "loads_ten": "the SRAM is full"}


@pytest.fixture(scope="module", params=["generated", "public"])
def mobilenet(request):
    """The model, inputs, and the outputs of `reference`."""
    if request.param == "public":
        data = with_logits(need_model("mobilenet_v2_100_224_int8").read_bytes())
    else:
        case = Case(0)
        data = case.model(full_size.mobilenet(case, "int8"))
    with splice.load(data, ["reference"]) as reference:
        inputs = random_inputs(reference)
        return data, inputs, reference.run(*inputs)


@pytest.mark.parametrize("is_named", [False, True])
@pytest.mark.parametrize("vendor", LIMITED)
def test_mobilenet_is_split_and_is_right(vendor, is_named, mobilenet, install):
    install(vendor)
    data, inputs, expected = mobilenet
    with splice.load(data, [vendor] if is_named else None) as model:
        sizes = [len(each.ops) for each in model.plan.partitions if each.vendor == vendor]
        assert max(sizes) <= 10
        assert sum(sizes) > 55
        assert LIMITED[vendor] in " ".join(model.plan.notes)
        assert_all_identical(model.run(*inputs), expected)
        assert len(np.unique(expected[0])) > 5


def test_a_split_model_is_saved_as_it_runs(mobilenet, install, tmp_path):
    install("loads_ten")
    data, inputs, expected = mobilenet
    splice.load(data).save(tmp_path / "model.splice")
    assert_all_identical(splice.load(tmp_path / "model.splice").run(*inputs), expected)


def test_other_vendors_take_what_does_not_fit_even_alone(install):
    install("compiles_none")
    with pytest.warns(splice.VendorWarning, match="at most 0 operators"):
        model = splice.load(adder())
    assert [each.vendor for each in model.plan.partitions] == ["cpu"]
    assert "at most 0 operators" in model.plan.placements[0].reason


def test_strict_raises_what_splitting_does_not_cure(install):
    install("compiles_none")
    with pytest.raises(splice.VendorError, match="at most 0 operators"):
        splice.load(adder(), ["compiles_none"], strict=True)


@pytest.mark.slow
def test_a_vendor_with_a_limit_conforms(install, tmp_path):
    assert "numbers.mobilenet_int8" in assert_conforms(install("compiles_ten"), tmp_path)


def test_inspect_counts_the_weights_that_a_vendor_holds(cli, tmp_path):
    case = Case(0)
    weights = case.array((300, 3, 3, 32), "float32")
    operands = [case.operand((1, 9, 9, 32), "float32"), case.constant(weights)]
    output = case.operator("CONV_2D", operands, stride_h=2, stride_w=2)
    (path := tmp_path / "conv.tflite").write_bytes(case.model(output))
    report = cli("inspect", path, "--vendors", "cpu", "--json").json
    assert 1 <= report["memory"]["vendor_bytes"] / weights.nbytes < 2
