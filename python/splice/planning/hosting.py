"""Which vendors run in another process, and how that process is started."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Hosting:
    """The arguments of `splice.load` that have these names."""

    isolate: bool | Sequence[str] = False
    launcher: str | Sequence[str] | None = None
    timeout: float | None = None


IN_PROCESS = Hosting()
