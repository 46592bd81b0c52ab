import pytest

import splice
from tests.cli.conftest import cli  # noqa: F401  A fixture.


@pytest.fixture
def compiled(tmp_path):
    """Saves a model's plan, and gives the file and the model."""

    def save(model, vendors=("reference",), **options):
        loaded = splice.load(model, vendors, **options)
        loaded.save(tmp_path / "model.splice")
        return tmp_path / "model.splice", loaded

    return save
