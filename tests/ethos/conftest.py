import pytest

from tests.cli.conftest import cli, saved  # noqa: F401
from tests.support.needs import need_module


@pytest.fixture(autouse=True)
def _vela():
    need_module("ethosu.vela", "ethos-u-vela")
