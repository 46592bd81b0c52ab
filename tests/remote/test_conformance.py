"""The proxy is a vendor too, and keeps the specification."""

import pytest

from tests.conformance.test_bundled_vendors import SWEEPS, assert_conforms


@pytest.fixture
def leaves_nothing_behind():
    """Not here: the suite keeps its supervisor process until this one exits."""


def test_the_proxy_passes_over_the_demanding_vendor(test_vendors, tmp_path):
    options = {"async": "1", "chain": "8"}
    passed = assert_conforms(
        test_vendors, tmp_path, "ADD", without=SWEEPS, launcher="env", options=options
    )
    assert {"bytecode", "events", "graphs", "handlers"} < {n.partition(".")[0] for n in passed}
