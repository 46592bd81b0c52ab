"""Writes files so that a failure, a crash or a power cut leaves the old one whole."""

import os
import shutil
import tempfile
from pathlib import Path

from splice.errors import InputError


def check_destination(path: Path, model: Path) -> None:
    """Finds the usual mistakes in an output's name before any long work is done."""
    try:
        if not Path(os.path.realpath(path)).parent.is_dir():
            raise InputError(f"cannot write {path}: its directory does not exist")
        if path.exists() and not path.is_file():
            raise InputError(f"cannot write {path}: it exists, and is not a regular file")
        if path.exists() and model.exists() and path.samefile(model):
            raise InputError(f"cannot write {path}: it is the model itself")
    except OSError as cause:
        raise InputError(f"cannot write {path}: {cause.strerror}") from None


def write_atomically(path: str | os.PathLike[str], data: bytes) -> None:
    """A program that has the old file mapped keeps its contents. A symbolic link is followed."""
    try:
        target = Path(os.path.realpath(path))
        if target.exists() and not target.is_file():
            raise InputError(f"cannot write {path}: it exists, and is not a regular file")
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".splice-") as folder:
            draft = Path(folder) / "draft"
            with draft.open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
    except (OSError, ValueError) as cause:
        raise InputError(f"cannot write {path}: {getattr(cause, 'strerror', cause)}") from None
