"""Names the first operator of a model at which any of its devices departs from `reference`."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from splice.conformance.numbers.examiner import Examiner
from splice.conformance.numbers.models import Finding, departures
from splice.conformance.numbers.sample import Sample
from splice.conformance.numbers.saving import save
from splice.conformance.numbers.settings import Subject
from splice.conformance.numbers.shrinking import Shrinker


@dataclass(frozen=True)
class Fault:
    """One operator that departs, or several that depart only together."""

    vendor: str
    operators: tuple[int, ...]  # Indices in the source model.
    kinds: tuple[str, ...]
    rule: str
    message: str


class Comparison:
    """Of one device's share of a traced model. `share` holds indices in the source model."""

    def __init__(self, subject: Subject, model: Sample, share: Collection[int]) -> None:
        self.subject = subject
        examiner = self._examiner = Examiner(subject)
        examiner.ask([model])
        claimed = [op for op in examiner.claimed(model) if op.source in share]
        self._findings = list(departures(examiner, model, claimed))
        judged = [op for op in claimed if op in examiner.judged]
        self.compared = len(judged)
        self.exact = sum(examiner.verdicts[op].exact for op in judged)
        self.notes: Sequence[str] = examiner.notes
        self.faults = [self._fault(finding) for finding in self._findings]

    def _fault(self, finding: Finding) -> Fault:
        operators, departure = finding.sample.operators, finding.departure
        return Fault(
            self.subject.vendor,
            tuple(op.source for op in operators),
            tuple(op.label for op in operators),
            departure.rule,
            departure.message,
        )

    def save(self, fault: Fault, folder: Path) -> tuple[Path, Path]:
        """Saves a model that has the fault, with its shapes as small as will keep it."""
        finding = self._findings[self.faults.index(fault)]
        shrinker = Shrinker(self._examiner, finding.sample, finding.departure)
        shrinker.crop()
        name = f"{Path(finding.sample.name).stem}-{fault.operators[-1]}-{fault.kinds[-1]}"
        return save(shrinker.sample, folder, name)
