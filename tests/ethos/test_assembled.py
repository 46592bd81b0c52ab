"""Streams that Vela does not write: its unused modes, and mistakes."""

import math
import struct
from fractions import Fraction

import numpy as np
import pytest

import splice
from tests.ethos import assembler
from tests.ethos.assembler import OUTPUT, SCRATCH_SIZE, command, settings
from tests.ethos.npu import load

SOURCE = np.random.default_rng(0).integers(-128, 128, (6, 5, 4), np.int8)
AVERAGE, STOP = ("POOL", 1), ("STOP", 0xFFFF)


def run(operation, source=SOURCE, dtype=np.int8, constants=bytes(16), **changes):
    commands = settings(source, dtype, **changes) + command(*operation) + command(*STOP)
    with load(assembler.model(commands, source, dtype, constants)) as model:
        return model.run(source)[0]


def rounded(value, multiplier, shift, mode):
    exact = Fraction(int(value) * multiplier, 2**shift)
    if mode == "truncate":
        return math.trunc(exact)
    if mode == "natural" or shift <= 31:
        return math.floor(exact + Fraction(1, 2))
    first = Fraction(rounded(value, multiplier, 31, "natural"), 2 ** (shift - 31))
    return int(math.copysign(math.floor(abs(first) + Fraction(1, 2)), first))


@pytest.mark.parametrize(("number", "mode"), list(enumerate(["double", "truncate", "natural"])))
@pytest.mark.parametrize(
    ("multiplier", "shift"), [(3, 1), (2**30, 33), (0xFEDCBA98, 20), (0xC0000001, 45)]
)
def test_rounding_modes(number, mode, multiplier, shift):
    generator = np.random.default_rng(shift)
    source = (
        generator.integers(-(2**31), 2**31, (30, 16, 1)) >> generator.integers(0, 30, (30, 16, 1))
    ).astype(np.int32)
    result = run(
        ("POOL", 2),
        source,
        np.int32,
        OFM_SCALE=shift << 32 | multiplier,
        OFM_PRECISION=0x105 | number << 14,
    )
    expected = [
        min(max(rounded(x, multiplier, shift, mode), -(2**31)), 2**31 - 1) for x in source.flat
    ]
    assert result.ravel().tolist() == expected


def test_four_tiles():
    """Each side is a ring of rows, and the two wrap at different places."""

    def at(y, x):
        return (y * 5 + x) * 4

    tiles = {"IFM_WIDTH0_M1": 1, "IFM_HEIGHT0_M1": 3, "IFM_HEIGHT1_M1": 0}
    bases = {"IFM_BASE0": at(2, 3), "IFM_BASE1": at(5, 0), "IFM_BASE2": at(0, 3), "IFM_BASE3": 0}
    left, right = np.roll(SOURCE[:, 3:], -2, 0), np.roll(SOURCE[:, :3], 1, 0)
    assert np.array_equal(run(AVERAGE, **tiles, **bases), np.concatenate([left, right], 1))


def test_negative_strides():
    backwards = {"OFM_BASE0": OUTPUT + SOURCE.size - 4, "OFM_STRIDE_X": -4, "OFM_STRIDE_Y": -20}
    assert np.array_equal(run(AVERAGE, **backwards), SOURCE[::-1, ::-1])


def test_pooling_with_a_scale_for_each_channel():
    records = b"".join(struct.pack("<ibIB", -c, -1 if c else 0, c + 1, 0) for c in range(4))
    result = run(AVERAGE, dtype=np.int16, constants=records, OFM_PRECISION=3, SCALE_LENGTH=40)
    assert np.array_equal(result, (SOURCE - np.arange(4)) * np.arange(1, 5))


@pytest.mark.parametrize(
    ("operation", "changes", "words"),
    [
        (
            AVERAGE,
            {"OFM_BASE0": SCRATCH_SIZE - 119},
            r"output, bytes 3977 to 4097, lies outside region 1 \(scratch\), which has 4096",
        ),
        (AVERAGE, {"IFM_STRIDE_Y": -20}, "input, bytes -100 to 20, lies outside region 1"),
        (AVERAGE, {"IFM_REGION": 5}, "outside region 5"),
        (AVERAGE, {"IFM_HEIGHT0_M1": 2, "IFM_BASE2": 1 << 33}, "lies outside region 1"),
        (
            AVERAGE,
            {"OFM_HEIGHT_M1": 9999, "OFM_HEIGHT0_M1": 9999, "OFM_STRIDE_Y": 0, "IFM_STRIDE_Y": 0},
            "larger than its whole region",
        ),
        (("DMA_START",), {"DMA0_LEN": 32, "DMA0_DST_REGION": 1}, "source.*outside region 0"),
        (("DMA_START",), {"DMA0_LEN": 16}, "region 0, which is read-only"),
        (("CONV",), {"OFM_PRECISION": 1}, "fewer scales than output channels"),
        (("CONV",), {"OFM_PRECISION": 1, "WEIGHT_LENGTH": 17}, "weight stream.*outside region 0"),
        (
            ("CONV",),
            {"OFM_PRECISION": 1, "WEIGHT_REGION": 1, "WEIGHT_LENGTH": 16},
            "no DMA has put constants where its weight stream is",
        ),
        (AVERAGE, {"ACTIVATION": 16}, "no DMA has put constants where its look-up table is"),
        (AVERAGE, {"ACTIVATION": 3}, "tanh or sigmoid is not simulated"),
        (AVERAGE, {"ACC_FORMAT": 2}, "floating-point accumulator is not simulated"),
        (AVERAGE, {"IFM_UPSCALE": 3}, "upscaling mode 3 is not simulated"),
        (AVERAGE, {"OFM_PRECISION": 0xC101}, "rounding mode 3 is not simulated"),
        (("POOL", 5), {}, "pooling mode 5 is not simulated"),
        (("ELEMENTWISE", 12), {}, "elementwise mode 12 is not simulated"),
        (("DMA_START",), {"DMA0_DST_REGION": 0x201}, "three dimensions is not simulated"),
        (STOP, {}, "more commands follow it"),
    ],
)
def test_a_wrong_operation_is_refused_with_its_cause_and_offset(operation, changes, words):
    offset = len(settings(SOURCE, np.int8, **changes))
    with pytest.raises(splice.Error, match=f"offset 0x{offset:04x}: .*{words}"):
        run(operation, **changes)


def test_the_last_byte_of_a_region_may_be_used():
    commands = settings(SOURCE, np.int8, OFM_BASE0=SCRATCH_SIZE - 120) + command(*AVERAGE)
    for each in (("IFM_BASE0", SCRATCH_SIZE - 120), ("OFM_BASE0", OUTPUT), AVERAGE, STOP):
        commands += command(*each)
    model = load(assembler.model(commands, SOURCE, np.int8))
    assert np.array_equal(model.run(SOURCE)[0], SOURCE)


@pytest.mark.parametrize(
    ("tail", "words"),
    [
        (b"\x04\0\0\0", "0x0004: unknown command 0x0004"),
        (b"\x02\x80\0\0", "0x0004: unknown command 0x8002"),
        (b"", "0x0004: the command stream is truncated"),
        (b"\0\x40\0\0", "0x0004: the command stream is truncated"),
    ],
)
def test_a_wrong_command_is_refused(tail, words):
    with pytest.raises(splice.Error, match=words):
        load(assembler.model(command("IRQ") + tail, SOURCE, np.int8))
