"""`mali_opencl` beside CLBlast's SGEMM, and its cache: `./dev bench opencl [MODEL]`."""

import argparse
import ctypes
import os
import statistics
import subprocess
import sys
import tempfile
import time
from ctypes import byref, c_float, c_size_t, c_uint64, c_void_p
from pathlib import Path

import numpy as np

from tests.benchmarks.method import MODELS, compare
from tests.mali.opencl import Device, load
from tests.support.cases import Case
from tests.support.models import random_inputs

# The side of the image, and the input and output channels, of MobileNet v1's pointwise layers.
SHAPES = [
    (112, 32, 64),
    (56, 64, 128),
    (56, 128, 128),
    (28, 128, 256),
    (28, 256, 256),
    (14, 256, 512),
    (14, 512, 512),
    (7, 512, 1024),
    (7, 1024, 1024),
]
MEM_CONTEXT, CONTEXT_DEVICES, ROW_MAJOR, AS_IS, TRANSPOSED = 0x1106, 0x1081, 101, 111, 112


def succeed(code):
    if code:
        raise RuntimeError(f"OpenCL or CLBlast returned {code}")


class Clblast:
    """CLBlast on the vendor's own context and buffers, with a queue to itself."""

    def __init__(self, buffer):
        self.cl, self.blas = ctypes.CDLL("libOpenCL.so.1"), ctypes.CDLL("libclblast.so.1")
        context, device, room = c_void_p(), c_void_p(), c_size_t(ctypes.sizeof(c_void_p))
        memory = c_void_p(buffer.handle)
        succeed(self.cl.clGetMemObjectInfo(memory, MEM_CONTEXT, room, byref(context), None))
        succeed(self.cl.clGetContextInfo(context, CONTEXT_DEVICES, room, byref(device), None))
        self.cl.clCreateCommandQueue.restype = c_void_p
        self.queue = c_void_p(self.cl.clCreateCommandQueue(context, device, c_uint64(0), None))

    def product(self, rows, columns, depth, buffers, form):
        """A function that multiplies the first two buffers into the third, and waits."""
        pitches = depth, depth if form == TRANSPOSED else columns, columns
        a, b, c = (
            (c_void_p(buffer.handle), c_size_t(0), c_size_t(pitch))
            for buffer, pitch in zip(buffers, pitches, strict=True)
        )
        sizes = map(c_size_t, (rows, columns, depth))
        arguments = (ROW_MAJOR, AS_IS, form, *sizes, c_float(1), *a, *b, c_float(0), *c)

        def run():
            succeed(self.blas.CLBlastSgemm(*arguments, byref(self.queue), None))
            succeed(self.cl.clFinish(self.queue))

        return run


def compare_layer(device, side, depth, channels):
    """Both sides work on device buffers. CLBlast gets the weights in whichever form it prefers."""
    case = Case(0)
    image, weights = (case.array(s, "float32") for s in ((side * side, depth), (channels, depth)))
    operands = [
        case.input((1, side, side, depth)),
        case.constant(weights.reshape(channels, 1, 1, depth)),
        case.constant(np.zeros(channels, np.float32)),
    ]
    data = case.model(case.operator("CONV_2D", operands, stride_h=1, stride_w=1))
    bound = device.bind(device.load(data))
    [source], [result] = bound.inputs, bound.outputs
    source.write(image)
    needs = bound.context.get_input_requirements(0)
    matrix = device.context.create_buffer(type(needs)(weights.nbytes, kinds=needs.kinds))
    peer, expected, results = Clblast(source), image @ weights.T, []
    for form, stored in ((TRANSPOSED, weights), (AS_IS, weights.T)):
        matrix.write(stored)
        theirs = peer.product(side * side, channels, depth, (source, matrix, result), form)
        for run in (bound.context.invoke, theirs):
            result.write(np.zeros_like(expected))
            run()
            np.testing.assert_allclose(
                result.read(expected.dtype, expected.shape), expected, 0, 0.01
            )
        results.append(compare(bound.context.invoke, theirs, rounds=5, batch_seconds=0.04))
    return max(results, key=lambda each: each.ratio)


def report_layers(device):
    print("| Image | Channels | Splice, ms | CLBlast, ms | Speed ratio |\n|---|---|---|---|---|")
    ratios = []
    for side, depth, channels in SHAPES:
        result = compare_layer(device, side, depth, channels)
        ratios.append(1 / result.ratio)
        times = f"{result.ours * 1e3:.3f} | {result.theirs * 1e3:.3f} | {ratios[-1]:.2f}"
        print(f"| {side} x {side} | {depth} to {channels} | {times} |", flush=True)
    print(f"\nGeometric mean: {statistics.geometric_mean(ratios):.2f} times CLBlast's speed\n")


def time_load(path):
    """Prints the seconds that loading takes, and then the first run."""
    start = time.perf_counter()
    with load(path) as model:
        loaded = time.perf_counter()
        model.run(*random_inputs(model))
        print(loaded - start, time.perf_counter() - loaded)


def report_cache(path):
    """Each load is in a new process, with the driver's own cache empty."""
    print(f"| {path.stem} | Load, s | First run, s |\n|---|---|---|")
    loads = []
    with tempfile.TemporaryDirectory() as ours:
        for state in ("Cold", "Warm"):
            with tempfile.TemporaryDirectory() as theirs:
                caches = {"POCL_CACHE_DIR": theirs, "CUDA_CACHE_PATH": theirs}
                output = subprocess.check_output(
                    [sys.executable, "-m", __spec__.name, "--time-load", path],
                    env={**os.environ, **caches, "XDG_CACHE_HOME": ours},
                )
            loading, running = map(float, output.split())
            loads.append(loading)
            print(f"| {state} | {loading:.3f} | {running:.3f} |", flush=True)
    print(f"\nA warm load takes {loads[1] / loads[0]:.3f} of a cold one")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    default = MODELS / "mobilenet_v2_100_224_int8.tflite"
    parser.add_argument("model", nargs="?", type=Path, default=default, help="for the cache")
    parser.add_argument("--tune", action="store_true", help="tune work-group sizes first")
    parser.add_argument("--time-load", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if not arguments.model.exists():
        parser.error(f"{arguments.model} does not exist; give the path of a .tflite file")
    if arguments.time_load:
        time_load(arguments.model)
        return
    try:
        ctypes.CDLL("libclblast.so.1")
    except OSError:
        parser.error("needs CLBlast: apt-get install libclblast1")
    start = time.perf_counter()
    device = Device(cache="", tune=str(arguments.tune).lower())
    print(f"{device.capabilities.name}, opened in {time.perf_counter() - start:.2f} s\n")
    report_layers(device)
    report_cache(arguments.model)


if __name__ == "__main__":
    main()
