"""The board's end of the records that `records.py` describes: bytes to tokens, tokens to words."""

from collections.abc import Sequence

from amaranth.hdl import Array, Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import stream as streams
from amaranth.lib import wiring
from amaranth.lib.fifo import SyncFIFOBuffered
from amaranth.lib.wiring import In, Out

from dfc.backends.verilog.axi_stream import stream_signature
from dfc.backends.verilog.ports import WORD, CorePorts, StreamPort
from dfc.fpga.gateware import BYTES
from dfc.fpga.transport import records
from dfc.fpga.transport.packer import Packer, packer_latency
from dfc.fpga.transport.records import BYTES_FOLLOW, LAST, OUTPUT_SHIFT, TOKEN

QUEUE_LATENCY = 4  # clocks from a packer's word to the queue's level, and on to the packer's `go`


class RecordPorts(wiring.Component):
    """All that stands between a transport and a core's streams. It is reset with the core.

    A reset must last 12 clocks, which flushes the registers that have none.
    `set` writes `value` to the setting at `address`, and `got` is the word at `address` two clocks
    later. `push` adds `byte` to the queue of the input numbered `address`, which holds
    `input_bytes`. `words` and `done` are the collector's, whose queue holds `output_bytes`.
    """

    def __init__(
        self,
        ports: CorePorts,
        *,
        identity: int,
        word_bytes: int,
        input_bytes: int,
        output_bytes: int,
    ) -> None:
        self._ports, self._identity, self._word_bytes = ports, identity, word_bytes
        self._input_bytes, self._output_bytes = input_bytes, output_bytes
        super().__init__(
            {
                **{x.prefix: Out(stream_signature(x)) for x in ports.inputs.values()},
                **{x.prefix: In(stream_signature(x)) for x in ports.outputs.values()},
                **dict.fromkeys(("dropped", "address", "value"), In(WORD)),
                "set": In(1),
                "got": Out(WORD),
                "byte": In(8),
                "push": In(1),
                "words": Out(streams.Signature(8 * word_bytes)),
                "done": Out(1),
            }
        )

    def connect_streams(self, m: Module, bridge: wiring.Component) -> None:
        """Joins its streams to those of the transport's gateware that it is part of."""
        for stream in (*self._ports.inputs.values(), *self._ports.outputs.values()):
            outer = wiring.flipped(getattr(bridge, stream.prefix))
            wiring.connect(m, getattr(self, stream.prefix), outer)

    def elaborate(self, platform: object) -> Module:
        m, outputs = Module(), list(self._ports.outputs.values())
        m.submodules.collector = collector = Collector(
            outputs, self._output_bytes, self._word_bytes
        )
        for n, stream in enumerate(outputs):
            tokens = wiring.flipped(getattr(self, stream.prefix))
            wiring.connect(m, tokens, getattr(collector, f"tokens{n}"))
        wiring.connect(m, collector.words, wiring.flipped(self.words))
        m.d.comb += [collector.address.eq(self.address), collector.value.eq(self.value)]
        m.d.comb += [collector.set.eq(self.set), self.done.eq(collector.done)]

        words: dict[int, Value | int] = {records.IDENTITY: self._identity}
        words |= {records.DROPPED: self.dropped, records.SENT_ALL: self.done}
        for n, stream in enumerate(self._ports.inputs.values()):
            m.submodules[f"feeder{n}"] = feeder = Feeder(stream, self._input_bytes)
            m.d.sync += feeder.data.eq(self.byte)
            m.d.sync += feeder.valid.eq(self.push & (self.address[:8] == n))
            wiring.connect(m, feeder.tokens, wiring.flipped(getattr(self, stream.prefix)))
            words[records.waiting_address(n)] = feeder.waiting
            words[records.sent_address(n)] = feeder.sent
        table = Array(words.get(address, 0) for address in range(max(words) + 1))
        m.d.sync += self.got.eq(table[self.address[: max(words).bit_length()]])
        return m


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
        m.submodules.queue = queue = SyncFIFOBuffered(width=8, depth=self._size + 1)
        m.d.comb += [queue.w_data.eq(self.data), queue.w_en.eq(self.valid)]
        m.d.sync += self.waiting.eq(queue.level)
        # Block RAM is slow, so its bytes come through a register, one in two clocks.
        m.d.comb += queue.r_en.eq(~byte.valid)
        with m.If(~byte.valid):
            m.d.sync += [byte.payload.eq(queue.r_data), byte.valid.eq(queue.r_rdy)]
        with m.Elif(byte.ready):
            m.d.sync += byte.valid.eq(0)

        size = -(-records.token_bits(self._stream) // 8)
        held, shift = Signal(8 * size, reset_less=True), Signal()
        incoming, is_token, left = Signal(8), Signal(), Signal(range(size + 1))
        m.d.sync += [incoming.eq(byte.payload), shift.eq(0)]
        with m.If(shift):
            m.d.sync += held.eq(Cat(held[8:], incoming))
        fields = (tokens.tdata[8 * x.offset :][: x.format.width] for x in self._stream.fields)
        m.d.comb += Cat(fields).eq(held)
        m.d.comb += tokens.tkeep.eq(is_token.replicate(self._stream.size))

        with m.FSM():
            with m.State("flags"):
                m.d.comb += byte.ready.eq(1)
                m.d.sync += [
                    is_token.eq((byte.payload & TOKEN).any()),
                    tokens.tlast.eq((byte.payload & LAST).any()),
                    left.eq((byte.payload & BYTES_FOLLOW).any() * size),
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
    """Packs the tokens of all outputs, and queues up to `size` bytes of their words.

    `done` says that every output has ended, and that its last word has been taken.
    """

    def __init__(self, outputs: Sequence[StreamPort], size: int, word_bytes: int) -> None:
        self._outputs, self._size, self._word_bytes = outputs, size, word_bytes
        members = {f"tokens{n}": In(stream_signature(x)) for n, x in enumerate(outputs)}
        members |= {"address": In(WORD), "value": In(WORD), "set": In(1)}
        members |= {"words": Out(streams.Signature(8 * word_bytes)), "done": Out(1)}
        super().__init__(members)

    def elaborate(self, platform: object) -> Module:
        m, outputs, word_bytes = Module(), self._outputs, self._word_bytes
        if not outputs:  # a kernel may give nothing but scalars
            m.d.comb += self.done.eq(1)
            return m
        # The packers take turns and have one latency, so no two give a word on the same clock.
        latency = max(packer_latency(stream, word_bytes) for stream in outputs)
        depth, tag = self._size // word_bytes, records.tag_bits(len(outputs))
        assert depth > latency + QUEUE_LATENCY
        m.submodules.queue = queue = SyncFIFOBuffered(width=8 * word_bytes + tag, depth=depth + 1)
        room, turn = Signal(), Signal(len(outputs), init=1)
        m.d.sync += room.eq(queue.level < depth - latency - QUEUE_LATENCY)
        m.d.sync += [turn.eq(turn.rotate_left(1)), queue.w_en.eq(0)]
        packers = [Packer(stream, word_bytes, latency) for stream in outputs]
        for n, packer in enumerate(packers):
            m.submodules[f"packer{n}"] = packer
            wiring.connect(m, wiring.flipped(getattr(self, f"tokens{n}")), packer.tokens)
            m.d.sync += [packer.address.eq(self.address), packer.value.eq(self.value)]
            m.d.sync += packer.set.eq(self.set & (self.address[OUTPUT_SHIFT:][:8] == n))
            m.d.sync += packer.go.eq(room & turn[n])
            with m.If(packer.valid):
                m.d.sync += [queue.w_data.eq(Cat(packer.word, Const(n, tag))), queue.w_en.eq(1)]
        drained = Signal()
        closed = Cat(packer.closed & ~packer.valid for packer in packers).all()
        m.d.sync += drained.eq(closed & ~queue.w_en & (queue.level == 0))
        self._give(m, queue, tag, drained)
        return m

    def _give(self, m: Module, queue: SyncFIFOBuffered, tag: int, drained: Value) -> None:
        """Offers the queue's words from a register, with a word of tags after each group."""
        words, width = self.words, 8 * self._word_bytes
        tags, given = Signal(width), Signal(range(width // tag + 1) if tag else 1)
        # Bytes go to a slow link, so for them `ready` need not reach the queue in the same clock.
        free = ~words.valid | words.ready if width > 8 else ~words.valid
        with m.If(words.ready):
            m.d.sync += words.valid.eq(0)
        with m.If(free & given[-1]):
            m.d.sync += [words.payload.eq(tags), words.valid.eq(1), given.eq(0)]
        with m.Elif(free):
            # Zeros for the first output fill the last group.
            entry, gives = Mux(drained, 0, queue.r_data), queue.r_rdy | drained & given.any()
            m.d.comb += queue.r_en.eq(1)
            m.d.sync += [words.payload.eq(entry if tag else queue.r_data), words.valid.eq(gives)]
            if tag:
                with m.If(gives):
                    m.d.sync += [tags.eq(Cat(tags[tag:], entry[width:])), given.eq(given + 1)]
        m.d.sync += self.done.eq(drained & ~given.any() & ~words.valid)
