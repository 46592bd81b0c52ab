"""Builds the libraries that stand in for drivers, and runs scenarios in processes of their own."""

import ctypes
import os
import subprocess
import sys

from tests.mali.opencl import need_pocl
from tests.support.needs import ROOT

HOST_IMPORT = "cl_arm_import_memory_host"
EVERY_IMPORT = f"{HOST_IMPORT} cl_arm_import_memory_dma_buf"
DOT_EXTENSIONS = (
    "cl_arm_integer_dot_product_accumulate_int8",
    "cl_arm_integer_dot_product_int8",
    "cl_khr_integer_dot_product",
)
PATIENCE = 120  # Seconds, and only a failing test waits for them.


def build(source, library, *flags):
    command = [os.environ.get("CC", "cc"), "-shared", "-fPIC", "-D_GNU_SOURCE", "-o", library]
    subprocess.run(
        [*command, f"-I{ROOT}/vendors", ROOT / "tests/mali" / source, *flags], check=True
    )
    return str(library)


def arm_driver(
    directory, imports=EVERY_IMPORT, dot_error=0, name="libarm_stand_in.so", dot=DOT_EXTENSIONS[0]
):
    need_pocl()
    flags = f'-DIMPORTS="{imports}"', f'-DDOT_ERROR="{dot_error}"', f'-DDOT_EXTENSION="{dot}"'
    return build(
        "arm_stand_in.c", directory / name, *flags, "-Wl,--no-as-needed", "-l:libOpenCL.so.1"
    )


def import_counts(library):
    """The host imports, the dma-buf imports and the refused imports so far."""
    names = "host_imports", "dma_buf_imports", "refused_imports"
    return tuple(ctypes.c_int.in_dll(ctypes.CDLL(library), name).value for name in names)


def in_new_process(function, *arguments, **variables):
    """Calls a module's function with plain values, and returns the lines that it printed."""
    script = f"from {function.__module__} import {function.__name__} as f; f(*{arguments!r})"
    result = subprocess.run(
        [sys.executable, "-u", "-c", script],
        cwd=ROOT,
        env=os.environ | {name: str(value) for name, value in variables.items()},
        capture_output=True,
        text=True,
        timeout=PATIENCE,
    )
    assert result.returncode == 0, result.stderr
    return result.stdout.splitlines()
