"""The paths for GPUs and for Arm's extensions, on a stand-in for Arm's driver."""

import pytest

from splice.conformance.numbers.cases import kernels
from tests.mali import sizes
from tests.mali.cases import check
from tests.mali.opencl import Device
from tests.mali.stand_ins import DOT_EXTENSIONS, arm_driver


@pytest.fixture(scope="module")
def arm(arm_library):
    return Device(library=arm_library, cache="")


@pytest.mark.parametrize(
    ("make", "dtype"),
    [each for each in sizes.LAYERS if each[1] in ("int8", "uint8")],
    ids=lambda value: getattr(value, "__name__", value),
)
@pytest.mark.slow
def test_layers_with_dot_products(arm, make, dtype):
    assert not arm.capabilities.is_virtual
    check(arm, make, dtype, count=6)


@pytest.mark.parametrize("dot", DOT_EXTENSIONS)
@pytest.mark.parametrize("make", [kernels.fully_connected, sizes.depthwise_tiles])
def test_the_dot_product_is_used_where_there_is_one(tmp_path, dot, make):
    check(Device(library=arm_driver(tmp_path, dot=dot), cache=""), make, "int8", count=1)
    library = arm_driver(tmp_path, dot_error=1000, name="libwrong.so", dot=dot)
    with pytest.raises(AssertionError, match="Mismatched elements"):
        check(Device(library=library, cache=""), make, "int8", count=1)
