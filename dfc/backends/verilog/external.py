"""A kernel's queue in external memory: a ring of bursts behind an AXI4 manager port."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import accumulate

from amaranth.hdl import Cat, Const, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from dfc.backends.verilog.circuit import Circuit
from dfc.backends.verilog.control import Control
from dfc.backends.verilog.parts import Parts, Ram
from dfc.backends.verilog.ports import MEMORY_PINS, Queue
from dfc.schedule.bursts import BEAT_BITS, BEAT_BYTES, BUFFER_BEATS, BURST_BEATS, BURST_BYTES

INCREMENTING = 0b01
MOST_WRITES = 32  # bursts that await their response
BURST_ADDRESS_BITS = BURST_BYTES.bit_length() - 1


def memory_signature() -> wiring.Signature:
    """AXI4, as its manager sees it."""

    def is_ours(pin: str) -> bool:
        return pin.startswith(("a", "w")) != pin.endswith("ready")

    return wiring.Signature({x: (Out if is_ours(x) else In)(n) for x, n in MEMORY_PINS.items()})


@dataclass(frozen=True)
class _Channel:
    valid: Value
    data: Value
    ready: Signal  # the consumer drives it

    @property
    def moves(self) -> Value:
        return self.valid & self.ready


class ExternalQueue:
    """Tokens are packed into beats, and beats move in whole bursts. A run starts with it empty.

    AXI cannot abort a burst. So the core's reset touches no register here: it only ends the run,
    and the bursts under way go on. Only `reset`, which is the memory's too, drops them.
    """

    def __init__(
        self, control: Control, parts: Parts, queue: Queue, port: wiring.PureInterface, reset: Value
    ) -> None:
        self.control, self.parts, self.queue, self.port = control, parts, queue, port
        self.circuit: Circuit = control.circuit
        self.reset = reset
        self.clear = self.circuit.wire("memory_clear", reset | control.clear & ~control.lingers)
        self.base = control.bus.setting(control.ports.system["memory_base"])[BURST_ADDRESS_BITS:]

    def build(self, streams: Mapping[str, wiring.PureInterface]) -> Value:
        """Gives whether any burst is under way."""
        circuit, port, control = self.circuit, self.port, self.control
        writing = self._write(self._beats_from(streams[self.queue.spill.prefix]))
        reading, beats = self._read()
        self._tokens_to(streams[self.queue.fill.prefix], beats)
        refused = port.bvalid & port.bresp[1] | port.rvalid & port.rresp[1]
        fault = circuit.flag("memory_fault", on=refused, off=control.clear)
        control.bus.show(control.ports.system["memory_fault"], fault)
        return writing | reading

    def _beats_from(self, spill: wiring.PureInterface) -> _Channel:
        fields = (spill.tdata[8 * x.offset :][: x.format.width] for x in self.queue.spill.fields)
        tokens = self._channel("spilt", spill.tvalid & spill.tkeep[0], Cat(fields))
        # What is left when a run ends is dropped.
        self.circuit.drive(spill.tready, tokens.ready | ~self.control.running)
        packing = self.queue.packing
        words = self._gather("packed", tokens, packing.tokens)
        return self._scatter("split", words, packing.beats, BEAT_BITS)

    def _tokens_to(self, fill: wiring.PureInterface, beats: _Channel) -> None:
        circuit, packing, fields = self.circuit, self.queue.packing, self.queue.fill.fields
        words = self._gather("joined", beats, packing.beats)
        tokens = self._scatter("unpacked", words, packing.tokens, packing.bits)
        circuit.drive(fill.tvalid, tokens.valid)
        circuit.drive(tokens.ready, fill.tready)
        lows = accumulate((field.format.width for field in fields), initial=0)
        padded = (
            Cat(tokens.data[low:][: x.format.width], Const(0, 8 * x.size - x.format.width))
            for x, low in zip(fields, lows, strict=False)
        )
        circuit.drive(fill.tdata, Cat(padded))

    def _write(self, beats: _Channel) -> Value:
        """A burst is announced only once all of it is at hand."""
        circuit, port = self.circuit, self.port
        buffered = self._buffer("write", beats)
        begins = circuit.signal("memory_write_begins")
        whole = self._tally("whole", BUFFER_BEATS, self._each_burst("in", beats.moves), begins)
        unanswered = self._tally("unanswered", MOST_WRITES, begins, port.bvalid)
        self._request("aw", begins, whole.any() & (unanswered != MOST_WRITES))

        beat, sent = circuit.pointer("memory_beat", BURST_BEATS, buffered.moves, self.clear)
        owed = self._tally("owed", MOST_WRITES, begins, sent).any()
        circuit.drive(port.wvalid, buffered.valid & owed)
        circuit.drive(buffered.ready, port.wready & owed)
        circuit.drive(port.wdata, buffered.data)
        circuit.drive(port.wstrb, -1)
        circuit.drive(port.wlast, beat == BURST_BEATS - 1)
        circuit.drive(port.bready, 1)
        return unanswered.any()

    def _read(self) -> tuple[Value, _Channel]:
        """A burst is asked for once its write is answered, and only if there is room for it."""
        circuit, port, room = self.circuit, self.port, BUFFER_BEATS // BURST_BEATS
        buffered = self._buffer("read", self._channel("arrived", port.rvalid, port.rdata))
        begins = circuit.signal("memory_read_begins")
        stored = self._tally("stored", self.queue.bursts, port.bvalid, begins)
        reserved = self._tally("reserved", room, begins, self._each_burst("out", buffered.moves))
        self._request("ar", begins, stored.any() & (reserved != room))
        circuit.drive(port.rready, 1)
        return self._tally("awaited", room, begins, port.rvalid & port.rlast).any(), buffered

    def _request(self, channel: str, begins: Signal, wanted: Value) -> None:
        circuit, control = self.circuit, self.control
        pins = {x.removeprefix(channel): getattr(self.port, x) for x in MEMORY_PINS}
        circuit.drive(begins, wanted & control.running & ~pins["valid"])
        valid = circuit.signal(f"memory_{channel}_valid")
        circuit.load(valid, begins | valid & ~pins["ready"], clear=self.reset)
        circuit.drive(pins["valid"], valid)
        burst, _ = circuit.pointer(f"memory_{channel}", self.queue.bursts, begins, self.clear)
        address = circuit.register(f"memory_{channel}_address", self.base + burst, begins)
        circuit.drive(pins["addr"], address.shift_left(BURST_ADDRESS_BITS))
        circuit.drive(pins["id"], 0)
        circuit.drive(pins["len"], BURST_BEATS - 1)
        circuit.drive(pins["size"], BEAT_BYTES.bit_length() - 1)
        circuit.drive(pins["burst"], INCREMENTING)

    def _channel(self, name: str, valid: Value, data: Value) -> _Channel:
        return _Channel(valid, data, self.circuit.signal(f"memory_{name}_ready"))

    def _tally(self, name: str, most: int, up: Value, down: Value) -> Signal:
        count = self.circuit.signal(f"memory_{name}", range(most + 1))
        return self.circuit.load(count, count + up - down, clear=self.clear)

    def _each_burst(self, name: str, beat: Value) -> Value:
        return self.circuit.pointer(f"memory_{name}", BURST_BEATS, beat, self.clear)[1]

    def _gather(self, name: str, parts: _Channel, count: int) -> _Channel:
        """So many parts side by side, the first lowest."""
        if count == 1:
            return parts
        circuit, clear, width = self.circuit, self.clear, len(parts.data)
        whole = circuit.signal(f"memory_{name}", count * width)
        out = self._channel(name, circuit.signal(f"memory_{name}_valid"), whole)
        circuit.drive(parts.ready, ~out.valid | out.ready)
        circuit.load(whole, Cat(whole[width:], parts.data), parts.moves)
        _, complete = circuit.pointer(f"memory_{name}_part", count, parts.moves, clear)
        circuit.load(out.valid, complete | out.valid & ~out.ready, clear=clear)
        return out

    def _scatter(self, name: str, whole: _Channel, count: int, width: int) -> _Channel:
        part = self.circuit.signal(f"memory_{name}", width)
        out = self._channel(name, whole.valid, part)
        index, done = self.circuit.pointer(f"memory_{name}_part", count, out.moves, self.clear)
        self.circuit.drive(whole.ready, done)
        choices = [whole.data[number * width :][:width] for number in range(count)]
        for bit in index:
            pairs = [choices[n : n + 2] for n in range(0, len(choices), 2)]
            choices = [Mux(bit, pair[-1], pair[0]) for pair in pairs]
        self.circuit.drive(part, choices[0])
        return out

    def _buffer(self, name: str, beats: _Channel) -> _Channel:
        circuit, clear = self.circuit, self.clear
        entry = circuit.signal(f"memory_{name}_beat", len(beats.data))
        out = self._channel(name, circuit.signal(f"memory_{name}_valid"), entry)
        pop, free = circuit.signal(f"memory_{name}_pop"), out.ready | ~out.valid
        held = self._tally(f"{name}_held", BUFFER_BEATS, beats.moves, pop)
        circuit.drive(beats.ready, held != BUFFER_BEATS)
        circuit.drive(pop, free & held.any())
        circuit.load(out.valid, pop, free, clear=clear)
        tail, _ = circuit.pointer(f"memory_{name}_tail", BUFFER_BEATS, beats.moves, clear)
        head, _ = circuit.pointer(f"memory_{name}_head", BUFFER_BEATS, pop, clear)
        ram = self.parts.ram(Ram(BUFFER_BEATS, beats.moves, tail, beats.data, head, entry, pop))
        circuit.module.submodules[circuit.names.fresh(f"memory_{name}_buffer")] = ram
        return out
