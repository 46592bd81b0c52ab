"""Host memory, shared memory and dma-bufs, on stand-ins for drivers that keep to the rules."""

import ctypes
import mmap
import os
from ctypes import byref, c_size_t, c_uint64, c_void_p

import numpy as np
import pytest

import splice
from splice.dispatch import DMA_BUF_KIND, SHARED_MEMORY_KIND, Buffer, Requirements, discover
from tests.bridges.stock import Delegated, litert
from tests.mali.opencl import VENDOR, Device, load
from tests.mali.stand_ins import (
    EVERY_IMPORT,
    HOST_IMPORT,
    arm_driver,
    build,
    import_counts,
    in_new_process,
)
from tests.support.cases import Case
from tests.support.models import adder
from tests.support.stored import model_of, sketch

A = np.arange(6, dtype=np.float32)


def staged(model):
    return sum(m.value for each in model.metrics() for m in each if m.name == "staged")


def test_the_stand_in_copies_its_cache_over_what_the_host_wrote(tmp_path):
    cl, platform, device = ctypes.CDLL(arm_driver(tmp_path)), c_void_p(), c_void_p()

    def make(name, *arguments):
        getattr(cl, name).restype = c_void_p
        return c_void_p(getattr(cl, name)(*arguments, byref(ctypes.c_int())))

    cl.clGetPlatformIDs(1, byref(platform), None)
    cl.clGetDeviceIDs(platform, c_uint64(1), 1, byref(device), None)
    context = make("clCreateContext", None, 1, byref(device), None, None)
    queue = make("clCreateCommandQueue", context, device, c_uint64(0))
    host, use_host_ptr, invalidate = ctypes.create_string_buffer(b"old"), c_uint64(8), c_uint64(4)
    buffer = make("clCreateBuffer", context, use_host_ptr, c_size_t(3), host)
    host.value = b"new"
    make(
        "clEnqueueMapBuffer", queue, buffer, 1, invalidate, c_size_t(0), c_size_t(3), 0, None, None
    )
    assert host.value == b"old"
    assert not make("clCreateBuffer", context, use_host_ptr, c_size_t(1), host)


@pytest.mark.parametrize(
    ("imports", "zero_copy", "imported"),
    [(HOST_IMPORT, "true", 2), (HOST_IMPORT, "false", 0), ("", "true", 0)],
)
def test_host_and_shared_memory_are_seen_afresh_by_each_run(tmp_path, imports, zero_copy, imported):
    library = arm_driver(tmp_path, imports)
    device = Device(library=library, zero_copy=zero_copy)
    bound = device.bind(device.load(adder(A.shape)))
    bound.inputs[1].write(10 * A)
    descriptor = os.memfd_create("frame")
    os.ftruncate(descriptor, 8192)
    frame = np.frombuffer(mmap.mmap(descriptor, 8192), np.float32, 6, 4096 + 64)
    shared = Buffer.adopt(device.environment, SHARED_MEMORY_KIND, descriptor, 24, offset=4096 + 64)
    os.close(descriptor)
    device.attach(bound.context.attach_input, 0, shared)
    result = device.context.create_buffer(Requirements(A.nbytes, 64))
    device.attach(bound.context.attach_output, 0, result)
    for factor in (2, 3):
        frame[...] = factor * A
        bound.context.invoke()
        assert result.read(A.dtype, A.shape).tolist() == ((10 + factor) * A).tolist()
    assert import_counts(library) == (imported, 0, 0)
    assert bound.metric("staged") == (2 - imported) * A.nbytes


def test_arrays_that_share_a_page_are_copied_and_counted(tmp_path):
    library = arm_driver(tmp_path)
    device = Device(library=library)
    bound = device.bind(device.load(adder(A.shape)))
    a, b, total = np.frombuffer(mmap.mmap(-1, 3 * 64), np.float32).reshape(3, 16)[:, :6]
    device.attach(bound.context.attach_input, 0, Buffer.wrap(device.environment, a))
    device.attach(bound.context.attach_input, 1, Buffer.wrap(device.environment, b))
    device.attach(bound.context.attach_output, 0, Buffer.wrap(device.environment, total))
    for factor in (2, 3):
        a[:], b[:] = A, factor * A
        bound.context.invoke()
        assert total.tolist() == ((1 + factor) * A).tolist()
    assert import_counts(library) == (1, 0, 2)
    assert bound.metric("staged") == 2 * A.nbytes


@pytest.mark.parametrize("length", [33, 1500])
@pytest.mark.parametrize("imports", [HOST_IMPORT, ""])
def test_a_split_model_imports_every_slice_of_its_arena(tmp_path, imports, length):
    library, case = arm_driver(tmp_path, imports), Case(0)
    total, b = [case.input((length,)) for _ in range(2)]
    for _ in range(7):
        total = case.operator("ADD", [total, b])
    pins, options = dict.fromkeys([1, 3, 5], VENDOR), {VENDOR: {"library": library}}
    with splice.load(case.model(total), ["cpu"], pin=pins, options=options) as model:
        assert len(model.plan.partitions) == 7
        for _ in range(2):
            x, y = (case.array((length,), "int8").astype(np.float32) for _ in range(2))
            assert model.run(x, y)[0].tolist() == (x + 7 * y).tolist()
        assert import_counts(library) == (7 if imports else 0, 0, 0)
        assert staged(model) == (0 if imports else 3 * 3 * x.nbytes)
        assert not model.memory.copies


def memfd(name):
    descriptor = os.memfd_create(name)
    os.ftruncate(descriptor, 4096)
    return descriptor


def add_on_dma_bufs(library):
    source, result = memfd("dma_buf"), memfd("dma_buf")
    model = (
        load(adder(A.shape), library=library) if library else splice.load(adder(A.shape), ["cpu"])
    )
    bound = model.bind(splice.DescriptorBuffer(source, 64), splice.DescriptorBuffer(result, 128))
    assert {bound.input_buffers[0].kind, bound.output_buffers[0].kind} == {DMA_BUF_KIND}
    bound.inputs[1][:] = A
    for factor in (2, 3):
        os.pwrite(source, (factor * A).tobytes(), 64)
        print("run")
        bound.run()
        assert os.pread(result, A.nbytes, 128) == ((1 + factor) * A).tobytes()
    if library:
        print(*import_counts(library)[1:])


@pytest.fixture(scope="module")
def dma_bufs(tmp_path_factory):
    return build("dma_buf_stand_in.c", tmp_path_factory.mktemp("dma_buf") / "libdma_buf.so")


def last_run(lines):
    return "\n".join(lines).split("run\n")[-1].splitlines()


def test_a_dma_buf_is_synchronised_without_being_declared(dma_bufs):
    lines = in_new_process(add_on_dma_bufs, None, LD_PRELOAD=dma_bufs)
    assert last_run(lines) == ["begin read", "begin write", "end write", "end read"]


@pytest.mark.parametrize(
    ("imports", "expected"),
    [
        (EVERY_IMPORT, ["2 0"]),
        (HOST_IMPORT, ["begin read", "end read", "begin write", "end write", "0 0"]),
    ],
)
def test_a_dma_buf_is_never_imported_through_its_mapping(tmp_path, dma_bufs, imports, expected):
    lines = in_new_process(add_on_dma_bufs, arm_driver(tmp_path, imports), LD_PRELOAD=dma_bufs)
    assert last_run(lines) == expected


def print_kind(name):
    print(Buffer.adopt(discover(), SHARED_MEMORY_KIND, memfd(name), 64).kind)


def test_a_file_that_calls_every_request_invalid_is_no_dma_buf(dma_bufs):
    assert in_new_process(print_kind, "device", LD_PRELOAD=dma_bufs) == [str(SHARED_MEMORY_KIND)]


def branch_through_the_delegate(library):
    """LiteRT frees the branch's arena after each run, and gets new pages at the same address."""
    vector = ((1 << 16,), np.float32)

    def main(g, flag, x):
        return g.call("IF", [flag, x], [x], then_subgraph_index=1, else_subgraph_index=2)

    def between_reversals(g, x):
        axes = g.constant(np.int32([0]))
        inner = g.operator("REVERSE_V2", [x, axes])
        return [g.operator("REVERSE_V2", [g.operator("ADD", [inner, inner]), axes])]

    branches = [sketch([vector], between_reversals) for _ in range(2)]
    data = model_of(sketch([((1,), bool), vector], main), *branches)
    delegated = Delegated(data, VENDOR, library=library, cache="")
    assert delegated.kinds(taken=True) == {"ADD"}
    for seed in range(4):
        x = Case(seed).array(*vector)
        [y] = delegated.run(np.array([True]), x)
        np.testing.assert_array_equal(y, 2 * x)


def test_the_delegate_keeps_no_pages_that_litert_frees(tmp_path):
    litert("interpreter")
    in_new_process(
        branch_through_the_delegate, arm_driver(tmp_path), MALLOC_MMAP_THRESHOLD_=1 << 16
    )


def test_the_delegate_leaves_nothing_registered_between_runs(tmp_path, monkeypatch):
    """Any vendor may pin the host memory that it uses in place."""
    monkeypatch.setenv("SPLICE_VALIDATE", "1")
    monkeypatch.setenv("SPLICE_VALIDATE_TRACE", str(tmp_path / "trace"))
    large = np.arange(3000, dtype=np.float32)  # A small tensor is copied instead.
    delegated = Delegated(adder(large.shape), "cpu")
    for runs in (1, 2):
        assert delegated.run(large, runs * large)[0].tolist() == ((1 + runs) * large).tolist()
        trace = (tmp_path / "trace").read_text()
        assert trace.count("> cpu Register") == trace.count("> cpu Unregister") == 3 * runs
