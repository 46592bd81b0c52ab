"""Makes and loads the plans of a model file, such as a `.tflite` file, as they are needed."""

import warnings
import weakref
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from splice.errors import (
    DataDependenceError,
    Error,
    InputError,
    ModelError,
    UnsupportedError,
    VendorWarning,
)
from splice.ir.graph import Array, Graph, ModelFile, Shape
from splice.loading.placeholders import other_shapes, with_namesakes
from splice.loading.source import Source, failing_cleanly, name_of, naming
from splice.loading.staging import staged_plan, waiting_plan
from splice.passes import Stage, simplify, simplify_in_stages
from splice.planning.entry import Entry, choose_entry, unnamed_entry
from splice.planning.fallback import load_with_fallback
from splice.planning.hooks import NativeHooks
from splice.planning.hosting import Hosting
from splice.planning.pins import Pins, read_pins
from splice.planning.placement import Policy
from splice.planning.plan import Plan
from splice.planning.precision import Consent
from splice.planning.support_query import SupportQuery
from splice.planning.vendors import Device, Vendors
from splice.runtime.compiled.setup import Setup
from splice.runtime.plans import EntryRequest, ReadyPlan, Shapes, StagedPlan, has_signature
from splice.runtime.tuning.tuner import Tuner


@dataclass(frozen=True)
class PlanOptions:
    """The arguments of `load` that decide placement, under the same names."""

    placement: str | None
    tune: bool
    pin: Pins | None
    max_partitions: int | None
    max_partition_ops: int | None
    precision: tuple[str, ...]  # The reduced ones that any vendor may use.


def is_by_cost(placement: str | None, tune: bool, names: Sequence[str] | None) -> bool:
    if placement not in (None, "cost", "preference"):
        raise InputError(f"placement must be 'cost' or 'preference', and is {placement!r}")
    if tune and placement == "preference":
        raise InputError("tuning measures costs, so it cannot go with placement by preference")
    return bool(tune) or (names is None if placement is None else placement == "cost")


def listed_devices(available: Vendors, names: Sequence[str]) -> list[Device]:
    if not names:
        raise InputError("the list of vendors is empty; leave it out to use every real device")
    return available.named(names)


@dataclass(frozen=True)
class Placer:
    """Places, compiles and loads graphs. `listed` holds the devices that the caller named. If it is
    empty, every real device may be used.
    """

    available: Vendors
    hosting: Hosting
    options: PlanOptions
    listed: Sequence[Device]
    strict: bool
    by_cost: bool
    setup: Setup

    def load(self, name: str, entry: Entry, graph: Graph, pins: Mapping[int, Device]) -> ReadyPlan:
        available, options, environment = self.available, self.options, self.available.environment
        fallbacks = None if self.strict and self.listed else available.real_devices
        with naming(name):
            listed = self.listed or list(available.real_devices())
            tuner = Tuner(environment, graph, self.hosting) if options.tune else None
            policy = Policy(
                self.by_cost, options.max_partitions, options.max_partition_ops, self.hosting, tuner
            )
            query = SupportQuery(environment, graph, pins, Consent(self.listed, options.precision))
        with naming(name, including_corruption=False):
            plan, loaded, devices = load_with_fallback(
                environment, entry, query, listed, fallbacks, policy
            )
        self.setup.record(devices.values())
        return ReadyPlan(plan, loaded)


class NewPlans:
    """A `PlanSource`. Pins apply to the graph of `signature`, which is the one that is loaded."""

    def __init__(
        self, source: Source, model: ModelFile, placer: Placer, signature: str | None
    ) -> None:
        self.signatures = tuple(dict.fromkeys(each.key for each in model.signatures))
        self.metadata = model.metadata
        self.setup = placer.setup
        self._name = name_of(source)
        self._model = model
        self._placer = placer
        self._entries: dict[str | None, Entry] = {}
        self._defaults: dict[int, Mapping[int, Shape]] = {}  # For each graph, by tensor index.
        self._live: weakref.WeakValueDictionary[Hashable, ReadyPlan] = weakref.WeakValueDictionary()
        with naming(self._name):
            graph = self._entry(signature).graph
        count = len(model.graphs[graph].operators)
        self._pins = {graph: read_pins(placer.available, placer.options.pin, count)}

    def _entry(self, signature: str | None) -> Entry:
        if signature not in self._entries:
            self._entries[signature] = choose_entry(self._model, signature)
        return self._entries[signature]

    def input_indices(self, signature: str | None) -> Mapping[str, int]:
        with naming(self._name):
            return self._entry(signature).inputs.indices

    @failing_cleanly()
    def load(self, signature: str | None, shapes: Shapes) -> ReadyPlan | StagedPlan:
        with naming(self._name):
            entry = self._entry(signature)
        given = self._by_tensor(entry, shapes)
        if entry.graph in self._defaults:
            return self._shared(signature, given) or self._load(signature, given)
        try:
            ready = self._load(signature, given)
        except ModelError as refusal:
            given, ready = self._load_larger(signature, given, refusal)
        # The caller's `input_shapes` become defaults. Shapes that are only being saved do not.
        if not self._defaults or not shapes:
            self._defaults[entry.graph] = given
        return ready

    def _by_tensor(self, entry: Entry, shapes: Shapes) -> dict[int, Shape]:
        graph = entry.model.graphs[entry.graph]
        given = {graph.inputs[index]: shape for index, shape in shapes.items()}
        return {**self._defaults.get(entry.graph, {}), **with_namesakes(graph, given)}

    def _load_larger(
        self, signature: str | None, given: Mapping[int, Shape], refusal: ModelError
    ) -> tuple[dict[int, Shape], ReadyPlan | StagedPlan]:
        """Retries with longer dynamic axes. A file stores 1 for each, which may be too short for
        the model to run.
        """
        entry = self._entry(signature)
        graph, messages = entry.model.graphs[entry.graph], {str(refusal)}
        for shapes in other_shapes(graph, given):
            try:
                return shapes, self._load(signature, shapes)
            except ModelError as cause:
                messages.add(str(cause))
        # An ONNX file suggests no lengths at all, and its axes may depend on each other. A failure
        # that does not change with the lengths is the model's own.
        if len(messages) > 1 and any(op.expansion for op in graph.operators):
            return dict(given), waiting_plan(entry, given, refusal, partial(self._stage, entry))
        raise refusal

    def _key(self, signature: str | None, shapes: Mapping[int, Shape]) -> Hashable:
        entry = self._entry(signature)
        graph = entry.model.graphs[entry.graph]
        stored = {i: graph.tensors[i].shape for i in graph.inputs if 0 <= i < len(graph.tensors)}
        return signature, frozenset({**stored, **shapes}.items())

    def _shared(self, signature: str | None, shapes: Mapping[int, Shape]) -> ReadyPlan | None:
        """Returns an already loaded plan for these shapes, perhaps with its ports renamed."""
        if ready := self._live.get(self._key(signature, shapes)):
            return ready
        ready = self._live.get(self._key(None, shapes))
        if ready and has_signature(ready.plan) and ready.plan.signature == signature:
            return ready.as_signature()
        return None

    def _load(self, signature: str | None, shapes: Mapping[int, Shape]) -> ReadyPlan | StagedPlan:
        entry = self._entry(signature)
        pins, available = self._pins.get(entry.graph, {}), self._placer.available
        try:
            with naming(self._name):
                graph = simplify(entry.model, entry.graph, shapes, NativeHooks(available))
        except DataDependenceError as cause:
            reason = str(cause)
        else:
            ready = self._placer.load(self._name, entry, graph, pins)
            self._live[self._key(signature, shapes)] = ready
            return ready

        @failing_cleanly()
        def trace(run_stage: Callable[[Stage], Array]) -> Stage:
            with naming(self._name, including_corruption=False):
                hooks = NativeHooks(available)
                return simplify_in_stages(entry.model, entry.graph, shapes, hooks, run_stage)

        return staged_plan(entry, shapes, reason, trace, partial(self._stage, entry))

    def _stage(self, entry: Entry, stage: Stage) -> ReadyPlan:
        pins = self._pins.get(entry.graph, {})
        return self._placer.load("", unnamed_entry(entry, stage.graph), stage.graph, pins)

    def plans(self, entries: Sequence[EntryRequest], is_complete: bool) -> list[Plan]:
        found = {self._key(k, self._by_tensor(self._entry(k), s)): (k, s) for k, s in entries}
        ready = [self._to_save(signature, shapes) for signature, shapes in found.values()]
        covered = {each.plan.signature for each in ready if has_signature(each.plan)}
        for signature in self.signatures if is_complete else ():
            try:
                ready += [] if signature in covered else [self._to_save(signature, {})]
            except Error as cause:
                message = f"the signature '{signature}' is left out of the file: {cause}"
                warnings.warn(message, VendorWarning, stacklevel=4)
        return [each.plan for each in ready]

    def _to_save(self, signature: str | None, shapes: Shapes) -> ReadyPlan:
        ready = self.load(signature, shapes)
        # C needs a plan with this order and these names.
        if isinstance(ready, ReadyPlan) and ready.original:
            ready = self._load(signature, self._by_tensor(self._entry(signature), shapes))
        if isinstance(ready, StagedPlan):
            raise UnsupportedError(
                f"{ready.reason}\nSuch a model runs from Python, but cannot be compiled."
            )
        return ready
