"""Text files as editors and spreadsheets save them, and tables of numbers in them."""

import codecs
import math
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from splice.errors import InputError
from splice.graph.ir import Array

_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_INTEGER = re.compile(r"[+-]?\d{1,18}")
_NUMBER = re.compile(r"[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|nan|inf|infinity)", re.IGNORECASE)
_FLAGS = {"true": "1", "false": "0"}


def read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as cause:
        raise InputError(f"cannot read {path}: {cause.strerror}") from None


def read_text(path: Path) -> str:
    """UTF-8, any encoding that a byte-order mark names, or else Windows' Western code page."""
    data = read_bytes(path)
    marked = next((encoding for mark, encoding in _MARKS.items() if data.startswith(mark)), None)
    for encoding in [marked] if marked else ["utf-8-sig", "cp1252"]:
        try:
            text = data.decode(encoding)
        except UnicodeDecodeError:
            continue
        if "\0" not in text:
            return text.removesuffix("\x1a")
    raise InputError(f"{path} is not text; if it is, save it as UTF-8")


def read_numbers(path: Path) -> tuple[Array, list[str]]:
    """A table with a row for each line, and notes on anything that was passed over.

    Its type is int64 if every number is written as an integer, and otherwise float64.
    """
    text = read_text(path).replace("\N{MINUS SIGN}", "-")
    lines = [(number, line.partition("#")[0]) for number, line in enumerate(text.splitlines(), 1)]
    lines = [(number, line) for number, line in lines if line.strip(' \t,;|[]"')]
    notes = []
    # Titles and column names come first. A line that mixes words and numbers could be data.
    while lines and _is_heading(lines[0][1]):
        notes.append(f"passed over the heading on line {lines.pop(0)[0]}")
    if not lines:
        raise InputError(f"{path} holds no numbers")

    separator = next((s for s in ";\t|," if any(s in line.strip() for _, line in lines)), None)
    rows = [_row(path, number, line, separator) for number, line in lines]
    cells = [cell for row in rows for cell in row]
    table = np.array(cells, np.int64 if all(map(_INTEGER.fullmatch, cells)) else np.float64)
    if len({len(row) for row in rows}) > 1:
        return table, notes
    return table.reshape(len(rows), -1), notes


def _is_heading(line: str) -> bool:
    words = re.split(r"""[\s,;|"\[\]]+""", line)
    return not any(_NUMBER.fullmatch(word) or word.lower() in _FLAGS for word in words)


def _row(path: Path, number: int, line: str, separator: str | None) -> list[str]:
    cells = [
        cell.strip().strip('"').strip()
        for cell in re.sub(r"[\[\]]", "", line).strip().split(separator)
    ]
    while not cells[-1]:  # Spreadsheets pad rows with empty columns.
        cells.pop()
    for column, cell in enumerate(cells):
        cells[column] = _FLAGS.get(cell.lower(), cell)
        where = f"{path}, line {number}, column {column + 1}"
        if separator != "," and cell.count(",") == 1 and "." not in cell:
            if re.fullmatch(r"[+-]?[1-9]\d{0,2},\d{3}", cell):
                raise InputError(
                    f"{where}: the comma in '{cell}' could mark thousands or decimals; write "
                    "it with a point, or without the comma"
                )
            cells[column] = cell.replace(",", ".")
        if not _NUMBER.fullmatch(cells[column]):
            raise InputError(f"{where}: '{cell}' is not a number" if cell else f"{where} is empty")
    return cells


def fit_table(path: Path, table: Array, shape: Sequence[int]) -> Array:
    """Reads a table in row-major order, unless its rows show that it has some other shape."""
    size = math.prod(shape)
    if table.size != size:
        two_columns = table.shape == (size, 2)
        hint = "; if its commas are decimal marks, write points" if two_columns else ""
        laid_out = f" in {table.shape[0]} rows" if table.ndim == 2 else ""
        raise InputError(
            f"{path} holds {table.size} numbers{laid_out}, and {tuple(shape)} needs {size}{hint}"
        )
    row_lengths = {1, *(math.prod(shape[axis:]) for axis in range(len(shape)))}
    if table.ndim == 2 and table.shape[1] not in row_lengths:
        raise InputError(
            f"{path} has {table.shape[0]} rows of {table.shape[1]} numbers, which do not line "
            "up with "
            f"{tuple(shape)}; if it is transposed, turn it, and otherwise put it all in one row"
        )
    return table.reshape(shape)
