"""What a cocotb test does with a core: runs it, and compares it with golden."""

import os
from dataclasses import replace
from typing import Any

import numpy as np
from cocotb.clock import Clock
from cocotb.task import bridge, resume

from dfc.cardiac.sim.engines.hosted import WithinLayout
from dfc.cardiac.sim.running.run import run as run_tissue
from dfc.driver.designs.design import Design
from dfc.driver.designs.kernel import KernelDesign
from dfc.driver.designs.loading import load_design
from dfc.driver.designs.tissue import TissueDesign
from dfc.driver.engines.verilator import STALLS
from dfc.driver.running.cosim import CheckedCore, Lockstep, compare_outputs
from dfc.ir.kernel_io import KernelInputs, KernelOutputs
from dfc.sim.verilator.simulator import Simulator, check_stalls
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
        design = _launched() if design is None else design
        assert isinstance(design, KernelDesign | TissueDesign)
        self.design = design
        self._seed = seed
        hardware = design.hardware
        dut.rst.value = 1
        Clock(dut.clk, CLOCK_NS, "ns").start(start_high=False)
        plan = hardware.required_realtime_plan() if hasattr(dut, "fresh") else None
        ports = plan.host_ports if plan else hardware.ports
        self._dut = dut
        self._pins = pins = Pins(dut, hardware.top, ports, check_stalls(stalls), seed)
        self._core = hardware.simulator(bench=pins)

    async def run(self, *streams: Any, **options: Any) -> Any:
        """As `design.run`, but on `dut`. Raises at the first bit that differs from golden's."""
        options["engine"] = CheckedCore(self._core)
        return await bridge(self.design.run)(*streams, **options)

    async def run_realtime(self, **options: Any) -> Any:
        """As `design.run_realtime`, but on `dut`, while the test works its pins."""
        design = self.design
        if not hasattr(self._dut, "fresh") or not isinstance(design, TissueDesign):
            raise DfcError("Only realtime.v has pins. Pass realtime=True to run_tests.")
        hardware, ports = design.hardware, design.hardware.required_realtime_plan().host_ports
        host = Simulator(hardware.verilog, hardware.top, ports, bench=self._pins)

        def run(inputs: KernelInputs) -> KernelOutputs:
            return replace(host.run(inputs), dropped=resume(self._dropped)())

        return await bridge(design.run_realtime_on)(run, **options)

    async def _dropped(self) -> int:
        return int(self._dut.dropped.value)

    async def check(self, *, ticks: int = 1000) -> int:
        """Runs random work of about so many ticks, and gives the number of values compared."""
        self._seed += 1
        compared: int = await bridge(self._check)(ticks)
        return compared

    def _check(self, ticks: int) -> int:
        design = self.design
        if isinstance(design, KernelDesign):
            inputs, expected = design.random_trial(ticks, self._seed)
            return compare_outputs(expected, self._core(inputs))
        # Half the ticks go on steps from the initial state, and half on steps from random states.
        parts, steps = design.parts, int(ticks / 2 / design.report["cycles_per_step"])
        both = Lockstep(parts, WithinLayout(parts.hosted(self._core), parts.layout))
        run_tissue(
            parts.setup,
            both,
            duration=max(steps, 2) * design.dt,
            inputs={name: np.mean(bounds or 0.0) for name, bounds in parts.setup.inputs.items()},
            sample=None,
            on_overflow="flag",
        )
        both.compare_random_steps(self._seed, rounds=max(steps // 2, 1))
        return both.compared


def _launched() -> Design:
    if DESIGN_VARIABLE not in os.environ:
        raise DfcError("Outside `run_tests`, say what is tested: Testbench(dut, design).")
    return load_design(os.environ[DESIGN_VARIABLE])
