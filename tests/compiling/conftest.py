import shutil

import pytest

from tests.cli.conftest import cli  # noqa: F401


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    """The user's cache folder. Each test starts with an empty one."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def install(host_build, tmp_path, monkeypatch):
    """Puts one build of chip.c where every load finds it, and gives its path."""
    (folder := tmp_path / "installed").mkdir()
    monkeypatch.setenv("SPLICE_LIBRARY_PATH", str(folder))

    def copy(vendor, build=None):
        name = f"libsplice_vendor_{vendor}.so"
        (folder / name).unlink(missing_ok=True)
        source = host_build.directory / "tests" / "compiling" / (build or name)
        return shutil.copy(source, folder / name)

    return copy
