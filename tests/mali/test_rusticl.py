"""A second driver: Mesa's rusticl on llvmpipe, whose compiler is the front half of Mali's. It takes
the same tiles as a Mali.
"""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import splice
from tests.mali.opencl import VENDOR
from tests.mali.stand_ins import build, in_new_process
from tests.support.models import adder
from tests.support.needs import ROOT, missing

ICD = Path("/etc/OpenCL/vendors/rusticl.icd")


@pytest.fixture
def only_rusticl():
    if not ICD.exists():
        missing("needs rusticl: apt-get install mesa-opencl-icd")
    return {"OCL_ICD_VENDORS": str(ICD), "SPLICE_OPENCL_LIBRARY": "libOpenCL.so.1"}


def run_python(only_rusticl, *arguments):
    enabled = {"RUSTICL_ENABLE": "llvmpipe", "LP_CL": "1"}  # Mesa 22.3 needs the second.
    result = subprocess.run(
        [sys.executable, *arguments],
        cwd=ROOT,
        env=os.environ | only_rusticl | enabled,
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.mark.parametrize("part", [("sizes", "4"), ("forms", "2")], ids="-".join)
@pytest.mark.slow
def test_every_kernel_matches_reference(only_rusticl, part):
    output = run_python(only_rusticl, "-m", "tests.mali.cases", *part)
    assert output.startswith("passed on llvmpipe")


@pytest.mark.slow
def test_whole_models_infinities_and_the_cache(only_rusticl):
    tests = [f"tests/mali/test_{name}.py" for name in ("kernels", "non_finite", "transformers")]
    chosen = "mlperf_vww_int8 or mlperf_resnet8_f32 or out_of_range or nan or stays_on_the_device"
    output = run_python(
        only_rusticl, "-m", "pytest", "-q", "-pno:cacheprovider", "-k", chosen, *tests
    )
    assert " passed" in output


def print_why_unavailable(is_named):
    try:
        print(*splice.load(adder(), [VENDOR] if is_named else None).passed_over)
    except splice.Error as cause:
        print(cause)


@pytest.mark.parametrize("is_named", [False, True])
def test_a_mali_that_opencl_does_not_list_names_the_variable(only_rusticl, tmp_path, is_named):
    """A default load says so even where PoCL is installed, since it does not use that."""
    variables = {"RUSTICL_ENABLE": "", **(only_rusticl if is_named else {})}
    sysfs = build("sysfs_stand_in.c", tmp_path / "libsysfs.so")
    said = " ".join(in_new_process(print_why_unavailable, is_named, LD_PRELOAD=sysfs, **variables))
    assert "this machine has a Mali" in said
    assert "RUSTICL_ENABLE=panfrost" in said
