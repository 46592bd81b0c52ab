import pytest

from tests.mali.opencl import Device, need_opencl


@pytest.fixture(scope="session")
def device():
    need_opencl()
    return Device()
