"""The checks by name, and the samples that each one draws."""

import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache

from splice.conformance.numbers.cases import (
    composites,
    control,
    full_size,
    kernels,
    networks,
    patterns,
    sizes,
    weights,
)
from splice.conformance.numbers.cases.case import QUANTIZED, Case
from splice.conformance.numbers.cases.extremes import ExtremeCase
from splice.conformance.numbers.cases.families import FAMILIES
from splice.conformance.numbers.cases.forms import Form, Make, Oracle
from splice.conformance.numbers.cases.stresses import (
    EmptyAxisCase,
    LongAxisCase,
    NonFiniteCase,
    StressedCase,
)
from splice.conformance.numbers.runner import Reference
from splice.conformance.numbers.sample import Sample
from splice.errors import Error, ModelError
from splice.ir.graph import Array, Graph
from splice.ir.operators import OPERATORS

_CASES_OF_A_FORM = 3
_CASES_OF_AN_OPERATOR = 12
_CASES_OF_A_KERNEL = 24  # More cases, since vendors specialise these kernels by shape.
_SHARES = {"float32": 1, "int8": 1, "uint8": 0.4, "int16": 0.2}  # Scales the number of graphs.
_THOROUGH = 10
_SIZES, FULL_SIZE = "sizes", "full_size"

# These forms draw one of several operators, so each is a separate check.
_MIXED: Mapping[Make, str] = {
    kernels.large: "large_layers",
    kernels.extreme_scales: "extreme_scales",
}

# The forms that a vendor is offered whole (rule 6.7). A vendor that declines one gets its lowering,
# which the other checks cover.
OFFERS: Mapping[str, Sequence[Form]] = {
    "composites": composites.FORMS,
    "packed_weights": weights.PACKED_FORMS,
    "float16": weights.FLOAT16_FORMS,
}
_BLOCKWISE = weights.blockwise_fully_connected, weights.blockwise_embedding_lookup


@dataclass(frozen=True)
class Source:
    """A form, and how many of its cases a device should run."""

    family: str
    form: Form
    count: int
    stress: type[StressedCase] | None = None

    @property
    def name(self) -> str:
        return f"{self.family}.{self.form}"

    @property
    def is_large(self) -> bool:
        """Its cases are slow, and all have the same shapes. So there is no point in many."""
        return self.family in (_SIZES, FULL_SIZE)

    def wanted(self, thorough: bool) -> int:
        return self.count * (_THOROUGH if thorough and not self.is_large else 1)

    def draw(self, reference: Reference, seed: int, number: int) -> Sample | None:
        """Draws case `number`. One case in three has extreme quantisation, and another has one
        input made constant.
        """
        name = f"{self.name}-{seed}.{number}"
        if self.stress:
            return self._draw_stressed(reference, name, self.stress(name, number))
        variant = number % 3 if self.family in FAMILIES else 0
        is_extreme = variant == 1 and self.form.dtype in QUANTIZED
        case = ExtremeCase(name) if is_extreme else Case(name)
        try:
            outputs = self.form.make(case, self.form.dtype)
            if variant == 2 and len(case.inputs) > 1:
                _freeze(case, case.integer(0, len(case.inputs) - 1))
            graph = reference.simplify(case.file(outputs))
        except ModelError:
            if is_extreme:
                return None  # Not every operator is defined for every scale.
            raise
        return Sample.of(name, graph, case.values) if graph.operators else None

    def _draw_stressed(self, reference: Reference, name: str, case: StressedCase) -> Sample | None:
        try:
            model = case.file(self.form.make(case, self.form.dtype))
            graph = reference.simplify(model) if case.suits(model.graphs[0]) else None
        except (Error, ValueError, IndexError, ZeroDivisionError):
            return None  # The form was not written for such a shape.
        return Sample.of(name, graph, case.values) if graph and graph.operators else None


def _freeze(case: Case, position: int) -> None:
    if case.values[position].size:
        index = case.inputs.pop(position)
        case.tensors[index] = replace(case.tensors[index], data=case.values.pop(position))


@cache
def catalogue() -> Mapping[str, Sequence[Source]]:
    """A check for each operator that can reach a vendor, and then the checks that combine several
    operators.
    """
    by_operator: defaultdict[str, list[tuple[str, Form]]] = defaultdict(list)
    for family, forms in FAMILIES.items():
        for form in forms:
            case = Case(0)
            form.make(case, form.dtype)
            op = case.operators[-1]
            spec = OPERATORS[op.label]
            if (case.inputs or spec.states) and not spec.shape_only and op.kind != "BROADCAST_ARGS":
                by_operator[_MIXED.get(form.make, op.label)].append((family, form))
    checks = {}
    for name, listed in sorted(by_operator.items()):
        count = max(_CASES_OF_A_FORM, _CASES_OF_AN_OPERATOR // len(listed))
        checks[name] = [
            Source(family, form, _CASES_OF_A_KERNEL if family == "kernels" else count)
            for family, form in listed
        ]
    checks["large_layers"] = [replace(each, count=4) for each in checks["large_layers"]]
    checks["control_flow"] = [Source("control", form, _CASES_OF_A_FORM) for form in control.FORMS]
    for name, offered in OFFERS.items():
        count = _CASES_OF_AN_OPERATOR if name == "composites" else _CASES_OF_A_FORM
        checks[name] = [
            Source(name, form, _CASES_OF_A_KERNEL if form.make in _BLOCKWISE else count)
            for form in offered
        ]
    for dtype, share in _SHARES.items():
        checks |= _graph_checks(dtype, share)
    return checks | _stress_checks([pair for listed in by_operator.values() for pair in listed])


def _stress_checks(listed: Sequence[tuple[str, Form]]) -> dict[str, list[Source]]:
    def stressed(stress: type[StressedCase], count: int, *dtypes: str) -> list[Source]:
        return [
            Source(f"{stress.label}.{family}", form, count, stress)
            for family, form in listed
            if form.dtype in dtypes and form.make not in _MIXED
        ]

    checks = {
        "non_finite": stressed(NonFiniteCase, len(NonFiniteCase.specials), "float32"),
        "empty_tensors": stressed(EmptyAxisCase, 1, "int8", "float32"),
        "long_axes": stressed(LongAxisCase, len(LongAxisCase.lengths), "int8", "float32"),
        "large_sizes": [Source(_SIZES, form, 1) for form in sizes.LAYER_FORMS],
        "many_operators": [Source(_SIZES, form, 1) for form in sizes.GRAPH_FORMS],
    }
    for make, dtype in itertools.product((full_size.mobilenet, full_size.transformer), _SHARES):
        if _SHARES[dtype] == 1:
            form = Form(make, dtype, Oracle.LITERT)
            checks[f"{make.__name__}_{dtype}"] = [Source(FULL_SIZE, form, 1)]
    return checks


def _graph_checks(dtype: str, share: float) -> dict[str, list[Source]]:
    def source(make: Make, count: int) -> Source:
        return Source("networks", Form(make, dtype, Oracle.LITERT), math.ceil(count * share))

    checks = {
        f"fusions_{dtype}": [
            *(source(networks.chain(pattern), 48) for pattern in patterns.COMMON),
            *(source(networks.chain(pattern), 6) for pattern in patterns.RARE),
        ],
        f"graphs_{dtype}": [source(networks.network, 60)],
    }
    if share == 1:
        pairs = itertools.product(patterns.BASIC, repeat=2)
        checks[f"pairs_{dtype}"] = [source(networks.chain(*pair), 3) for pair in pairs]
    return checks


def samples(
    seed: int = 0, wanted: Callable[[str], bool] = lambda _form: True, large: bool = False
) -> Iterator[tuple[str, Graph, list[Array]]]:
    """For each wanted form of a single operator: a name, a simplified graph, and valid inputs. A
    form with several inputs comes again with one made constant. A `large` case has a long axis.
    """
    reference = Reference()
    for source in itertools.chain.from_iterable(catalogue().values()):
        is_listed = source.stress is LongAxisCase if large else source.family in FAMILIES
        for number in (0, 2) if is_listed and wanted(source.name) else ():
            sample = source.draw(reference, seed, number)
            if not sample or len(sample.operators) > 1:
                break
            yield sample.name, sample.graph, sample.inputs
            if large or len(sample.inputs) < 2:
                break
