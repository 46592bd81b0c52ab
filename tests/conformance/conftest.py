import shutil

import pytest


@pytest.fixture(scope="session")
def plain(host_build):
    """The correct vendor's library."""
    return host_build.directory / "tests" / "vendors" / "plain" / "libsplice_vendor_plain.so"


@pytest.fixture
def faulty(plain, tmp_path):
    """Makes the library of the vendor that has one fault."""

    def make(fault):
        build = "libexposed.so" if fault == "exports_everything" else "libflawed.so"
        (folder := tmp_path / fault).mkdir()
        return shutil.copy(plain.with_name(build), folder / f"libsplice_vendor_{fault}.so")

    return make
