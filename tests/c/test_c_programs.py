"""The C tests and the C runtime: natively, under ASan and UBSan, and on emulated Arm processors."""

import itertools

import pytest

import splice
from splice.conformance.numbers.cases import kernels, networks
from tests.support import flow_models, native
from tests.support.all_cases import one_of_each
from tests.support.cases import FLOAT_AND_8_BIT, Case
from tests.support.models import add_softmax_add


@pytest.mark.parametrize("name", ["host", "sanitized", "aarch64", "armv7"])
def test_c_suite(name):
    output = native.run(
        "meson", "test", "--no-rebuild", "--print-errorlogs", "-C", native.build(name).directory
    )
    assert "test_dispatch" in output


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


def test_damaged_plans_on_cpu(tmp_path):
    """Its compiler meets every operator, and graphs in which it fuses them."""
    models = [data for _, _, data in one_of_each(3)]
    for seed, dtype in itertools.product(range(10), FLOAT_AND_8_BIT):
        case = Case(seed)
        models.append(case.model(networks.network(case, dtype)))
    plans = [splice.load(data, ["cpu"], threads=1).plan for data in models]
    plans = [plan for plan in plans if {part.vendor for part in plan.partitions} == {"cpu"}]
    failed, ran = abuse(80, plans, tmp_path)
    assert min(failed, ran) > 2500
    failed, ran = abuse("starve", plans[-3:], tmp_path)
    assert (failed > 200, ran) == (True, 3)


def test_every_allocation_may_fail_in_a_subgraph(tmp_path):
    failed, ran = abuse("starve", [splice.load(flow_models.branch()).plan], tmp_path)
    assert failed > 50
    assert ran == 1
