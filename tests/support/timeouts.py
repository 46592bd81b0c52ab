"""For tests that wait for a short timeout to expire."""

import functools
import inspect

import pytest


def with_short_timeout(test):
    """Gives the test a `timeout` of two seconds. That also limits the calls that should succeed,
    and a busy machine may need longer for those. So a test that fails is run again with a long one.
    """

    @functools.wraps(test)
    def run(**fixtures):
        try:
            return test(timeout=2, **fixtures)
        except (Exception, pytest.fail.Exception):
            pass  # The second run's failure is reported, and nothing of this one stays alive.
        return test(timeout=30, **fixtures)

    signature = inspect.signature(test)
    others = [each for name, each in signature.parameters.items() if name != "timeout"]
    run.__signature__ = signature.replace(parameters=others)
    return run
