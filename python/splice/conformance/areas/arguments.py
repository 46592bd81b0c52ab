"""Requests that the vendor must refuse, and how it refuses them."""

import threading
import time
from contextlib import suppress
from functools import partial

from splice.conformance import resource_counts, workloads
from splice.conformance.areas.common import (
    compile_view,
    exercise,
    has_driver,
    refuses,
    run_life_cycle,
)
from splice.conformance.host.context import Context
from splice.conformance.host.fault_injector import FaultInjector
from splice.conformance.host.fixture import Fixture, status_of
from splice.conformance.registry import check
from splice.conformance.results import NotApplicableError, need, require
from splice.errors import VendorError
from splice.native._ffi import ffi
from splice.planning.splitting import TOO_LARGE

_LONG = "x" * 4000  # More than a SpliceError holds.
_MAX_WRITES = 200
_WORK = 100_000_000  # The processor time to watch, in nanoseconds.


@check("2.7")
def refuses_unknown_options(fixture: Fixture) -> None:
    """Refuses an option that it does not know, however odd its name."""
    for key in ("no_such_option", "%s%s%s%n", _LONG, "", "threads_", "z.z"):
        attempt = partial(fixture.instance, options={key: "1"})
        refuses(f"Initialize, with the option '{key[:20]}',", attempt, "invalid argument")


@check("2.7", local=True)
def keeps_to_its_threads(fixture: Fixture) -> None:
    """Computes on no more host threads than it is allowed."""
    fixture.bypass_layer()  # It works on the calling thread.
    is_alone = not has_driver(fixture) and fixture.capabilities.is_virtual
    need(
        is_alone or fixture.capabilities.device_class == "cpu", "its driver has threads of its own"
    )
    seed = fixture.target.settings.seed
    # A vendor may start threads only for a layer that is worth it.
    offered = (
        workloads.layers(seed, 1, workloads.LARGE, channels=48),
        workloads.heavy(seed, 1 << 22),
    )
    large = [next(fixture.claimed(each), None) for each in offered]
    for allowed in (1, 2):
        device = fixture.open(fixture.instance(fixture.host(None), threads=allowed))
        for workload in filter(None, (fixture.wide_workload(2 * workloads.LARGE), *large)):
            try:
                context = fixture.ready(workload, device)
            except VendorError as cause:
                require(cause.status in TOO_LARGE, str(cause), "5.5")
                continue
            context.run()
            count = _working_threads(context)
            message = f"with threads={allowed}, {count} threads or more worked on {workload.name}"
            require(count <= allowed, message)
        device.instance.close()


def _working_threads(context: Context) -> int:
    """Counts the threads that do a good share of Invoke. Those that end within it count as one."""
    time.sleep(0.02)  # Let new threads finish starting.
    before, began = resource_counts.thread_times(), time.process_time_ns()
    while time.process_time_ns() - began < _WORK:
        context.invoke()
    times = {t: now - before.get(t, 0) for t, now in resource_counts.thread_times().items()}
    total = time.process_time_ns() - began
    ended = total - sum(times.values())
    # The caller also runs the suite's own code, and may copy buffers for another thread.
    is_caller_working = times.pop(threading.get_native_id()) > total / 7 and _is_long(context)
    return is_caller_working + sum(each > total / 20 for each in (*times.values(), ended))


def _is_long(context: Context) -> bool:
    """Whether a run takes far longer than the calls around it."""
    began = time.process_time_ns()
    context.invoke()
    return time.process_time_ns() - began > _WORK / 50


@check("4.3")
def works_after_refusing(fixture: Fixture) -> None:
    """Still works after it has refused a request."""
    expected, context = fixture.expected(), fixture.ready()
    context.feed()
    status_of(lambda: fixture.device.load(fixture.workload, b"not bytecode"))
    status_of(lambda: context.invoke(must_understand=1 << 30))
    message = "a call that failed changed later results"
    require(context.run() == expected, message)
    exercise(fixture, fixture.device, message=message)


@check("4.3")
def takes_hints(fixture: Fixture) -> None:
    """Runs at any priority. After a missed deadline it runs or times out, and still works."""
    expected, context = fixture.expected(), fixture.ready()
    context.feed()
    for priority in (-(2**63), 2**63 - 1):
        context.invoke(priority=priority, deadline_ns=2**64 - 1)
        require(context.answer() == expected, "the priority changed its results")
    refuses("Invoke, past its deadline,", partial(context.invoke, deadline_ns=1), "ok", "timed out")
    require(context.run() == expected, "a deadline that passed changed later results")


@check("4.3", local=True)
def reads_the_hosts_clock(fixture: Fixture) -> None:
    """Runs before a deadline, on a host whose clock is not the system's."""
    expected, host, began = fixture.expected(), fixture.host(), time.monotonic_ns()
    host.replace(host.table, "Now", lambda _context: time.monotonic_ns() - began + 1)
    context = fixture.ready(device=fixture.open(fixture.instance(host)))
    context.feed()
    deadline = int(fixture.target.timeout * 1e9)
    refuses("Invoke, before its deadline,", partial(context.invoke, deadline_ns=deadline), "ok")
    if fixture.capabilities.runs_async:
        fixture.succeeds(context.submit(deadline_ns=deadline))
    require(context.answer() == expected, "a deadline changed its results")


@check("4.3", local=True)
def leaves_results_alone_on_failure(fixture: Fixture) -> None:
    """Writes a message, and no result, when a call fails."""
    fixture.bypass_layer()
    workload, host = fixture.workload, fixture.host()
    fixture.driver.checks_failures = True
    status_of(lambda: fixture.instance(options={"no_such_option": "1"}))
    status_of(lambda: fixture.device.load(workload, b"not bytecode"))
    fixture.expected()
    unwatched, fixture.driver.around = fixture.driver.around, FaultInjector(host)
    run_life_cycle(fixture, host)
    fixture.driver.around = unwatched


@check("4.1", local=True)
def passes_on_a_failure_to_write(fixture: Fixture) -> None:
    """Fails Compile with the host's status if the host cannot store the bytecode."""
    need(fixture.driver.has("Compile"), "its library does not compile")
    large = fixture.claimed(workloads.heavy(fixture.target.settings.seed, 1 << 21))
    for workload in filter(None, (fixture.workload, next(large, None))):
        with suppress(NotApplicableError):  # There are no more writes.
            for number in range(_MAX_WRITES):
                attempt = partial(compile_view, fixture, workload.view, failing_write=number)
                what = f"Compile, when write {number + 1} ran out of memory,"
                refuses(what, attempt, "out of memory")


@check("1.6", local=True)
def offers_no_unknown_extension(fixture: Fixture) -> None:
    """Has no table for an extension, or a version of one, that does not exist."""
    fixture.bypass_layer()
    root = fixture.driver.root
    need(
        root.struct_size > ffi.offsetof("SpliceVendor", "GetExtension") and root.GetExtension,
        "it has no extensions",
    )
    for name in ("", "splice.unknown/1", "splice.metrics/1999", "splice.profile/1999"):
        with fixture.driver.tracing("GetExtension"):
            table = root.GetExtension(root, name.encode())
        require(not table, f"GetExtension gave a table for '{name}'")
