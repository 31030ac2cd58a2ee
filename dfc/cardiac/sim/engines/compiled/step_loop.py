"""The compiled loop over steps, stimulus rows and samples. One copy serves every program.

The work is a queue of tasks, cut as `tiling.py` says. Each pass has two rounds of them, its blocks
and then its wedges, and a round starts when the one before it is done. Any thread takes the next
task once it can start, so one that has no core holds up the others only from the middle of a task.
"""

from collections.abc import Sequence
from functools import cache
from typing import Generic, NamedTuple, TypeVar

from dfc.sim.jit.code import BIT, POINTER, WORD, Function, Module, Type, Value
from dfc.sim.jit.machine import Compiled, compile_module

SPINS = 5000  # looks at the counters, some microseconds in all, before a waiting thread sleeps
NAP_MICROSECONDS = 50
COUNTER_WORDS = 32  # two counters, far enough apart not to share a cache line

T = TypeVar("T", int, Value)


class Plan(NamedTuple, Generic[T]):
    """The driver's instructions: numbers, and the addresses of arrays of int64."""

    program: T
    even_ports: T  # the program's table of addresses on even steps
    odd_ports: T
    counters: T  # of tasks taken and tasks done, both zero at first
    passes: T
    pass_starts: T  # and then the step at which the last one ends
    blocks: T
    edges: T
    reach: T
    chunk: T
    # The stimulus. Cells of one kind lie in the same regions.
    pass_rows: T  # the row that begins with each pass, or -1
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


def _pace(code: Function, plan: Plan[Value], row: Value, begin: Value, end: Value) -> None:
    with code.when(row >= 0), code.count(begin, end) as cell:
        level = row * plan.kind_count + _entry(plan.kinds, cell)
        _copy(plan.stimulus, cell, plan.levels, level, plan.stimulus_size)


def _sample(
    code: Function, plan: Plan[Value], step: Value, cells: Sequence[Value], taps: Sequence[Value]
) -> None:
    row = (step - plan.sample_start) / plan.sample_stride * plan.probe_count
    first, end = (plan.probe_cells.pointer().count_below(plan.probe_count, cell) for cell in cells)
    with code.count(taps[0], taps[1]) as index:
        tap = plan.taps.pointer().at(index * 4)
        source, target, size = tap.at(step & 1).load(), tap.at(2).load(), tap.at(3).load()
        with code.count(first, end) as probe:
            place = row + _entry(plan.probe_places, probe)
            _copy(target, place, source, _entry(plan.probe_cells, probe), size)


def _step(
    code: Function, plan: Plan[Value], step: Value, cells: Sequence[Value], flags: Value
) -> None:
    since = step - plan.sample_start
    sampled = (since >= 0) & (step < plan.sample_stop) & (since % plan.sample_stride).equals(0)
    with code.when(sampled):
        _sample(code, plan, step, cells, [step.like(0), plan.state_taps])
    ports = (step & 1).equals(0).choose(plan.even_ports, plan.odd_ports).pointer()
    program = plan.program.pointer().name
    code.lines.append(f"call void {program}({ports}, {step}, {cells[0]}, {cells[1]}, {flags})")
    with code.when(plan.compression.differs(0)):
        compress, given = plan.compression.pointer().name, plan.compression_arguments.pointer()
        code.lines.append(f"call void {compress}({given}, {step}, {cells[0]}, {cells[1]})")
    with code.when(sampled & (plan.state_taps < plan.tap_count)):
        _sample(code, plan, step, cells, [plan.state_taps, plan.tap_count])


def _look(counter: Value) -> Value:
    return counter.code.emit(WORD, f"load atomic i64, {counter} acquire, align 8")


def _take(counter: Value, task: Value) -> Value:
    """Whether this thread, and no other, moved the counter on from that task."""
    swap = f"cmpxchg {counter}, {task}, {task + 1} acq_rel acquire"
    outcome = counter.code.emit(Type("{i64, i1}"), swap)
    return counter.code.emit(BIT, f"extractvalue {outcome}, 1")


def _idle(code: Function, looks: Value) -> None:
    looks.store(looks.load() + 1)
    with code.when(looks.load() > SPINS):
        code.external(Type("i32"), "usleep", [code.constant(Type("i32"), NAP_MICROSECONDS)])


def _task(code: Function, plan: Plan[Value], round: Value, block: Value, flags: Value) -> None:
    """A block, or in an odd round the wedge at its start."""
    wedge, number = (round & 1).equals(1), round >> 1
    first, stop = _entry(plan.pass_starts, number), _entry(plan.pass_starts, number + 1)
    begin, next_block = _entry(plan.edges, block), _entry(plan.edges, block + 1)
    end = wedge.choose(begin, next_block)
    # How far each end moves on a step. The grid's own ends stay.
    begin_moves = wedge.choose(end.like(0) - plan.reach, plan.reach).replaced(block.equals(0), 0)
    inward = (end.like(0) - plan.reach).replaced((block + 1).equals(plan.blocks), 0)
    end_moves = wedge.choose(end.like(0) - begin_moves, inward)
    furthest = end + (stop - first - 1) * (end_moves + plan.reach)
    _pace(code, plan, _entry(plan.pass_rows, number), begin, end)
    with code.count(begin, furthest, plan.chunk) as front, code.count(first, stop) as step:
        since = step - first
        chunk = front - since * plan.reach
        low = chunk.at_least(begin + since * begin_moves)
        high = (chunk + plan.chunk).at_most(end + since * end_moves)
        with code.when(low < high):
            _step(code, plan, step, [low, high], flags)


@cache
def driver() -> Compiled:
    """The function that each thread runs. It takes a `Plan` and that thread's own flags."""
    module = Module()
    code = Function(module, [POINTER, POINTER], name="main")
    words, flags = code.parameters
    plan = Plan(*(words.at(index).load() for index in range(len(Plan._fields))))
    taken = plan.counters.pointer()
    done = taken.at(COUNTER_WORDS // 2)
    looks = code.variable(code.constant(WORD, 0))
    with code.repeat() as go_on_if:
        task = _look(taken)
        round = task / plan.blocks
        go_on_if(round < plan.passes * 2)
        ready = _look(done) >= round * plan.blocks
        with code.when(~ready):
            _idle(code, looks)
        with code.when(ready), code.when(_take(taken, task)):
            _task(code, plan, round, task % plan.blocks, flags)
            code.emit(WORD, f"atomicrmw add {done}, i64 1 acq_rel")
            looks.store(task.like(0))
    code.finish()
    return compile_module(str(module))
