"""A kernel's FIFO in external memory: a circular buffer of bursts behind an AXI4 manager port.

Up to 32 bursts of 16 beats are outstanding in each direction. At a beat a clock, that hides about
500 clocks of the memory's latency.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import accumulate

from amaranth.hdl import Cat, Const, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from dfc.backends.verilog.builder import RtlBuilder
from dfc.backends.verilog.control import RunControl
from dfc.backends.verilog.ports import MEMORY_PINS, ExternalFifoPorts
from dfc.backends.verilog.submodules import RamPorts, SubmoduleFactory
from dfc.schedule.bursts import BEAT_BITS, BEAT_BYTES, BUFFER_BEATS, BURST_BEATS, BURST_BYTES

INCREMENTING = 0b01
MAX_OUTSTANDING_WRITES = 32  # bursts
BURST_ADDRESS_BITS = BURST_BYTES.bit_length() - 1


def memory_signature() -> wiring.Signature:
    """The signature of AXI4, as its manager sees it."""

    def is_output(pin: str) -> bool:
        return pin.startswith(("a", "w")) != pin.endswith("ready")

    return wiring.Signature({x: (Out if is_output(x) else In)(n) for x, n in MEMORY_PINS.items()})


@dataclass(frozen=True)
class _Handshake:
    """A valid/ready channel. A transfer `moves` on each clock when both are high."""

    valid: Value
    data: Value
    ready: Signal  # the consumer drives it

    @property
    def moves(self) -> Value:
        return self.valid & self.ready


class ExternalFifo:
    """Packs tokens into beats, and moves them to memory and back in whole bursts.

    A run starts with it empty. AXI cannot abort a burst, so the core's reset touches no register
    here: it only ends the run, and the bursts under way go on. Only `reset`, which is the memory's
    too, drops them.
    """

    def __init__(
        self,
        control: RunControl,
        factory: SubmoduleFactory,
        queue: ExternalFifoPorts,
        port: wiring.PureInterface,
        reset: Value,
    ) -> None:
        self.control, self.factory, self.queue, self.port = control, factory, queue, port
        self.rtl: RtlBuilder = control.rtl
        self.reset = reset
        self.clear = self.rtl.wire("memory_clear", reset | control.clear & ~control.memory_busy)
        self.base = control.bus.writable(control.ports.system["memory_base"])[BURST_ADDRESS_BITS:]

    def build(self, streams: Mapping[str, wiring.PureInterface]) -> Value:
        """Builds both directions, and returns whether any burst is under way."""
        rtl, port, control = self.rtl, self.port, self.control
        writing = self._write(self._beats_from(streams[self.queue.spill.prefix]))
        reading, beats = self._read()
        self._tokens_to(streams[self.queue.fill.prefix], beats)
        refused = port.bvalid & port.bresp[1] | port.rvalid & port.rresp[1]
        fault = rtl.flag("memory_fault", on=refused, off=control.clear)
        control.bus.expose(control.ports.system["memory_fault"], fault)
        return writing | reading

    def _beats_from(self, spill: wiring.PureInterface) -> _Handshake:
        fields = (spill.tdata[8 * x.offset :][: x.format.width] for x in self.queue.spill.fields)
        tokens = self._channel("spilt", spill.tvalid & spill.tkeep[0], Cat(fields))
        # What is left when a run ends is dropped.
        self.rtl.drive(spill.tready, tokens.ready | ~self.control.running)
        packing = self.queue.packing
        words = self._deserialise("packed", tokens, packing.tokens)
        return self._serialise("split", words, packing.beats, BEAT_BITS)

    def _tokens_to(self, fill: wiring.PureInterface, beats: _Handshake) -> None:
        rtl, packing, fields = self.rtl, self.queue.packing, self.queue.fill.fields
        words = self._deserialise("joined", beats, packing.beats)
        tokens = self._serialise("unpacked", words, packing.tokens, packing.bits)
        rtl.drive(fill.tvalid, tokens.valid)
        rtl.drive(tokens.ready, fill.tready)
        lows = accumulate((field.format.width for field in fields), initial=0)
        padded = (
            Cat(tokens.data[low:][: x.format.width], Const(0, 8 * x.size - x.format.width))
            for x, low in zip(fields, lows, strict=False)
        )
        rtl.drive(fill.tdata, Cat(padded))

    def _write(self, beats: _Handshake) -> Value:
        """The write channels. A burst is requested only once all its beats are buffered."""
        rtl, port = self.rtl, self.port
        buffered = self._fifo("write", beats)
        begins = rtl.signal("memory_write_begins")
        whole = self._up_down_counter(
            "whole", BUFFER_BEATS, self._burst_end("in", beats.moves), begins
        )
        unanswered = self._up_down_counter(
            "unanswered", MAX_OUTSTANDING_WRITES, begins, port.bvalid
        )
        self._request("aw", begins, whole.any() & (unanswered != MAX_OUTSTANDING_WRITES))

        beat, sent = rtl.pointer("memory_beat", BURST_BEATS, buffered.moves, self.clear)
        owed = self._up_down_counter("owed", MAX_OUTSTANDING_WRITES, begins, sent).any()
        rtl.drive(port.wvalid, buffered.valid & owed)
        rtl.drive(buffered.ready, port.wready & owed)
        rtl.drive(port.wdata, buffered.data)
        rtl.drive(port.wstrb, -1)
        rtl.drive(port.wlast, beat == BURST_BEATS - 1)
        rtl.drive(port.bready, 1)
        return unanswered.any()

    def _read(self) -> tuple[Value, _Handshake]:
        """The read channels, with credit-based flow control.

        A burst is requested once its write is answered, and only if the buffer has room for it.
        """
        rtl, port, room = self.rtl, self.port, BUFFER_BEATS // BURST_BEATS
        buffered = self._fifo("read", self._channel("arrived", port.rvalid, port.rdata))
        begins = rtl.signal("memory_read_begins")
        stored = self._up_down_counter("stored", self.queue.bursts, port.bvalid, begins)
        reserved = self._up_down_counter(
            "reserved", room, begins, self._burst_end("out", buffered.moves)
        )
        self._request("ar", begins, stored.any() & (reserved != room))
        rtl.drive(port.rready, 1)
        return self._up_down_counter(
            "awaited", room, begins, port.rvalid & port.rlast
        ).any(), buffered

    def _request(self, channel: str, begins: Signal, wanted: Value) -> None:
        """An address channel, "aw" or "ar", which steps round the circular buffer."""
        rtl, control = self.rtl, self.control
        pins = {x.removeprefix(channel): getattr(self.port, x) for x in MEMORY_PINS}
        rtl.drive(begins, wanted & control.running & ~pins["valid"])
        valid = rtl.signal(f"memory_{channel}_valid")
        rtl.load(valid, begins | valid & ~pins["ready"], clear=self.reset)
        rtl.drive(pins["valid"], valid)
        burst, _ = rtl.pointer(f"memory_{channel}", self.queue.bursts, begins, self.clear)
        address = rtl.register(f"memory_{channel}_address", self.base + burst, begins)
        rtl.drive(pins["addr"], address.shift_left(BURST_ADDRESS_BITS))
        rtl.drive(pins["id"], 0)
        rtl.drive(pins["len"], BURST_BEATS - 1)
        rtl.drive(pins["size"], BEAT_BYTES.bit_length() - 1)
        rtl.drive(pins["burst"], INCREMENTING)

    def _channel(self, name: str, valid: Value, data: Value) -> _Handshake:
        return _Handshake(valid, data, self.rtl.signal(f"memory_{name}_ready"))

    def _up_down_counter(self, name: str, most: int, up: Value, down: Value) -> Signal:
        count = self.rtl.signal(f"memory_{name}", range(most + 1))
        return self.rtl.load(count, count + up - down, clear=self.clear)

    def _burst_end(self, name: str, beat: Value) -> Value:
        return self.rtl.pointer(f"memory_{name}", BURST_BEATS, beat, self.clear)[1]

    def _deserialise(self, name: str, parts: _Handshake, count: int) -> _Handshake:
        """Joins `count` transfers into one word, the first lowest."""
        if count == 1:
            return parts
        rtl, clear, width = self.rtl, self.clear, len(parts.data)
        whole = rtl.signal(f"memory_{name}", count * width)
        out = self._channel(name, rtl.signal(f"memory_{name}_valid"), whole)
        rtl.drive(parts.ready, ~out.valid | out.ready)
        rtl.load(whole, Cat(whole[width:], parts.data), parts.moves)
        _, complete = rtl.pointer(f"memory_{name}_part", count, parts.moves, clear)
        rtl.load(out.valid, complete | out.valid & ~out.ready, clear=clear)
        return out

    def _serialise(self, name: str, whole: _Handshake, count: int, width: int) -> _Handshake:
        """Splits each word into `count` transfers, the lowest first."""
        part = self.rtl.signal(f"memory_{name}", width)
        out = self._channel(name, whole.valid, part)
        index, done = self.rtl.pointer(f"memory_{name}_part", count, out.moves, self.clear)
        self.rtl.drive(whole.ready, done)
        choices = [whole.data[number * width :][:width] for number in range(count)]
        for bit in index:
            pairs = [choices[n : n + 2] for n in range(0, len(choices), 2)]
            choices = [Mux(bit, pair[-1], pair[0]) for pair in pairs]
        self.rtl.drive(part, choices[0])
        return out

    def _fifo(self, name: str, beats: _Handshake) -> _Handshake:
        """A first-word-fall-through FIFO of beats in block RAM."""
        rtl, clear = self.rtl, self.clear
        entry = rtl.signal(f"memory_{name}_beat", len(beats.data))
        out = self._channel(name, rtl.signal(f"memory_{name}_valid"), entry)
        pop, free = rtl.signal(f"memory_{name}_pop"), out.ready | ~out.valid
        held = self._up_down_counter(f"{name}_held", BUFFER_BEATS, beats.moves, pop)
        rtl.drive(beats.ready, held != BUFFER_BEATS)
        rtl.drive(pop, free & held.any())
        rtl.load(out.valid, pop, free, clear=clear)
        tail, _ = rtl.pointer(f"memory_{name}_tail", BUFFER_BEATS, beats.moves, clear)
        head, _ = rtl.pointer(f"memory_{name}_head", BUFFER_BEATS, pop, clear)
        ram = self.factory.ram(
            RamPorts(BUFFER_BEATS, beats.moves, tail, beats.data, head, entry, pop)
        )
        rtl.module.submodules[rtl.names.fresh(f"memory_{name}_buffer")] = ram
        return out
