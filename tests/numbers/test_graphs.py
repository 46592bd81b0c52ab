"""The random graphs: that they are sound, and that they catch a compiler that fuses wrongly."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import splice
from splice.conformance import numbers
from splice.conformance.numbers.cases import control, networks
from splice.conformance.numbers.runner import RUNS
from splice.importers.tflite.reader import read_tflite
from splice.planning import compilers
from tests.numbers import passes
from tests.support import oracles
from tests.support.cases import Case, run_on

# The `compiler` fixture makes it wrong.
COMPILED = numbers.Subject("reference")


@pytest.fixture
def compiler(monkeypatch):
    """Puts a function from graph to graph in front of the device under test."""
    plain, opened = compilers.executable, numbers.runner.Reference.__init__
    references = []

    def open_reference(self, *arguments):
        opened(self, *arguments)
        references.append(self._device)

    def install(change):
        monkeypatch.setattr(numbers.runner.Reference, "__init__", open_reference)
        monkeypatch.setattr(
            compilers,
            "executable",
            lambda environment, device, graph, *more: plain(
                environment, device, graph if device in references else change(graph), *more
            ),
        )

    return install


def kinds(failure):
    return [op.kind for op in read_tflite(Path(failure.model).read_bytes()).graphs[0].operators]


@pytest.mark.parametrize(
    ("rewrite", "check", "culprit"),
    [
        (passes.folds_any_padding, "fusions_int8", "PAD"),
        (passes.folds_any_padding, "fusions_float32", "PAD"),
        (passes.folds_padding_into_pools, "fusions_int8", "PAD"),
        (passes.cancels_any_transposes, "fusions_uint8", "TRANSPOSE"),
        (passes.overwrites_an_activation, "fusions_float32", "RELU"),
        (passes.skips_a_rounding, "pairs_int8", "QUANTIZE"),
        (passes.activates_after_the_residual, "fusions_float32", "ADD"),
        (passes.forgets_a_slices_corner, "pairs_int8", "SLICE"),
        (passes.joins_in_order_of_making, "fusions_int16", "CONCATENATION"),
        (passes.activates_in_place, "fusions_float32", "RELU6"),
    ],
    ids=lambda value: getattr(value, "__name__", value),
)
@pytest.mark.slow
def test_a_bad_fusion_is_caught_and_shrunk(rewrite, check, culprit, compiler, settings):
    compiler(lambda graph: passes.applied(rewrite, graph))
    (failure, *_) = numbers.check(check, COMPILED, settings).failures
    assert culprit in kinds(failure)
    assert 2 <= len(kinds(failure)) <= 4
    assert numbers.check_model(failure.model, COMPILED, settings).failures


def test_a_fault_that_needs_other_cases_beside_it_is_saved_with_one(compiler, settings):
    def shares_equal_sized_weights(graph):
        seen = {}
        tensors = [
            replace(t, data=seen.setdefault((t.type, t.shape), t.data)) if t.is_constant else t
            for t in graph.tensors
        ]
        return replace(graph, tensors=tuple(tensors))

    compiler(shares_equal_sized_weights)
    (failure, *_) = numbers.check("REVERSE_V2", COMPILED, settings).failures
    assert kinds(failure) == ["REVERSE_V2"] * 2
    assert numbers.check_model(failure.model, COMPILED, settings).failures


@pytest.mark.parametrize("kind", ["IF", "WHILE", "ASSIGN_VARIABLE"])
def test_a_fault_in_control_flow_is_saved_as_a_model(kind, compiler, settings):
    def change(op, graph):
        if op.kind == kind == "ASSIGN_VARIABLE":  # It writes back what it read.
            reads = (each for each in graph.operators if each.inputs == op.inputs[:1])
            return next((replace(op, inputs=(*r.inputs, *r.outputs)) for r in reads), op)
        if op.kind == kind:  # It subtracts where it should add.
            inner = {
                name: replace(
                    body,
                    operators=tuple(
                        replace(o, kind=o.kind.replace("ADD", "SUB")) for o in body.operators
                    ),
                )
                for name, body in op.subgraphs.items()
            }
            return replace(op, subgraphs=inner)
        return op

    compiler(lambda g: replace(g, operators=tuple(change(op, g) for op in g.operators)))
    (failure, *_) = numbers.check("control_flow", COMPILED, settings).failures
    assert kind in kinds(failure)
    assert numbers.check_model(failure.model, COMPILED, settings).failures


def test_deep_results_neither_saturate_nor_fade():
    variety = []
    for seed in range(100):
        case = Case(seed)
        results = run_on("reference", case.model(networks.network(case, "int8")), case.values)
        variety += [len(np.unique(each)) for each in results if each.size > 100]
    assert np.percentile(variety, 10) > 10
    assert np.median(variety) > 50


@pytest.mark.parametrize("seed", range(30))
def test_float_graphs_mean_the_same_to_litert(seed):
    case = Case(seed)
    data = case.model(networks.network(case, "float32"))
    expected = oracles.LiteRt(data).run(*case.values)
    case.assert_matches(run_on("reference", data, case.values), expected)


@pytest.mark.parametrize("form", control.FORMS, ids=str)
def test_control_flow_means_the_same_to_litert(form):
    for seed in range(4):
        case = Case(seed)
        data = case.model(form.make(case, form.dtype))
        oracle = oracles.LiteRt(data)
        with splice.load(data, ["reference"]) as model:
            for _ in range(RUNS):
                for ours, theirs in zip(
                    model.run(*case.values), oracle.run(*case.values), strict=True
                ):
                    oracles.assert_identical(ours, theirs)
