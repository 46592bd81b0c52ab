"""What placement decides, with its reasons."""

from collections.abc import Sequence
from dataclasses import dataclass

from splice.planning.vendors import Device


@dataclass(frozen=True, slots=True)
class Alternative:
    """Why one vendor does not run an operator. `supported` is None if it was never asked."""

    vendor: str
    supported: bool | None
    estimated_ns: int  # 0 if it is not known.
    reason: str


@dataclass(frozen=True, slots=True)
class Choice:
    device: Device
    exact: bool = False
    reason: str = ""
    estimated_ns: int = 0
    alternatives: tuple[Alternative, ...] = ()
    precision: str = ""


@dataclass(frozen=True)
class Decision:
    """The last three fields become those of `Plan`."""

    choices: Sequence[Choice]  # One for each operator.
    # In running order. With None, as few regions as possible are formed.
    regions: Sequence[list[int]] | None = None
    policy: str = "preference"
    estimated_ns: int = 0
    notes: tuple[str, ...] = ()
