"""Driving vendors by hand, call for call."""

import gc
import random

import numpy as np
import pytest

import splice
from splice.dispatch import Access, Buffer, Layout, Requirements, discover, view_of
from tests.support.models import add_softmax_add, adder

A = np.arange(6, dtype=np.float32).reshape(2, 3)
POISON = 0xA5


def open_adder(environment, vendor, index=0, options=None):
    library, view = environment.find_library(vendor), view_of(environment, adder())
    library.check_runtime_compatibility()
    instance = library.initialize(options)
    capabilities = instance.get_capabilities(index)
    assert [verdict.supported for verdict in library.support(view, capabilities.target)] == [True]
    device = instance.create_device_context(index)
    executable = device.load_executable(
        view if capabilities.loads_graph_views else library.compile(view, capabilities.target)
    )
    return device, executable.create_invocation_context("main")


def attach_all(device, context):
    needs = [
        context.get_input_requirements(0),
        context.get_input_requirements(1),
        context.get_output_requirements(0),
    ]
    buffers = [device.create_buffer(need) for need in needs]
    context.attach_input(0, device.register_tensor_buffer(buffers[0]))
    context.attach_input(1, device.register_tensor_buffer(buffers[1]))
    context.attach_output(0, device.register_tensor_buffer(buffers[2]))
    return buffers


@pytest.mark.parametrize("vendor", ["reference", "cpu", "demanding"])
def test_from_initialize_to_detach(vendor, environment):
    device, context = open_adder(environment, vendor)
    a, b, total = attach_all(device, context)
    a.write(A)
    b.write(10 * A)
    context.invoke()
    assert total.read(A.dtype, A.shape).tolist() == (11 * A).tolist()
    context.detach_input(0)
    context.detach_input(1)
    context.detach_output(0)
    with pytest.raises(splice.VendorError, match="input 0 has no buffer attached"):
        context.invoke()


@pytest.mark.parametrize("vendor", ["cpu", "demanding"])
def test_an_input_event_holds_a_submission_back(vendor, environment):
    device, context = open_adder(environment, vendor)
    a, b, total = attach_all(device, context)
    ready = splice.Event.create()
    context.attach_input_event(0, ready)
    (done,) = context.invoke_async()
    with pytest.raises(splice.WaitTimeoutError):
        done.wait(0.02)
    a.write(A)
    b.write(A)
    ready.signal()
    done.wait()
    assert total.read(A.dtype, A.shape).tolist() == (2 * A).tolist()


def test_two_devices_differ(environment):
    instance = environment.find_library("demanding").initialize()
    vault, rows = (instance.get_capabilities(i) for i in range(instance.get_device_count()))
    assert (vault.name, vault.has_dedicated_memory, vault.is_virtual) == ("vault", True, True)
    assert (rows.name, rows.has_dedicated_memory, rows.loads_graph_views) == ("rows", False, False)
    needs = open_adder(environment, "demanding", 1)[1].get_input_requirements(0)
    assert (needs.alignment, needs.layout, needs.strides, needs.size) == (
        256,
        Layout.STRIDED,
        (64, 4),
        128,
    )


def test_device_memory_is_poison_until_it_is_synchronised(environment):
    device, context = open_adder(environment, "demanding")
    a, b, total = attach_all(device, context)
    with total.lock(Access.READ) as view:
        assert set(view) == {POISON}
    b.write(0 * A)
    with a.lock(Access.WRITE) as view:
        view[:] = A.ravel().view(np.uint8)
        context.invoke()
        assert total.read(A.dtype, A.shape).tolist() != A.tolist()
        with pytest.raises(splice.VendorError, match="already locked"):
            a.write(A)
    assert set(view) == {POISON}
    context.invoke()
    assert total.read(A.dtype, A.shape).tolist() == A.tolist()


def test_a_buffer_that_misses_the_requirements_is_refused(environment):
    device, context = open_adder(environment, "demanding", 1)
    block = np.zeros(1024, np.uint8)
    start = -block.ctypes.data % 256
    read_only = block[start : start + 128].view()
    read_only.flags.writeable = False
    for array, words in (
        (block[start + 64 :], "not aligned enough"),
        (block[start : start + 24], "too small"),
        (read_only, "does not allow"),
    ):
        with pytest.raises(splice.VendorError, match=f"needs 128 bytes aligned to 256: .*{words}"):
            context.attach_output(0, device.register_tensor_buffer(Buffer.wrap(environment, array)))
    vault, _ = open_adder(environment, "demanding", 0)
    with pytest.raises(splice.VendorError, match="does not take buffers of kind"):
        vault.register_tensor_buffer(Buffer.wrap(environment, block))
    with (
        pytest.raises(splice.VendorError, match="cannot lock 8 bytes at offset 1020"),
        Buffer.wrap(environment, block).lock(Access.READ, 1020, 8),
    ):
        pass


def test_joining_requirements():
    joined = Requirements(100, 16, (3, 1, 2)).join(Requirements(64, 256, (2, 1)))
    assert joined == Requirements(100, 256, (1, 2))
    with pytest.raises(splice.VendorError, match="no buffer kind in common"):
        Requirements(8, kinds=(1,)).join(Requirements(8, kinds=(3,)))
    with pytest.raises(splice.VendorError, match="the layouts differ"):
        Requirements(8).join(Requirements(8, layout=Layout.STRIDED, strides=(4,)))
    with pytest.raises(splice.VendorError, match="not a power of two"):
        Requirements(8, 3).join(Requirements(8))


def test_bytecode_is_checked(environment):
    library, view = environment.find_library("demanding"), view_of(environment, adder())
    device, bytecode = library.initialize().create_device_context(0), library.compile(view, "vault")
    for source, status in (
        (library.compile(view, "rows"), "incompatible"),
        (bytecode[:-1], "corrupt"),
        (view, "unsupported"),
    ):
        with pytest.raises(splice.VendorError) as raised:
            device.load_executable(source)
        assert raised.value.status == status
    verdicts = library.support(view_of(environment, add_softmax_add()))
    assert [verdict.reason for verdict in verdicts] == ["", "it only adds", "", ""]


def test_extensions_and_deadlines(environment):
    device, context = open_adder(environment, "demanding")
    attach_all(device, context)
    context.invoke()
    assert [(metric.name, metric.value) for metric in context.get_metrics()] == [("additions", 6)]
    with pytest.raises(splice.VendorError, match="deadline has passed"):
        context.invoke(deadline_ns=1)
    with pytest.raises(splice.VendorError, match=r"lacks the extension splice\.profile/1"):
        context.set_profiler(print)

    device, context = open_adder(environment, "cpu", options={"isa": "portable"})
    attach_all(device, context)
    spans = []
    context.set_profiler(spans.append)
    context.invoke()
    context.set_profiler(None)
    context.invoke()
    assert [(span.kernel, span.operators) for span in spans] == [("f32_add_portable", (0,))]


@pytest.mark.parametrize("seed", range(5))
def test_handles_close_in_any_order(seed):
    environment = discover()
    view, instance = view_of(environment, adder()), environment.find_library("cpu").initialize()
    device = instance.create_device_context()
    executable = device.load_executable(view)
    context, total = executable.create_invocation_context(), np.zeros_like(A)
    buffers = [Buffer.wrap(environment, array) for array in (A + 0, A + 1, total)]
    registrations = [device.register_tensor_buffer(buffer) for buffer in buffers]
    context.attach_input(0, registrations[0])
    context.attach_input(1, registrations[1])
    context.attach_output(0, registrations[2])
    handles = [environment, view, instance, device, executable, *buffers, *registrations]
    random.Random(seed).shuffle(handles)
    for handle in handles:
        handle.close()
    gc.collect()
    context.invoke()
    assert total.tolist() == (2 * A + 1).tolist()
    with pytest.raises(splice.Error, match="Instance is closed"):
        instance.get_device_count()
