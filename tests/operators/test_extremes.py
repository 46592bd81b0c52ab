"""The conformance suite's extreme cases, so that it holds no vendor to a quirk of `reference`."""

import pytest

from splice.conformance.numbers.cases.case import QUANTIZED
from splice.conformance.numbers.cases.extremes import ExtremeCase
from splice.conformance.numbers.cases.families import FAMILIES
from splice.conformance.numbers.cases.forms import Oracle
from tests.support.cases import Case, check, oracle_of

ARITHMETIC = ("kernels", "binary", "unary", "rows", "conversion", "images", "reducing")
FORMS = [
    *(form for name in ARITHMETIC for form in FAMILIES[name] if form.dtype in QUANTIZED),
    *(form for form in FAMILIES["layers"] if form.oracle is Oracle.MICRO),
]


class Extreme(ExtremeCase, Case):
    pass


@pytest.mark.parametrize("form", FORMS, ids=str)
def test_matches_the_oracle(form):
    for seed in range(4):
        case = Extreme(seed)
        outputs = form.make(case, form.dtype)
        check(case, outputs, oracle_of(form, case))
