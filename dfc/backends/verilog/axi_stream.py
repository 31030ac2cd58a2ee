"""The AXI4-Stream ports, with valid/ready handshakes and no combinational path through them."""

from amaranth.hdl import Cat, Mux, Shape, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from dfc.backends.verilog.builder import RtlBuilder, resize, shape_of
from dfc.backends.verilog.ports import StreamPort


def stream_signature(stream: StreamPort) -> wiring.Signature:
    """The signature of AXI4-Stream, as its source sees it. Unconnected, TKEEP is all ones."""
    return wiring.Signature(
        {
            "tdata": Out(8 * stream.size),
            "tkeep": Out(stream.size, init=(1 << stream.size) - 1),
            "tlast": Out(1),
            "tvalid": Out(1),
            "tready": In(1),
        }
    )


def inner_stream(rtl: RtlBuilder, stream: StreamPort) -> wiring.PureInterface:
    """An AXI4-Stream interface that stays inside the core."""
    return stream_signature(stream).create(path=(rtl.names.fresh(stream.prefix),))


class StreamInput:
    """An input register that holds one beat until a tick takes it. The caller drives `take`.

    If `lean`, it leaves the beat on the port until then. That takes two clocks a beat, and saves a
    register whose enable, in a wide design, would have to cross the chip.
    """

    def __init__(
        self,
        rtl: RtlBuilder,
        port: wiring.PureInterface,
        stream: StreamPort,
        running: Value,
        drop: Value | None = None,
        lean: bool = False,
    ) -> None:
        name, self.lean = stream.prefix, lean
        self.take = rtl.signal(f"{name}_take")
        self.held = rtl.signal(f"{name}_held", reset=True)  # whether there is a token
        self.last = rtl.signal(f"{name}_last", reset=True)  # whether the beat has TLAST
        self.ended = rtl.signal(f"{name}_ended")  # whether this run has had its last token

        null_end = running & self.last & ~self.held & ~self.ended
        self.fields = [port.tdata[8 * x.offset :][: x.format.width] for x in stream.fields]
        if lean:
            ready = rtl.drive(port.tready, self.take | null_end)
            offered, looks = port.tvalid & ~ready, None
        else:
            ready = rtl.drive(port.tready, ~(self.held | self.last) | self.take | null_end)
            offered, looks = port.tvalid, ready
            self.fields = [rtl.register(f"{name}_beat", x, ready) for x in self.fields]
        rtl.load(self.held, offered & port.tkeep[0], looks, clear=drop)
        rtl.load(self.last, offered & port.tlast, looks, clear=drop)
        rtl.load(self.ended, self.ended | self.last & ready, clear=~running)


class StreamOutput:
    """An output register with a skid buffer, for the beat sent before backpressure takes effect.

    If `lean`, it has no skid buffer, and stalls the kernel until each beat is taken.
    """

    def __init__(
        self, rtl: RtlBuilder, port: wiring.PureInterface, stream: StreamPort, lean: bool = False
    ) -> None:
        self.rtl, self.port, self.stream, self.lean = rtl, port, stream, lean
        self.stalls = rtl.signal(f"{stream.prefix}_blocks")  # whether the next clock must stall
        self.finished = rtl.signal(f"{stream.prefix}_finished")  # whether its packet is out

    def connect(
        self, send: Value, last: Value, fields: list[Value], *, clear: Value, closing: Value
    ) -> None:
        """Builds the port. If no token had `last`, `closing` sends an empty beat with TLAST."""
        rtl, port, name = self.rtl, self.port, self.stream.prefix
        full = port.tvalid if self.lean else rtl.signal(f"{name}_full", reset=True)
        closed = rtl.signal(f"{name}_closed")
        push = rtl.wire(f"{name}_push", send | closing & ~closed & ~full)
        free = rtl.wire(f"{name}_free", port.tready | ~port.tvalid)
        rtl.load(closed, last | closing, push, clear=clear)
        if self.lean:
            rtl.load(port.tvalid, rtl.drive(self.stalls, push | ~free))
        else:
            rtl.load(full, rtl.drive(self.stalls, (full | push) & ~free))
            rtl.load(port.tvalid, full | push | ~free)
        rtl.drive(self.finished, closed & ~port.tvalid)

        def buffered(part: str, value: Value) -> Value:
            skid = rtl.register(f"{name}_spare_{part}", value, ~full)
            if self.lean:
                return skid
            return rtl.register(f"{name}_out_{part}", Mux(full, skid, value), free)

        rtl.drive(port.tlast, buffered("last", last | closing))
        rtl.drive(port.tkeep, buffered("keep", send).replicate(self.stream.size))
        padded = [
            resize(buffered("field", resize(value, shape_of(field.format))), Shape(8 * field.size))
            for value, field in zip(fields, self.stream.fields, strict=True)
        ]
        rtl.drive(port.tdata, Cat(padded))
