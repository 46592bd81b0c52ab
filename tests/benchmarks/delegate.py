"""What LiteRT and a bridge add to a model on `cpu`: `./dev bench delegate [MODEL...]`."""

import argparse
import functools
import os
from pathlib import Path

import splice
from splice.litert import wrap_plan
from tests.benchmarks.method import MODELS, compare, processor
from tests.bridges.stock import Compiled, Delegated, assert_all_identical
from tests.support.models import random_inputs


def measure(path, threads):
    """Each bridge beside a bound run, which is the quickest way to run the model without one."""
    with splice.load(path, ["cpu"], strict=True, threads=threads) as model, model.bind() as bound:
        delegated = Delegated(path.read_bytes(), "cpu", threads=threads)
        os.environ["SPLICE_THREADS"] = str(threads)
        compiled = Compiled(wrap_plan(model.to_bytes(), model.inputs, model.outputs))
        inputs = random_inputs(model)
        for array, value in zip(bound.inputs, inputs, strict=True):
            array[...] = value
        for bridge in (delegated, compiled):
            assert_all_identical(bridge.run(*inputs), model.run(*inputs))
        yield "Delegate", compare(delegated.interpreter.invoke, bound.run, rounds=31)
        run = functools.partial(compiled.model.run_by_index, 0, compiled.inputs, compiled.outputs)
        yield "Dispatch library", compare(run, bound.run, rounds=31)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=["mobilenet_v2_100_224_int8"])
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    arguments = parser.parse_args()
    rows = ["| Model | Bridge | Threads | Through it, ms | Direct, ms | Added |", "|---" * 6 + "|"]
    for name in arguments.models:
        path = Path(name) if name.endswith(".tflite") else MODELS / f"{name}.tflite"
        if not path.exists():
            parser.error(f"{path} does not exist; give the paths of some .tflite files")
        for threads in arguments.threads:
            for bridge, result in measure(path, threads):
                times = f"{result.ours * 1e3:.3f} | {result.theirs * 1e3:.3f}"
                rows.append(
                    f"| {path.stem} | {bridge} | {threads} | {times} | {result.ratio - 1:+.1%} |"
                )
    print(f"\n{processor()}\n", *rows, sep="\n")  # After LiteRT's own log.


if __name__ == "__main__":
    main()
