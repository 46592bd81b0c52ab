"""The checks of single operators, on vendors whose arithmetic is wrong, or merely different."""

import shlex
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import splice
from splice.conformance import numbers
from splice.importers.tflite.reader import read_tflite
from splice.planning.hosting import Hosting
from tests.support import oracles

DENSE = "FULLY_CONNECTED"


@pytest.mark.parametrize(
    ("vendor", "habit", "rule"),
    [
        ("dense", "needs_bias", "5.5"),
        ("dense", "rounds_once", "5.6"),
        ("dense", "drops_tail", "9.1"),
        ("dense", "sums_pairs_in_16_bits", "9.1"),
        ("roughly", "drops_tail", "9.2"),
        ("roughly", "shortens_multiplier", "9.2"),
        ("dense", "halves_weights", "9.3"),
        ("dense", "takes_first_scale", "9.4"),
    ],
)
def test_a_fault_breaks_its_rule_and_its_saved_model_repeats_it(
    vendor, habit, rule, subject, settings
):
    outcome = numbers.check(DENSE, subject(vendor, habit), settings)
    failure = next(each for each in outcome.failures if each.rule == rule)
    assert any(cell.failed for cell in outcome.cells)
    assert Path(failure.model).stat().st_size < 2000
    assert shlex.split(failure.command)[-4:] == [
        *("--option", f"{vendor}.habit={habit}", "--model", failure.model)
    ]

    again = numbers.check_model(failure.model, subject(vendor, habit), settings)
    assert [each.rule for each in again.failures] == [rule]
    mended = numbers.check_model(failure.model, subject(vendor), settings)
    assert (mended.ran, mended.failures) == (1, ())


@pytest.mark.parametrize(
    ("vendor", "habit", "name"),
    [
        ("dense", "none", DENSE),
        ("dense", "none", "fusions_float32"),
        ("dense", "rounds_source", DENSE),
        ("roughly", "rounds_once", DENSE),
        ("roughly", "rounds_once", "fusions_int8"),
    ],
)
def test_what_the_specification_allows_passes(vendor, habit, name, subject, settings):
    outcome = numbers.check(name, subject(vendor, habit), settings)
    assert outcome.failures == ()
    assert outcome.ran > 50


@pytest.mark.parametrize("seed", range(6))
def test_a_skipped_zero_weight_is_found_with_any_seed(seed, subject, settings):
    faulty = subject("dense", "skips_zero_weights")
    outcome = numbers.check("non_finite", faulty, replace(settings, seed=seed))
    assert {each.rule for each in outcome.failures} == {"9.3"}


def test_shapes_shrink_to_the_least_that_fail(subject, settings):
    (failure, *_) = numbers.check(DENSE, subject("roughly", "drops_tail"), settings).failures
    data = Path(failure.model).read_bytes()
    (graph,) = read_tflite(data).graphs
    units, depth = graph.tensors[graph.operators[0].inputs[1]].shape
    assert units == 1
    assert 32 < depth < 40
    with np.load(failure.inputs) as inputs:  # It is an ordinary model, which others run too.
        oracles.Micro(data).run(*inputs.values())


def test_the_matrix_says_what_was_claimed_and_why_not(subject, settings):
    outcomes = [numbers.check(name, subject("dense"), settings) for name in (DENSE, "TANH")]
    cells = {(cell.operator, cell.type): cell for cell in numbers.support_matrix(outcomes)}
    whole, real, refused = (cells[DENSE, dtype] for dtype in ("int8", "float32", "uint8"))
    assert whole.offered > whole.claimed == whole.exact == whole.ran > 0
    assert (real.exact, real.ran) == (0, real.offered)
    assert cells[DENSE, "dynamic_range"].ran > 0
    assert (refused.claimed, refused.reason) == (0, "it takes float32 and int8")
    assert (outcomes[1].ran, outcomes[1].failures) == (0, ())


def test_a_case_that_does_not_fit_is_noted_and_the_rest_run(subject, settings):
    outcome = numbers.check(DENSE, subject("dense", "is_small"), settings)
    assert outcome.failures == ()
    assert "the weights do not fit" in outcome.notes[0]
    assert 0 < outcome.ran < sum(cell.claimed for cell in outcome.cells)


def test_a_crash_in_another_process_is_shrunk_too(subject, settings):
    isolated = subject("dense", "crashes", hosting=Hosting(isolate=True))
    (failure,) = numbers.check(DENSE, isolated, settings).failures
    assert failure.rule == "5.5"
    assert "SIGSEGV" in failure.message
    assert ", 33)" in failure.message


def test_a_seed_repeats_a_run_and_another_differs(subject, settings):
    wrong = subject("dense", "drops_tail")
    first, second = (numbers.check(DENSE, wrong, settings) for _ in range(2))
    assert first == second != numbers.check(DENSE, wrong, replace(settings, seed=1))


def test_a_failure_is_reported_even_if_it_cannot_be_saved(subject, settings):
    settings.folder.write_text("in the way")
    (failure, *_) = numbers.check(DENSE, subject("dense", "drops_tail"), settings).failures
    assert "values" in failure.message
    assert "cannot save in" in failure.message


def test_an_unknown_check_is_refused(subject, settings):
    with pytest.raises(splice.InputError, match="no numerical check 'CONV'"):
        numbers.check("CONV", subject("dense"), settings)
