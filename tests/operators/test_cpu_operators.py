"""The operators that both `reference` and `cpu` run, against the oracles."""

import pytest

from splice.conformance.numbers.cases import kernels
from tests.support import oracles
from tests.support.cases import check, for_random_cases, oracle_of


@pytest.mark.parametrize("form", kernels.FORMS, ids=str)
@for_random_cases
def test_matches_the_oracle(form, case):
    outputs = form.make(case, form.dtype)
    oracle = oracle_of(form, case)
    if str(form).startswith("fully_connected") and oracle is oracles.LiteRt:
        case.steps = 1  # LiteRT rounds once here, and Splice twice, as tflite-micro does.
    check(case, outputs, oracle, on_cpu=True)
