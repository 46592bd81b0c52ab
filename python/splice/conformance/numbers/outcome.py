"""What a check found. All of it is plain data, for `pickle` or `dataclasses.asdict`."""

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Failure:
    rule: str  # The rule's number in the specification.
    case: str
    message: str
    model: str  # The path of the shrunk `.tflite` file.
    inputs: str  # The path of its inputs, an `.npz` file.
    command: str

    def __str__(self) -> str:
        repeat = f"\n  repeat with: {self.command}" if self.command else ""
        return f"rule {self.rule}: {self.case}: {self.message}{repeat}"


@dataclass(frozen=True)
class Cell:
    """One operator in one type, and how many of its cases reached each stage."""

    operator: str
    type: str  # An element type, or "dynamic_range".
    offered: int = 0
    claimed: int = 0
    exact: int = 0
    ran: int = 0
    failed: int = 0
    reason: str = ""  # The first reason that the vendor gave for declining.
    precision: str = ""  # The reduced precision of any of the cases that it claims.


@dataclass(frozen=True)
class Outcome:
    """With no failures, the check passed if `ran` is not zero, and was skipped otherwise."""

    name: str
    cells: tuple[Cell, ...]
    failures: tuple[Failure, ...]
    notes: tuple[str, ...] = ()  # What could not be compared, and why.

    @property
    def ran(self) -> int:
        """The number of operators that the vendor ran."""
        return sum(cell.ran for cell in self.cells)


def add_up(cells: Iterable[Cell]) -> tuple[Cell, ...]:
    """One cell for each operator and type, in order of their names."""
    totals: dict[tuple[str, str], Cell] = {}
    for cell in cells:
        key = cell.operator, cell.type
        total = totals.get(key, Cell(*key))
        totals[key] = Cell(
            *key,
            total.offered + cell.offered,
            total.claimed + cell.claimed,
            total.exact + cell.exact,
            total.ran + cell.ran,
            total.failed + cell.failed,
            total.reason or cell.reason,
            total.precision or cell.precision,
        )
    return tuple(totals[key] for key in sorted(totals))


def support_matrix(outcomes: Iterable[Outcome]) -> tuple[Cell, ...]:
    return add_up(cell for outcome in outcomes for cell in outcome.cells)
