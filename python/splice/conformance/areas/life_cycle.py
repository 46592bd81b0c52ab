"""Creating and destroying objects, in each order that a host may use."""

import ctypes
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from splice.conformance import workloads
from splice.conformance.areas.common import exercise, run_life_cycle, support
from splice.conformance.host.fixture import Fixture, status_of
from splice.conformance.host.guarded_memory import ROOMY
from splice.conformance.registry import check
from splice.conformance.results import BrokenRuleError, NotApplicableError, require
from splice.errors import VendorError
from splice.native.dispatch import Capabilities
from splice.native.handle import struct, text
from splice.planning.splitting import TOO_LARGE


@check("5.5")
def runs_something(fixture: Fixture) -> None:
    """Claims an operator, and then loads and runs it."""
    _ = fixture.device  # Another check finds a compiler that needs an instance.
    try:
        try:
            executable = fixture.load()
        except VendorError as cause:
            if cause.status not in TOO_LARGE:
                raise
            fixture.narrow()
            executable = fixture.load()
        executable.context().ready(placement=ROOMY).run()
        if fixture.compiles:
            fixture.remembered("bytecode", fixture.bytecode(fixture.workload))
    except NotApplicableError as lack:
        raise BrokenRuleError(f"nothing can be run: {lack}", "5.1") from None


@check("3.1")
def instances_are_separate(fixture: Fixture) -> None:
    """Makes instances independent, so that either works after the other is shut down."""
    expected = [fixture.expected(0), fixture.expected(1)]
    for survivor in (0, 1):
        devices = [fixture.open(), fixture.open()]
        hosts = [device.instance.host for device in devices]
        before = hosts[1].allocations
        contexts = [fixture.ready(device=devices[0])]
        require(hosts[1].allocations == before, "one instance allocated from another's host")
        contexts.append(fixture.ready(device=devices[1]))
        require([contexts[0].run(0), contexts[1].run(1)] == expected, "two instances interfere")
        devices[1 - survivor].instance.close()
        message = "shutting down one instance changed another's results"
        require(contexts[survivor].run(0) == expected[0], message)
        exercise(fixture, devices[survivor], message=message)
        devices[survivor].instance.close()


@check("3.1")
def starts_again(fixture: Fixture) -> None:
    """Works after its last instance has been shut down."""
    answers = []
    for _ in range(3):
        device = fixture.open()
        answers.append(fixture.ready(device=device).run())
        device.instance.close()
    require(answers[0] == answers[1] == answers[2], "a later instance gives another result")


@check("3.1")
def siblings_go_in_any_order(fixture: Fixture) -> None:
    """Lets device contexts and executables be destroyed in any order, used or unused."""
    work, instance = (
        [fixture.workload, fixture.any_workload(1, workloads.SMALL + 1)],
        fixture.instance(),
    )
    fixture.open(instance).close()
    for survivor in (0, 1):
        device = fixture.open(instance)
        fixture.load(device=device).close()
        fixture.load(device=device).context().close()
        contexts = [fixture.ready(workload, device) for workload in work]
        contexts[1 - survivor].executable.close()
        require(
            contexts[survivor].run() == fixture.expected(0, work[survivor]),
            "loading or unloading one executable changed another's results",
        )
        device.close()


@check("3.1")
def device_contexts_are_separate(fixture: Fixture) -> None:
    """Runs on several contexts of one device, and goes on when another is destroyed."""
    expected, instance = [fixture.expected(variant) for variant in range(3)], fixture.instance()
    for closed in (0, 2):
        contexts = [fixture.ready(device=fixture.open(instance)) for _ in expected]
        for variant, context in enumerate(contexts):
            context.feed(variant)
        for context in contexts:
            context.invoke()
        require([each.answer() for each in contexts] == expected, "two device contexts interfere")
        for context in contexts:
            exercise(fixture, context.device, message="a later device context gives other results")
        contexts[closed].device.close()
        message = "destroying one device context changed another's results"
        require(contexts[1].run(0) == expected[0], message)
        exercise(fixture, contexts[1].device, message=message)


@check("3.5", local=True)
def keeps_its_strings(fixture: Fixture) -> None:
    """Leaves a device's strings and an entry point's name unchanged while they are lent."""
    capabilities, entry = struct("SpliceCapabilities"), struct("SpliceEntryPoint")
    executable = fixture.load(fixture.workload.named("first"))
    instance, driver = fixture.device.instance, fixture.driver
    driver.call("GetCapabilities", instance.pointer, fixture.target.device, capabilities)
    driver.ask("GetEntryPoint", executable.pointer, 0, entry)
    before = Capabilities.from_c(capabilities)
    other = fixture.open(fixture.instance(threads=1))
    for index in range(instance.device_count()):
        instance.capabilities(index)
    for device in (fixture.device, other):
        fixture.load(fixture.workload.named("second"), device).context().close()
    other.instance.close()
    require(
        Capabilities.from_c(capabilities) == before, "a device's strings changed in later calls"
    )
    require(text(entry.name) == "first", "an entry point's name changed in later calls")


@check("3.5")
def keeps_nothing_that_was_lent(fixture: Fixture) -> None:
    """Works when each argument is overwritten as soon as its call returns."""
    fixture.expected()
    fixture.driver.revokes = True
    instance = fixture.instance()
    message = "it used an argument after the call had returned"
    device = fixture.open(instance)
    require(device.capabilities == fixture.capabilities, message)
    exercise(fixture, device, message=message)


@contextmanager
def _printed() -> Iterator[list[str]]:
    """Captures C's standard output and error. The list is filled when the block ends."""
    lines: list[str] = []
    flush = ctypes.CDLL(None).fflush
    with tempfile.TemporaryFile() as file:
        flush(None)
        saved = {stream: os.dup(stream) for stream in (1, 2)}
        try:
            for stream in saved:
                os.dup2(file.fileno(), stream)
            yield lines
        finally:
            flush(None)
            for stream, copy in saved.items():
                os.dup2(copy, stream)
                os.close(copy)
        file.seek(0)
        lines += file.read().decode(errors="replace").splitlines()


@check("4.2", local=True)
def prints_nothing(fixture: Fixture) -> None:
    """Writes nothing to standard output or error, here or in any other check of the ABI."""
    with _printed() as lines:
        run_life_cycle(fixture)
        status_of(lambda: fixture.instance(options={"no_such_option": "1"}))
        status_of(lambda: fixture.device.load(fixture.workload, b"not bytecode"))
        if fixture.driver.has("Support"):  # It will decline some of these.
            support(fixture, workloads.joined(list(workloads.operators(0))[::3]).view)
        if fixture.compiles:
            bytecode = fixture.bytecode(fixture.workload)
            for damaged in (bytecode[:-1], bytecode[:-1] + bytes([bytecode[-1] ^ 1])):
                status_of(partial(fixture.device.load, fixture.workload, damaged))
        fixture.close()
    own = [line for line in lines if not line.startswith("splice: rule ")]
    require(not own, f"it printed {own[:1]}; use SpliceHost.Log")
    require(not fixture.printed_earlier, f"it printed {fixture.printed_earlier}")
