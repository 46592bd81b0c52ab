"""The fixture that each contract check receives: one vendor, its objects and workloads for it."""

import gc
import hashlib
import os
import pickle
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from splice.conformance import workloads
from splice.conformance.host.context import Answer, Context
from splice.conformance.host.driver import Driver
from splice.conformance.host.guarded_memory import ROOMY, TIGHT, Placement
from splice.conformance.host.objects import Device, Executable, Instance
from splice.conformance.host.services import Host
from splice.conformance.results import BrokenRuleError, Finding, NotApplicableError, need, require
from splice.conformance.target import Target
from splice.conformance.trace import Trace
from splice.conformance.workloads import Workload
from splice.errors import Error, InputError, VendorError, WaitTimeoutError
from splice.native._ffi import ffi, lib
from splice.native.dispatch import Capabilities, GraphView
from splice.native.environment import Environment, Library, Verdict
from splice.native.event import Event
from splice.native.handle import create, struct
from splice.planning.compilers import Compiler, find_compiler
from splice.planning.encoding import encode_graph
from splice.planning.splitting import TOO_LARGE
from splice.planning.vendors import discover

T = TypeVar("T")

_NARROW, _OPERATORS, PRINTED = "narrow", "operators", "printed"  # Files in the run's folder.
_DRAWS = 5


def _only(library: Path) -> Environment:
    environment = Environment()
    with suppress(VendorError):  # The environment lists it, with the cause.
        environment.add_library(library)
    return environment


class Fixture:
    def __init__(self, target: Target, trace: Trace, folder: Path) -> None:
        self.target, self.trace = target, trace
        self._folder = folder
        self.advice: list[Finding] = []
        self.facts: dict[str, str] = {}
        self._file = None if target.is_remote else target.find_library()
        self._is_validated = True
        self._instances: list[Instance] = []
        self._answers: dict[tuple[Workload, int], Answer] = {}

    def rounds(self, usual: int) -> int:
        return usual * (10 if self.target.settings.thorough else 1)

    def advise(self, condition: object, message: str, rule: str) -> None:
        """As `require`, for what the specification only advises."""
        if not condition:
            self.advice.append(Finding(rule, message))

    def note(self, given: str) -> None:
        """Says what the next calls are given, for the report if one never returns."""
        self.trace.note(self.target.id, given)

    def bypass_layer(self) -> None:
        """Turns the validation layer off. Call it before anything loads the vendor."""
        self._is_validated = False
        os.environ["SPLICE_VALIDATE"] = "0"

    @cached_property
    def environment(self) -> Environment:
        subject = self.target.subject
        with self.trace.call(self.target.id, "its constructors or SpliceVendorQuery"):
            try:
                if self._file:  # Another vendor's constructors must not be blamed on it.
                    return _only(self._file)
                return discover(subject.library_dirs, subject.hosting)
            except VendorError as cause:  # A library that fails to load does not raise.
                raise InputError(str(cause)) from None

    @cached_property
    def path(self) -> Path:
        """The library's path, whether or not it loads."""
        libraries = self.environment.libraries
        for info in libraries:
            if info.id == self.target.id:
                return Path(info.path)
        found = ", ".join(info.id for info in libraries if info.id)
        faults = "".join(f"\n  {info.error}" for info in libraries if info.error and not info.id)
        raise InputError(
            f"there is no vendor '{self.target.id}'; found: {found}. Give its library's path, or "
            f"its directory in --library-dir{faults}"
        )

    @cached_property
    def library(self) -> Library:
        _ = self.path
        return self.environment.find_library(self.target.id)

    @cached_property
    def driver(self) -> Driver:
        root = lib.SpliceLibraryGetVendor(self.library._pointer)
        if self.target.is_remote:  # The remote process may not inherit our environment variables.
            path = ffi.new("char[]", os.fsencode(self.trace.path))
            options = struct("SpliceValidationOptions", trace_path=path)
            layer = create(lib.SpliceValidationCreate, "SpliceVendor", root, options)
            root = ffi.gc(layer, lib.SpliceValidationDestroy)
        return Driver(self.target.id, root, None if self._is_validated else self.trace)

    def host(self, placement: Placement | None = TIGHT) -> Host:
        return Host(self.environment, placement)

    def instance(
        self,
        host: Host | None = None,
        options: Mapping[str, str] | None = None,
        threads: int | None = None,
    ) -> Instance:
        subject = self.target.subject
        settings = {**subject.options, **(options or {})}
        made = Instance(self.driver, host or self.host(), settings, threads or subject.threads or 0)
        self._instances = [*(each for each in self._instances if each.is_open), made]
        return made

    def open(self, instance: Instance | None = None) -> Device:
        """Opens a context on the device under test. By default it creates a new instance too."""
        return Device(instance or self.instance(), self.target.device)

    @cached_property
    def device(self) -> Device:
        _ = self.capabilities  # This uses a temporary instance, which must close first.
        return self.open()

    @cached_property
    def capabilities(self) -> Capabilities:
        instance = self.instance()
        capabilities = instance.capabilities(self.target.device)
        instance.close()
        return capabilities

    @cached_property
    def compiler(self) -> Compiler:
        compiler = find_compiler(self.environment, self.library)
        if compiler is None:
            raise NotApplicableError("it has no compiler")
        return compiler

    def _ask_compiler(self, question: str, workload: Workload, ask: Callable[[], T]) -> T:
        """Calls `ask`. A Python compiler is slow to start, so checks share its answers."""
        if self.library.info.has_compiler:
            with self.driver.tracing(question):
                return ask()
        key = hashlib.sha256(question.encode() + bytes(encode_graph(workload.graph)))
        path = self._folder / key.hexdigest()
        if not path.exists():
            try:
                path.write_bytes(pickle.dumps(ask()))
            except Error as cause:
                if isinstance(cause, VendorError) and cause.status in TOO_LARGE:
                    raise
                raise BrokenRuleError(
                    f"{question} failed on {workload.name}: {cause}", "5.5"
                ) from None
        answer: T = pickle.loads(path.read_bytes())
        return answer

    def verdicts(self, workload: Workload) -> Sequence[Verdict]:
        arguments = workload.graph, self.capabilities.target, self.target.subject.options
        return self._ask_compiler(
            "Support", workload, lambda: list(self.compiler.support(*arguments))
        )

    def bytecode(self, workload: Workload) -> bytes:
        arguments = workload.graph, self.capabilities.target, self.target.subject.options
        return self._ask_compiler("Compile", workload, lambda: self.compiler.compile(*arguments))

    def remembered(self, name: str, value: bytes) -> bytes:
        """Returns the first value that any check of this run gave under this name."""
        if not (path := self._folder / name).exists():
            path.write_bytes(value)
        return path.read_bytes()

    @property
    def printed_earlier(self) -> str:
        """A line that the vendor printed in an earlier check of this run, if any."""
        return path.read_text() if (path := self._folder / PRINTED).exists() else ""

    @property
    def compiles(self) -> bool:
        """Whether there is a way to make bytecode that the device loads."""
        return self.capabilities.loads_bytecode and (
            self.driver.has("Compile") or not self.library.info.has_compiler
        )

    def claimed(self, offered: Iterable[Workload]) -> Iterator[Workload]:
        return (p for p in offered if all(verdict.supported for verdict in self.verdicts(p)))

    def all_claimed(self, offered: Sequence[Workload]) -> list[Workload]:
        """As `claimed`, but it asks the compiler only once."""
        verdicts = iter(self.verdicts(workloads.joined(offered)) if offered else ())
        answers = ([next(verdicts).supported for _ in each.graph.operators] for each in offered)
        return [each for each, own in zip(offered, answers, strict=True) if all(own)]

    def first_claimed(self, offered: Iterable[Workload], lack: str) -> Workload:
        workload = next(self.claimed(offered), None)
        if workload is None:
            raise NotApplicableError(lack)
        return workload

    @cached_property
    def operators(self) -> list[Workload]:
        """A workload for each form of each operator that the vendor claims. Drawing them is slow,
        so checks share them.
        """
        if not (path := self._folder / _OPERATORS).exists():
            path.write_bytes(pickle.dumps(self._draw_operators()))
        claimed: list[Workload] = pickle.loads(path.read_bytes())
        return claimed

    def _draw_operators(self) -> list[Workload]:
        """A form that is declined is drawn again, since its scales or shape may be the cause."""
        claimed, forms = list[Workload](), None
        for seed in range(self.target.settings.seed, self.target.settings.seed + _DRAWS):
            offered = list(workloads.operators(seed, forms))
            claimed += self.all_claimed(offered)
            types = {each.form.rpartition("-")[2] for each in claimed}
            forms = {each.form for each in offered if each.form.rpartition("-")[2] in types}
            forms -= {each.form for each in claimed}
        return claimed

    @property
    def one_form_of_each(self) -> list[Workload]:
        """As `operators`, but only `--thorough` gives more than one form of an operator."""
        by_label = {each.graph.operators[0].label: each for each in self.operators[::-1]}
        return self.operators if self.target.settings.thorough else list(by_label.values())

    def any_workload(self, depth: int, side: int = workloads.SMALL) -> Workload:
        """Finds a stateless workload that the vendor claims, preferring common layers."""
        layer = next(self.claimed(workloads.layers(self.target.settings.seed, depth, side)), None)
        found = layer or next((each for each in self.operators if not each.graph.states), None)
        if found is None:
            raise NotApplicableError("the vendor claims no operator")
        return found

    @cached_property
    def stateful(self) -> Workload | None:
        """Running totals, or else a recurrent layer."""
        totals = next(self.claimed(workloads.running_totals(self.target.settings.seed)), None)
        return totals or next((each for each in self.operators if each.graph.states), None)

    @cached_property
    def workload(self) -> Workload:
        """The default workload. It is deep enough to need scratch memory, and has several inputs
        and outputs of different sizes, unless the vendor has been found to refuse so many.
        """
        return self.wide_workload(workloads.SMALL)

    def wide_workload(self, side: int) -> Workload:
        if (self._folder / _NARROW).exists():
            return self.any_workload(1, side)
        seed = self.target.settings.seed
        binary = self.claimed(workloads.layers(seed + 1, 1, side + 3, ("ADD", "MUL")))
        others = (
            next(binary, None) or self.any_workload(1, side + 3),
            self.any_workload(1, side - 2),
        )
        return workloads.joined([self.any_workload(3, side), *others])

    def narrow(self) -> None:
        """Makes the default workload a single operator, for the rest of the run."""
        (self._folder / _NARROW).touch()
        del self.workload

    def load_within_limits(self, workload: Workload, device: Device | None = None) -> Executable:
        """As `load`, but skips the check if the workload is beyond the vendor's limits."""
        try:
            return self.load(workload, device)
        except VendorError as cause:
            need(cause.status not in TOO_LARGE, f"it is beyond the vendor's limits: {cause}")
            raise

    def load_each_way(self, workload: Workload) -> Iterator[Executable]:
        """As `load_within_limits`, and then from bytecode too if the device loads both."""
        yield self.load_within_limits(workload)
        if self.capabilities.loads_graph_views and self.compiles:
            yield self.device.load(workload, self.bytecode(workload))

    def load_together(self, parts: Sequence[Workload]) -> Iterator[Executable]:
        """Loads the workloads side by side, in as few executables as the vendor's limits allow."""
        if not parts:
            return
        whole = workloads.joined(parts)
        self.note(" ".join(sorted({op.label for op in whole.graph.operators})))
        try:
            executable = self.load(whole)
        except VendorError as cause:
            if cause.status not in TOO_LARGE or (len(parts) == 1 and cause.status != TOO_LARGE[1]):
                raise BrokenRuleError(f"it claims {whole.name[:80]}, and {cause}", "5.5") from None
            halves = parts[: len(parts) // 2], parts[len(parts) // 2 :]
            for half in halves if len(parts) > 1 else ():
                yield from self.load_together(half)
        else:
            yield executable

    def load(self, workload: Workload | None = None, device: Device | None = None) -> Executable:
        workload = workload or self.workload
        source: GraphView | bytes = (
            workload.view if self.capabilities.loads_graph_views else self.bytecode(workload)
        )
        return (device or self.device).load(workload, source)

    def ready(self, workload: Workload | None = None, device: Device | None = None) -> Context:
        """A context of a new executable, with new buffers attached."""
        return self.load(workload, device).context().ready()

    def expected(self, variant: int = 0, workload: Workload | None = None) -> Answer:
        """Returns the vendor's own outputs from a plain run, as the baseline for other runs.

        Only the numerical checks compare with `reference`, so bad arithmetic fails only those.
        """
        key = workload or self.workload, variant
        if key not in self._answers:
            executable = self.load(key[0])
            self._answers[key] = executable.context().ready(placement=ROOMY).run(variant)
            executable.discard()
        return self._answers[key]

    def need_async(self) -> None:
        need(self.capabilities.runs_async, "the device does not run async")

    def succeeds(self, events: Iterable[Event], rule: str = "8.1") -> None:
        status = self.outcome(events, rule)
        require(status == "ok", f"a submission ended with '{status}'")

    def outcome(self, events: Iterable[Event], rule: str = "8.1") -> str:
        """Waits, and returns "ok" or the name of the first failure's status."""
        statuses = []
        for event in events:
            try:
                event.wait(self.target.timeout)
            except WaitTimeoutError:
                message = f"an output event was still pending after {self.target.timeout:g} s"
                raise BrokenRuleError(message, rule) from None
            except VendorError as cause:
                statuses.append(cause.status)
        return statuses[0] if statuses else "ok"

    def close(self) -> None:
        while self._instances:
            self._instances.pop().close()

    def unload(self) -> None:
        """Lets go of everything that keeps the library loaded."""
        self.close()
        self.environment.close()
        for name in ("library", "compiler", "driver", "device"):
            vars(self).pop(name, None)
        gc.collect()


def status_of(attempt: Callable[[], object]) -> str:
    """Makes a call that may fail, and returns "ok" or the name of its status."""
    try:
        attempt()
    except VendorError as cause:
        if cause.status == "device lost":  # This is never a valid refusal, and may hide a crash.
            raise
        return cause.status
    return "ok"
