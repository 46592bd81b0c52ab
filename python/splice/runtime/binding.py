"""The memory behind a bound model's inputs and outputs."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol, TypeAlias

import numpy as np

from splice.errors import InputError, VendorError
from splice.ir.graph import Array
from splice.native.buffer import DMA_BUF_KIND, SHARED_MEMORY_KIND, Access, Buffer
from splice.native.environment import Environment
from splice.native.handle import aligned_bytes
from splice.planning.plan import Plan, TensorInfo
from splice.runtime.arrays import arrange, check_bindable, through_dlpack
from splice.runtime.device_array import DeviceArray
from splice.runtime.names import Indices

_PAGE = os.sysconf("SC_PAGESIZE")


@dataclass(frozen=True)
class DescriptorBuffer:
    """The application's own memory, by descriptor: a memfd, a file or a dma-buf.

    The tensor is stored densely at `offset`. `size` is the number of bytes available from there,
    and defaults to the tensor's size. A dma-buf is detected automatically. With `dma_buf`, any
    other descriptor is refused.
    """

    descriptor: int
    offset: int = 0
    size: int | None = None
    dma_buf: bool = False


class DLPackProducer(Protocol):
    def __dlpack__(self, *arguments: Any, **options: Any) -> Any: ...


Bindable: TypeAlias = Array | DeviceArray | DescriptorBuffer | DLPackProducer
Bindings: TypeAlias = Bindable | Sequence[Bindable] | Mapping[str, Bindable]
_Memory: TypeAlias = Array | DeviceArray | DescriptorBuffer
Given: TypeAlias = Mapping[int, _Memory]


def accept(ports: Sequence[TensorInfo], indices: Indices, bindings: Bindings, side: str) -> Given:
    """Checks the caller's bindings, and returns them by port index."""
    if isinstance(bindings, Mapping):
        values = arrange(ports, indices, (), bindings, side)
    else:
        listed = bindings if isinstance(bindings, Sequence) else [bindings]
        values = arrange(ports, indices, listed, {}, side)
    given = {i: through_dlpack(ports[i], value, side) for i, value in values.items()}
    arrays = {i: value for i, value in given.items() if not isinstance(value, DescriptorBuffer)}
    check_bindable(ports, arrays, side)
    return given


def _bytes(port: TensorInfo) -> int:
    return math.prod(port.shape) * port.dtype.itemsize


@dataclass(frozen=True)
class BoundMemory:
    """One input or output. `file` identifies what a descriptor names, by device and inode."""

    array: Array | DeviceArray
    buffer: Buffer
    file: tuple[int, int] | None = None

    @property
    def extent(self) -> tuple[object, int, int]:
        """A key that is equal for two objects that cover the same bytes."""
        if isinstance(self.array, DeviceArray):
            return self.array, 0, self.array.nbytes
        start = self.buffer.offset if self.file else self.array.ctypes.data
        return self.file, start, self.array.nbytes

    def overlaps(self, other: "BoundMemory") -> bool:
        if isinstance(self.array, DeviceArray) or isinstance(other.array, DeviceArray):
            return self.array is other.array
        if self.file is None or self.file != other.file:
            return np.may_share_memory(self.array, other.array)
        a, b = self.buffer, other.buffer
        return a.offset < b.offset + b.size and b.offset < a.offset + a.size


def provide_all(
    environment: Environment, plan: Plan, inputs: Given, outputs: Given
) -> tuple[list[BoundMemory], list[BoundMemory]]:
    """The memory of each input and output. An output may have exactly the same memory as some
    inputs. They then share its buffer, and the session ensures that they are read before being
    overwritten.
    """
    sources = [_provide(environment, p, inputs.get(i), "input") for i, p in enumerate(plan.inputs)]
    results = [
        _provide(environment, p, outputs.get(i), "output") for i, p in enumerate(plan.outputs)
    ]
    for index in outputs:
        bound, name = results[index], plan.outputs[index].name
        if any(bound.overlaps(results[other]) for other in outputs if other != index):
            raise InputError(f"output '{name}' overlaps another bound array")
        for other in inputs:
            if not bound.overlaps(sources[other]):
                continue
            if bound.extent != sources[other].extent:
                raise InputError(
                    f"output '{name}' overlaps another bound array, the input "
                    f"'{plan.inputs[other].name}', and is not exactly the same memory"
                )
            sources[other] = replace(sources[other], buffer=bound.buffer)
    return sources, results


def _provide(
    environment: Environment, port: TensorInfo, given: _Memory | None, side: str
) -> BoundMemory:
    if isinstance(given, DescriptorBuffer):
        return _map(environment, port, given, side)
    if isinstance(given, DeviceArray):
        return BoundMemory(given, given.share_buffer())
    if given is not None:
        return BoundMemory(given, Buffer.wrap(environment, given))
    array, pages = zeros_in_pages(port)
    return BoundMemory(array, Buffer.wrap(environment, pages))


def zeros_in_pages(port: TensorInfo) -> tuple[Array, Array]:
    """An array, and the whole pages that it starts. Those meet any alignment or padding that a
    vendor is likely to ask for.
    """
    size = _bytes(port)
    pages = aligned_bytes(size + -size % _PAGE or _PAGE, _PAGE)
    return pages[:size].view(port.dtype).reshape(port.shape), pages


def _map(
    environment: Environment, port: TensorInfo, given: DescriptorBuffer, side: str
) -> BoundMemory:
    needed = _bytes(port)
    size = needed if given.size is None else given.size
    if size < needed:
        raise InputError(f"{side} '{port.name}' takes {needed} bytes, and its buffer has {size}")
    kind = DMA_BUF_KIND if given.dma_buf else SHARED_MEMORY_KIND
    access = Access.READ if side == "input" else Access.READ_WRITE
    try:
        buffer = Buffer.adopt(
            environment, kind, given.descriptor, size, offset=given.offset, access=access
        )
    except (VendorError, InputError, TypeError) as cause:
        raise InputError(f"{side} '{port.name}': {cause}") from None
    file = os.fstat(buffer.handle)
    array = buffer.mapping()[:needed].view(port.dtype).reshape(port.shape)
    return BoundMemory(array, buffer, (file.st_dev, file.st_ino))
