"""The engine that simulates a design's Verilog, clock by clock."""

from dfc.driver.engines.engine import Capability, Engine, EngineOptions, KernelParts
from dfc.ir.kernel_io import KernelEngine


class VerilatorEngine(Engine):
    """Runs the core in Verilator, from power-up on each run."""

    name = "verilator"
    capabilities = Engine.capabilities | {Capability.MANAGERS, Capability.WAVEFORM}
    runs_verilog = True

    def kernel(self, parts: KernelParts, options: EngineOptions) -> KernelEngine:
        return parts.hardware.simulator(waveform=options.waveform)
