"""Placement, partitions, folding, copies and the arena."""

from itertools import combinations, pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import splice
from splice.planning.partition import partition
from tests.support.cases import Case
from tests.support.models import add_softmax_add, random_inputs


def layout(model):
    return [(partition.label, partition.ops) for partition in model.plan.partitions]


def test_preference_and_reasons(test_vendors):
    model = splice.load(add_softmax_add(), ["demanding", "reference"], library_dirs=[test_vendors])
    assert layout(model) == [("demanding", [0]), ("reference", [1]), ("demanding", [2, 3])]
    reasons = [placement.reason for placement in model.plan.placements]
    assert reasons[:2] == ["first choice", "demanding declined: it only adds"]
    assert layout(splice.load(add_softmax_add(), ["reference", "cpu"])) == [
        ("reference", [0, 1, 2, 3])
    ]


def test_strict_refuses_to_fall_back(test_vendors):
    arguments = add_softmax_add(), ["demanding"]
    assert layout(splice.load(*arguments, library_dirs=[test_vendors]))[1] == ("cpu", [1])
    with pytest.raises(
        splice.UnsupportedError, match=r"(?s)SOFTMAX \(1\): demanding: it only adds.*strict"
    ):
        splice.load(*arguments, strict=True, library_dirs=[test_vendors])


def test_constants_fold_and_unused_operators_go():
    case = Case(0)
    x, two = case.input((3,)), case.constant(np.full(3, 2, np.float32))
    eight = case.operator("ADD", [case.operator("ADD", [two, two])] * 2)
    case.operator("SOFTMAX", [x], beta=1.0)
    model = splice.load(case.model(case.operator("ADD", [x, eight])))
    assert layout(model) == [("cpu", [3])]
    assert [placement.partition for placement in model.plan.placements] == [None, None, None, 0]
    assert model.run([1, 2, 3])[0].tolist() == [9, 10, 11]


@pytest.mark.parametrize(
    ("device", "reason"),
    [("demanding", "no buffer kind in common"), ("demanding:1", "the layouts differ")],
)
def test_copies_are_planned_and_counted(device, reason, test_vendors):
    model = splice.load(add_softmax_add(), [device, "reference"], library_dirs=[test_vendors])
    copies = model.memory.copies
    # `b` is read by partitions 0 and 2, and one copy serves both.
    assert [(copy.source, copy.destination) for copy in copies] == [
        (None, 0),
        (None, 0),
        (0, 1),
        (1, 2),
        (2, None),
    ]
    assert {(copy.bytes, copy.reason) for copy in copies} == {(24, reason)}
    inputs = random_inputs(model)
    for _ in range(3):
        assert (
            model.run(*inputs)[0].tobytes()
            == splice.load(add_softmax_add(), ["reference"]).run(*inputs)[0].tobytes()
        )
    assert model.memory.copied_bytes == 3 * 5 * 24


def test_requirements_that_meet_need_no_copy(test_vendors):
    """Rows of 64 bytes need no padding, which leaves only the alignment to agree on."""
    model = splice.load(
        add_softmax_add((5, 16)), ["demanding:1", "cpu"], library_dirs=[test_vendors]
    )
    assert len(model.plan.partitions) == 3
    assert model.memory.copies == ()


def test_the_arena_is_reused_between_partitions(test_vendors):
    case = Case(0)
    x = case.input((64, 16))
    for _ in range(10):
        x = case.operator("SOFTMAX", [case.operator("ADD", [x, x])], beta=1.0)
    data = case.model(x)
    split, whole = (
        splice.load(data, ["demanding:1", "reference"], library_dirs=[test_vendors]),
        splice.load(data, ["reference"]),
    )
    assert (split.memory.arena_bytes, split.memory.unshared_bytes) == (2 * 4096, 19 * 4096)
    assert whole.memory.arena_bytes == 2 * 4096
    inputs = random_inputs(whole)
    assert split.run(*inputs)[0].tobytes() == whole.run(*inputs)[0].tobytes()


def test_parallel_branches_share_a_partition(test_vendors):
    case = Case(0)
    x = case.input((4,))
    branches = [
        case.operator("ADD", [case.operator("SOFTMAX", [x], beta=beta), x]) for beta in (1.0, 2.0)
    ]
    model = splice.load(
        case.model(case.operator("ADD", branches)), ["demanding"], library_dirs=[test_vendors]
    )
    assert layout(model) == [("cpu", [0, 2]), ("demanding", [1, 3, 4])]


@st.composite
def placed_graphs(draw):
    count, vendors = draw(st.integers(1, 12)), draw(st.integers(1, 4))
    needs = [draw(st.sets(st.integers(0, i - 1), max_size=2)) if i else set() for i in range(count)]
    return needs, [draw(st.integers(1, vendors)) for _ in needs]


@settings(max_examples=300)
@given(placed_graphs())
def test_regions_run_in_order_and_none_can_merge(graph):
    needs, owners = graph
    regions = partition(needs, owners)
    region_of = {index: number for number, region in enumerate(regions) for index in region}
    assert sorted(index for region in regions for index in region) == list(range(len(needs)))
    assert all(owners[a] == owners[b] for region in regions for a, b in pairwise(region))
    assert all(
        region_of[earlier] <= region_of[index] for index in region_of for earlier in needs[index]
    )

    ancestors = []
    for number, region in enumerate(regions):
        parents = {region_of[earlier] for index in region for earlier in needs[index]} - {number}
        ancestors.append(parents.union(*(ancestors[parent] for parent in parents)))
    for first, second in combinations(range(len(regions)), 2):
        if owners[regions[first][0]] == owners[regions[second][0]]:
            assert any(first in ancestors[between] for between in ancestors[second])
