"""An FPGA as the scheduler and the tuner see it: its capacity, its hard blocks and its delays."""

from dataclasses import dataclass
from typing import Annotated

from dfc.ir.resources import Resources
from dfc.util.serial import key

URAM_SHAPE = (4096, 72)  # the depth and the width of one block of UltraRAM


@dataclass(frozen=True, kw_only=True)
class Delays:
    """The timing model, in ns. Each delay includes the routing that typically follows it."""

    register: float  # clock to output, and set-up: paid once a stage
    lut: float  # one level of look-up tables
    carry: float  # getting on and off a carry chain
    carry_bit: float  # each bit along it
    multiply: float  # through one DSP, with none of its own registers
    ram: float  # from the clock to a block RAM's output, beyond a register's
    # To a block RAM's address, in a device so full that the RAM is far off.
    route_to_hard_block_ns: Annotated[float, key("reach")] = 0
    # From the output register of a DSP or block RAM to the logic, if builds use those registers.
    route_from_hard_block_ns: Annotated[float, key("homeward")] = 0
    broadcast_ns: float = 0  # what a wire to all of the device adds, from its middle


@dataclass(frozen=True, kw_only=True)
class Areas:
    """Look-up tables for each bit of an operator, once synthesis has merged it with its neighbours.

    The defaults suit four-input tables with a carry chain.
    """

    add: float = 1.15
    subtract: float = 1.25
    compare: float = 1.8  # which of two values is less
    threshold: float = 1.0  # a comparison with a constant
    equality: float = 0.8  # for each bit of both operands
    select: float = 0.55
    gate: float = 0.35  # a logic gate, or a choice between a value and a constant
    shift: float = 0.8  # for each bit of the result and each bit of the amount
    shell: int = 285  # in all: the register bus, the run's phases and its counters


@dataclass(frozen=True, kw_only=True)
class Device:
    """The figures of an FPGA that decide a design's pipeline and its estimated area."""

    name: str
    clock_mhz: float  # the default
    capacity: Resources
    dsp_shape: tuple[int, int]  # the signed operand widths of one multiplier, the wider first
    dsp_unsigned: bool  # whether two unsigned operands can be that wide too
    bram_shapes: tuple[tuple[int, int], ...]  # each (depth, width) that one block RAM can take
    two_port_width: int = 0  # the widest of them that two addresses can read at once, if any
    lut_inputs: int
    # (depth, width, logic) of one distributed RAM, if the device has them.
    lutram: tuple[int, int, int] | None
    shift_register: int = 0  # how many stages of a delay line one look-up table can be, if any
    external_bytes: int = 0  # of the memory that an AXI4 port can reach, if any
    # The share of its logic and flip-flops that is worth filling with pipes. Beyond it routing
    # takes far longer, and another pipe costs much of the clock.
    worth_filling: float = 0.52
    delays: Delays
    areas: Areas = Areas()

    def brams(self, depth: int, width: int, *, two_ports: bool = False) -> int:
        """How many block RAMs a memory takes."""
        return min(
            -(-depth // rows) * -(-width // bits)
            for rows, bits in self.bram_shapes
            if not two_ports or bits <= self.two_port_width
        )

    def ram_share(self, used: Resources) -> float:
        """The share that an area takes of the block RAM or of the UltraRAM, whichever is larger."""
        return max(used.bram / max(self.capacity.bram, 1), used.uram / max(self.capacity.uram, 1))

    @property
    def dsp_worth(self) -> float:
        """The logic that is as large a share of the device as one DSP."""
        return self.capacity.logic / max(self.capacity.dsp, 1)

    @property
    def bram_worth(self) -> float:
        """The logic that is as large a share of the device as one block RAM."""
        return self.capacity.logic / max(self.capacity.bram, 1)
