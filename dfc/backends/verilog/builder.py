"""A builder of wires, registers, counters and shift registers, each with a readable name."""

from collections.abc import Iterable
from typing import Any

from amaranth.hdl import Cat, Const, Module, Mux, Shape, Signal, Value

from dfc.backends.identifiers import UniqueNames
from dfc.backends.verilog.ports import is_signed
from dfc.ir import Format

ALWAYS = Const(1)  # as an enable


def shape_of(format: Format) -> Shape:
    return Shape(format.width, is_signed(format))


def resize(value: Value, shape: Shape) -> Value:
    """`value` truncated or extended to `shape`."""
    spare = shape.width - len(value)
    if spare > 0:
        value = Cat(value, value[-1].replicate(spare) if value.shape().signed else Const(0, spare))
    bits = value[: shape.width]
    return bits.as_signed() if shape.signed else bits


def any_of(bits: Iterable[Value]) -> Value:
    """The OR of some bits, which is 0 if there are none."""
    listed = list(bits)
    return Cat(listed).any() if listed else Const(0)


class RtlBuilder:
    """Adds logic to one Amaranth module.

    Registers are written with `Mux`, which Amaranth elaborates much faster than `If`.
    """

    def __init__(self) -> None:
        self.module = Module()
        self.names = UniqueNames()

    def signal(self, name: str, shape: Shape | range | int = 1, *, reset: bool = False) -> Signal:
        """A wire or a register. Only with `reset` does the reset port clear it."""
        if isinstance(shape, range):
            shape = max(Shape.cast(shape).width, 1)
        return Signal(shape, name=self.names.fresh(name), reset_less=not reset)

    def named(self, name: str, port: Any) -> Any:
        """Names the signals of a memory's port, which Amaranth would tell apart with a `$`."""
        for member in port.signature.members:
            if isinstance(signal := getattr(port, member), Signal):
                signal.name = self.names.fresh(f"{name}_{member}")
        return port

    def drive(self, wire: Signal, value: Value | int) -> Signal:
        """Assigns a signal combinationally, and returns it."""
        self.module.d.comb += wire.eq(value)
        return wire

    def wire(self, name: str, value: Value) -> Signal:
        """Declares a signal that is `value`."""
        return self.drive(self.signal(name, value.shape()), value)

    def load(
        self,
        register: Signal,
        value: Value | int,
        enable: Value | None = None,
        *,
        clear: Value | None = None,
        to: Value | int = 0,
    ) -> Signal:
        """Makes a signal a register that loads `value` when enabled, or `to` when cleared.

        `clear` overrides `enable`, as a flip-flop's own synchronous reset does.
        """
        if enable is not None and enable is not ALWAYS:
            value = Mux(enable, value, register)
        self.module.d.sync += register.eq(value if clear is None else Mux(clear, to, value))
        return register

    def register(
        self, name: str, value: Value, enable: Value | None = None, *, clear: Value | None = None
    ) -> Signal:
        """Declares a register that loads `value`."""
        return self.load(self.signal(name, value.shape()), value, enable, clear=clear)

    def flag(self, name: str, *, on: Value, off: Value) -> Signal:
        """A set/reset flip-flop. `off` overrides `on`, and the core's reset clears it too."""
        bit = self.signal(name, reset=True)
        return self.load(bit, (bit | on) & ~off)

    def count(
        self, name: str, shape: range | int, enable: Value, *, clear: Value, first: int = 0
    ) -> Signal:
        """A counter that goes up when enabled, and is cleared to `first`."""
        count = self.signal(name, shape)
        return self.load(count, count + 1, enable, clear=clear, to=first)

    def shift(
        self,
        name: str,
        value: Value,
        length: int,
        enable: Value | None,
        *,
        clear: Value | None = None,
    ) -> Value:
        """A shift register: `value` after `length` enabled clocks."""
        # Narrow registers are joined into machine words: fewer to elaborate and to simulate.
        shape, width = value.shape(), len(value)
        while length:
            joined = min(length, max(64 // width, 1))
            line = self.signal(name, joined * width)
            self.load(line, Cat(value, line[:-width]), enable, clear=clear)
            value, length = line[-width:], length - joined
        return value.as_signed() if shape.signed else value

    def pointer(
        self,
        name: str,
        depth: int,
        enable: Value,
        clear: Value,
        *,
        first: Value | int = 0,
        last: Value | int | None = None,
    ) -> tuple[Signal, Value]:
        """A circular buffer's address, from 0 to `last`, and whether it wraps on this clock."""
        address = self.signal(name, range(depth))
        last = depth - 1 if last is None else last
        wraps = enable & (address == last)
        if isinstance(last, int) and last == (1 << len(address)) - 1:
            self.load(address, address + 1, enable, clear=clear, to=first)
        else:
            self.load(address, address + 1, enable, clear=clear | wraps, to=Mux(clear, first, 0))
        return address, wraps
