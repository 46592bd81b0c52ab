"""Eight threads on each vendor."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.abuse.subjects import WAYS, subject
from tests.support import native

THREADS = 8


def on_every_thread(work):
    together = threading.Barrier(THREADS)

    def begin(number):
        together.wait()
        work(number)

    with ThreadPoolExecutor(THREADS) as pool:
        list(pool.map(begin, range(THREADS)))


@pytest.mark.parametrize("ways", [*([way] for way in WAYS), list(WAYS)], ids=", ".join)
def test_threads_load_and_run_their_own_models(ways):
    subjects = list(map(subject, ways))

    def work(number):
        own = subjects[number % len(subjects)]
        with own.load() as model:
            for turn in range(50):
                own.check(model.run, number + turn)

    on_every_thread(work)


@pytest.mark.parametrize("way", WAYS)
def test_threads_share_one_model(way):
    own = subject(way)

    def bound(given):
        with model.bind([given]) as form:
            form.run()
            return form.outputs

    def work(number):
        for turn in range(30):
            for run in (model.run, bound, lambda given: model.run_async(given).result()):
                own.check(run, number + turn)

    with own.load() as model:
        on_every_thread(work)


@pytest.mark.parametrize("way", [way for way in WAYS if way != "isolated"])
def test_there_is_no_data_race(way, tmp_path):
    own, paths = subject(way), [tmp_path / name for name in ("model", "in", "out")]
    with own.load() as model:
        model.save(paths[0])
    for path, array in zip(paths[1:], own.pairs[0], strict=True):
        array.tofile(path)
    program = native.build("thread").directory / "tests/abuse/race_models"
    # The OpenCL driver is not built with the sanitizer, which cannot see how it synchronises.
    variables = (
        {"TSAN_OPTIONS": "ignore_noninstrumented_modules=1"} if "mali" in str(own.options) else {}
    )
    assert native.run(program, *paths, variables=variables) == "160\n"
