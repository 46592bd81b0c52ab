"""Layers with state, against the oracles, over several runs and after a reset."""

import pytest

import splice
from splice.conformance.numbers.cases import recurrent
from splice.conformance.numbers.cases.forms import DYNAMIC_RANGE, Oracle
from splice.conformance.numbers.runner import RUNS
from tests.operators.neural import twins
from tests.support import oracles
from tests.support.cases import for_random_cases


@pytest.mark.parametrize("form", recurrent.FORMS, ids=str)
@for_random_cases
def test_matches_the_oracle(form, case):
    make, dtype, defined_by = form
    data = case.model(make(case, dtype))
    if defined_by is Oracle.MICRO:
        oracle = oracles.Micro(data)
    else:
        oracle = oracles.LiteRt(twins.in_float(data) if dtype == DYNAMIC_RANGE else data)

    # Only the first input changes between runs: the others may be weights.
    first, *rest = case.values
    runs = [[case.array(first.shape, first.dtype), *rest] for _ in range(RUNS)]
    expected = [oracle.run(*inputs) for inputs in runs]
    with splice.load(data, ["reference"], strict=True) as model:
        for when in ("after loading", "after a reset"):
            for index, inputs in enumerate(runs):
                case.assert_matches(model.run(*inputs), expected[index], f"run {index} {when}")
            model.reset()
