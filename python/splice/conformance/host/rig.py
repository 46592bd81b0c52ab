"""What a check is given: one vendor, and the means to make its objects and give it work."""

import hashlib
import os
import pickle
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from splice.conformance import probes
from splice.conformance.host.context import Answer, Context
from splice.conformance.host.driver import Driver
from splice.conformance.host.objects import Device, Executable, Instance
from splice.conformance.host.services import Host
from splice.conformance.probes import Probe
from splice.conformance.results import BrokenRuleError, NotApplicableError, need
from splice.conformance.target import Target
from splice.conformance.trace import Trace
from splice.errors import Error, InputError, VendorError, WaitTimeoutError
from splice.native._ffi import ffi, lib
from splice.native.dispatch import Capabilities, GraphView
from splice.native.environment import Environment, Library, Verdict
from splice.native.event import Event
from splice.native.handle import create, struct
from splice.planning.compilers import Compiler, find_compiler
from splice.planning.encoding import encode_graph
from splice.planning.vendors import discover

T = TypeVar("T")


class Rig:
    def __init__(self, target: Target, trace: Trace, folder: Path) -> None:
        self.target, self.trace = target, trace
        self._folder = folder
        self._is_validated = True
        self._instances: list[Instance] = []
        self._answers: dict[tuple[Probe, int], Answer] = {}

    def rounds(self, usual: int) -> int:
        return usual * (10 if self.target.settings.thorough else 1)

    def bypass_layer(self) -> None:
        """For a check that shows the vendor what the layer would hide. It comes first."""
        self._is_validated = False
        os.environ["SPLICE_VALIDATE"] = "0"

    @cached_property
    def environment(self) -> Environment:
        subject = self.target.subject
        with self.trace.call(self.target.id, "its constructors or SpliceVendorQuery"):
            try:
                return discover(subject.library_dirs, subject.hosting)
            except VendorError as cause:  # A library that fails to load does not raise.
                raise InputError(str(cause)) from None

    @cached_property
    def path(self) -> Path:
        """Of the library, whether or not it loads."""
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
        if self.target.is_remote:  # The far side may never see this process's variables.
            path = ffi.new("char[]", os.fsencode(self.trace.path))
            options = struct("SpliceValidationOptions", trace_path=path)
            layer = create(lib.SpliceValidationCreate, "SpliceVendor", root, options)
            root = ffi.gc(layer, lib.SpliceValidationDestroy)
        return Driver(self.target.id, root, None if self._is_validated else self.trace)

    def host(self) -> Host:
        return Host(self.environment)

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
        """A new context on the device under test, by default of a new instance."""
        return Device(instance or self.instance(), self.target.device)

    @cached_property
    def device(self) -> Device:
        _ = self.capabilities  # First, so that only the checks that mean to have two instances do.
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

    def _ask_compiler(self, question: str, probe: Probe, ask: Callable[[], T]) -> T:
        """A Python compiler is slow to start, so checks share its answers."""
        if self.library.info.has_compiler:
            with self.driver.tracing(question):
                return ask()
        key = hashlib.sha256(question.encode() + encode_graph(probe.graph).tobytes())
        path = self._folder / key.hexdigest()
        if not path.exists():
            try:
                path.write_bytes(pickle.dumps(ask()))
            except Error as cause:
                raise BrokenRuleError(
                    f"{question} failed on {probe.name}: {cause}", "5.5"
                ) from None
        answer: T = pickle.loads(path.read_bytes())
        return answer

    def verdicts(self, probe: Probe) -> Sequence[Verdict]:
        arguments = probe.graph, self.capabilities.target, self.target.subject.options
        return self._ask_compiler("Support", probe, lambda: list(self.compiler.support(*arguments)))

    def bytecode(self, probe: Probe) -> bytes:
        arguments = probe.graph, self.capabilities.target, self.target.subject.options
        return self._ask_compiler("Compile", probe, lambda: self.compiler.compile(*arguments))

    @property
    def compiles(self) -> bool:
        """Whether there is a way to make bytecode that the device loads."""
        return self.capabilities.loads_bytecode and (
            self.driver.has("Compile") or not self.library.info.has_compiler
        )

    def claimed(self, offered: Iterable[Probe]) -> Iterator[Probe]:
        return (p for p in offered if all(verdict.supported for verdict in self.verdicts(p)))

    def first_claimed(self, offered: Iterable[Probe], lack: str) -> Probe:
        probe = next(self.claimed(offered), None)
        if probe is None:
            raise NotApplicableError(lack)
        return probe

    def any_probe(self, depth: int, side: int = probes.SMALL) -> Probe:
        """Work with no state that the vendor claims: layers if it takes any, or else whatever."""
        seed = self.target.settings.seed
        offered = probes.anything(seed, depth, side)
        return self.first_claimed(offered, "the vendor claims no operator")

    @cached_property
    def probe(self) -> Probe:
        """Deep enough to need scratch."""
        return self.any_probe(3)

    def load(self, probe: Probe | None = None, device: Device | None = None) -> Executable:
        probe = probe or self.probe
        source: GraphView | bytes = (
            probe.view if self.capabilities.loads_graph_views else self.bytecode(probe)
        )
        return (device or self.device).load(probe, source)

    def ready(self, probe: Probe | None = None, device: Device | None = None) -> Context:
        """A context of a new executable, with new buffers attached."""
        return self.load(probe, device).context().ready()

    def expected(self, variant: int = 0, probe: Probe | None = None) -> Answer:
        """The vendor's own answer when it is used in the plainest way. The numerical checks say
        whether that is right, so a wrong sum does not look like every other fault too.
        """
        key = probe or self.probe, variant
        if key not in self._answers:
            executable = self.load(key[0])
            self._answers[key] = executable.context().ready().run(variant)
            executable.close()
        return self._answers[key]

    def need_async(self) -> None:
        need(self.capabilities.runs_async, "the device does not run async")

    def outcome(self, events: Iterable[Event], rule: str = "8.1") -> str:
        """Waits, and gives "ok" or the name of the first failure's status."""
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


def status_of(attempt: Callable[[], object]) -> str:
    """Makes a call that may fail, and gives "ok" or the name of its status."""
    try:
        attempt()
    except VendorError as cause:
        if cause.status == "device lost":  # It is never an answer, and may stand for a crash.
            raise
        return cause.status
    return "ok"
