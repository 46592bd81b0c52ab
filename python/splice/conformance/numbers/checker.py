"""Runs the operators that one device claims, and compares its results with `reference`."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from splice.conformance.numbers.runner import Reference, Runner, batches
from splice.conformance.numbers.sample import Sample, merge
from splice.conformance.numbers.settings import Subject
from splice.conformance.numbers.tolerance import Accuracy, Mismatch, comparable, find_mismatch
from splice.errors import Error, VendorError
from splice.ir.graph import Graph, Operator
from splice.native.environment import Verdict

FAILS_TO_RUN = "5.5"


class Checker:
    def __init__(self, subject: Subject) -> None:
        self.reference = Reference(subject.custom_op_libraries)
        self.verdicts: dict[Operator, Verdict] = {}
        self.compared: set[Operator] = set()
        self.notes: list[str] = []  # What could not be compared.
        self._runner = Runner.of(subject)
        self._accuracy = Accuracy()

    def lowered(self, graph: Graph) -> Graph:
        """A model's graph as the device gets it: operators that it declines whole are lowered."""
        return self._runner.lowered(graph)

    def query_support(self, samples: Sequence[Sample]) -> None:
        for sample, verdicts in zip(samples, self._runner.verdicts(samples), strict=True):
            for op, verdict in zip(sample.operators, verdicts, strict=True):
                self.verdicts[op] = verdict
                self._accuracy.add(op, verdict)

    def claimed(self, sample: Sample) -> list[Operator]:
        return [op for op in sample.operators if self.verdicts[op].supported]

    def cut(self, sample: Sample, operators: Iterable[Operator]) -> Sample:
        """Extracts these operators from an evaluated sample, leaving out any that cannot be
        compared.
        """
        part = sample.part(operators)
        kept = comparable(part, self._accuracy.inexact)
        if len(kept) < len(part.operators):
            part = part.part(kept)
        # The extracted part has the same inputs in every run, so its state evolves differently.
        # Evaluate it again.
        is_changed = part.has_state and part.operators != sample.operators
        return self.reference.evaluate(part) if is_changed else part

    def adopt(self, sample: Sample) -> Sample | None:
        """Evaluates a new sample. Returns None unless the device and `reference` support it."""
        self.query_support([sample])
        if len(self.claimed(sample)) < len(sample.operators):
            return None
        (evaluated,) = self.reference.evaluate_all([sample])
        return None if isinstance(evaluated, Error) else self.cut(evaluated, evaluated.operators)

    def compare(self, samples: Sequence[Sample]) -> Iterator[tuple[Sample, Mismatch | None]]:
        """Runs samples from `cut`, batching many into one graph.

        A mismatch that appears only in a batch is reported with the merged sample.
        """
        for batch in batches([sample for sample in samples if sample.graph.outputs]):
            yield from self._compare_batch(batch)

    def mismatch(self, sample: Sample) -> Mismatch | None:
        return next((mismatch for _, mismatch in self.compare([sample])), None)

    def _compare_batch(self, batch: Sequence[Sample]) -> Iterator[tuple[Sample, Mismatch | None]]:
        results = self._runner.attempt(batch)
        if isinstance(results, Error):
            yield from self._bisect_failure(batch, results)
            return
        is_confirmed, accuracy = len(batch) == 1, self._accuracy
        for sample, outputs in zip(batch, results, strict=True):
            self.compared.update(sample.operators)
            mismatch = find_mismatch(
                self.reference, sample, accuracy.inexact, outputs, accuracy.precisions
            )
            if mismatch and not is_confirmed:
                if self.mismatch(sample) is None:
                    yield self._together(batch), mismatch
                    return
                is_confirmed = True
            yield sample, mismatch

    def _bisect_failure(
        self, batch: Sequence[Sample], cause: Error
    ) -> Iterator[tuple[Sample, Mismatch | None]]:
        is_too_large = isinstance(cause, VendorError) and cause.status == "out of memory"
        mismatch = Mismatch(FAILS_TO_RUN, f"it is claimed, and then fails: {cause}")
        if len(batch) == 1:
            if is_too_large:
                self.notes.append(f"{batch[0].name} does not fit: {cause}")
            else:
                yield batch[0], mismatch
            return
        is_explained = is_too_large
        for half in (batch[: len(batch) // 2], batch[len(batch) // 2 :]):
            for sample, found in self._compare_batch(half):
                is_explained |= found is not None and found.rule == FAILS_TO_RUN
                yield sample, found
        if not is_explained:
            yield self._together(batch), mismatch

    def _together(self, batch: Sequence[Sample]) -> Sample:
        whole = merge(batch)
        # Keep each operator's index in the model that it came from.
        originals = [op for sample in batch for op in sample.operators]
        copies = tuple(
            replace(op, source=original.source)
            for op, original in zip(whole.operators, originals, strict=True)
        )
        whole = replace(whole, graph=replace(whole.graph, operators=copies))
        for op, original in zip(whole.operators, originals, strict=True):
            self.verdicts[op] = self.verdicts[original]
            self._accuracy.add(op, self.verdicts[op])
        return self.reference.evaluate(whole)
