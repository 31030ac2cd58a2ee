"""A core with its serial link: all of a board's design but the PLL, in portable Verilog."""

from amaranth.hdl import ClockDomain, DomainRenamer, Module, Signal
from amaranth.lib import wiring
from amaranth.lib.cdc import FFSynchronizer
from amaranth.lib.wiring import In, Out

from dfc.backends.verilog.ports import Ports
from dfc.fpga.transport.bridge import CORE, Bridge
from dfc.fpga.transport.instance import CoreInstance, axi_members, to_verilog
from dfc.fpga.transport.link import Link
from dfc.fpga.transport.pins import Plan
from dfc.fpga.transport.rig import Rig


class Wrapper(wiring.Component):
    """`clock` must be `oscillator` itself, or faster than the link's reference.

    Nothing runs until `locked`.
    """

    def __init__(self, top: str, ports: Ports, link: Link, plan: Plan | None) -> None:
        self._top, self._ports, self._link, self._plan = top, ports, link, plan
        pins = {p.name: (In if p.inward else Out)(p.width) for p in (plan.pins if plan else ())}
        clocks = dict.fromkeys(("clock", "oscillator", "locked"), In(1))
        super().__init__({**clocks, "rx": In(1), "tx": Out(1), **pins})

    def elaborate(self, platform: object) -> Module:
        m, link, plan = Module(), self._link, self._plan
        reference = self._clocks(m)
        hertz = link.reference_hertz
        ports = plan.host_ports if plan else self._ports
        core = Rig(self._top, plan, hertz, reference) if plan else CoreInstance(self._top, ports)
        m.submodules.core = DomainRenamer(CORE)(core)
        m.submodules.bridge = bridge = Bridge(ports, hertz / link.baud, link.buffer_bytes)
        for name in axi_members(ports):
            wiring.connect(m, getattr(bridge, name), getattr(core, name))
        m.d.comb += [bridge.rx.eq(self.rx), self.tx.eq(bridge.tx), bridge.reference.eq(reference)]
        if plan:
            m.d.comb += bridge.dropped.eq(core.dropped)
            for pin in plan.pins:
                outer, inner = getattr(self, pin.name), getattr(core, pin.name)
                m.d.comb += inner.eq(outer) if pin.inward else outer.eq(inner)
        return m

    def _clocks(self, m: Module) -> Signal:
        """Makes the domains, and gives a pulse for each cycle of the link's reference."""
        m.domains.sync = sync = ClockDomain()
        m.domains += ClockDomain(CORE)
        m.domains.crystal = crystal = ClockDomain(reset_less=True)
        m.d.comb += [sync.clk.eq(self.clock), crystal.clk.eq(self.oscillator)]
        m.submodules.reset = FFSynchronizer(~self.locked, sync.rst, init=1)
        toggle, seen, earlier, reference = (Signal() for _ in range(4))
        if (divider := self._link.divider) == 1:
            m.d.crystal += toggle.eq(~toggle)
        else:
            cycle = Signal(range(divider))
            m.d.crystal += cycle.eq(cycle + 1)
            with m.If(cycle >= divider - 1):
                m.d.crystal += [cycle.eq(0), toggle.eq(~toggle)]
        m.submodules.synchroniser = FFSynchronizer(toggle, seen)
        m.d.sync += [earlier.eq(seen), reference.eq(seen != earlier)]
        return reference


def wrapper_name(top: str) -> str:
    return f"{top}__link"


def wrapper_verilog(top: str, ports: Ports, link: Link, plan: Plan | None) -> str:
    return to_verilog(Wrapper(top, ports, link, plan), wrapper_name(top))
