"""The option `device`: its names, and the GPU that each stands for."""

import importlib
import re
from functools import cache
from types import ModuleType

from dfc.sim.gpu.device import DeviceError, Gpu
from dfc.util.errors import DfcError, missing_extra, warn

CPU = "cpu"
_LIBRARIES = {"cuda": "cuda-bindings", "opencl": "pyopencl"}


def checked_device(device: object) -> str:
    """The option, if it is well formed. No driver is asked."""
    if isinstance(device, str) and re.fullmatch(r"cpu|(cuda|opencl)(:[0-9]{1,6})?", device):
        return device
    raise DfcError(
        f'device must be "cpu", "cuda" or "opencl", not {device!r}. For the second of several '
        'GPUs, write "cuda:1" or "opencl:1".'
    )


def find_gpu(device: str) -> Gpu:
    """The GPU that a device other than "cpu" names. It is opened once in a process."""
    kind, _, number = checked_device(device).partition(":")
    if int(number or 0) >= (count := _count(kind)):
        known = ", ".join(f'"{kind}:{other}"' for other in range(count))
        raise DeviceError(f'There is no device "{device}". Choose from: {known}.')
    gpu = _opened(kind, int(number or 0))
    if gpu.properties.is_cpu and not number:
        warn(
            f"OpenCL finds no GPU, so this runs on the processor, {gpu.properties.name}. If you "
            'mean that, choose "opencl:0".'
        )
    return gpu


def device_of_rank(device: str, local_rank: int) -> str:
    """The device for one of a machine's processes. They take the GPUs in turn."""
    if checked_device(device) == CPU or ":" in device:
        return device
    if device == "cuda":
        return f"cuda:{local_rank % _count(device)}"
    opencl = _driver(device)
    gpus = sum(not opencl.is_cpu(each) for each in opencl.devices())
    return f"opencl:{local_rank % gpus}" if gpus else device


def _driver(kind: str) -> ModuleType:
    try:
        return importlib.import_module(f"{__package__}.{kind}")
    except ImportError:
        raise missing_extra(f'The device "{kind}" needs {_LIBRARIES[kind]}.', kind) from None


def _count(kind: str) -> int:
    return int(_driver(kind).count()) if kind == "cuda" else len(_driver(kind).devices())


@cache
def _opened(kind: str, number: int) -> Gpu:
    gpu: Gpu = (_driver(kind).CudaGpu if kind == "cuda" else _driver(kind).OpenClGpu)(number)
    return gpu
