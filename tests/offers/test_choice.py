"""Which operators stay whole, and which are lowered."""

import numpy as np
import pytest

import splice
from splice.conformance.numbers.cases import weights
from splice.native.environment import Verdict
from splice.passes import lowering
from splice.planning import compilers
from tests.cli.conftest import cli  # noqa: F401
from tests.offers.models import assert_near, block, load, placed, vendor_dir
from tests.support import native
from tests.support.cases import Case

DATA, INPUTS, EXPECTED = block()
WHOLE = [("odml.rms_norm", "whole", "fused"), ("FULLY_CONNECTED", "whole", "fused")]


def checked(model):
    assert_near(model.run(*INPUTS)[0], EXPECTED)
    return placed(model)


def with_adder(vendors, **arguments):
    """`alpha` takes ADD, which is in the decomposition, and neither of the whole operators."""
    folders = [vendor_dir(), native.build("host").directory / "tests" / "placement"]
    return splice.load(DATA, vendors, library_dirs=folders, **arguments)


@pytest.fixture
def widenings(monkeypatch):
    """The names of the constants whose wide values were computed."""
    names, widened = [], lowering.widened
    monkeypatch.setattr(lowering, "widened", lambda t, to: names.append(t.name) or widened(t, to))
    return names


@pytest.mark.parametrize("isolate", [False, True])
def test_a_vendor_that_takes_the_whole_gets_it(isolate, widenings, monkeypatch):
    monkeypatch.setenv("SPLICE_VALIDATE", "1")
    assert checked(load(DATA, ["fused"], isolate=isolate))[:2] == WHOLE
    assert not widenings


def test_a_preferred_vendor_gets_its_share_though_a_later_one_takes_the_whole(widenings):
    model = with_adder(["alpha", "fused"])
    rows = checked(model)
    assert [row for row in rows if row[2] == "alpha"] == [("odml.rms_norm/ADD", "lowered", "alpha")]
    assert WHOLE[1] in rows
    assert not widenings  # It was asked about float32 weights, and declined.
    assert model.plan.notes == (
        "odml.rms_norm is lowered: alpha declined it whole: it has no kernel for this operator.",
    )


def test_a_later_vendor_does_not_cause_a_lowering():
    assert checked(with_adder(["fused", "alpha"]))[:2] == WHOLE


def test_reference_takes_everything_whole():
    rows = checked(load(DATA, ["reference"], strict=True))
    assert [form for _, form, _ in rows] == ["whole", "whole", ""]


def test_by_cost_a_decomposition_on_cpu_beats_the_whole_on_the_fallback():
    rows = checked(splice.load(DATA))
    assert ("odml.rms_norm", "whole", "reference") not in rows


@pytest.fixture
def prices(monkeypatch):
    """Sets a vendor's estimates. `cpu` then also declines composites and block-wise weights."""
    given, verdicts = {}, compilers.verdicts

    def priced(environment, device, graph, view=None):
        found = verdicts(environment, device, graph, view)
        price = given.get(device.vendor, 10**9)
        return [
            Verdict(False, False, 0, "it is old")
            if device.vendor == "cpu" and lowering.has_lowering(graph.tensors, op)
            else Verdict(verdict.supported, verdict.exact, price, verdict.reason)
            for op, verdict in zip(graph.operators, found, strict=True)
        ]

    monkeypatch.setattr(compilers, "verdicts", priced)
    return given


def test_by_cost_the_whole_is_kept_if_it_is_faster(prices, widenings):
    prices.update(fused=10**6, cpu=10**7)
    assert checked(load(DATA, ["fused", "cpu"], placement="cost"))[:2] == WHOLE
    assert not widenings


def test_by_cost_the_lowering_is_taken_if_it_is_faster(prices):
    prices.update(fused=10**7, cpu=10**3)
    rows = checked(load(DATA, ["fused", "cpu"], placement="cost"))
    assert {row[1:] for row in rows[:-1]} == {("lowered", "cpu")}


def test_a_lowering_is_undone_if_its_device_then_gets_none_of_it(prices):
    prices.update(fused=10**7, cpu=10**3)
    arguments = {"placement": "cost", "pin": {0: "fused"}, "max_partitions": 1}
    case = Case(1)
    first = weights.blockwise(case, 4, 4)
    x = case.operand((1, case.tensors[first].shape[1]), "float32")
    data = case.model([case.operator("FULLY_CONNECTED", [x, first]) for _ in range(2)])
    assert placed(load(data, ["fused", "cpu"], **arguments)) == [WHOLE[1]] * 2


def test_by_cost_a_table_is_not_widened_for_speed(prices, widenings):
    prices.update(cpu=1)
    case = Case(0)
    model = splice.load(case.model(weights.blockwise_embedding_lookup(case, "float32")))
    assert placed(model) == [("EMBEDDING_LOOKUP", "whole", "reference")]
    assert not widenings


def test_a_pin_decides_for_its_operator():
    rows = checked(load(DATA, ["reference"], pin={0: "fused"}))
    assert rows[:2] == [WHOLE[0], ("FULLY_CONNECTED", "whole", "reference")]
    with pytest.raises(splice.UnsupportedError, match=r"(?s)odml.rms_norm/MUL \(0, .*pinned"):
        with_adder(["fused"], pin={0: "alpha"})


def test_strict_names_the_part_that_no_vendor_takes():
    with pytest.raises(splice.UnsupportedError, match=r"odml.rms_norm/RSQRT \(0\): alpha"):
        with_adder(["alpha"], strict=True)


@pytest.mark.parametrize("placement", ["preference", "cost"])
def test_the_lowering_is_used_after_the_whole_fails_to_load(placement, prices):
    prices.update(fused=10**3, cpu=10**7)
    options = {"fused": {"unloadable": "true"}}
    with pytest.warns(splice.VendorWarning, match="the SRAM is full"):
        model = load(DATA, ["fused", "cpu"], strict=True, options=options, placement=placement)
    norm = [each for each in checked(model) if each[0].startswith("odml.rms_norm")]
    assert {(form, vendor) for _, form, vendor in norm} == {("lowered", "cpu")}


def test_tuning_times_the_lowered_graph(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    model = with_adder(["alpha", "reference"], tune=True)
    assert model.plan.policy == "tuned"
    assert ("odml.rms_norm/MUL", "lowered", "reference") in checked(model)


def test_a_saved_plan_keeps_the_forms_and_the_packed_weights(tmp_path):
    data, inputs, expected = block(units=4096)
    model = load(data, ["fused"])
    model.save(path := tmp_path / "block.splice")
    assert path.stat().st_size < 1.1 * len(data)
    saved = load(path)
    assert placed(saved)[:2] == WHOLE
    np.testing.assert_allclose(saved.run(*inputs)[0], expected, 1e-4)


def test_inspect_shows_a_composite_by_name_and_form(cli, tmp_path):  # noqa: F811
    (path := tmp_path / "block.tflite").write_bytes(DATA)
    folders = "--library-dir", vendor_dir()
    whole = cli("inspect", path, *folders, "--vendors", "fused", "--json").json["operators"][0]
    assert (whole["kind"], whole["form"], whole["vendor"]) == WHOLE[0]
    assert "odml.rms_norm (whole)" in cli("inspect", path, *folders, "--vendors", "fused").out
