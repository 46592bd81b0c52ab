"""A caller's arena: its exact size, how it compares with TFLite Micro's, and the heap."""

import re
from dataclasses import astuple

import pytest

import splice
from tests.deploy import runner
from tests.deploy.runner import as_bytes
from tests.support import flow_models, native
from tests.support.branching import two_branches
from tests.support.models import add_softmax_add, demo_model, random_inputs
from tests.support.needs import need_model

# TFLite Micro's activations and whole arena on x86-64, in bytes.
MICRO = {
    "mlperf_kws_int8": (16_000, 24_272),
    "mlperf_resnet8_int8": (49_152, 55_984),
    "mlperf_vww_int8": (73_728, 103_680),
    "person_detect_int8": (55_296, 85_264),
    "mobilenet_v2_100_224_int8": (1_505_280, 1_665_776),
}


@pytest.mark.parametrize("name", MICRO)
def test_the_arena_is_smaller_than_tflite_micros(name):
    arena = splice.load(need_model(name), ["reference"]).measure_arena()
    activations, whole = MICRO[name]
    assert arena.activation_bytes <= activations
    assert arena.size < whole


@pytest.mark.parametrize("vendors", [["reference"], ["cpu"], ["demanding", "cpu"]])
def test_the_reported_size_is_exact(vendors, compiled, test_vendors, monkeypatch):
    monkeypatch.setenv("SPLICE_LIBRARY_PATH", str(test_vendors))
    data = add_softmax_add() if "demanding" in vendors else demo_model()
    path, model = compiled(data, vendors, threads=2)
    size, *parts = astuple(model.measure_arena())
    assert size == sum(parts)
    inputs = random_inputs(model)
    outputs, report = runner.run(path, model, inputs, "--threads", 2, "--arena", size)
    assert (as_bytes(outputs), report["arena_bytes"]) == (as_bytes(model.run(*inputs)), size)
    for smaller in (size - 1, size // 2, 0):
        message = runner.refusal(path, "--threads", 2, "--arena", smaller)
        assert f"the arena has {smaller} bytes, and the plan needs {size}\n" in message


def test_an_arena_larger_than_the_first_trial():
    model = splice.load(add_softmax_add((2000, 1000)), ["reference"])
    assert 32_000_000 <= model.measure_arena().size < 40_100_000


def test_inspect_breaks_the_arena_down(cli, compiled):
    path, model = compiled(demo_model())
    arena = model.measure_arena()
    assert cli("inspect", path, "--json").json["arena"] == vars(arena)
    text = cli("inspect", path).out
    assert re.search(f"Activations +{arena.activation_bytes:,} ", text)
    assert re.search(f"Total +{arena.size:,} ", text)


def assert_no_heap_calls(path, build):
    with_arena, without = native.run(
        build.directory / "tests/deploy/count_heap_calls", path
    ).split()
    assert int(with_arena) == 0
    assert int(without) > 10  # The count can see Splice's calls.


@pytest.mark.parametrize("vendor", ["reference", "cpu"])
@pytest.mark.parametrize("name", [*MICRO, "wakeword_okay_nabu_stateful_int8"])
def test_nothing_touches_the_heap(name, vendor, compiled, host_build):
    assert_no_heap_calls(compiled(need_model(name), [vendor])[0], host_build)


def test_partitions_that_could_overlap_do_not_touch_the_heap(
    compiled, host_build, test_vendors, monkeypatch
):
    monkeypatch.setenv("SPLICE_LIBRARY_PATH", str(test_vendors))
    path, model = compiled(two_branches(), ["demanding", "cpu"], max_partition_ops=1)
    assert len(model.plan.partitions) > 1
    assert_no_heap_calls(path, host_build)


@pytest.mark.parametrize(
    ("make", "vendors"),
    [(add_softmax_add, ["demanding:1", "cpu"]), (flow_models.branch, ["reference"])],
)
def test_memory_may_run_out_anywhere(make, vendors, compiled, test_vendors, monkeypatch):
    build = native.build("sanitized")
    path, _ = compiled(make(), vendors, library_dirs=[test_vendors])
    monkeypatch.setenv("SPLICE_LIBRARY_PATH", ":".join(map(str, build.vendor_dirs)))
    arenas, allocations = native.run(build.directory / "tests/deploy/starve_model", path).split()
    assert int(arenas) > 300
    assert int(allocations) > 50
