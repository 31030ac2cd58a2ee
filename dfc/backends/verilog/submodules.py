"""The interface through which a core asks for its submodules: blocks, RAMs and kept registers."""

from dataclasses import dataclass
from typing import Protocol

from amaranth.hdl import Elaboratable, Signal, Value

from dfc.schedule.pipeline import Pipeline

# For block RAM with no read-during-write at one address, which then needs no bypass logic.
BLOCK_RAM = {"ram_style": "block", "no_rw_check": 1}
ULTRA_RAM = {"ram_style": "ultra"}


@dataclass(frozen=True)
class RamPorts:
    """The connections of a simple dual-port RAM that starts with unknown contents."""

    depth: int
    write_enable: Value
    write_address: Value
    write_data: Value
    read_address: Value
    read_data: Value
    read_enable: Value | None  # for a synchronous read; None makes it asynchronous
    distributed: bool = False  # keeps synthesis from choosing block RAM, where there is a choice
    read_first: bool = False  # whether block RAM may be read at the address being written
    ultra: bool = False  # puts a synchronous RAM in UltraRAM, which always reads first


@dataclass(frozen=True)
class BlockSpec:
    """A block's module: one copy of it, or two that share some ROMs through their two ports."""

    pipeline: Pipeline
    shared_tables: frozenset[int] = frozenset()

    @property
    def copies(self) -> int:
        return 2 if self.shared_tables else 1


class SubmoduleFactory(Protocol):
    """Makes submodules, as plain Amaranth or as instances of Verilog that is written once."""

    def block(self, block: BlockSpec, inputs: list[Value], outputs: list[Signal]) -> Elaboratable:
        """A block. Its inputs are enable, clear and each copy's arguments, in that order."""

    def ram(self, ram: RamPorts) -> Elaboratable:
        """A RAM with one write port and one read port."""

    def kept_register(self, value: Value, held: Value) -> Elaboratable:
        """A flip-flop that synthesis must not merge with its duplicates."""
