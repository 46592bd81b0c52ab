"""The compiler's verdicts, options and cache, and the commands that show them."""

import subprocess
from dataclasses import astuple

import numpy as np
import pytest

import splice
from splice.conformance.numbers.cases.families import FAMILIES
from splice.ethos.bytecode import payloads
from splice.ethos.compiler import VelaCompiler
from splice.ethos.settings import read_settings
from splice.importers.tflite.reader import read_tflite
from splice.ir.graph import Quantization
from splice.planning.decoding import bytecode_in
from tests.ethos.npu import (
    CONFIGS,
    GOALS,
    VENDOR,
    assert_gives,
    commands_of,
    compiled,
    load,
    small_network,
    weighted,
    with_tensor,
)
from tests.ethos.test_operations import OTHERS
from tests.support.cases import Case, run_on


def metrics_of(data, inputs, **options):
    with load(data, **options) as model:
        model.run(*inputs)
        return {metric.name: metric.value for metric in model.metrics()[0]}


def test_velas_reasons_reach_inspect(cli, saved):
    case = Case(0)
    x = case.operand((1, 4, 4, 2), "int8")
    outputs = [case.operator("RELU", [x]), case.operator("DEQUANTIZE", [x], "float32")]
    outputs.append(case.operator("ADD", outputs[1:] * 2, fused_activation_function=1))
    report = cli("inspect", saved(case.model(outputs)), "--vendors", VENDOR, "--json").json
    taken, unknown, real = report["operators"]
    assert (taken["vendor"], taken["exact"]) == (VENDOR, True)
    assert f"{VENDOR} declined: Vela: Unsupported opType" in unknown["reason"]
    assert "Vela: Operation has tensor with unsupported DataType Float32. " in real["reason"]


def test_what_vela_gets_wrong_or_fails_on_is_declined():
    case = Case(0)
    x, wide = case.operand((4, 5), "int8"), case.operand((4, 5), "int16")
    outputs = [
        case.operator("MIRROR_PAD", [x, case.ints([[1, 1], [2, 0]])]),
        case.operator("TANH", [wide], None, Quantization.of(2**-15)),
        case.operator("LOGICAL_NOT", [case.operand((3,), "bool")]),
        case.operator("RELU", [x]),
    ]
    data = case.model(outputs)
    model = load(data, strict=False)
    reasons = [placement.reason for placement in model.plan.placements]
    assert "Vela takes it, but in a trial" in reasons[0]
    assert "tanh or sigmoid is not simulated" in reasons[1]
    assert "Vela failed: " in reasons[2]
    assert reasons[3] == "first choice"
    assert_gives(model, case.values, run_on("reference", data, case.values))


@pytest.mark.parametrize(
    ("form", "exact"), [("fully_connected_edges-int8", True), ("rounding_edges-uint8", False)]
)
def test_a_multiplier_formed_in_float32_is_avoided_or_admitted(form, exact):
    [form] = [each for each in FAMILIES["kernels"] if str(each) == form]
    worst = 0
    for case in map(Case, range(3)):
        data = case.model(form.make(case, form.dtype))
        model = load(data)
        assert [placement.exact for placement in model.plan.placements] == [exact]
        ours, theirs = model.run(*case.values)[0], run_on("reference", data, case.values)[0]
        worst = max(worst, np.abs(ours.astype(int) - theirs).max())
    assert worst == (0 if exact else 1)


@pytest.mark.parametrize("name", ["product", "wide softmax"])
def test_int16_operators_that_differ_rarely_are_not_called_exact(name):
    case = Case(0)
    [placement] = load(case.model(OTHERS[name][0](case, "int16"))).plan.placements
    assert not placement.exact


def padded_and_kept(case):
    """Vela fuses the padding into the convolution, and forgets that it is also an output."""
    x = case.operand((1, 3, 3, 2), "int8")
    padded = case.operator("PAD", [x, case.ints([[0, 0], [1, 1], [1, 1], [0, 0]])])
    return [padded, weighted(case, "CONV_2D", padded, (4, 3, 3, 2), padding=1)]


def sliced_with_steps(case):
    """Vela fuses the slice into the next operator, and forgets its steps."""
    bounds = map(case.ints, ([0, 0, 1, 0], [1, 7, 7, 2], [1, 2, 2, 1]))
    x = case.operator("STRIDED_SLICE", [case.operand((1, 7, 7, 2), "int8"), *bounds])
    return weighted(case, "DEPTHWISE_CONV_2D", x, (1, 3, 3, 2), stride_h=2, stride_w=2)


@pytest.mark.parametrize("make", [padded_and_kept, sliced_with_steps])
def test_operators_that_vela_fuses_wrongly_are_compiled_apart(make):
    case = Case(0)
    data = case.model(make(case))
    model = load(data)
    assert [len(payloads(each)) for each in bytecode_in(model.plan.data, model.plan.constants)] == [
        2
    ]
    assert_gives(model, case.values, run_on("reference", data, case.values))


def test_results_are_cached_and_a_damaged_entry_is_made_again(tmp_path, monkeypatch):
    data, inputs, expected = small_network()
    started, run = [], subprocess.run
    monkeypatch.setattr(subprocess, "run", lambda *a, **k: started.append(a) or run(*a, **k))

    def runs_of_vela(**options):
        started.clear()
        assert_gives(load(data, **{"cache": tmp_path, **options}), inputs, expected)
        return len(started)

    assert [runs_of_vela(), runs_of_vela(), runs_of_vela(optimise="Size")] == [2, 0, 1]
    for entry in tmp_path.iterdir():
        entry.write_bytes(entry.read_bytes()[:-1])
    assert [runs_of_vela(), runs_of_vela()] == [2, 0]
    assert runs_of_vela(cache="") == runs_of_vela(cache=entry / "unwritable") == 2


def test_options_choose_the_memory_and_the_goal():
    case = Case(0)
    x = weighted(case, "CONV_2D", case.operand((1, 32, 32, 4), "int8"), (64, 3, 3, 4))
    data = case.model(weighted(case, "CONV_2D", x, (4, 3, 3, 64)))
    fast, small = (metrics_of(data, case.values, optimise=goal) for goal in ("Performance", "size"))
    assert fast["peak_sram"] > 32 * 32 * 64 > 2 * small["peak_sram"]
    assert metrics_of(data, case.values, sram="40K")["peak_sram"] <= 40 << 10
    with pytest.raises(splice.VendorError, match="bytes of SRAM, and the budget is 4096; raise"):
        load(data, sram="4KiB")
    dedicated = metrics_of(data, case.values, config="ethos-u65-256", sram="4K")
    assert dedicated["peak_sram"] <= 4096 < dedicated["scratch_written"]
    assert "fast_scratch_written" not in metrics_of(
        data, case.values, config="ethos-u65-256", memory_mode="Shared_Sram"
    )
    alone = metrics_of(data, case.values, memory_mode="Sram_Only", optimise="Size")
    assert alone["peak_sram"] > small["peak_sram"] + 4000  # The weights are in SRAM too.


def test_metrics_are_counted_and_the_estimate_is_marked(cli, saved):
    case = Case(0)
    x = case.operand((1, 6, 7, 5), "int8")
    name = saved(case.model(weighted(case, "CONV_2D", x, (9, 3, 2, 5), padding=1)))
    arguments = (
        "bench",
        name,
        "--vendors",
        VENDOR,
        "--runs",
        1,
        "--option",
        f"{VENDOR}.optimise=Size",
    )
    metrics = {each["name"]: each for each in cli(*arguments, "--json").json["metrics"]}
    counted = {name: each["value"] for name, each in metrics.items() if not each["is_estimate"]}
    assert counted["macs"] == 4 * 6 * 9 * 3 * 2 * 5
    assert (counted["scratch_read"], counted["scratch_written"]) == (6 * 7 * 5, 4 * 6 * 9)
    assert counted["constants_read"] > 9 * 10
    assert 210 + 216 <= counted["peak_sram"] <= 224 + 224
    assert metrics.keys() - counted.keys() == {"vela_estimated_cycles"}
    measured, estimated = cli(*arguments).out.split("Estimates for the real device")
    assert ("cycles" in measured, "cycles" in estimated) == (False, True)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"config": "ethos-u85-128"}, "config=ethos-u85-128 is not one of: ethos-u55-32, "),
        ({"optimise": "speed"}, "optimise=speed is not one of: Performance, Size"),
        ({"memory_mode": "Flash"}, "is not one of: Shared_Sram, Dedicated_Sram, Sram_Only"),
        ({"optimize": "Size"}, "unknown option 'optimize'; the options are: cache, config, "),
        *(({"sram": size}, "is not a size") for size in ("", "0", "-1", "2G", "1025M", "9" * 30)),
    ],
)
def test_the_device_and_the_compiler_refuse_the_same_options(options, words):
    data = small_network()[0]
    with pytest.raises(splice.VendorError, match=words):
        load(data, **options)
    with pytest.raises(splice.InputError, match=words):
        VelaCompiler().support(read_tflite(data).graphs[0], "", options)


@pytest.mark.parametrize(("key", "choices"), [("config", CONFIGS), ("optimise", GOALS)])
def test_the_tests_cover_every_choice(key, choices):
    with pytest.raises(splice.InputError, match=f"is not one of: {', '.join(choices)}$"):
        read_settings("", {key: "?"})


@pytest.mark.parametrize(
    ("target", "options", "expected"),
    [
        ("", {}, ("ethos-u55-128", 1, "Shared_Sram", "Performance", 2 << 20, None)),
        (
            "ethos-u65-512",
            {"config": "ethos-u55-32", "optimise": "size", "sram": "384kib"},
            ("ethos-u65-512", 2, "Dedicated_Sram", "Size", 384 << 10, None),
        ),
    ],
)
def test_the_compiler_gets_its_settings_from_the_library(target, options, expected):
    assert astuple(read_settings(target, {**options, "cache": ""})) == expected


def test_a_u55_has_no_dedicated_sram():
    with pytest.raises(splice.InputError, match="needs an Ethos-U65"):
        load(small_network()[0], memory_mode="Dedicated_Sram")


def test_disassembling(cli, saved):
    data = small_network()[0]
    option = "--option", f"{VENDOR}.config=ethos-u65-512"
    lines = [
        " ".join(line.split()) for line in cli("disassemble", saved(data), *option).out.splitlines()
    ]
    assert lines[0] == "; operators 0-3, for ethos-u65-512"
    assert any(line.startswith("kernel: 3x3, stride 1x1, padding top 1 bottom 1") for line in lines)
    assert any(line.startswith("core 1 weights: ") for line in lines)
    assert lines[-1].endswith("STOP")

    [stored] = cli("disassemble", saved(compiled(data)), "--json", "--registers").json["streams"]
    assert {"CONV", "ADD", "DEPTHWISE", "IFM_BASE0"} <= {
        each["name"] for each in stored["commands"]
    }
    assert cli("compile", saved(data), "--vendors", VENDOR, "-o", "model.splice").status == 0
    [planned] = cli("disassemble", "model.splice", "--json", "--registers").json["streams"]
    assert planned["commands"] == stored["commands"]


def test_disassembling_stops_at_the_damage(cli, saved):
    data = compiled(small_network()[0])
    at = next(each.offset for each in commands_of(data) if each.name == "DEPTHWISE")
    stream = read_tflite(data).graphs[0].operators[0].inputs[0]
    damaged = with_tensor(data, stream, lambda old: old[: 32 + at] + b"\x04" + old[33 + at :])
    outcome = cli("disassemble", saved(damaged))
    assert (outcome.status, "CONV" in outcome.out) == (2, True)
    assert f"operator 0: the command at offset 0x{at:04x}: unknown command 0x0004" in outcome.err
    cli("disassemble", "missing.tflite").assert_refused("cannot read the file")
    cli("disassemble", saved(b"text")).assert_refused("not a TFLite or ONNX model")
    case = Case(0)
    real = case.model(case.operator("RELU", [case.input((3,))]))
    cli("disassemble", saved(real)).assert_refused("no operator goes to the NPU")
