"""Short, seeded runs of the fuzz targets, and a failure at each of their allocations."""

from pathlib import Path

import pytest

from tests.ethos.npu import small_network
from tests.fuzz.seeds import saved, seeds_of, written
from tests.mali.opencl import need_opencl
from tests.support import native


@pytest.fixture
def replay(tmp_path):
    def run(target, mode, contents, build="sanitized"):
        """How many attempts failed with a message, and how many ran."""
        program = native.build(build).directory / "tests/fuzz" / target
        paths, variables = written(tmp_path, contents), {"TMPDIR": str(tmp_path)}
        return tuple(map(int, native.run(program, mode, *paths, variables=variables).split()))

    return run


@pytest.mark.parametrize(
    ("target", "rounds"),
    [
        ("plan", 300),
        ("graph", 60),
        ("ethos", 500),
        ("cache", 100),
        ("requests", 300),
        ("replies", 150),
    ],
)
def test_damaged_inputs_fail_or_run_safely(target, rounds, replay):
    seeds = seeds_of(target)
    failed, ran = replay(target, rounds, seeds)
    assert failed + ran == rounds * len(seeds)
    assert min(failed, ran) > (failed + ran) / 20, "the damage does not reach both outcomes"
    finds = [path.read_bytes() for path in Path(__file__).parent.glob(f"finds/{target}-*")]
    assert sum(replay(target, 0, [*finds, *seeds])) == len(finds) + len(seeds)


@pytest.mark.parametrize("target", ["plan", "requests", "replies"])
def test_every_allocation_may_fail(target, replay):
    seeds = seeds_of(target)
    assert replay(target, 0, seeds) == (0, len(seeds))
    failed, ran = replay(target, "starve", seeds)
    assert failed > 50 * len(seeds)
    # The protocol does without memory for a message that it only logs or throws away.
    assert ran == len(seeds) if target == "plan" else ran < failed / 4


def test_every_allocation_may_fail_in_discovery_and_in_each_operator(replay):
    seeds = seeds_of("graph")[::8]
    failed, ran = replay("graph", "starve", seeds)
    assert (failed > 50 * len(seeds), ran) == (True, replay("graph", 0, seeds)[1])


def test_every_allocation_may_fail_on_opencl(replay):
    """The driver is not ours, so it runs without the sanitizers."""
    need_opencl()
    failed, _ = replay("plan", "starve", [saved(small_network()[0], "mali_opencl")], "host")
    assert failed > 50


def test_the_simulators_thread_has_no_data_race(replay):
    _, ran = replay("ethos", 100, seeds_of("ethos")[:1], "thread")
    assert ran > 10
