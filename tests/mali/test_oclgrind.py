"""Every kernel under the oclgrind simulator, which exits 0 whatever it finds."""

import os
import subprocess
import sys

import pytest

from tests.support.needs import ROOT, need_program

LIBRARY = "liboclgrind-rt.so"  # The oclgrind command has already loaded it.

# Every work item writes the first element, and the last one reads past the end.
BAD_KERNEL = f"""
from ctypes import *
cl, device, platform = CDLL("{LIBRARY}"), c_void_p(), c_void_p()
def make(name, *arguments):
    getattr(cl, name).restype = c_void_p
    return c_void_p(getattr(cl, name)(*arguments, None))
cl.clGetPlatformIDs(1, byref(platform), None)
cl.clGetDeviceIDs(platform, c_uint64(1), 1, byref(device), None)
context = make("clCreateContext", None, 1, byref(device), None, None)
source = c_char_p(b"kernel void bad(global int *a) {{ a[0] = a[get_global_id(0) + 1] + 1; }}")
program = make("clCreateProgramWithSource", context, 1, byref(source), None)
cl.clBuildProgram(program, 0, None, None, None, None)
kernel = make("clCreateKernel", program, b"bad")
buffer = make("clCreateBuffer", context, c_uint64(1), c_size_t(16), None)
cl.clSetKernelArg(kernel, 0, c_size_t(sizeof(buffer)), byref(buffer))
queue = make("clCreateCommandQueue", context, device, c_uint64(0))
cl.clEnqueueNDRangeKernel(queue, kernel, 1, None, byref(c_size_t(4)), None, 0, None, None)
cl.clFinish(queue)
"""


def simulate(*arguments):
    """What Python printed, and what the simulator found."""
    need_program("oclgrind", "oclgrind")
    command = ["oclgrind", "--data-races", "--uniform-writes", "--max-errors", "20"]
    result = subprocess.run(
        [*command, sys.executable, *arguments],
        cwd=ROOT,
        env={**os.environ, "SPLICE_OPENCL_LIBRARY": LIBRARY},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
    return result.stdout, result.stderr


def test_a_bad_kernel_is_found():
    _, findings = simulate("-c", BAD_KERNEL)
    assert "Invalid read" in findings
    assert "data race" in findings


@pytest.mark.parametrize("part", [("sizes", "4"), ("forms", "1")], ids="-".join)
@pytest.mark.slow
def test_no_kernel_has_a_bad_access_or_a_race(part):
    assert simulate("-m", "tests.mali.cases", *part) == ("passed on Oclgrind Simulator\n", "")
