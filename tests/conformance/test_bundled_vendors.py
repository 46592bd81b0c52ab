"""Every correct vendor passes the suite."""

import pytest

from tests.mali.opencl import need_opencl
from tests.mali.stand_ins import arm_driver
from tests.support import native
from tests.support.conforming import assert_conforms
from tests.support.vendors import need_vendor

pytestmark = pytest.mark.slow

# What each must not skip, besides the checks of memory safety.
FEATURES = {
    "ethos_u_sim": {"bytecode.refuses_damage", "numbers.mobilenet_int8"},
    "mali_opencl": {"events.runs_in_order", "graphs.chains_equal_their_nodes"},
    "cpu": {"numbers.transformer_float32", "arguments.keeps_to_its_threads"},
    "reference": {"numbers.control_flow", "state.lasts_in_its_buffers"},
}


@pytest.mark.parametrize("vendor", FEATURES)
def test_a_bundled_vendor(vendor, tmp_path):
    need_vendor(vendor)
    needed = {"buffers.every_operator_keeps_to_its_ports", *FEATURES[vendor]}

    def is_chosen(check):
        # Vela takes ten minutes to compile every numerical case, and tests/ethos has its own.
        return vendor != "ethos_u_sim" or check in needed or not check.startswith("numbers.")

    passed = assert_conforms(vendor, tmp_path, is_chosen)
    assert needed <= passed
    # `ethos_u_sim` reads no graph views: Vela does, in Python.
    assert "executables.survives_nonsense" in passed or vendor == "ethos_u_sim"


def test_a_vendor_without_the_kit(plain, tmp_path):
    passed = assert_conforms(plain, tmp_path)
    assert {"bytecode", "events", "graphs", "handlers"} < {n.partition(".")[0] for n in passed}


def is_a_layer(name):
    return name.endswith(("numbers.CONV_2D", "FULLY_CONNECTED", "large_sizes", "non_finite"))


def test_mali_opencl_in_float16(tmp_path):
    need_opencl()
    assert_conforms("mali_opencl", tmp_path, is_a_layer, options={"fp16": "true"})


def test_mali_opencl_with_float16_arithmetic(tmp_path):
    def is_chosen(name):
        return is_a_layer(name) or name.endswith(("transformer_float32", "mobilenet_float32"))

    options = {"fp16_activations": "true", "library": arm_driver(tmp_path), "cache": ""}
    passed = assert_conforms("mali_opencl", tmp_path, is_chosen, options=options)
    assert {"numbers.transformer_float32", "numbers.mobilenet_float32"} <= passed


def on_arm(name, processor):
    directory, (triple, qemu, _) = native.build(name).directory, native.CROSS[name]
    host = directory / "dispatch_core" / "host" / "splice-host"
    return directory / "vendors" / "cpu", [
        qemu,
        "-L",
        f"/usr/{triple}",
        "-cpu",
        processor,
        str(host),
    ]


@pytest.mark.parametrize(
    ("name", "processor"), [("aarch64", "cortex-a76"), ("armv7", "cortex-a15")]
)
def test_cpu_on_arm(name, processor, tmp_path):
    """Emulation is too slow for the long counts, and tests/cpu compares every kernel there."""

    def is_quick(check):
        return check == "numbers.CONV_2D" or not check.startswith(("numbers.", "scale."))

    library, launcher = on_arm(name, processor)
    assert_conforms(library, tmp_path, is_quick, launcher=launcher)


def test_cpu_on_arm_in_float16(tmp_path):
    library, launcher = on_arm("aarch64", "cortex-a76")
    assert_conforms(library, tmp_path, is_a_layer, launcher=launcher, options={"fp16": "true"})
