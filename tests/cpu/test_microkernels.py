"""Every microkernel against `reference`, on each instruction set, between guard pages."""

import functools
import itertools
import re

import numpy as np
import pytest

import splice
from splice.conformance.numbers.cases import kernels
from splice.ir.graph import Quantization
from tests.cpu import elementwise_sweeps, row_sweeps, sweeps
from tests.cpu.targets import ARM, TARGETS
from tests.support import native, oracles
from tests.support.cases import Case
from tests.support.instruction_sets import BY_NAME

SWEEPS = [*sweeps.SWEEPS, *elementwise_sweeps.SWEEPS, *row_sweeps.SWEEPS]


@functools.cache
def prepared(sweep, dtype):
    case = sweeps.Sweep(0)
    data = case.model(list(sweep(case, dtype)))
    plan = splice.load(data, ["cpu"], strict=True, threads=1).plan
    return (plan, case.values), splice.load(data, ["reference"]).run(*case.values)


def check_sweeps(target, chosen, folder, **options):
    jobs, expectations = zip(*(prepared(*each) for each in chosen), strict=True)
    results, ran = target.run(jobs, folder, **options)
    for (sweep, dtype), outputs, expected in zip(chosen, results, expectations, strict=True):
        for index, (ours, theirs) in enumerate(zip(outputs, expected, strict=True)):
            what = f"{sweep.__name__} {dtype} {index}"
            if hasattr(sweep, "is_rounded") and theirs.dtype.kind in "fc":
                oracles.assert_close(ours, theirs, 1, what=what)
            else:
                np.testing.assert_array_equal(ours, theirs, what, strict=True)
    return ran


def listed_kernels():
    """The names in the families that are lists of kernels, from their object files."""
    folder = native.build("host").directory / "vendors/cpu/libfamilies_portable.a.p"
    families = [
        *folder.glob("*_elementwise.c.o"),
        *folder.glob("*_reduce.c.o"),
        *folder.glob("*_rows.c.o"),
    ]
    assert len(families) == 5
    return re.findall(r" t (\w+)(?<!_along)_portable$", native.run("nm", *families), re.M)


def every_kernel(name):
    isa = BY_NAME[name]
    both = [f"{t}_{op}" for t in ("f32", "q8") for op in ("gemm", "depthwise", "bilinear")]
    others = "f32_gemv f32_winograd f32_lstm f32_rnn q16_lstm f32_dot_rows q16_dot_rows f64_fft"
    families = [*listed_kernels(), *both, *others.split(), "qd8_w8", "qd8_w4"]
    kernels = {family: f"{family}_{isa.base}" for family in families}
    kernels |= {family: f"{family}_{isa.narrow}" for family in ("q16_gemm", "q16_depthwise")}
    return {
        re.sub(r"^qd8_w\d", rf"\g<0>_{form}", kernel)
        for kernel in (kernels | isa.kernels).values()
        for form in ("gemm", "gemv")
    }


@pytest.mark.parametrize("target", TARGETS, ids=str)
@pytest.mark.slow
def test_every_remainder(target, tmp_path):
    for side in ("start", "end"):
        ran = check_sweeps(target, SWEEPS, tmp_path, side=side, threads=1)
        assert every_kernel(target.isa) - ran == set()
        assert "scalar" not in ran


def test_half_precision_on_every_remainder(tmp_path):
    ran = check_sweeps(ARM[1], [(sweeps.gemm, "float32")], tmp_path, fp16="true")
    assert ran == {"f16_gemm_neon_fp16"}


@pytest.mark.parametrize("largest_weight", [1, 1e6])
def test_half_precision_is_close_and_spares_large_weights(largest_weight, tmp_path):
    case = Case(0)
    weights = case.array((24, 1000), "float32", -largest_weight, largest_weight)
    operands = [case.operand((7, 1000), "float32"), case.constant(weights)]
    plan = splice.load(case.model(case.operator("FULLY_CONNECTED", operands)), ["cpu"]).plan
    ([result],), ran = ARM[1].run([(plan, case.values)], tmp_path, fp16="true")
    assert ran == {"f16_gemm_neon_fp16" if largest_weight == 1 else "f32_gemm_neon"}
    # Two conversions, and up to 32 roundings in a run, each of half a unit in 11 bits.
    (x,) = case.values
    assert (np.abs(result - x @ weights.T) <= 34 * 2.0**-11 * (abs(x) @ abs(weights.T))).all()
    assert np.abs(result - x @ weights.T).max() < np.abs(result).max() / 200


@functools.cache
def random_cases():
    drawn = []
    for seed in range(4):
        for make, dtype, _ in kernels.FORMS:
            case = Case(f"{seed} {make.__name__} {dtype}")
            data = case.model(make(case, dtype))
            plan = splice.load(data, ["cpu"], strict=True, threads=1).plan
            expected = splice.load(data, ["reference"]).run(*case.values)
            drawn.append((plan, case, expected, (make.__name__, dtype, seed)))
    return drawn


@pytest.mark.parametrize("target", [t for t in TARGETS if t.build != "host"], ids=str)
def test_random_windows_and_extreme_scales(target, tmp_path):
    jobs = [(plan, case.values) for plan, case, _, _ in random_cases()]
    results, _ = target.run(jobs, tmp_path, threads=3)
    for outputs, (_, case, expected, what) in zip(results, random_cases(), strict=True):
        case.assert_matches(outputs, expected, what)


@pytest.mark.parametrize("target", TARGETS, ids=str)
def test_curves_keep_their_precision_everywhere(target, tmp_path):
    """Each result is held to its own size, and not to the tensor's largest."""
    sizes = np.concatenate([np.geomspace(1e-30, 1e30, 500), np.linspace(0, 100, 3001)])
    x = np.concatenate([sizes, -sizes, [np.inf, np.nan]]).astype(np.float32)
    case = Case(0)
    source = case.feed(x)
    outputs = [case.operator(kind, [source]) for kind in ("LOGISTIC", "TANH")]
    outputs.append(case.operator("MUL", [source, outputs[0]]))
    outputs += [case.operator(kind, [source]) for kind in ("EXP", "ELU")]
    outputs.append(case.operator("QUANTIZE", [source], "int8", case.quantization("int8")))
    data = case.model(outputs)
    (results,), _ = target.run([(splice.load(data, ["cpu"]).plan, [x])], tmp_path)
    *curves, quantized = splice.load(data, ["reference"]).run(x)
    for ours, theirs in zip(results, curves, strict=False):
        oracles.assert_close(ours, theirs, 1, np.nan_to_num(np.abs(theirs)))
    oracles.assert_identical(results[-1], quantized)


@pytest.mark.parametrize("target", TARGETS, ids=str)
def test_gelu_is_held_to_the_size_of_each_input(target, tmp_path):
    sizes = np.concatenate([np.geomspace(1e-30, 1e30, 500), np.linspace(0, 12, 5001), [np.inf]])
    x = np.concatenate([sizes, -sizes, [np.nan]]).astype(np.float32)
    case = Case(0)
    source = case.feed(x)
    data = case.model([case.operator("GELU", [source], approximate=flag) for flag in (0, 1)])
    (results,), _ = target.run([(splice.load(data, ["cpu"]).plan, [x])], tmp_path)
    for ours, theirs in zip(results, splice.load(data, ["reference"]).run(x), strict=True):
        oracles.assert_close(ours, theirs, 1, np.nan_to_num(np.abs(x)))


@pytest.mark.parametrize("target", TARGETS, ids=str)
def test_functions_hold_for_any_argument(target, tmp_path):
    """Vector formulas cover the ordinary arguments, and the C library the rest."""
    special = [0, 1, 0.5, 2.5, 2**23 + 1, np.pi, 1e5 * np.pi, np.inf, np.nan]
    sizes = np.concatenate([np.geomspace(1e-30, 1e30, 700), np.linspace(0.01, 50, 700), special])
    x = np.concatenate([sizes, -sizes]).astype(np.float32)
    y = np.resize(np.float32([0.5, 2, -3, 1.7, 0, -0.3, 9, np.inf, np.nan, 1, -1]), x.shape)
    case = Case(0)
    operands = [case.feed(x), case.feed(y)]
    exact = {"FLOOR": np.floor(x), "CEIL": np.ceil(x), "ROUND": np.rint(x)}
    wide = x.astype(np.float64)
    with np.errstate(all="ignore"):
        unary = {"LOG": np.log(wide), "SIN": np.sin(wide), "COS": np.cos(wide)}
        binary = {"POW": wide**y, "ATAN2": np.arctan2(wide, y)}
        close = {kind: values.astype(np.float32) for kind, values in (unary | binary).items()}
    outputs = [case.operator(kind, operands[: 1 + (kind in binary)]) for kind in exact | close]
    (results,), _ = target.run([(splice.load(case.model(outputs), ["cpu"]).plan, [x, y])], tmp_path)
    for ours, (kind, theirs) in zip(results, (exact | close).items(), strict=True):
        if kind in exact:
            np.testing.assert_array_equal(ours, theirs, kind)
        else:
            oracles.assert_close(ours, theirs, 1, np.nan_to_num(np.abs(theirs)), kind)


@pytest.mark.parametrize("target", TARGETS, ids=str)
def test_estimates_are_exact_for_every_input(target, tmp_path):
    """Quantised sums and QUANTIZE estimate their results, and recompute any that is near a tie."""
    case = Case(0)
    outputs = []
    for dtype, kind, _ in itertools.product(("int8", "uint8"), ("ADD", "SUB"), range(4)):
        pairs = np.indices((256, 256)).astype(dtype)
        scales = [case.choice(0.125, 0.25, case.scale(0.01, 0.3)) for _ in range(3)]
        steps = [Quantization.of(scale, case.integer(0, 127)) for scale in scales]
        operands = [case.feed(*each) for each in zip(pairs, steps, strict=False)]
        outputs.append(case.operator(kind, operands, dtype, steps[2]))
        ties = np.float32(np.arange(-300, 300) + 0.5) * steps[0].scales[0]
        near = np.stack([ties, np.nextafter(ties, np.inf), np.nextafter(ties, -np.inf)])
        outputs.append(case.operator("QUANTIZE", [case.feed(near)], dtype, steps[0]))
    data = case.model(outputs)
    (results,), _ = target.run([(splice.load(data, ["cpu"]).plan, case.values)], tmp_path)
    for ours, theirs in zip(
        results, splice.load(data, ["reference"]).run(*case.values), strict=True
    ):
        oracles.assert_identical(ours, theirs)
