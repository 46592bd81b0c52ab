"""The operators that both `reference` and `cpu` run, against the oracles."""

import pytest

from tests.support import cpu_cases, oracles
from tests.support.cases import check, for_random_cases, oracle_for


@pytest.mark.parametrize(("make", "dtype"), cpu_cases.TYPED_CASES)
@for_random_cases
def test_matches_the_oracle(make, dtype, case):
    oracle = oracles.LiteRt if make is cpu_cases.reshape else oracle_for(dtype)
    if make.__name__.startswith("fully_connected") and oracle is oracles.LiteRt:
        case.steps = 1  # LiteRT rounds once here, and Splice twice, as tflite-micro does.
    check(case, make(case, dtype), oracle, on_cpu=True)
