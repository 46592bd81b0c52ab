"""Placement by cost, on vendors whose costs are declared."""

import math
import shutil

import numpy as np
import pytest

import splice
from tests.placement.graphs import DECLINED, VENDORS, Market, chain, load, owners_of, vendor_dir
from tests.support.models import random_inputs

EVERY_OTHER = {"alpha": {"costs": "10,-1", "launch_ns": 20_000}, "beta": {"costs": 5000}}


@pytest.fixture
def alpha_only(tmp_path):
    shutil.copy(vendor_dir() / "libsplice_vendor_alpha.so", tmp_path)
    return [tmp_path]


@pytest.mark.parametrize("seed", range(40))
def test_within_two_percent_of_brute_force(seed):
    market = Market.draw(seed, 4 + seed % 5, VENDORS[: 2 + bool(seed % 4)])
    model = market.load()
    price = market.price_of(model)
    assert price <= 1.02 * market.best()
    assert model.plan.estimated_ns == pytest.approx(price, abs=1)


def test_partitions_are_ordered_so_that_the_costly_launch_happens_once():
    """Two crossing chains run as alpha, beta, alpha or as beta, alpha, beta."""
    costs = {"alpha": [1, DECLINED, DECLINED, 1], "beta": [DECLINED, 1, 1, DECLINED]}
    for costly, cheap in ("alpha", "beta"), ("beta", "alpha"):
        launches, rates = {costly: 9000, cheap: 1000}, dict.fromkeys(costs, 10**9)
        plan = Market([(0,), (1,), (0,), (3,)], 16, costs, launches, rates).load().plan
        assert [each.vendor for each in plan.partitions] == [cheap, costly, cheap]


@pytest.mark.parametrize("seed", range(20))
def test_within_two_percent_under_a_limit(seed):
    market, most = Market.draw(100 + seed, 7), 1 + seed % 3
    best = market.best(most)
    if best == math.inf:
        with pytest.raises(splice.UnsupportedError, match=f"limit on partitions is {most}, and"):
            market.load(max_partitions=most)
    else:
        model = market.load(max_partitions=most)
        assert len(model.plan.partitions) <= most
        assert market.price_of(model) <= 1.02 * best


@pytest.mark.parametrize("seed", range(8))
def test_never_worse_than_one_vendor_with_fallback(seed):
    market = Market.draw(seed, 60)
    model = market.load()
    for first in VENDORS:
        single = market.load([first, *(v for v in VENDORS if v != first)], "preference")
        assert market.price_of(model) <= market.price_of(single)
    inputs = random_inputs(model)
    np.testing.assert_equal(model.run(*inputs), single.run(*inputs))


def test_a_long_chain_gets_its_cheapest_placement():
    """Too long to search in full. Only the stretches of five repay their two cuts."""
    costs = ([10] * 5 + [90_000] + [10] + [90_000]) * 25
    market = Market(
        [(op,) for op in range(len(costs))],
        4096,
        {"alpha": costs, "beta": [10_000] * len(costs)},
        {"alpha": 10_000, "beta": 1000},
        {"alpha": 10**9, "beta": 10**12},
    )
    assert owners_of(market.load()) == (["alpha"] * 5 + ["beta"] * 3) * 25


def test_parallel_branches_share_one_launch():
    """No one branch repays the accelerator's launch, and all of them together do."""
    count = 15
    reads = [each for branch in range(count) for each in ((0,), (2 * branch + 1,))]
    market = Market(
        reads,
        16,
        {"alpha": [10, DECLINED] * count, "beta": [10_000] * len(reads)},
        {"alpha": 50_000, "beta": 1000},
        dict.fromkeys(VENDORS, 10**12),
    )
    assert [each.vendor for each in market.load().plan.partitions] == ["alpha", "beta"]


def test_an_accelerator_for_every_other_operator_is_left_unused():
    data = chain(["NEG"] * 20)
    plan = load(data, ["alpha", "beta"], placement="cost", options=EVERY_OTHER).plan
    assert [each.vendor for each in plan.partitions] == ["beta"]
    assert plan.notes == (
        "alpha is left unused: it is faster at 10 of 20 operators, by 49.9 us in all, but giving "
        "it those makes 20 partitions, and their launches and copies add 652 us.",
    )
    lost, declined = plan.placements[:2]
    cuts = "it is faster here, but the cuts would cost more than it saves"
    assert (lost.reason, lost.estimated_ns) == (f"cheapest; alpha lost: {cuts}", 5000)
    assert lost.alternatives == (splice.Alternative("alpha", True, 10, cuts),)
    assert declined.reason == "alpha declined: it has no price for this operator"
    assert len(load(data, ["alpha", "beta"], options=EVERY_OTHER).plan.partitions) == 20


def test_inspect_says_why_it_is_unused(cli, saved):
    model = saved(chain(["NEG"] * 20))
    settings = "--option", "alpha.costs=1,-1", "--library-dir", vendor_dir()
    outcome = cli("inspect", model, "--vendors", "alpha", "--placement", "cost", *settings)
    assert "alpha is left unused: it is faster at 10 of 20" in " ".join(outcome.out.split())


def test_cost_is_the_default_only_when_no_vendor_is_named(alpha_only):
    def place(costs, *vendors):
        options = {"alpha": {"costs": costs, "launch_ns": 1}}
        data = chain(["NEG", "ABS"], (4096,))
        model = splice.load(data, vendors or None, library_dirs=alpha_only, options=options)
        return model.plan.policy, owners_of(model)

    assert place("1,1") == ("cost", ["alpha", "alpha"])
    assert place("1,90000") == ("cost", ["alpha", "cpu"])
    assert place("1,90000", "alpha") == ("preference", ["alpha", "alpha"])


def test_vendors_that_are_not_listed_compete_only_if_they_are_needed():
    def place(costs, **more):
        options = {"alpha": {"costs": costs}}
        data = chain(["ABS"] * 2)
        return owners_of(load(data, ["alpha"], placement="cost", options=options, **more))

    assert place("90000") == ["alpha", "alpha"]
    assert place("90000,-1") == ["cpu", "cpu"]
    with pytest.raises(splice.UnsupportedError, match="turning strict off"):
        place("90000,-1", strict=True)


def test_an_accelerator_without_estimates_gets_only_what_repays_a_launch(alpha_only):
    small, large = (
        splice.load(chain(["ABS"] * 8, (length,)), library_dirs=alpha_only, threads=1)
        for length in (4, 1 << 20)
    )
    assert (set(owners_of(small)), set(owners_of(large))) == ({"cpu"}, {"alpha"})
    placement = large.plan.placements[0]
    cpu = next(each for each in placement.alternatives if each.vendor == "cpu")
    assert placement.estimated_ns == pytest.approx(cpu.estimated_ns / 2, abs=1)
    assert any(note.startswith("alpha gives no estimate for 8 ") for note in large.plan.notes)


def test_a_call_to_another_process_is_priced():
    options = {"alpha": {"costs": 10, "launch_ns": 1}, "beta": {"costs": 5000, "launch_ns": 1}}
    arguments = {"vendors": ["alpha", "beta"], "placement": "cost", "options": options}
    assert owners_of(load(chain(["NEG"]), **arguments)) == ["alpha"]
    assert owners_of(load(chain(["NEG"]), isolate=["alpha"], **arguments)) == ["beta"]


def test_a_saved_plan_keeps_its_reasons():
    model = load(chain(["NEG"] * 4), ["alpha", "beta"], placement="cost", options=EVERY_OTHER)
    restored = load(model.to_bytes(), None).plan
    for name in ("placements", "policy", "estimated_ns", "notes"):
        assert getattr(restored, name) == getattr(model.plan, name)


def test_a_model_with_nothing_to_place():
    assert splice.load(chain([]), tune=True, max_partitions=1).plan.partitions == ()
