"""A SpliceHost whose allocator tracks every block, and can inject failures."""

import logging
import threading
from collections.abc import Callable
from functools import partial

from splice.conformance.host.guarded_memory import TIGHT, GuardedMemory, Placement
from splice.conformance.results import BrokenRuleError
from splice.errors import VendorError
from splice.native._ffi import ffi, lib
from splice.native.environment import Environment
from splice.native.handle import CData, struct

_MAX_BYTES = 1 << 32


class Host:
    """Logging, events and memory planning come from the core. Each SpliceBuffer is a handle to a
    `Buffer`.
    """

    def __init__(self, environment: Environment, placement: Placement | None = TIGHT) -> None:
        """`placement` is that of each allocation. With None they are the core's, and untracked."""
        self._placement = placement
        self.live: dict[int, GuardedMemory] = {}
        self.allocations = 0
        self.fail_at: int | None = None  # The number of the allocation that is to fail.
        self.fail_on: int | None = None  # If set, only this thread's allocations are counted.
        self.uninitialised = 0xCD  # What new memory holds.
        self._faults: list[BrokenRuleError] = []
        self._lock = threading.Lock()
        self._environment = environment
        self._callbacks: list[CData] = []
        self._allocator = struct("SpliceAllocator")
        self.table = ffi.new("SpliceHost *", lib.SpliceEnvironmentGetHost(environment.pointer)[0])
        self.replace(self.table, "LockBuffer", _lock_buffer)
        self.replace(self.table, "UnlockBuffer", _unlock_buffer)
        if placement:
            self.table.allocator = self._allocator
            self.replace(self._allocator, "Allocate", self._allocate)
            self.replace(self._allocator, "Free", self._free)

    def replace(self, table: CData, slot: str, function: Callable[..., object]) -> None:
        self._callbacks.append(ffi.callback(ffi.typeof(getattr(table, slot)), function))
        setattr(table, slot, self._callbacks[-1])

    def count_services(self) -> None:
        """Makes the other services that allocate count as allocations, so that they can fail."""
        self._events = self.table.events = ffi.new("SpliceEventServices *", self.table.events[0])
        services = (self.table, "PlanMemory"), (self._events, "Create"), (self._events, "Export")
        for table, slot in services:
            self.replace(table, slot, partial(self._serve, getattr(table, slot)))

    def _serve(self, service: Callable[..., int], *arguments: CData) -> int:
        if self._is_due_to_fail():
            return _failure(VendorError("out of host memory", "out of memory"), arguments[-1])
        return service(*arguments)

    def _is_due_to_fail(self) -> bool:
        with self._lock:
            if self.fail_on not in (None, threading.get_ident()):
                return False
            self.allocations += 1
            return self.allocations - 1 == self.fail_at

    def _allocate(self, _context: CData, size: int, alignment: int) -> CData:
        if self._is_due_to_fail() or size + alignment > _MAX_BYTES:
            return ffi.NULL
        try:
            block = GuardedMemory(size, max(alignment, 1), self._placement or TIGHT)
        except OSError as cause:
            logging.getLogger("splice").warning("the suite has no %d bytes: %s", size, cause)
            return ffi.NULL
        block.bytes[:] = self.uninitialised
        self.live[block.address] = block
        return ffi.cast("void *", block.address)

    def _free(self, _context: CData, memory: CData) -> None:
        if memory == ffi.NULL:
            return
        block = self.live.pop(int(ffi.cast("uintptr_t", memory)), None)
        if block is None:
            message = "it freed memory twice, or through a host that did not allocate it"
            self._faults.append(BrokenRuleError(message, "4.4"))
        elif damage := block.damage():
            message = f"it wrote {damage} its own allocation of {block.bytes.size} bytes"
            self._faults.append(BrokenRuleError(message, "6.2"))

    def raise_faults(self) -> None:
        """Raises the first misuse of the allocator, which its C callbacks could only record."""
        if self._faults:
            raise self._faults[0]


def _failure(cause: VendorError, error: CData) -> int:
    if error != ffi.NULL:
        error.message = str(cause).encode()[: lib.SPLICE_ERROR_CAPACITY - 1]
    is_memory = cause.status == "out of memory"
    return int(lib.SPLICE_OUT_OF_MEMORY if is_memory else lib.SPLICE_FAILED)


def _lock_buffer(
    buffer: CData, mode: int, offset: int, size: int, address: CData, error: CData
) -> int:
    try:
        owner = ffi.from_handle(ffi.cast("void *", buffer))
        if mode & ~owner.info["access"]:
            raise VendorError("the buffer's access does not allow this lock", "invalid argument")
        if offset + size > owner.info["size"]:
            raise VendorError("the lock reaches beyond the buffer", "invalid argument")
        locked = owner.lock(mode, offset, size)
    except VendorError as cause:
        return _failure(cause, error)
    address[0] = ffi.cast("void *", locked)
    return int(lib.SPLICE_OK)


def _unlock_buffer(buffer: CData, error: CData) -> int:
    try:
        ffi.from_handle(ffi.cast("void *", buffer)).unlock()
    except VendorError as cause:
        return _failure(cause, error)
    return int(lib.SPLICE_OK)
