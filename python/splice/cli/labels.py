"""Label files: one class on each line, in order or after its index."""

import re
from pathlib import Path

from splice.cli.text import read_text
from splice.errors import InputError

_INDEXED = re.compile(r"""(\d{1,9})\s*[\s:,;.)=]\s*(\S.*)""")


def read_labels(path: Path) -> dict[int, str]:
    lines = [line.strip() for line in read_text(path).rstrip().splitlines()]
    filled = [(number, line) for number, line in enumerate(lines, 1) if line]
    if not filled:
        raise InputError(f"{path} holds no labels")
    matches = [_INDEXED.fullmatch(line) for _, line in filled]
    if all(matches):
        return _by_index(path, [(int(match[1]), match[2]) for match in matches if match])
    if len(matches) > 2 and matches.count(None) == 1:
        number, line = filled[matches.index(None)]
        raise InputError(
            f"{path}, line {number}: '{line}' has no index, and every other line has one"
        )
    if len(filled) != len(lines):
        raise InputError(
            f"{path}, line {lines.index('') + 1} is empty, so it is unclear which class each later "
            "line names; remove it, or give that class a name"
        )
    return dict(enumerate(lines))


def _by_index(path: Path, entries: list[tuple[int, str]]) -> dict[int, str]:
    labels: dict[int, str] = {}
    for index, label in entries:
        if index in labels:
            raise InputError(f"{path} names class {index} twice: '{labels[index]}' and '{label}'")
        quoted = re.fullmatch(r"""(["'])(.*)\1,?""", label)
        labels[index] = quoted[2] if quoted else label
    return labels
