"""Every case of this family, as pairs of a function and a type."""

from tests.operators.math import (
    binary_cases,
    conversion_cases,
    detection_cases,
    row_cases,
    unary_cases,
)

FORMS = [*binary_cases.FORMS, *unary_cases.FORMS, *conversion_cases.FORMS, *row_cases.FORMS]
CASES = [*((form.make, form.dtype) for form in FORMS), *detection_cases.CASES]
