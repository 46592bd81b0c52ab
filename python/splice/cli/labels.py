"""Label files: one class on each line."""

from pathlib import Path

from splice.errors import InputError


def read_labels(path: Path) -> dict[int, str]:
    try:
        return dict(enumerate(line.strip() for line in path.read_text().splitlines()))
    except (OSError, ValueError) as cause:
        raise InputError(f"cannot read the labels {path}: {cause}") from None
