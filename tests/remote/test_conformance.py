"""The proxy is a vendor too, and keeps the specification."""

import pytest

from tests.support.conforming import assert_conforms


@pytest.fixture
def leaves_nothing_behind():
    """Not here: the suite keeps its supervisor process until this one exits."""


@pytest.mark.slow
def test_the_proxy_passes_over_the_demanding_vendor(test_vendors, tmp_path):
    def is_about_the_proxy(check):
        return check == "numbers.ADD" or not check.startswith("numbers.")

    options = {"async": "1", "chain": "8"}
    passed = assert_conforms(
        test_vendors, tmp_path, is_about_the_proxy, launcher="env", options=options
    )
    assert {"bytecode", "events", "graphs", "handlers"} < {n.partition(".")[0] for n in passed}
