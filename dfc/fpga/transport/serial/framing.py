"""The board's end of the frames that `protocol.py` describes."""

from amaranth.hdl import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.memory import Memory, ReadPort, WritePort
from amaranth.lib.wiring import In, Out

from dfc.fpga.gateware import BYTES
from dfc.fpga.transport.serial.protocol import (
    CHECKSUM_BYTES,
    END,
    ESCAPE,
    ESCAPED_END,
    ESCAPED_ESCAPE,
    piece_bytes,
)

_POLYNOMIAL, _RESIDUE = 0xEDB88320, 0xDEBB20E3  # of CRC-32, the lowest bit first


def _buffer(m: Module, size: int) -> tuple[WritePort, ReadPort]:
    """A RAM for one frame. It is filled and only then read, so its two ports never collide."""
    m.submodules.buffer = buffer = Memory(shape=8, depth=size, init=[], attrs={"no_rw_check": 1})
    write, read = buffer.write_port(), buffer.read_port()
    return write, read


def _checksum(m: Module, start: Value, valid: Value, byte: Value) -> Signal:
    """A bit-serial CRC-32, which is small, and quick enough for a UART. Gives its register."""
    crc = Signal(32, reset_less=True)
    waiting = Signal(9)  # the bits still to take, under a one
    with m.If(start):
        m.d.sync += crc.eq(-1)
    with m.Elif(waiting[1:].any()):
        m.d.sync += crc.eq(crc[1:] ^ Mux(crc[0] ^ waiting[0], _POLYNOMIAL, 0))
    m.d.sync += waiting.eq(Mux(valid, Cat(byte, 1), waiting[1:]))
    return crc


class Requests(wiring.Component):
    """Receives frames. It holds one whose CRC is right, and ignores others until `release`."""

    def __init__(self, size: int) -> None:
        self._size = size
        super().__init__(
            {
                "data": In(8),
                "valid": In(1),
                "holding": Out(1),
                "bytes": Out(BYTES),
                "exhausted": Out(1),  # all its bytes have been taken
                "release": In(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        write, read = _buffer(m, self._size)
        escaped, ended = Signal(), Signal()
        is_end, is_escape = self.data == END, self.data == ESCAPE
        m.d.sync += [
            write.data.eq(Mux(escaped, Mux(self.data == ESCAPED_END, END, ESCAPE), self.data)),
            write.en.eq(self.valid & ~self.holding & ~is_end & ~is_escape),
            ended.eq(self.valid & ~self.holding & is_end),
        ]
        with m.If(self.valid):
            m.d.sync += escaped.eq(is_escape)
        with m.If(write.en):
            m.d.sync += write.addr.eq(write.addr + 1)
        crc = _checksum(m, ended, write.en, write.data)

        end, whole = Signal.like(read.addr), Signal()
        m.d.sync += whole.eq((crc == _RESIDUE) & (write.addr > CHECKSUM_BYTES))
        with m.If(ended):
            m.d.sync += [self.holding.eq(whole), end.eq(write.addr - CHECKSUM_BYTES)]
            m.d.sync += [write.addr.eq(0), read.addr.eq(0)]
        with m.If(self.release):
            m.d.sync += self.holding.eq(0)

        # A byte is there two clocks after its address.
        settled, taken = Signal(), self.bytes.valid & self.bytes.ready
        m.d.sync += [
            settled.eq(self.holding & ~taken),
            self.bytes.payload.eq(read.data),
            self.bytes.valid.eq(settled & self.holding & ~taken & (read.addr != end)),
            self.exhausted.eq(self.holding & (read.addr == end)),
        ]
        with m.If(taken):
            m.d.sync += read.addr.eq(read.addr + 1)
        return m


class Answers(wiring.Component):
    """Collects an answer, and sends it as a frame each time it is asked to.

    With `in_part`, it sends the two bytes of `piece`, and then the piece that the second names.
    """

    def __init__(self, size: int) -> None:
        self._size = size
        super().__init__(
            {
                "clear": In(1),
                "data": In(8),
                "valid": In(1),
                "in_part": In(1),
                "piece": In(16),
                "send": In(1),
                "sent": Out(1),
                "bytes": Out(BYTES),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        write, read = _buffer(m, self._size)
        m.d.sync += [write.data.eq(self.data), write.en.eq(self.valid)]
        with m.If(self.clear):
            m.d.sync += write.addr.eq(0)
        with m.Elif(write.en):
            m.d.sync += write.addr.eq(write.addr + 1)

        byte, checked = Signal(8), Signal(range(CHECKSUM_BYTES + 1))
        opening, fetched, closing = Signal(), Signal(), Signal()
        echoed, more, low = Signal(2), Signal(), piece_bytes(self._size).bit_length() - 1
        in_piece = read.addr[low:] == self.piece[8:]
        m.d.sync += [fetched.eq(0), more.eq((read.addr != write.addr) & (in_piece | ~self.in_part))]
        # Fed its own low byte, the register only shifts, and brings down the next.
        crc = _checksum(m, opening, fetched, byte ^ closing.replicate(8))
        with m.FSM():

            def give(state: str, value: object, following: str) -> None:
                with m.State(state):
                    m.d.sync += [self.bytes.payload.eq(value), self.bytes.valid.eq(1)]
                    with m.If(self.bytes.valid & self.bytes.ready):
                        m.d.sync += self.bytes.valid.eq(0)
                        m.next = following

            with m.State("idle"):
                m.d.comb += opening.eq(1)
                m.d.sync += [checked.eq(0), closing.eq(0), echoed.eq(Mux(self.in_part, 0, 2))]
                m.d.sync += read.addr.eq(Mux(self.in_part, Cat(Const(0, low), self.piece[8:]), 0))
                with m.If(self.send):
                    m.next = "open"
            give("open", END, "fetch")
            with m.State("fetch"):
                m.d.sync += fetched.eq(1)
                m.next = "choose"
                with m.If(~echoed[1]):
                    m.d.sync += [
                        byte.eq(self.piece.word_select(echoed[0], 8)),
                        echoed.eq(echoed + 1),
                    ]
                with m.Elif(more):
                    m.d.sync += [byte.eq(read.data), read.addr.eq(read.addr + 1)]
                with m.Elif(checked != CHECKSUM_BYTES):
                    m.d.sync += [byte.eq(~crc[:8]), checked.eq(checked + 1), closing.eq(1)]
                with m.Else():
                    m.next = "close"
            with m.State("choose"):
                m.next = "plain"
                with m.If((byte == END) | (byte == ESCAPE)):
                    m.d.sync += byte.eq(Mux(byte == END, ESCAPED_END, ESCAPED_ESCAPE))
                    m.next = "escape"
            give("escape", ESCAPE, "plain")
            give("plain", byte, "fetch")
            give("close", END, "done")
            with m.State("done"):
                m.d.comb += self.sent.eq(1)
                m.next = "idle"
        return m
