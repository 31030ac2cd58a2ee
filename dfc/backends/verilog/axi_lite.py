"""The AXI4-Lite control port. To stay small, a register is write-only or read-only, in words."""

from functools import reduce
from operator import or_

from amaranth.hdl import Cat, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from dfc.backends.verilog.builder import RtlBuilder, any_of
from dfc.backends.verilog.ports import WORD, MemoryWindow, Register, words

SLVERR = 0b10


def bus_signature(address_width: int) -> wiring.Signature:
    """The signature of AXI4-Lite, as its manager sees it."""
    payloads = {
        "aw": {"addr": address_width},
        "w": {"data": WORD, "strb": WORD // 8},
        "b": {"resp": 2},
        "ar": {"addr": address_width},
        "r": {"data": WORD, "resp": 2},
    }
    members: dict[str, wiring.Member] = {}
    for channel, payload in payloads.items():
        along, back = (In, Out) if channel in ("b", "r") else (Out, In)
        members |= {channel + name: along(width) for name, width in payload.items()}
        members |= {f"{channel}valid": along(1), f"{channel}ready": back(1)}
    return wiring.Signature(members)


class AxiLiteSubordinate:
    """The address decoder and handshakes of the port. Add its registers, then call `finish`."""

    def __init__(self, rtl: RtlBuilder, port: wiring.PureInterface, busy: Value) -> None:
        self.rtl, self.port, self._busy = rtl, port, busy
        self._writing = rtl.signal("bus_writing", reset=True)
        self._writing_idle = rtl.wire("bus_writing_idle", self._writing & ~busy)
        self._always_open: list[Value] = []
        self._readable: list[Value] = []

    def written(self, address: int, *, during_runs: bool = False) -> Value:
        """Whether this clock writes `port.wdata` to an address."""
        chosen = self.port.awaddr[2:] == address // 4
        if during_runs:
            self._always_open.append(chosen)
        return chosen & (self._writing if during_runs else self._writing_idle)

    def writable(self, register: Register, *, during_runs: bool = False) -> Signal:
        """Builds a register that the host writes, and returns its value."""
        held = []
        for word in range(words(register.format)):
            width = min(WORD, register.format.width - word * WORD)
            part = self.rtl.signal(f"{register.name}_word{word}", width, reset=True)
            written = self.written(register.address + 4 * word, during_runs=during_runs)
            held.append(self.rtl.load(part, self.port.wdata[:width], written))
        return self.rtl.wire(f"{register.name}_value", Cat(held))

    def expose(self, register: Register, value: Value) -> None:
        """Lets the host read a value."""
        for low in range(0, len(value), WORD):
            chosen = self.port.araddr[2:] == register.address // 4 + low // WORD
            self._readable.append(Mux(chosen, value[low : low + WORD], 0))

    def memory_writes(self, window: MemoryWindow) -> tuple[Value, Value, Value]:
        """The enable, address and data with which the host writes to a memory."""
        address = self.port.awaddr
        entry_bit, window_bit = window.stride.bit_length() - 1, window.size.bit_length() - 1
        inside = self._writing_idle & (address[window_bit:] == window.address // window.size)
        *early, last = (inside & (address[2:entry_bit] == n) for n in range(words(window.format)))
        staged = [self.rtl.register(f"{window.name}_word", self.port.wdata, e) for e in early]
        return last, address[entry_bit:window_bit], Cat(*staged, self.port.wdata)

    def finish(self) -> None:
        """Builds the valid/ready handshakes and the read multiplexer."""
        rtl, port, writing = self.rtl, self.port, self._writing
        # A manager holds its address and data until it sees ready, so neither is stored.
        rtl.load(writing, port.awvalid & port.wvalid & ~writing & ~port.bvalid)
        rtl.drive(port.awready, writing)
        rtl.drive(port.wready, writing)
        rtl.load(port.bvalid, writing | port.bvalid & ~port.bready)
        refused = self._busy & ~any_of(self._always_open)
        rtl.load(port.bresp, Mux(refused, SLVERR, 0), writing)

        rtl.load(port.arready, port.arvalid & ~port.arready & ~port.rvalid)
        rtl.load(port.rvalid, port.arready | port.rvalid & ~port.rready)
        rtl.drive(port.rresp, 0)
        choices = self._readable
        while len(choices) > 1:  # a tree, since Amaranth walks expressions by recursion
            choices = [reduce(or_, choices[n : n + 4]) for n in range(0, len(choices), 4)]
        rtl.drive(port.rdata, rtl.register("bus_read", choices[0], port.arready))
