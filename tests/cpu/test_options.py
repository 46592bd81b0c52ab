"""The vendor's options, and its threads as the operating system sees them."""

import os
import time
from pathlib import Path

import pytest

import splice
from tests.cpu.targets import ARM
from tests.support import native
from tests.support.models import adder, demo_model, random_inputs


def load(threads=None, **options):
    return splice.load(
        demo_model(), ["cpu"], strict=True, threads=threads, options={"cpu": options}
    )


def thread_ids():
    return {int(task.name) for task in Path("/proc/self/task").iterdir()}


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"isa": "mmx"}, "isa=mmx is not available; .*portable"),
        ({"cache_kib": "1M"}, "cache_kib=1M is not a number"),
        ({"cache_kib": 0}, "cache_kib=0 is not a number"),
        ({"pin": "yes"}, "'pin' must be true or false"),
        ({"isa": "portable", "fp16": True}, "fp16 needs Armv8.2"),
    ],
)
def test_a_bad_option_is_named(options, words):
    with pytest.raises(splice.Error, match=words):
        load(**options)


@pytest.mark.parametrize(
    ("target", "cap", "chosen"), [(ARM[0], "neon_i8mm", "neon"), (ARM[2], "neon_dot", "neon_dot")]
)
def test_isa_is_a_cap(target, cap, chosen, tmp_path):
    plan = load().plan
    _, kernels = native.build(target.build).run_plans(
        [(plan, random_inputs(plan))], tmp_path, target.processor, isa=cap
    )
    assert {kernel for kernel in kernels if "gemm" in kernel} == {f"q8_gemm_{chosen}"}


def test_the_default_follows_the_affinity_mask():
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(allowed)})
    try:
        name = splice.load(adder(), ["cpu"]).plan.partitions[0].device_name
    finally:
        os.sched_setaffinity(0, allowed)
    assert name.endswith(", 1 thread")


@pytest.mark.parametrize("pin", [False, True])
def test_workers_are_pinned_on_request_and_sleep_when_idle(pin):
    allowed, before = os.sched_getaffinity(0), thread_ids()
    with load(3, pin=pin) as model:
        model.run(*random_inputs(model))
        workers = thread_ids() - before
        assert [len(os.sched_getaffinity(w)) for w in workers] == [1 if pin else len(allowed)] * 2
        assert os.sched_getaffinity(0) == allowed
        deadline = time.monotonic() + 30
        while any(
            "sleeping" not in Path(f"/proc/self/task/{w}/status").read_text() for w in workers
        ):
            assert time.monotonic() < deadline
            time.sleep(0.01)
