"""Runs a network's Verilog in Verilator, and reads from it who waits for whom if it stops."""

from typing import Any

from dfc.backends.verilog.ports import CorePorts, Register
from dfc.ir.kernel_io import KernelInputs
from dfc.ir.network import Network, ticks_label, waits_label
from dfc.sim.network.deadlock import deadlock, endless
from dfc.sim.verilator import Simulator
from dfc.util.errors import KernelError


class NetworkSimulator(Simulator):
    """The host of a core with several kernels, each with its own count of ticks."""

    def __init__(
        self, network: Network, verilog: str, top: str, ports: CorePorts, **options: Any
    ) -> None:
        super().__init__(verilog, top, ports, **options)
        self._network = network

    def _tick_counters(self) -> list[Register]:
        return [self.ports.status[ticks_label(graph.name)] for graph in self._network.kernels]

    def _tick_limited(self) -> list[int]:
        return self._network.tick_limited

    def _stuck(self, ticks: list[int]) -> KernelError:
        waits = {x: self._read(self.ports.status[waits_label(x)]) for x in self._network.links}
        if not any(waits.values()):
            return super()._stuck(ticks)
        return deadlock(self._network, waits, ticks)

    def _endless(self, inputs: KernelInputs) -> KernelError:
        return endless(self._network)
