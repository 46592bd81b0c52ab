"""Discovery, the cache, buffers, submissions and chains."""

import gc
from pathlib import Path

import numpy as np
import pytest

import splice
from splice.dispatch import (
    OPENCL_KIND,
    Buffer,
    Chain,
    ChainNode,
    Edge,
    Event,
    Requirements,
    discover,
)
from tests.mali.opencl import VENDOR, Device, load
from tests.support.cases import Case, run_on
from tests.support.models import adder, random_inputs, with_logits
from tests.support.needs import need_model

A = np.arange(6, dtype=np.float32).reshape(2, 3)
PATIENCE = 60  # Seconds, and only a failing test waits for them.


def total_of(buffer):
    return buffer.read(A.dtype, A.shape).tolist()


def bound_adder(device):
    bound = device.bind(device.load(adder()))
    bound.inputs[0].write(A)
    bound.inputs[1].write(10 * A)
    return bound


def test_no_driver_is_unavailable_and_says_what_was_tried(tmp_path, monkeypatch):
    library = discover().find_library(VENDOR)
    monkeypatch.setenv("SPLICE_OPENCL_LIBRARY", "libm.so.6")
    with pytest.raises(splice.VendorError, match=r"libm\.so\.6: it lacks clGetPlatformIDs"):
        library.initialize()
    with pytest.raises(splice.VendorError, match=r"absent\.so: cannot open") as caught:
        library.initialize({"library": str(tmp_path / "absent.so")})
    assert caught.value.status == "unavailable"
    assert "RUSTICL_ENABLE=panfrost" in str(caught.value)
    assert splice.load(adder()).run(A, A)[0].tolist() == (2 * A).tolist()


def test_a_bad_option_is_named():
    with pytest.raises(splice.VendorError, match="'fp16' must be true or false, and not 'yes'"):
        load(adder(), fp16="yes")


def test_a_processor_is_virtual_and_used_only_by_name(device):
    on_cpu = device.capabilities.name.startswith(("pthread", "cpu", "llvmpipe"))
    assert device.capabilities.is_virtual == on_cpu
    assert splice.load(adder()).plan.partitions[0].vendor == ("cpu" if on_cpu else VENDOR)


def entries(directory):
    """A file that is written again has a new inode."""
    return {path: path.stat().st_ino for path in directory.iterdir()}


def add_with(**options):
    with load(adder(), **options) as model:
        assert model.run(A, A)[0].tolist() == (2 * A).tolist()


@pytest.mark.usefixtures("device")
def test_the_cache_is_reused_and_a_damaged_entry_is_rebuilt(tmp_path):
    add_with(cache=tmp_path)
    [path] = before = entries(tmp_path)
    add_with(cache=tmp_path)
    assert entries(tmp_path) == before
    good = path.read_bytes()
    for damaged in (b"", good[: len(good) // 2], good[:-1] + bytes([good[-1] ^ 1])):
        path.write_bytes(damaged)
        add_with(cache=tmp_path)
        assert path.read_bytes() != damaged
        rebuilt = entries(tmp_path)
        add_with(cache=tmp_path)
        assert entries(tmp_path) == rebuilt


@pytest.mark.usefixtures("device")
def test_a_cache_that_cannot_be_written_still_runs(tmp_path):
    (tmp_path / "file").touch()
    add_with(cache=tmp_path / "file" / "cache")
    with pytest.raises(splice.VendorError, match=r"needs a slash, as in \./word"):
        add_with(cache="word")
    assert [path.name for path in tmp_path.iterdir()] == ["file"]


@pytest.mark.usefixtures("device")
def test_tuning_is_done_once_and_kept(tmp_path):
    add_with(cache=tmp_path, tune=True)
    tuned = entries(tmp_path)
    assert sorted(path.suffix for path in tuned) == [".program", ".tuning"]
    add_with(cache=tmp_path, tune=True)
    assert entries(tmp_path) == tuned


def test_an_applications_cl_mem_is_imported_at_an_offset(device):
    bound = bound_adder(device)
    whole = device.context.create_buffer(Requirements(128, kinds=(OPENCL_KIND,)))
    whole.write(np.arange(32, dtype=np.float32))

    def adopt(size, owner=device):
        arguments = owner.environment, OPENCL_KIND, whole.handle, size
        return Buffer.adopt(*arguments, offset=64, device=owner.context)

    part = device.attach(bound.context.attach_input, 0, adopt(A.nbytes))
    bound.context.invoke()
    assert total_of(part) == (A + 16).tolist()
    assert total_of(bound.outputs[0]) == (11 * A + 16).tolist()
    with pytest.raises(splice.VendorError, match="has only 128 bytes"):
        adopt(65)
    with pytest.raises(splice.VendorError, match="not a cl_mem of this device context"):
        adopt(A.nbytes, Device())


@pytest.mark.usefixtures("device")
def test_a_split_between_processor_and_gpu_copies_nothing():
    case = Case(0)
    a, b = (case.operand((4, 33), "int8") for _ in range(2))
    middle = case.operator("MUL", [case.operator("ADD", [a, b]), b])
    data = case.model(case.operator("ADD", [middle, a]))
    with splice.load(data, ["cpu"], strict=True, pin={1: VENDOR}) as model:
        assert [partition.vendor for partition in model.plan.partitions] == ["cpu", VENDOR, "cpu"]
        assert np.array_equal(model.run(*case.values), run_on("reference", data, case.values))
        assert not model.memory.copies


def test_profiles_name_each_kernel_and_operator(device):
    case = Case(0)
    flat = case.operator("RESHAPE", [case.input((2, 3)), case.ints([6])])
    bound, spans = device.bind(device.load(case.model(case.operator("RELU", [flat])))), []
    bound.context.set_profiler(spans.append)
    bound.context.invoke()
    assert [(span.kernel, list(span.operators)) for span in spans] == [("f32_unary", [1])]


def test_submissions_wait_for_their_inputs_and_keep_their_buffers(device):
    bound, gate, frames = bound_adder(device), Event.create(), []
    context = bound.context
    context.attach_input_event(0, gate)
    for _ in range(3):
        source, result = (
            device.attach(attach, 0, device.context.create_buffer(Requirements(A.nbytes, 64)))
            for attach in (context.attach_input, context.attach_output)
        )
        frames.append((source, result, *context.invoke_async()))
    for factor, (source, _, done) in enumerate(frames):
        assert not done.done
        source.write(factor * A)  # Too late, unless the gate holds the work back.
    gate.signal()
    for factor, (_, result, done) in enumerate(frames):
        done.wait(PATIENCE)
        assert total_of(result) == ((10 + factor) * A).tolist()


def test_a_failed_input_fails_only_its_own_submission(device):
    bound, gate = bound_adder(device), Event.create()
    bound.context.attach_input_event(1, gate)
    [first], [second] = bound.context.invoke_async(), bound.context.invoke_async()
    gate.fail("the camera is gone", "corrupt")
    with pytest.raises(splice.VendorError, match="the camera is gone") as caught:
        first.wait(PATIENCE)
    assert caught.value.status == "corrupt"
    second.wait(PATIENCE)
    assert total_of(bound.outputs[0]) == (11 * A).tolist()


def test_cancelling_ends_the_wait_for_an_input(device):
    bound, gate = bound_adder(device), Event.create()
    bound.context.attach_input_event(0, gate)
    events = [*bound.context.invoke_async(), *bound.context.invoke_async()]
    bound.context.cancel()
    for event in events:
        with pytest.raises(splice.VendorError, match="cancelled"):
            event.wait(PATIENCE)
    bound.context.invoke_async()[0].wait(PATIENCE)
    assert total_of(bound.outputs[0]) == (11 * A).tolist()


def test_three_chained_executables_have_no_ports_between_them(device):
    case = Case(0)
    a, b = case.input(A.shape), case.input(A.shape)
    node = device.load(case.model(case.operator("MUL", [case.operator("SUB", [a, b]), b])))
    nodes = [
        ChainNode(node, [0, 1], [2]),
        ChainNode(node, [2, 0], [3]),
        ChainNode(node, [3, 2], [4]),
    ]
    edges = [Edge(A.shape, A.dtype)] * 5
    bound = device.bind(device.context.create_chain(Chain(nodes, edges, [0, 1], [4])))
    assert (len(bound.inputs), len(bound.outputs)) == (2, 1)
    bound.inputs[0].write(A)
    bound.inputs[1].write(A + 2)
    bound.context.invoke()
    first = -2 * (A + 2)
    assert total_of(bound.outputs[0]) == (((first - A) * A - first) * first).tolist()
    assert (bound.metric("launches"), bound.metric("staged")) == (6, 0)
    with pytest.raises(splice.VendorError, match="edge 4 is not the size of its port"):
        device.context.create_chain(Chain(nodes, [*edges[:4], Edge((5,), A.dtype)], [0, 1], [4]))


@pytest.mark.usefixtures("device")
def test_loading_running_and_closing_leaves_no_descriptor_or_thread():
    def cycle():
        bound, gate = bound_adder(Device()), Event.create()
        bound.context.attach_input_event(0, gate)
        [done] = bound.context.invoke_async()
        gate.signal()
        done.wait(PATIENCE)

    def counts():
        gc.collect()
        return [len(list(Path("/proc/self", what).iterdir())) for what in ("fd", "task")]

    cycle()
    before = counts()
    for _ in range(10):
        cycle()
    assert all(now - then < 5 for now, then in zip(counts(), before, strict=True))


@pytest.mark.usefixtures("device")
def test_a_model_cut_into_a_chain_gives_the_same_bytes_with_frames_in_flight():
    data = need_model("mlperf_resnet8_int8").read_bytes()
    with splice.load(with_logits(data), [VENDOR], strict=True, max_partition_ops=3) as model:
        assert len(model.plan.partitions) > 3
        frames = [random_inputs(model, seed) for seed in range(3)]
        futures = [model.run_async(*inputs) for inputs in frames]
        for inputs, future in zip(frames, futures, strict=True):
            expected = run_on("reference", with_logits(data), inputs)
            assert np.array_equal(future.result(PATIENCE), expected)
        assert not model.memory.copies
