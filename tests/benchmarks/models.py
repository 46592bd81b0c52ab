"""Whole models on `cpu` beside LiteRT's default XNNPACK delegate: `./dev bench models
[MODEL...]`.
"""

import argparse
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter

import splice
from splice.cli.inputs import random_input
from tests.benchmarks.method import MODELS, compare, processor

DEFAULT_MODELS = [
    "mobilenet_v2_100_224_int8",
    "mobilenet_v2_100_224_uint8",
    "mlperf_kws_int8",
    "mlperf_resnet8_int8",
    "mlperf_vww_int8",
    "mlperf_resnet8_f32",
    "mlperf_vww_f32",
    "mobilenet_v1_025_224_f32",
]


def measure(path, threads):
    peer = Interpreter(str(path), num_threads=threads)
    peer.allocate_tensors()
    with splice.load(path, ["cpu"], strict=True, threads=threads) as model, model.bind() as bound:
        for port, array, details in zip(
            model.inputs, bound.inputs, peer.get_input_details(), strict=True
        ):
            array[...] = random_input(port, np.random.default_rng(0))
            peer.set_tensor(details["index"], array)
        return compare(bound.run, peer.invoke), model.plan.partitions[0].device_name


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=DEFAULT_MODELS, help="names or paths")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    arguments = parser.parse_args()
    print(f"{processor()}\n")
    print("| Model | Splice on | Splice, ms | XNNPACK, ms | Time ratio |\n|---|---|---|---|---|")
    for name in arguments.models:
        path = Path(name) if name.endswith(".tflite") else MODELS / f"{name}.tflite"
        if not path.exists():
            parser.error(f"{path} does not exist; give the paths of some .tflite files")
        for threads in arguments.threads:
            result, device = measure(path, threads)
            times = f"{result.ours * 1e3:.3f} | {result.theirs * 1e3:.3f} | {result.ratio:.2f}"
            print(f"| {path.stem} | {device} | {times} |", flush=True)


if __name__ == "__main__":
    main()
