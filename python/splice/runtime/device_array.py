"""An array that stays in a device's own memory."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from splice.ir.graph import Array, Shape
from splice.native.buffer import Access, Buffer


class DeviceArray:
    """What `Model.create_cache` gives for a device with memory of its own. `bind` takes it as it
    takes an array, and runs then use it in place.

    Indexing it, and `numpy.asarray`, give a copy. Assigning to an index writes to the device. Do
    neither while a run is using it.
    """

    def __init__(self, buffer: Buffer, dtype: np.dtype[Any], shape: Shape) -> None:
        self._buffer = buffer
        self.dtype = dtype
        self.shape = shape
        self.nbytes = int(np.prod(shape)) * dtype.itemsize

    def share_buffer(self) -> Buffer:
        """A handle of the caller's own, which it may close."""
        return copy.copy(self._buffer)

    @contextmanager
    def _locked(self, mode: Access) -> Iterator[Array]:
        with self._buffer.lock(mode, 0, self.nbytes) as view:
            yield view.view(self.dtype).reshape(self.shape)

    def __getitem__(self, key: Any) -> Any:
        with self._locked(Access.READ) as array:
            return array[key].copy()

    def __setitem__(self, key: Any, value: Any) -> None:
        value = np.asarray(value) if isinstance(value, DeviceArray) else value
        with self._locked(Access.READ_WRITE) as array:
            array[key] = value

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise ValueError("an array on a device cannot be read without a copy")
        return np.asarray(self[...], dtype)

    def __repr__(self) -> str:
        return f"<DeviceArray {self.dtype} {self.shape}>"
