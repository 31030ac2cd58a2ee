"""The board's end of the records that `records.py` describes: bytes to tokens, and back."""

from collections.abc import Sequence

from amaranth.hdl import Array, Cat, Const, Module, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.fifo import SyncFIFOBuffered
from amaranth.lib.wiring import In, Out

from dfc.backends.verilog.axi_stream import stream_signature
from dfc.backends.verilog.ports import StreamPort
from dfc.fpga.gateware import BYTES
from dfc.fpga.transport.records import BYTES_FOLLOW, LAST, TOKEN, field_bytes

THINNED_BITS = 24  # more than the samples in one run
GROUP = 16  # choices in one stage of a multiplexer
ROOM = 8  # bytes that may be on their way when a queue is found to be nearly full


def _queue(m: Module, size: int) -> SyncFIFOBuffered:
    m.submodules.queue = queue = SyncFIFOBuffered(width=8, depth=size + 1)
    return queue


def _taken(m: Module, queue: SyncFIFOBuffered, into: wiring.PureInterface) -> None:
    """Offers the queue's bytes from a register, one in two clocks, since block RAM is slow."""
    m.d.comb += queue.r_en.eq(~into.valid)
    with m.If(~into.valid):
        m.d.sync += [into.payload.eq(queue.r_data), into.valid.eq(queue.r_rdy)]
    with m.Elif(into.ready):
        m.d.sync += into.valid.eq(0)


class Feeder(wiring.Component):
    """Queues one input's records, and gives their tokens to the core."""

    def __init__(self, stream: StreamPort, size: int) -> None:
        self._stream, self._size = stream, size
        super().__init__(
            {
                "data": In(8),
                "valid": In(1),
                "waiting": Out(range(size + 2)),
                "sent": Out(32),
                "tokens": Out(stream_signature(stream)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, tokens, byte = Module(), self.tokens, BYTES.create()
        queue = _queue(m, self._size)
        m.d.comb += [queue.w_data.eq(self.data), queue.w_en.eq(self.valid)]
        m.d.sync += self.waiting.eq(queue.level)
        _taken(m, queue, byte)

        places = [place for field in self._stream.fields for place in field_bytes(field)]
        held, shift = Signal(8 * len(places), reset_less=True), Signal()
        incoming, is_token, left = Signal(8), Signal(), Signal(range(len(places) + 1))
        m.d.sync += [incoming.eq(byte.payload), shift.eq(0)]
        with m.If(shift):
            m.d.sync += held.eq(Cat(held[8:], incoming))
        for number, place in enumerate(places):
            m.d.comb += tokens.tdata.word_select(place, 8).eq(held.word_select(number, 8))
        m.d.comb += tokens.tkeep.eq(is_token.replicate(self._stream.size))

        with m.FSM():
            with m.State("flags"):
                m.d.comb += byte.ready.eq(1)
                m.d.sync += [
                    is_token.eq((byte.payload & TOKEN).any()),
                    tokens.tlast.eq((byte.payload & LAST).any()),
                    left.eq((byte.payload & BYTES_FOLLOW).any() * len(places)),
                ]
                with m.If(byte.valid):
                    m.next = "bytes"
            with m.State("bytes"):
                with m.If(left == 0):
                    m.d.sync += tokens.tvalid.eq(1)
                    m.next = "offer"
                with m.Elif(byte.valid):
                    m.d.comb += byte.ready.eq(1)
                    m.d.sync += [shift.eq(1), left.eq(left - 1)]
            with m.State("offer"), m.If(tokens.tready):
                m.d.sync += tokens.tvalid.eq(0)
                m.next = "count"
            with m.State("count"):
                m.d.sync += self.sent.eq(self.sent + is_token)
                m.next = "flags"
        return m


class Collector(wiring.Component):
    """Takes the tokens of all outputs in turn, and queues their records."""

    def __init__(self, streams: Sequence[StreamPort], size: int) -> None:
        self._streams, self._size = streams, size
        members = {"bytes": Out(BYTES), "thinned_value": In(32)}
        for n, stream in enumerate(streams):
            members[f"tokens{n}"] = In(stream_signature(stream))
            members[f"wanted{n}"] = In(len(stream.fields))
            members[f"set_thinned{n}"] = In(1)
        super().__init__(members)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        if not self._streams:  # a kernel may give nothing but scalars
            return m
        queue = _queue(m, self._size)
        _taken(m, queue, self.bytes)
        # Every byte of every record, with whether to send it.
        entries: list[Value] = []
        spans = []
        for n, stream in enumerate(self._streams):
            tokens, whole = getattr(self, f"tokens{n}"), self._unthinned(m, n)
            spans.append((tokens, len(entries)))
            entries.append(Cat(Const(n, 8), 1, 0))
            for field, wanted in zip(stream.fields, getattr(self, f"wanted{n}"), strict=True):
                for place in field_bytes(field):
                    entries.append(Cat(tokens.tdata.word_select(place, 8), wanted | whole, 0))
            entries.append(Cat(Const(0, 9), 1))  # the record's end

        index, stepping, room = Signal(range(len(entries) + 1)), Signal(), Signal()
        entry, arrived = _chosen(m, entries, index, stepping)
        over, ended = Signal(), Signal()
        m.d.sync += room.eq(queue.level < self._size - ROOM)
        m.d.comb += queue.w_data.eq(entry[:8])
        m.d.comb += [queue.w_en.eq(arrived & entry[8] & ~over), ended.eq(arrived & entry[9])]

        with m.FSM():
            for n, (tokens, first) in enumerate(spans):
                following = f"look{(n + 1) % len(spans)}"
                with m.State(f"look{n}"):
                    m.d.sync += index.eq(first)
                    m.next = following
                    with m.If(tokens.tvalid & tokens.tkeep[0]):
                        m.d.sync += over.eq(0)
                        m.next = f"copy{n}"
                    with m.Elif(tokens.tvalid):
                        m.d.sync += tokens.tready.eq(1)
                        m.next = f"take{n}"
                with m.State(f"copy{n}"):
                    m.d.comb += stepping.eq(room)
                    m.d.sync += index.eq(index + room)
                    with m.If(ended):
                        m.d.sync += [over.eq(1), tokens.tready.eq(1)]
                        m.next = f"take{n}"
                with m.State(f"take{n}"):
                    m.d.sync += tokens.tready.eq(0)
                    m.next = f"drain{n}"
                # What was read beyond the record's end leaves the multiplexer.
                with m.State(f"drain{n}"), m.If(~arrived):
                    m.next = following
        return m

    def _unthinned(self, m: Module, n: int) -> Signal:
        """Gives whether an output's thinned tokens are over, so that all its fields are sent."""
        tokens, left, whole = getattr(self, f"tokens{n}"), Signal(THINNED_BITS), Signal()
        m.d.sync += whole.eq(left == 0)
        with m.If(getattr(self, f"set_thinned{n}")):
            m.d.sync += left.eq(self.thinned_value)
        with m.Elif(tokens.tready & tokens.tkeep[0] & ~whole):
            m.d.sync += left.eq(left - 1)
        return whole


def _chosen(m: Module, choices: list[Value], index: Value, valid: Value) -> tuple[Value, Value]:
    """A multiplexer of two stages. Gives the chosen value, and `valid` delayed to match."""
    low = max(GROUP.bit_length() - 1, len(index) // 2)
    groups = []
    for first in range(0, len(choices), 1 << low):
        groups.append(Signal.like(choices[0], reset_less=True, name="group"))
        m.d.sync += groups[-1].eq(Array(choices[first : first + (1 << low)])[index[:low]])
    high, chosen, valids = Signal.like(index), Signal.like(choices[0], name="chosen"), Signal(2)
    m.d.sync += [high.eq(index[low:]), chosen.eq(Array(groups)[high])]
    m.d.sync += valids.eq(Cat(valid, valids))
    return chosen, valids[1]
