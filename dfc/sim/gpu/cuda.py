"""NVIDIA's driver, through cuda-bindings. NVRTC compiles the kernels, so no toolkit is needed."""

import ctypes
import weakref
from pathlib import Path
from typing import Any

from cuda.bindings import driver, nvrtc

from dfc.sim.gpu.device import (
    DeviceError,
    Gpu,
    GpuBuffer,
    GpuKernel,
    GpuProperties,
    HostArray,
    in_dialect,
)
from dfc.util.cache import cached_build
from dfc.util.errors import ToolError, missing_extra

# No operation may be fused, approximated or flushed to zero, or the bits would not be the CPU's.
EXACT = ("--fmad=false", "--ftz=false", "--prec-div=true", "--prec-sqrt=true", "--std=c++17")
_ATTRIBUTE = driver.CUdevice_attribute


def _checked(returned: tuple[Any, ...]) -> Any:
    """The result of a call to the driver, which comes after its status."""
    status, *results = returned
    if status == driver.CUresult.CUDA_ERROR_OUT_OF_MEMORY:
        raise MemoryError("The GPU's memory is full.")
    if status != driver.CUresult.CUDA_SUCCESS:
        raise DeviceError(f"The CUDA driver failed with {status.name}. See what nvidia-smi says.")
    return results[0] if results else None


def count() -> int:
    """How many GPUs the driver has. It raises unless there is one."""
    remedy = 'Check the driver with nvidia-smi, or choose device="opencl" or "cpu".'
    try:
        (status,) = driver.cuInit(0)
    except RuntimeError:
        raise DeviceError(f"CUDA needs NVIDIA's driver, which is not installed. {remedy}") from None
    if status != driver.CUresult.CUDA_SUCCESS:
        raise DeviceError(f"CUDA finds no GPU to use ({status.name}). {remedy}")
    return int(_checked(driver.cuDeviceGetCount()))


def compile_source(source: str, architecture: str) -> tuple[bytes, bytes]:
    """A kernel's machine code for an architecture such as "sm_90", and its PTX. No GPU is used."""
    text = in_dialect(source).encode()
    _, program = nvrtc.nvrtcCreateProgram(text, b"kernel.cu", 0, [], [])
    try:
        options = [x.encode() for x in (*EXACT, f"--gpu-architecture={architecture}")]
        (status,) = nvrtc.nvrtcCompileProgram(program, len(options), options)

        def fetched(size_of: Any, get: Any) -> bytes:
            data = bytearray(size_of(program)[1])
            get(program, data)
            return bytes(data)

        if status != nvrtc.nvrtcResult.NVRTC_SUCCESS:
            log = fetched(nvrtc.nvrtcGetProgramLogSize, nvrtc.nvrtcGetProgramLog).rstrip(b"\0")
            problem = f"NVRTC cannot compile for {architecture} ({status.name})"
            raise ToolError(f"{problem}:\n{log.decode(errors='replace')[:2000]}")
        code = fetched(nvrtc.nvrtcGetCUBINSize, nvrtc.nvrtcGetCUBIN)
        return code, fetched(nvrtc.nvrtcGetPTXSize, nvrtc.nvrtcGetPTX).rstrip(b"\0")
    finally:
        nvrtc.nvrtcDestroyProgram(program)


def _compiler_version() -> tuple[int, ...]:
    try:
        return tuple(nvrtc.nvrtcVersion()[1:])
    except RuntimeError:
        raise missing_extra("CUDA needs its compiler, NVRTC.", "cuda") from None


class CudaGpu(Gpu):
    """One GPU, in its primary context, which other libraries in the process share."""

    def __init__(self, number: int) -> None:
        super().__init__()
        device = _checked(driver.cuDeviceGet(number))

        def attribute(name: str) -> int:
            which = getattr(_ATTRIBUTE, f"CU_DEVICE_ATTRIBUTE_{name}")
            return int(_checked(driver.cuDeviceGetAttribute(which, device)))

        name = _checked(driver.cuDeviceGetName(256, device)).split(b"\0")[0].decode()
        memory = int(_checked(driver.cuDeviceTotalMem(device)))
        self.properties = GpuProperties(
            name,
            memory,
            largest_buffer=memory,
            shared_memory=attribute("MAX_SHARED_MEMORY_PER_BLOCK"),
            units=attribute("MULTIPROCESSOR_COUNT"),
            group_threads=attribute("MAX_THREADS_PER_BLOCK"),
        )
        major, minor = attribute("COMPUTE_CAPABILITY_MAJOR"), attribute("COMPUTE_CAPABILITY_MINOR")
        self._architecture, self._compiler = f"sm_{major}{minor}", _compiler_version()
        self._context = _checked(driver.cuDevicePrimaryCtxRetain(device))
        flags = int(driver.CUstream_flags.CU_STREAM_NON_BLOCKING)
        self.stream = self.call(driver.cuStreamCreate, flags)
        self.copy_stream = self.call(driver.cuStreamCreate, flags)

    def call(self, function: Any, *arguments: object) -> Any:
        """Calls the driver in this GPU's context, and restores the thread's own.

        Other libraries, such as CuPy, take that for their choice of GPU.
        """
        _checked(driver.cuCtxPushCurrent(self._context))
        try:
            return _checked(function(*arguments))
        finally:
            driver.cuCtxPopCurrent()

    def release(self, function: Any, handle: object) -> None:
        """Frees something. The collector may call this at any time, so it never raises."""
        if driver.cuCtxPushCurrent(self._context)[0] == driver.CUresult.CUDA_SUCCESS:
            driver.cuStreamSynchronize(self.stream)  # queued work may still use it
            function(handle)
            driver.cuCtxPopCurrent()

    def compile(self, source: str, name: str) -> GpuKernel:
        def build(folder: Path) -> None:
            (folder / "kernel.cubin").write_bytes(compile_source(source, self._architecture)[0])

        key = [in_dialect(source), EXACT, self._architecture, self._compiler]
        folder = cached_build("cuda", key, "Compiling for the GPU", build)
        return _CudaKernel(self, (folder / "kernel.cubin").read_bytes(), name)

    def buffer(self, size: int, zeros: int) -> GpuBuffer:
        return _CudaBuffer(self, size, zeros)

    def finish(self) -> None:
        self.call(driver.cuStreamSynchronize, self.stream)


class _CudaBuffer(GpuBuffer):
    """Plain device memory."""

    def __init__(self, gpu: CudaGpu, size: int, zeros: int) -> None:
        self._gpu, self.size = gpu, size
        self.address = int(gpu.call(driver.cuMemAlloc, size))
        weakref.finalize(self, gpu.release, driver.cuMemFree, self.address).atexit = False
        gpu.call(driver.cuMemsetD8Async, self.address, 0, zeros, gpu.stream)

    def write(self, array: HostArray, offset: int = 0) -> None:
        copy = self.address + offset, array.ctypes.data, array.nbytes, self._gpu.stream
        self._gpu.call(driver.cuMemcpyHtoDAsync, *copy)
        self._gpu.finish()  # until then the driver may read the array, even if it is pageable

    def read(self, array: HostArray, offset: int = 0, *, overlapped: bool = False) -> None:
        gpu = self._gpu
        stream = gpu.copy_stream if overlapped else gpu.stream
        # A copy to pageable memory can hold up other threads' calls while it waits for the queue.
        gpu.call(driver.cuStreamSynchronize, stream)
        copy = array.ctypes.data, self.address + offset, array.nbytes, stream
        gpu.call(driver.cuMemcpyDtoHAsync, *copy)
        gpu.call(driver.cuStreamSynchronize, stream)


class _CudaKernel:
    """A function of a loaded module."""

    def __init__(self, gpu: CudaGpu, code: bytes, name: str) -> None:
        module = gpu.call(driver.cuModuleLoadData, code)
        weakref.finalize(self, gpu.release, driver.cuModuleUnload, module).atexit = False
        self._gpu, self._function = gpu, gpu.call(driver.cuModuleGetFunction, module, name.encode())

    def __call__(self, groups: int, threads: int, *arguments: GpuBuffer | int) -> None:
        # A pointer and an s64 are passed alike, as eight bytes.
        words = tuple([x.address if isinstance(x, _CudaBuffer) else x for x in arguments])
        parameters = words, (ctypes.c_longlong,) * len(words)
        shape, gpu = (groups, 1, 1, threads, 1, 1), self._gpu
        gpu.call(driver.cuLaunchKernel, self._function, *shape, 0, gpu.stream, parameters, 0)

    def resident_groups(self, threads: int) -> int:
        occupancy = driver.cuOccupancyMaxActiveBlocksPerMultiprocessor
        each = int(self._gpu.call(occupancy, self._function, threads, 0))
        return max(each, 1) * self._gpu.properties.units
