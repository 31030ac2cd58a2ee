"""What boards and flows need to know of a compiled core."""

from typing import Protocol

from dfc.backends.verilog.ports import CorePorts
from dfc.fpga.realtime.plan import RealtimePlan


class CompiledCore(Protocol):
    """A Verilog module with an AXI-Lite bus and AXI streams."""

    top: str  # the module's name
    clock_mhz: float  # that it was scheduled for
    ports: CorePorts
    realtime_plan: RealtimePlan | None  # if it follows the wall clock

    @property
    def verilog(self) -> str: ...

    @property
    def running_mhz(self) -> float:
        """The bitstream's clock, or without a bitstream `clock_mhz`."""


def host_ports(core: CompiledCore) -> CorePorts:
    """The ports that a host drives. In real time, pins drive the others."""
    return core.realtime_plan.host_ports if core.realtime_plan else core.ports
