"""Runs one check in this process, behind the validation layer."""

import logging
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from splice.conformance import numbers
from splice.conformance.areas import AREAS
from splice.conformance.diagnosis import rank
from splice.conformance.host.fixture import Fixture
from splice.conformance.registry import CONTRACT_CHECKS, Check
from splice.conformance.results import BrokenRuleError, Finding, NotApplicableError, Result, Status
from splice.conformance.target import Target
from splice.conformance.trace import Trace, is_from_layer
from splice.errors import VendorError

_FAILS_TO_RUN = "5.5"
# These match a proxy's report that the vendor behind it crashed or hung.
_CRASHED = re.compile(r"its process (was killed|exited|did not|closed its)")
_ABORTED = re.compile(r"its process (was killed by SIGABRT|exited)")
# A failed check's fixture is never torn down, because the vendor's state may be corrupt.
_abandoned: list[Fixture] = []


def checks(target: Target) -> list[Check]:
    """Lists every check, in the order in which they run."""
    by_area = sorted(CONTRACT_CHECKS, key=lambda each: AREAS.index(each.area))
    contract = sorted(by_area, key=lambda each: rank(each.name))
    generated = [
        Check(f"numbers.{name}", _FAILS_TO_RUN, "Gives the results of reference.")
        for name in numbers.names(target.settings)
    ]
    own = [Check(name, _FAILS_TO_RUN, "Runs its share correctly.") for name in _models(target)]
    return contract + generated + own


def _models(target: Target) -> dict[str, Path]:
    stems = [path.stem for path in target.models]
    return {
        f"models.{path.stem}{f'-{number}' if stems.count(path.stem) > 1 else ''}": path
        for number, path in enumerate(target.models, 1)
    }


@dataclass(frozen=True)
class Job:
    check: Check
    target: Target
    folder: Path  # Shared by the checks of one run.

    @property
    def trace(self) -> Trace:
        return Trace(self.folder / "trace")


class _Recorder(logging.Handler):
    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.messages: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        self.messages.append(record.getMessage())


@contextmanager
def _validating(trace: Trace) -> Iterator[list[str]]:
    """Turns the validation layer on, and yields the warnings that vendors log meanwhile."""
    settings = {"SPLICE_VALIDATE": "1", "SPLICE_VALIDATE_TRACE": str(trace.path)}
    before = {name: os.environ[name] for name in settings if name in os.environ}
    recorder, logger = _Recorder(), logging.getLogger("splice")
    os.environ.update(settings)
    logger.addHandler(recorder)
    try:
        yield recorder.messages
    finally:
        logger.removeHandler(recorder)
        for name in settings:
            os.environ.pop(name, None)
        os.environ.update(before)


def run_check(job: Job) -> Result:
    """Runs one check. Raises `splice.Error` for a user's mistake, such as an unreadable model."""
    with _validating(job.trace) as logged:
        result = _contract(job) if job.check in CONTRACT_CHECKS else _numbers(job)
    findings = tuple(job.trace.findings())
    # Once the layer has failed a call, the check's own findings are only consequences.
    if not findings or result.numbers:
        findings += tuple(f for f in result.findings if not (findings and is_from_layer(f.message)))
    if crashes := [line for line in logged if _CRASHED.search(line)]:
        findings += (_cited(crashes[0], job.check.rule),)
    if not findings:
        return result
    has_crashed = any(_CRASHED.search(each.message) for each in findings)
    status: Status = "crashed" if has_crashed else "failed"
    return replace(result, status=status, findings=findings, output="\n".join(logged))


def _cited(message: str, rule: str) -> Finding:
    """Makes a finding. It uses the rule that the loader or proxy put at the end of the message, if
    there is one.
    """
    if match := re.fullmatch(r"(.*) \(rule ([\d.]+)\)", message, re.DOTALL):
        return Finding(match[2], match[1])
    return Finding("4.2" if _ABORTED.search(message) else rule, message)


def _contract(job: Job) -> Result:
    check = job.check
    if check.is_local and job.target.is_remote:
        return Result(check.name, "skipped", note="it cannot be seen through a launcher")
    fixture = Fixture(job.target, job.trace, job.folder)
    _abandoned.append(fixture)
    try:
        try:
            result = Result(check.name, "passed", note=CONTRACT_CHECKS[check](fixture) or "")
        except NotApplicableError as lack:
            result = Result(check.name, "skipped", note=str(lack))
        fixture.close()
    except BrokenRuleError as broken:
        return Result(check.name, "failed", (Finding(broken.rule or check.rule, str(broken)),))
    except VendorError as cause:
        return Result(check.name, "failed", (_cited(str(cause), check.rule),))
    _abandoned.remove(fixture)
    return replace(result, advice=tuple(fixture.advice), facts=fixture.facts)


def _numbers(job: Job) -> Result:
    name, target = job.check.name, job.target
    try:
        if model := _models(target).get(name):
            outcome = numbers.check_model(model, target.subject, target.settings)
        else:
            outcome = numbers.check(name.partition(".")[2], target.subject, target.settings)
    except VendorError as cause:
        return Result(name, "failed", (_cited(str(cause), job.check.rule),))
    findings = tuple(
        Finding(each.rule, f"{each.case}: {each.message}\nrepeat with: {each.command}")
        for each in outcome.failures
    )
    if findings or outcome.ran:
        status: Status = "failed" if findings else "passed"
        return Result(name, status, findings, "; ".join(outcome.notes), numbers=outcome)
    note = "; ".join(outcome.notes) or "the vendor claims none of it"
    return Result(name, "skipped", note=note, numbers=outcome)
