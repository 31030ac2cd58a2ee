"""The serial pins: eight data bits, no parity, one stop bit.

Time is counted in `reference` pulses, which come from the board's oscillator. So the core's clock
can be changed after routing, with no effect here.
"""

from fractions import Fraction

from amaranth.hdl import Cat, Const, Module, Mux, Signal, Value, signed
from amaranth.lib import stream, wiring
from amaranth.lib.cdc import FFSynchronizer
from amaranth.lib.wiring import In, Out

BYTES = stream.Signature(8)


def metronome(
    m: Module, reference: Value, period: Fraction, running: Value, first: Fraction | None = None
) -> Signal:
    """A pulse every `period` references, exactly on average. The first comes after `first`."""
    whole, step = period.numerator, period.denominator
    # How many steps are left, less one, so that its sign says when the time is up.
    left = Signal(signed(max(whole, step).bit_length() + 2))
    beat = Signal()
    m.d.sync += beat.eq(running & reference & left[-1])
    with m.If(~running):
        m.d.sync += left.eq(int((period if first is None else first) * step) - step - 1)
    with m.Elif(reference):
        m.d.sync += left.eq(left + Mux(left[-1], whole - step, -step))
    return beat


class Receiver(wiring.Component):
    """`valid` is high for one clock with each byte."""

    def __init__(self, bit: Fraction) -> None:
        self._bit = bit
        super().__init__(
            {"pin": In(1, init=1), "reference": In(1), "data": Out(8), "valid": Out(1)}
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        level, busy, bits = Signal(init=1), Signal(), Signal(range(10))
        m.submodules.synchroniser = FFSynchronizer(self.pin, level, init=1)
        # The start bit's edge is seen late, and the beat is registered, so aim early.
        middle = metronome(m, self.reference, self._bit, busy, self._bit / 2 - Fraction(1, 2))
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
    def __init__(self, bit: Fraction) -> None:
        self._bit = bit
        super().__init__({"pin": Out(1, init=1), "reference": In(1), "bytes": In(BYTES)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        beat = metronome(m, self.reference, self._bit, Const(1))
        waiting, left = Signal(8), Signal(range(10))
        m.d.comb += self.bytes.ready.eq(beat & (left == 0))
        with m.If(beat & (left != 0)):
            m.d.sync += [Cat(self.pin, waiting).eq(Cat(waiting, 1)), left.eq(left - 1)]
        with m.Elif(beat & self.bytes.valid):
            m.d.sync += [self.pin.eq(0), waiting.eq(self.bytes.payload), left.eq(9)]
        return m
