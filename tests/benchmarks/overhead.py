"""The cost of a call, on a model that adds two arrays of four floats: `./dev bench overhead`."""

import statistics

from ai_edge_litert.interpreter import Interpreter

import splice
from tests.benchmarks.method import compare, processor
from tests.support import native
from tests.support.cases import Case


def main():
    case = Case(0)
    data = case.model(case.operator("ADD", [case.operand((1, 4), "float32") for _ in range(2)]))
    a, b = case.values
    model = splice.load(data, ["cpu"], strict=True, threads=1)
    peer = Interpreter(model_content=data, num_threads=1)
    peer.allocate_tensors()

    def through_splice():
        return model.run(a, b)

    def through_litert():
        peer.set_tensor(0, a)
        peer.set_tensor(1, b)
        peer.invoke()
        return peer.get_tensor(2)

    print(f"{processor()}\n\n| Call | ns | Against | ns | Result |\n|---|---|---|---|---|")
    for ours, theirs, result in (
        (
            "`Model.run`",
            "LiteRT's `set_tensor` twice, `invoke`, `get_tensor`",
            compare(through_splice, through_litert),
        ),
        ("`BoundModel.run`", "LiteRT's `invoke`", compare(model.bind([a, b]).run, peer.invoke)),
    ):
        times = f"{result.ours * 1e9:.0f} | {theirs} | {result.theirs * 1e9:.0f}"
        print(f"| {ours} | {times} | ratio {result.ratio:.2f} |")

    build = native.build("host")
    lines = build.run("time_invoke", build.directory / "vendors/cpu/libsplice_vendor_cpu.so")
    rounds = [tuple(map(float, line.split())) for line in lines.splitlines()]
    dispatched, direct = map(statistics.median, zip(*rounds, strict=True))
    extra = statistics.median(ours - theirs for ours, theirs in rounds)
    print(
        f"| `SpliceDispatchInvoke` | {dispatched:.1f} | The vendor's `Invoke` | {direct:.1f} "
        f"| {extra:+.1f} ns |"
    )


if __name__ == "__main__":
    main()
