"""ONNX models on `cpu`, beside ONNX Runtime's CPU provider: `./dev bench onnx_models`.

It also measures a new length of MiniLM, and what the execution provider adds. Both sides have one
thread. `./dev models minilm` downloads the two MiniLM files.
"""

import statistics
import time

import splice
from tests.benchmarks.method import compare, processor
from tests.support.onnx_models import (
    DOWNLOADED_MODELS,
    SHARED_MODELS,
    inputs_for,
    libraries,
    oracle,
    path_of,
    tokens,
)


def load(name):
    return splice.load(path_of(name), ["cpu"], strict=True, threads=1)


def measure(name):
    """Splice beside ONNX Runtime, and the provider beside Splice."""
    feeds, model, peer = inputs_for(name), load(name), oracle(path_of(name), optimizes=True)
    arrays = [feeds[port.name] for port in model.inputs]
    settings = libraries()[1].SessionOptions()
    settings.intra_op_num_threads = 1
    shapes = {key: value.shape for key, value in feeds.items()}
    session = splice.onnxruntime.session(
        path_of(name), ["cpu"], threads=1, input_shapes=shapes, session_options=settings
    )
    quick = {"batch_seconds": 0.05, "settle_seconds": 0}
    return (
        compare(lambda: model.run(*arrays), lambda: peer.run(None, feeds), **quick),
        compare(lambda: session.run(None, feeds), lambda: model.run(*arrays), **quick),
    )


def seconds_for(model, feeds):
    start = time.perf_counter()
    model.run(feeds)
    return time.perf_counter() - start


def new_length(name):
    """The first run at a length just under 128, and a later run at 128."""
    model, usual = load(name), tokens(128)
    model.run(usual)
    pairs = [(seconds_for(model, tokens(n)), seconds_for(model, usual)) for n in range(113, 128)]
    return tuple(map(statistics.median, zip(*pairs, strict=True)))


def main():
    print(f"{processor()}, ONNX Runtime {libraries()[1].__version__}\n")
    print("| Model | Splice, ms | ONNX Runtime, ms | Speed-up | The provider adds, µs | Share |")
    print("|---|---|---|---|---|---|")
    ratios = []
    for name in SHARED_MODELS + DOWNLOADED_MODELS:
        own, bridge = measure(name)
        ratios.append(1 / own.ratio)
        added = f"{(bridge.ratio - 1) * own.ours * 1e6:.0f} | {bridge.ratio - 1:.1%}"
        times = f"{own.ours * 1e3:.3f} | {own.theirs * 1e3:.3f}"
        print(f"| `{name}` | {times} | {ratios[-1]:.2f} | {added} |")
    print(f"\nGeometric mean: {statistics.geometric_mean(ratios):.2f}. Lowest: {min(ratios):.2f}\n")
    for name in DOWNLOADED_MODELS:
        first, later = new_length(name)
        print(f"{name}: a new length takes {first * 1e3:.0f} ms, or {first / later:.1f} runs")


if __name__ == "__main__":
    main()
