"""Runs placements of a graph on random inputs, and times them.

Tuning keeps the least of its samples. Other work on the machine can only add time, and the cache
would keep that addition long after the work has ended.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import TypeVar

import numpy as np

from splice.ir.graph import Graph, ModelFile
from splice.native.environment import Environment
from splice.native.session import LoadedPlan
from splice.planning.decision import Decision
from splice.planning.entry import choose_entry
from splice.planning.plan import Plan, make_plan
from splice.runtime.arrays import random_input
from splice.runtime.bound import BoundModel
from splice.runtime.plans import ReadyPlan

T = TypeVar("T")

_ROUNDS = 7
_BATCH_SECONDS = 0.01


@contextmanager
def bind_placement(
    environment: Environment, graph: Graph, decision: Decision, max_ops: int | None = None
) -> Iterator[tuple[Plan, BoundModel]]:
    """Loads a placement and binds random inputs. Profiles give operators' indices in `graph`."""
    numbered = tuple(replace(op, source=index) for index, op in enumerate(graph.operators))
    graph = replace(graph, operators=numbered)
    entry = choose_entry(ModelFile((graph,)), None)
    plan = make_plan(environment, entry, graph, decision, max_ops)
    instances = list(dict.fromkeys(choice.device.instance for choice in decision.choices))
    with (
        LoadedPlan(environment, plan.data, plan.constants, instances) as loaded,
        BoundModel(environment, ReadyPlan(plan, loaded), {}, {}) as bound,
    ):
        generator = np.random.default_rng(0)
        for port, array in zip(plan.inputs, bound.inputs, strict=True):
            array[...] = random_input(port, generator)
        yield plan, bound


def sample(measure: Callable[[], T], seconds: float, maximum: int = 200) -> list[T]:
    """Calls `measure` once, which may be slow, and then again for about `seconds`."""
    results = [measure()]
    end = time.perf_counter() + seconds
    results.append(measure())
    while len(results) < maximum and time.perf_counter() < end:
        results.append(measure())
    return results


def run_ns(bound: BoundModel, seconds: float = _BATCH_SECONDS) -> float:
    def once() -> int:
        start = time.perf_counter_ns()
        bound.run()
        return time.perf_counter_ns() - start

    return min(sample(once, seconds))


def time_interleaved(models: Sequence[BoundModel]) -> list[float]:
    """Gives each model's time. Interleaving short runs spreads the machine's noise over all."""
    rounds = [[run_ns(bound) for bound in models] for _ in range(_ROUNDS if models[1:] else 1)]
    return [min(times) for times in zip(*rounds, strict=True)]
