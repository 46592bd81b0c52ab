"""Peak memory beside XNNPACK's, and the time of a larger batch: `./dev bench memory`."""

import multiprocessing
import re
import tempfile
from pathlib import Path

from ai_edge_litert.interpreter import Interpreter

import splice
from tests.benchmarks.method import MODELS, compare, processor
from tests.benchmarks.sets import FLOAT, QUANTIZED
from tests.support.models import adder, random_inputs

BATCHED = ["mlperf_resnet8_int8", "mlperf_vww_int8", "mlperf_vww_f32", "mobilenet_v1_025_224_f32"]


def kilobytes(field):
    return int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1])


def on_splice(path):
    bound = splice.load(path, ["cpu"], strict=True, threads=1).bind()
    return bound.run, bound.inputs


def on_peer(path):
    peer = Interpreter(str(path), num_threads=1)
    peer.allocate_tensors()
    return peer.invoke, [peer.tensor(details["index"]) for details in peer.get_input_details()]


def growth(load, path, tiny):
    """How far the resident set rises while running, and at any time, in a new process that has
    run, and still holds, a model of one operator.
    """
    first, _ = load(tiny)
    first()
    before = kilobytes("VmRSS")
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    run, inputs = load(path)
    loading = kilobytes("VmHWM")
    Path("/proc/self/clear_refs").write_text("5")
    for array in inputs:
        (array() if callable(array) else array).fill(1)
    run()
    run()
    running = kilobytes("VmHWM")
    return (running - before) / 1024, (max(running, loading) - before) / 1024


def print_memory(folder):
    tiny, saved = folder / "tiny.tflite", folder / "model.splice"
    tiny.write_bytes(adder())
    print("MiB while running, and in brackets with the load included\n")
    print("| Model | From `.tflite` | From `.splice` | XNNPACK |\n|---|---|---|---|")
    for name in (*QUANTIZED, *FLOAT):
        path = MODELS / f"{name}.tflite"
        with splice.load(path, ["cpu"], strict=True) as model:
            model.save(saved)
        cells = []
        for load, source in (on_splice, path), (on_splice, saved), (on_peer, path):
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                cells.append("{:.1f} ({:.1f})".format(*pool.apply(growth, (load, source, tiny))))
        print(f"| `{name}` | {' | '.join(cells)} |", flush=True)


def bound_to_batch(path, batch, threads):
    with splice.load(path, ["cpu"]) as model:
        shapes = {port.name: (batch, *port.shape[1:]) for port in model.inputs}
    model = splice.load(path, ["cpu"], strict=True, threads=threads, input_shapes=shapes)
    bound = model.bind()
    for array, value in zip(bound.inputs, random_inputs(model), strict=True):
        array[...] = value
    return bound


def print_batches():
    print("\n| Time of batch 10 over batch 1 | One thread | Two |\n|---|---|---|")
    for name in BATCHED:
        ratios = [
            compare(
                *(bound_to_batch(MODELS / f"{name}.tflite", n, threads).run for n in (10, 1)), 7
            )
            for threads in (1, 2)
        ]
        print(f"| `{name}` | {' | '.join(f'{each.ratio:.1f}' for each in ratios)} |", flush=True)


def main():
    print(f"{processor()}\n")
    with tempfile.TemporaryDirectory() as folder:
        print_memory(Path(folder))
    print_batches()


if __name__ == "__main__":
    main()
