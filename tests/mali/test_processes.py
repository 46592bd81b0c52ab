"""Which drivers a default load starts, and what a forked child can do."""

import gc
import os
import shutil
import signal
import sys
from pathlib import Path

import numpy as np
import pytest

import splice
from splice.dispatch import OPENCL_KIND, Access, Requirements
from tests.mali.opencl import VENDOR, Device, load, need_pocl
from tests.mali.stand_ins import PATIENCE, arm_driver, build, in_new_process
from tests.support.models import adder

A = np.arange(6, dtype=np.float32).reshape(2, 3)


@pytest.fixture(autouse=True)
def pocl():
    need_pocl()


def add(model):
    assert model.run(A, A)[0].tolist() == (2 * A).tolist()


def load_by_default(unwanted):
    model = splice.load(adder(), placement="preference")
    add(model)
    assert not model.passed_over
    assert unwanted not in Path("/proc/self/maps").read_text()
    print(model.plan.partitions[0].vendor)


@pytest.mark.parametrize("validate", ["0", "1"])
def test_a_default_load_does_not_start_pocl(validate):
    assert in_new_process(load_by_default, "libpocl", SPLICE_VALIDATE=validate) == ["cpu"]


def load_isolated_by_default():
    with splice.load(adder(), isolate=True) as model:
        add(model)


def test_nor_does_an_isolated_one(tmp_path):
    in_new_process(load_isolated_by_default, LD_DEBUG="files", LD_DEBUG_OUTPUT=tmp_path / "log")
    opened = "".join(log.read_text() for log in tmp_path.iterdir())
    assert "libOpenCL" in opened
    assert "libpocl" not in opened


@pytest.mark.parametrize("variable", ["OCL_ICD_VENDORS", "OPENCL_VENDOR_PATH", "OCL_ICD_FILENAMES"])
def test_a_gpu_that_is_registered_beside_pocl_is_found_alone(tmp_path, variable):
    gpu = build("icd_stand_in.c", tmp_path / "libgpu.so")
    decoy = shutil.copy(gpu, tmp_path / "libpocl_decoy.so")
    for index, library in enumerate([decoy, "libabsent.so", gpu]):
        (tmp_path / f"{index}.icd").write_text(f"{library}\n")
    value = f"{decoy}:{gpu}" if variable == "OCL_ICD_FILENAMES" else tmp_path
    assert in_new_process(load_by_default, "decoy", **{variable: value}) == [VENDOR]


@pytest.mark.parametrize("name", ["libRusticlOpenCL.so.1", "libMesaOpenCL.so.1"])
@pytest.mark.parametrize("has_dri", [0, 1])
def test_mesa_starts_only_where_it_could_have_a_gpu(tmp_path, name, has_dri):
    mesa = build("icd_stand_in.c", tmp_path / name)
    decoy = shutil.copy(mesa, tmp_path / "libpocl_decoy.so")
    variables = {
        "OCL_ICD_FILENAMES": f"{mesa}:{decoy}",
        "LD_PRELOAD": build("dri_stand_in.c", tmp_path / "libdri.so", f"-DHAS_DRI={has_dri}"),
    }
    unwanted, vendor = ("decoy", VENDOR) if has_dri else (name, "cpu")
    assert in_new_process(load_by_default, unwanted, **variables) == [vendor]


@pytest.mark.parametrize("name", ["libmali.so.1", "libOpenCL.so"])
def test_a_gpu_that_is_not_registered_is_found(tmp_path, name):
    arm_driver(tmp_path, name=name)
    assert in_new_process(load_by_default, "decoy", LD_LIBRARY_PATH=tmp_path) == [VENDOR]


def test_a_pin_still_reaches_pocl():
    with splice.load(adder(), pin={0: VENDOR}) as model:
        add(model)
        assert model.plan.partitions[0].vendor == VENDOR


def in_child(work):
    """The child leaves as a program does, with its destructors and exit handlers."""
    if (child := os.fork()) == 0:
        signal.alarm(PATIENCE // 4)
        work()
        sys.exit()
    assert os.waitpid(child, 0)[1] == 0


def fork_after_a_default_load():
    add(splice.load(adder()))
    in_child(lambda: add(load(adder())))


def test_a_child_may_start_opencl_after_a_default_load():
    in_new_process(fork_after_a_default_load)


def fork_with_opencl_in_use():
    model, device = load(adder()), Device()
    model.run_async(A, A).result()
    executable = device.load(adder())
    bound = device.bind(executable)
    bound.context.invoke_async()[0].wait(PATIENCE)
    bound.context.invoke()

    def attempt_everything():
        for attempt in (
            lambda: model.run(A, A),
            lambda: load(adder()),
            lambda: device.load(adder()),
            lambda: device.context.create_buffer(Requirements(8, kinds=(OPENCL_KIND,))),
            lambda: device.context.register_tensor_buffer(bound.inputs[0]),
            lambda: bound.inputs[0].lock(Access.READ).__enter__(),
            executable.create_invocation_context,
            bound.context.invoke,
            bound.context.invoke_async,
        ):
            with pytest.raises(splice.Error, match="fork"):
                attempt()
        add(splice.load(adder()))
        model.close()

    in_child(attempt_everything)
    in_child(lambda: None)
    add(model)
    bound.context.invoke()


def fork_after_closing_everything():
    with load(adder()) as model:
        add(model)
    del model
    gc.collect()

    def load_again():
        with pytest.raises(splice.VendorError, match="does not survive a fork"):
            load(adder())
        with splice.load(adder(), isolate=True, vendors=[VENDOR]) as isolated:
            add(isolated)

    in_child(load_again)


@pytest.mark.parametrize("scenario", [fork_with_opencl_in_use, fork_after_closing_everything])
def test_a_child_that_inherits_a_driver_is_refused_and_exits(scenario):
    in_new_process(scenario)
