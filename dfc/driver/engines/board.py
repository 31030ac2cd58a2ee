"""The engine that runs a design on the FPGA board that holds its bitstream."""

from dfc.cardiac.jobs.interface import Remote, TissueEngine
from dfc.cardiac.kernel.counters import STEP_FORMAT
from dfc.cardiac.kernel.on_chip import PASS
from dfc.cardiac.sim.engines.hosted import HostedTissue
from dfc.cardiac.sim.engines.resident import ResidentTissue
from dfc.cardiac.sim.running.checkpoints import READS_APART
from dfc.driver.engines.engine import Capability, Engine, EngineOptions, KernelParts, TissueParts
from dfc.driver.engines.software import NativeEngine
from dfc.driver.hardware import Hardware
from dfc.fpga.transport.base import Transport
from dfc.fpga.transport.records import token_bits
from dfc.ir.kernel_io import KernelEngine
from dfc.util.errors import DfcError

JOB_SECONDS = 60  # of computing, at most
LEAST_CHECKPOINT_SECONDS = 2  # of a core's jobs, between two readings of the states that it keeps


class FpgaEngine(Engine):
    """Runs the core on a board, through the board's transport."""

    name = "board"
    capabilities = Engine.capabilities | {Capability.MANAGERS, Capability.PORT}

    def kernel(self, parts: KernelParts, options: EngineOptions) -> KernelEngine:
        return parts.hardware.board_engine(options.port)

    def tissue(self, parts: TissueParts, options: EngineOptions) -> TissueEngine:
        _refuse_real_time(parts.hardware)
        transport, port = parts.hardware.board.find_transport(options.port)
        core = parts.hardware.board_engine(port, partial_memories=True)
        return _tissue_engine(parts, transport, core)


def _refuse_real_time(hardware: Hardware) -> None:
    if hardware.realtime_plan:
        raise DfcError("On a board this design follows the wall clock. Use run_realtime.")


def _tissue_engine(parts: TissueParts, transport: Transport, core: KernelEngine) -> TissueEngine:
    hardware, host = parts.hardware, parts.host(core)
    steps = JOB_SECONDS * hardware.ticks_a_second / hardware.graph.lengths[PASS].low
    longest = min(int(steps), STEP_FORMAT.max_int - 1)
    if not hardware.figures.get("keeps_states"):
        return HostedTissue(host, longest)
    size = parts.layout.slots * token_bits(hardware.ports.outputs["states"]) // 8
    seconds = max(READS_APART * transport.seconds_for(size), LEAST_CHECKPOINT_SECONDS)
    remote = Remote(
        round(seconds * hardware.running_mhz * 1e6),
        lambda: NativeEngine().tissue(parts, EngineOptions()),
    )
    return ResidentTissue(host, longest, remote)
