import pytest

from tests.cli.conftest import cli, saved  # noqa: F401


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    """Where measurements are kept. Each test starts with none."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache" / "splice" / "tuning"
