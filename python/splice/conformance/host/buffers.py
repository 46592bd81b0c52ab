"""Registered buffers of every kind that the suite can make."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from splice.conformance.host.guarded_memory import GuardedMemory, Placement
from splice.conformance.results import BrokenRuleError, NotApplicableError, require
from splice.ir.graph import Array, Tensor
from splice.native._ffi import ffi, lib
from splice.native.buffer import HOST_KIND, SHARED_MEMORY_KIND, Access, Layout, Requirements
from splice.native.handle import CData

if TYPE_CHECKING:
    from splice.conformance.host.objects import Device


def is_device_kind(kind: int) -> bool:
    return bool(kind >= lib.SPLICE_BUFFER_FIRST_DEVICE_KIND)


def can_make(kind: int) -> bool:
    return kind in (HOST_KIND, SHARED_MEMORY_KIND) or is_device_kind(kind)


def kind_name(kind: int) -> str:
    return {HOST_KIND: "host memory", SHARED_MEMORY_KIND: "shared memory"}.get(
        kind, f"buffers of kind {kind:#x}"
    )


class Buffer:
    """A registered buffer. A subclass allocates the memory, and describes it in `info`."""

    def __init__(self, device: "Device", needs: Requirements) -> None:
        self.device, self.needs = device, needs
        self.info: dict[str, int] = {}
        self.registered: CData = None
        self._handle = ffi.new_handle(self)
        self._kept: list[object] = []

    def register(self) -> None:
        driver = self.device.driver
        with driver.lending(self._kept) as loan:
            info = loan.struct("SpliceBufferInfo", **self.info)
            arguments = self.device.pointer, ffi.cast("SpliceBuffer *", self._handle), info
            self.registered = driver.create(
                "RegisterTensorBuffer", "SpliceVendorBuffer", *arguments
            )

    def unregister(self) -> None:
        if self.registered is not None:
            self.device.driver.ask("UnregisterTensorBuffer", self.device.pointer, self.registered)
            self.registered = None

    def close(self) -> None:
        self.unregister()
        self.device.buffers.remove(self)

    def lock(self, mode: int, offset: int, size: int) -> int:
        """Returns the address of the locked bytes."""
        raise NotImplementedError

    def unlock(self) -> None:
        pass

    def damage(self) -> str:
        """Describes any out-of-bounds write, as `GuardedMemory.damage` does."""
        return ""

    @contextmanager
    def locked(
        self, mode: Access, offset: int = 0, size: int | None = None
    ) -> Iterator[NDArray[np.uint8]]:
        size = self.needs.size - offset if size is None else size
        address = self.lock(mode, offset, size)
        yield np.frombuffer(ffi.buffer(ffi.cast("char *", address), size), np.uint8)
        self.unlock()

    def fill(self, byte: int) -> None:
        with self.locked(Access.WRITE) as view:
            view[:] = byte

    def contents(self) -> bytes:
        with self.locked(Access.READ) as view:
            return view.tobytes()

    def _elements(self, view: NDArray[np.uint8], tensor: Tensor) -> Array:
        is_strided = self.needs.layout == Layout.STRIDED
        strides = (*self.needs.strides, *[0] * len(tensor.shape))[: len(tensor.shape)]
        try:
            return np.ndarray(
                tensor.shape, tensor.type.dtype, view, 0, strides if is_strided else None
            )
        except (TypeError, ValueError):
            message = f"a port's {self.needs.size} bytes do not cover {tensor.type} {tensor.shape}"
            raise BrokenRuleError(message, "7.1") from None

    def write(self, tensor: Tensor, value: Array) -> None:
        with self.locked(Access.WRITE) as view:
            self._elements(view, tensor)[...] = value

    def read(self, tensor: Tensor) -> Array:
        with self.locked(Access.READ) as view:
            return self._elements(view, tensor).copy()


class HostBuffer(Buffer):
    """Host or shared memory: the bytes of `pages` from `start`. Several may share their pages."""

    def __init__(
        self, device: "Device", needs: Requirements, pages: GuardedMemory, start: int = 0
    ) -> None:
        super().__init__(device, needs)
        self.pages, self.start = pages, start
        is_shared = pages.descriptor >= 0
        self.info = {
            "kind": SHARED_MEMORY_KIND if is_shared else HOST_KIND,
            "access": Access.READ_WRITE,
            "handle": pages.handle,
            "offset": pages.offset + start,
            "size": needs.size,
        }
        self._file = os.fstat(pages.descriptor) if is_shared else None

    def lock(self, mode: int, offset: int, size: int) -> int:
        del mode, size
        return self.pages.address + self.start + offset

    def damage(self) -> str:
        return self.pages.damage()

    def _require_descriptor(self) -> None:
        message = "it closed or truncated a shared buffer's descriptor, which is the host's"
        require(not self._file or is_still_open(self.pages.descriptor, self._file), message, "8.9")

    def register(self) -> None:
        super().register()
        self._require_descriptor()

    def close(self) -> None:
        super().close()
        self._require_descriptor()
        others = (b for device in self.device.instance.devices for b in device.buffers)
        if self._file and not any(getattr(b, "pages", None) is self.pages for b in others):
            self.pages.close()


def is_still_open(descriptor: int, before: os.stat_result) -> bool:
    try:
        now = os.fstat(descriptor)
    except OSError:
        return False
    return os.path.samestat(now, before) and now.st_size >= before.st_size


class DeviceBuffer(Buffer):
    """Memory that the vendor's buffer handlers allocate."""

    def __init__(self, device: "Device", needs: Requirements, kind: int, tensor: CData) -> None:
        super().__init__(device, needs)
        with device.driver.lending(self._kept) as loan:
            info = loan.struct("SpliceBufferInfo", kind=kind, access=Access.READ_WRITE)
            wanted = loan.struct("SpliceRequirements", kind_count=len(needs.kinds), **vars(needs))
            self.memory = device.driver.create(
                "Create", "SpliceVendorMemory", device.pointer, wanted, tensor, info
            )
            names = "kind", "access", "handle", "offset", "size", "flags"
            self.info = {name: getattr(info, name) for name in names}

    def lock(self, mode: int, offset: int, size: int) -> int:
        address = self.device.driver.create("Lock", "void", self.memory, mode, offset, size)
        return int(ffi.cast("uintptr_t", address))

    def unlock(self) -> None:
        self.device.driver.call("Unlock", self.memory)

    def close(self) -> None:
        super().close()
        self.device.driver.ask("Destroy", self.memory)


def make_buffer(
    device: "Device", needs: Requirements, tensor: CData, kind: int, placement: Placement
) -> Buffer:
    # Only a device can make memory that is physically contiguous.
    kinds = [k for k in needs.kinds if (is_device_kind(k) if needs.flags else can_make(k))]
    if not kinds:
        raise NotApplicableError("the suite cannot make the buffers that the ports need")
    kind = kind if kind in kinds else kinds[0]
    if is_device_kind(kind):
        return DeviceBuffer(device, needs, kind, tensor)
    pages = GuardedMemory(needs.size, needs.alignment, placement, shared=kind == SHARED_MEMORY_KIND)
    return HostBuffer(device, needs, pages)
