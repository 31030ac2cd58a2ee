"""A core with its transports: all of a board's design but the PLL, in portable logic."""

from collections.abc import Sequence

from amaranth.hdl import (
    Array,
    Cat,
    ClockDomain,
    ClockSignal,
    DomainRenamer,
    Module,
    Mux,
    ResetSignal,
    Signal,
    Value,
)
from amaranth.lib import wiring
from amaranth.lib.cdc import FFSynchronizer
from amaranth.lib.wiring import In

from dfc.backends.verilog.ports import CorePorts
from dfc.fpga.board.status import SquareWave, StatusLeds
from dfc.fpga.core import CompiledCore, host_ports
from dfc.fpga.gateware import CoreInstance, axi_members, pin_members
from dfc.fpga.pins import Led, Pin
from dfc.fpga.realtime.rig import Rig
from dfc.fpga.transport.base import CORE_DOMAIN, Timebase, Transport

_BUS_HANDSHAKES = ("awready", "wready", "bvalid", "arready", "rvalid")


class Wrapper(wiring.Component):
    """Joins a core to its transports, and to its pins if it runs in real time.

    `clock` must be `oscillator` itself, or faster than the timebase. Nothing runs until `locked`,
    but for the `leds`, on the pin "led", and the transports' signals of no lock.
    """

    def __init__(
        self,
        core: CompiledCore,
        transports: Sequence[Transport],
        pins: Sequence[Pin],
        timebase: Timebase,
        leds: Sequence[Led],
    ) -> None:
        self._core, self._transports, self._timebase, self._leds = core, transports, timebase, leds
        clocks = dict.fromkeys(("clock", "oscillator", "locked"), In(1))
        super().__init__(clocks | pin_members(pins))

    def elaborate(self, platform: object) -> Module:
        m, top, plan = Module(), self._core.top, self._core.realtime_plan
        ports, reference = host_ports(self._core), self._clocks(m)
        core = Rig(top, plan, self._timebase.hertz, reference) if plan else CoreInstance(top, ports)
        m.submodules.core = DomainRenamer(CORE_DOMAIN)(core)
        bridges = [transport.gateware(ports, self._timebase) for transport in self._transports]
        if len(bridges) == 1:
            m.submodules.bridge = bridges[0]
            for name in axi_members(ports):
                wiring.connect(m, getattr(bridges[0], name), getattr(core, name))
        else:
            share_core(m, core, bridges, _in_own_domains(m, bridges), ports)
        for transport, bridge in zip(self._transports, bridges, strict=True):
            self._bring_out(m, bridge, transport.pins)
            m.d.comb += bridge.reference.eq(reference)
            if plan:
                m.d.comb += bridge.dropped.eq(core.dropped)
        self._bring_out(m, core, plan.pins if plan else ())
        self._show_status(m, bridges)
        return m

    def _show_status(self, m: Module, bridges: Sequence[wiring.Component]) -> None:
        """Drives the LEDs, and takes over the outputs by which transports say "no lock"."""
        hertz, on_oscillator = self._timebase.oscillator_mhz * 10**6, DomainRenamer("crystal")
        if self._leds:
            leds = StatusLeds(self._leds, len(bridges), hertz)
            m.submodules.leds = on_oscillator(leds)
            m.d.comb += [leds.locked.eq(self.locked), self.led.eq(leds.pins)]
            m.d.comb += leds.traffic.eq(Cat(bridge.traffic for bridge in bridges))
        for pin, changes in filter(None, (each.no_lock_wave() for each in self._transports)):
            wave = SquareWave(hertz / changes)
            m.submodules[f"{pin.name}_no_lock"] = on_oscillator(wave)
            with m.If(~self.locked):
                m.d.comb += getattr(self, pin.name).eq(wave.level)

    def _bring_out(self, m: Module, part: wiring.Component, pins: Sequence[Pin]) -> None:
        for pin in pins:
            outer, inner = getattr(self, pin.name), getattr(part, pin.name)
            m.d.comb += inner.eq(outer) if pin.inward else outer.eq(inner)

    def _clocks(self, m: Module) -> Signal:
        """Makes the clock domains, and gives the timebase's pulse in the core's clock."""
        m.domains.sync = sync = ClockDomain()
        m.domains += ClockDomain(CORE_DOMAIN)
        m.domains.crystal = crystal = ClockDomain(reset_less=True)
        m.d.comb += [sync.clk.eq(self.clock), crystal.clk.eq(self.oscillator)]
        m.submodules.reset = FFSynchronizer(~self.locked, sync.rst, init=1)
        toggle, seen, earlier, reference = (Signal() for _ in range(4))
        if (divider := self._timebase.divider) == 1:
            m.d.crystal += toggle.eq(~toggle)
        else:
            cycle = Signal(range(divider))
            m.d.crystal += cycle.eq(cycle + 1)
            with m.If(cycle >= divider - 1):
                m.d.crystal += [cycle.eq(0), toggle.eq(~toggle)]
        m.submodules.synchroniser = FFSynchronizer(toggle, seen)
        m.d.sync += [earlier.eq(seen), reference.eq(seen != earlier)]
        return reference


def _in_own_domains(m: Module, bridges: Sequence[wiring.Component]) -> list[Value]:
    """Adds each bridge with a core's domain of its own, and gives the resets that they drive."""
    resets = []
    for n, bridge in enumerate(bridges):
        m.domains += (domain := ClockDomain(f"{CORE_DOMAIN}{n}"))
        m.submodules[f"bridge{n}"] = DomainRenamer({CORE_DOMAIN: domain.name})(bridge)
        resets.append(domain.rst)
    m.d.comb += ClockSignal(CORE_DOMAIN).eq(ClockSignal())
    m.d.comb += ResetSignal(CORE_DOMAIN).eq(Cat(resets).any())
    return resets


def share_core(
    m: Module,
    core: wiring.Component,
    bridges: Sequence[wiring.Component],
    resets: Sequence[Value],
    ports: CorePorts,
) -> None:
    """An arbiter that grants the core's AXI ports to the bridge that last reset it.

    The others' streams stall. Their bus transfers end at once and read zeros, so that a bridge
    which loses the core in a transfer can still take it back.
    """
    owner = Signal(range(len(bridges)))
    for n, reset in enumerate(resets):
        with m.If(reset):
            m.d.sync += owner.eq(n)
    for (interface, name), member, signal in wiring.Signature(axi_members(ports)).flatten(core):
        ends = [getattr(getattr(bridge, interface), name) for bridge in bridges]
        if member.flow == In:
            m.d.comb += signal.eq(Array(ends)[owner])
        else:
            idle = name in _BUS_HANDSHAKES
            m.d.comb += [end.eq(Mux(owner == n, signal, idle)) for n, end in enumerate(ends)]
