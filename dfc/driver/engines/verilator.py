"""The engine that simulates a design's Verilog, clock by clock."""

from dfc.driver.engines.engine import Capability, Engine, EngineOptions, KernelParts, Subject
from dfc.ir.kernel_io import KernelEngine

STALLS = 0.3  # the chance that a port pauses on a clock
VERILATOR = Subject(
    "The Verilog", "Verilator", "If the design's files were edited, compile it again."
)


class VerilatorEngine(Engine):
    """Runs the core in Verilator, from power-up on each run."""

    name = "verilator"
    capabilities = Engine.capabilities | {
        Capability.MANAGERS,
        Capability.WAVEFORM,
        Capability.STALLS,
    }
    runs_verilog = True
    subject = VERILATOR

    def kernel(self, parts: KernelParts, options: EngineOptions) -> KernelEngine:
        if options.stall_seed is None:
            return parts.hardware.simulator(waveform=options.waveform)
        return parts.hardware.simulator(
            waveform=options.waveform, stalls=STALLS, seed=options.stall_seed
        )
