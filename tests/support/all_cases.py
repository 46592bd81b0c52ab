"""A case of every operator and type."""

from splice.conformance.numbers.cases.families import FAMILIES
from tests.support.cases import Case


def one_of_each(seed, leaving_out=("kernels",)):
    """A name, the case and its model, for each form. Those left out by default are larger."""
    for family, forms in FAMILIES.items():
        for index, form in enumerate(() if family in leaving_out else forms):
            case = Case(f"{seed} {family} {index}")
            yield f"{family} {form}", case, case.model(form.make(case, form.dtype))
