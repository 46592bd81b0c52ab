"""The paths for GPUs and for Arm's extensions, on a stand-in for Arm's driver."""

import ctypes
import os
import subprocess

import numpy as np
import pytest

from splice.conformance.numbers.cases import kernels
from splice.dispatch import Requirements
from tests.mali.cases import check, deep
from tests.mali.opencl import Device
from tests.support.models import adder
from tests.support.needs import ROOT, missing


def stand_in(device, directory, dot_error=0):
    if device.capabilities.has_dedicated_memory:
        missing("needs an OpenCL device that shares the host's memory, such as PoCL's")
    library = directory / "libarm_stand_in.so"
    command = [os.environ.get("CC", "cc"), "-shared", "-fPIC", "-D_GNU_SOURCE", "-o", library]
    command += [f'-DDOT_ERROR="{dot_error}"', f"-I{ROOT}/vendors", "-Wl,--no-as-needed"]
    subprocess.run([*command, ROOT / "tests/mali/arm_stand_in.c", "-l:libOpenCL.so.1"], check=True)
    return Device(library=str(library), cache=""), ctypes.CDLL(str(library))


@pytest.fixture(scope="module")
def arm(device, tmp_path_factory):
    return stand_in(device, tmp_path_factory.mktemp("arm"))


@pytest.mark.parametrize("dtype", ["float32", "int8", "uint8"])
def test_convolutions_as_a_gpu_runs_them(arm, dtype):
    assert not arm[0].capabilities.is_virtual
    for make in (kernels.conv, kernels.fully_connected, kernels.large, deep):
        check(arm[0], make, dtype, count=6)


def test_the_dot_product_is_used_where_there_is_one(device, tmp_path):
    wrong, _ = stand_in(device, tmp_path, dot_error=1000)
    with pytest.raises(AssertionError, match="Mismatched elements"):
        check(wrong, kernels.fully_connected, "int8", count=3)


def test_host_memory_is_imported(arm):
    device, library = arm
    values = np.arange(6, dtype=np.float32)
    bound = device.bind(device.load(adder((6,))))
    bound.inputs[0].write(values)
    bound.inputs[1].write(10 * values)
    result = device.context.create_buffer(Requirements(24, 64))
    device.attach(bound.context.attach_output, 0, result)
    bound.context.invoke()
    assert result.read(values.dtype, (6,)).tolist() == (11 * values).tolist()
    assert ctypes.c_int.in_dll(library, "host_imports").value == 1
    assert bound.metric("staged") == 0
