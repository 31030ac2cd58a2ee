"""A scheduled graph, which is the contract between the scheduler and the backends.

A tick is one token of the kernel, and not a clock. Ticks enter at stage 0 and move one stage a
clock, each with a valid bit. Inputs are read at an *input stage*. While an enabled input there has
no token, that stage and all before it stall, and the later ones go on behind a bubble, so tokens in
flight still drain. Backpressure from a full output stalls every stage up to `last_stall_stage`, or
all if that is None. Later stages never stall, so they need no clock enable. The stages between two
`stall_boundaries` share one enable, and are a *stall domain*.

A value that is `ready` at one stage, and used by a node that `start`s later, passes through one
tapped *delay line*: the balancing registers, or a shift register in RAM, that move with the stages.
`static` values need none.

Between a node's `start` and `ready`:

* A primitive is computed at `start`, then passes `ready - start` registers. For `rom` and `read`
  the first of these is the RAM's own; with none, the table is logic.
* `call` takes all operands at `start`, and its `pick`s are ready `latency` stages later. No call or
  delay spans an input stage.
* `input` starts at an input stage. It and its `pick`s are ready one stage later, in the register
  that holds the last token. Those of a `lean` input are ready at once, on its port. `alive` and
  `final` are ready one stage after the last input stage.
* `counter` is a register: `ready == start`, and it does not depend on this tick's operands.
* `delay` and `delay_by` are *line buffers*, which count valid ticks and not clocks. They take a
  token in at `start` and give one out at `ready`, which may be *earlier*. That is retiming: the
  delay's registers move into the loop that it closes, to pipeline its logic. With n the least
  distance, `start - ready <= n - 1` in registers or distributed RAM, and `start - ready <= n -
  RAM_DELAY_STAGES` in block RAM, where `ready` may also be later than `start`. A `delay_by` has
  `ready == start`. If n can be 0, the token passes straight through.
* If the kernel writes a memory, all its `read`s and `write`s start at one stage, and read first.
* `send`, `status` and `write` start after the last input stage. Their enables include `alive`.

With an initiation interval above 1, the last input stage passes one tick in `interval` clocks. A
stage's *slot* is its number modulo the interval. After the last input stage:

* The nodes bound to one of the `units` share an operator. They start in different slots, and their
  operands pass a multiplexer and a register first.
* One register of a delay line serves `interval` stages, since it loads only as a tick goes by.
* Each tick of a delay's distance lets retiming move `interval` registers.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from dfc.ir import Affine, Graph

# A delay in block RAM needs one stage to write, one to read and one for the output register.
RAM_DELAY_STAGES = 3
# Past this many entries, the Verilog does not list a blank memory's zeros one by one.
LARGEST_ZEROED = 1024


def is_blank_ram(graph: Graph, label: str) -> bool:
    """Whether a memory is built as RAMs with one write port and no contents at power-up."""
    memory = graph.memories[label]
    writes = sum(node["memory"] == label for _, node in graph.find("write"))
    one_writer = max(writes, memory.host) == 1  # the host shares the kernel's port
    return memory.depth > LARGEST_ZEROED and not any(memory.contents) and one_writer


class DelaySegment(NamedTuple):
    """The part of a node's delay line between the taps at stages `first` and `last`."""

    node: int
    first: int
    last: int
    length: int  # in registers
    slot: int | None  # the modulo slot in which they load, or None if on every clock


class RamShiftRegister(NamedTuple):
    """Delay segments of one length and one enable, side by side in a circular buffer."""

    segments: tuple[DelaySegment, ...]
    in_block_ram: bool


class SharedRomPair(NamedTuple):
    """Two calls of one block, with one enable, that each read a port of the same dual-port ROMs."""

    first: int
    second: int
    tables: frozenset[int]  # the block's `rom`s


@dataclass(frozen=True, eq=False)
class Pipeline:
    """A graph with a stage for every node, and the storage and sharing that were chosen for it."""

    graph: Graph  # causal, at Bits level, with every autoloop's length settled
    start: tuple[int, ...]  # for each node, the stage at which it takes its operands
    ready: tuple[int, ...]  # for each node, the stage at which its value can be used
    latency: int  # the last stage; a block's arguments are at 0 and its results here
    static: frozenset[int] = frozenset()  # nodes that are constant throughout a run
    in_ram: frozenset[int] = frozenset()  # the delays that are held in block RAM
    in_ultra_ram: frozenset[int] = frozenset()  # delays and `read`s that use UltraRAM in its place
    blocks: Mapping[int, "Pipeline"] = field(default_factory=dict)  # by call; equal ones are shared
    input_stages: tuple[int, ...] = ()  # ascending; a kernel has at least one, a block none
    flush: Affine = field(default_factory=Affine)  # dead ticks that must follow the last live one
    settle_clocks: int = 0  # for static values to follow the scalars, before the first tick
    ram_shift_registers: tuple[RamShiftRegister, ...] = ()  # other segments are flip-flops
    interval: int = 1  # the initiation interval: clocks from one tick to the next
    units: tuple[tuple[int, ...], ...] = ()  # the `mul`s or `call`s bound to each shared unit
    rom_pairs: tuple[SharedRomPair, ...] = ()
    last_stall_stage: int | None = None  # no `send` starts later; no call or delay spans it
    # The delays whose tokens outlast a run: one for each `kept` offset of the kernel, or none.
    kept: frozenset[int] = frozenset()

    @property
    def stall_boundaries(self) -> tuple[int, ...]:
        """The last stage of each stall domain. A bubble can begin after each."""
        return (
            self.input_stages
            if self.last_stall_stage is None
            else (*self.input_stages, self.last_stall_stage)
        )
