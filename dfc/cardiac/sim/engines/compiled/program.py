"""One step of a range of cells, compiled.

The code reaches its data through a table of addresses, one for each `Port`. So it knows neither
the size of the grid nor how far away a neighbour is.
"""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from dfc.cardiac.model.step import STATE
from dfc.sim.jit.code import BYTE, POINTER, WORD, Function, Module, Type, Value
from dfc.sim.jit.machine import Compiled, compile_module

CACHE_LINE = 64
FETCH_AHEAD = 512  # bytes


class Port(NamedTuple):
    label: str
    element: str
    shift: int = 0  # in cells
    written: bool = False


def storage(element: str) -> np.dtype[Any]:
    """How NumPy holds an element."""
    size = Type(element).bits // 8
    return np.dtype(np.float64 if element == "double" else f"{'u' if size <= 8 else 'V'}{size}")


@dataclass(frozen=True)
class Program:
    code: Compiled  # (addresses, step, first cell, end, flags)
    lanes: int
    ports: tuple[Port, ...]
    flags: tuple[str, ...]  # one byte each
    cost: int  # roughly, the instructions for one vector of cells

    def reach(self, label: str) -> int:
        """How far from a cell the furthest entry is that it reads."""
        return self._reaches.get(label, 0)

    @cached_property
    def _reaches(self) -> dict[str, int]:
        nearest_first = sorted(self.ports, key=lambda port: abs(port.shift))
        return {port.label: abs(port.shift) for port in nearest_first}


class Cells:
    """The vector of cells in hand, while the loop over them is written."""

    def __init__(self, code: Function, lanes: int, first: Value) -> None:
        self.code, self.lanes, self._first = code, lanes, first
        self._addresses, self._step, _, self._end, self._flag_bytes = code.parameters
        self.ports: dict[Port, int] = {}
        self.flags: dict[str, Value] = {}

    def load(self, label: str, element: str, shift: int = 0) -> Value:
        """Each cell's own value, or that of the cell `shift` further on; zero past the grid."""
        port = Port(label, element, shift)
        is_new = port not in self.ports
        address = self._address(port, self._first)
        if is_new:  # the processor foresees only a few arrays, and a slab has dozens
            size = storage(element).itemsize * self.lanes
            for line in range(size // CACHE_LINE):
                address.at(FETCH_AHEAD + line * CACHE_LINE, 1).prefetch()
        return address.load(self.type(element))

    def load_shared(self, label: str, element: str) -> Value:
        """A value that is new on each step and the same for all cells."""
        address = self._address(Port(label, element), self._step)
        return address.load(Type(element)).splat(self.lanes)

    def store(self, label: str, value: Value) -> None:
        """A state changes in place, so it must be stored after its last load."""
        self._address(Port(label, value.type.element, written=True), self._first).store(value)

    def raise_flags(self) -> None:
        """Sets the byte of each flag that holds in a lane with a real cell."""
        raised = self.code.constant(self.type("i1"), 0)
        for condition in self.flags.values():
            raised |= condition
        with self.code.when(raised.any()):
            numbers = self.code.table(bytes(range(self.lanes))).load(self.type("i8"))
            left = (self._end - self._first).at_most(self.lanes).resize(8)
            real = numbers < left.splat(self.lanes)
            for index, condition in enumerate(self.flags.values()):
                byte = self._flag_bytes.at(index, 1)
                byte.store(byte.load(BYTE) | (condition & real).any().resize(8))

    def clear_padding(self) -> None:
        """Undoes what the last vector stored past the grid, where a neighbour would read it."""
        shifted = {port.label for port in self.ports if port.shift}
        with self.code.when((self._end % self.lanes).differs(0)):
            for port in self.ports:
                if port.written and port.label in shifted and port.label.startswith(STATE):
                    zeros = self.code.constant(self.type(port.element), 0)
                    self._address(port, self._end).store(zeros)

    def type(self, element: str) -> Type:
        return Type(element, self.lanes)

    def _address(self, port: Port, index: Value) -> Value:
        start = self._addresses.at(self.ports.setdefault(port, len(self.ports))).load(POINTER)
        return start.at(index, storage(port.element).itemsize)


def make_program(
    write_step: Callable[[Cells], None], lanes: int, cost: int, inside: str | None = None
) -> Program:
    """A vector is passed over if the byte `inside` is zero for all of its cells."""
    module = Module()
    code = Function(module, [POINTER, WORD, WORD, WORD, POINTER], name="main")
    _, _, begin, end, _ = code.parameters
    with code.count(begin, end, lanes) as first:
        cells = Cells(code, lanes, first)
        with code.when(cells.load(inside, "i8").differs(0).any()) if inside else nullcontext():
            write_step(cells)
            cells.raise_flags()
    cells.clear_padding()
    code.finish()
    return Program(compile_module(str(module)), lanes, tuple(cells.ports), tuple(cells.flags), cost)
