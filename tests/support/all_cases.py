"""One list of the cases of every operator and type."""

from tests.operators.layout import cases as layout
from tests.operators.math import cases as math
from tests.operators.neural import cases as neural
from tests.support.cases import Case

CASES = [*layout.CASES, *math.CASES, *neural.CASES]


def one_of_each(seed):
    """A name, the case and its model, for each."""
    for make, dtype in CASES:
        name = f"{getattr(make, '__name__', make)} {dtype}"
        case = Case(f"{seed} {CASES.index((make, dtype))}")
        yield name, case, case.model(make(case, dtype))
