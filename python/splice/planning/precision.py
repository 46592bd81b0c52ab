"""The caller's consent to reduced precision (rule 5.9)."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from splice.errors import InputError
from splice.native.environment import PRECISIONS, Verdict
from splice.planning.vendors import Device


@dataclass(frozen=True)
class Consent:
    devices: Collection[Device] = ()  # Those that the caller named.
    precisions: Collection[str] = ()

    def covers(self, device: Device, verdict: Verdict) -> bool:
        return (
            not verdict.precision
            or verdict.is_precision_requested
            or verdict.precision in self.precisions
            or device in self.devices
        )


def refusal_of(precision: str) -> str:
    return f"it computes in {precision}; name it among the vendors, or allow that precision"


def read_precisions(precision: str | Sequence[str] | None) -> tuple[str, ...]:
    """Reads the `precision` argument of `splice.load`."""
    known = "float32", *filter(None, PRECISIONS)
    listed = [precision or "float32"] if isinstance(precision, str | None) else precision
    for each in listed if isinstance(listed, list | tuple) else [listed]:
        if each not in known:
            raise InputError(f"precision must be one of {', '.join(known)}, and is {each!r}")
    return tuple(each for each in listed if each != "float32")
