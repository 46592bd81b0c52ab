"""How good placement is, and how long it takes: `./dev bench placement [MODEL...]`."""

import argparse
import os
import statistics
import tempfile
import time
from contextlib import ExitStack
from unittest import mock

import splice
from splice.loading.graphs import graph_of
from splice.planning import placement, search
from splice.planning.placement import Policy, place
from splice.planning.support_query import SupportQuery
from splice.planning.vendors import Vendors, discover
from tests.benchmarks.method import MODELS, processor
from tests.placement.graphs import Market, vendor_dir
from tests.support.models import random_inputs

SMALL_GRAPHS = 100


def against_brute_force():
    markets = [Market.draw(1000 + seed, 5 + seed % 4) for seed in range(SMALL_GRAPHS)]
    best = [market.best() for market in markets]
    for name, in_full in ("As it is", True), ("Without the full search", False):
        with mock.patch.object(placement, "solve", lambda p, f=in_full: search.solve(p, f)):
            ratios = [m.price_of(m.load()) / b for m, b in zip(markets, best, strict=True)]
        print(
            f"{name}: {sum(ratio <= 1.02 for ratio in ratios)} of {len(ratios)} graphs within 2% "
            f"of brute force; mean {statistics.mean(ratios):.3f}, worst {max(ratios):.3f}"
        )


def at_scale():
    """From the simplified graph to the decision, with asking the vendors and wording reasons."""
    market = Market.draw(5, 10_000)
    vendors = Vendors(discover([vendor_dir()]), 1, market.options())
    graph, devices = graph_of(vendors, market.model()), vendors.named(list(market.costs))
    times = []
    for _ in range(3):
        start = time.perf_counter()
        place(SupportQuery(vendors.environment, graph, {}), devices, None, Policy(by_cost=True))
        times.append(time.perf_counter() - start)
    print(f"Placing 10,000 operators on three vendors: {statistics.median(times):.2f} s\n")


def runner(stack, model):
    bound = stack.enter_context(stack.enter_context(model).bind())
    for array, value in zip(bound.inputs, random_inputs(model), strict=True):
        array[...] = value
    return bound.run


def once(run):
    start = time.perf_counter()
    run()
    return time.perf_counter() - start


def over_singles(tuned, singles):
    """The tuned plan's time over that of the best single vendor, and that vendor."""
    with ExitStack() as stack:
        ours = runner(stack, tuned)
        theirs = {name: runner(stack, model) for name, model in singles.items()}
        rough = {name: once(run) for name, run in theirs.items()}
        close = [name for name in theirs if rough[name] < 5 * min(rough.values()) + 1e-3]
        return max((alternate(ours, theirs[name]), name) for name in close)


def alternate(ours, theirs, seconds=0.6):
    """Run by run, since a ratio near 1 needs many more rounds than `compare` has time for."""
    ours(), theirs()
    end, ratios = time.perf_counter() + seconds, []
    while len(ratios) < 5 or time.perf_counter() < end:
        a, b, c, d = map(once, (ours, theirs, theirs, ours))
        ratios.append((a + d) / (b + c))
    return statistics.median(ratios)


def public_models(paths):
    print("| Model | Tuning, s | Partitions | Best single vendor | Same plan | Tuned over it |")
    print("|---|---|---|---|---|---|")
    worst = 0
    for path in paths:
        start = time.perf_counter()
        tuned = splice.load(path, tune=True, threads=1)
        seconds, plan = time.perf_counter() - start, tuned.plan
        names = {other.vendor for each in plan.placements for other in each.alternatives}
        names.update(each.label for each in plan.partitions)
        singles = {name: splice.load(path, [name], threads=1) for name in names}
        ratio, name = over_singles(tuned, singles)
        same = "yes" if plan.partitions == singles[name].plan.partitions else "no"
        worst = max(worst, ratio)
        cells = path.stem, f"{seconds:.1f}", len(plan.partitions), name, same, f"{ratio:.2f}"
        print(f"| {' | '.join(map(str, cells))} |", flush=True)
    print(f"\nThe worst of {len(paths)}: {worst:.2f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", help="names; default: every public model")
    names = parser.parse_args().models
    paths = [MODELS / f"{name}.tflite" for name in names] or sorted(MODELS.glob("*.tflite"))
    print(f"{processor()}\n")
    with tempfile.TemporaryDirectory() as cache:
        os.environ["XDG_CACHE_HOME"] = cache
        against_brute_force()
        at_scale()
        public_models(paths)


if __name__ == "__main__":
    main()
