"""What every driver's layer must do."""

import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from dfc.sim.gpu import choosing
from dfc.sim.gpu.device import DeviceError
from dfc.util.errors import DfcWarning, ToolError
from tests.sim.gpu.devices import DEVICE, gpu

ADD = "KERNEL(32, 1) add(GLOBAL s64 *x, s64 term) { x[GLOBAL_THREAD(32)] += term; }"


def test_work_is_done_in_order_from_any_thread():
    buffer, found = gpu().allocate(8 * 64, "a test", ""), np.ones(63, np.int64)
    terms = np.arange(32)
    buffer.write(terms, 8 * 32)
    terms[:] = 0
    with ThreadPoolExecutor(1) as other:
        other.submit(gpu().kernel(ADD, "add"), 2, 32, buffer, -(1 << 40)).result()
        other.submit(buffer.read, found, 8).result()
    assert (found + (1 << 40)).tolist() == [0] * 31 + [*range(32)]


def test_memory_that_the_driver_refuses_is_a_clear_error(monkeypatch):
    has = gpu().properties
    if has.is_cpu:  # it would promise any amount

        def refuse(size, zeros):
            raise MemoryError

        monkeypatch.setattr(gpu(), "buffer", refuse)
    monkeypatch.setattr(gpu(), "properties", replace(has, largest_buffer=2 * has.memory))
    with pytest.raises(DeviceError, match=r"GiB for a test is more than .* has free, .* Use less"):
        gpu().allocate(has.memory + 1, "a test", "Use less.")


def test_a_device_that_is_not_there_lists_those_that_are():
    gpu()
    kind = DEVICE.partition(":")[0]
    with pytest.raises(DeviceError, match=f'no device "{kind}:99". Choose from: "{kind}:0"'):
        choosing.find_gpu(f"{kind}:99")


def test_a_missing_library_names_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "dfc.sim.gpu.opencl", None)
    with pytest.raises(ToolError, match=r"needs pyopencl. Run `pip install '\.\[opencl\]'`"):
        choosing.find_gpu("opencl")


def test_opencl_does_not_take_the_processor_silently(monkeypatch):
    processor = gpu()
    monkeypatch.setattr(processor, "properties", replace(processor.properties, is_cpu=True))
    monkeypatch.setattr(choosing, "_opened", lambda kind, number: processor)
    with pytest.warns(DfcWarning, match="OpenCL finds no GPU, so this runs on the processor"):
        choosing.find_gpu("opencl")


def test_the_ranks_of_a_machine_take_its_gpus_in_turn(monkeypatch):
    monkeypatch.setattr(choosing, "_count", lambda kind: 2)
    assert [choosing.device_of_rank("cuda", rank) for rank in range(3)] == [
        "cuda:0",
        "cuda:1",
        "cuda:0",
    ]
    assert [choosing.device_of_rank(x, 3) for x in ("cpu", "cuda:0")] == ["cpu", "cuda:0"]
