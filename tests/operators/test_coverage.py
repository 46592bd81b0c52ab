"""No operator may be in the table without a case that compares it with an oracle."""

from splice.graph.operators import OPERATORS, control
from tests.support import cpu_cases
from tests.support.all_cases import one_of_each
from tests.support.cases import Case

# test_control_flow.py and test_storage.py cover the control family. UNIQUE is always refused.
ELSEWHERE = {spec.kind for spec in control.OPERATORS} | {"UNIQUE"}


def test_every_operator_has_a_case():
    cases = [case for _, case, _ in one_of_each(0)]
    for make, dtype in cpu_cases.TYPED_CASES:
        cases.append(Case(0))
        make(cases[-1], dtype)
    assert {op.label for case in cases for op in case.operators} == OPERATORS.keys() - ELSEWHERE
