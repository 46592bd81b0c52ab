"""Collects what one check finds into an `Outcome`."""

import shlex
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from splice.conformance.numbers.bounds import is_dynamic_range
from splice.conformance.numbers.cases.forms import DYNAMIC_RANGE, WEIGHT_ONLY
from splice.conformance.numbers.checker import Checker
from splice.conformance.numbers.outcome import Cell, Failure, Outcome, add_up
from splice.conformance.numbers.sample import Sample
from splice.conformance.numbers.saving import save
from splice.conformance.numbers.settings import Settings, Subject
from splice.conformance.numbers.shrinking import Shrinker
from splice.conformance.numbers.tolerance import Mismatch
from splice.errors import InputError
from splice.ir.composites import title
from splice.ir.graph import Graph, Operator

_MAX_SAVED = 3  # For each check. Later failures are only counted, as they seldom differ.

# The input whose type decides an operator's column in the report, if it is not the first input.
_PRINCIPAL = {
    **dict.fromkeys(("SPLIT", "SELECT", "SELECT_V2", "EMBEDDING_LOOKUP", "SCATTER_ND", "FILL"), 1),
    **dict.fromkeys(("TRANSPOSE_CONV", "CONV_3D_TRANSPOSE", "SPARSE_TO_DENSE", "ONE_HOT"), 2),
}


def type_of(graph: Graph, op: Operator) -> str:
    if WEIGHT_ONLY in op.attributes:
        return WEIGHT_ONLY
    if op.outputs and is_dynamic_range(graph, op):
        return DYNAMIC_RANGE
    if op.kind in ("QUANTIZE", "IF", "WHILE") or not op.inputs:
        return str(graph.tensors[op.outputs[-1]].type)
    return str(graph.tensors[op.inputs[_PRINCIPAL.get(op.kind, 0)]].type)


def summary(sample: Sample) -> str:
    """Describes a sample, as in "PAD, CONV_2D on int8 (1, 3, 3, 2)"."""
    labels = [title(op) for op in sample.operators]
    listed = ", ".join(labels) if len(labels) <= 6 else f"{len(labels)} operators"
    shapes = ", ".join(f"{value.dtype} {value.shape}" for value in sample.inputs[:3])
    return f"{listed} on {shapes}" if shapes else listed


def command(subject: Subject, model: Path) -> str:
    words = ["splice", "conformance", subject.vendor, *subject.arguments(), "--model", str(model)]
    return shlex.join(words)


class Collector:
    def __init__(self, name: str, subject: Subject, settings: Settings) -> None:
        self.checker = Checker(subject)
        self._name, self._subject, self._settings = name, subject, settings
        self._cells: list[Cell] = []
        self._failures: list[Failure] = []
        self._causes: Counter[tuple[str, ...]] = Counter()

    def offer(self, samples: list[Sample]) -> None:
        self.checker.query_support(samples)
        for sample in samples:
            for op in sample.operators:
                verdict = self.checker.verdicts[op]
                self._cells.append(
                    Cell(
                        *_key(sample, op),
                        offered=1,
                        claimed=int(verdict.supported),
                        exact=int(verdict.supported and verdict.exact),
                        reason="" if verdict.supported else verdict.reason,
                        precision=verdict.precision,
                    )
                )

    def ran(self, sample: Sample, operators: Iterable[Operator]) -> None:
        self._cells += (Cell(*_key(sample, op), ran=1) for op in operators)

    def fail(self, case: str, sample: Sample, mismatch: Mismatch) -> None:
        """Shrinks and saves a failure, if it is the first with its rule and list of operators."""
        shrinker = Shrinker(self.checker, sample, mismatch)
        has_room = len(self._failures) < _MAX_SAVED
        if not has_room and len(sample.operators) > 1:
            return  # Finding which operators to blame is not worth the time.
        shrinker.drop_operators()
        keys = [_key(shrinker.sample, op) for op in shrinker.sample.operators]
        self._cells += (Cell(*key, failed=1) for key in keys)
        cause = shrinker.mismatch.rule, *(" ".join(key) for key in keys)
        self._causes[cause] += 1
        if has_room and self._causes[cause] == 1:
            shrinker.crop()
            self._failures.append(self._saved(case, shrinker.sample, shrinker.mismatch))

    @property
    def has_seen_enough(self) -> bool:
        return self._causes.total() >= 4 * _MAX_SAVED

    def _saved(self, case: str, sample: Sample, mismatch: Mismatch) -> Failure:
        message = f"{summary(sample)}: {mismatch.message}"
        if self.checker.mismatch(sample) is None:
            message += "; it does not fail every time"
        try:
            model, inputs = save(sample, self._settings.folder, f"{self._subject.vendor}-{case}")
        except InputError as cause:
            return Failure(mismatch.rule, case, f"{message}; {cause}", "", "", "")
        repeat = command(self._subject, model)
        return Failure(mismatch.rule, case, message, str(model), str(inputs), repeat)

    def outcome(self) -> Outcome:
        notes = tuple(dict.fromkeys(self.checker.notes))
        return Outcome(self._name, add_up(self._cells), tuple(self._failures), notes)


def _key(sample: Sample, op: Operator) -> tuple[str, str]:
    return title(op), type_of(sample.graph, op)
