import pytest

from tests.cli.conftest import cli, saved  # noqa: F401
from tests.reports.browser import Browser
from tests.support.needs import need_program


@pytest.fixture(scope="session")
def browser():
    need_program("chromium", "chromium")
    with Browser() as opened:
        yield opened


@pytest.fixture
def rude(host_build):
    """Gives the arguments that make rude.c's vendor known, with some of its options."""

    def arguments(**options):
        settings = [f"--option=rude.{key}={value}" for key, value in options.items()]
        return "--library-dir", host_build.directory / "tests" / "reports", *settings

    return arguments
