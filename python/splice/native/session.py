"""splice/runtime.h: loaded plans, and the sessions that run them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import count, takewhile

import numpy as np
from numpy.typing import NDArray

from splice.native import callbacks
from splice.native._ffi import ffi, lib
from splice.native.buffer import Buffer
from splice.native.callbacks import Metric, Span
from splice.native.dispatch import Instance
from splice.native.environment import Environment
from splice.native.handle import (
    Bytes,
    CData,
    Handle,
    addresses,
    as_aligned,
    call,
    create,
    struct,
    text,
)


@dataclass(frozen=True)
class Copy:
    """A copy that every run makes. Each end is a partition's index, or None for the application."""

    tensor: str
    bytes: int
    source: int | None
    destination: int | None
    reason: str


@dataclass(frozen=True)
class Memory:
    """The memory that running a plan uses, apart from the model file, inputs and outputs."""

    arena_bytes: int
    unshared_bytes: int
    device_bytes: int
    copies: tuple[Copy, ...]
    copied_bytes: int  # The total over all runs so far.
    state_count: int = 0  # State tensors, counted once for each partition that uses them.
    chained_partitions: int = 0  # Partitions that their vendor joined into a chain.
    vendor_bytes: int = 0  # What the vendors report that they hold besides, such as packed weights.


class LoadedPlan(Handle):
    def __init__(
        self,
        environment: Environment,
        data: Bytes,
        constants: Sequence[NDArray[np.uint8]],
        vendors: Sequence[Instance],
    ) -> None:
        aligned = as_aligned(data)
        instances = ffi.new("SpliceDispatch *[]", [vendor.pointer for vendor in vendors])
        places = addresses(constants)
        # Plans on one instance share its device contexts, and so its buffers and packed weights.
        siblings = [each for vendor in vendors for each in vendor.plans.values()]
        sibling_array = ffi.new("SplicePlan *[]", siblings)
        source = struct(
            "SplicePlanSource",
            data=ffi.from_buffer(aligned),
            size=aligned.size,
            vendors=instances,
            vendor_count=len(vendors),
            constants=places,
            constant_count=len(constants),
            siblings=sibling_array,
            sibling_count=len(siblings),
        )
        pointer = create(lib.SplicePlanLoad, "SplicePlan", environment.pointer, source)
        super().__init__(pointer, lib.SplicePlanDestroy, (aligned, constants))
        for vendor in vendors:
            vendor.plans[id(self.pointer)] = self.pointer

    def ports(self) -> list[list[tuple[int, tuple[int, ...]]]]:
        """The element type and shape of each input, and then of each output."""
        sides = []
        for get in (lib.SplicePlanGetInput, lib.SplicePlanGetOutput):
            tensors = takewhile(bool, map(partial(get, self.pointer), count()))
            sides.append(
                [(t.element_type, tuple(t.dims[i] for i in range(t.rank))) for t in tensors]
            )
        return sides


def _copy(info: CData) -> Copy:
    source, destination = (None if step < 0 else step for step in (info.from_step, info.to_step))
    return Copy(text(info.tensor.name), info.bytes, source, destination, text(info.reason))


class Session(Handle):
    """Runs a plan on the given buffers, one for each of its inputs and outputs."""

    def __init__(
        self, plan: LoadedPlan, inputs: Sequence[Buffer], outputs: Sequence[Buffer]
    ) -> None:
        buffers = [*inputs, *outputs]
        ends = ffi.new("SpliceBuffer *[]", [buffer.pointer for buffer in buffers])
        options = struct("SpliceSessionOptions", inputs=ends, outputs=ends + len(inputs))
        pointer = create(lib.SpliceSessionCreate, "SpliceSession", plan.pointer, options)
        borrowed = plan.borrowed, [buffer.borrowed for buffer in buffers]
        super().__init__(pointer, lib.SpliceSessionDestroy, borrowed)

    def run(self) -> None:
        call(lib.SpliceSessionRun, self.pointer)

    def reset(self) -> None:
        call(lib.SpliceSessionReset, self.pointer)

    def create_cache(self, input_index: int, output_index: int) -> Buffer | None:
        """A buffer of zeros in a device's own memory, or None if host memory serves better."""
        function = lib.SpliceSessionCreateCache
        pointer = create(function, "SpliceBuffer", self.pointer, input_index, output_index)
        return Buffer(pointer, self.borrowed) if pointer else None

    def copy_state(self, source: "Session") -> None:
        call(lib.SpliceSessionCopyState, self.pointer, source.pointer)

    def profile(self) -> list[tuple[int, Span]]:
        """Runs once, and gives each kernel's span with the index of its step."""
        spans: list[tuple[int, Span]] = []
        pointer, context = self.pointer, ffi.new_handle(spans)
        try:
            lib.SpliceSessionSetProfiler(pointer, callbacks.step_span, context)
            call(lib.SpliceSessionRun, pointer)
        finally:
            lib.SpliceSessionSetProfiler(pointer, ffi.NULL, ffi.NULL)
        return spans

    def metrics(self, step: int) -> list[Metric]:
        found: list[Metric] = []
        context = ffi.new_handle(found)
        call(lib.SpliceSessionGetMetrics, self.pointer, step, callbacks.metric, context)
        return found

    def copied_bytes(self) -> int:
        info = struct("SpliceSessionInfo")
        lib.SpliceSessionGetInfo(self.pointer, info)
        return int(info.copied_bytes)

    def memory(self) -> Memory:
        info, copy = struct("SpliceSessionInfo"), struct("SpliceCopyInfo")
        lib.SpliceSessionGetInfo(self.pointer, info)
        copies = []
        for index in range(info.copy_count):
            call(lib.SpliceSessionGetCopy, self.pointer, index, copy)
            copies.append(_copy(copy))
        sizes = info.arena_bytes, info.unshared_bytes, info.device_bytes
        counts = info.state_count, info.chained_steps
        return Memory(*sizes, tuple(copies), info.copied_bytes, *counts, info.vendor_bytes)
