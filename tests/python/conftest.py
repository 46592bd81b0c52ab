import logging

import pytest

import splice
from splice.dispatch import discover
from tests.support.branching import Gate


@pytest.fixture
def environment(test_vendors):
    return discover([test_vendors])


@pytest.fixture
def load_demanding(test_vendors):
    """Loads a model with the demanding vendor first, and with `settings` as its options."""

    def load(data, settings=None, device="demanding", **options):
        return splice.load(
            data,
            [device, "cpu"],
            library_dirs=[test_vendors],
            options={"demanding": settings or {}},
            **options,
        )

    return load


@pytest.fixture
def gate():
    made = Gate()
    yield made
    made.close()


@pytest.fixture
def vendor_log(caplog):
    """Has `messages` hold what the demanding vendor reports of its calls."""
    caplog.set_level(logging.DEBUG, "splice")
    return caplog
