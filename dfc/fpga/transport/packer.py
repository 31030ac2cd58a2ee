"""Gateware that packs the wanted fields of one output's tokens into words, a chunk a clock.

A wide token comes from all over the chip, so every stage is a little logic between registers:
the gather list, a decoder beside each few chunks, a tree of OR gates, and a barrel shifter.
"""

import operator
from functools import reduce

from amaranth.hdl import Array, Cat, Const, Module, Mux, Signal, Value, signed
from amaranth.lib import wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out

from dfc.backends.verilog.axi_stream import stream_signature
from dfc.backends.verilog.ports import WORD, StreamPort
from dfc.fpga.transport.records import (
    COUNT_BIAS,
    FIRST_ENTRY,
    OUTPUT_SHIFT,
    PASSES,
    chunks_of,
    list_entries,
)

FAN_IN = 4  # of an OR gate in the tree: one lookup table
OTHER_STAGES = 6  # the index, its decoders, the first multiplexers, two shifts and the word


def _group_bits(word_bytes: int) -> int:
    """How many low bits of a chunk's number the first multiplexers take."""
    return 3 if word_bytes == 1 else 2


def packer_latency(stream: StreamPort, word_bytes: int) -> int:
    """The fewest clocks from a `go` to the word that its chunk completes."""
    groups = (len(chunks_of(stream, 8 * word_bytes)) >> _group_bits(word_bytes)) + 1
    levels = 0
    while FAN_IN**levels < groups:
        levels += 1
    return OTHER_STAGES + levels


class Packer(wiring.Component):
    """Turns one output's tokens into words. It takes one chunk on each clock with `go`.

    A word that the chunk completes is `valid` exactly `latency` clocks later. `closed` rises with
    the last word. `set` writes a word of the gather list, before the first token.
    """

    def __init__(self, stream: StreamPort, word_bytes: int, latency: int) -> None:
        self._stream, self._word_bytes, self._latency = stream, word_bytes, latency
        self._chunks = chunks_of(stream, 8 * word_bytes)
        super().__init__(
            {
                "tokens": In(stream_signature(stream)),
                "address": In(OUTPUT_SHIFT),
                "value": In(WORD),
                "set": In(1),
                "go": In(1),
                "word": Out(8 * word_bytes),
                "valid": Out(1),
                "closed": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, tokens, end_mark = Module(), self.tokens, len(self._chunks)
        begun, holding, busy, closing, releasing = (Signal() for _ in range(5))
        primed, step = Signal(2), busy & self.go
        m.d.sync += [begun.eq(begun | tokens.tvalid), primed.eq(Cat(begun, primed))]
        last, chunk = self._entries(m, begun, step | begun & ~primed[-1])

        # A token is released on the clock on which its last chunk is read.
        begins = tokens.tvalid & ~holding & primed[-1]
        m.d.sync += releasing.eq(step & last | begins & ~tokens.tkeep[0])
        m.d.sync += tokens.tready.eq(releasing)
        with m.If(begins):
            m.d.sync += [holding.eq(1), busy.eq(tokens.tkeep[0])]
        with m.If(step & last):
            m.d.sync += busy.eq(0)
        closes = closing & self.go
        with m.If(tokens.tready):
            m.d.sync += [holding.eq(0), closing.eq(tokens.tlast)]
        with m.If(closes):
            m.d.sync += closing.eq(0)
        closed = Signal(self._latency)
        m.d.sync += closed.eq(Cat(closed[0] | closes, closed))
        m.d.comb += self.closed.eq(closed[-1])

        index, chosen = Signal(range(end_mark + 1)), Signal()
        m.d.sync += [index.eq(Mux(closing, end_mark, chunk)), chosen.eq(step | closes)]
        self._pack(m, self._select(m, index, chosen))
        return m

    def _entries(self, m: Module, begun: Value, advance: Value) -> tuple[Value, Value]:
        """Whether the next chunk ends its token, and its number: two advances after `begun`.

        They come from the gather list until its passes are over, and then from a counter.
        """
        count, depth = len(self._chunks), list_entries(self._stream, self._word_bytes)
        place = Signal(range(max(depth, count)))
        left, length = (Signal(signed(len(place) + 2)) for _ in range(2))
        passes, listed = Signal(signed(WORD), init=-1), Signal()
        wraps, more = left[-1], ~passes[-1]
        with m.If(~begun):
            m.d.sync += left.eq(Mux(listed, length, count - COUNT_BIAS))
        with m.Elif(advance & wraps):
            m.d.sync += [place.eq(0), left.eq(Mux(more, length, count - COUNT_BIAS))]
        with m.Elif(advance):
            m.d.sync += [place.eq(place + 1), left.eq(left - 1)]
        counted, entry = (Signal(1 + count.bit_length()) for _ in range(2))
        with m.If(advance):
            m.d.sync += [counted.eq(Cat(wraps, place)), entry.eq(counted)]
        if not depth:
            return entry[0], entry[1:]

        # The list is written before it is read, so its two ports never collide.
        entries = Memory(shape=len(entry), depth=depth, init=[], attrs={"no_rw_check": 1})
        m.submodules.entries = entries
        write, read, was_listed = entries.write_port(), entries.read_port(), Signal()
        m.d.comb += [write.addr.eq(self.address), write.data.eq(self.value)]
        m.d.comb += write.en.eq(self.set & (self.address & FIRST_ENTRY).any())
        m.d.comb += [read.addr.eq(place), read.en.eq(advance)]
        with m.If(advance):
            m.d.sync += [was_listed.eq(listed), entry.eq(Mux(was_listed, read.data, counted))]
            with m.If(wraps):
                m.d.sync += listed.eq(more)
            with m.If(wraps & more):
                m.d.sync += passes.eq(passes - 1)
        with m.If(self.set & ~write.en):
            with m.If(self.address[0] == PASSES):
                m.d.sync += [passes.eq(self.value), listed.eq(1)]
            with m.Else():
                m.d.sync += length.eq(self.value)
        return entry[0], entry[1:]

    def _select(self, m: Module, index: Value, chosen: Value) -> Value:
        """A pipelined multiplexer. Gives a chunk's bits and then its width, or zero if none."""
        word, low = 8 * self._word_bytes, _group_bits(self._word_bytes)

        def choice(bits: Value) -> Value:
            return Cat(bits, Const(0, word - len(bits)), Const(len(bits), word.bit_length()))

        fields, data = self._stream.fields, self.tokens.tdata
        choices = [
            choice(data[8 * fields[x.field].offset + x.low :][: x.width]) for x in self._chunks
        ]
        choices.append(choice(Const(1, word)))  # the end mark, which always completes a word
        level = []
        for number, first in enumerate(range(0, len(choices), 1 << low)):
            # Each group has a select register of its own, so that no net fans out to every bit.
            here, select, mine = Signal(), Signal(low), chosen & (index[low:] == number)
            m.d.sync += [here.eq(mine), select.eq(Mux(mine, index, 0))]
            level.append(_register(m, Mux(here, Array(choices[first:][: 1 << low])[select], 0)))
        for _ in range(self._latency - OTHER_STAGES):
            groups = (level[first:][:FAN_IN] for first in range(0, len(level), FAN_IN))
            level = [_register(m, reduce(operator.or_, group)) for group in groups]
        (selected,) = level
        return selected

    def _pack(self, m: Module, selected: Value) -> None:
        """Shifts each chunk to where the one before ended, and gives each word that fills."""
        word = 8 * self._word_bytes
        bits, width = selected[:word], selected[word:]
        filled, completes = Signal(range(word)), Signal(2)
        half = len(filled) // 2
        m.d.sync += [Cat(filled, completes[0]).eq(filled + width), completes[1].eq(completes[0])]
        nudged, coarse = _register(m, bits << filled[:half]), _register(m, filled[half:])
        shifted = _register(m, nudged << Cat(Const(0, half), coarse))
        partial = Signal(word)
        merged = partial | shifted[:word]
        m.d.sync += partial.eq(Mux(completes[1], shifted[word:], merged))
        m.d.sync += [self.word.eq(merged), self.valid.eq(completes[1])]


def _register(m: Module, value: Value) -> Signal:
    """A pipeline register with no reset. A reset lasts long enough to flush it with zeros."""
    stage = Signal(len(value), reset_less=True)
    m.d.sync += stage.eq(value)
    return stage
