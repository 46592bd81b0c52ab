"""The C libraries on musl, as on Alpine, OpenWrt and many Buildroot systems."""

import pytest

from tests.deploy import runner
from tests.deploy.conftest import compiled  # noqa: F401
from tests.ethos.npu import small_network
from tests.support import native
from tests.support.conforming import assert_conforms

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("vendor", ["reference", "cpu", "ethos_u_sim"])
def test_a_vendor_gives_the_oracles_bytes(vendor, compiled):  # noqa: F811
    build, (data, inputs, expected) = native.build("musl"), small_network()
    assert "ld-musl" in native.run(
        "readelf", "-l", build.directory / "dispatch_core/runner/splice-run"
    )
    path, model = compiled(data, [vendor], strict=True)
    outputs, _ = runner.run(path, model, inputs, build=build)
    assert runner.as_bytes(outputs) == runner.as_bytes(expected)


def test_cpu_runs_whole_networks_on_its_threads_small_stacks(tmp_path):
    """A thread's stack is 128 KiB on musl, and 8 MiB on glibc."""
    directory = native.build("musl").directory
    launcher = [str(directory / "dispatch_core/host/splice-host")]

    def is_chosen(check):
        return check.startswith(("numbers.mobilenet", "numbers.transformer", "events.", "buffers."))

    assert_conforms(directory / "vendors/cpu", tmp_path, is_chosen, launcher=launcher, threads=2)
