"""The layout operators against tflite-micro where it runs a case, and otherwise LiteRT."""

from functools import partial

import pytest

from tests.operators.layout.cases import CASES
from tests.support import oracles
from tests.support.cases import check, for_random_cases

SMALL_MICRO = partial(oracles.Micro, arena_size=1 << 20)


@pytest.mark.parametrize(
    ("make", "dtype"), CASES, ids=lambda value: getattr(value, "__name__", value)
)
@for_random_cases
def test_matches_the_oracles(make, dtype, case):
    outputs = make(case, dtype)
    if dtype not in make.litert or (
        dtype in make.micro
        and oracles.MICRO_IS_PUBLISHED
        and not getattr(case, "beyond_micro", False)
    ):
        check(case, outputs, SMALL_MICRO)
    else:
        check(case, outputs, oracles.LiteRt)
