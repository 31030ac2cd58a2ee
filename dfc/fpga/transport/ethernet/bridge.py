"""The Ethernet link's gateware: a bridge from a PHY's pins to a core's AXI ports.

    PHY's clocks      the stack's clock                                  the core's clock
    LiteEth's MAC <-> LiteEth's ARP, IP, UDP <-> Endpoint <-> two FIFOs <-> Interpreter <-> core

Only the interpreter and the record queues share the core's clock, so the link's rate does not
depend on the PLL, and its logic does not limit the core's clock.
"""

from fractions import Fraction

from amaranth.hdl import (
    ClockDomain,
    ClockSignal,
    DomainRenamer,
    Instance,
    Module,
    ResetSignal,
    Signal,
    Value,
)
from amaranth.lib import wiring
from amaranth.lib.cdc import FFSynchronizer
from amaranth.lib.fifo import AsyncFIFO
from amaranth.lib.wiring import In

from dfc.backends.verilog.ports import WORD, CorePorts
from dfc.fpga.gateware import transport_members
from dfc.fpga.transport.base import CLOCK_ATTRIBUTE, CORE_DOMAIN
from dfc.fpga.transport.ethernet.buffers import OUTGOING
from dfc.fpga.transport.ethernet.commands import Interpreter
from dfc.fpga.transport.ethernet.endpoint import UDP_PORT, Endpoint
from dfc.fpga.transport.ethernet.phy import REFERENCE_CLOCK, Phy, Rgmii
from dfc.fpga.transport.ethernet.protocol import WORD_BYTES, identity
from dfc.fpga.transport.record_queues import RecordPorts

OUTPUT_QUEUE_BYTES = 128  # the retransmit buffer is behind it
CROSSING_WORDS = 16  # in each FIFO between the clock domains
ON_THEIR_WAY = 4  # words that can still come after that FIFO is found to have no room


class EthernetBridge(wiring.Component):
    """Joins the instance of LiteEth's module `liteeth` to a core."""

    def __init__(
        self,
        ports: CorePorts,
        phy: Phy,
        liteeth: str,
        oscillator_mhz: Fraction,
        window_bytes: int,
        buffer_bytes: int,
    ) -> None:
        self._ports, self._phy, self._liteeth = ports, phy, liteeth
        self._oscillator_mhz = oscillator_mhz
        self._window_bytes, self._buffer_bytes = window_bytes, buffer_bytes
        super().__init__(transport_members(ports, phy.pins))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.domains.stack = stack = ClockDomain(local=True)
        m.d.comb += stack.clk.eq(self._clocks(m))
        endpoint = Endpoint(self._window_bytes, self._buffer_bytes)
        m.submodules.endpoint = DomainRenamer("stack")(endpoint)
        m.d.comb += self.traffic.eq(endpoint.traffic)
        m.submodules.liteeth = Instance(
            self._liteeth,
            *(("i" if x.inward else "o", x.name, getattr(self, x.name)) for x in self._phy.signals),
            *(
                ("o" if x.flow == In else "i", name, getattr(endpoint, name))
                for name, x in UDP_PORT.items()
            ),
            i_oscillator=ClockSignal("crystal"),
            i_stack_clk=stack.clk,
            o_reset=stack.rst,
        )

        records = RecordPorts(
            self._ports,
            identity=identity(self._ports),
            word_bytes=WORD_BYTES,
            input_bytes=self._buffer_bytes,
            output_bytes=OUTPUT_QUEUE_BYTES,
        )
        m.submodules.records = DomainRenamer(CORE_DOMAIN)(records)
        records.connect_streams(m, self)
        m.d.comb += records.dropped.eq(self.dropped)
        m.submodules.interpreter = interpreter = Interpreter(self.s_axil, records)
        m.d.comb += ClockSignal(CORE_DOMAIN).eq(ClockSignal())
        m.d.comb += ResetSignal(CORE_DOMAIN).eq(interpreter.core_reset)
        _cross(m, endpoint, interpreter)
        return m

    def _clocks(self, m: Module) -> Value:
        """Drives the PHY's reference clock if it needs one, and gives the stack's clock."""
        phy, oscillator_mhz = self._phy, self._oscillator_mhz
        if REFERENCE_CLOCK in phy.pins:
            reference = _divided(m, oscillator_mhz, Fraction(phy.clock_mhz))
            m.d.comb += getattr(self, REFERENCE_CLOCK.name).eq(reference)
        if not isinstance(phy, Rgmii):
            return self.eth_tx_clk
        mhz = phy.stack_mhz(oscillator_mhz)
        if mhz == oscillator_mhz:
            return ClockSignal("crystal")
        clock = Signal(name="stack_source", attrs={"keep": 1, CLOCK_ATTRIBUTE: f"{float(mhz)} MHz"})
        m.d.comb += clock.eq(_divided(m, oscillator_mhz, mhz))
        return clock


def _divided(m: Module, oscillator_mhz: Fraction, mhz: Fraction) -> Signal:
    """A clock from a flip-flop. Its frequency must divide the oscillator's, by two or more."""
    cycles = int(oscillator_mhz / mhz)
    cycle, clock = Signal(range(cycles)), Signal(name="divided")
    m.d.crystal += [cycle.eq(cycle + 1), clock.eq(cycle < cycles // 2)]
    with m.If(cycle >= cycles - 1):
        m.d.crystal += cycle.eq(0)
    return clock


def _cross(m: Module, endpoint: Endpoint, interpreter: Interpreter) -> None:
    """The clock domain crossings between the stack's clock and the core's."""
    depth = CROSSING_WORDS
    inward = AsyncFIFO(width=WORD, depth=depth, w_domain="stack", r_domain="sync")
    outward = AsyncFIFO(width=OUTGOING.size, depth=depth, w_domain="sync", r_domain="stack")
    m.submodules.inward, m.submodules.outward = inward, outward
    wiring.connect(m, endpoint.commands, inward.w_stream)
    wiring.connect(m, inward.r_stream, interpreter.commands)
    m.d.comb += outward.w_data.eq(interpreter.outgoing.payload)
    m.d.comb += outward.w_en.eq(interpreter.outgoing.valid)
    m.d.sync += interpreter.room.eq(outward.w_level < depth - ON_THEIR_WAY)
    m.d.comb += [
        endpoint.outgoing.payload.eq(outward.r_data),
        outward.r_en.eq(endpoint.outgoing.ready),
    ]
    m.d.comb += endpoint.outgoing.valid.eq(outward.r_rdy)

    cleared = Signal()
    m.submodules.clear = FFSynchronizer(endpoint.clear, interpreter.clear)
    m.submodules.cleared = FFSynchronizer(interpreter.cleared, cleared, o_domain="stack")
    m.submodules.locked = FFSynchronizer(~ResetSignal(), endpoint.locked, o_domain="stack")
    m.d.comb += endpoint.cleared.eq(cleared & ~outward.r_rdy)
