"""Every correct vendor passes. The numerical checks have tests of their own in tests/numbers, and
tests/sdk runs the whole suite on `cpu`.
"""

import pytest

from splice.conformance.session import Session
from splice.conformance.target import Target
from tests.mali.opencl import need_opencl
from tests.support import native
from tests.support.needs import need_module

# Those that draw every operator. They take half the time, and `cpu` and `plain` run them.
SWEEPS = "buffers.every_operator_keeps_to_its_ports", "executables.survives_nonsense"


def assert_conforms(vendor, folder, *numbers, without=(), **settings):
    """Gives the names of the checks that passed."""
    session = Session(Target.of(vendor, failures=folder, **settings))
    names = [name for name in session.checks if not name.startswith(("numbers.", *without))]
    results = [session.run(name) for name in (*names, *(f"numbers.{each}" for each in numbers))]
    assert not [result for result in results if result.is_failure]
    passed = {result.check for result in results if result.status == "passed"}
    assert {"life_cycle.runs_something", *(f"numbers.{each}" for each in numbers)} <= passed
    return passed


def test_a_vendor_without_the_kit(plain, tmp_path):
    passed = assert_conforms(plain, tmp_path, "ADD", "graphs_int8", "control_flow")
    assert {"bytecode", "events", "graphs", "handlers"} < {n.partition(".")[0] for n in passed}


def test_reference(tmp_path):
    assert_conforms("reference", tmp_path, "CONV_2D", without=SWEEPS)


def test_mali_opencl(tmp_path):
    need_opencl()
    passed = assert_conforms("mali_opencl", tmp_path, "ADD", without=SWEEPS)
    assert {"events.runs_in_order", "graphs.chains_equal_their_nodes"} < passed


def test_ethos_u_sim(tmp_path):
    need_module("ethosu.vela", "ethos-u-vela")
    passed = assert_conforms("ethos_u_sim", tmp_path, "CONV_2D", without=SWEEPS)
    assert "bytecode.refuses_damage" in passed


@pytest.mark.parametrize(
    ("name", "processor"), [("aarch64", "cortex-a76"), ("armv7", "cortex-a15")]
)
def test_cpu_on_arm(name, processor, tmp_path):
    directory, (triple, qemu, _) = native.build(name).directory, native.CROSS[name]
    host = directory / "dispatch_core" / "host" / "splice-host"
    launcher = [qemu, "-L", f"/usr/{triple}", "-cpu", processor, str(host)]
    assert_conforms(directory / "vendors" / "cpu", tmp_path, "CONV_2D", launcher=launcher)
