import os

import pytest
from hypothesis import HealthCheck, settings

import splice  # noqa: F401  An editable install rebuilds on import: do that before workers start.
from tests.support import native
from tests.support.needs import REQUIRE_ALL, ROOT, SKIP_SLOW
from tools import models

# Seeded and quick. `--hypothesis-profile thorough` explores further, and differently each time.
_COMMON = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
settings.register_profile("quick", derandomize=True, max_examples=20, **_COMMON)
settings.register_profile("thorough", derandomize=False, max_examples=500, **_COMMON)
settings.load_profile("quick")


def pytest_addoption(parser):
    parser.addoption(
        "--slow", action="store_true", help="also the sweeps, the sanitizers, ARMv7 and musl"
    )
    parser.addoption("--all", action="store_true", help="as --slow, and fail if a need is unmet")


def pytest_configure(config):
    os.environ.pop("SPLICE_LIBRARY_PATH", None)
    os.environ[models.FOLDER_VARIABLE] = str(models.default_folder())
    # Both mali_opencl and PoCL cache programs here. PoCL would compile each again for every
    # work-group size.
    os.environ["XDG_CACHE_HOME"] = str(ROOT / "build" / "cache")
    os.environ.setdefault("POCL_WORK_GROUP_SPECIALIZATION", "0")
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # NumPy spins them in each new process.
    if config.getoption("--all"):
        os.environ[REQUIRE_ALL] = "1"
    elif not config.getoption("--slow"):
        os.environ[SKIP_SLOW] = "1"


def pytest_report_header():
    return ["The slow tests are left out. --slow runs them."] * (SKIP_SLOW in os.environ)


def pytest_collection_modifyitems(config, items):
    """The slow tests start first, so that no worker is left to finish one alone."""
    slow = {item for item in items if item.get_closest_marker("slow")}
    if os.environ.get(SKIP_SLOW):
        config.hook.pytest_deselected(items=list(slow))
        items[:] = [item for item in items if item not in slow]
    else:
        items.sort(key=lambda item: item not in slow)


@pytest.fixture(scope="session")
def host_build():
    return native.build("host")


@pytest.fixture(scope="session")
def test_vendors(host_build):
    """The directory that holds the demanding test vendor."""
    return host_build.directory / "tests" / "vendors" / "demanding"
