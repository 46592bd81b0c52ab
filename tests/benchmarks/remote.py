"""What it costs to run a vendor in another process: `./dev bench remote`."""

from functools import partial

import splice
from tests.benchmarks.method import MODELS, compare, processor
from tests.support.models import adder, random_inputs


def main():
    print(f"{processor()}\n\n| | In process | Isolated | Launcher on this machine |")
    print("|---|---|---|---|")
    for name, source in (
        ("One `ADD` of six elements", adder()),
        ("MobileNetV2, int8", MODELS / "mobilenet_v2_100_224_int8.tflite"),
    ):
        load = partial(splice.load, source, ["cpu"], threads=1)
        here = load()
        inputs = random_inputs(here)
        results = [
            compare(partial(there.run, *inputs), partial(here.run, *inputs))
            for there in (load(isolate=True), load(launcher="env"))
        ]
        cells = [f"{each.ours * 1e6:,.0f} µs ({each.ratio:.2f} times)" for each in results]
        print(f"| {name} | {results[0].theirs * 1e6:,.1f} µs | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
