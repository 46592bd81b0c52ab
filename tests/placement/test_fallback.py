"""A vendor that claims an operator, and then fails to compile or load it."""

import numpy as np
import pytest

import splice
from splice.planning import compilers
from tests.placement.graphs import chain, load, owners_of

X = np.float32([1, -2, 3, -4])
FULL = {"alpha": {"unloadable": "ABS", "costs": 1}}


@pytest.mark.parametrize("placement", ["preference", "cost"])
def test_other_vendors_take_what_it_cannot_load(placement):
    with pytest.warns(splice.VendorWarning, match="alpha.*the SRAM is full"):
        model = load(chain(["ABS", "NEG"]), ["alpha"], options=FULL, placement=placement)
    assert owners_of(model)[0] != "alpha"
    assert "alpha declined: it failed to load" in model.plan.placements[0].reason
    assert model.run(X)[0].tolist() == [-1, -2, -3, -4]


def test_it_keeps_the_partitions_that_do_load():
    with pytest.warns(splice.VendorWarning):
        model = load(chain(["NEG", "EXP", "ABS"]), ["alpha", "cpu"], options=FULL, strict=True)
    assert owners_of(model) == ["alpha", "cpu", "cpu"]


def test_it_is_not_tried_again_and_again():
    with pytest.warns(splice.VendorWarning) as warned:
        model = load(chain(["ABS", "TANH"] * 10), ["alpha", "cpu"], options=FULL)
    assert (len(warned), set(owners_of(model))) == (1, {"cpu"})


@pytest.mark.parametrize("arguments", [{"strict": True}, {"pin": {0: "alpha"}}])
def test_the_failure_is_raised_if_no_other_vendor_is_allowed(arguments):
    with pytest.raises(splice.VendorError, match="the SRAM is full"):
        load(chain(["ABS"]), ["alpha"], options=FULL, **arguments)


def test_other_vendors_take_what_its_compiler_refuses(monkeypatch):
    def refusing(environment, device, graph, compile_=compilers.executable):
        if device.vendor == "alpha":
            raise splice.VendorError("the scheduler gave up", "unsupported")
        return compile_(environment, device, graph)

    monkeypatch.setattr(compilers, "executable", refusing)
    with pytest.warns(splice.VendorWarning, match="the scheduler gave up"):
        model = load(chain(["ABS"]), ["alpha"])
    assert model.run(X)[0].tolist() == [1, 2, 3, 4]
