"""Each cache, shared between processes and on a disk that misbehaves."""

import os
import re
import signal
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.abuse.cache_users import obey_permissions, use
from tests.abuse.subjects import finish, start, subject
from tests.support import native

USERS = {
    "ethos_u_sim": ("ethos_u_sim", {}),
    "mali_opencl": ("mali_opencl", {}),
    "tuning": ("cpu", {"vendors": ["cpu", "reference"], "tune": True}),
}
CLEAN = 0, "", ""


@dataclass
class Cache:
    name: str
    home: Path

    def start(self, variables=None, **options):
        way, settings = USERS[self.name]
        # PoCL's own cache is not under test.
        driver = {"POCL_CACHE_DIR": f"{os.environ['XDG_CACHE_HOME']}/pocl/kcache"}
        variables = {**os.environ, **driver, "XDG_CACHE_HOME": str(self.home), **(variables or {})}
        return start(use, subject(way), settings, env=variables, **options)

    def start_on_a_bad_disk(self, **variables):
        preload = native.build("host").directory / "tests/abuse/libbad_disk.so"
        return self.start({"LD_PRELOAD": str(preload), "BAD_DISK": str(self.home), **variables})

    def files(self):
        """Each with what would show that it had been written again."""
        found = [path for path in (self.home / "splice").rglob("*") if path.is_file()]
        return {path: (path.stat().st_ino, path.stat().st_mtime_ns) for path in found}

    def entries(self):
        folder, name = self.home / "splice" / self.name, r"[0-9a-f]+(\.program)?"
        return {
            p: v
            for p, v in self.files().items()
            if p.parent == folder and re.fullmatch(name, p.name)
        }

    def assert_is_reused(self):
        before = self.files()
        assert finish(self.start()) == CLEAN
        assert self.entries()
        assert self.files() == before


@pytest.fixture(params=USERS)
def cache(request, tmp_path):
    return Cache(request.param, tmp_path)


@pytest.mark.slow
def test_two_processes_fill_it_at_once(cache):
    processes = [cache.start(), cache.start()]
    assert list(map(finish, processes)) == [CLEAN, CLEAN]
    assert cache.files() == cache.entries()
    cache.assert_is_reused()


@pytest.mark.slow
def test_writes_that_fail_lose_nothing(cache):
    assert finish(cache.start_on_a_bad_disk()) == CLEAN
    assert cache.files() == {}, "a full disk was left with part of an entry"

    assert finish(cache.start_on_a_bad_disk(BAD_DISK_KILLS="1"))[0] == -signal.SIGKILL
    assert (len(cache.files()), cache.entries()) == (1, {}), "only a draft should be left"
    assert finish(cache.start()) == CLEAN

    # With one entry to make again, the others come through each kind of trouble.
    kept = cache.entries()
    kept.popitem()[0].unlink()
    assert finish(cache.start_on_a_bad_disk(BAD_DISK_KILLS="1"))[0] == -signal.SIGKILL
    assert cache.entries() == kept
    folder = cache.home / "splice" / cache.name
    folder.chmod(0o500)
    assert finish(cache.start(preexec_fn=obey_permissions)) == CLEAN
    assert cache.entries() == kept
    folder.chmod(0o700)
