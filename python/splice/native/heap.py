"""Gives freed memory back to the system."""

import ctypes

_LEAST_BYTES = 100_000


def trim(freed_bytes: int) -> None:
    """glibc keeps what is freed resident, to use again. Other C libraries have no such call."""
    if freed_bytes >= _LEAST_BYTES and (release := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        release(ctypes.c_size_t(0))
