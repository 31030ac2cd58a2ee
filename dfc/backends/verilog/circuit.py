"""Wires, registers and pointers in one Amaranth module, each with a readable name."""

from collections.abc import Iterable
from typing import Any

from amaranth.hdl import Cat, Const, Module, Mux, Shape, Signal, Value

from dfc.backends.identifiers import Names
from dfc.backends.verilog.ports import is_signed
from dfc.ir import Format

ALWAYS = Const(1)  # as an enable


def shape_of(format: Format) -> Shape:
    return Shape(format.width, is_signed(format))


def fit(value: Value, shape: Shape) -> Value:
    """`value` cut or extended to `shape`."""
    spare = shape.width - len(value)
    if spare > 0:
        value = Cat(value, value[-1].replicate(spare) if value.shape().signed else Const(0, spare))
    bits = value[: shape.width]
    return bits.as_signed() if shape.signed else bits


def any_of(bits: Iterable[Value]) -> Value:
    listed = list(bits)
    return Cat(listed).any() if listed else Const(0)


class Circuit:
    """Registers are written with `Mux`, which Amaranth elaborates much faster than `If`."""

    def __init__(self) -> None:
        self.module = Module()
        self.names = Names()

    def signal(self, name: str, shape: Shape | range | int = 1, *, reset: bool = False) -> Signal:
        """A wire or a register. Only with `reset` does the reset port clear it."""
        if isinstance(shape, range):
            shape = max(Shape.cast(shape).width, 1)
        return Signal(shape, name=self.names.fresh(name), reset_less=not reset)

    def named(self, name: str, port: Any) -> Any:
        """A memory's port, with names of its own: Amaranth would tell them apart with a `$`."""
        for member in port.signature.members:
            if isinstance(signal := getattr(port, member), Signal):
                signal.name = self.names.fresh(f"{name}_{member}")
        return port

    def drive(self, wire: Signal, value: Value | int) -> Signal:
        self.module.d.comb += wire.eq(value)
        return wire

    def wire(self, name: str, value: Value) -> Signal:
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
        """`clear` comes before `enable`, as in a flip-flop's own synchronous reset."""
        if enable is not None and enable is not ALWAYS:
            value = Mux(enable, value, register)
        self.module.d.sync += register.eq(value if clear is None else Mux(clear, to, value))
        return register

    def register(
        self, name: str, value: Value, enable: Value | None = None, *, clear: Value | None = None
    ) -> Signal:
        return self.load(self.signal(name, value.shape()), value, enable, clear=clear)

    def flag(self, name: str, *, on: Value, off: Value) -> Signal:
        """A bit that stays set from `on` until `off`, which wins, or until reset."""
        bit = self.signal(name, reset=True)
        return self.load(bit, (bit | on) & ~off)

    def count(
        self, name: str, shape: range | int, enable: Value, *, clear: Value, first: int = 0
    ) -> Signal:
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
        """`value` after `length` registers."""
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
        """An address that goes round from 0 to `last`, and whether it wraps on this clock."""
        address = self.signal(name, range(depth))
        last = depth - 1 if last is None else last
        wraps = enable & (address == last)
        if isinstance(last, int) and last == (1 << len(address)) - 1:
            self.load(address, address + 1, enable, clear=clear, to=first)
        else:
            self.load(address, address + 1, enable, clear=clear | wraps, to=Mux(clear, first, 0))
        return address, wraps
