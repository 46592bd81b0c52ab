"""`ethos_u_sim` on Vela's streams, beside tflite-micro on the original model: `./dev bench ethos
[MODEL...]`.
"""

import argparse
from pathlib import Path

import numpy as np
from tflite_micro.python.tflite_micro.runtime import Interpreter

import splice
from splice.cli.inputs import random_input
from tests.benchmarks.method import MODELS, compare, processor

DEFAULT_MODELS = ["mlperf_vww_int8", "mobilenet_v2_100_224_int8"]


def measure(path, rounds):
    peer = Interpreter.from_bytes(path.read_bytes(), arena_size=64 << 20)
    with splice.load(path, ["ethos_u_sim"], strict=True) as model, model.bind() as bound:
        for index, (port, array) in enumerate(zip(model.inputs, bound.inputs, strict=True)):
            array[...] = random_input(port, np.random.default_rng(0))
            peer.set_input(array, index)
        bound.run()
        peer.invoke()
        same = all(np.array_equal(ours, peer.get_output(i)) for i, ours in enumerate(bound.outputs))
        return compare(bound.run, peer.invoke, rounds), same


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=DEFAULT_MODELS, help="names or paths")
    parser.add_argument("--rounds", type=int, default=9)
    arguments = parser.parse_args()
    print(f"{processor()}, one thread each\n")
    print("| Model | Simulator, ms | tflite-micro, ms | Times as fast | Same bytes |")
    print("|---|---|---|---|---|")
    for name in arguments.models:
        path = Path(name) if name.endswith(".tflite") else MODELS / f"{name}.tflite"
        if not path.exists():
            parser.error(f"{path} does not exist; give the paths of some .tflite files")
        result, same = measure(path, arguments.rounds)
        times = f"{result.ours * 1e3:.2f} | {result.theirs * 1e3:.2f} | {1 / result.ratio:.1f}"
        print(f"| {path.stem} | {times} | {'yes' if same else 'NO'} |", flush=True)


if __name__ == "__main__":
    main()
