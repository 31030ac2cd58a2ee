"""What a cocotb test does with a core: runs it, and compares it with golden."""

import os
from copy import copy
from dataclasses import replace
from typing import Any

from cocotb.clock import Clock
from cocotb.task import bridge, resume

from dfc.driver.base import Design
from dfc.driver.cosim import STALLS
from dfc.driver.folder import load_design
from dfc.driver.tissues import TissueDesign
from dfc.ir.kernel_io import KernelInputs, KernelOutputs
from dfc.sim.verilator.simulator import Simulator, check_stalls
from dfc.tools.testing.compared import ComparedKernel, ComparedTissue
from dfc.tools.testing.launch import DESIGN_VARIABLE
from dfc.tools.testing.pins import Pins
from dfc.util.errors import DfcError
from dfc.util.keywords import suggests_keywords

CLOCK_NS = 10


@suggests_keywords
class Testbench:
    """Drives `dut`'s clock, reset and AXI ports. Every port pauses at random, as `stalls` says.

    `design` is what `dut` was made from. Under `run_tests` it may be left out.
    """

    __test__ = False  # despite its name, pytest is not to collect it

    def __init__(
        self, dut: Any, design: Design | None = None, *, stalls: float = STALLS, seed: int = 0
    ) -> None:
        self.design: Any = _launched() if design is None else design
        self._seed = seed
        hardware = self.design.hardware
        dut.rst.value = 1
        Clock(dut.clk, CLOCK_NS, "ns").start(start_high=False)
        ports = (
            hardware.required_realtime_plan().host_ports
            if hasattr(dut, "fresh")
            else hardware.ports
        )
        self._dut = dut
        self._pins = pins = Pins(dut, hardware.top, ports, check_stalls(stalls), seed)
        kind: Any = ComparedTissue if isinstance(self.design, TissueDesign) else ComparedKernel
        self._compared = kind(self.design, hardware.simulator(bench=pins))

    async def run(self, *streams: Any, **options: Any) -> Any:
        """As `design.run`, but on `dut`. Raises at the first bit that differs from golden's."""
        driven = copy(self.design)
        driven._engine = lambda *_: self._compared.engine
        return await bridge(driven.run)(*streams, **options)

    async def run_realtime(self, **options: Any) -> Any:
        """As `design.run_realtime`, but on `dut`, while the test works its pins."""
        if not hasattr(self._dut, "fresh"):
            raise DfcError("Only realtime.v has pins. Pass realtime=True to run_tests.")
        driven, ports = copy(self.design), self.design.hardware.required_realtime_plan().host_ports
        host = Simulator(driven.verilog, driven.hardware.top, ports, bench=self._pins)

        def run(inputs: KernelInputs) -> KernelOutputs:
            return replace(host.run(inputs), dropped=resume(self._dropped)())

        driven.hardware = copy(driven.hardware)
        driven.hardware.board_engine = lambda *_, **__: run
        return await bridge(driven.run_realtime)(**options)

    async def _dropped(self) -> int:
        return int(self._dut.dropped.value)

    async def check(self, *, ticks: int = 1000) -> int:
        """Runs random work of about so many ticks, and gives the number of values compared."""
        self._seed += 1
        compared: int = await bridge(self._compared.check)(ticks, self._seed)
        return compared


def _launched() -> Any:
    if DESIGN_VARIABLE not in os.environ:
        raise DfcError("Outside `run_tests`, say what is tested: Testbench(dut, design).")
    return load_design(os.environ[DESIGN_VARIABLE])
