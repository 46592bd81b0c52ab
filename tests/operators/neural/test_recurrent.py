"""Layers with state, against the oracles, over several runs and after a reset."""

import pytest

import splice
from tests.operators.neural import recurrent_cases, twins
from tests.operators.neural.layer_cases import DYNAMIC_RANGE
from tests.support import oracles
from tests.support.cases import for_random_cases

IN_MICRO = (recurrent_cases.svdf, recurrent_cases.sequence_lstm)


@pytest.mark.parametrize(
    ("make", "dtype"), recurrent_cases.CASES, ids=lambda value: getattr(value, "__name__", value)
)
@for_random_cases
def test_matches_the_oracle(make, dtype, case):
    data = case.model(make(case, dtype))
    if dtype in ("int8", "int16") and make in IN_MICRO:
        oracle = oracles.Micro(data)
    else:
        oracle = oracles.LiteRt(twins.in_float(data) if dtype == DYNAMIC_RANGE else data)

    # Only the first input changes between runs: the others may be weights.
    first, *rest = case.values
    runs = [[case.array(first.shape, first.dtype), *rest] for _ in range(recurrent_cases.RUNS)]
    expected = [oracle.run(*inputs) for inputs in runs]
    with splice.load(data, ["reference"], strict=True) as model:
        for when in ("after loading", "after a reset"):
            for index, inputs in enumerate(runs):
                case.assert_matches(model.run(*inputs), expected[index], f"run {index} {when}")
            model.reset()
