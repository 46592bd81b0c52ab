"""Finds GELU and hard swish where they are spelt out.

Each is a polynomial in x and in one gate, such as erf, whose input is a polynomial in x. Comparing
polynomials finds them in whatever order an exporter multiplied the factors.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import TypeAlias

from splice.importers.onnx.nodes import Body, Node

Polynomial: TypeAlias = Mapping[tuple[int, int], float]  # By the powers of x and of the gate.

_ARITHMETIC = ("Add", "Sub", "Mul", "Div", "Pow")
_MAX_DEPTH = 6
_MAX_CANDIDATES = 16
_ROOT = math.sqrt(2 / math.pi)
_HALF_X_PLUS_HALF_X_GATE = {(1, 0): 0.5, (1, 1): 0.5}


@dataclass(frozen=True)
class _Form:
    function: str
    inner: Polynomial
    outer: Polynomial


_FORMS = {
    "Erf": _Form("none", {(1, 0): math.sqrt(0.5)}, _HALF_X_PLUS_HALF_X_GATE),
    "Tanh": _Form("tanh", {(1, 0): _ROOT, (3, 0): 0.044715 * _ROOT}, _HALF_X_PLUS_HALF_X_GATE),
    "Clip": _Form("hard_swish", {(1, 0): 1, (0, 0): 3}, {(1, 1): 1 / 6}),
    "HardSigmoid": _Form("hard_swish", {(1, 0): 1}, {(1, 1): 1}),
}


def find_activations(body: Body) -> None:
    algebra, readers = _Algebra(body), body.readers()

    def later(name: str) -> Iterator[str]:
        return (node.outputs[0] for node in readers[name] if _is_arithmetic(node))

    for gate in body.nodes:
        if (form := _FORMS.get(gate.kind)) is None or not algebra.has_usual_bounds(gate):
            continue
        for x in _nearby(gate.inputs[0], algebra.earlier):
            algebra.rank = 0
            if not _close(algebra.of(gate.inputs[0], {x: (1, 0)}), form.inner):
                continue
            for name in _nearby(gate.outputs[0], later):
                if _close(algebra.of(name, {x: (1, 0), gate.outputs[0]: (0, 1)}), form.outer):
                    last = algebra.producers[name]
                    last.defined_as, last.inputs = "splice.Activation", [x]
                    last.attributes = {"function": form.function, "rank": algebra.rank}
                    break


def _is_arithmetic(node: Node) -> bool:
    return node.is_plain(*_ARITHMETIC) and len(node.inputs) == 2 and not node.attributes


def _nearby(name: str, neighbours: Callable[[str], Iterable[str]]) -> list[str]:
    """A tensor and those that it leads to, the nearest first."""
    found = [name]
    for each in found:
        if len(found) < _MAX_CANDIDATES:
            found += [other for other in dict.fromkeys(neighbours(each)) if other not in found]
    return found[:_MAX_CANDIDATES]


def _close(found: Polynomial | None, wanted: Polynomial) -> bool:
    if found is None or found.keys() != wanted.keys():
        return False
    return all(math.isclose(found[key], wanted[key], rel_tol=1e-6) for key in wanted)


class _Algebra:
    def __init__(self, body: Body) -> None:
        self.producers = body.producers()
        self.rank = 0  # The highest of the constants that were met. It broadcasts the result.
        self._constants = body.constants

    def _number(self, name: str) -> float | None:
        array = self._constants.get(name)
        if array is None or array.size != 1 or array.dtype.kind != "f":
            return None
        return float(array.item())

    def has_usual_bounds(self, gate: Node) -> bool:
        if not gate.is_plain(gate.kind) or not gate.inputs:
            return False
        if gate.kind == "HardSigmoid":
            alpha, beta = gate.attributes.get("alpha"), gate.attributes.get("beta", 0.5)
            return isinstance(alpha, float) and abs(alpha * 6 - 1) < 1e-6 and repr(beta) == "0.5"
        bounds = [*map(self._number, gate.inputs[1:])]
        bounds = bounds or [gate.attributes.get("min"), gate.attributes.get("max")]
        return gate.kind != "Clip" or repr(bounds) == "[0.0, 6.0]"

    def earlier(self, name: str) -> list[str]:
        node = self.producers.get(name)
        inputs = node.inputs if node and _is_arithmetic(node) else []
        return [each for each in inputs if each not in self._constants]

    def of(
        self, name: str, symbols: Mapping[str, tuple[int, int]], depth: int = 0
    ) -> Polynomial | None:
        """A tensor as a polynomial in the `symbols`, if it is one."""
        if name in symbols:
            return {symbols[name]: 1}
        if (number := self._number(name)) is not None:
            self.rank = max(self.rank, self._constants[name].ndim)
            return {(0, 0): number}
        node = self.producers.get(name)
        if node is None or depth == _MAX_DEPTH or not _is_arithmetic(node):
            return None
        a = self.of(node.inputs[0], symbols, depth + 1)
        b = a and self.of(node.inputs[1], symbols, depth + 1)
        return _combined(node.kind, a, b) if a and b else None


def _combined(kind: str, a: Polynomial, b: Polynomial) -> Polynomial | None:
    number = b.get((0, 0)) if len(b) == 1 else None
    if kind == "Div":
        return _combined("Mul", a, {(0, 0): 1 / number}) if number else None
    if kind == "Pow":
        square = _combined("Mul", a, a) if number in (2, 3) else None
        return _combined("Mul", square, a) if square and number == 3 else square
    result: defaultdict[tuple[int, int], float] = defaultdict(float, {} if kind == "Mul" else a)
    for (i, j), factor in b.items():
        if kind == "Mul":
            for (k, m), other in a.items():
                result[i + k, j + m] += factor * other
        else:
            result[i, j] += factor if kind == "Add" else -factor
    return result if len(result) <= _MAX_CANDIDATES else None
