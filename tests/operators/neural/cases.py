"""Every case for this family, as (function, dtype) pairs."""

from tests.operators.neural import layer_cases, recurrent_cases

CASES = [*layer_cases.CASES, *recurrent_cases.CASES]
