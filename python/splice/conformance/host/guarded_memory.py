"""Memory with guard bytes on both sides, which reveal an out-of-bounds write."""

import ctypes
import mmap
import os
from dataclasses import dataclass

import numpy as np

_GUARD = 0x5C
_MARGIN = 256
_SLACK = 4096


def _round_up(size: int, unit: int) -> int:
    return -(-size // unit) * unit


_mprotect = ctypes.CDLL(None).mprotect


def _protect(address: int, size: int, protection: int) -> None:
    _mprotect(ctypes.c_void_p(address), ctypes.c_size_t(size), protection)


@dataclass(frozen=True)
class Placement:
    """Where memory lies. By default it has exactly the alignment that is asked for, and no more."""

    guard_page: bool = False  # It ends as close as possible to a page that cannot be read.
    # It starts a page, has a spare page after it, and is exactly this far from its handle.
    offset: int | None = None


TIGHT = Placement()
AT_GUARD_PAGE = Placement(guard_page=True)
ROOMY = Placement(offset=0)  # The easiest for a vendor.


class GuardedMemory:
    """`size` bytes at `address`, which is `offset` bytes after `handle`. With `shared`, the handle
    is a descriptor, which lasts until `close`.
    """

    def __init__(
        self, size: int, alignment: int, placement: Placement = TIGHT, *, shared: bool = False
    ) -> None:
        usable = _round_up(size + 3 * alignment + 2 * _MARGIN + _SLACK, mmap.PAGESIZE)
        lead = placement.offset or 0
        # Map what lies just before it too, so that a vendor which ignores an offset does not crash.
        mapped_lead = lead if lead <= _SLACK * 64 else 0
        usable += mapped_lead
        self.descriptor = os.memfd_create("splice-conformance") if shared else -1
        if shared:
            os.ftruncate(self.descriptor, lead + usable + mmap.PAGESIZE)
        skipped = (lead - mapped_lead) * shared
        pages = mmap.mmap(self.descriptor, usable + mmap.PAGESIZE, offset=skipped)
        self._all = np.frombuffer(pages, np.uint8)[:usable]
        self._base: int = self._all.ctypes.data
        origin = 0 if shared else self._base  # For a descriptor, alignment applies to the offset.
        if placement.offset is not None:
            start = _round_up(origin + mapped_lead, alignment) - origin
        elif placement.guard_page:
            start = (origin + usable - size) // alignment * alignment - origin
        else:
            start = _round_up(origin + _MARGIN, 2 * alignment) + alignment - origin
        self._all[:] = _GUARD
        if placement.guard_page:
            _protect(self._base + usable, mmap.PAGESIZE, 0)
        self._start, self.bytes = start, self._all[start : start + size]
        self.address = self._base + start
        self.offset = skipped + start if shared else start if placement.offset is None else lead
        self.handle = self.descriptor if shared else self.address - self.offset

    @classmethod
    def of(cls, data: bytes, alignment: int, placement: Placement = TIGHT) -> "GuardedMemory":
        memory = cls(len(data), alignment, placement)
        memory.bytes[:] = np.frombuffer(data, np.uint8)
        return memory

    def allow(self, protection: int) -> None:
        """Sets what may be done to the memory, as `mmap.PROT_READ` and the like say."""
        _protect(self._base, self._all.size, protection)

    def close(self) -> None:
        if self.descriptor >= 0:
            os.close(self.descriptor)
            self.descriptor = -1

    def damage(self) -> str:
        """Describes where the guard bytes were overwritten. It is empty if they are intact."""
        before = np.flatnonzero(self._all[: self._start] != _GUARD)
        after = np.flatnonzero(self._all[self._start + self.bytes.size :] != _GUARD)
        if after.size:
            return f"up to byte {after[-1] + 1} past the end of"
        return f"from byte {self._start - before[0]} before the start of" if before.size else ""
