"""A scheduled graph: what the scheduler gives the emitter.

A tick is not a clock. Ticks enter at stage 0 and move one stage a clock, each with a valid bit. A
full output stops every stage up to the *release*, if there is one, and else all. An *intake* is a
stage at which inputs are read: while an enabled input there has no token, that stage and all before
it stop, and the later ones go on behind a bubble, so tokens in flight still drain. Ticks therefore
never come closer than one stage apart. Stages past the release never stop, so they need no enable.

A value that is `ready` at one stage and used by a node that `start`s later passes through one
tapped line of registers, or RAM, that moves with the stages. `static` values need none.

Between a node's `start` and `ready`:

* A primitive is computed at `start`, then passes `ready - start` registers. For `rom` and `read`
  the first of these is the RAM's own; with none, the table is logic.
* `call` takes all operands at `start`, and its `pick`s are ready `latency` stages later. No call,
  and no delay, is ready on the far side of an intake from its start.
* `input` starts at an intake, and it and its `pick`s are ready one stage later, in the register
  that holds the last token. `alive` and `final` are ready one stage after the last intake.
* `counter` is a register: `ready == start`, and it does not depend on this tick's operands.
* `delay` and `delay_by` count valid ticks. They take a token in at `start` and give one out at
  `ready`, which may be *earlier*: that is what pays for a loop's latency. With n the least
  distance, `start - ready <= n - 1` for one held in registers or distributed RAM, and
  `start - ready <= n - RAM_DELAY_STAGES` for one in block RAM, where `ready` may also be later than
  `start`. A `delay_by` has `ready == start`. If n can be 0, the token passes straight through.
* If the kernel writes a memory, all its `read`s and `write`s start at one stage, and read first.
* `send`, `status` and `write` start after the last intake. Their enables include `alive`.

With an `interval`, the last intake lets a tick pass only on every such clock, so that after it:

* The nodes of a `unit` share one operator. They start at different stages modulo the interval, and
  their operands pass a multiplexer and a register first.
* One register of a line serves `interval` stages, since it loads only as a tick goes by.
* Each tick that a delay may give back is worth `interval` stages.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from dfc.ir import Affine, Graph

# One to write, one to read, and one for a register after the RAM.
RAM_DELAY_STAGES = 3


class Stretch(NamedTuple):
    """The part of a node's line between two taps."""

    node: int
    first: int
    last: int
    length: int  # registers
    turn: int | None  # the stage, modulo the interval, as whose tick leaves they load; or always


class Bank(NamedTuple):
    """Stretches of one length and one enable, side by side in a RAM."""

    stretches: tuple[Stretch, ...]
    in_block_ram: bool


class Twins(NamedTuple):
    """Two calls of one block, with one enable, that each read a port of the same tables."""

    first: int
    second: int
    tables: frozenset[int]  # the block's `rom`s


@dataclass(frozen=True, eq=False)
class Pipeline:
    graph: Graph  # causal, at Bits level, with every autoloop's length settled
    start: tuple[int, ...]  # for each node, the stage at which it takes its operands
    ready: tuple[int, ...]  # for each node, the stage at which its value can be used
    latency: int  # the last stage; a block's arguments are at 0 and its results here
    static: frozenset[int] = frozenset()  # nodes that are constant throughout a run
    in_ram: frozenset[int] = frozenset()  # the delays that are held in block RAM
    blocks: Mapping[int, "Pipeline"] = field(default_factory=dict)  # by call; equal ones are shared
    intakes: tuple[int, ...] = ()  # ascending; a kernel has at least one, a block none
    flush: Affine = field(default_factory=Affine)  # dead ticks that must follow the last live one
    settle: int = 0  # clocks for static values to follow the scalars, before the first tick
    banks: tuple[Bank, ...] = ()  # all other stretches are registers
    interval: int = 1  # clocks from one tick to the next
    units: tuple[tuple[int, ...], ...] = ()  # the `mul`s, or `call`s, of each shared operator
    twins: tuple[Twins, ...] = ()
    release: int | None = None  # no `send` starts later, and no call or delay spans it

    @property
    def cuts(self) -> tuple[int, ...]:
        """The stages after which a bubble can begin."""
        return self.intakes if self.release is None else (*self.intakes, self.release)
