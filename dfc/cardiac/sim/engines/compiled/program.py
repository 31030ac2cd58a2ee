"""One time step of a range of cells, compiled to SIMD code.

The code reaches its data through a table of addresses, one for each `Access`. So it knows neither
the size of the grid nor how far away a neighbour is. On a masked grid, a cell's index is its
position in a `SpanPacking`, and a neighbour table leads to the positions round it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from dfc.cardiac.model.signature import Kind, Port
from dfc.cardiac.sim.engines.compiled.packing import entry_words, segment_of
from dfc.sim.jit.code import BYTE, POINTER, WORD, Function, Module, Type, Value
from dfc.sim.jit.machine import Compiled, compile_module, stored_dtype

CACHE_LINE = 64
FETCH_AHEAD = 512  # bytes
NEIGHBOURS = "neighbours"  # the label of the neighbour table
TABLE_WORD = Type("i32")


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
    table_shifts: tuple[int, ...] = ()  # those of the neighbour table, if it reads one

    def halo(self, label: str) -> int:
        """The distance from a cell to the furthest entry that it reads of a column."""
        return self._halos.get(label, 0)

    @property
    def state_shifts(self) -> set[int]:
        """The distances at which it reads the states of other cells."""
        return {access.shift for access in self.accesses if access.shift and is_state(access.label)}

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


class PackedVector(CellVector):
    """A vector of a masked grid's positions.

    A neighbour outside the mask has zero in the geometry's columns. Its state is that of any cell,
    which saves a selection: a step gives it no weight.
    """

    def __init__(self, code: Function, lanes: int, first: Value, inside: str) -> None:
        super().__init__(code, lanes, first)
        self._inside, self.shifts = inside, dict[int, int]()
        table = self._address(Access(NEIGHBOURS, TABLE_WORD.element), first.like(0))
        vector = first >> (lanes.bit_length() - 1)
        self._row = table.at(vector * table.load(TABLE_WORD).resize(64) + 1, 4)

    def load(self, label: str, element: str, shift: int = 0) -> Value:
        if not shift:
            return super().load(label, element)
        size, place = segment_of(self.lanes), self.shifts.setdefault(shift, len(self.shifts))
        entry, segments = self._row.at(place * entry_words(self.lanes), 4), self.lanes // size
        bits = entry.at(segments, 4).load(Type(f"i{8 * segments}")).resize(self.lanes)
        live = self.code.emit(self.type("i1"), f"bitcast {bits} to {self.type('i1')}")
        if label == self._inside:
            return live.resize(self.type(element).bits)
        # Cells side by side share their cache lines, so one prefetch serves a row of neighbours.
        is_new_row = all(abs(x.shift - shift) > 2 for x in self.accesses if x.label == label)
        self.accesses.setdefault(Access(label, element, shift), len(self.accesses))
        parts = []
        for segment in range(segments):
            position = entry.at(segment, 4).load(TABLE_WORD).resize(64, signed=True)
            address = self._address(Access(label, element), position)
            if is_new_row and is_state(label):
                address.at(FETCH_AHEAD, 1).prefetch()
            parts.append(address.load(Type(element, size)))
        while len(parts) > 1:
            order = range(2 * parts[0].type.lanes)
            parts = [a.shuffle(b, order) for a, b in zip(parts[::2], parts[1::2], strict=True)]
        return parts[0] if is_state(label) else live.choose(parts[0], 0)


def make_program(
    write_step: Callable[[CellVector], None], lanes: int, cost: int, inside: str | None = None
) -> StepProgram:
    """Compiles a loop around a step. For a masked grid, `inside` labels the column of its mask."""
    module = Module()
    code = Function(module, [POINTER, WORD, WORD, WORD, POINTER], name="main")
    _, _, begin, end, _ = code.parameters
    with code.count(begin, end, lanes) as first:
        packed = PackedVector(code, lanes, first, inside) if inside else None
        cells = packed or CellVector(code, lanes, first)
        write_step(cells)
        cells.raise_flags()
    cells.clear_padding()
    code.finish()
    accesses, shifts = tuple(cells.accesses), tuple(packed.shifts if packed else ())
    return StepProgram(
        compile_module(str(module)), lanes, accesses, tuple(cells.flags), cost, shifts
    )
