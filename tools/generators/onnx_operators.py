"""The docs' table of ONNX operators."""

import textwrap
from collections.abc import Iterable

from splice.importers.onnx.functions import LAST_OPSET, STANDARD_FUNCTIONS
from splice.importers.onnx.nodes import MICROSOFT
from splice.importers.onnx.operators import DEFINITIONS
from splice.importers.onnx.reader import FIRST_OPSET

PAGE = """\
# ONNX operators

<!-- Written by `./dev generate` from the importer's definitions. Do not edit. -->

Splice runs these {count} operators, in opsets {first} to {last}. It refuses any other,
and any attribute or input that it does not know. [ONNX models](onnx.md) says what they become.

| From | Operators |
|---|---|
| ONNX | {own} |
| ONNX, by the function bodies that it defines | {functions} |
| `{domain}` | {microsoft} |

## Forms that are refused

{types}

| Operator | Refused |
|---|---|
{limits}
"""
_TYPES = (
    "Arithmetic on float64 or uint64 is refused, except for the usual operators on constants. "
    "Such tensors may be moved and cast. Strings, sequences, optionals, sparse tensors and float8 "
    "are refused."
)


def _listed(kinds: Iterable[str]) -> str:
    return ", ".join(f"`{kind.removeprefix(MICROSOFT + '.')}`" for kind in sorted(kinds))


def operators_page() -> str:
    own = [kind for kind in DEFINITIONS if "." not in kind]
    microsoft = [kind for kind in DEFINITIONS if kind.startswith(MICROSOFT)]
    limited = sorted(kind for kind in (*own, *microsoft) if DEFINITIONS[kind].limits)
    return PAGE.format(
        count=len(own) + len(microsoft) + len(STANDARD_FUNCTIONS),
        first=FIRST_OPSET,
        last=LAST_OPSET,
        own=_listed(own),
        functions=_listed(STANDARD_FUNCTIONS),
        domain=MICROSOFT,
        microsoft=_listed(microsoft),
        types=textwrap.fill(_TYPES, 100),
        limits="\n".join(f"| `{kind}` | {DEFINITIONS[kind].limits} |" for kind in limited),
    )
