"""Every layout case, as a function and a type to give it."""

from tests.operators.layout import image_cases, indexing_cases, moving_cases, reducing_cases

CASES = [
    (make, dtype)
    for module in (image_cases, indexing_cases, moving_cases, reducing_cases)
    for make in vars(module).values()
    if hasattr(make, "litert")
    for dtype in dict.fromkeys(make.litert + make.micro)
]
