"""Each kernel against `reference`, and whole models against the oracles."""

import re

import numpy as np
import pytest

import splice
from splice.conformance.numbers.cases import kernels
from splice.importers.tflite.reader import read_tflite
from splice.ir.graph import Quantization
from tests.mali import sizes
from tests.mali.cases import FORMS, check, draw
from tests.mali.opencl import load
from tests.models.test_whole_models import FLOAT, INT8, UINT8
from tests.support import oracles
from tests.support.cases import FLOAT_AND_8_BIT, Case
from tests.support.models import adder, random_inputs, with_logits
from tests.support.needs import ROOT, need_model


@pytest.mark.parametrize(
    ("make", "dtype"),
    [*sizes.LAYERS, *sizes.OTHERS, *((kernels.large, dtype) for dtype in FLOAT_AND_8_BIT)],
    ids=lambda value: getattr(value, "__name__", value),
)
def test_matches_reference(device, make, dtype):
    check(device, make, dtype, count=10)


def test_it_takes_every_operator_that_its_page_lists(device):
    page = (ROOT / "docs/vendors/mali_opencl.md").read_text()
    table = page.partition("| Operator |")[2].partition("\n\n")[0]
    listed = {name for row in table.split("\n") for name in re.findall(r"`([A-Z]\w+)`", row)}
    taken = {
        op.kind
        for form in (*FORMS, *sizes.OTHERS)
        for _, case, _ in draw(device, *form, range(3))
        for op in case.operators
    }
    assert len(listed) > 80
    assert listed - taken <= {"ZEROS_LIKE"}  # The host makes that one a constant.


@pytest.mark.parametrize("name", [*INT8, *UINT8, *FLOAT])
@pytest.mark.usefixtures("device")
def test_whole_models_match_the_oracles(name):
    stored = need_model(name).read_bytes()
    graph = read_tflite(stored).graphs[0]
    wanted = [*graph.outputs, *(op.inputs[0] for op in graph.operators if op.kind == "SOFTMAX")]
    filters = [graph.tensors[op.inputs[1]] for op in graph.operators if op.kind == "CONV_2D"]
    oracle = (oracles.Micro if name in INT8 else oracles.LiteRt)(stored)
    with load(with_logits(stored)) as model:
        for seed in range(2):
            inputs = random_inputs(model, seed)
            oracle.run(*inputs)
            for actual, index in zip(model.run(*inputs), wanted, strict=True):
                if name in FLOAT:
                    depth = max(int(np.prod(tensor.shape[1:])) for tensor in filters)
                    oracles.assert_close(actual, oracle.tensor(index), depth)
                else:
                    oracles.assert_identical(actual, oracle.tensor(index))


@pytest.mark.parametrize("dtype", FLOAT_AND_8_BIT)
def test_a_deep_layer_with_few_results_uses_split_k(device, dtype):
    case = Case(0)
    layer = kernels.weighted(case, "FULLY_CONNECTED", dtype, (1, 1152), (8, 1152), 0)
    bound = device.bind(device.load(case.model(layer)))
    bound.context.invoke()
    assert bound.metric("launches") == 2


def test_verdicts_call_only_integers_exact(device):
    assert [verdict.exact for verdict in device.verdicts(adder(dtype="int8"))] == [True]
    assert [verdict.exact for verdict in device.verdicts(adder(dtype="float32"))] == [False]


def test_a_declined_operator_is_also_refused_at_loading(device):
    data, reason = adder(dtype="int16"), "quantised operands must be int8 or uint8"
    assert device.refusals(data) == [reason]
    with pytest.raises(splice.VendorError, match=reason):
        device.load(data)


def gather(case, index):
    return case.operator("GATHER", [case.constant(np.float32([3, 4])), case.feed(index)])


def gather_nd(case, index):
    return case.operator("GATHER_ND", [case.constant(np.float32([3, 4])), case.feed(index[None])])


def look_up(case, index):
    table = case.constant(np.int8([[6], [8]]), Quantization.of(0.5))
    return case.operator("EMBEDDING_LOOKUP", [case.feed(index), table], "float32")


def slice_from(case, index):
    operands = [case.constant(np.float32([3, 4])), case.feed(index), case.ints([1])]
    return case.operator("SLICE", operands)


@pytest.mark.parametrize("make", [gather, gather_nd, look_up, slice_from])
@pytest.mark.usefixtures("device")
def test_an_index_out_of_range_fails_only_its_own_run(make):
    case = Case(0)
    with load(case.model(make(case, np.int32([0])))) as model:
        for bad in (2, -1, 2**31 - 1):
            with pytest.raises(splice.Error, match=r"out of range|do not fit"):
                model.run(np.full_like(case.values[0], bad))
            assert model.run(np.ones_like(case.values[0]))[0].item() == 4


@pytest.mark.usefixtures("device")
def test_results_that_no_integer_holds_are_errors():
    case = Case(0)
    quotient = case.operator("DIV", [case.ints([7, -(2**31)]), case.feed(np.int32([2, -1]))])
    with load(case.model(quotient)) as model:
        assert model.run(*case.values)[0].tolist() == [3, -(2**31)]
        with pytest.raises(splice.Error, match="divisor of zero"):
            model.run(np.int32([1, 0]))
    case = Case(0)
    root = case.operator("SQRT", [case.feed(np.int8([5, 21]), Quantization.of(1, 5))])
    with load(case.model(root)) as model:
        assert model.run(*case.values)[0].tolist() == [5, 9]
        with pytest.raises(splice.Error, match="is negative"):
            model.run(np.int8([4, 21]))
