"""Measurements in place of estimates, and their cache.

A slow kernel takes at least a millisecond, and the others take microseconds at their quickest. No
test depends on which of two slow plans is faster, because a busy machine would decide that.
"""

import errno
import itertools
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import splice
from splice.runtime.tuning import tuner
from tests.placement.graphs import chain, load, owners_of, vendor_dir
from tests.support.cases import Case
from tests.support.models import demo_model

KINDS = ["NEG", "NEG", "ABS", "ABS"]
SPLIT = ["beta", "beta", "alpha", "alpha"]


def tuned(first="alpha", shape=(4,), tune=True, **habits):
    """Each vendor is slow at one kind of operator, and claims to be slow at the other."""
    options = {
        first: {"slow": "NEG", "costs": "1,1,900000,900000", **habits},
        "beta": {"slow": "ABS", "costs": "900000,900000,1,1"},
    }
    return load(chain(KINDS, shape), [first, "beta"], placement="cost", tune=tune, options=options)


@pytest.fixture
def timed(monkeypatch):
    """Lists what is measured, as against found in the cache."""
    calls = []

    def watch(name):
        real = getattr(tuner, name)
        monkeypatch.setattr(tuner, name, lambda *given: calls.append(name) or real(*given))

    watch("measure")
    watch("time_interleaved")
    return calls


@pytest.mark.parametrize("first", ["alpha", "opaque"])
def test_measurements_overrule_false_estimates(first):
    """`opaque` cannot time its own kernels."""
    assert owners_of(tuned(first, tune=False)) == [first, first, "beta", "beta"]
    model = tuned(first)
    assert (model.plan.policy, owners_of(model)) == ("tuned", ["beta", "beta", first, first])
    assert model.plan.placements[0].alternatives[0].estimated_ns > 900_000


def test_interruptions_are_not_taken_for_a_kernels_time(monkeypatch):
    profile, pauses = splice.BoundModel.profile, itertools.cycle([100, 0, 100])

    def interrupted(bound):
        pause = next(pauses)
        return [replace(span, seconds=span.seconds + pause) for span in profile(bound)]

    monkeypatch.setattr(splice.BoundModel, "profile", interrupted)
    model = tuned()
    assert owners_of(model) == SPLIT
    assert max(each.estimated_ns for each in model.plan.placements) < 50e9


def test_a_second_load_measures_nothing(timed):
    first = tuned()
    assert timed == ["measure", "measure", "time_interleaved"]
    second = tuned()
    assert len(timed) == 3
    assert second.plan.placements == first.plan.placements


def test_another_model_or_option_is_measured_afresh(timed):
    tuned()
    tuned(shape=(5,))
    assert timed.count("measure") == 4
    tuned(launch_ns=7)
    assert timed.count("measure") == 5


@pytest.mark.parametrize(
    "damage", [lambda data: data[:0], lambda data: data[:-9], lambda data: data.replace(b".", b"9")]
)
def test_a_damaged_cache_is_mended(cache, timed, damage):
    tuned()
    for entry in cache.iterdir():
        entry.write_bytes(damage(entry.read_bytes()))
    assert owners_of(tuned()) == owners_of(tuned()) == SPLIT
    assert timed.count("measure") == 4


def test_a_cache_that_cannot_be_made_only_costs_time(cache):
    cache.parent.mkdir(parents=True)
    cache.write_text("in the way")
    assert owners_of(tuned()) == SPLIT
    assert cache.read_text() == "in the way"


@pytest.mark.parametrize("code", [errno.ENOSPC, errno.EROFS])
def test_a_write_that_fails_halfway_leaves_nothing(cache, monkeypatch, code):
    write = Path.write_bytes

    def fail(path, data):
        write(path, data[:40])
        raise OSError(code, "it cannot be written")

    monkeypatch.setattr(Path, "write_bytes", fail)
    assert owners_of(tuned()) == SPLIT
    assert list(cache.iterdir()) == []


def test_a_vendor_that_fails_keeps_its_estimates():
    with pytest.warns(splice.VendorWarning) as caught:
        model = tuned(fails="NEG")
    assert "could not time alpha" in str(caught[0].message)
    assert "the kernel broke" in str(caught[0].message)
    assert (owners_of(model)[0], model.plan.placements[0].estimated_ns) == ("alpha", 1)


def test_tuning_keeps_to_pins_and_limits(cli, saved):
    settings = "--option", "alpha.slow=NEG", "--option", "beta.slow=ABS", "--vendors", "alpha,beta"
    limits = "--pin", "3=alpha", "--max-partitions", 2, "--library-dir", vendor_dir()
    model = saved(chain(["ABS", "NEG", "NEG", "NEG"]))
    report = cli("inspect", model, "--tune", *settings, *limits, "--json").json
    # The fastest plan ends on beta, and the fastest that ends on alpha has three partitions.
    assert (report["policy"], report["operators"][3]["vendor"]) == ("tuned", "alpha")
    assert len(report["partitions"]) <= 2


def test_operators_that_fold_away_do_not_shift_the_measurements():
    case = Case(0)
    folded = case.operator("NEG", [case.constant(np.ones(4, np.float32))])
    x = case.operator("ADD", [case.input((4,)), folded])
    data = case.model(case.operator("ABS", [case.operator("NEG", [x])]))
    options = {"alpha": {"slow": "NEG"}, "beta": {"slow": "ABS"}}
    plan = load(data, ["alpha", "beta"], tune=True, options=options).plan
    assert [plan.partitions[p.partition].vendor for p in plan.placements[2:]] == ["beta", "alpha"]


def test_the_bundled_vendors_tune():
    model = splice.load(demo_model(), ["reference", "cpu"], tune=True, threads=1)
    assert model.plan.policy == "tuned"
    assert {owners_of(model)[p.index] for p in model.plan.placements if "CONV" in p.kind} == {"cpu"}
