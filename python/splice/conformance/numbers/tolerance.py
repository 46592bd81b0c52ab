"""Decides whether a sample's outputs are within the tolerances of the specification's section 9."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate

import numpy as np

from splice.conformance.numbers import bounds
from splice.conformance.numbers.runner import Reference
from splice.conformance.numbers.sample import Sample, operands, uses_state
from splice.ir.composites import COMPOSITE, DECOMPOSITION
from splice.ir.graph import Array, ElementType, Graph, Operator, Tensor
from splice.ir.weights import PACKED_TYPES, is_blockwise
from splice.native.environment import Verdict
from splice.passes.lowering import Lowerer

# The direction of the errors in each perturbed run: 1 is all up, -1 all down, and 0 random.
_SIGNS = (0, 1, -1, 0, 0, 0)
_MARGIN = 3  # A safety factor, since a few perturbed runs can miss the true worst case.

_DISCONTINUOUS = {
    *("CEIL", "FLOOR", "ROUND", "SIGN", "FLOOR_DIV", "FLOOR_MOD", "FAKE_QUANT", "CAST", "BITCAST"),
    *("IF", "WHILE", "CUSTOM", "TOPK_V2", "ATAN2"),
}


@dataclass(frozen=True)
class Mismatch:
    rule: str
    message: str
    op: Operator | None = None  # The operator whose result is wrong.


@dataclass
class Accuracy:
    """What a device's verdicts say about its results."""

    inexact: set[Operator] = field(default_factory=set)
    precisions: dict[Operator, str] = field(default_factory=dict)  # Only the reduced ones.

    @classmethod
    def of(cls, verdicts: Iterable[tuple[Operator, Verdict]]) -> "Accuracy":
        accuracy = cls()
        for op, verdict in verdicts:
            accuracy.add(op, verdict)
        return accuracy

    def add(self, op: Operator, verdict: Verdict) -> None:
        if not verdict.exact:
            self.inexact.add(op)
        if verdict.precision:
            self.precisions[op] = verdict.precision


def _is_continuous(op: Operator) -> bool:
    if op.kind == COMPOSITE:
        return all(map(_is_continuous, op.subgraphs[DECOMPOSITION].operators))
    return op.kind not in _DISCONTINUOUS or op.label == "Convolution2DTransposeBias"


def comparable(sample: Sample, inexact: Collection[Operator]) -> list[Operator]:
    """Drops each discontinuous operator whose input may have an error, however small."""
    graph, kept = sample.graph, []
    inexact_tensors: set[int] = set()
    for op in sample.operators:
        results = (graph.tensors[index] for index in op.outputs)
        is_smooth = (
            _is_continuous(op)
            and all(bounds.is_real(tensor) or bounds.is_quantized(tensor) for tensor in results)
            and not uses_state(graph, op)
        )
        inherits = not inexact_tensors.isdisjoint(op.inputs)
        if is_smooth or not inherits:
            kept.append(op)
            inexact_tensors.update(op.outputs if inherits or op in inexact else ())
    return kept


class Tolerance:
    """The allowed error of a device's outputs, relative to an evaluated sample.

    Each output is allowed the error bound of the operator that produces it. If that operator's
    inputs may already have errors, the output is also allowed a multiple of its spread. The spread
    is how far the output moves when `reference` runs the graph with each inexact operator's results
    perturbed by that operator's full bound.
    """

    def __init__(
        self,
        reference: Reference,
        sample: Sample,
        inexact: Collection[Operator],
        precisions: Mapping[Operator, str] | None = None,
    ) -> None:
        self._precisions = precisions or {}
        self._reference, self._sample, self._inexact = reference, sample, inexact
        self._bounds: dict[Operator, list[Array]] = {}
        self._downstream: set[Operator] = set()
        self.inexact_tensors: set[int] = set()
        for op in sample.operators:
            if not self.inexact_tensors.isdisjoint(op.inputs):
                self._downstream.add(op)
            if op in self._downstream or op in inexact:
                self.inexact_tensors.update(op.outputs)

    def widening(self) -> Iterator[dict[int, Array]]:
        """Yields bounds for the inexact outputs. Each set is wider than the last, and slower to
        compute.
        """
        own = {
            index: bound
            for op in self._sample.operators
            if self.inexact_tensors.intersection(op.outputs, self._sample.graph.outputs)
            for index, bound in zip(op.outputs, self._bounds_of(op), strict=True)
            if index in self._sample.graph.outputs
        }
        yield own
        inherited = [index for op in self._downstream for index in op.outputs if index in own]
        runs = (self._spread(inherited, *run) for run in enumerate(_SIGNS))
        for spread in accumulate(runs, np.maximum) if inherited else ():
            yield own | {i: own[i] + _MARGIN * s for i, s in zip(inherited, spread, strict=True)}

    def _bounds_of(self, op: Operator) -> list[Array]:
        if op not in self._bounds and op.kind == COMPOSITE:
            self._bounds[op] = self._bounds_of_composite(op)
        elif op not in self._bounds:
            reference, sample = self._reference, self._sample
            self._bounds[op] = bounds.bounds(reference, sample, op)
            if bounds.is_dynamic_range(sample.graph, op):
                rounding = bounds.activation_rounding(reference, sample, op)
                self._bounds[op] = [bound + rounding for bound in self._bounds[op]]
            if precision := self._precisions.get(op):
                further = bounds.reduced_precision(reference, sample, op, precision)
                self._bounds[op] = [a + b for a, b in zip(self._bounds[op], further, strict=True)]
        return self._bounds[op]

    def _bounds_of_composite(self, op: Operator) -> list[Array]:
        """A composite's bounds are those of its decomposition, with every operator there counted as
        inexact (rule 9.6).
        """
        sample = self._sample
        lowerer = Lowerer(sample.graph.tensors)
        parts = tuple(lowerer.lower(op))
        graph = Graph(tuple(lowerer.tensors), parts, (), op.outputs)
        inner = self._reference.evaluate(replace(sample, graph=graph).part(parts))
        precisions = dict.fromkeys(parts, self._precisions.get(op, ""))
        *_, widest = Tolerance(self._reference, inner, parts, precisions).widening()
        return [widest[index] for index in op.outputs]

    def _spread(self, outputs: Sequence[int], seed: int, sign: int) -> Array:
        sample, generator = self._sample, np.random.default_rng(seed)
        values = dict(sample.values)
        for op in sample.operators:
            if op in self._downstream:
                results = self._reference.run(replace(sample, values=values).part([op]))
                values.update(zip(op.outputs, results, strict=True))
            # The smallest change in a float can change how it rounds to an integer.
            tips = op in self._downstream and op.kind == "QUANTIZE"
            if op in self._inexact or tips:
                for index, bound in zip(op.outputs, self._bounds_of(op), strict=True):
                    signs = sign or generator.choice([-1, 1], values[index].shape)
                    values[index] = _moved(values[index], signs * bound)
        errors = (distance(values[index], sample.values[index]) for index in outputs)
        return np.array([error[np.isfinite(error)].max(initial=0) for error in errors])


def _moved(values: Array, by: Array) -> Array:
    if not by.any():
        return values
    if values.dtype.kind in "fc":
        with np.errstate(over="ignore", invalid="ignore"):
            return np.asarray(values + by).astype(values.dtype)
    limits = np.iinfo(values.dtype)
    return np.asarray(np.clip(values + by, limits.min, limits.max)).astype(values.dtype)


def distance(actual: Array, expected: Array) -> Array:
    """The absolute error. It is 0 for equal infinities or two NaNs, and infinite for one NaN."""
    if expected.dtype.kind == "b":
        actual, expected = actual.view(np.uint8), expected.view(np.uint8)
    if expected.dtype.kind in "iu":  # Subtracted as integers, since a double cannot hold them all.
        high, low = np.maximum(actual, expected), np.minimum(actual, expected)
        error = np.subtract(high, low, dtype=np.uint64, casting="unsafe")
        return np.asarray(error, np.float64)
    with np.errstate(invalid="ignore", over="ignore"):
        wide = np.result_type(expected, np.float64)
        error = np.abs(actual.astype(wide) - expected.astype(wide))
        same = (actual == expected) | (np.isnan(actual) & np.isnan(expected))
    return np.where(same, 0, np.where(np.isnan(error), np.inf, error))


def _error(actual: Array, expected: Array) -> Array:
    """As `distance`, but a clamp to the infinities may have made one of them from a NaN."""
    error = distance(actual, expected)
    is_real = expected.dtype.kind == "f"
    return np.where(np.isnan(expected) & np.isinf(actual), 0, error) if is_real else error


def _differing(actual: Array, expected: Array) -> Array:
    """A mask of the elements whose bits differ. Any two NaNs count as equal."""
    differs = distance(actual, expected) > 0
    if expected.dtype.kind == "f":
        differs |= (np.signbit(actual) != np.signbit(expected)) & (expected == 0)
    return np.asarray(differs)


def find_mismatch(
    reference: Reference,
    sample: Sample,
    inexact: Collection[Operator],
    outputs: Sequence[Array],
    precisions: Mapping[Operator, str] | None = None,
) -> Mismatch | None:
    """Returns the first of a vendor's `outputs` that is out of tolerance, if any is."""
    actual = {
        index: value
        for index, value in zip(sample.graph.outputs, outputs, strict=True)
        if value.tobytes() != sample.values[index].tobytes()
    }
    if not actual:
        return None
    tolerance = Tolerance(reference, sample, inexact, precisions)
    producers = {index: op for op in sample.operators for index in op.outputs}
    for index in sorted(actual.keys() - tolerance.inexact_tensors):
        if (wrong := _differing(actual[index], sample.values[index])).any():
            return _not_exact(reference, sample, producers[index], index, actual[index], wrong)

    errors = {
        i: _error(actual[i], sample.values[i]) for i in actual if i in tolerance.inexact_tensors
    }
    for allowed in tolerance.widening():
        if not (beyond := [index for index in errors if (errors[index] > allowed[index]).any()]):
            return None
    index = beyond[0]
    rule = _rule(sample, producers[index], sample.graph.tensors[index])
    rule = "9.9" if producers[index] in (precisions or {}) else rule
    wrong = errors[index] > allowed[index]
    message = _describe(actual[index], sample.values[index], wrong, allowed[index])
    if rule == "9.3" and len(sample.operators) == 1:
        message += _hint(reference, sample, errors[index], index)
    return Mismatch(rule, message, producers[index])


def _hint(reference: Reference, sample: Sample, error: Array, index: int) -> str:
    """Says so if an error is only that of a reduced precision which was not declared."""
    (op,) = sample.operators
    for precision in bounds.REDUCED if np.isfinite(error).all() else ():
        further = bounds.reduced_precision(reference, sample, op, precision)
        if (error <= further[op.outputs.index(index)]).all():
            return f". If it computes in {precision}, its verdict must say so (rule 5.9)"
    return ""


def _rule(sample: Sample, op: Operator, result: Tensor) -> str:
    """The rule that bounds an inexact result."""
    if op.kind == COMPOSITE:
        return "9.6"
    weights = (sample.graph.tensors[index] for index in operands(op))
    if any(each.type in PACKED_TYPES or is_blockwise(each) for each in weights):
        return "9.7"
    if not bounds.is_real(result):
        return "9.2"
    if any(bounds.is_dynamic_range(sample.graph, each) for each in sample.operators):
        return "9.4"
    return "9.8" if result.type is ElementType.FLOAT16 else "9.3"


def _not_exact(
    reference: Reference, sample: Sample, op: Operator, index: int, actual: Array, wrong: Array
) -> Mismatch:
    """Describes a mismatch of an exact operator. If the result is within tolerance, only the claim
    of exactness is broken, which is rule 5.6.
    """
    expected = sample.values[index]
    bound = bounds.bounds(reference, sample, op)[op.outputs.index(index)]
    message = _describe(actual, expected, wrong, np.array(0))
    if (distance(actual, expected) <= bound).all():
        return Mismatch("5.6", f"it is called exact, and {message}", op)
    return Mismatch("9.3" if bounds.is_real(sample.graph.tensors[index]) else "9.1", message, op)


def _describe(actual: Array, expected: Array, wrong: Array, allowed: Array) -> str:
    worst = np.unravel_index(np.where(wrong, distance(actual, expected), -1).argmax(), wrong.shape)
    bound = np.broadcast_to(allowed, wrong.shape)[worst]
    count = np.count_nonzero(wrong)
    return (
        f"{count:,} of {wrong.size:,} values {'is' if count == 1 else 'are'} wrong; "
        f"at {list(map(int, worst))} it gives {actual[worst]!s} for {expected[worst]!s}"
        + (f", and may be only {bound:.3g} away" if bound else "")
    )
