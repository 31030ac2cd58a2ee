"""The engine that runs a design on the FPGA board that holds its bitstream."""

from dfc.cardiac.jobs.interface import TissueEngine
from dfc.cardiac.kernel.counters import STEP_FORMAT
from dfc.cardiac.kernel.on_chip import PASS
from dfc.cardiac.sim.engines.hosted import HostedTissue
from dfc.driver.engines.engine import Capability, Engine, EngineOptions, KernelParts, TissueParts
from dfc.ir.kernel_io import KernelEngine
from dfc.util.errors import DfcError

JOB_SECONDS = 60  # of computing, between two readings of all the states


class FpgaEngine(Engine):
    """Runs the core on a board, through the board's transport."""

    name = "board"
    capabilities = Engine.capabilities | {Capability.MANAGERS, Capability.PORT}

    def kernel(self, parts: KernelParts, options: EngineOptions) -> KernelEngine:
        return parts.hardware.board_engine(options.port)

    def tissue(self, parts: TissueParts, options: EngineOptions) -> TissueEngine:
        hardware = parts.hardware
        if hardware.realtime_plan:
            raise DfcError("On a board this design follows the wall clock. Use run_realtime.")
        host = parts.host(hardware.board_engine(options.port, partial_memories=True))
        steps = JOB_SECONDS * hardware.ticks_a_second / hardware.graph.lengths[PASS].low
        return HostedTissue(host, min(int(steps), STEP_FORMAT.max_int - 1))
