import pytest

from splice.conformance.numbers import Settings, Subject


@pytest.fixture
def vendor_dir(host_build):
    return host_build.directory / "tests" / "numbers"


@pytest.fixture
def subject(vendor_dir):
    """`dense` calls its integer results exact, and `roughly` does not. See dense.c."""

    def make(vendor, habit="none", **more):
        return Subject(vendor, (str(vendor_dir),), {"habit": habit}, **more)

    return make


@pytest.fixture
def settings(tmp_path):
    return Settings(folder=tmp_path / "failures")
