"""The kit's bytecode container and disk cache."""

import os
import shutil

import numpy as np
import pytest

import splice
from tests.support.cases import Case
from tests.support.conforming import assert_conforms

X = np.float32([[1, 2, 3]])


def dense(weight):
    case = Case(0)
    weights = case.constant(np.full((1, 3), weight, np.float32))
    return case.model(case.operator("FULLY_CONNECTED", [case.feed(X), weights]))


def result(weight=1, **options):
    model = splice.load(dense(weight), ["caching"], strict=True, options={"caching": options})
    return model.run(X)[0].item()


def entries(cache):
    return list((cache / "splice" / "caching").glob("*.bytecode"))


@pytest.fixture
def cached(install, monkeypatch):
    """One model is in the cache, and the compiler refuses to compile again."""
    install("caching")
    assert result() == 6
    monkeypatch.setenv("CHIP_HAS_NO_LICENCE", "1")


def assert_is_compiled_again(**changes):
    with pytest.raises(splice.VendorError, match="no licence"):
        result(**changes)


@pytest.mark.usefixtures("cached")
class TestTheCache:
    def test_spares_the_compiler(self):
        assert result() == 6

    def test_tells_weights_apart(self):
        assert_is_compiled_again(weight=2)

    def test_tells_options_apart(self):
        assert_is_compiled_again(tuning="size")

    def test_tells_versions_of_the_sdk_apart(self, monkeypatch):
        monkeypatch.setenv("CHIP_SDK_VERSION", "2")
        assert_is_compiled_again()

    def test_tells_builds_of_the_library_apart(self, install):
        install("caching")
        assert_is_compiled_again()

    @pytest.mark.parametrize("damage", [lambda b: b[:0], lambda b: b[:-1], lambda b: b[:-1] + b"?"])
    def test_replaces_a_damaged_entry(self, damage, cache, monkeypatch):
        (entry,) = entries(cache)
        whole = entry.read_bytes()
        entry.write_bytes(damage(whole))
        assert_is_compiled_again()
        monkeypatch.delenv("CHIP_HAS_NO_LICENCE")
        assert result() == 6
        assert entry.read_bytes() == whole


def test_the_option_moves_the_cache_or_turns_it_off(install, cache, tmp_path):
    install("caching")
    assert result(cache="") == result(cache=str(tmp_path / "own")) == 6
    assert (len(entries(cache)), len(list((tmp_path / "own").iterdir()))) == (0, 1)


def test_a_full_cache_loses_the_entries_that_were_used_longest_ago(install, cache):
    install("caching")
    result()
    (used,) = entries(cache)
    old, recent = (used.with_name(f"{number:016x}.bytecode") for number in (1, 2))
    others = used.with_name("notes.bytecode")
    for time, path in enumerate((used, others, old, recent), 1):
        path.touch()
        os.truncate(path, 600 << 20 if path != used else path.stat().st_size)
        os.utime(path, (time, time))
    assert (result(), result(weight=2)) == (6, 12)
    assert [path.exists() for path in (used, others, old, recent)] == [True, True, False, True]


def test_a_cache_that_cannot_be_written_stops_nothing(install, tmp_path):
    install("caching")
    (tmp_path / "file").touch()
    assert result(cache=str(tmp_path / "file" / "cache")) == 6


@pytest.mark.slow
def test_a_cache_breaks_no_rule(install, tmp_path):
    areas = "bytecode", "caching", "allocation", "concurrency", "process", "numbers.CONV_2D"
    assert_conforms(install("caching"), tmp_path, lambda name: name.startswith(areas))


def test_a_later_release_refuses_old_blobs(install, tmp_path):
    install("caching")
    with splice.load(dense(1), ["caching"]) as model:
        model.save(tmp_path / "model.splice")
    (folder := tmp_path / "next").mkdir()
    shutil.move(install("caching", "libnext_release.so"), folder)
    with pytest.raises(
        splice.VendorError, match=r"blob version 1.*compile the model again"
    ) as raised:
        splice.load(tmp_path / "model.splice", library_dirs=[folder])
    assert raised.value.status == "incompatible"
