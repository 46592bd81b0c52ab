"""Every operator and type of this family, against the oracle that defines it."""

import pytest

from tests.operators.math.cases import FORMS
from tests.support.cases import check, for_random_cases


@pytest.mark.parametrize("form", FORMS, ids=str)
@for_random_cases
def test_matches_the_oracle(form, case):
    check(case, form.make(case, form.dtype), form.oracle)
