"""Whole public models, against tflite-micro."""

import functools

import pytest

import splice
from splice.ethos.bytecode import payloads
from splice.planning.decoding import bytecode_in
from tests.ethos.npu import (
    CONFIGS,
    GOALS,
    VENDOR,
    assert_gives,
    before_softmax,
    compiled,
    listing_of,
    load,
)
from tests.mali.opencl import need_opencl
from tests.support import oracles
from tests.support.models import demo_model, random_inputs, with_logits
from tests.support.needs import need_model

SMALL = [f"mlperf_{name}_int8" for name in ("ad", "kws", "resnet8", "vww")]
SMALL += ["person_detect_int8", "micro_speech_int8"]
LARGE = [
    "mobilenet_v2_100_224_int8",
    "ds_cnn_kws_int16x8",
    "yolo_fastest_face_320_int8",
    "ssd_mobilenet_v3_int8",
]


@functools.cache
def answered(data):
    inputs = random_inputs(splice.load(data))
    return inputs, oracles.Micro(data, 256 << 20).run(*inputs)


@pytest.mark.parametrize("config", CONFIGS)
@pytest.mark.parametrize("name", SMALL)
@pytest.mark.slow
def test_small_models_and_their_logits_on_every_configuration(name, config):
    whole = need_model(name).read_bytes()
    for data in (whole,) if name == "mlperf_ad_int8" else (whole, before_softmax(whole)):
        for goal in GOALS:
            model = load(compiled(data, config=config, optimise=goal), config=config)
            assert_gives(model, *answered(data), goal)


def test_optimising_for_size_uses_tiles():
    data = need_model("person_detect_int8").read_bytes()
    assert "tile 2" in listing_of(compiled(data, optimise="Size"))


@pytest.mark.parametrize("name", ["mlperf_kws_int8", *LARGE])
@pytest.mark.slow
def test_models_run_wholly_on_the_simulator(name):
    data = with_logits(need_model(name).read_bytes())
    model = load(data, config="ethos-u55-128", sram="2M")
    assert [len(payloads(each)) for each in bytecode_in(model.plan.data, model.plan.constants)] == [
        1
    ]
    inexact = [each.kind for each in model.plan.placements if not each.exact]
    assert inexact == (["SOFTMAX"] if "int16" in name else [])
    assert_gives(model, *answered(data))


def test_a_model_is_split_across_three_vendors():
    need_opencl()
    data, vendors = demo_model(), [VENDOR, "mali_opencl", "cpu"]
    pin = {index: vendors[index // 7 % 3] for index in range(40)}
    model, oracle = splice.load(data, pin=pin), splice.load(data, ["reference"])
    assert [partition.vendor for partition in model.plan.partitions] == 2 * vendors
    inputs = random_inputs(model)
    assert_gives(model, inputs, oracle.run(*inputs))


@pytest.mark.slow
def test_what_vela_declines_falls_to_the_next_vendors():
    need_opencl()
    path, vendors = need_model("movenet_lightning_int8"), [VENDOR, "mali_opencl", "cpu"]
    model, oracle = splice.load(path, vendors), splice.load(path, ["reference"])
    assert {VENDOR, "mali_opencl"} <= {partition.vendor for partition in model.plan.partitions}
    inputs = random_inputs(model)
    assert_gives(model, inputs, oracle.run(*inputs))
