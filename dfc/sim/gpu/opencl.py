"""Any vendor's OpenCL driver, through pyopencl."""

import os
import re
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pyopencl as cl

from dfc.sim.gpu.device import (
    DeviceError,
    Gpu,
    GpuBuffer,
    GpuKernel,
    GpuProperties,
    HostArray,
    in_dialect,
)
from dfc.util.errors import ToolError
from dfc.util.progress import progress

# The extra opencl-cpu installs this, and its own .icd file points to a place that does not exist.
INTEL_RUNTIME = Path(sys.prefix, "lib", "libintelocl.so")
GPU_GROUP_THREADS = 256  # every vendor runs any kernel in groups of this size
GROUPS_A_UNIT = 8  # OpenCL cannot tell a kernel's occupancy


@cache
def devices() -> list[cl.Device]:
    """Every device of every driver, with the GPUs first and of those the largest."""
    if INTEL_RUNTIME.exists():
        os.environ.setdefault("OCL_ICD_FILENAMES", str(INTEL_RUNTIME))
    found: list[cl.Device] = []
    with suppress(cl.Error):
        for platform in cl.get_platforms():
            with suppress(cl.Error):  # one broken driver must not hide the others
                found += platform.get_devices()
    if not found:
        raise DeviceError(
            "OpenCL finds no device. Install your GPU's OpenCL driver, and check it with clinfo. "
            "To try OpenCL on the processor, run `pip install '.[opencl-cpu]'` in dfc's folder."
        )
    return sorted(found, key=lambda x: (is_cpu(x), bool(x.host_unified_memory)))


def is_cpu(device: cl.Device) -> bool:
    return bool(device.type & cl.device_type.CPU)


def _has_intel_sub_groups(device: cl.Device) -> bool:
    """Other runtimes that have the extension make a whole group one sub-group."""
    return "Intel" in device.platform.vendor and "cl_intel_subgroups" in device.extensions.split()


@contextmanager
def _reported() -> Iterator[None]:
    try:
        yield
    except cl.MemoryError as error:
        raise MemoryError("The OpenCL device's memory is full.") from error
    except cl.Error as error:
        raise DeviceError(f"The OpenCL driver failed: {error}") from error


class OpenClGpu(Gpu):
    """One OpenCL device, which may be a processor."""

    def __init__(self, number: int) -> None:
        super().__init__()
        self._device = device = devices()[number]
        threads = device.max_work_group_size
        self.properties = GpuProperties(
            device.name.strip(),
            device.global_mem_size,
            device.max_mem_alloc_size,
            device.local_mem_size,
            device.max_compute_units,
            threads if is_cpu(device) else min(threads, GPU_GROUP_THREADS),
            is_cpu(device),
            has_windows=is_cpu(device) and _has_intel_sub_groups(device),
        )
        with _reported():
            self.context = cl.Context([device])
            self.queue, self.copy_queue = (cl.CommandQueue(self.context) for _ in range(2))

    def compile(self, source: str, name: str) -> GpuKernel:
        self._check_arithmetic(source)
        quiet = warnings.catch_warnings(action="ignore", category=cl.CompilerWarning)
        try:
            with progress("Compiling for OpenCL"), quiet:
                program = cl.Program(self.context, in_dialect(source))
                # A GPU's driver has a cache of its own.
                program.build(cache_dir=False)  # type: ignore[arg-type]
        except cl.Error as error:
            problem = f"The OpenCL driver of {self.properties.name} cannot compile a kernel"
            raise ToolError(f"{problem}:\n{str(error)[:2000]}") from error
        return _OpenClKernel(self, cl.Kernel(program, name))

    def buffer(self, size: int, zeros: int) -> GpuBuffer:
        return _OpenClBuffer(self, size, zeros)

    def finish(self) -> None:
        with _reported():
            self.queue.finish()

    def _check_arithmetic(self, source: str) -> None:
        """Refuses a kernel that needs a part of IEEE 754 which the device leaves out."""
        device, name = self._device, self.properties.name
        if re.search(r"\b(double|DIVIDE_F32|SQRT_F32)\b", source) and not device.double_fp_config:
            raise DeviceError(
                f"{name} has no float64, which this run needs. Run a design in fixed point, or "
                "choose another device."
            )
        subnormals = device.single_fp_config & cl.device_fp_config.DENORM
        if re.search(r"\bfloat\b", source) and not subnormals:
            raise DeviceError(
                f"{name} flushes subnormal numbers to zero, so it cannot give the CPU's bits. "
                "Choose another device."
            )


class _OpenClBuffer(GpuBuffer):
    """A memory object."""

    def __init__(self, gpu: OpenClGpu, size: int, zeros: int) -> None:
        self._gpu, self.size = gpu, size
        with _reported():  # a driver may take the memory only on first use, so this waits for it
            self.memory = cl.Buffer(gpu.context, cl.mem_flags.READ_WRITE, size)
            cl.enqueue_fill_buffer(gpu.queue, self.memory, np.zeros(1, np.uint8), 0, zeros).wait()

    def write(self, array: HostArray, offset: int = 0) -> None:
        with _reported():
            cl.enqueue_copy(self._gpu.queue, self.memory, array, dst_offset=offset)

    def read(self, array: HostArray, offset: int = 0, *, overlapped: bool = False) -> None:
        queue = self._gpu.copy_queue if overlapped else self._gpu.queue
        with _reported():
            cl.enqueue_copy(queue, array, self.memory, src_offset=offset)


class _OpenClKernel:
    """A kernel object. It holds its arguments, so one thread launches it at a time."""

    def __init__(self, gpu: OpenClGpu, kernel: cl.Kernel) -> None:
        self._gpu, self._kernel, self._lock = gpu, kernel, threading.Lock()
        self._is_typed = False

    def __call__(self, groups: int, threads: int, *arguments: GpuBuffer | int) -> None:
        given: list[Any] = [x.memory if isinstance(x, _OpenClBuffer) else x for x in arguments]
        with self._lock, _reported():
            if not self._is_typed:  # with the types, pyopencl sets arguments ten times as fast
                types = [None if isinstance(x, GpuBuffer) else np.int64 for x in arguments]
                self._kernel.set_scalar_arg_dtypes(types)
                self._is_typed = True
            self._kernel(self._gpu.queue, (groups * threads,), (threads,), *given)

    def resident_groups(self, threads: int) -> int:
        return GROUPS_A_UNIT * self._gpu.properties.units
