"""One time step of a range of cells, compiled to SIMD code.

The code reaches its data through a table of addresses, one for each `Access`. So it knows neither
the size of the grid nor how far away a neighbour is.
"""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from dfc.cardiac.model.signature import Kind, Port
from dfc.sim.jit.code import BYTE, POINTER, WORD, Function, Module, Type, Value
from dfc.sim.jit.machine import Compiled, compile_module, stored_dtype

CACHE_LINE = 64
FETCH_AHEAD = 512  # bytes


class Access(NamedTuple):
    """A column that the code reads or writes, at a fixed distance from the cell in hand."""

    label: str
    element: str
    shift: int = 0  # in cells
    written: bool = False


def is_state(label: str) -> bool:
    """Whether a column holds a state. Those of the stencil's geometry have no port."""
    return isinstance(label, Port) and label.kind is Kind.STATE


@dataclass(frozen=True)
class StepProgram:
    """The machine code of a step, and what its caller must know of it."""

    code: Compiled  # (addresses, step, first cell, end, flags)
    lanes: int
    accesses: tuple[Access, ...]
    flags: tuple[str, ...]  # one byte each
    cost: int  # roughly, the instructions for one vector of cells

    def halo(self, label: str) -> int:
        """The distance from a cell to the furthest entry that it reads of a column."""
        return self._halos.get(label, 0)

    @property
    def state_halo(self) -> int:
        """The largest halo of any state."""
        return max((halo for label, halo in self._halos.items() if is_state(label)), default=0)

    @cached_property
    def _halos(self) -> dict[str, int]:
        nearest_first = sorted(self.accesses, key=lambda access: abs(access.shift))
        return {access.label: abs(access.shift) for access in nearest_first}


class CellVector:
    """Writes the loads and stores of one vector of cells, in the body of the loop over them."""

    def __init__(self, code: Function, lanes: int, first: Value) -> None:
        self.code, self.lanes, self._first = code, lanes, first
        self._addresses, self._step, _, self._end, self._flag_bytes = code.parameters
        self.accesses: dict[Access, int] = {}
        self.flags: dict[str, Value] = {}

    def load(self, label: str, element: str, shift: int = 0) -> Value:
        """Loads each cell's value, or that of the cell `shift` further on; zero past the grid."""
        access = Access(label, element, shift)
        is_new = access not in self.accesses
        address = self._address(access, self._first)
        if is_new:  # the processor prefetches only a few arrays, and a slab has dozens
            size = stored_dtype(element).itemsize * self.lanes
            for line in range(size // CACHE_LINE):
                address.at(FETCH_AHEAD + line * CACHE_LINE, 1).prefetch()
        return address.load(self.type(element))

    def load_shared(self, label: str, element: str) -> Value:
        """Loads a value that changes from step to step and is the same for all cells."""
        address = self._address(Access(label, element), self._step)
        return address.load(Type(element)).splat(self.lanes)

    def store(self, label: str, value: Value) -> None:
        """Stores a value. A state may be updated in place, so this must follow its last load."""
        self._address(Access(label, value.type.element, written=True), self._first).store(value)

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
        shifted = {access.label for access in self.accesses if access.shift}
        with self.code.when((self._end % self.lanes).differs(0)):
            for access in self.accesses:
                if access.written and access.label in shifted and is_state(access.label):
                    zeros = self.code.constant(self.type(access.element), 0)
                    self._address(access, self._end).store(zeros)

    def type(self, element: str) -> Type:
        return Type(element, self.lanes)

    def _address(self, access: Access, index: Value) -> Value:
        start = self._addresses.at(self.accesses.setdefault(access, len(self.accesses))).load(
            POINTER
        )
        return start.at(index, stored_dtype(access.element).itemsize)


def make_program(
    write_step: Callable[[CellVector], None], lanes: int, cost: int, inside: str | None = None
) -> StepProgram:
    """Compiles a loop around a step. It skips a vector whose bytes in `inside` are all zero."""
    module = Module()
    code = Function(module, [POINTER, WORD, WORD, WORD, POINTER], name="main")
    _, _, begin, end, _ = code.parameters
    with code.count(begin, end, lanes) as first:
        cells = CellVector(code, lanes, first)
        with code.when(cells.load(inside, "i8").differs(0).any()) if inside else nullcontext():
            write_step(cells)
            cells.raise_flags()
    cells.clear_padding()
    code.finish()
    return StepProgram(
        compile_module(str(module)), lanes, tuple(cells.accesses), tuple(cells.flags), cost
    )
