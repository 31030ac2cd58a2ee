"""The arbiter between a board's transports."""

from amaranth.hdl import Module, Signal
from amaranth.lib import wiring
from amaranth.sim import Simulator

import dfc
from dfc.fpga.board.wrapper import share_core
from dfc.fpga.gateware import axi_members, transport_members
from tests.fpga.flow.test_build import tiny


def test_the_transport_that_last_reset_the_core_has_it():
    ports = dfc.compile(tiny).hardware.ports
    core = wiring.Signature(axi_members(ports)).create()
    bridges = [wiring.Signature(transport_members(ports, [])).create() for _ in range(2)]
    m, resets, y = Module(), [Signal(), Signal()], ports.outputs["y"].prefix
    share_core(m, core, bridges, resets, ports)

    async def bench(sim):
        sim.set(core.s_axil.rdata, 7)
        sim.set(getattr(core, y).tvalid, 1)
        for n, bridge in enumerate(bridges):
            sim.set(bridge.s_axil.wdata, 100 + n)
        for n in (1, 0, 1):
            sim.set(resets[n], 1)
            await sim.tick()
            sim.set(resets[n], 0)
            await sim.tick().repeat(2)
            assert sim.get(core.s_axil.wdata) == 100 + n
            owner, other = (
                [sim.get(x) for x in (b.s_axil.rdata, b.s_axil.rvalid, getattr(b, y).tvalid)]
                for b in (bridges[n], bridges[1 - n])
            )
            # The other's read ends at once, so that it is free to take the core back.
            assert (owner, other) == ([7, 0, 1], [0, 1, 0])

    simulator = Simulator(m)
    simulator.add_clock(1e-8)
    simulator.add_testbench(bench)
    simulator.run()
