import gc

import pytest

import splice
from tests.cli.conftest import cli, saved  # noqa: F401
from tests.python.conftest import vendor_log  # noqa: F401
from tests.remote.helpers import children, descriptors, negation


@pytest.fixture(autouse=True)
def leaves_nothing_behind(request):
    """Every test here must end with the processes and descriptors that it began with."""
    for name in {"host_build", "caplog", "capsys"} & set(request.fixturenames):
        request.getfixturevalue(name)
    gc.collect()
    before = children(), descriptors()
    yield
    gc.collect()
    assert (children(), descriptors()) == before


@pytest.fixture(scope="session")
def unruly(host_build, tmp_path_factory):
    """A directory that holds only the unruly vendor."""
    name = "libsplice_vendor_unruly.so"
    directory = tmp_path_factory.mktemp("vendors with spaces")
    (directory / name).symlink_to(host_build.directory / "tests" / "remote" / name)
    return directory


@pytest.fixture
def load_unruly(unruly):
    def load(**options):
        return splice.load(negation(), ["unruly"], library_dirs=[unruly], **options)

    return load


@pytest.fixture(params=[{"isolate": True}, {"launcher": "env"}], ids=["isolated", "launched"])
def hosted(request):
    """Arguments of `splice.load` for each way that buffers travel: shared, and in the stream."""
    return request.param
