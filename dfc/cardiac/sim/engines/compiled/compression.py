"""The `Compressor` as machine code, which the step loop calls on each chunk after each step.

Vectors test the tolerance while the chunk is still in the cache, and list the few cells that fail
it. Those then keep their points one by one.
"""

from functools import cache
from typing import Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from dfc.cardiac.jobs.compressor import LOOSEST, LOOSEST_RISING, TANGENT_SHARE, TIGHTEST, Compressor
from dfc.ir import REAL, Float, Format
from dfc.ir.values import as_fix
from dfc.sim.jit.code import BIT, POINTER, WORD, Function, Module, Type, Value
from dfc.sim.jit.machine import Compiled, Stored, compile_module, stored_dtype

LANES = (64, 8, 1)  # each takes the cells that the one before left
BATCH = 512  # cells
LONGEST_GAP = 16  # cells, within a span
LISTED = 4  # cells of a vector are listed without a branch
FLOAT, COUNT = Type("float"), Type("i32")

T = TypeVar("T", int, Value)


class CompressionArguments(NamedTuple, Generic[T]):
    """The arguments of the compiled compressor: numbers, and the addresses of arrays."""

    even_voltage: T  # as an even step leaves it
    odd_voltage: T
    first_step: T  # the job's step 0, counted from the compressor's start
    # Of each span: its first cell, the one past its last, and its first entry in the predictor.
    span_starts: T
    span_ends: T
    span_entries: T
    entry_columns: T
    span_count: T
    columns: T
    half_capacity: T
    longest: T
    scale: T  # the bits of a float32
    # The compressor's arrays.
    points: T
    previous: T
    predicted: T
    slope: T
    tolerance: T
    latest: T
    counts: T


class CompressedSpans:
    """Where a compressor's cells are in the voltages, as spans that bridge the short gaps.

    So vectors stay full on a packed grid. The predictor has an entry for each place in a span.
    """

    def __init__(self, places: NDArray[np.int64]) -> None:
        steps = np.diff(places, prepend=places[0] - LONGEST_GAP - 2)
        is_first = steps > LONGEST_GAP + 1
        self.entries = np.cumsum(np.where(is_first, 1, steps)) - 1  # of each cell
        ends = places[np.roll(is_first, -1)] + 1
        self.bounds = np.array([places[is_first], ends, self.entries[is_first]])
        self.columns = np.zeros(self.entries[-1] + 1, np.int32)  # of each entry
        self.columns[self.entries] = np.arange(len(places))


def arguments(
    compressor: Compressor, spans: CompressedSpans, voltages: list[Stored], step: int
) -> NDArray[np.int64]:
    """The arguments for a job at that step. They point into `spans`."""
    own: tuple[Stored, ...] = (
        compressor.points,
        compressor.previous,
        compressor.predicted,
        compressor.slope,
    )
    own += (compressor.tolerance, compressor.latest, compressor.counts)
    words = [
        *(array.ctypes.data for array in voltages),
        compressor.steps - step,
        *(array.ctypes.data for array in (*spans.bounds, spans.columns)),
        spans.bounds.shape[1],
        len(compressor.cells),
        len(compressor.points) // 2,
        compressor.longest,
        int(compressor.scale.view(np.uint32)),
        *(array.ctypes.data for array in own),
    ]
    return np.array(CompressionArguments(*words), np.int64)


@cache
def compression(format: Format, element: str) -> Compiled:
    """Compiles the compressor for a voltage that is stored in that element.

    The function takes `CompressionArguments`, a step, and the two ends of a range of cells.
    """
    module = Module()
    code = Function(module, [POINTER, WORD, WORD, WORD], name="main")
    words, step, low, high = code.parameters
    given = CompressionArguments(
        *(words.at(index).load() for index in range(len(CompressionArguments._fields)))
    )
    voltages = (step & 1).equals(0).choose(given.even_voltage, given.odd_voltage).pointer()
    starts, ends = given.span_starts.pointer(), given.span_ends.pointer()
    first, stop = ends.count_below(given.span_count, low + 1), given.span_count
    span = code.variable(first)
    with code.repeat() as go_on_if:
        index = span.load()
        go_on_if(index < stop)
        start = starts.at(index).load()
        go_on_if(start < high)
        shift = given.span_entries.pointer().at(index).load() - start
        end = ends.at(index).load().at_most(high)
        with code.count(start.at_least(low), end, BATCH) as cell:
            stored = voltages.at(cell, stored_dtype(element).itemsize)
            batch = _CellBatch(given, cell + shift)
            batch.test(stored, (end - cell).at_most(BATCH), format, element)
            batch.keep(given.first_step + step)
        span.store(index + 1)
    code.finish()
    return compile_module(str(module))


def _at(array: Value, entry: Value) -> Value:
    return array.pointer().at(entry, 4)


class _CellBatch:
    """Writes the code for consecutive cells, whose first has that entry in the predictor."""

    def __init__(self, given: CompressionArguments[Value], entry: Value) -> None:
        code = entry.code
        self._code, self._given, self._entry = code, given, entry
        self._before = code.reserve(4 * BATCH)
        self._far, self._count = code.reserve(4 * (BATCH + LISTED)), code.variable(entry.like(0))

    def test(self, voltages: Value, size: Value, format: Format, element: str) -> None:
        """Writes the test of each cell's tolerance, which lists the cells that fail it."""
        code, done = self._code, self._code.variable(size.like(0))
        for lanes in LANES:
            with code.repeat() as go_on_if:
                first = done.load()
                go_on_if(first + lanes <= size)
                stored = voltages.at(first, stored_dtype(element).itemsize).load(
                    Type(element, lanes)
                )
                self._list(first, self._leaves_tangent(first, decoded_float32(stored, format)))
                done.store(first + lanes)

    def keep(self, step: Value) -> None:
        """Writes the loop in which each listed cell keeps a point."""
        with self._code.count(step.like(0), self._count.load()) as index:
            cell = self._far.at(index, 4).load(COUNT).resize(64)
            _keep(self._given, step, self._entry + cell, self._before.at(cell, 4).load(FLOAT))

    def _leaves_tangent(self, first: Value, now: Value) -> Value:
        given, entry, type = self._given, self._entry + first, now.type
        self._before.at(first, 4).store(_at(given.previous, entry).load(type))
        _at(given.previous, entry).store(now)
        predicted = _at(given.predicted, entry).load(type) + _at(given.slope, entry).load(type)
        _at(given.predicted, entry).store(predicted)
        return (now - predicted).intrinsic("fabs") > _at(given.tolerance, entry).load(type)

    def _list(self, first: Value, far: Value) -> None:
        """Writes a few entries whether or not they are needed, to spare a mispredicted branch."""
        code, lanes, count = self._code, far.type.lanes, self._count.load()
        bits = code.emit(Type(f"i{lanes}"), f"bitcast {far} to i{lanes}").resize(64)
        left, index = code.variable(bits), code.variable(count)

        def write(entries: int) -> None:
            for _ in range(entries):
                rest, at = left.load(), index.load()
                lane = rest.intrinsic("cttz", code.constant(BIT, 0))
                self._far.at(at, 4).store((first + lane).resize(32))
                left.store(rest & (rest - 1))
                index.store(at + 1)

        write(min(lanes, LISTED))
        with code.repeat() as go_on_if:
            go_on_if(left.load().differs(0))
            write(LISTED)
        self._count.store(count + bits.intrinsic("ctpop"))


def _keep(given: CompressionArguments[Value], step: Value, entry: Value, before: Value) -> None:
    code, half = step.code, given.half_capacity
    column = _at(given.entry_columns, entry).load(COUNT).resize(64)
    count = _at(given.counts, column).load(COUNT).resize(64)
    now = _at(given.previous, entry).load(FLOAT)
    row = code.variable(count)
    with code.when(count >= half + half):
        row.store(half + count % half)
    point = (step + 1) << 32 | before.convert("bitcast", "i32").resize(64)
    given.points.pointer().at(row.load() * given.columns + column).store(point)
    since = (step - _at(given.latest, entry).load(COUNT).resize(64)).at_most(given.longest)
    scale = given.scale.resize(32).convert("bitcast", "float")
    covered = (
        (now - before).intrinsic("fabs") * since.convert("sitofp", "float") * float(TANGENT_SHARE)
    )
    share = (now > before).choose(now.like(float(LOOSEST_RISING)), float(LOOSEST))
    loosest = _larger(now.intrinsic("fabs"), scale) * share
    tolerance = _larger(covered, scale * float(TIGHTEST))
    _at(given.tolerance, entry).store((tolerance < loosest).choose(tolerance, loosest))
    _at(given.predicted, entry).store(now)
    _at(given.slope, entry).store(now - before)
    _at(given.latest, entry).store(step.resize(32))
    _at(given.counts, column).store((count + 1).resize(32))


def _larger(value: Value, least: Value) -> Value:
    return (value > least).choose(value, least)


def decoded_float32(stored: Value, format: Format) -> Value:
    """Decodes stored values as `decode` does, and rounds them to float32."""
    if format == REAL:
        return stored.convert("fptrunc", "float")
    if isinstance(format, Float):
        return _decode_float(stored, format).convert("fptrunc", "float")
    fix = as_fix(format)
    scale = 2.0**-fix.fraction
    if stored.type.bits <= 32:  # float64 holds it exactly, so one rounding gives the same
        unsigned = not fix.signed and fix.width == stored.type.bits
        return stored.convert("uitofp" if unsigned else "sitofp", "float") * scale
    size = stored.replaced(stored < 0, stored.like(0) - stored) if fix.signed else stored
    real = _unsigned_to_double(size) * scale
    return (real.replaced(stored < 0, -real) if fix.signed else real).convert("fptrunc", "float")


def _unsigned_to_double(number: Value) -> Value:
    """Converts with rounding to nearest. LLVM would call a library for more than 64 bits."""
    if number.type.bits == 64:
        return number.convert("uitofp", "double")
    zeros = number.intrinsic("ctlz", number.code.constant(BIT, 0)).at_most(number.type.bits - 1)
    aligned = number << zeros
    sticky = (aligned << 64).differs(0).resize(64)
    top = aligned.unsigned_shift(number.type.bits - 64).resize(64) | sticky
    return top.convert("uitofp", "double") * _power_of_two(
        top.like(number.type.bits - 64) - zeros.resize(64)
    )


def _decode_float(stored: Value, format: Float) -> Value:
    hidden, top = 1 << (format.mantissa - 1), 2 * format.bias + 1
    fraction = (stored & (hidden - 1)).resize(64)
    upper = stored.unsigned_shift(format.mantissa - 1).resize(64)
    biased = upper & top
    size = (fraction | hidden).convert("uitofp", "double")
    size *= _power_of_two(biased - (format.bias + format.mantissa - 1))
    special = fraction.equals(0).choose(size.like(np.inf), np.nan)
    size = size.replaced(biased.equals(0), 0).replaced(biased.equals(top), special)
    return size.replaced((upper & (top + 1)).differs(0), -size)


def _power_of_two(exponent: Value) -> Value:
    """2 ** exponent, clamped where float32 has long since reached zero or infinity."""
    return ((exponent.at_least(-900).at_most(900) + 1023) << 52).convert("bitcast", "double")
