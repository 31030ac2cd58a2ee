"""The board's two buffers of the sliding window: for what a host sent, and for what it may lack."""

from amaranth.hdl import Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.memory import Memory, ReadPort, WritePort
from amaranth.lib.wiring import In, Out

from dfc.backends.verilog.ports import WORD
from dfc.fpga.transport.ethernet.protocol import BOARD_PAYLOAD, WORD_BYTES, window_slots

PAYLOAD_WORDS = BOARD_PAYLOAD // WORD_BYTES
SLOT_WORDS = 1 + PAYLOAD_WORDS

WORDS = stream.Signature(WORD)
# A word for the host: one of the records or else an answer, and whether it ends a datagram.
OUTGOING = data.StructLayout({"word": WORD, "records": 1, "last": 1})
# The first word of a slot describes its datagram.
DESCRIPTOR = data.StructLayout({"words": range(PAYLOAD_WORDS + 1), "records": 1})


def _ram(m: Module, width: int, depth: int) -> tuple[WritePort, ReadPort]:
    """A RAM in which no word is used that was read in the clock that wrote it."""
    m.submodules.ram = ram = Memory(shape=width, depth=depth, init=[], attrs={"no_rw_check": 1})
    return ram.write_port(), ram.read_port()


class ReceiveBuffer(wiring.Component):
    """A store-and-forward FIFO of `size` bytes, a power of two.

    The words that are written reach `words` after `commit`, and are forgotten after `discard`.
    `taken` counts the datagrams whose last word has left.
    """

    def __init__(self, size: int) -> None:
        self._depth = size // WORD_BYTES
        super().__init__(
            {
                **dict.fromkeys(("write", "last", "commit", "discard"), In(1)),
                "word": In(WORD),
                "full": Out(1),
                "words": Out(WORDS),
                "taken": Out(WORD),
                "took": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, words = Module(), self.words
        write, read = _ram(m, WORD + 1, self._depth)
        writing, committed, reading = (Signal(range(2 * self._depth)) for _ in range(3))
        m.d.comb += self.full.eq((writing ^ reading) == self._depth)
        m.d.comb += [write.addr.eq(writing), write.en.eq(self.write & ~self.full)]
        m.d.comb += [write.data[:WORD].eq(self.word), write.data[WORD].eq(self.last)]
        m.d.sync += writing.eq(Mux(self.discard, committed, writing + write.en))
        with m.If(self.commit):
            m.d.sync += committed.eq(writing)

        m.d.comb += [read.addr.eq(reading), read.en.eq(words.ready | ~words.valid)]
        with m.If(read.en):
            waiting = reading != committed
            m.d.sync += [words.valid.eq(waiting), reading.eq(reading + waiting)]
        m.d.comb += words.payload.eq(read.data)
        m.d.comb += self.took.eq(words.valid & words.ready & read.data[WORD])
        with m.If(self.took):
            m.d.sync += self.taken.eq(self.taken + 1)
        return m


class RetransmitBuffer(wiring.Component):
    """Cuts `words` into datagrams, and keeps each in a ring of slots until it is acknowledged.

    With `heard`, a host has all before the number `acknowledged`, and lacks `lacking` from there.
    While `waiting` there is a datagram to send, and `fetch` chooses it: a lacking one first. In the
    next clock `number` is its number and `word` its descriptor, and each `step` gives another word.
    """

    def __init__(self, size: int) -> None:
        self._size, self._slots = size, window_slots(size)
        super().__init__(
            {
                "words": In(stream.Signature(OUTGOING)),
                **dict.fromkeys(("heard", "fetch", "step"), In(1)),
                "acknowledged": In(WORD),
                "lacking": In(8),
                "waiting": Out(1),
                "number": Out(WORD),
                "word": Out(WORD),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        write, read = _ram(m, WORD, self._size // WORD_BYTES)
        # The ring holds `flying` datagrams that were sent, and after them `unsent` ones.
        flying, unsent, repeats = (Signal(range(self._slots + 1)) for _ in range(3))
        filled = self._fill(m, write, room=flying + unsent < self._slots)
        # The address and the number of the first that is unacknowledged, unsent, and lacking.
        oldest, fresh, again, address = (Signal.like(read.addr) for _ in range(4))
        oldest_number, fresh_number, again_number = (Signal(WORD) for _ in range(3))

        acknowledged, lacking = Signal(WORD), Signal(8)
        ahead = (acknowledged - oldest_number)[:WORD]
        frees = (flying != 0) & (ahead != 0) & (ahead <= self._slots)
        freeing, repeating = Signal(), repeats != 0
        sending = self.fetch & ~repeating
        m.d.sync += freeing.eq(frees & ~freeing)
        m.d.sync += [unsent.eq(unsent + filled - sending), flying.eq(flying + sending - freeing)]
        with m.If(freeing):
            m.d.sync += [oldest.eq(self._after(oldest)), oldest_number.eq(oldest_number + 1)]

        m.d.comb += self.waiting.eq(repeating | (unsent != 0))
        m.d.comb += [read.addr.eq(address), read.en.eq(self.fetch | self.step)]
        with m.If(read.en):
            m.d.sync += address.eq(read.addr + 1)
        m.d.comb += self.word.eq(read.data)
        with m.If(sending):
            m.d.comb += read.addr.eq(fresh)
            m.d.sync += [fresh.eq(self._after(fresh)), fresh_number.eq(fresh_number + 1)]
            m.d.sync += self.number.eq(fresh_number)
        with m.Elif(self.fetch):
            # If its slot is freed and filled meanwhile, the host has this number and ignores it.
            m.d.comb += read.addr.eq(again)
            m.d.sync += [again.eq(self._after(again)), again_number.eq(again_number + 1)]
            m.d.sync += [self.number.eq(again_number), repeats.eq(repeats - 1)]

        with m.If((lacking != 0) & (ahead == 0)):
            m.d.sync += [again.eq(oldest), again_number.eq(oldest_number), lacking.eq(0)]
            m.d.sync += repeats.eq(Mux(lacking < flying, lacking, flying))
        with m.If(self.heard):
            m.d.sync += [acknowledged.eq(self.acknowledged), lacking.eq(self.lacking)]
        return m

    def _after(self, slot: Value) -> Value:
        """The address of the next slot in the ring."""
        return Mux(slot == (self._slots - 1) * SLOT_WORDS, 0, slot + SLOT_WORDS)

    def _fill(self, m: Module, write: WritePort, room: Value) -> Signal:
        """Writes the words into slots, and gives a pulse for each slot that is ready to send."""
        slot, held, closing = Signal.like(write.addr), Signal(DESCRIPTOR), Signal()
        words, offered = self.words, self.words.payload
        with m.If(closing):
            m.d.comb += [write.addr.eq(slot), write.data.eq(held), write.en.eq(1)]
            m.d.sync += [slot.eq(self._after(slot)), held.words.eq(0), closing.eq(0)]
        with m.Elif(words.valid & (held.words != 0) & (offered.records != held.records)):
            m.d.sync += closing.eq(1)
        with m.Elif(words.valid & room):
            m.d.comb += [write.addr.eq(slot + held.words + 1), write.data.eq(offered.word)]
            m.d.comb += [write.en.eq(1), words.ready.eq(1)]
            m.d.sync += [held.words.eq(held.words + 1), held.records.eq(offered.records)]
            m.d.sync += closing.eq(offered.last | (held.words == PAYLOAD_WORDS - 1))
        return closing
