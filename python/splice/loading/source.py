"""Reads the bytes of a model from a path or from memory, and names the model in errors."""

import mmap
import os
import pathlib
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeAlias

from splice.errors import (
    Error,
    InputError,
    ModelError,
    UnsupportedError,
    VendorError,
)
from splice.native.environment import Path

Source: TypeAlias = Path | bytes | bytearray | memoryview | mmap.mmap

_MIN_PAGED_BYTES = 1 << 20


class PrivatePages(mmap.mmap):
    """Anonymous memory that only Splice can reach, and whose pages it may free one by one."""

    @classmethod
    def of_size(cls, size: int) -> "PrivatePages":
        try:
            return cls(-1, size, mmap.MAP_PRIVATE)
        except OSError as cause:
            raise MemoryError from cause


def read_bytes(model: Source) -> bytes | memoryview:
    """Gives a private copy of the model's bytes, or a view if the caller passed an `mmap`."""
    if isinstance(model, bytes | bytearray | memoryview | mmap.mmap):
        try:
            return memoryview(model).cast("B") if is_mapping(model) else bytes(model)
        except ValueError as cause:  # It has been closed or released.
            raise InputError(f"cannot read the model's bytes: {cause}") from None
    if not isinstance(model, str | os.PathLike):
        raise InputError(f"a model is a path or bytes, and not {type(model).__name__}")
    try:
        path = pathlib.Path(model)
        if (path / "saved_model.pb").is_file():
            raise ModelError(
                "this is a TensorFlow SavedModel directory; convert it to .tflite or .onnx first"
            )
        return _read_file(path)
    except (OSError, ValueError) as cause:
        raise ModelError(f"cannot read the file: {getattr(cause, 'strerror', cause)}") from None


def _read_file(path: pathlib.Path) -> bytes | memoryview:
    with path.open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        if size < _MIN_PAGED_BYTES:  # The size of a pipe is 0.
            return file.read()
        pages = PrivatePages.of_size(size)
        return memoryview(pages)[: file.readinto(pages)].toreadonly()


def is_mapping(model: Source) -> bool:
    if isinstance(model, memoryview):
        return isinstance(model.obj, mmap.mmap) and model.c_contiguous
    return isinstance(model, mmap.mmap)


def name_of(model: Source) -> str:
    """The path, or "" for bytes."""
    return os.fspath(model) if isinstance(model, str | os.PathLike) else ""


def folder_of(model: Source) -> pathlib.Path | None:
    return pathlib.Path(model).parent if isinstance(model, str | os.PathLike) else None


@contextmanager
def naming(model: Source, including_corruption: bool = True) -> Iterator[None]:
    """Prefixes errors in the model with its path.

    If the C library finds corrupt data, that is reported as an error in the model. Turn
    `including_corruption` off where the data may instead have come from a vendor's compiler.
    """
    prefix = f"{name}: " if (name := name_of(model)) else ""
    try:
        yield
    except (ModelError, UnsupportedError) as cause:
        raise type(cause)(f"{prefix}{cause}") from None
    except VendorError as cause:
        if cause.status != "corrupt" or not including_corruption:
            raise
        raise ModelError(f"{prefix}{cause}") from None


@contextmanager
def failing_cleanly() -> Iterator[None]:
    """Turns `MemoryError` into an `Error`, and clears the local variables of a failed load.

    The traceback would otherwise keep the model's memory alive, including views that would stop
    the caller from closing an `mmap`.
    """
    earlier = sys.exc_info()[1]
    try:
        yield
    except (Error, MemoryError) as failure:
        cause: BaseException | None = failure
        while cause is not None and cause is not earlier:
            traceback.clear_frames(cause.__traceback__)
            cause = cause.__context__
        if isinstance(failure, Error):
            raise
        raise VendorError("there is not enough memory to load the model", "out of memory") from None
