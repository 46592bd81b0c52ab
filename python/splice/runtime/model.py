"""`Model`: what applications run."""

import weakref
from collections import OrderedDict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from splice.errors import Error, InputError, ModelError, UnknownNameError, UnsupportedError
from splice.ir.graph import Array, Shape
from splice.native.arena import Arena
from splice.native.callbacks import Metric
from splice.native.environment import Path
from splice.native.session import Memory
from splice.planning.constants import Blob
from splice.runtime.arrays import conform_all
from splice.runtime.binding import Bindings, accept, zeros_in_pages
from splice.runtime.bound import BoundModel
from splice.runtime.compiled.entries import ShapeLists, entries_for
from splice.runtime.compiled.image import pack
from splice.runtime.device_array import DeviceArray
from splice.runtime.frames import CLOSED, Events, FrameQueue, Future
from splice.runtime.names import Outputs, port_indices
from splice.runtime.plans import Shapes, shapes_of
from splice.runtime.runner import Runner
from splice.runtime.shared import SharedModel
from splice.runtime.specialization import Specialization
from splice.runtime.staged import StagedSpecialization
from splice.support import forking
from splice.support.files import write_atomically

_Specialized: TypeAlias = Specialization | StagedSpecialization


class Model:
    """What `splice.load` returns. Threads may share a model, and their runs are serialised.

    `plan`, `inputs` and `outputs` are for the shapes that it was loaded with.
    """

    def __init__(
        self,
        shared: SharedModel,
        signature: str | None,
        shapes: Shapes,
        family: "weakref.WeakValueDictionary[str | None, Model] | None" = None,
    ) -> None:
        """`family` holds the models of all the signatures. It is None for the model that
        `splice.load` creates.
        """
        self._shared = shared
        self._signature = signature
        self._first = first = shared.specialize(signature, shapes)
        self.plan = first.plan
        self.inputs = first.plan.inputs
        self.outputs = first.plan.outputs
        self.metadata: Mapping[str, bytes] = shared.metadata
        self.passed_over = tuple(dict.fromkeys(shared.passed_over))  # Why vendors were not used.
        self._indices = port_indices(self.inputs, self.plan.signature_inputs)
        self._first_shapes = shapes_of(self.inputs)
        self._others: OrderedDict[tuple[Shape, ...], _Specialized] = OrderedDict()
        self._latest: _Specialized = first
        # The latest plan's runner, if it can run with no preparation.
        self._direct: Runner | None = None
        self._use(first)
        self._frames = FrameQueue(shared.limits.frames_in_flight)
        self._is_closed = False
        self._is_root = family is None
        self._family = weakref.WeakValueDictionary() if family is None else family
        self._family[signature] = self
        self._members: list[Model] = []  # Only the root keeps others alive, so there is no cycle.
        forking.register(self)

    def _after_fork(self) -> None:
        self._frames.after_fork()

    @property
    def signatures(self) -> Mapping[str, "Model"]:
        """A model for each signature, planned on first use. All share weights and variables."""
        return _Signatures(self)

    def _open_signature(self, key: str) -> "Model":
        with self._shared.planning():
            model = self._family.get(key)
            if model is None or model._is_closed:
                model = Model(self._shared, key, {}, self._family)
            root = next((each for each in self._family.values() if each._is_root), None)
            if root is not None and model is not root and model not in root._members:
                root._members = [*(each for each in root._members if not each._is_closed), model]
            return model

    def run(self, /, *inputs: Any, **named: Any) -> Outputs:
        """Runs one inference on arrays given by position or name, or in one mapping of names.

        Returns new arrays in a list, in the order of `outputs`, that can also be indexed by name.
        """
        runner = None if named else self._direct
        if runner is not None and (results := runner.run_if_alike(inputs)) is not None:
            return results
        if runner is not None and self._others:  # They may have another shape that is cached.
            shapes = tuple([value.shape for value in inputs if type(value) is np.ndarray])
            if shapes in self._others or shapes == self._first_shapes:
                known = self._specialized(shapes)
                if (
                    not known.is_ordered
                    and (results := known.runner.run_if_alike(inputs)) is not None
                ):
                    return results
        values = conform_all(self.inputs, self._indices, inputs, named)
        specialized = self._specialized(tuple([value.shape for value in values]))
        if specialized.is_ordered and self._shared.state.frames.threads:
            self._shared.state.frames.drain()
        return specialized.run(values)

    def run_async(self, /, *inputs: Any, after: Events = (), **named: Any) -> Future[Outputs]:
        """As `run`, but returns at once with a future, which can also be awaited.

        The inputs are copied now. With events in `after`, they are read once those are signalled,
        and an event that fails fails the frame. Frames of a model with state run in order.
        """
        values = conform_all(self.inputs, self._indices, inputs, named)
        specialized = self._specialized(tuple(value.shape for value in values))
        if not after:
            values = [value.copy() for value in values]
        frames = self._shared.state.frames if specialized.is_ordered else self._frames
        return frames.submit(lambda: specialized.run_frame(values), after)

    def _check_open(self) -> None:
        if self._is_closed:
            raise Error(CLOSED)

    def _use(self, specialized: _Specialized) -> _Specialized:
        self._latest = specialized
        self._direct = None if specialized.is_ordered else specialized.runner
        return specialized

    def _specialized(self, shapes: tuple[Shape, ...]) -> _Specialized:
        """The plan for these input shapes, from the cache if it is there."""
        self._check_open()
        if shapes == self._first_shapes:
            return self._use(self._first)
        with self._shared.lock:
            if shapes in self._others:
                self._others.move_to_end(shapes)
                return self._use(self._others[shapes])
            self._others[shapes] = made = self._specialize(shapes)
            # An evicted plan is freed once its runs and frames have ended.
            if len(self._others) > self._shared.limits.max_plans:
                self._others.popitem(last=False)
            return self._use(made)

    def _specialize(self, shapes: Sequence[Shape]) -> _Specialized:
        try:
            return self._shared.specialize(self._signature, dict(enumerate(shapes)))
        except ModelError as cause:
            changed = (
                f"'{port.name}' {shape}"
                for port, shape in zip(self.inputs, shapes, strict=True)
                if shape != port.shape
            )
            raise InputError(f"the model cannot take {', '.join(changed)}: {cause}") from None

    def bind(
        self, inputs: Bindings = (), outputs: Bindings = (), *, share_state: bool = False
    ) -> BoundModel:
        """Makes a `BoundModel`. It works in place on any arrays, DLPack producers,
        `DeviceArray`s and `DescriptorBuffer`s given, and allocates the others. The inputs' shapes
        choose its plan.

        An array that is both an input and an output is updated by each run. With `share_state`, the
        bound model uses the variables of this model and its signatures, and not a set of its own.
        """
        sources = accept(self.inputs, self._indices, inputs, "input")
        shapes = [
            getattr(sources.get(index), "shape", port.shape)
            for index, port in enumerate(self.inputs)
        ]
        specialized = self._specialized(tuple(shapes))
        if isinstance(specialized, StagedSpecialization):
            raise UnsupportedError(
                f"{specialized.reason}\nSuch a model runs, but cannot be bound to fixed arrays."
            )
        specialized.runner.check_open()
        plan = specialized.plan
        indices = specialized.runner.output_indices
        results = accept(
            [replace(port, dynamic_axes=()) for port in plan.outputs], indices, outputs, "output"
        )
        state = self._shared.state if share_state else None
        return BoundModel(self._shared.environment, specialized.ready, sources, results, state)

    def create_cache(self) -> dict[str, Array | DeviceArray]:
        """Zeros for each input that has an output of its name, type and shape, such as a KV cache.
        Give the result to `bind` as both `inputs` and `outputs`, in each signature that uses it.

        Where a device can update one in its own memory, it is a `DeviceArray`, and is never copied
        to or from the host. The others are NumPy arrays.
        """
        self._check_open()
        outputs = port_indices(self.outputs, self.plan.signature_outputs)
        # A port may have two names, and must be bound only once.
        names = {self._indices[name]: name for name in outputs if name in self._indices}
        cache: dict[str, Array | DeviceArray] = {}
        for index, name in names.items():
            port, update = self.inputs[index], self.outputs[outputs[name]]
            if (port.dtype, port.shape) != (update.dtype, update.shape):
                continue
            buffer = None
            if isinstance(self._first, Specialization):
                buffer = self._first.runner.create_cache(index, outputs[name])
            cache[name] = (
                zeros_in_pages(port)[0]
                if buffer is None
                else DeviceArray(buffer, port.dtype, port.shape)
            )
        return cache

    def reset(self) -> None:
        """Returns any state that lasts between runs to its initial value, in every signature."""
        self._check_open()
        self._first.runner.check_open()
        self._shared.state.reset()

    def metrics(self) -> list[list[Metric]]:
        """The vendors' metrics for the last `run`, as one list for each partition."""
        self._check_open()
        self._shared.state.frames.drain()
        return self._latest.runner.metrics()

    @property
    def memory(self) -> Memory:
        """The working memory of one run, and the copies that runs make between partitions. It is
        for the shapes that were used last.
        """
        self._check_open()
        return self._latest.memory()

    def save(
        self,
        path: Path,
        signatures: Sequence[str] | None = None,
        input_shapes: ShapeLists | None = None,
    ) -> None:
        """Writes a `.splice` file, for `splice.load` and for C programs. If that fails, an existing
        file is left as it was.

        Args:
            signatures: The signatures to write. With None, all of the model's are written, or just
                this one if it was chosen by name or `input_shapes` is given.
            input_shapes: A list of shapes for some inputs. The file has an entry for the first of
                each list, another for the second, and so on. A list of one applies to all of them.
        """
        write_atomically(path, self._packed(signatures, input_shapes).data)

    def to_bytes(
        self, signatures: Sequence[str] | None = None, input_shapes: ShapeLists | None = None
    ) -> bytes:
        """What `save` writes."""
        return self._packed(signatures, input_shapes).tobytes()

    def _packed(self, signatures: Sequence[str] | None, input_shapes: ShapeLists | None) -> Blob:
        self._check_open()
        with self._shared.planning() as source:
            own = self._signature, self._first_shapes
            entries = entries_for(source, own, signatures, input_shapes)
            is_complete = signatures is None and input_shapes is None and self._signature is None
            return pack(source.setup.image_of(source.plans(entries, is_complete), self.metadata))

    def measure_arena(self) -> Arena:
        """The arena that a C program on this machine needs for the saved file."""
        self._check_open()
        with self._shared.planning() as source:
            own = self._signature, dict(enumerate(self._first_shapes))
            plans = source.plans([own], self._signature is None)
            return source.setup.measure(self._shared.environment, plans)

    def close(self) -> None:
        """Cancels frames that have not begun, waits for those that have, and frees the vendors.

        Closing the model that `splice.load` gave closes its signatures too.
        """
        self._frames.close()
        if self._is_root:
            self._shared.state.close()
            for member in [each for each in self._family.values() if each is not self]:
                member.close()
            self._shared.close()
        self._is_closed, self._direct = True, None
        with self._shared.lock:
            for specialized in (self._first, *self._others.values()):
                specialized.close()
            self._others.clear()
        self.plan = self._first.plan  # The closed plan holds no view of the caller's mapping.

    def __enter__(self) -> "Model":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class _Signatures(Mapping[str, Model]):
    def __init__(self, model: Model) -> None:
        self._model = model
        self._keys = model._shared.signatures

    def __getitem__(self, key: str) -> Model:
        if key not in self._keys:
            known = ", ".join(self._keys) or "none"
            raise UnknownNameError(
                f"there is no signature '{key}'; the model's signatures are: {known}"
            )
        return self._model._open_signature(key)

    def __contains__(self, key: object) -> bool:
        return key in self._keys

    def __iter__(self) -> Iterator[str]:
        return iter(self._keys)

    def __len__(self) -> int:
        return len(self._keys)

    def __repr__(self) -> str:
        return f"<signatures: {', '.join(self._keys)}>"
