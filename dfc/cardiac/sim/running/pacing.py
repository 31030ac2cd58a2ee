"""Turns stimuli into the tables of levels that engines follow."""

import heapq
import itertools
import math
from collections.abc import Iterator, Sequence
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from dfc.cardiac.jobs.interface import Pacing
from dfc.cardiac.model.stimulus import Shock, Stimulus
from dfc.cardiac.sim.encoding import from_engine, remedy, to_engine
from dfc.cardiac.sim.time_points import in_steps
from dfc.cardiac.tissue.grid import Grid
from dfc.cardiac.tissue.regions import place
from dfc.ir import REAL, Fix, Format
from dfc.util.errors import DfcError, FormatError

MAX_ROWS = 256
NOTICEABLE_ROUNDING = 0.01
DITHER_STEPS = 64  # in which a level is raised by its last bit once, for some of them

Change = tuple[int, int, Fraction]  # from this step on, this column's level is higher by this


class Pacer:
    """Hands out one table after another, from step `first` on.

    Levels are summed exactly and rounded once, so they do not depend on where a run is cut.
    """

    def __init__(
        self, stimuli: Sequence[Stimulus], grid: Grid, dt: float, format: Format, first: int
    ) -> None:
        placed = [x.unit if isinstance(x, Shock) else place(x.region, grid) for x in stimuli]
        self._regions = tuple(x for x in dict.fromkeys(placed) if not isinstance(x, Shock))
        self._shocks = tuple(x for x in dict.fromkeys(placed) if isinstance(x, Shock))
        columns = {x: column for column, x in enumerate((*self._regions, *self._shocks))}
        self._grid = grid
        self._format = format
        self._step = first
        self._exact = [Fraction(0)] * len(columns)
        self._levels = np.zeros(len(columns))
        streams = []
        for stimulus, region in zip(stimuli, placed, strict=True):
            _check(stimulus, dt)
            streams += _changes(stimulus, columns[region], dt, format, first)
        self._changes = heapq.merge(*streams)
        self._next = next(self._changes, None)

    def take(self, most: int) -> tuple[Pacing, int]:
        """A table for the next steps, and how many they are: `most`, unless the rows run out.

        It covers the step after them too, which a sample at their end may need.
        """
        first = self._step
        rows, starts = [self._row()], []
        while self._next and self._next[0] <= first + most and len(rows) < MAX_ROWS:
            self._step = self._next[0]
            row = self._row()
            if not np.array_equal(row, rows[-1]):
                rows.append(row)
                starts.append(self._step - first)
        if len(rows) < MAX_ROWS:
            self._step = first + most
        steps = self._step - first
        own, currents = np.hsplit(np.array(rows), [len(self._regions)])
        levels = to_engine(np.ascontiguousarray(own), self._format, "The stimulus")
        ends = np.array([*starts, steps + 1], np.int64)
        pacing = Pacing(self._regions, ends, levels, self._shocks, currents)
        self._check_overlaps(pacing)
        return pacing, steps

    def _row(self) -> NDArray[np.float64]:
        """The levels on the current step."""
        while self._next and self._next[0] <= self._step:
            _, column, rise = self._next
            self._exact[column] += rise
            self._levels[column] = self._exact[column]
            self._next = next(self._changes, None)
        return self._levels.copy()

    def _check_overlaps(self, pacing: Pacing) -> None:
        """A cell in several regions gets the sum of their levels, which must fit as well."""
        if self._format == REAL:
            return
        levels = from_engine(pacing.levels, self._format)
        for row in np.unique(levels[np.count_nonzero(levels, axis=1) > 1], axis=0):
            total = sum(
                row[column] * self._regions[column].cells(self._grid)
                for column in np.flatnonzero(row)
            )
            to_engine([np.min(total), np.max(total)], self._format, "Stimuli that overlap")


def stimulus_at(
    pacing: Pacing, format: Format, grid: Grid, steps: range, cells: NDArray[np.int64] | None
) -> NDArray[np.float64]:
    """The stimulus that some cells, or all of them, get on some steps."""
    levels = from_engine(pacing.levels, format)
    rows, taken = np.unique(np.searchsorted(pacing.ends, steps, side="right"), return_inverse=True)
    total = np.zeros((len(rows), grid.cells if cells is None else len(cells)))
    for column, region in enumerate(pacing.regions):
        inside = region.cells(grid)
        total += np.outer(levels[rows, column], inside if cells is None else inside[cells])
    return total[taken]


def _check(stimulus: Stimulus, dt: float) -> None:
    if stimulus.period is not None and in_steps(stimulus.period, dt) < 1:
        raise DfcError(
            f"A stimulus's period ({stimulus.period:g} ms) is shorter than dt ({dt:g} ms). "
            "Use one long pulse, or a smaller dt."
        )


def _held_part(stimulus: Stimulus, dt: float, format: Format) -> Fraction:
    """The amplitude, or its multiple of the last bit below if it must be dithered."""
    level = stimulus.amplitude * min(stimulus.duration / dt, 1)
    held = from_engine(to_engine([level], format, "The stimulus"), format)[0]
    amplitude = Fraction(stimulus.amplitude)
    if isinstance(format, Fix) and abs(held - level) > NOTICEABLE_ROUNDING * abs(level):
        charge = abs(amplitude) * in_steps(stimulus.duration, dt)
        if stimulus.duration >= dt and NOTICEABLE_ROUNDING * charge >= format.ulp:
            return amplitude // format.ulp * format.ulp
    elif held or not level:
        return amplitude
    shown = f"{held:g}" if held else "zero"
    raise FormatError(f"The stimulus: {level:g} rounds to {shown} in {format}. {remedy(format)}")


def _changes(
    stimulus: Stimulus, column: int, dt: float, format: Format, first: int
) -> list[Iterator[Change]]:
    """The changes of level, in sorted streams, from the pulses that end after step `first`."""
    amplitude, length = _held_part(stimulus, dt, format), in_steps(stimulus.duration, dt)
    period = None if stimulus.period is None else in_steps(stimulus.period, dt)
    starts = [in_steps(start, dt) for start in stimulus.start]

    def train(start: Fraction) -> Iterator[Fraction]:
        if period is None:
            return iter([start])
        over = max(math.floor((first - start - length) / period), 0)
        pulses = itertools.count(over) if stimulus.count is None else range(over, stimulus.count)
        return (start + pulse * period for pulse in pulses)

    def edges(delay: Fraction, rise: Fraction, late: bool) -> Iterator[Change]:
        # An edge inside a step gives that step its share, and the next step the rest.
        for onset in heapq.merge(*map(train, starts)):
            step, part = divmod(onset + delay, 1)
            yield (step + 1, column, rise * part) if late else (step, column, rise * (1 - part))

    ends = ((Fraction(0), amplitude), (length, -amplitude))
    streams = [edges(delay, rise, late) for delay, rise in ends for late in (False, True)]
    if isinstance(format, Fix) and (lacking := Fraction(stimulus.amplitude) - amplitude):
        duty = lacking / format.ulp
        streams += (_dither(train(x), length, duty, column, format.ulp, first) for x in starts)
    return streams


def _dither(
    onsets: Iterator[Fraction],
    length: Fraction,
    duty: Fraction,
    column: int,
    ulp: Fraction,
    first: int,
) -> Iterator[Change]:
    """Adds the last bit on the share `duty` of the steps, so that a pulse keeps its charge."""
    for onset in onsets:
        begin = math.floor(onset)
        over = max(first - begin, 0) // DITHER_STEPS * DITHER_STEPS
        for done in range(over, math.ceil(length), DITHER_STEPS):
            if steps := round(duty * min(Fraction(done + DITHER_STEPS), length)) - round(
                duty * done
            ):
                yield begin + done, column, ulp
                yield begin + done + steps, column, -ulp
