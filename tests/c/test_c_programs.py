"""The C tests and the C runtime: natively, under ASan and UBSan, and on emulated Arm processors."""

import pytest

import splice
from splice.conformance.numbers.cases import kernels
from tests.support import flow_models, native, oracles
from tests.support.all_cases import one_of_each
from tests.support.cases import Case
from tests.support.models import add_softmax_add, demo_model, random_inputs, with_logits
from tests.support.needs import need_model

# The build, the emulated processor, and the instruction set that `cpu` must choose there.
ARM = [
    ("aarch64", "cortex-a53", "neon"),
    ("aarch64", "cortex-a76", "neon_dot"),
    ("armv7", "cortex-a15", "neon"),
]
PUBLIC = [
    "mlperf_ad_int8",
    "mlperf_kws_int8",
    "mlperf_resnet8_int8",
    "mlperf_vww_int8",
    "mobilenet_v2_100_224_int8",
    "mobilenet_v2_100_224_uint8",
    "mlperf_resnet8_f32",
    "mlperf_vww_f32",
]
DEEPEST_FLOAT_SUM = 576


@pytest.mark.parametrize("name", ["host", "sanitized", "aarch64", "armv7"])
def test_c_suite(name):
    output = native.run(
        "meson", "test", "--no-rebuild", "--print-errorlogs", "-C", native.build(name).directory
    )
    assert "test_dispatch" in output


def assert_whole_models_match(models, build, cpu, isa, folder):
    plans = [splice.load(data, ["cpu"], strict=True).plan for data in models]
    jobs = [(plan, random_inputs(plan)) for plan in plans]
    results, kernels = native.build(build).run_plans(jobs, folder, cpu)
    for data, (_, inputs), outputs in zip(models, jobs, results, strict=True):
        for actual, expected in zip(
            outputs, splice.load(data, ["reference"]).run(*inputs), strict=True
        ):
            if expected.dtype.kind == "f":
                oracles.assert_close(actual, expected, DEEPEST_FLOAT_SUM)
            else:
                oracles.assert_identical(actual, expected)
    print(f"{cpu} ran {', '.join(sorted(kernels))}")
    vectorised = {
        kernel for kernel in kernels if any(f in kernel for f in ("gemm", "depthwise", "add"))
    }
    assert {f"q8_depthwise_{isa}", f"q8_add_{isa}"} < vectorised
    assert all(kernel.endswith(f"_{isa}") for kernel in vectorised)


@pytest.mark.parametrize(("build", "cpu", "isa"), ARM)
def test_neon_runs_the_demo_model(build, cpu, isa, tmp_path):
    assert_whole_models_match([demo_model()], build, cpu, isa, tmp_path)


@pytest.mark.parametrize(("build", "cpu", "isa"), ARM)
def test_neon_runs_public_models(build, cpu, isa, tmp_path):
    models = [with_logits(need_model(name).read_bytes()) for name in PUBLIC]
    assert_whole_models_match(models, build, cpu, isa, tmp_path)


@pytest.mark.parametrize(("build", "cpu"), [("sanitized", None), *(entry[:2] for entry in ARM)])
def test_cpu_kernels_on_odd_sizes(build, cpu, tmp_path):
    jobs, checks = [], []
    for seed in range(8):
        for make, dtype, _ in kernels.FORMS:
            case = Case(f"{seed} {make.__name__} {dtype}")
            data = case.model(make(case, dtype))
            jobs.append((splice.load(data, ["cpu"], strict=True, threads=1).plan, case.values))
            checks.append(
                (
                    case,
                    splice.load(data, ["reference"]).run(*case.values),
                    (make.__name__, dtype, seed),
                )
            )
    results, _ = native.build(build).run_plans(jobs, tmp_path, cpu, threads=3)
    for outputs, (case, expected, what) in zip(results, checks, strict=True):
        case.assert_matches(outputs, expected, what)


@pytest.mark.parametrize(
    ("build", "cpu"), [("sanitized", None), ("aarch64", "cortex-a53"), ("armv7", "cortex-a15")]
)
def test_every_reference_operator_gives_the_same_results(build, cpu, tmp_path):
    jobs, checks = [], []
    for name, case, data in one_of_each(1):
        model = splice.load(data, ["reference"], strict=True)
        jobs.append((model.plan, case.values))
        checks.append((case, model.run(*case.values), name))
    results, _ = native.build(build).run_plans(jobs, tmp_path, cpu)
    for outputs, (case, expected, name) in zip(results, checks, strict=True):
        case.assert_matches(outputs, expected, name)


def abuse(mode, plans, folder):
    build = native.build("sanitized")
    paths = [folder / f"{index}.plan" for index in range(len(plans))]
    for path, plan in zip(paths, plans, strict=True):
        path.write_bytes(plan.data)
    return map(
        int, build.run("abuse_plan", mode, ":".join(map(str, build.vendor_dirs)), *paths).split()
    )


@pytest.mark.parametrize("vendors", [["demanding", "cpu"], ["demanding:1", "reference"]])
def test_every_allocation_may_fail(vendors, test_vendors, tmp_path):
    plan = splice.load(add_softmax_add(), vendors, library_dirs=[test_vendors]).plan
    failed, ran = abuse("starve", [plan], tmp_path)
    assert failed > 50
    assert ran == 1


def test_damaged_plans_fail_or_run_safely(test_vendors, tmp_path):
    plans = [
        splice.load(add_softmax_add(), [device], library_dirs=[test_vendors]).plan
        for device in ("demanding", "demanding:1")
    ]
    for make, dtype, _ in kernels.FORMS:
        case = Case(1)
        data = case.model(make(case, dtype))
        plans += [
            splice.load(data, [vendor]).plan
            for vendor in ("cpu", "reference")
            if make is not kernels.large
        ]
    failed, ran = abuse(400, plans, tmp_path)
    assert min(failed, ran) > 1000


def test_damaged_plans_of_every_operator(tmp_path):
    flows = flow_models.counting_loop(), flow_models.branch(), flow_models.accumulator()
    models = [*flows, *(data for _, _, data in one_of_each(2))]
    plans = [splice.load(data, ["reference"]).plan for data in models]
    failed, ran = abuse(150, plans, tmp_path)
    assert min(failed, ran) > 10_000


def test_every_allocation_may_fail_in_a_subgraph(tmp_path):
    failed, ran = abuse("starve", [splice.load(flow_models.branch()).plan], tmp_path)
    assert failed > 50
    assert ran == 1
