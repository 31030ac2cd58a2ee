"""What the compiler knows of a device. Boards register one in the entry point group below."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from importlib.metadata import EntryPoint, entry_points
from typing import Any

from dfc.ir.resources import Resources
from dfc.util.errors import DfcError, unknown_name

ENTRY_POINT_GROUP = "dfc.targets"


@dataclass(frozen=True, kw_only=True)
class Delays:
    """Nanoseconds. Each includes the routing that typically follows it."""

    register: float  # clock to output, and set-up: paid once a stage
    lut: float  # one level of look-up tables
    carry: float  # getting on and off a carry chain
    carry_bit: float  # each bit along it
    multiply: float  # through one DSP, with none of its own registers
    ram: float  # from the clock to a block RAM's output, beyond a register's
    reach: float = 0  # to a block RAM's address, in a device so full that the RAM is far off
    # From the output register of a DSP or block RAM to the logic, if builds use those registers.
    homeward: float = 0


@dataclass(frozen=True, kw_only=True)
class Areas:
    """Look-up tables for each bit of an operator, once synthesis has merged it with its neighbours.

    The defaults suit four-input tables with a carry chain.
    """

    add: float = 1.15
    subtract: float = 1.25
    compare: float = 1.8  # which of two values is less
    threshold: float = 1.0  # the same, where one is constant
    equality: float = 0.8  # for each bit of both operands
    select: float = 0.55
    gate: float = 0.35  # also a choice between a value and a constant
    shift: float = 0.8  # for each bit of the result and each bit of the amount
    shell: int = 285  # in all: the register bus, the run's phases and its counters


@dataclass(frozen=True, kw_only=True)
class Target:
    name: str
    clock_mhz: float  # the default
    capacity: Resources
    dsp_shape: tuple[int, int]  # the signed operand widths of one multiplier, the wider first
    dsp_unsigned: bool  # whether two unsigned operands can be that wide too
    bram_shapes: tuple[tuple[int, int], ...]  # each (depth, width) that one block RAM can take
    two_port_width: int = 0  # the widest of them that two addresses can read at once, if any
    lut_inputs: int
    # (depth, width, logic) of one distributed RAM cell, if the device has them.
    lutram: tuple[int, int, int] | None
    shift_register: int = 0  # how many stages of a line one look-up table can be, if any
    external_bytes: int = 0  # of the memory that an AXI4 port can reach, if any
    delays: Delays
    areas: Areas = Areas()
    synthesis: str  # the Yosys command, without `-top`
    cells: Mapping[str, Resources] = field(hash=False)  # what each of its cells counts as
    board: Any = field(default=None, repr=False, compare=False)  # `Board`, `Vivado` or `Maxeler`

    def count(self, cells: Mapping[str, int]) -> Resources:
        """The resources of a netlist, from how many cells it has of each type."""
        used = (self.cells[kind] * number for kind, number in cells.items() if kind in self.cells)
        return sum(used, Resources())

    def brams(self, depth: int, width: int, *, two_ports: bool = False) -> int:
        """How many block RAMs a memory takes."""
        return min(
            -(-depth // rows) * -(-width // bits)
            for rows, bits in self.bram_shapes
            if not two_ports or bits <= self.two_port_width
        )

    @property
    def dsp_worth(self) -> float:
        """The logic that is as large a share of the device as one DSP."""
        return self.capacity.logic / max(self.capacity.dsp, 1)

    @property
    def bram_worth(self) -> float:
        """The logic that is as large a share of the device as one block RAM."""
        return self.capacity.logic / max(self.capacity.bram, 1)


def installed_targets() -> dict[str, EntryPoint]:
    return {entry.name: entry for entry in entry_points(group=ENTRY_POINT_GROUP)}


def find_target(name: "str | Target") -> Target:
    """The installed target of that name. A `Target` stands for itself."""
    if isinstance(name, Target):
        return name
    installed = installed_targets()
    if not isinstance(name, str) or name not in installed:
        raise DfcError(unknown_name("target", name, sorted(installed)))
    try:
        target = installed[name].load()
    except (ImportError, AttributeError) as error:
        raise DfcError(
            f"The target {name!r} is registered as {installed[name].value}, which cannot be "
            f"imported ({error}). Install the package that provides it again."
        ) from error
    if not isinstance(target, Target):
        raise DfcError(
            f"The target {name!r} is registered as {installed[name].value}, which is not a Target. "
            "Mend that entry point in the package that provides it."
        )
    # A saved design finds its target again by this name.
    return target if target.name == name else replace(target, name=name)
