"""Buffer kinds, the application's own memory, and the copies that a plan makes."""

import gc
import os
from pathlib import Path

import numpy as np
import pytest

import splice
from splice import Copy, DescriptorBuffer
from splice.dispatch import HOST_KIND, SHARED_MEMORY_KIND, Access, Buffer, Requirements
from tests.support.branching import doublings, softmax_add_softmax
from tests.support.models import random_inputs

A = np.arange(32, dtype=np.float32).reshape(2, 16)


@pytest.fixture
def memfd():
    descriptor = os.memfd_create("frames")
    os.ftruncate(descriptor, 3 * 4096)
    yield descriptor
    os.close(descriptor)


def stored(descriptor, offset):
    return np.frombuffer(os.pread(descriptor, A.nbytes, offset), A.dtype).reshape(A.shape).tolist()


class Producer:
    """An array of some other library, which offers nothing but DLPack."""

    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


@pytest.mark.parametrize(
    ("device", "shape", "reason"),
    [
        ("demanding:1", (2, 16), None),
        ("demanding:1", (2, 3), "the layouts differ"),
        ("demanding:0", (2, 16), "no buffer kind in common"),
    ],
)
def test_a_split_copies_exactly_the_planned_bytes(device, shape, reason, load_demanding):
    data = softmax_add_softmax(shape)
    model = load_demanding(data, device=device)
    assert [partition.vendor for partition in model.plan.partitions] == ["cpu", "demanding", "cpu"]
    size = 4 * shape[0] * shape[1]
    planned = [(size, 0, 1, reason), (size, 1, 2, reason)] if reason else []
    assert [(c.bytes, c.source, c.destination, c.reason) for c in model.memory.copies] == planned
    for seed in range(3):
        inputs = random_inputs(model, seed)
        assert model.run(*inputs)[0].tolist() == splice.load(data, ["cpu"]).run(*inputs)[0].tolist()
    assert model.memory.copied_bytes == 3 * size * len(planned)


def test_the_copies_of_frames_in_flight_are_counted(load_demanding):
    model = load_demanding(doublings(1, A.shape))
    for future in [model.run_async(A) for _ in range(5)]:
        future.result()
    model.run(A)
    assert model.memory.copied_bytes == 6 * 2 * A.nbytes


@pytest.mark.parametrize(("offset", "copied"), [(256, 0), (64, A.nbytes)])
def test_only_memory_that_misses_the_alignment_is_copied(offset, copied, load_demanding):
    block = np.zeros(1024, np.uint8)
    start = -block.ctypes.data % 256 + offset
    array = block[start : start + A.nbytes].view(A.dtype).reshape(A.shape)
    array[...] = A
    bound = load_demanding(doublings(1, A.shape), device="demanding:1").bind(array)
    bound.run()
    assert bound.outputs[0].tolist() == (2 * A).tolist()
    assert bound.memory.copied_bytes == copied
    assert [c.reason for c in bound.memory.copies] == ["the buffer is not aligned enough"][:copied]


@pytest.mark.parametrize(
    ("device", "settings", "registered", "copied"),
    [
        ("cpu", {}, set(), 0),
        ("demanding:1", {}, {HOST_KIND}, 0),
        ("demanding:1", {"descriptors": 1}, {SHARED_MEMORY_KIND}, 0),
        ("demanding:0", {}, {0x10007}, 2 * A.nbytes),
    ],
)
def test_the_application_hands_in_descriptors(
    device, settings, registered, copied, memfd, load_demanding, vendor_log
):
    model = load_demanding(doublings(1, A.shape), settings, device)
    vendor_log.clear()
    own = os.dup(memfd)
    bound = model.bind(DescriptorBuffer(own, 4096 + 256), DescriptorBuffer(own, 512))
    os.close(own)
    assert {int(m.split()[1]) for m in vendor_log.messages if " " in m} == registered
    for scale in (1, 3):
        os.pwrite(memfd, (scale * A).tobytes(), 4096 + 256)
        bound.run()
        assert stored(memfd, 512) == (2 * scale * A).tolist()
    assert bound.memory.copied_bytes == 2 * copied
    (output,) = bound.outputs
    bound.close()
    del bound, model
    gc.collect()
    assert output.tolist() == (6 * A).tolist()


def test_a_misaligned_descriptor_is_copied_and_reported(memfd, load_demanding):
    model = load_demanding(doublings(1, A.shape), {"descriptors": 1}, "demanding:1")
    os.pwrite(memfd, A.tobytes(), 4)
    bound = model.bind({"a": DescriptorBuffer(memfd, 4)})
    bound.run()
    assert bound.outputs[0].tolist() == (2 * A).tolist()
    assert bound.memory.copies == (Copy("a", 128, None, 0, "the buffer is not aligned enough"),)


def test_bad_descriptors_are_refused(memfd):
    model = splice.load(doublings(1, A.shape))
    with Path(f"/proc/self/fd/{memfd}").open("rb") as read_only:
        model.bind(DescriptorBuffer(read_only.fileno())).run()
        for inputs, outputs, words in (
            (DescriptorBuffer(memfd, 3 * 4096 - 4), (), "holds 12288 bytes, and the buffer ends"),
            (DescriptorBuffer(memfd, size=8), (), "takes 128 bytes, and its buffer has 8"),
            (DescriptorBuffer(memfd, dma_buf=True), (), "input 'a': .* is not a dma-buf"),
            (DescriptorBuffer(2**20), (), "cannot duplicate the descriptor"),
            (DescriptorBuffer(memfd, -1), (), "out of range"),
            ((), DescriptorBuffer(read_only.fileno()), "cannot map the descriptor: Permission"),
            (DescriptorBuffer(read_only.fileno()), DescriptorBuffer(memfd, 64), "overlaps"),
        ):
            with pytest.raises(splice.InputError, match=words):
                model.bind(inputs, outputs)


def test_shared_memory_is_created_with_a_descriptor(environment):
    device = environment.find_library("cpu").initialize().create_device_context()
    buffer = device.create_buffer(Requirements(A.nbytes, kinds=(SHARED_MEMORY_KIND, HOST_KIND)))
    buffer.write(A)
    assert (buffer.kind, stored(buffer.handle, 0)) == (SHARED_MEMORY_KIND, A.tolist())
    with pytest.raises(PermissionError):
        os.ftruncate(buffer.handle, 0)


def test_a_vendor_imports_its_own_kind(environment):
    instance = environment.find_library("demanding").initialize()
    device, (kind,) = instance.create_device_context(0), instance.get_capabilities(0).buffer_kinds
    on_device = A.copy()
    buffer = Buffer.adopt(
        environment, kind, on_device.ctypes.data, 64, offset=64, device=device, owner=on_device
    )
    assert buffer.read(A.dtype, (16,)).tolist() == A[1].tolist()
    with buffer.lock(Access.WRITE) as view:
        view[:] = 0
        assert on_device[1].all()
    assert not on_device[1].any()
    with pytest.raises(splice.VendorError, match="cannot import a buffer of kind 0x10007"):
        Buffer.adopt(environment, kind, on_device.ctypes.data, 64)
    with pytest.raises(splice.VendorError, match="the vault has no address 0"):
        Buffer.adopt(environment, kind, 0, 64, device=device)


def test_dlpack_producers_are_run_on_and_bound_in_place():
    model, source, result = splice.load(doublings(1, A.shape)), A.copy(), np.zeros_like(A)
    assert model.run(Producer(A))[0].tolist() == (2 * A).tolist()
    bound = model.bind(Producer(source), [Producer(result)])
    source += 1
    bound.run()
    assert (result.tolist(), bound.memory.copied_bytes) == ((2 * A + 2).tolist(), 0)
    assert np.shares_memory(np.from_dlpack(bound.outputs[0]), result)
    with pytest.raises(splice.InputError, match="must be float32"):
        model.run(Producer(A.astype(np.int32)))
    with pytest.raises(splice.InputError, match="input 'a' cannot be shared through DLPack"):
        model.run(Producer(A.astype(">f4")))
