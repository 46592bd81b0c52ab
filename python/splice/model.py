"""Models that are ready to run."""

import math
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from splice.arrays import arrange, check_bindable, complete, conform
from splice.errors import Error, InputError
from splice.graph.ir import Array
from splice.native._arrays import copy_in, copy_out
from splice.native._ffi import ffi, lib
from splice.native.buffer import Buffer
from splice.native.environment import Environment
from splice.native.handle import CData, aligned_bytes, failure
from splice.native.session import LoadedPlan, Memory, Session
from splice.planning.plan import Plan, TensorInfo

Arrays: TypeAlias = Sequence[Array] | Mapping[str, Array]

_PAGE = 4096
_CLOSED = "the model is closed"
_run_session = lib.SpliceSessionRun


@dataclass(frozen=True)
class KernelTime:
    """One kernel's run. `ops` are the operators of the source model that it stands for."""

    partition: int
    ops: tuple[int, ...]
    kernel: str
    seconds: float


def _provide(
    environment: Environment, port: TensorInfo, given: Array | None
) -> tuple[Array, Buffer]:
    if given is not None:
        return given, Buffer.wrap(environment, given)
    # Whole pages meet any alignment or padding that a vendor is likely to ask for.
    size = math.prod(port.shape) * port.dtype.itemsize
    pages = aligned_bytes(size + -size % _PAGE or _PAGE, _PAGE)
    return pages[:size].view(port.dtype).reshape(port.shape), Buffer.wrap(environment, pages)


class BoundModel:
    """A model on fixed arrays: write `inputs`, call `run`, and read `outputs`.

    It shares its model's weights and has its own working memory and state, so several can run at
    the same time. It stays usable after its model is closed.
    """

    def __init__(
        self,
        environment: Environment,
        plan: Plan,
        loaded: LoadedPlan,
        inputs: Mapping[int, Array],
        outputs: Mapping[int, Array],
    ) -> None:
        sources = [_provide(environment, port, inputs.get(i)) for i, port in enumerate(plan.inputs)]
        results = [
            _provide(environment, port, outputs.get(i)) for i, port in enumerate(plan.outputs)
        ]
        self.inputs = tuple(array for array, _ in sources)
        self.outputs = tuple(array for array, _ in results)
        self._plan = plan
        self._session = Session(
            loaded, [buffer for _, buffer in sources], [buffer for _, buffer in results]
        )
        self._pointer: CData = self._session.pointer
        self._error = ffi.new("SpliceError *")
        self._lock = threading.RLock()

    def run(self) -> None:
        """Runs one inference, with no allocation and with the GIL released."""
        with self._lock:
            if self._pointer is None:
                raise Error(_CLOSED)
            if status := _run_session(self._pointer, self._error):
                raise failure(status, self._error)

    def profile(self) -> list[KernelTime]:
        """Runs one inference, and gives the time of each kernel in the order that they ran."""
        with self._lock:
            spans = self._open_session().profile()
        times = []
        for step, span in spans:
            partition = self._plan.partitions[step]
            known = [partition.sources[i] for i in span.operators if i < len(partition.sources)]
            times.append(
                KernelTime(
                    step,
                    tuple(known or partition.ops),
                    span.kernel,
                    (span.end_ns - span.begin_ns) / 1e9,
                )
            )
        return times

    def reset(self) -> None:
        """Returns any state that lasts between runs to its initial value."""
        with self._lock:
            self._open_session().reset()

    @property
    def memory(self) -> Memory:
        with self._lock:
            return self._open_session().memory()

    def close(self) -> None:
        """Waits for a run in progress, and frees the working memory. The arrays stay valid."""
        with self._lock:
            self._pointer = None
            self._session.close()

    def _open_session(self) -> Session:
        if self._pointer is None:
            raise Error(_CLOSED)
        return self._session

    def __enter__(self) -> "BoundModel":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Model:
    """What `splice.load` returns. Threads may share one; their runs take turns."""

    def __init__(
        self,
        environment: Environment,
        plan: Plan,
        loaded: LoadedPlan,
        passed_over: Sequence[str] = (),
    ) -> None:
        self.plan = plan
        self.inputs = plan.inputs
        self.outputs = plan.outputs
        self.passed_over = tuple(dict.fromkeys(passed_over))  # Why vendors could not be used.
        self._environment = environment
        self._loaded = loaded
        self._bound = BoundModel(environment, plan, loaded, {}, {})

    def run(self, /, *inputs: Any, **named: Any) -> list[Array]:
        """Runs one inference on arrays given by position or name, or in one mapping of names.

        Returns new arrays, in the order of `outputs`.
        """
        bound = self._bound
        with bound._lock:
            if named or not copy_in(bound.inputs, inputs):
                self._convert_in(inputs, named)
            bound.run()
            return copy_out(bound.outputs)

    def _convert_in(self, inputs: tuple[Any, ...], named: Mapping[str, Any]) -> None:
        if len(inputs) == 1 and isinstance(inputs[0], Mapping):
            named = {**inputs[0], **named}
            inputs = ()
        values = complete(self.inputs, arrange(self.inputs, inputs, named))
        for port, target, value in zip(self.inputs, self._bound.inputs, values, strict=True):
            target[...] = conform(port, value)

    def bind(self, inputs: Arrays = (), outputs: Arrays = ()) -> BoundModel:
        """Makes a bound form. It works in place on any arrays given, and allocates the others."""
        if self._bound._pointer is None:
            raise Error(_CLOSED)
        sources, results = (
            _given(self.inputs, inputs, "input"),
            _given(self.outputs, outputs, "output"),
        )
        for index, array in results.items():
            others = [*sources.values(), *(other for i, other in results.items() if i != index)]
            if any(np.may_share_memory(array, other) for other in others):
                raise InputError(
                    f"output '{self.outputs[index].name}' overlaps another bound array"
                )
        return BoundModel(self._environment, self.plan, self._loaded, sources, results)

    def reset(self) -> None:
        """Returns any state that lasts between runs to its initial value."""
        self._bound.reset()

    @property
    def memory(self) -> Memory:
        """The working memory of `run`, and the copies that it makes between partitions."""
        return self._bound.memory

    def close(self) -> None:
        """Waits for a run in progress, and frees the vendors. Garbage collection does the same."""
        self._bound.close()
        self._loaded.close()
        self._environment.close()

    def __enter__(self) -> "Model":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _given(ports: Sequence[TensorInfo], arrays: Arrays, side: str) -> dict[int, Array]:
    if isinstance(arrays, Mapping):
        values = arrange(ports, (), arrays, side)
    else:
        values = arrange(ports, [arrays] if isinstance(arrays, np.ndarray) else arrays, {}, side)
    check_bindable(ports, values, side)
    return values
