import pytest

from tests.mali.opencl import Device, need_opencl
from tests.mali.stand_ins import arm_driver


@pytest.fixture(scope="session")
def device():
    need_opencl()
    return Device()


@pytest.fixture(scope="session")
def arm_library(tmp_path_factory):
    return arm_driver(tmp_path_factory.mktemp("arm"))
