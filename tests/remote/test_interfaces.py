"""Every interface gives the same through the proxy as it does in this process."""

import os
import re
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import splice
from splice.dispatch import discover, view_of
from splice.ir.graph import ElementType, Operator, Tensor
from splice.native.buffer import Access
from splice.planning.hosting import Hosting
from tests.remote.helpers import children, descriptors, lists
from tests.support.all_cases import one_of_each
from tests.support.branching import PATIENCE, accumulator, doublings, tangle
from tests.support.cases import Case
from tests.support.models import add_softmax_add, adder, demo_model, random_inputs
from tests.support.timeouts import with_short_timeout

A = np.arange(6, dtype=np.float32).reshape(2, 3)
HOST, SHARED_MEMORY, DMA_BUF = 1, 2, 3


def assert_same(data, vendors, hosted, runs=2, **options):
    here = splice.load(data, vendors, **options)
    there = splice.load(data, vendors, **options, **hosted)
    assert bytes(there.plan.encoded) == bytes(here.plan.encoded)
    for seed in range(runs):
        inputs = random_inputs(here, seed)
        assert [a.tobytes() for a in there.run(*inputs)] == [a.tobytes() for a in here.run(*inputs)]
    return here, there


def test_every_operator_crosses_unchanged():
    sides = [discover(), discover((), Hosting(launcher="env"))]
    instance = sides[1].find_library("reference").initialize()
    devices = sides[0].find_library("reference").initialize(), instance
    for name, case, data in one_of_each(1):
        view = view_of(sides[0], data)
        verdicts = [side.find_library("reference").support(view) for side in sides]
        assert verdicts[0] == verdicts[1], name
        results = [Rig(each, view).run(*case.values) for each in devices]
        assert results[0] == results[1], name


class Rig:
    """An invocation context with a buffer on every port."""

    def __init__(self, instance, source, device=0):
        self.device = instance.create_device_context(device)
        executable = self.device.load_executable(source)
        self.context, entry = executable.create_invocation_context(), executable.get_entry_point()
        self.ports = {
            kind: [self.provide(kind, index) for index in range(getattr(entry, f"{kind}_count"))]
            for kind in ("input", "output", "state", "scratch")
        }
        self.context.reset_state()

    def provide(self, kind, index):
        needs = getattr(self.context, f"get_{kind}_requirements")(index)
        buffer = self.device.create_buffer(needs)
        getattr(self.context, f"attach_{kind}")(index, self.device.register_tensor_buffer(buffer))
        return buffer

    def run(self, *inputs):
        for buffer, value in zip(self.ports["input"], inputs, strict=False):
            buffer.write(value)
        self.context.invoke()
        return [b.read(np.dtype(np.uint8), (b.size,)).tobytes() for b in self.ports["output"]]


def test_a_whole_model_with_its_profile(hosted):
    here, there = assert_same(demo_model(), ["cpu"], hosted, threads=2)
    begin = time.monotonic()
    times = there.bind().profile()
    assert 0 < sum(each.seconds for each in times) < time.monotonic() - begin
    assert [(t.ops, t.kernel) for t in times] == [(t.ops, t.kernel) for t in here.bind().profile()]


@pytest.mark.parametrize("device", ["demanding", "demanding:1"])
@pytest.mark.parametrize("settings", [{}, {"async": 1, "chain": 8, "descriptors": 1}], ids=str)
@pytest.mark.parametrize("make", [lambda: tangle(3), accumulator], ids=["tangle", "state"])
def test_bytecode_device_memory_strides_chains_and_state(
    make, settings, device, hosted, test_vendors
):
    options = {"library_dirs": [test_vendors], "options": {"demanding": settings}}
    here, there = assert_same(make(), [device, "cpu"], hosted, 3, max_partition_ops=2, **options)
    assert there.memory.chained_partitions == here.memory.chained_partitions
    assert there.metrics() == here.metrics()
    there.reset(), here.reset()
    inputs = random_inputs(here)
    assert lists(there.run(*inputs)) == lists(here.run(*inputs))


def test_a_saved_plan_runs_behind_the_validation_layer(hosted, tmp_path, monkeypatch, caplog):
    here = splice.load(demo_model(), ["cpu"])
    here.save(tmp_path / "model.splice")
    monkeypatch.setenv("SPLICE_VALIDATE", "1")
    inputs = random_inputs(here)
    with splice.load(tmp_path / "model.splice", **hosted) as there:
        assert lists(there.run(*inputs)) == lists(here.run(*inputs))
    assert caplog.messages == []


def test_threads_share_a_process(hosted):
    model = splice.load(adder((64, 512)), ["cpu"], **hosted)
    values = [np.full((64, 512), n, np.float32) for n in range(12)]
    frames = [model.run_async(value, value) for value in values]
    assert all((f.result(PATIENCE)[0] == 2 * v).all() for f, v in zip(frames, values, strict=True))


def test_isolated_vendors_share_memory_with_each_other(test_vendors, vendor_log):
    before = children()
    model = splice.load(
        add_softmax_add((2, 16)),
        ["demanding:1", "cpu"],
        library_dirs=[test_vendors],
        options={"demanding": {"descriptors": 1}},
        isolate=True,
    )
    assert model.memory.copies == ()
    assert f"register {SHARED_MEMORY}" in vendor_log.messages
    first, second = (
        set(re.findall(r"(\d+) +/memfd:splice", Path(f"/proc/{n}/maps").read_text()))
        for n in children() - before
    )
    assert len(first & second) == 2  # The input and the output of the SOFTMAX.


def test_a_descriptor_buffer_is_used_in_place():
    files = [os.memfd_create("frame") for _ in range(3)]
    for file in files:
        os.pwrite(file, A.tobytes(), 128)
    buffers = [splice.DescriptorBuffer(file, offset=128) for file in files]
    with splice.load(adder(), ["cpu"], isolate=True).bind(buffers[:2], buffers[2:]) as bound:
        bound.run()
        assert bound.memory.copied_bytes == 0
    assert os.pread(files[2], A.nbytes, 128) == (2 * A).tobytes()
    for file in files:
        os.close(file)


@pytest.mark.parametrize(
    ("hosting", "plain", "with_descriptors"),
    [
        (Hosting(isolate=True), (SHARED_MEMORY, HOST), (SHARED_MEMORY, HOST, DMA_BUF)),
        (Hosting(launcher="env"), (HOST,), (HOST, SHARED_MEMORY)),
    ],
    ids=["isolated", "launched"],
)
def test_capabilities_list_the_kinds_that_can_cross(hosting, plain, with_descriptors, test_vendors):
    libraries = [
        discover([test_vendors], h).find_library("demanding") for h in (Hosting(), hosting)
    ]
    assert libraries[0].info == libraries[1].info
    for options, kinds in (({}, plain), ({"descriptors": "1"}, with_descriptors)):
        here, there = (library.initialize(options) for library in libraries)
        assert there.get_capabilities(0) == here.get_capabilities(0)
        assert there.get_capabilities(1) == replace(here.get_capabilities(1), buffer_kinds=kinds)


@pytest.fixture
def demanding(test_vendors, hosted):
    environment = discover([test_vendors], Hosting(**hosted))
    library = environment.find_library("demanding")

    def rig(data, device=0, **options):
        instance = library.initialize({key: str(value) for key, value in options.items()})
        target = instance.get_capabilities(device).target
        return Rig(instance, library.compile(view_of(environment, data), target), device)

    return rig


def test_errors_keep_their_status_and_words(test_vendors, hosted):
    failures = []
    for hosting in ({}, hosted):
        for options in ({"lose": 1}, {"colour": "red"}):
            with pytest.raises(splice.VendorError) as raised:
                splice.load(
                    adder(),
                    ["demanding"],
                    library_dirs=[test_vendors],
                    options={"demanding": options},
                    **hosting,
                ).run(A, A)
            failures.append((str(raised.value), raised.value.status))
    assert failures[:2] == failures[2:]


def test_a_deadline_moves_to_the_other_clock(demanding):
    context = demanding(adder()).context
    context.invoke(deadline_ns=time.monotonic_ns() + PATIENCE * 10**9)
    with pytest.raises(splice.VendorError, match="the deadline has passed"):
        context.invoke(deadline_ns=time.monotonic_ns())


def test_a_lock_moves_only_its_range(demanding):
    buffer = demanding(adder()).ports["input"][0]
    buffer.write(A)
    with buffer.lock(Access.WRITE, 4, 8) as window:
        window[:] = 0
    assert buffer.read(A.dtype, (6,)).tolist() == [0, 0, 0, 3, 4, 5]


def test_an_input_is_sent_when_its_event_is_signalled(demanding):
    shape = (2, 16)
    rig, ready = demanding(doublings(1, shape), 1, **{"async": 1}), splice.Event.create()
    rig.context.attach_input_event(0, ready)
    (done,) = rig.context.invoke_async()
    rig.ports["input"][0].write(np.full(shape, 21, np.float32))
    assert not done.done
    ready.signal()
    done.wait(PATIENCE)
    assert (rig.ports["output"][0].read(A.dtype, shape) == 42).all()


def test_queued_submissions_see_each_others_state(demanding):
    shape = (2, 16)
    rig, ready = demanding(accumulator(shape), 1, **{"async": 1}), splice.Event.create()
    rig.ports["input"][0].write(np.ones(shape, np.float32))
    rig.context.attach_input_event(0, ready)
    events = [rig.context.invoke_async()[0] for _ in range(3)]
    ready.signal()
    events[-1].wait(PATIENCE)
    rig.context.invoke()
    assert (rig.ports["output"][0].read(A.dtype, shape) == 15).all()


@with_short_timeout
def test_waiting_for_the_application_is_not_a_hang(test_vendors, timeout):
    environment = discover([test_vendors], Hosting(isolate=True, timeout=timeout))
    library = environment.find_library("demanding")
    rig = Rig(library.initialize({"async": "1"}), library.compile(view_of(environment, adder())))
    ready = splice.Event.create()
    rig.context.attach_input_event(0, ready)
    (done,) = rig.context.invoke_async()
    time.sleep(timeout + 0.5)
    ready.signal()
    done.wait(PATIENCE)


def test_only_the_listed_vendors_are_isolated_and_custom_operators_stay_here():
    class Negate(splice.CustomOperator):
        def invoke(self, inputs, outputs):
            outputs[0][...] = -inputs[0]

    case = Case(0)
    a = case.input(A.shape)
    negated = case.add(Tensor("negated", ElementType.FLOAT32, A.shape))
    case.operators.append(Operator("CUSTOM", (a,), (negated,), custom_name="Negate"))
    data, before = case.model(case.operator("ADD", [negated, negated])), children()
    model = splice.load(data, ["cpu"], custom_ops={"Negate": Negate}, isolate=["cpu"])
    assert len(children() - before) == 1
    assert lists(model.run(A)) == lists([-2 * A])
    with pytest.raises(splice.UnsupportedError, match="the custom operator is in this one"):
        splice.load(data, ["cpu"], custom_ops={"Negate": Negate}, isolate=True)


def test_the_host_opens_no_socket_of_its_own():
    before = children()
    model = splice.load(adder(), ["cpu"], isolate=True)
    model.run(A, A)
    sockets = {d for d in descriptors(*(children() - before)) if d.startswith("socket:")}
    assert len(sockets) == 1  # Its standard input and output, which it inherited.
