"""What a vendor does to the application's process."""

import os
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from splice.conformance import process_state, resource_counts
from splice.conformance.areas.bytecode import load_from_file
from splice.conformance.areas.common import (
    claimed_operators,
    compile_view,
    exercise,
    has_driver,
    support,
)
from splice.conformance.host.fixture import Fixture, status_of
from splice.conformance.registry import check
from splice.conformance.results import need, require
from splice.native.event import Event

_SETTLING, _WATCHED = 0.3, 0.5  # In seconds.
_LONG_WAIT = 2.2  # Longer than a driver's usual timeout.


def _need_own_process(fixture: Fixture) -> None:
    need(not fixture.target.in_process, "it needs a process in which the vendor is not yet loaded")
    fixture.bypass_layer()


class _Watcher:
    """Compares the process with how it was, after each call."""

    def __init__(self) -> None:
        self._before = process_state.snapshot()
        self._inherited = process_state.inherited_descriptors()
        self._decoys = process_state.Decoys()
        self._is_inside = False

    def __call__(self, slot: str, call: Callable[[], Any]) -> Any:
        if self._is_inside:  # The vendor is locking a buffer.
            return call()
        self._is_inside = True
        try:
            return call()
        finally:
            self._is_inside = False
            self.look(slot)

    def compare_settings(self, when: str) -> None:
        now = process_state.snapshot()
        for name, value in self._before.items():
            change = process_state.describe_change(value, now[name])
            require(not change, f"{when} changed {name}: {change}")

    def look(self, when: str) -> None:
        self.compare_settings(when)
        inherited = process_state.inherited_descriptors().items() - self._inherited.items()
        for _, target in inherited:
            require(False, f"{when} opened {target} without O_CLOEXEC, so child processes get it")
        require(self._decoys.are_intact(), f"{when} closed a descriptor that it had already closed")
        self._decoys.fill_gaps()


def _use(fixture: Fixture, watch: Callable[[str], None] = lambda _when: None) -> None:
    workload = fixture.workload
    if fixture.driver.has("Support"):
        support(fixture, workload.view)
    if fixture.driver.has("Compile"):
        compile_view(fixture, workload.view)
    device = fixture.open()
    exercise(fixture, device)
    status_of(lambda: fixture.instance(options={"no_such_option": "1"}))
    status_of(lambda: device.load(workload, b"not bytecode"))
    status_of(lambda: fixture.ready(device=device).invoke(must_understand=1 << 30))
    if fixture.compiles:
        bytecode = fixture.bytecode(workload)
        for data in (bytecode, bytecode[:-1]):
            status_of(lambda: load_from_file(fixture, device, data))  # noqa: B023
    time.sleep(0.1)
    watch("a thread of its own")
    fixture.close()


def _leaves_alone(fixture: Fixture, prepare: Callable[[], None]) -> None:
    _need_own_process(fixture)
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ["TMPDIR"] = folder
        child = process_state.start_zombie()
        prepare()
        watcher = _Watcher()
        _ = fixture.driver
        watcher.look("loading the library")
        fixture.driver.around = watcher
        _use(fixture, watcher.look)
        left = [path.name for path in Path(folder).iterdir()]
        os.chdir("/")
    require(not left, f"it left {left[:3]} in the working or the temporary directory")
    children = process_state.children()
    require(child in children, "it collected a child process of the application's")
    require(children == {child}, "it left a child process behind")


@check("3.8", local=True)
def changes_nothing(fixture: Fixture) -> None:
    """Changes no signal handler, floating-point mode or other setting of the process."""
    _leaves_alone(fixture, process_state.make_usual)


@check("3.8", local=True)
def restores_what_it_found(fixture: Fixture) -> None:
    """Puts back the application's own settings, and not the usual ones."""
    _leaves_alone(fixture, process_state.make_unusual)


@check("3.8", local=True)
def no_operator_changes_anything(fixture: Fixture) -> None:
    """Leaves the process's settings as they were, whichever operator it loads and runs."""
    _need_own_process(fixture)
    process_state.make_usual()
    _ = fixture.device
    watcher = _Watcher()
    for executable in claimed_operators(fixture):
        executable.context().ready().run()
        labels = sorted({op.label for op in executable.workload.graph.operators})
        watcher.compare_settings(f"one of {', '.join(labels)}")


def _activity() -> tuple[float, float]:
    """The other threads' share of a processor, and their wake-ups each second."""
    time.sleep(_SETTLING)
    counts = resource_counts.thread_times, resource_counts.wake_ups
    before = [count() for count in counts]
    time.sleep(_WATCHED)
    nanoseconds, wake_ups = (
        sum(now - old.get(t, 0) for t, now in count().items() if t != threading.get_native_id())
        for count, old in zip(counts, before, strict=True)
    )
    return nanoseconds / 1e9 / _WATCHED, wake_ups / _WATCHED


def _require_rest(fixture: Fixture, when: str) -> None:
    share, rate = _activity()
    require(share < 0.2, f"{when}, its threads use {share:.0%} of a processor")
    message = f"{when}, its threads wake {rate:.0f} times a second"
    if fixture.driver.root.abi_version > 0x10000:
        require(rate < 25, message)
    else:  # ABI 1.0 has no WaitUnless.
        fixture.advise(rate < 25, message, "3.8")


@check("3.8", local=True)
def rests_while_idle(fixture: Fixture) -> None:
    """Uses no processor time while it has no work, or while its work waits for an event."""
    _need_own_process(fixture)
    expected, context = fixture.expected(), fixture.ready()
    exercise(fixture, fixture.device)
    _require_rest(fixture, "while it is idle")
    if fixture.capabilities.runs_async:
        gate, began = Event.create(), time.monotonic()
        context.feed()
        context.hold(gate)
        events = context.submit()
        _require_rest(fixture, "while it waits for an event")
        time.sleep(max(0, began + _LONG_WAIT - time.monotonic()))
        require(not any(each.done for each in events), "it gave up waiting for an event", "8.2")
        gate.signal()
        fixture.succeeds(events)
    require(context.run() == expected, "after a rest, its results differ")


@check("3.8", local=True)
def is_gone_once_unloaded(fixture: Fixture) -> str:
    """Leaves behind no thread, handler or destructor that calls its code once it is unloaded."""
    _need_own_process(fixture)
    before, threads = process_state.snapshot(), resource_counts.threads()
    keeps_threads = has_driver(fixture)
    path, failures = str(fixture.path.resolve()), list[Exception]()
    used, unloaded = threading.Event(), threading.Event()

    def use() -> None:
        try:
            _use(fixture)
        except Exception as cause:
            failures.append(cause)
        used.set()
        unloaded.wait()  # The thread's destructors then run.

    (caller := threading.Thread(target=use, daemon=True)).start()
    used.wait()
    if failures:
        raise failures[0]
    with fixture.trace.call(fixture.target.id, "its code, after it was unloaded"):
        fixture.unload()
        is_unloaded = path not in resource_counts.mapped_files()
        unloaded.set()
        caller.join()
        with suppress(ChildProcessError):
            os.waitpid(process_state.start_zombie(), 0)
        time.sleep(_SETTLING)
    if not is_unloaded:
        return "its library stays loaded"
    left = len(resource_counts.threads() - threads)
    require(keeps_threads or not left, f"{left} of its threads outlive its library")
    for name, value in process_state.snapshot().items():
        change = process_state.describe_change(before[name], value)
        require(not change, f"unloading it leaves {name} changed: {change}")
    return ""
