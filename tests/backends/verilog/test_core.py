"""The core as a part of a user's Amaranth module, in Amaranth's own simulator."""

import random

from amaranth.back import verilog
from amaranth.hdl import Module
from amaranth.lib import wiring
from amaranth.sim import Simulator

import dfc
from tests.backends.verilog.kernels import BYTE, design_of, plus

# As docs/reference/core.md gives them.
CONTROL, STATE, IRQ_ENABLE, IRQ_CLEAR, LIMIT, TICKS, FIRST_SCALAR = 4, 8, 12, 16, 20, 28, 44
OKAY, SLVERR = 0, 2


async def handshake(sim, valid, ready, *sampled):
    sim.set(valid, 1)
    values = await sim.tick().sample(*sampled).until(ready)
    sim.set(valid, 0)
    return values


async def write(sim, bus, address, word):
    sim.set(bus.awaddr, address)
    sim.set(bus.wdata, word)
    sim.set(bus.wvalid, 1)
    await handshake(sim, bus.awvalid, bus.awready)
    sim.set(bus.wvalid, 0)
    return (await handshake(sim, bus.bready, bus.bvalid, bus.bresp))[0]


async def read(sim, bus, address):
    sim.set(bus.araddr, address)
    await handshake(sim, bus.arvalid, bus.arready)
    return (await handshake(sim, bus.rready, bus.rvalid, bus.rdata))[0]


async def send(sim, port, tokens, *, last=True):
    for number, token in enumerate(tokens):
        sim.set(port.tdata, token)
        sim.set(port.tlast, last and number == len(tokens) - 1)
        await handshake(sim, port.tvalid, port.tready)


async def receive(sim, port):
    """One beat, as (data, keep, last)."""
    return await handshake(sim, port.tready, port.tvalid, port.tdata, port.tkeep, port.tlast)


def simulate(module, *testbenches):
    finished = []

    def noted(testbench):
        async def run(sim):
            await testbench(sim)
            finished.append(testbench)

        return run

    simulator = Simulator(module)
    simulator.add_clock(1e-8)
    for testbench in testbenches:
        simulator.add_testbench(noted(testbench))
    simulator.run_until(400e-8)
    assert len(finished) == len(testbenches)


@dfc.kernel
def smooth(k):
    x = k.input("x", BYTE)
    half = dfc.dfeFloat(5, 9)
    k.output("y", (x.offset(-40).cast(half) + x.offset(1).cast(half)).cast(BYTE))


class Chain(wiring.Component):
    """A user's module, in which one core feeds another."""

    def __init__(self):
        self.first, self.second = design_of(plus).component(), design_of(smooth).component()
        super().__init__(
            {
                "x": self.first.signature.members["s_axis_x"],
                "y": self.second.signature.members["m_axis_y"],
                "first_bus": self.first.signature.members["s_axil"],
                "second_bus": self.second.signature.members["s_axil"],
            }
        )

    def elaborate(self, platform):
        m = Module()
        m.submodules.first, m.submodules.second = self.first, self.second
        wiring.connect(m, wiring.flipped(self.x), self.first.s_axis_x)
        wiring.connect(m, self.first.m_axis_y, self.second.s_axis_x)
        wiring.connect(m, self.second.m_axis_y, wiring.flipped(self.y))
        wiring.connect(m, wiring.flipped(self.first_bus), self.first.s_axil)
        wiring.connect(m, wiring.flipped(self.second_bus), self.second.s_axil)
        return m


def test_two_cores_in_a_users_module():
    chain, dice = Chain(), random.Random(1)
    tokens = [dice.randrange(100) for _ in range(50)]
    padded = [0] * 40 + [token + 3 for token in tokens] + [0]

    async def host(sim):
        await write(sim, chain.first_bus, FIRST_SCALAR, 3)
        await write(sim, chain.first_bus, CONTROL, 1)
        await write(sim, chain.second_bus, CONTROL, 1)
        await send(sim, chain.x, tokens)

    async def sink(sim):
        for n in range(len(tokens)):
            assert await receive(sim, chain.y) == (padded[n] + padded[n + 41], 1, n == 49)
            await sim.tick().repeat(dice.randint(1, 3))

    simulate(chain, host, sink)


def test_a_users_module_converts_to_verilog():
    text = verilog.convert(Chain(), name="chain")
    assert "module chain(" in text and "module \\chain.second " in text


def test_tokens_drain_while_the_input_waits_and_a_beat_with_no_token_ends_the_run():
    core = design_of(plus).component()

    async def host(sim):
        await write(sim, core.s_axil, CONTROL, 1)
        await send(sim, core.s_axis_x, [5], last=False)
        assert await receive(sim, core.m_axis_y) == (5, 1, 0)
        sim.set(core.s_axis_x.tkeep, 0)
        await send(sim, core.s_axis_x, [0])
        assert (await receive(sim, core.m_axis_y))[1:] == (0, 1)
        assert await read(sim, core.s_axil, TICKS) == 1

    simulate(core, host)


def test_limited_runs_go_on_through_one_packet():
    core = design_of(plus).component()

    async def host(sim):
        await write(sim, core.s_axil, LIMIT, 2)
        for c, tokens in ((10, [11, 12]), (20, [23, 24])):
            await write(sim, core.s_axil, FIRST_SCALAR, c)
            await write(sim, core.s_axil, CONTROL, 3)
            beats = [await receive(sim, core.m_axis_y) for _ in tokens]
            assert beats == [(tokens[0], 1, 0), (tokens[1], 1, 1)]
            while await read(sim, core.s_axil, STATE) != 0b10:
                pass

    simulate(core, host, lambda sim: send(sim, core.s_axis_x, [1, 2, 3, 4], last=False))


def test_the_interrupt_and_writes_during_a_run():
    core = design_of(plus).component()
    bus = core.s_axil

    async def host(sim):
        assert await write(sim, bus, FIRST_SCALAR, 1) == OKAY
        await write(sim, bus, CONTROL, 1)
        assert await read(sim, bus, STATE) == 0b01
        assert await write(sim, bus, FIRST_SCALAR, 9) == SLVERR
        assert await write(sim, bus, IRQ_ENABLE, 1) == OKAY
        await send(sim, core.s_axis_x, [5])
        await sim.tick().repeat(30)
        assert not sim.get(core.irq), "the output has not been taken"
        assert await receive(sim, core.m_axis_y) == (6, 1, 1)
        await sim.tick().until(core.irq)
        await write(sim, bus, IRQ_ENABLE, 0)
        assert (sim.get(core.irq), await read(sim, bus, STATE)) == (0, 0b10)
        await write(sim, bus, IRQ_ENABLE, 1)
        assert sim.get(core.irq)
        await write(sim, bus, IRQ_CLEAR, 1)
        assert (sim.get(core.irq), await read(sim, bus, STATE)) == (0, 0)

    simulate(core, host)
