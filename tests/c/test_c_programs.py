"""The C tests and the C runtime: natively, under ASan and UBSan, and on emulated Arm processors."""

import pytest

import splice
from tests.support import native
from tests.support.all_cases import one_of_each


@pytest.mark.parametrize("name", ["host", "sanitized", "aarch64", "armv7", "musl"])
def test_c_suite(name):
    output = native.run(
        "meson", "test", "--no-rebuild", "--print-errorlogs", "-C", native.build(name).directory
    )
    assert "test_dispatch" in output


@pytest.mark.parametrize(
    ("build", "cpu"),
    [("sanitized", None), ("aarch64", "cortex-a53"), ("armv7", "cortex-a15"), ("musl", None)],
)
def test_every_reference_operator_gives_the_same_results(build, cpu, tmp_path):
    built, jobs, checks = native.build(build), [], []
    for name, case, data in one_of_each(1):
        model = splice.load(data, ["reference"], strict=True)
        jobs.append((model.plan, case.values))
        checks.append((case, model.run(*case.values), name))
    results, _ = built.run_plans(jobs, tmp_path, cpu)
    for outputs, (case, expected, name) in zip(results, checks, strict=True):
        case.assert_matches(outputs, expected, name)
