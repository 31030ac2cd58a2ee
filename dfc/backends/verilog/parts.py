"""The parts that a core is built from: blocks and scratch RAM."""

from dataclasses import dataclass
from typing import Protocol

from amaranth.hdl import Elaboratable, Signal, Value

from dfc.schedule.pipeline import Pipeline

# No address of these is read on the clock that writes it, so they need no bypass logic.
BLOCK_RAM = {"ram_style": "block", "no_rw_check": 1}


@dataclass(frozen=True)
class Ram:
    """The connections of a RAM that starts with unknown contents."""

    depth: int
    write_enable: Value
    write_address: Value
    write_data: Value
    read_address: Value
    read_data: Value
    read_enable: Value | None  # block RAM gives its data a clock later; without one, at once
    distributed: bool = False  # keeps synthesis from choosing block RAM, where there is a choice
    read_first: bool = False  # whether block RAM may be read where it is being written


@dataclass(frozen=True)
class Block:
    """A block once, or twice over if the two copies read some of its tables together."""

    pipeline: Pipeline
    shared_tables: frozenset[int] = frozenset()

    @property
    def copies(self) -> int:
        return 2 if self.shared_tables else 1


class Parts(Protocol):
    """Makes submodules: `Inlined` as plain Amaranth, `Linked` as instances of shared Verilog."""

    def block(self, block: Block, inputs: list[Value], outputs: list[Signal]) -> Elaboratable:
        """The inputs are enable, clear and each copy's arguments; the outputs, their results."""

    def ram(self, ram: Ram) -> Elaboratable: ...

    def own_register(self, value: Value, held: Value) -> Elaboratable:
        """A flip-flop that synthesis is asked not to merge with its equals."""
