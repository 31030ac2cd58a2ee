"""The board's end of the protocol that `protocol.py` describes: sessions and the sliding window."""

from amaranth.hdl import Array, Cat, Const, Module, Mux, ResetInserter, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from dfc.backends.verilog.ports import WORD
from dfc.fpga.transport.ethernet.buffers import (
    DESCRIPTOR,
    OUTGOING,
    WORDS,
    ReceiveBuffer,
    RetransmitBuffer,
)
from dfc.fpga.transport.ethernet.protocol import (
    BOARD_HEADER,
    HOST_HEADER,
    LONGEST_DATAGRAM,
    MAGIC,
    WORD_BYTES,
    Reply,
    Request,
)

# The ports of LiteEth's core, as `generate_liteeth.py` names them. It never waits to give a word.
UDP_PORT = {
    **dict.fromkeys(("in_valid", "in_last", "in_damaged", "out_ready"), In(1)),
    **dict.fromkeys(("in_data", "in_ip"), In(WORD)),
    "in_port": In(16),
    **dict.fromkeys(("out_valid", "out_last"), Out(1)),
    **dict.fromkeys(("out_data", "out_ip"), Out(WORD)),
    **dict.fromkeys(("out_bytes", "out_port"), Out(16)),
}
_HEADER = data.StructLayout(
    {"magic": 16, "request": 8, "lacking": 8}
    | dict.fromkeys(("session", "number", "acknowledged", "words"), WORD)
)
_HOST = data.StructLayout({"session": WORD, "ip": 32, "port": 16})


class Endpoint(wiring.Component):
    """Turns a UDP port into two reliable streams of words, for one host at a time.

    A session starts with a four-phase handshake: `clear` asks the other side to empty all that is
    on its way, and `cleared` says that it has. That takes the core's clock, so it needs `locked`.
    """

    def __init__(self, window_bytes: int, buffer_bytes: int) -> None:
        self._receiving = ReceiveBuffer(buffer_bytes)
        self._sending = RetransmitBuffer(window_bytes)
        self._owner, self._held, self._heard = Signal(_HOST), Signal(), Signal(WORD)
        self._owes_acknowledgement = Signal()
        # A request that is answered with the status. Others are dropped until it has been.
        self._caller, self._called = Signal(_HOST, reset_less=True), Signal()
        self._opens, self._closes, self._refused, self._is_owner = (Signal() for _ in range(4))
        super().__init__(
            {
                **UDP_PORT,
                "commands": Out(WORDS),
                "outgoing": In(stream.Signature(OUTGOING)),
                **dict.fromkeys(("locked", "cleared"), In(1)),
                **dict.fromkeys(("clear", "traffic"), Out(1)),  # each datagram inverts `traffic`
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.receiving = ResetInserter(self.clear)(self._receiving)
        m.submodules.sending = ResetInserter(self.clear)(self._sending)
        wiring.connect(m, self._receiving.words, wiring.flipped(self.commands))
        wiring.connect(m, wiring.flipped(self.outgoing), self._sending.words)
        self._send(m)
        self._judge(m, *self._receive(m))  # its later statements win, so no debt is forgotten
        return m

    def _receive(self, m: Module) -> tuple[data.View, data.View, Value, Value, Value]:
        """Reads each datagram's header, and writes its payload into the buffer.

        Gives the header and the sender. In the clock after a datagram the other three say that it
        has ended, that it is sound, and that its payload found room.
        """
        header, sender = Signal(_HEADER, reset_less=True), Signal(_HOST, reset_less=True)
        in_header = Signal(HOST_HEADER.size // WORD_BYTES, init=-1)  # a bit for each word to come
        words = Signal(range(LONGEST_DATAGRAM // WORD_BYTES + 1))
        ended, damaged, overflowed = Signal(), Signal(), Signal()
        buffer, bits = self._receiving, header.as_value()
        m.d.comb += [buffer.word.eq(self.in_data), buffer.last.eq(self.in_last)]
        m.d.sync += ended.eq(self.in_valid & self.in_last)
        with m.If(ended):
            m.d.sync += [in_header.eq(-1), words.eq(0), damaged.eq(0), overflowed.eq(0)]
        with m.Elif(self.in_valid):
            m.d.sync += damaged.eq(damaged | self.in_damaged)
            with m.If(in_header[0]):
                m.d.sync += [bits.eq(Cat(bits[WORD:], self.in_data)), in_header.eq(in_header[1:])]
                m.d.sync += [sender.ip.eq(self.in_ip), sender.port.eq(self.in_port)]
            with m.Else():
                m.d.comb += buffer.write.eq(1)
                m.d.sync += [words.eq(words + 1), overflowed.eq(overflowed | buffer.full)]
        m.d.comb += sender.session.eq(header.session)
        # If damage shortens the UDP length, the datagram ends before LiteEth has seen the CRC.
        sound = ~damaged & ~in_header[0] & (header.words == words) & (header.magic == MAGIC)
        return header, sender, ended, sound, ~overflowed

    def _judge(
        self,
        m: Module,
        header: data.View,
        sender: data.View,
        ended: Value,
        sound: Value,
        fits: Value,
    ) -> None:
        """Acts on a datagram, in the second clock after it. The next cannot have begun by then."""
        receiving, sending = self._receiving, self._sending
        expected = Signal(WORD)  # the number of the host's next datagram of commands
        over, arrived, from_owner, in_order, in_session = (Signal() for _ in range(5))
        m.d.sync += [
            over.eq(ended),
            arrived.eq(ended & sound),
            from_owner.eq(sender == self._owner),
            in_order.eq(fits & (header.number == expected) & (header.words != 0)),
            in_session.eq((header.request == Request.DATA) | (header.request == Request.ASK)),
        ]
        m.d.comb += [sending.acknowledged.eq(header.acknowledged)]
        m.d.comb += [sending.lacking.eq(header.lacking)]
        m.d.comb += receiving.discard.eq(over & ~receiving.commit)
        with m.If(arrived):
            m.d.sync += self.traffic.eq(~self.traffic)
        with m.If(arrived & in_session & from_owner & self._held):
            m.d.comb += [sending.heard.eq(1), receiving.commit.eq(in_order)]
            m.d.sync += [self._heard.eq(self._heard + 1), expected.eq(expected + in_order)]
            with m.If(header.request == Request.ASK):
                m.d.sync += self._owes_acknowledgement.eq(1)
        with m.Elif(arrived & ~self._called):
            m.d.sync += [
                self._called.eq(1),
                self._caller.eq(sender),
                self._is_owner.eq(from_owner),
                self._refused.eq(in_session),
                self._opens.eq((header.request == Request.OPEN) & (header.number == self._heard)),
                self._closes.eq((header.request == Request.CLOSE) & from_owner),
            ]
        with m.If(receiving.took):
            m.d.sync += self._owes_acknowledgement.eq(1)
        with m.If(self.clear):
            m.d.sync += expected.eq(0)

    def _send(self, m: Module) -> None:
        """Sends one datagram after another. Sessions open and close only between two."""
        sending, owner, held = self._sending, self._owner, self._held
        reply, is_status = Signal(range(len(Reply))), Signal()
        length, sent = Signal.like(self.out_bytes[2:11]), Signal.like(self.out_bytes[2:11])
        header_words = BOARD_HEADER.size // WORD_BYTES
        to = _HOST(Mux(is_status, self._caller, owner))
        flags = Cat(held, held & self._is_owner, self.locked)
        header = [
            Cat(Const(MAGIC, 16), reply, Const(0, 8 - len(reply)), flags),
            to.session,
            Mux(is_status, self._heard, sending.number),
            Mux(is_status, owner.ip, self._receiving.taken),
        ]
        in_header = sent < header_words
        m.d.comb += [
            self.out_ip.eq(to.ip),
            self.out_port.eq(to.port),
            self.out_bytes.eq(length * WORD_BYTES),
            self.out_data.eq(Mux(in_header, Array(header)[sent[:2]], sending.word)),
        ]
        with m.FSM():
            with m.State("idle"):
                m.d.sync += [length.eq(header_words), sent.eq(0), is_status.eq(self._called)]
                with m.If(self._called & self._opens & self.locked):
                    m.d.sync += [held.eq(0), self.clear.eq(1)]
                    m.next = "clear"
                with m.Elif(self._called):
                    m.d.sync += reply.eq(Mux(self._refused, Reply.REFUSAL, Reply.STATUS))
                    m.d.sync += held.eq(held & ~self._closes)
                    m.next = "send"
                with m.Elif(held & sending.waiting):
                    m.d.comb += sending.fetch.eq(1)
                    m.d.sync += self._owes_acknowledgement.eq(0)
                    m.next = "describe"
                with m.Elif(held & self._owes_acknowledgement):
                    m.d.sync += [reply.eq(Reply.ACKNOWLEDGEMENT), self._owes_acknowledgement.eq(0)]
                    m.next = "send"
            with m.State("describe"):
                described = DESCRIPTOR(sending.word[: DESCRIPTOR.size])
                m.d.comb += sending.step.eq(1)
                m.d.sync += length.eq(header_words + described.words)
                m.d.sync += reply.eq(Mux(described.records, Reply.RECORDS, Reply.ANSWERS))
                m.next = "send"
            with m.State("send"):
                m.d.comb += self.out_valid.eq(1)
                with m.If(self.out_ready):
                    m.d.comb += sending.step.eq(~in_header)
                    m.d.sync += [sent.eq(sent + 1), self.out_last.eq(sent + 2 == length)]
                    with m.If(self.out_last):
                        m.d.sync += self._called.eq(self._called & ~is_status)
                        m.next = "idle"
            with m.State("clear"), m.If(self.cleared):
                m.d.sync += self.clear.eq(0)
                m.next = "open"
            with m.State("open"), m.If(~self.cleared):
                m.d.sync += [owner.eq(self._caller), held.eq(1), self._heard.eq(self._heard + 1)]
                m.d.sync += [self._opens.eq(0), self._is_owner.eq(1)]
                m.next = "idle"
