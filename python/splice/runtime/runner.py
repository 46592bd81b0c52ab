"""Runs one session of a loaded plan."""

import threading
from collections.abc import Iterable, Sequence
from typing import Any, cast

from splice.errors import Error, InputError, VendorError
from splice.ir.graph import Array
from splice.native._arrays import copy_in, copy_out
from splice.native._ffi import ffi, lib
from splice.native.buffer import Buffer
from splice.native.callbacks import Metric
from splice.native.environment import Environment
from splice.native.handle import CData, failure
from splice.native.session import Memory, Session
from splice.runtime.binding import Given, provide_all
from splice.runtime.frames import CLOSED, FrameQueue
from splice.runtime.kernel_times import KernelTime, kernel_times
from splice.runtime.names import Outputs, as_outputs, port_indices
from splice.runtime.plans import ReadyPlan
from splice.support import forking

_run_session = lib.SpliceSessionRun  # Looking it up on each run would slow a small model.
STATE_LOST = (
    "the model's state was in use when this process was forked; load the model again after fork"
)


def _in_order(buffers: Sequence[Buffer], positions: Iterable[int]) -> list[Buffer]:
    by_position = dict(zip(positions, buffers, strict=True))
    return [by_position[position] for position in range(len(buffers))]


class Runner:
    """A session with its input and output memory. It is safe to use from several threads, and after
    a fork. `Model` and `BoundModel` are the public wrappers of this class.
    """

    def __init__(
        self, environment: Environment, ready: ReadyPlan, inputs: Given, outputs: Given
    ) -> None:
        plan = ready.plan
        sources, results = provide_all(environment, plan, inputs, outputs)
        # Only a caller who binds a `DeviceArray` finds one here.
        self.inputs = tuple(cast("Array", each.array) for each in sources)
        self.outputs = tuple(cast("Array", each.array) for each in results)
        self.input_buffers = tuple(each.buffer for each in sources)
        self.output_buffers = tuple(each.buffer for each in results)
        self.input_indices = port_indices(plan.inputs, plan.signature_inputs)
        self.output_indices = port_indices(plan.outputs, plan.signature_outputs)
        self.states = frozenset(plan.states)
        self._partitions = plan.partitions
        # Each port's index in the session.
        self._positions = list(range(len(sources))), list(range(len(results)))
        if ready.original is not None:
            original = ready.original.plan
            self._positions = (
                list(original.signature_inputs.values()),
                list(original.signature_outputs.values()),
            )
        buffers = map(_in_order, (self.input_buffers, self.output_buffers), self._positions)
        self._session = Session(ready.loaded, *buffers)
        self.frames = FrameQueue(1)
        self._busy = self.frames.threads
        self._pointer: CData = self._session.pointer
        self._error = ffi.new("SpliceError *")
        self._lock = threading.RLock()
        self._refusal = CLOSED  # The error message to give once `_pointer` is None.
        self.is_stateful = self._session.memory().state_count > 0
        forking.register(self)

    def _after_fork(self) -> None:
        was_busy = self.frames.after_fork()
        if self._lock.acquire(blocking=False):
            self._lock.release()
        else:
            self._lock, was_busy = threading.RLock(), True
        if was_busy and self.is_stateful and self._pointer is not None:
            self._pointer, self._refusal = None, STATE_LOST

    def run(self) -> None:
        if self._busy:
            self.frames.drain()
        with self._lock:
            if self._pointer is None:
                raise Error(self._refusal)
            if status := _run_session(self._pointer, self._error):
                raise failure(status, self._error)

    def run_if_alike(self, inputs: tuple[Any, ...]) -> Outputs | None:
        """As `run_on`, if `inputs` are contiguous arrays of exactly the right types and shapes.
        Otherwise returns None.
        """
        with self._lock:
            if not copy_in(self.inputs, inputs):
                return None
            # This inlines `run` and `as_outputs`, because a Python call's overhead matters for a
            # small model.
            if self._pointer is None:
                raise Error(self._refusal)
            if status := _run_session(self._pointer, self._error):
                raise failure(status, self._error)
            outputs = Outputs(copy_out(self.outputs))
        outputs.indices = self.output_indices
        return outputs

    def run_on(self, values: Sequence[Array]) -> Outputs:
        """Copies in values that have the inputs' types and shapes, runs, and copies the outputs."""
        with self._lock:
            for target, value in zip(self.inputs, values, strict=True):
                target[...] = value
            self.run()
            return as_outputs(copy_out(self.outputs), self.output_indices)

    def create_cache(self, input_index: int, output_index: int) -> Buffer | None:
        inputs, outputs = self._positions
        with self._lock:
            return self._open_session().create_cache(inputs[input_index], outputs[output_index])

    def copy_state(self, source: "Runner") -> None:
        with self._lock:
            try:
                self._open_session().copy_state(source._session)
            except VendorError as cause:
                if cause.status != "invalid argument":
                    raise
                raise InputError(str(cause)) from None

    def profile(self) -> list[KernelTime]:
        self.frames.drain()
        with self._lock:
            spans = self._open_session().profile()
        return kernel_times(self._partitions, spans)

    def metrics(self) -> list[list[Metric]]:
        self.frames.drain()
        with self._lock:
            session = self._open_session()
            return [session.metrics(step) for step in range(len(self._partitions))]

    def reset(self) -> None:
        self.frames.drain()
        with self._lock:
            self._open_session().reset()

    def copied_bytes(self) -> int:
        return self._session.copied_bytes()

    def memory(self) -> Memory:
        with self._lock:
            return self._open_session().memory()

    def close(self, keeps_state: bool = False) -> None:
        """With `keeps_state`, other runners can still copy its state."""
        self.frames.close()
        with self._lock:
            self._pointer, self._refusal = None, CLOSED
            if not keeps_state:
                self._session.close()
            for buffer in (*self.input_buffers, *self.output_buffers):
                buffer.close()

    @property
    def is_open(self) -> bool:
        return self._pointer is not None

    def check_open(self) -> None:
        if self._pointer is None:
            raise Error(self._refusal)

    def _open_session(self) -> Session:
        self.check_open()
        return self._session
