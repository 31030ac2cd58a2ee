"""Gateware that shows a board's state. It runs on the oscillator, so it needs no PLL lock."""

from collections.abc import Sequence
from fractions import Fraction

from amaranth.hdl import Cat, Const, Module, Signal
from amaranth.lib import wiring
from amaranth.lib.cdc import FFSynchronizer
from amaranth.lib.wiring import In, Out

from dfc.fpga.gateware import fractional_divider
from dfc.fpga.pins import Led

HEARTBEAT_BITS = 4  # the heartbeat's period is 16 of the time for which traffic stays lit


class StatusLeds(wiring.Component):
    """Drives up to three LEDs: heartbeat, lock and traffic. Its clock has a frequency of `hertz`.

    The heartbeat blinks about once a second. A change of any bit of `traffic`, which may come from
    any clock domain, lights that LED for long enough to see.
    """

    def __init__(self, leds: Sequence[Led], transports: int, hertz: Fraction) -> None:
        self._leds, self._hertz = leds, hertz
        super().__init__({"locked": In(1), "traffic": In(transports), "pins": Out(len(leds))})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        count = Signal(int(self._hertz * Fraction(2, 3)).bit_length())
        seen, earlier, lit = Signal.like(self.traffic), Signal.like(self.traffic), Signal(2)
        m.submodules.synchroniser = FFSynchronizer(self.traffic, seen)
        slow, slow_before = count[-HEARTBEAT_BITS], Signal()
        m.d.sync += [count.eq(count + 1), earlier.eq(seen), slow_before.eq(slow)]
        with m.If(seen != earlier):
            m.d.sync += lit.eq(0b11)
        with m.Elif(slow != slow_before):
            m.d.sync += lit.eq(lit[1:])
        states = zip((count[-1], self.locked, lit[0]), self._leds, strict=False)
        m.d.comb += self.pins.eq(Cat(on ^ led.active_low for on, led in states))
        return m


class SquareWave(wiring.Component):
    """An output that changes once in `period` clocks, on average."""

    def __init__(self, period: Fraction) -> None:
        self._period = period
        super().__init__({"level": Out(1, init=1)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        with m.If(fractional_divider(m, Const(1), self._period, Const(1))):
            m.d.sync += self.level.eq(~self.level)
        return m
