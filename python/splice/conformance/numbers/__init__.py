"""Checks a vendor's numbers against `reference`, by section 9 of the specification."""

from splice.conformance.numbers.catalogue import samples
from splice.conformance.numbers.checks import check, check_model, names
from splice.conformance.numbers.outcome import Cell, Failure, Outcome, support_matrix
from splice.conformance.numbers.settings import Settings, Subject

__all__ = [
    "Cell",
    "Failure",
    "Outcome",
    "Settings",
    "Subject",
    "check",
    "check_model",
    "names",
    "samples",
    "support_matrix",
]
