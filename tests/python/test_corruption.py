"""10,000 seeded corruptions. Each must raise a `splice.Error` or run."""

import faulthandler
import functools
import random

import numpy as np
import pytest

import splice
from tests.offers.models import one_of_each_offer
from tests.support import flow_models
from tests.support.all_cases import one_of_each
from tests.support.models import add_softmax_add, random_inputs

BATCHES, EACH = 20, 500
EXTREMES = [0, 1, 2, 3, 127, 128, 255, 1000, 65535, 2**20, 2**31 - 1, 2**31, 2**32 - 2, 2**32 - 1]
MAX_BYTES_TO_RUN = 1 << 22  # A larger model is valid and merely slow.


@functools.cache
def models():
    flows = [
        flow_models.counting_loop(3),
        flow_models.counting_loop(),
        flow_models.growing_loop(3),
        flow_models.branch(),
        flow_models.accumulator(),
        add_softmax_add(),
    ]
    return [
        data for _, _, data in (*one_of_each(0), *one_of_each_offer(0)) if len(data) < 4000
    ] + 10 * flows


def corrupt(data, source):
    damaged = bytearray(data)
    words = np.frombuffer(damaged, np.uint32, len(data) // 4)
    for _ in range(source.choice([1, 1, 1, 2, 5])):
        at, way = source.randrange(len(words)), source.randrange(5)
        word = int(words[at])
        ways = (
            word ^ 1 << source.randrange(32),
            word + source.randint(-4, 4),
            source.choice(EXTREMES),
            words[source.randrange(len(words))],
            word ^ source.getrandbits(8) << 8 * source.randrange(4),
        )
        words[at] = int(ways[way]) % 2**32
    return bytes(damaged[: source.randrange(len(data))] if source.random() < 0.03 else damaged)


def attempt(data):
    """Whether it loaded."""
    try:
        with splice.load(data, threads=1) as model:
            ports = sum(
                np.prod(port.shape) * port.dtype.itemsize
                for port in (*model.inputs, *model.outputs)
            )
            if ports + model.memory.arena_bytes < MAX_BYTES_TO_RUN:
                model.run(*random_inputs(model))
    except splice.Error:
        return False
    return True


@pytest.mark.parametrize("batch", range(BATCHES))
@pytest.mark.slow
def test_corruptions(batch):
    loaded = 0
    for seed in range(batch * EACH, (batch + 1) * EACH):
        source = random.Random(seed)
        data = corrupt(source.choice(models()), source)
        faulthandler.dump_traceback_later(120, exit=True, file=2)  # Turns a hang into a failure.
        try:
            loaded += attempt(data)
        except Exception as cause:
            raise AssertionError(f"seed {seed}") from cause
        finally:
            faulthandler.cancel_dump_traceback_later()
    assert EACH // 10 < loaded < EACH - EACH // 10
