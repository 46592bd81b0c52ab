"""Models of which the vendor `rude` takes each NEG."""

from tests.support.cases import Case


def chain(*kinds, name="x"):
    case = Case(0)
    value = case.input((250,), name=name)
    for kind in kinds:
        value = case.operator(kind, [value])
    return case.model(value)


def blocks(count):
    """Residual blocks of NEG, TANH, NEG and ADD, on tensors of 1,000 bytes."""
    case = Case(0)
    value = case.input((250,), name="x")
    for _ in range(count):
        branch = case.operator("NEG", [case.operator("TANH", [case.operator("NEG", [value])])])
        value = case.operator("ADD", [value, branch])
    return case.model(value)
