"""The automaton in the stream language.

Its work comes in bursts, of one memory access a tick. A step is a *sweep*, which counts up `pipes`
timers a tick and queues those that reach 0, and then for each of these a burst of *offers* along
its edges. No burst meets a timer twice, and each is followed by a gap in which its writes land,
so two offers to one point never cross.
"""

from dataclasses import dataclass
from operator import or_
from typing import NamedTuple

from dfc.automaton.rules import REST
from dfc.ir.formats import Fix, dfeBool, dfeInt, dfeUInt
from dfc.lang.stream.functions import concat, maximum, mux, select
from dfc.lang.stream.kernel import kernel
from dfc.lang.stream.offsets import Offset
from dfc.lang.stream.scope import Scope
from dfc.lang.stream.state import Ram
from dfc.lang.stream.streams import Stream
from dfc.lang.stream.vectors import Vector, tree

EXCITE, STEP, REPORT = range(3)  # commands; the last is a step that also gives out the timers
ASKING, EXCITING, SWEEPING, OFFERING = range(4)  # bursts
TIMER, TWO_BITS = dfeInt(16), dfeUInt(2)
SLOWEST_LOOP = 63


def holding(largest: int) -> Fix:
    """The narrowest unsigned format that holds `largest`."""
    return dfeUInt(max(largest.bit_length(), 1))


@dataclass(frozen=True)
class AutomatonCapacity:
    """What a kernel has room for. Point p is in memory bank p % pipes, at row p // pipes."""

    pipes: int
    rows: int
    edges: int
    degree: int
    delay: int

    @property
    def points(self) -> int:
        return self.rows * self.pipes

    @property
    def point(self) -> Fix:
        return holding(self.points - 1)

    @property
    def row(self) -> Fix:
        return holding(self.rows - 1)

    @property
    def index(self) -> Fix:
        """The format that holds the number of any row, point or edge."""
        return holding(max(self.edges, self.points) - 1)


class _Burst(NamedTuple):
    """The state of the sequencer: the kind of burst under way, and its memory address."""

    kind: Stream
    busy: Stream  # until its gap
    address: Stream


class _FiringQueue:
    """A FIFO of the rows in which timers reached 0, each with a bit a pipe, read point by point."""

    def __init__(self, k: Scope, size: AutomatonCapacity) -> None:
        self._k, self._size = k, size
        self._place, self.mask = holding(size.rows), dfeUInt(size.pipes)
        depth = 1 << self._place.width
        self._rows: Ram = k.ram("queued_rows", size.row, depth)
        self._masks: Ram = k.ram("queued_pipes", self.mask, depth)
        self._head, self._tail = k.feedback(self._place), k.feedback(self._place)
        self._served = k.feedback(self.mask)

        self.waiting = self._head != self._tail
        self._pending = self._masks[self._head] & ~self._served
        self._lowest = self._pending & ~(self._pending - 1).cast(self.mask)
        pipe = [
            tree(or_, [self._lowest[n] for n in range(size.pipes) if n >> bit & 1])
            for bit in range(size.pipes.bit_length() - 1)
        ]
        bits = concat(*pipe, self._rows[self._head])
        self.point = bits[: size.point.width].cast(size.point)

    def push(self, row: Stream, mask: Stream, enable: Stream) -> None:
        self._tail.connect(self._k.counter(enable=enable, format=self._place))
        self._rows.write(self._tail, row, enable=enable)
        self._masks.write(self._tail, mask, enable=enable)

    def pop(self, enable: Stream, seen: Offset) -> None:
        """Drops the point that was first `seen` ticks ago."""
        last = (self._pending == self._lowest).offset(-seen)
        served = select(last, 0, (self._served | self._lowest).offset(-seen))
        self._head.connect(self._k.counter(enable=enable & last, format=self._place))
        self._served.connect(_held(self._k, served, enable).offset(-1))


@kernel
def automaton(k: Scope, size: AutomatonCapacity) -> None:
    """The kernel, which takes commands, and gives the points that fire and the timers."""
    # From one read of a timer to the next. The minimum leaves room for a block RAM.
    settle = k.autoloop("settle", minimum=3, maximum=SLOWEST_LOOP)
    fetch = k.autoloop("fetch", maximum=SLOWEST_LOOP)  # from one burst's start to knowing the next
    queue = _FiringQueue(k, size)
    burst, reporting = _sequence(k, size, queue, settle, fetch)
    sweeping = burst.busy & (burst.kind == SWEEPING)
    row, timers = _update(k, size, burst, sweeping, settle)

    zeros = concat(*(timers == 0)).cast(queue.mask)
    fires = sweeping & (zeros != 0)
    queue.push(row.offset(-fetch), zeros.offset(-fetch), fires.offset(-fetch))
    step = k.counter(enable=sweeping & (row == size.rows - 1))
    k.output("fired", [step, row, zeros], enable=fires)
    k.output("timers", timers, enable=sweeping & reporting)


def _sequence(
    k: Scope, size: AutomatonCapacity, queue: _FiringQueue, settle: Offset, fetch: Offset
) -> tuple[_Burst, Stream]:
    """Chooses each burst while the one before it runs. Also says whether to report the timers."""
    longest = max(size.rows, 2 * size.degree) + 4 * SLOWEST_LOOP
    clock = dfeInt(longest.bit_length() + 1)
    starts, kind = k.feedback(dfeBool()), k.feedback(TWO_BITS)
    command, point = k.input("commands", [TWO_BITS, size.point], enable=starts & (kind == ASKING))
    first = k.host_rom("first_edges", size.index, size.points)[queue.point]
    degree = k.host_rom("degrees", holding(size.degree), size.points)[queue.point]

    commanded = select(command == EXCITE, k.constant(EXCITING, TWO_BITS), SWEEPING)
    unbidden = select(queue.waiting, k.constant(OFFERING, TWO_BITS), ASKING)
    chosen = select(kind == ASKING, commanded, unbidden)
    coming = chosen.offset(-fetch)
    base = mux(chosen, [0, point.cast(size.index), 0, first]).offset(-fetch)
    length = mux(chosen, [0, 1, size.rows, degree.cast(clock)]).offset(-fetch)
    # After a sweep, its last points must get into the queue before the queue is looked at.
    gap = select(coming == SWEEPING, (settle + 2 * fetch).stream(clock), (settle - 1).stream(clock))
    ticks = maximum(length + gap, (fetch + 1).stream(clock))

    kind.connect(_held(k, coming, starts))
    queue.pop(starts & (coming == OFFERING), fetch)
    # Bursts are timed against a free counter, so that no arithmetic is in a loop of one tick.
    now = k.counter(format=dfeUInt(max(clock.width, size.index.width)))
    time, place = now.cast(clock), now.cast(size.index)
    starts.connect(time == _held(k, time + ticks, starts).offset(-fetch))  # on the first tick too
    busy = _held(k, time + length, starts) - time > 0
    address = _held(k, base - place, starts) + place
    return _Burst(kind, busy, address), command == REPORT


def _update(
    k: Scope, size: AutomatonCapacity, burst: _Burst, sweeping: Stream, settle: Offset
) -> tuple[Stream, Vector]:
    """Reads and writes the timers. Gives the row, and what a sweep makes of its timers."""
    span = k.scalar("span", TIMER)
    neighbour = k.host_rom("neighbours", size.point, size.edges)[burst.address]
    delay = k.host_rom("delays", holding(size.delay), size.edges)[burst.address]
    exciting = burst.kind == EXCITING
    point = select(exciting, burst.address.cast(size.point), neighbour)
    # An excitation is written as -1, which the step's sweep then counts up to 0.
    offer = select(exciting, -1, -delay.cast(TIMER))
    own_row = (point >> size.pipes.bit_length() - 1).cast(size.row)
    row = select(sweeping, burst.address.cast(size.row), own_row)

    counted = []
    for pipe in range(size.pipes):
        bank = k.ram(f"timers_{pipe}", TIMER, size.rows, host=True)
        timer = bank[row]
        later = select(timer == REST, timer, timer + 1)
        takes = exciting | (timer > span) | (timer < offer)
        mine = burst.busy & (point & size.pipes - 1 == pipe)
        value = select(sweeping, later, offer)
        bank.write(row, value, enable=sweeping | (mine & takes), delay=settle - 1)
        counted.append(later)
    return row, Vector(counted)


def _held(k: Scope, value: Stream, when: Stream) -> Stream:
    """A sample and hold: `value` as it was when `when` was last true, which may be on this tick."""
    before = k.feedback(value.format)
    held = select(when, value, before)
    before.connect(held.offset(-1))
    return held
