"""Language models against LiteRT, and caches that stay on the device."""

import ctypes

import numpy as np
import pytest

import splice
from splice.native._ffi import ffi, lib
from splice.native.handle import Handle, aligned_bytes, call, create, struct
from tests.mali.opencl import VENDOR, load
from tests.support import native
from tests.support.language import OnLiteRt, OnSplice, prefill_of
from tests.support.needs import need_shared
from tests.support.signatures import WEIGHTS, WIDTH, dense, signed, tiny_language_model
from tests.support.stored import sketch

pytestmark = pytest.mark.usefixtures("device")


def generate(side):
    key, count = prefill_of(side)
    side.prepare(key, range(3, 3 + count), 0)()
    for position in range(count, count + 3):
        side.prepare("decode", [2 * position], position)()
        yield side.output("decode", "logits").copy()


def metric(bound, name):
    return sum(
        each.value for partition in bound.metrics() for each in partition if each.name == name
    )


@pytest.mark.parametrize("name", ["tinygen_f32", "tinygen_dyn8", "tinygen_dyn4b32", "tinyhf_dyn8"])
def test_a_language_model_runs_whole_and_copies_no_cache(name):
    path = need_shared(f"llm/{name}.tflite")
    ours = OnSplice(path, [VENDOR], strict=True)
    # LiteRT rounds the inputs of dynamic-range layers to 8 bits, and `reference` does not.
    peer = OnLiteRt(path) if name.endswith("f32") else OnSplice(path, ["reference"])
    for actual, expected in zip(generate(ours), generate(peer), strict=True):
        np.testing.assert_allclose(actual, expected, atol=1e-4)
    for bound in ours.bound.values():
        ports = *bound.inputs, *bound.outputs
        assert metric(bound, "staged") <= sum(p.nbytes for p in ports if isinstance(p, np.ndarray))
        assert sum(isinstance(port, splice.DeviceArray) for port in ports) == 8
        assert bound.memory.copies == ()
        assert bound.memory.vendor_bytes < 1.25 * path.stat().st_size


def cached_model():
    """Writes a row of a cache, and sums the cache."""

    def body(g, cache, row, start):
        updated = g.operator("DYNAMIC_UPDATE_SLICE", [cache, row, start])
        return [updated, g.operator("SUM", [updated, g.constant(np.int32([0, 1]))])]

    graph = sketch([((4, 8), np.float32), ((1, 8), np.float32), ((2,), np.int32)], body)
    return signed(main=(graph, "cache row start", "cache total"))


def step(bound, position, value):
    bound.inputs["row"][...], bound.inputs["start"][...] = value, (position, 0)
    bound.run()
    return bound.outputs[1].item()


def test_a_cache_stays_on_the_device():
    with load(cached_model()) as model:
        cache = model.create_cache()
        [array] = cache.values()
        bound = model.bind(cache, cache)
        assert [step(bound, 0, 1), step(bound, 2, 3), step(bound, 9, 5)] == [8, 32, 72]
        assert (metric(bound, "launches"), metric(bound, "staged")) == (2, 8 * 4 + 2 * 4 + 4)
        assert np.asarray(array)[:, 0].tolist() == array[:, 7].tolist() == [1, 0, 3, 5]
        array[2:] = 0
        bound.close()
        assert step(model.bind(cache, cache), 1, 2) == 24
    assert array[1, 1] == 2


@pytest.mark.parametrize("vendor", [VENDOR, "cpu"])
def test_another_model_copies_a_devices_cache_and_is_right(vendor):
    cache = load(cached_model()).create_cache()
    bound = splice.load(cached_model(), [vendor]).bind(cache, cache)
    assert [step(bound, 0, 1), step(bound, 2, 3)] == [8, 32]
    assert bound.memory.copies


def test_a_cache_in_host_memory_is_staged_once_each_way():
    cache = {"cache": aligned_bytes(4 * 8 * 4, 64).view(np.float32).reshape(4, 8)}
    bound = load(cached_model()).bind(cache, cache)
    assert [step(bound, 0, 1), step(bound, 2, 3)] == [8, 32]
    assert cache["cache"][:, 0].tolist() == [1, 0, 3, 0]
    assert (metric(bound, "launches"), bound.memory.copies) == (2, ())


def test_a_cache_of_another_shape_is_refused():
    model = load(cached_model())
    with pytest.raises(splice.InputError, match=r"must be float32 \(1, 8\), and is .* \(4, 8\)"):
        model.bind({"row": model.create_cache()["cache"]})


def test_shapes_share_their_weights_until_the_last_is_unloaded(arm_library):
    uploaded = ctypes.c_size_t.in_dll(ctypes.CDLL(arm_library), "constant_bytes")
    options = {VENDOR: {"library": arm_library}}
    for _ in range(2):
        before = uploaded.value
        with splice.load(dense(), [VENDOR], options=options, max_plans=1) as model:
            for rows in (1, 9, 4, 9):
                x = np.ones((rows, WIDTH), np.float32)
                np.testing.assert_allclose(model.run(x)[0], x @ WEIGHTS.T, atol=1e-4)
        assert WEIGHTS.nbytes < uploaded.value - before < 1.5 * WEIGHTS.nbytes


def test_the_c_example_prefills_and_decodes(host_build, tmp_path):
    load(tiny_language_model()).save(tmp_path / "m.splice")
    tokens, program = [3, 1, 4, 1, 5, 2], host_build.directory / "tests/deploy/generate"
    said = native.run(program, tmp_path / "m.splice", "prefill", 5, *tokens)
    for _ in range(5):
        tokens.append(sum(tokens) % 7)
    assert said.split() == [str(token) for token in tokens[6:]]


@pytest.mark.parametrize("on_device", [False, True])
def test_a_cache_has_no_address_in_c_only_if_that_was_asked_for(host_build, tmp_path, on_device):
    load(cached_model()).save(tmp_path / "m.splice")
    path, folder = (
        ffi.new("char[]", bytes(p))
        for p in (tmp_path / "m.splice", host_build.directory / "vendors" / VENDOR)
    )
    folders = ffi.new("char *[]", [folder, ffi.NULL])
    flags = lib.SPLICE_UPDATE_IN_PLACE | (lib.SPLICE_CACHE_ON_DEVICE if on_device else 0)
    options = struct("SpliceModelOptions", must_understand=flags, path=path, library_dirs=folders)
    with Handle(create(lib.SpliceModelOpen, "SpliceModel", options), lib.SpliceModelClose) as model:
        call(lib.SpliceModelLoad, model.pointer, ffi.NULL, 0)
        call(lib.SpliceModelReset, model.pointer)
        addresses = [lib.SpliceModelGetInput(model.pointer, i, ffi.NULL) for i in range(3)]
        assert list(map(bool, addresses)) == [not on_device, True, True]
