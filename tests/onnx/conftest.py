import pytest

from tests.cli.conftest import cli, saved  # noqa: F401
from tests.support.onnx_models import libraries


@pytest.fixture(autouse=True)
def _onnx():
    libraries()
