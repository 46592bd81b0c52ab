"""Whole models on `cpu` beside LiteRT's XNNPACK delegate: `./dev bench models [MODEL...]`.

A model is the name of a public one, a path, or a folder of .tflite files.
"""

import argparse
import statistics
import tempfile
from pathlib import Path

from ai_edge_litert.interpreter import Interpreter

import splice
from splice.importers.tflite.reader import read_tflite
from tests.benchmarks.method import MODELS, SETTLE_SECONDS, compare, processor
from tests.benchmarks.sets import FLOAT, QUANTIZED
from tests.bridges.stock import delegate
from tests.support import native
from tests.support.models import random_inputs

CHANNEL_AXES = {"CONV_2D": 0, "FULLY_CONNECTED": 0, "DEPTHWISE_CONV_2D": 3}


def limits():
    """One core's multiply-adds per second, by the size of an element."""
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder) / "peak"
        native.run("cc", "-O2", "-march=native", Path(__file__).with_name("peak.c"), "-o", program)
        return dict(zip((1, 4), map(float, native.run(program).split()), strict=True))


def least_seconds(path, rates):
    """How long the model's products, as it states them, would take one core at its limit."""
    graph = read_tflite(path.read_bytes()).graphs[0]
    seconds = 0
    for op in graph.operators:
        if op.kind in CHANNEL_AXES:
            weights, output = graph.tensors[op.inputs[1]], graph.tensors[op.outputs[0]]
            products = output.size * weights.size // weights.shape[CHANNEL_AXES[op.kind]]
            seconds += products / rates.get(output.type.dtype.itemsize, rates[4])
    return seconds


def interpreter(path, threads, inputs, delegates=()):
    peer = Interpreter(str(path), num_threads=threads, experimental_delegates=list(delegates))
    peer.allocate_tensors()
    for details, value in zip(peer.get_input_details(), inputs, strict=True):
        peer.set_tensor(details["index"], value)
    peer.invoke()
    return peer


def measure(path, threads, arguments):
    """Returns None if LiteRT cannot run the model."""
    timing = {"rounds": arguments.rounds, "settle_seconds": SETTLE_SECONDS * (threads > 1)}
    with splice.load(path, ["cpu"], threads=threads) as model, model.bind() as bound:
        inputs = random_inputs(model)
        try:
            peer = interpreter(path, threads, inputs)
        except (RuntimeError, ValueError):
            return None
        if arguments.delegate:
            ours = interpreter(path, threads, inputs, [delegate(vendor="cpu", threads=threads)])
            return compare(ours.invoke, peer.invoke, **timing)
        for array, value in zip(bound.inputs, inputs, strict=True):
            array[...] = value
        return compare(bound.run, peer.invoke, **timing)


def print_set(paths, arguments, rates):
    rows = []
    for path in paths:
        results = [measure(path, count, arguments) for count in arguments.threads]
        if None in results:
            print(f"| `{path.stem}` | LiteRT cannot run it | {' |' * (1 + len(results))}")
            continue
        rows.append([1 / result.ratio for result in results])
        share = least_seconds(path, rates) / results[0].ours / arguments.threads[0]
        cells = [f"{results[0].ours * 1e3:.3g}", f"{share:.0%}", *(f"{r:.2f}" for r in rows[-1])]
        print(f"| `{path.stem}` | {' | '.join(cells)} |", flush=True)
    columns = list(zip(*rows, strict=True))
    means = [f"**{statistics.geometric_mean(column):.2f}**" for column in columns]
    print(f"| **Geometric mean of {len(rows)}** | | | {' | '.join(means)} |")
    slower = [str(sum(speed < 1 for speed in column)) for column in columns]
    print(f"| Slower than LiteRT | | | {' | '.join(slower)} |")


def paths_of(names):
    for name in names:
        if Path(name).is_dir():
            yield from sorted(Path(name).glob("*.tflite"))
        else:
            yield Path(name) if name.endswith(".tflite") else MODELS / f"{name}.tflite"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", help="by default, the quantised and the float set")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--delegate", action="store_true", help="run `cpu` as LiteRT's delegate")
    arguments = parser.parse_args()
    chosen = [arguments.models] if arguments.models else [QUANTIZED, FLOAT]
    sets = [list(paths_of(names)) for names in chosen]
    if not sets[0]:
        parser.error("that folder holds no .tflite file")
    for path in (path for paths in sets for path in paths if not path.exists()):
        parser.error(f"{path} does not exist; run ./dev models public, or name .tflite files")
    rates = limits()
    with splice.load(sets[0][0], ["cpu"], threads=1) as model:
        isa = model.plan.partitions[0].device_name.partition(",")[0]
    print(f"{processor()}; Splice on {isa}")
    print(
        f"One core's limit: {rates[1] / 1e9:.0f} GMAC/s in int8, {rates[4] / 1e9:.0f} in float32\n"
    )
    speeds = " | ".join(f"Speed-up on {count}" for count in arguments.threads)
    print(f"| Model | Splice, ms | Share of the limit | {speeds} |")
    print("|---" * (3 + len(arguments.threads)) + "|")
    for paths in sets:
        print_set(paths, arguments, rates)


if __name__ == "__main__":
    main()
