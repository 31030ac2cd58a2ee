"""The compiled loop over steps, rows of the pacing and samples. One copy serves every program.

The work is a queue of tasks, cut into trapezoids as a `TemporalBlocking` says. Each time tile
has two rounds, its trapezoids and then its inverted trapezoids, with a barrier after each. Any
thread takes the next task once it can start, so a descheduled thread delays the others only if it
is in the middle of a task.
"""

from collections.abc import Sequence
from functools import cache
from typing import Generic, NamedTuple, TypeVar

from dfc.sim.jit.code import BIT, POINTER, WORD, Function, Module, Type, Value
from dfc.sim.jit.machine import Compiled, compile_module

SPINS = 5000  # polls of the counters, some microseconds in all, before a waiting thread sleeps
NAP_MICROSECONDS = 50
COUNTER_WORDS = 32  # two counters, far enough apart not to share a cache line

T = TypeVar("T", int, Value)


class LoopArguments(NamedTuple, Generic[T]):
    """The arguments of the loop: numbers, and the addresses of arrays of int64."""

    program: T
    even_addresses: T  # the program's table of addresses on even steps
    odd_addresses: T
    counters: T  # of tasks taken and tasks done, both zero at first
    tiles: T
    tile_starts: T  # and then the step at which the last one ends
    blocks: T
    edges: T
    halo: T
    chunk: T
    # The stimulus. Cells of one kind lie in the same regions.
    tile_rows: T  # the row that begins with each time tile, or -1
    kinds: T  # for each cell
    levels: T  # (rows, kinds), with entries like those of `stimulus`
    kind_count: T
    stimulus: T  # for each cell
    stimulus_size: T  # bytes an entry
    # The samples.
    sample_start: T
    sample_stop: T
    sample_stride: T
    taps: T  # rows of: source on even steps, on odd steps, destination, bytes an entry
    state_taps: T  # how many are read before the step; the rest are read after it
    tap_count: T
    probe_cells: T  # ascending
    probe_places: T  # where each of those goes in a sample
    probe_count: T
    # The function of `compression.py`, or 0, and its arguments.
    compression: T
    compression_arguments: T


def _entry(array: Value, index: Value) -> Value:
    return array.pointer().at(index).load()


def _copy(target: Value, to: Value, source: Value, at: Value, size: Value) -> None:
    """Copies one entry of `size` bytes between arrays."""
    code = size.code
    target, source = (target + to * size).pointer(), (source + at * size).pointer()
    for usual in (4, 8):
        with code.when(size.equals(usual)):
            target.store(source.load(Type(f"i{8 * usual}")))
    with code.when(size.differs(4) & size.differs(8)):
        code.external(POINTER, "memcpy", [target, source, size])


def _set_stimulus(
    code: Function, loop: LoopArguments[Value], row: Value, begin: Value, end: Value
) -> None:
    with code.when(row >= 0), code.count(begin, end) as cell:
        level = row * loop.kind_count + _entry(loop.kinds, cell)
        _copy(loop.stimulus, cell, loop.levels, level, loop.stimulus_size)


def _sample(
    code: Function,
    loop: LoopArguments[Value],
    step: Value,
    cells: Sequence[Value],
    taps: Sequence[Value],
) -> None:
    row = (step - loop.sample_start) / loop.sample_stride * loop.probe_count
    first, end = (loop.probe_cells.pointer().count_below(loop.probe_count, cell) for cell in cells)
    with code.count(taps[0], taps[1]) as index:
        tap = loop.taps.pointer().at(index * 4)
        source, target, size = tap.at(step & 1).load(), tap.at(2).load(), tap.at(3).load()
        with code.count(first, end) as probe:
            place = row + _entry(loop.probe_places, probe)
            _copy(target, place, source, _entry(loop.probe_cells, probe), size)


def _step(
    code: Function, loop: LoopArguments[Value], step: Value, cells: Sequence[Value], flags: Value
) -> None:
    since = step - loop.sample_start
    sampled = (since >= 0) & (step < loop.sample_stop) & (since % loop.sample_stride).equals(0)
    with code.when(sampled):
        _sample(code, loop, step, cells, [step.like(0), loop.state_taps])
    table = (step & 1).equals(0).choose(loop.even_addresses, loop.odd_addresses).pointer()
    program = loop.program.pointer().name
    code.lines.append(f"call void {program}({table}, {step}, {cells[0]}, {cells[1]}, {flags})")
    with code.when(loop.compression.differs(0)):
        compress, given = loop.compression.pointer().name, loop.compression_arguments.pointer()
        code.lines.append(f"call void {compress}({given}, {step}, {cells[0]}, {cells[1]})")
    with code.when(sampled & (loop.state_taps < loop.tap_count)):
        _sample(code, loop, step, cells, [loop.state_taps, loop.tap_count])


def _load_acquire(counter: Value) -> Value:
    return counter.code.emit(WORD, f"load atomic i64, {counter} acquire, align 8")


def _take(counter: Value, task: Value) -> Value:
    """Claims a task by compare-and-swap, and gives whether this thread got it."""
    swap = f"cmpxchg {counter}, {task}, {task + 1} acq_rel acquire"
    outcome = counter.code.emit(Type("{i64, i1}"), swap)
    return counter.code.emit(BIT, f"extractvalue {outcome}, 1")


def _idle(code: Function, polls: Value) -> None:
    """Spins for a while, and then sleeps between polls."""
    polls.store(polls.load() + 1)
    with code.when(polls.load() > SPINS):
        code.external(Type("i32"), "usleep", [code.constant(Type("i32"), NAP_MICROSECONDS)])


def _task(
    code: Function, loop: LoopArguments[Value], round: Value, block: Value, flags: Value
) -> None:
    """Writes one task: a block's trapezoid, or in an odd round the inverted one at its start."""
    inverted, number = (round & 1).equals(1), round >> 1
    first, stop = _entry(loop.tile_starts, number), _entry(loop.tile_starts, number + 1)
    begin, next_block = _entry(loop.edges, block), _entry(loop.edges, block + 1)
    end = inverted.choose(begin, next_block)
    # How far each end moves on a step. The grid's own ends stay.
    begin_moves = inverted.choose(end.like(0) - loop.halo, loop.halo).replaced(block.equals(0), 0)
    inward = (end.like(0) - loop.halo).replaced((block + 1).equals(loop.blocks), 0)
    end_moves = inverted.choose(end.like(0) - begin_moves, inward)
    furthest = end + (stop - first - 1) * (end_moves + loop.halo)
    _set_stimulus(code, loop, _entry(loop.tile_rows, number), begin, end)
    with code.count(begin, furthest, loop.chunk) as front, code.count(first, stop) as step:
        since = step - first
        chunk = front - since * loop.halo
        low = chunk.at_least(begin + since * begin_moves)
        high = (chunk + loop.chunk).at_most(end + since * end_moves)
        with code.when(low < high):
            _step(code, loop, step, [low, high], flags)


@cache
def step_loop() -> Compiled:
    """The function that each thread runs. It takes `LoopArguments` and that thread's own flags."""
    module = Module()
    code = Function(module, [POINTER, POINTER], name="main")
    words, flags = code.parameters
    loop = LoopArguments(*(words.at(index).load() for index in range(len(LoopArguments._fields))))
    taken = loop.counters.pointer()
    done = taken.at(COUNTER_WORDS // 2)
    polls = code.variable(code.constant(WORD, 0))
    with code.repeat() as go_on_if:
        task = _load_acquire(taken)
        round = task / loop.blocks
        go_on_if(round < loop.tiles * 2)
        ready = _load_acquire(done) >= round * loop.blocks
        with code.when(~ready):
            _idle(code, polls)
        with code.when(ready), code.when(_take(taken, task)):
            _task(code, loop, round, task % loop.blocks, flags)
            code.emit(WORD, f"atomicrmw add {done}, i64 1 acq_rel")
            polls.store(task.like(0))
    code.finish()
    return compile_module(str(module))
