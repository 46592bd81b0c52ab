"""The checks themselves: generated cases, and the author's own models."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from splice.conformance.numbers.catalogue import FULL_SIZE, Source, catalogue
from splice.conformance.numbers.checker import FAILS_TO_RUN
from splice.conformance.numbers.collector import Collector
from splice.conformance.numbers.models import (
    evaluate_model,
    mismatches,
    read_model,
    spreading_inputs,
)
from splice.conformance.numbers.outcome import Outcome
from splice.conformance.numbers.sample import Sample
from splice.conformance.numbers.saving import saved_inputs
from splice.conformance.numbers.settings import Settings, Subject
from splice.errors import Error, InputError
from splice.ir.graph import Array

# If a device claims few of a form's cases, it is offered more, in up to this many rounds.
_ROUNDS = 4
_THOROUGH_SEARCHES = 4


def names(settings: Settings | None = None) -> list[str]:
    """Lists every check. Settings change how thorough each is, but not the list."""
    del settings
    return list(catalogue())


def check(name: str, subject: Subject, settings: Settings) -> Outcome:
    if name not in catalogue():
        raise InputError(f"there is no numerical check '{name}'")
    collector = Collector(name, subject, settings)
    checker = collector.checker
    drawn = list(_claimed_samples(collector, catalogue()[name], settings))
    parts: list[Sample] = []
    for sample, result in zip(drawn, checker.reference.evaluate_all(drawn), strict=True):
        if isinstance(result, Error):
            checker.notes.append(f"reference does not run {sample.name}: {result}")
        else:
            claimed = checker.claimed(result)
            if catalogue()[name][0].family == FULL_SIZE:  # A deep graph has a wide tolerance.
                parts += (checker.cut(result, [op]) for op in claimed)
            parts.append(checker.cut(result, claimed))
    for sample, mismatch in checker.compare(parts):
        collector.ran(sample, sample.operators)
        if mismatch:
            collector.fail(sample.name.partition("+")[0], sample, mismatch)
            if mismatch.rule == FAILS_TO_RUN or collector.has_seen_enough:
                break
    return collector.outcome()


def _claimed_samples(
    collector: Collector, sources: Sequence[Source], settings: Settings
) -> Iterator[Sample]:
    checker = collector.checker
    taken: Counter[Source] = Counter()
    for round_number in range(_ROUNDS):
        drawn = {
            sample: source
            for source in sources
            if taken[source] < (wanted := source.wanted(settings.thorough))
            for number in range(round_number * wanted, (round_number + 1) * wanted)
            if (sample := source.draw(checker.reference, settings.seed, number))
        }
        collector.offer(list(drawn))
        for sample, source in drawn.items():
            if checker.claimed(sample):
                taken[source] += 1
                yield sample
        # A type in which the device has claimed nothing is not offered again.
        types = {source.form.dtype for source in taken}
        sources = [s for s in sources if s.form.dtype in types and not (s.is_large or s.stress)]


def check_model(path: str | Path, subject: Subject, settings: Settings) -> Outcome:
    """Checks a model on the inputs in the `.npz` file of the same name. With no such file, it uses
    seeded inputs that do not saturate the results.
    """
    path = Path(path)
    collector = Collector(path.name, subject, settings)
    checker = collector.checker
    graph = checker.lowered(read_model(checker.reference, path))
    if (stored := path.with_suffix(".npz")).exists():
        feeds: list[Sequence[Array]] = [saved_inputs(stored, graph)]
    else:
        count = _THOROUGH_SEARCHES if settings.thorough else 1
        feeds = [
            inputs
            for seed in range(settings.seed, settings.seed + count)
            for inputs in spreading_inputs(
                checker.reference, path.name, graph, graph.operators, seed
            )[0]
        ]
    collector.offer([Sample.of(path.name, graph, feeds[0])])
    for inputs in feeds:
        model = Sample.of(path.name, graph, inputs)
        if not (claimed := checker.claimed(model)):
            break
        for finding in mismatches(checker, evaluate_model(checker.reference, model), claimed):
            case_name = f"{path.stem} operator {finding.sample.operators[-1].source}"
            collector.fail(case_name, finding.sample, finding.mismatch)
        collector.ran(model, (op for op in claimed if op in checker.compared))
    return collector.outcome()
