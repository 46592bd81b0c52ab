"""The results of checks. They are plain data, because they come back from another process."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from splice.conformance.numbers import Outcome

Status = Literal["passed", "failed", "crashed", "skipped"]


@dataclass(frozen=True)
class Finding:
    rule: str  # The rule's number in the specification.
    message: str

    def __str__(self) -> str:
        return f"rule {self.rule}: {self.message}"


@dataclass(frozen=True)
class Result:
    check: str
    status: Status
    findings: tuple[Finding, ...] = ()
    note: str = ""  # Why the check was skipped, or what it found out.
    output: str = ""  # What the vendor printed or logged, if the check failed.
    numbers: Outcome | None = field(default=None, repr=False)
    seconds: float = 0
    advice: tuple[Finding, ...] = ()  # What the vendor may do, but had better not.
    follows_from: str = ""  # A more basic check that failed, and may explain this failure.
    facts: Mapping[str, str] = field(default_factory=dict)  # For the report.

    @property
    def is_failure(self) -> bool:
        return bool(self.findings)


def abi_text(version: int) -> str:
    return f"{version >> 16}.{version & 0xFFFF}"


class BrokenRuleError(Exception):
    """Fails a check. An empty `rule` means the check's own rule."""

    def __init__(self, message: str, rule: str = "") -> None:
        super().__init__(message)
        self.rule = rule


class NotApplicableError(Exception):
    """Skips a check that does not apply to this vendor."""


def require(condition: object, message: str, rule: str = "") -> None:
    if not condition:
        raise BrokenRuleError(message, rule)


def need(condition: object, lack: str) -> None:
    if not condition:
        raise NotApplicableError(lack)
