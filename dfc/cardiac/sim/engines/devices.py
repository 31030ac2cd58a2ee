"""Puts a compiled engine on the device that a run asks for."""

from dfc.cardiac.jobs.interface import TissueEngine
from dfc.cardiac.sim.engines.compiled.session import CompiledEngine
from dfc.sim.gpu.choosing import CPU, checked_device, device_of_rank, find_gpu
from dfc.util.errors import DfcError

__all__ = ["device_of_rank", "on_device"]


def on_device(engine: TissueEngine, device: str) -> TissueEngine:
    """An engine that gives the same bits on that device. For "cpu" it is the engine itself."""
    if checked_device(device) == CPU:
        return engine
    if not isinstance(engine, CompiledEngine):
        raise DfcError(f'This engine runs only on the CPU. Leave out device="{device}".')
    from dfc.cardiac.sim.engines.gpu.session import GpuTissue

    return GpuTissue(engine, find_gpu(device))
