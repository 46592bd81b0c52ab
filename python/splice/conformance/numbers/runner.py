"""Runs samples on one device, which stays open from one to the next."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from importlib import resources
from itertools import islice

from splice.conformance.numbers.sample import Sample, merge
from splice.conformance.numbers.settings import Subject
from splice.errors import Error
from splice.ir.graph import Array, Graph, ModelFile, Shape
from splice.native.environment import Environment, Verdict
from splice.passes import simplify
from splice.planning import compilers
from splice.planning.decision import Choice, Decision
from splice.planning.entry import choose_entry
from splice.planning.hooks import NativeHooks
from splice.planning.offers import choose_lowerings
from splice.planning.placement import Policy
from splice.planning.precision import Consent
from splice.planning.splitting import load_splitting
from splice.planning.support_query import SupportQuery
from splice.planning.vendors import Device, Vendors, discover
from splice.runtime.bound import BoundModel
from splice.runtime.plans import ReadyPlan

RUNS = 3  # A stateful graph runs this many times on the same inputs. The last run is compared.
_BATCH_OPERATORS = 96
_BATCH_BYTES = 1 << 20  # Small devices have little memory.
_UNWRITTEN = 0xA5


def batches(samples: Sequence[Sample]) -> Iterator[list[Sample]]:
    """Groups samples to share a graph, because a compile or a remote call can take seconds."""
    batch: list[Sample] = []
    operators = size = 0
    for sample in samples:
        operators, size = operators + len(sample.operators), size + sample.nbytes
        if batch and (operators > _BATCH_OPERATORS or size > _BATCH_BYTES):
            yield batch
            batch, operators, size = [], len(sample.operators), sample.nbytes
        batch.append(sample)
    if batch:
        yield batch


class Runner:
    def __init__(self, open_device: Callable[[], tuple[Vendors, Device]]) -> None:
        self._open_device = open_device
        self._vendors, self._device = open_device()

    @classmethod
    def of(cls, subject: Subject) -> "Runner":
        def open_device() -> tuple[Vendors, Device]:
            environment = discover(subject.library_dirs, subject.hosting)
            for path in subject.custom_op_libraries:
                environment.add_custom_operator_library(path)
            options = {subject.vendor.partition(":")[0]: subject.options}
            vendors = Vendors(environment, subject.threads, options)
            return vendors, vendors.named([subject.vendor])[0]

        return cls(open_device)

    def verdicts(self, samples: Sequence[Sample]) -> list[list[Verdict]]:
        """Returns a verdict for each operator of each sample."""
        found = []
        for batch in batches(samples):
            graph = merge(batch).graph
            answers = iter(compilers.verdicts(self._vendors.environment, self._device, graph))
            found += [list(islice(answers, len(sample.operators))) for sample in batch]
        return found

    def lowered(self, graph: Graph) -> Graph:
        """The graph as it is when this device comes first in the order of preference."""

        def fallbacks() -> Iterator[Device]:
            yield from filter(None, [self._vendors.fallback()])

        query = SupportQuery(self._vendors.environment, graph, {}, Consent([self._device]))
        return choose_lowerings(query, [self._device], fallbacks, Policy()).query.graph

    def run(self, sample: Sample) -> list[Array]:
        return self._run_together([sample])[0]

    def attempt(self, batch: Sequence[Sample]) -> list[list[Array]] | Error:
        """Runs the samples as one graph. Returns each sample's outputs, or the error."""
        try:
            return self._run_together(batch)
        except Error as cause:
            self._vendors, self._device = self._open_device()  # The device may have been lost.
            return cause.with_traceback(None)

    def _merge(self, batch: Sequence[Sample]) -> Sample:
        return merge(batch)

    def _run_together(self, batch: Sequence[Sample]) -> list[list[Array]]:
        whole, device, environment = self._merge(batch), self._device, self._vendors.environment
        entry = choose_entry(ModelFile((whole.graph,)), None)
        decision = Decision([Choice(device)] * len(whole.operators))
        plan, loaded, _ = load_splitting(environment, entry, whole.graph, decision, Policy())
        with loaded, BoundModel(environment, ReadyPlan(plan, loaded), {}, {}) as bound:
            for target, value in zip(bound.inputs, whole.inputs, strict=True):
                target[...] = value
            for output in bound.outputs:
                output.reshape(-1).view("uint8")[...] = _UNWRITTEN
            for _ in range(RUNS if whole.has_state else 1):
                bound.run()
            outputs = (output.copy() for output in bound.outputs)
            return [list(islice(outputs, len(sample.graph.outputs))) for sample in batch]


class Reference(Runner):
    """The bundled `reference`, in this process, and with no other vendor beside it."""

    def __init__(self, custom_op_libraries: Sequence[str] = ()) -> None:
        environment = Environment()
        bundled = resources.files("splice") / "sdk" / "vendors"
        environment.add_library(str(bundled / "libsplice_vendor_reference.so"))
        for path in custom_op_libraries:
            environment.add_custom_operator_library(path)
        vendors = Vendors(environment, 1, {})
        super().__init__(lambda: (vendors, vendors.devices("reference")[0]))
        self._hooks = NativeHooks(vendors)

    def simplify(
        self, model: ModelFile, entry: int = 0, shapes: Mapping[int, Shape] | None = None
    ) -> Graph:
        return simplify(model, entry, shapes or {}, self._hooks)

    def _merge(self, batch: Sequence[Sample]) -> Sample:
        """An operator that `reference` declines whole is defined by its lowering."""
        whole = merge(batch)
        return Sample.of(whole.name, self.lowered(whole.graph), whole.inputs)

    def evaluate(self, sample: Sample) -> Sample:
        return _with_results(sample, self.run(sample.exposed()))

    def evaluate_all(self, samples: Sequence[Sample]) -> Iterator[Sample | Error]:
        for batch in batches(samples):
            results = self.attempt([sample.exposed() for sample in batch])
            if not isinstance(results, Error):
                yield from map(_with_results, batch, results)
            elif len(batch) == 1:
                yield results
            else:
                yield from self.evaluate_all(batch[: len(batch) // 2])
                yield from self.evaluate_all(batch[len(batch) // 2 :])


def _with_results(sample: Sample, results: Sequence[Array]) -> Sample:
    found = dict(zip(sample.exposed().graph.outputs, results, strict=True))
    return replace(sample, values={**sample.values, **found})
