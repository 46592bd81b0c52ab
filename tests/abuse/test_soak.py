"""A short form of `./dev soak`."""

import os
import threading
from contextlib import ExitStack

import pytest

from tests.abuse import gauges, large, soak
from tests.abuse.subjects import WAYS


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.slow
def test_nothing_grows(way):
    assert list(map(gauges.excess, soak.measure(way, 2000, 20))) == [{}, {}]


def test_the_gauges_see_a_leak():
    with ExitStack() as leaked:
        stop = threading.Event()

        def leak(_):
            leaked.callback(len, b"x" * (1 << 20) + bytes(1))
            leaked.callback(os.close, os.dup(0))
            threading.Thread(target=stop.wait).start()

        leaked.callback(stop.set)
        assert set(gauges.excess(gauges.growth(leak, 8, 0))) == set(gauges.SLACK) - {"processes"}


def test_the_large_model_at_a_small_size():
    assert large.check(layers=2, units=16) > 2 * 16 * large.DEPTH * 4
