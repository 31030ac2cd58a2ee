"""The device that the GPU's tests run on. `DFC_TEST_DEVICE=cuda pytest -k gpu` takes a real one."""

import os

import pytest

from dfc.sim.gpu.choosing import find_gpu
from dfc.sim.gpu.device import GpuProperties
from dfc.util.errors import ToolError

DEVICE = os.environ.get("DFC_TEST_DEVICE", "opencl:0")
H100 = GpuProperties("H100", 80 << 30, 80 << 30, 48 << 10, units=132, group_threads=1024)


def gpu():
    try:
        return find_gpu(DEVICE)
    except ToolError as error:
        if "DFC_TEST_DEVICE" in os.environ:
            raise
        pytest.skip(str(error))


def device():
    gpu()
    return DEVICE
