"""A vendor in another process that crashes, hangs, prints or writes where it should not."""

import os
import signal
import subprocess
import sys

import numpy as np
import pytest

import splice
from splice.dispatch import discover, view_of
from splice.planning.hosting import Hosting
from tests.remote.helpers import (
    Order,
    children,
    descriptors,
    eventually,
    is_running,
    lists,
    negation,
    order,
)
from tests.support.branching import PATIENCE, Gate, two_branches
from tests.support.models import adder
from tests.support.timeouts import with_short_timeout

A = np.arange(6, dtype=np.float32).reshape(2, 3)
NEGATED = lists([-order()])


@pytest.fixture
def gate():
    made = Gate()
    for descriptor in made.options.values():
        os.set_inheritable(descriptor, True)
    yield made
    made.close()


@pytest.fixture
def load_gated(gate, test_vendors):
    """Two partitions that overlap in an isolated vendor, and stop at the gate."""

    def load(is_async, **arguments):
        return splice.load(
            two_branches(),
            ["demanding:1"],
            library_dirs=[test_vendors],
            options={"demanding": {"async": is_async, **gate.options}},
            max_partition_ops=1,
            isolate=True,
            **arguments,
        )

    return load


@pytest.mark.parametrize("is_async", [0, 1], ids=["blocking", "async"])
def test_killing_a_vendor_in_mid_inference(is_async, load_gated, gate):
    bystanders = splice.load(adder(), ["cpu"], isolate=True), splice.load(adder(), ["cpu"])
    before = children(), descriptors()
    model = load_gated(is_async)
    (victim,) = children() - before[0]
    frame = model.run_async(A, A)
    gate.await_starts(2)
    os.kill(victim, signal.SIGKILL)
    # A submission runs on after its call has been answered.
    when = "(during Invoke|between calls)" if is_async else "during Invoke"
    with pytest.raises(splice.Error, match=f"demanding.*killed by SIGKILL {when}") as raised:
        frame.result(PATIENCE)
    assert raised.value.status == "device lost"
    assert children() == before[0]
    with pytest.raises(splice.Error, match=r"demanding.*SIGKILL"):
        model.run(A, A)
    for bystander in bystanders:
        assert lists(bystander.run(A, A)) == lists([2 * A])
    model.close()
    assert (children(), descriptors()) == before

    with load_gated(is_async) as again:
        gate.let_through(2)
        assert lists(again.run(A, 2 * A)) == lists([2 * A, 4 * A])
    assert (children(), descriptors()) == before


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (Order.SEGFAULT, "was killed by SIGSEGV during Invoke$"),
        (Order.ABORT, "was killed by SIGABRT during Invoke; it printed: assertion failed: all is"),
        (Order.EXIT, "exited with status 7 during Invoke$"),
    ],
)
def test_a_crash_is_an_error_with_the_vendor_the_signal_and_the_call(
    fault, words, load_unruly, hosted
):
    model = load_unruly(**hosted)
    assert lists(model.run(order())) == NEGATED
    with pytest.raises(splice.VendorError, match=f"unruly: Invoke: its process {words}"):
        model.run(order(fault))


@with_short_timeout
def test_a_hang_is_an_error_and_the_process_is_killed(load_unruly, hosted, timeout):
    before = children()
    model = load_unruly(timeout=timeout, **hosted)
    with pytest.raises(
        splice.Error, match=f"unruly.*not finish Invoke within the timeout of {timeout} s"
    ):
        model.run(order(Order.HANG))
    assert children() == before


@with_short_timeout
def test_a_submission_that_hangs_fails_its_events(load_gated, timeout):
    model = load_gated(1, timeout=timeout)
    with pytest.raises(splice.Error, match=r"demanding.*not finish InvokeAsync within the timeout"):
        model.run(A, A)


def test_a_death_between_calls_is_reported_by_the_next(load_unruly):
    before = children()
    model = load_unruly(isolate=True)
    os.kill(*(children() - before), signal.SIGTERM)
    eventually(lambda: children() == before)
    with pytest.raises(splice.Error, match=r"unruly.*killed by SIGTERM between calls"):
        model.run(order())


def test_a_crash_in_a_call_that_cannot_fail_is_logged(load_unruly, caplog):
    load_unruly(isolate=True, options={"unruly": {"shutdown": int(Order.SEGFAULT)}}).close()
    assert caplog.messages == ["unruly: its process was killed by SIGSEGV during Shutdown"]


def test_a_library_that_crashes_as_it_loads_is_listed_and_the_others_load(host_build, hosted):
    with pytest.warns(splice.VendorWarning, match=r"stillborn\.so.*SIGSEGV during loading"):
        model = splice.load(
            negation(), ["unruly"], library_dirs=[host_build.directory / "tests/remote"], **hosted
        )
    assert lists(model.run(order())) == NEGATED


def test_a_new_instance_gets_a_new_process_and_live_ones_share(unruly):
    before = children()
    library = discover([unruly], Hosting(isolate=True)).find_library("unruly")
    assert children() == before
    first, second = library.initialize(), library.initialize()
    os.kill(*(children() - before), signal.SIGKILL)
    for instance in (first, second):
        with pytest.raises(splice.VendorError, match="SIGKILL"):
            instance.create_device_context()
    library.initialize().create_device_context()


def test_printing_and_reading_leave_the_protocol_alone(load_unruly, hosted, caplog):
    model = load_unruly(**hosted)
    assert model.run(order(Order.PRINT))[0].tolist() == (-order(Order.PRINT)).tolist()
    assert caplog.messages == [f"unruly printed: to standard {s}" for s in ("output", "error")]
    assert model.run(order(Order.FLOOD))[0].tolist() == (-order(Order.FLOOD)).tolist()
    assert model.run(order(Order.READ))[0][0] == -1  # EOF


@pytest.mark.parametrize(
    ("fault", "words"), [(Order.OVERRUN, "past the end"), (Order.UNDERRUN, "before the start")]
)
def test_a_write_beside_a_buffer_is_caught(fault, words, load_unruly, hosted):
    model = load_unruly(**hosted)
    with pytest.raises(
        splice.VendorError, match=f"unruly.*wrote {words} of a buffer of 4096 bytes"
    ):
        model.run(order(fault))
    assert lists(model.run(order())) == NEGATED


@pytest.mark.parametrize("mirror", [False, True])
def test_a_mirror_shows_written_inputs_and_unwritten_outputs(mirror, unruly, hosted):
    environment = discover([unruly], Hosting(**hosted, mirror=mirror))
    device = environment.find_library("unruly").initialize().create_device_context()
    context = device.load_executable(view_of(environment, negation())).create_invocation_context()
    source, result = order(Order.WRITE_INPUT), order()
    for attach, array in ((context.attach_input, source), (context.attach_output, result)):
        attach(0, device.register_tensor_buffer(splice.dispatch.Buffer.wrap(environment, array)))
    context.invoke()
    assert source[-1] == (0 if mirror else 40)
    source[...], result[...] = order(Order.SKIP), 99
    context.invoke()
    assert result[-1] == (99 if mirror else -40)


APPLICATION = """
import sys, splice
from tests.remote.helpers import *
model = splice.load(negation(), ["unruly"], library_dirs=[sys.argv[1]], isolate=True)
print(*children(), flush=True)
model.run(order(Order.HANG))
"""


def test_a_hung_vendor_does_not_outlive_its_application(unruly):
    command = [sys.executable, "-c", APPLICATION, unruly]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as application:
        host = int(application.stdout.readline())
        application.kill()
    eventually(lambda: not is_running(host))


@pytest.mark.filterwarnings("ignore:.*multi-threaded.*:DeprecationWarning")
def test_a_forked_child_is_refused_and_the_parent_goes_on(load_unruly):
    model = load_unruly(isolate=True)
    if (child := os.fork()) == 0:
        try:
            model.run(order())
        except splice.Error as error:
            model.close()
            os._exit(0 if "after fork" in str(error) else 1)
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0
    assert lists(model.run(order())) == NEGATED
