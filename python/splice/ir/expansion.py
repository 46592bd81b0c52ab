"""An operator of another format is defined by its **expansion**: a function that emits operators of
the table. It runs during tracing, because what it emits depends on its operands' shapes.

A "value" is the index of a tensor in the graph that is being built.
"""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Protocol, TypeAlias

if TYPE_CHECKING:
    from splice.ir.graph import Array, Graph, Operator, Tensor

# An attribute of WHILE: it stays a loop if it can, even if its trips are known.
NOT_WORTH_UNROLLING = "not_worth_unrolling"


class Tracing(Protocol):
    """What the tracer offers an expansion."""

    tensors: list["Tensor"]
    producers: dict[int, "Operator"]  # The emitted operator that writes each value.

    def add(self, tensor: "Tensor") -> int:
        """Adds a constant."""

    def add_state(self, tensor: "Tensor") -> int: ...

    def call(self, op: "Operator", inputs: list[int], declared: list["Tensor"]) -> Sequence[int]:
        """Checks an operator, and folds or emits it. Of `declared`, only the types count. A branch
        or a loop brings its graphs in `subgraphs`.
        """

    def emit(self, op: "Operator", inputs: Sequence[int], outputs: Sequence["Tensor"]) -> list[int]:
        """Emits an operator as it is, even if its inputs are constants."""

    def inline(
        self, graph: "Graph", arguments: Sequence[int], allows_absent: bool = False
    ) -> list[int]: ...

    def value_of(self, value: int) -> "Array":
        """A value's contents. If only a run can give them, the graph is cut into stages here."""

    def holding(self, values: Callable[[], Iterable[int]]) -> AbstractContextManager[None]:
        """Within the block, these values stay available after a cut."""


# From the values of the operator's inputs and its stored outputs, to the values of its outputs.
Expansion: TypeAlias = Callable[[Tracing, Sequence[int], Sequence["Tensor"]], Sequence[int]]
