"""A UART: eight data bits, no parity, one stop bit.

Time is counted in `reference` pulses, which are the board's timebase. `bit` is a bit's length.
"""

from fractions import Fraction

from amaranth.hdl import Cat, Const, Module, Signal
from amaranth.lib import wiring
from amaranth.lib.cdc import FFSynchronizer
from amaranth.lib.wiring import In, Out

from dfc.fpga.gateware import BYTES, fractional_divider


class Receiver(wiring.Component):
    """Reads bytes from a pin. `valid` is high for one clock with each."""

    def __init__(self, bit: Fraction) -> None:
        self._bit = bit
        super().__init__(
            {"pin": In(1, init=1), "reference": In(1), "data": Out(8), "valid": Out(1)}
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        level, busy, bits = Signal(init=1), Signal(), Signal(range(10))
        m.submodules.synchroniser = FFSynchronizer(self.pin, level, init=1)
        # The start bit's edge is seen late, and the pulse is registered, so aim early.
        middle = fractional_divider(
            m, self.reference, self._bit, busy, self._bit / 2 - Fraction(1, 2)
        )
        m.d.sync += self.valid.eq(0)
        with m.If(~busy):
            m.d.sync += [busy.eq(~level), bits.eq(0)]
        with m.Elif(middle):
            m.d.sync += bits.eq(bits + 1)
            with m.If(bits == 0):
                m.d.sync += busy.eq(~level)  # a glitch is no start bit
            with m.Elif(bits == 9):
                m.d.sync += [busy.eq(0), self.valid.eq(level)]
            with m.Else():
                m.d.sync += self.data.eq(Cat(self.data[1:], level))
        return m


class Transmitter(wiring.Component):
    """Writes a stream of bytes to a pin."""

    def __init__(self, bit: Fraction) -> None:
        self._bit = bit
        super().__init__({"pin": Out(1, init=1), "reference": In(1), "bytes": In(BYTES)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        next_bit = fractional_divider(m, self.reference, self._bit, Const(1))
        waiting, left = Signal(8), Signal(range(10))
        m.d.comb += self.bytes.ready.eq(next_bit & (left == 0))
        with m.If(next_bit & (left != 0)):
            m.d.sync += [Cat(self.pin, waiting).eq(Cat(waiting, 1)), left.eq(left - 1)]
        with m.Elif(next_bit & self.bytes.valid):
            m.d.sync += [self.pin.eq(0), waiting.eq(self.bytes.payload), left.eq(9)]
        return m
