"""Pins, the limit on partitions, and wrong arguments."""

import numpy as np
import pytest

import splice
from tests.placement.graphs import Market, chain, load, owners_of, vendor_dir

SIX = chain(["ABS"] * 6)


def test_pins_hold_against_cost_and_the_later_one_wins():
    model = splice.load(SIX, pin={range(1, 5): "reference", np.int64(3): "cpu"})
    assert owners_of(model)[1:5] == ["reference", "reference", "cpu", "reference"]
    assert {each.reason for each in model.plan.placements[1:5]} == {"pinned"}


def test_a_pin_draws_its_neighbours_when_that_saves_cuts():
    options = {"alpha": {"costs": 200}, "beta": {"costs": 100}}
    arguments = {"placement": "cost", "options": options, "pin": {2: "alpha"}}
    assert owners_of(load(SIX, ["beta", "alpha"], **arguments)) == ["alpha"] * 6
    assert owners_of(load(SIX, ["beta"], **arguments)).count("alpha") == 1


def test_pins_on_the_command_line(cli, saved):
    pins = "--pin", "4=cpu", "--pin", "0,2-4=reference", "--pin", "4=cpu"
    report = cli("inspect", saved(SIX), "--vendors", "cpu", *pins, "--json").json
    on_reference = [op["index"] for op in report["operators"] if op["vendor"] == "reference"]
    assert on_reference == [0, 2, 3]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        *((["--pin", pin], "as in 3=cpu") for pin in ("cpu", "3=", "=cpu", "4-2=cpu", "-1=cpu")),
        (["--pin", "2-999999999=cpu"], "operator 999999999; the model has 6"),
        (["--pin", "2=cup"], "no vendor 'cup'"),
        (["--placement", "speed"], "must be 'cost' or 'preference'"),
        (["--placement", "preference", "--tune"], "cannot go with"),
        (["--max-partitions", "2", "--pin", "0,5=cpu", "--pin", "3=reference"], "found is 3"),
        (["--max-partitions", "2", "--max-partition-ops", "2"], "found is 3"),
    ],
)
def test_mistakes_on_the_command_line(cli, saved, arguments, words):
    cli("inspect", saved(SIX), *arguments).assert_refused(words)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"pin": {"0": "cpu"}}, "give an index or a range"),
        ({"pin": {1.0: "cpu"}}, "give an index or a range"),
        ({"pin": {range(3, 3): "cpu"}}, "empty"),
        ({"pin": {-1: "cpu"}}, "operator -1; the model has 6"),
        ({"pin": [0]}, "pin must map"),
        ({"max_partitions": 0}, "max_partitions must be a whole number"),
    ],
)
def test_wrong_arguments(arguments, words):
    with pytest.raises(splice.InputError, match=words):
        splice.load(SIX, **arguments)


@pytest.mark.parametrize("given", [{"tune": True}, {"placement": "cost"}, {"max_partitions": 1}])
def test_a_saved_plan_is_not_placed_again(given):
    with pytest.raises(splice.InputError, match=f"{next(iter(given))} has no effect"):
        splice.load(splice.load(SIX).to_bytes(), **given)


def test_by_preference_a_limit_keeps_the_most_work_on_the_first_vendor():
    options = {"alpha": {"costs": "1,-1,1,1,1,-1"}}
    model = load(SIX, ["alpha", "cpu"], options=options, max_partitions=3)
    assert owners_of(model) == ["cpu", "cpu", "alpha", "alpha", "alpha", "cpu"]
    assert model.plan.placements[0].reason == (
        "alpha lost: it would take more partitions than the limit"
    )


def test_a_limit_on_a_long_chain_of_equal_stretches():
    """Every stretch gains the same, so no surcharge on launches picks out just some of them."""
    market = Market(
        [(op,) for op in range(120)],
        16,
        {"alpha": [-1, 10, 10] * 40, "beta": [50_000] * 120},
        {"alpha": 1000, "beta": 1000},
        {"alpha": 10**9, "beta": 10**9},
    )
    model = market.load(max_partitions=10)
    assert len(model.plan.partitions) == 10
    assert owners_of(model).count("alpha") == 10


def test_a_vendor_that_the_limit_shuts_out_is_explained(cli, saved):
    settings = "--option", "alpha.costs=1,-1", "--option", "alpha.launch_ns=1"
    more = "--library-dir", vendor_dir(), "--vendors", "alpha,reference", "--placement", "cost"
    model = saved(chain(["ABS"] * 2, (4096,)))
    outcome = cli("inspect", model, *settings, *more, "--max-partitions", 1)
    assert "makes 2 partitions, and the limit is 1" in " ".join(outcome.out.split())
