"""The AXI4-Stream ports. No output follows an input within a clock."""

from amaranth.hdl import Cat, Mux, Shape, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from dfc.backends.verilog.circuit import Circuit, fit, shape_of
from dfc.backends.verilog.ports import Stream


def stream_signature(stream: Stream) -> wiring.Signature:
    """AXI4-Stream, as its source sees it. Left unconnected, TKEEP is all ones."""
    return wiring.Signature(
        {
            "tdata": Out(8 * stream.size),
            "tkeep": Out(stream.size, init=(1 << stream.size) - 1),
            "tlast": Out(1),
            "tvalid": Out(1),
            "tready": In(1),
        }
    )


def inner_stream(circuit: Circuit, stream: Stream) -> wiring.PureInterface:
    """One that stays inside the core."""
    return stream_signature(stream).create(path=(circuit.names.fresh(stream.prefix),))


class Inlet:
    """Holds one beat of an input until a tick takes it. The caller drives `take`.

    If `lean`, it leaves the beat on the port until then. That takes two clocks a beat, and saves a
    register whose enable, in a wide design, would have to cross the chip.
    """

    def __init__(
        self,
        circuit: Circuit,
        port: wiring.PureInterface,
        stream: Stream,
        running: Value,
        drop: Value | None = None,
        lean: bool = False,
    ) -> None:
        name, self.lean = stream.prefix, lean
        self.take = circuit.signal(f"{name}_take")
        self.held = circuit.signal(f"{name}_held", reset=True)  # whether there is a token
        self.last = circuit.signal(f"{name}_last", reset=True)  # whether the beat has TLAST
        self.ended = circuit.signal(f"{name}_ended")  # whether this run has had its last token

        null_end = running & self.last & ~self.held & ~self.ended
        self.fields = [port.tdata[8 * x.offset :][: x.format.width] for x in stream.fields]
        if lean:
            ready = circuit.drive(port.tready, self.take | null_end)
            offered, looks = port.tvalid & ~ready, None
        else:
            ready = circuit.drive(port.tready, ~(self.held | self.last) | self.take | null_end)
            offered, looks = port.tvalid, ready
            self.fields = [circuit.register(f"{name}_beat", x, ready) for x in self.fields]
        circuit.load(self.held, offered & port.tkeep[0], looks, clear=drop)
        circuit.load(self.last, offered & port.tlast, looks, clear=drop)
        circuit.load(self.ended, self.ended | self.last & ready, clear=~running)


class Outlet:
    """An output's register, and a spare one for the beat sent before a stall takes effect.

    If `lean`, it has no spare, and stalls the kernel until each beat is taken.
    """

    def __init__(
        self, circuit: Circuit, port: wiring.PureInterface, stream: Stream, lean: bool = False
    ) -> None:
        self.circuit, self.port, self.stream, self.lean = circuit, port, stream, lean
        self.blocks = circuit.signal(f"{stream.prefix}_blocks")  # whether the next clock must stall
        self.finished = circuit.signal(f"{stream.prefix}_finished")  # whether its packet is out

    def connect(
        self, send: Value, last: Value, fields: list[Value], *, clear: Value, closing: Value
    ) -> None:
        circuit, port, name = self.circuit, self.port, self.stream.prefix
        full = port.tvalid if self.lean else circuit.signal(f"{name}_full", reset=True)
        closed = circuit.signal(f"{name}_closed")
        push = circuit.wire(f"{name}_push", send | closing & ~closed & ~full)
        free = circuit.wire(f"{name}_free", port.tready | ~port.tvalid)
        circuit.load(closed, last | closing, push, clear=clear)
        if self.lean:
            circuit.load(port.tvalid, circuit.drive(self.blocks, push | ~free))
        else:
            circuit.load(full, circuit.drive(self.blocks, (full | push) & ~free))
            circuit.load(port.tvalid, full | push | ~free)
        circuit.drive(self.finished, closed & ~port.tvalid)

        def buffered(part: str, value: Value) -> Value:
            spare = circuit.register(f"{name}_spare_{part}", value, ~full)
            if self.lean:
                return spare
            return circuit.register(f"{name}_out_{part}", Mux(full, spare, value), free)

        circuit.drive(port.tlast, buffered("last", last | closing))
        circuit.drive(port.tkeep, buffered("keep", send).replicate(self.stream.size))
        padded = [
            fit(buffered("field", fit(value, shape_of(field.format))), Shape(8 * field.size))
            for value, field in zip(fields, self.stream.fields, strict=True)
        ]
        circuit.drive(port.tdata, Cat(padded))
