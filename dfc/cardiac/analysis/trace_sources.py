"""Where the beats of a run are read from: its compressed traces, or else its samples."""

import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np

from dfc.cardiac.analysis import action_potential
from dfc.cardiac.analysis.beat_detection import Criteria
from dfc.cardiac.analysis.samples import SampledVariable, geometry
from dfc.cardiac.analysis.traces import Array, Indices, Traces
from dfc.cardiac.sim.results.compressed import CompressedTraces
from dfc.cardiac.sim.results.disk_arrays import columns
from dfc.cardiac.sim.results.result import Result
from dfc.cardiac.sim.time_points import times
from dfc.util.checks import decimal, finite
from dfc.util.errors import DfcError
from dfc.util.names import full_name

BLOCK_POINTS = 1 << 17  # worked on at once, which stay in the cache


class TraceSource(ABC):
    """The traces of a recording's cells, read a block at a time."""

    shape: tuple[int, ...]  # of a map
    name = "voltage"
    is_voltage = True
    rest: float | None = None  # the model's initial voltage

    @abstractmethod
    def blocks(self) -> Iterator[tuple[Indices, Traces]]:
        """Yields the numbers of some cells in a flattened map, with their traces."""

    def criteria(self, threshold: Any) -> Criteria:
        """Chooses what counts as a beat. A threshold that the user gives is the only test."""
        level = None if threshold is None else finite(threshold, "threshold")
        starts, lows, highs, baselines = self._ranges(1)
        low, high = float(lows.min()), float(highs.max())
        if not np.isfinite(high - low):
            raise DfcError(f"A measurement needs a {self.name} that is finite, within the tissue.")
        start = float(starts[len(starts) // 2]) if self.rest is None else self.rest
        sign = 1
        if self.is_voltage and action_potential.may_fire_downwards(start, low, high):
            sign -= 2 * action_potential.fires_downwards(traces for _, traces in self.blocks())
        rest = None if self.rest is None or not self.is_voltage else sign * self.rest
        if level is not None:
            return Criteria(sign, sign * level, False, rest)
        if not self.is_voltage:
            return Criteria(sign, (low + high) / 2, False)
        if sign < 0:
            _, lows, highs, baselines = self._ranges(sign)
        return Criteria(
            sign, action_potential.default_threshold(lows, highs, baselines), True, rest
        )

    def _ranges(self, sign: float) -> Array:
        """Each cell's first voltage, its lowest, its highest and its baseline."""
        blocks = (traces.signed(sign) for _, traces in self.blocks())
        with np.errstate(invalid="ignore"):
            found = [[x.v[x.edges[:-1]], x.lows, x.highs, x.baselines] for x in blocks]
        if not found:
            raise DfcError("None of the recorded cells is in the tissue. Move the probes.")
        return np.concatenate(found, axis=1)


class SampledSource(TraceSource):
    """Traces from a run's regular samples, or from plain arrays."""

    def __init__(
        self,
        sampled: SampledVariable,
        every_step: bool = False,
        is_voltage: bool = True,
        rest: float | None = None,
    ) -> None:
        self.sampled, self._every_step, self.rest = sampled, every_step, rest
        self.shape, self.name, self.is_voltage = sampled.shape, sampled.name, is_voltage

    def blocks(self) -> Iterator[tuple[Indices, Traces]]:
        sampled = self.sampled
        if not self.shape:
            yield np.zeros(1, np.int64), self._one_cell
            return
        inside, width = sampled.inside.ravel(), max(BLOCK_POINTS // len(sampled.t), 1)
        for cells, rows in columns(sampled.values):
            kept = np.flatnonzero(inside[cells])
            for some in (kept[start : start + width] for start in range(0, len(kept), width)):
                yield cells.start + some, Traces.of_rows(sampled.t, rows[some], self._every_step)

    @cached_property
    def _one_cell(self) -> Traces:
        return Traces.of_rows(self.sampled.t, self.sampled.values[None], self._every_step)


class CompressedSource(TraceSource):
    """Traces from the points that an engine chose among its steps, to keep each beat's shape."""

    def __init__(self, run: Result, kept: CompressedTraces, dt: float) -> None:
        self._kept, self._dt = kept, dt
        self.name, self.rest = str(run.voltage_name), kept.rest
        # The places in a map that are tissue, and their columns.
        if run.probes is None:
            self.shape, self._places = run.snapshot.shape, kept.cells
            self._columns = np.arange(len(kept.cells))
        else:
            self.shape = run.probes.shape
            self._places = np.flatnonzero(np.isin(run.probes, kept.cells))
            self._columns = np.searchsorted(kept.cells, run.probes[self._places])

    def lost(self) -> Indices:
        """The places that had more beats than there was room for."""
        return self._places[self._kept.whole_from[self._columns] > 0]

    def blocks(self, half: int | None = None) -> Iterator[tuple[Indices, Traces]]:
        """Yields cells and their traces.

        With `half` at 0 or -1, a cell that lost points gives only those before or after the gap.
        """
        kept, width = self._kept, max(BLOCK_POINTS // (len(self._kept.points) + 1), 1)
        for start in range(0, len(self._columns), width):
            some = self._columns[start : start + width]
            steps, voltage = kept.ordered(some)
            used = steps >= (kept.whole_from[some, None] if half == -1 else 0)
            if half == 0:
                used &= steps <= kept.whole_until[some, None]
            t, v = times(steps[used] + kept.first, self._dt), voltage[used].astype(np.float64)
            edges = np.append(0, np.cumsum(used.sum(axis=1)))
            yield (
                self._places[start : start + width],
                Traces(t, v, edges, compressed=True, exact=True),
            )


@dataclass(frozen=True)
class Recording:
    """What a measurement was given: a result or several, or times and a voltage."""

    t: Any
    voltage: Any

    @cached_property
    def runs(self) -> Sequence[Result]:
        """The results that it consists of. Plain arrays have none."""
        if isinstance(self.t, Result):
            return [self.t]
        if not isinstance(self.t, list | tuple) or not self.t or not isinstance(self.t[0], Result):
            return []
        first = self.t[0]
        for run in self.t:
            if not isinstance(run, Result) or not _same_cells(first, run):
                raise DfcError("Runs are measured together only if they recorded the same cells.")
        return self.t

    @cached_property
    def _is_voltage(self) -> bool:
        if not self.runs or self.voltage is None:
            return True
        run = self.runs[0]
        return full_name(self.voltage, run.traces, "recorded variable") == run.voltage_name

    def compressed(self) -> CompressedSource | None:
        """The compressed traces of the voltage, if there are any and they say more than samples."""
        if not self.runs or not self._is_voltage or self._every_step:
            return None
        # A resumed run may have a shorter step. All are counted in one that divides each.
        steps = [decimal(run.dt) for run in self.runs]
        dt = Fraction(
            math.gcd(*(x.numerator for x in steps)), math.lcm(*(x.denominator for x in steps))
        )
        parts = zip((run.compressed for run in self.runs), steps, strict=True)
        kept = CompressedTraces.joined([x and x.in_shorter_steps(step // dt) for x, step in parts])
        return CompressedSource(self.runs[0], kept, float(dt)) if kept else None

    @cached_property
    def _every_step(self) -> bool:
        """Whether there is a sample at every time step."""
        return bool(self.runs) and all(
            len(run.t) > 1 and np.diff(run.t).max() < 1.5 * run.dt for run in self.runs
        )

    def samples(self) -> SampledSource:
        """The samples of all the runs, joined."""
        if not self.runs:
            return SampledSource(SampledVariable.of(self.t, self.voltage))
        for before, run in itertools.pairwise(self.runs):
            if len(run.t) or run.compressed:
                _check_follows(before, run)
        sampled = _joined([SampledVariable.of(run, self.voltage) for run in self.runs])
        kept = self.runs[0].compressed
        return SampledSource(
            sampled, self._every_step, self._is_voltage, kept.rest if kept else None
        )


def _joined(parts: Sequence[SampledVariable]) -> SampledVariable:
    first, *rest = parts
    if not rest:
        return first
    t = np.concatenate([first.t, *(sampled.t[1:] for sampled in rest)])
    values = np.concatenate([first.values, *(sampled.values[1:] for sampled in rest)])
    return replace(first, t=t, values=values)


def _same_cells(one: Result, other: Result) -> bool:
    same_tissue = np.array_equal(geometry(one)[0], geometry(other)[0])
    return same_tissue and np.array_equal(np.asarray(one.probes), np.asarray(other.probes))


def _check_follows(before: Result, run: Result) -> None:
    start = times(run.compressed.first, run.dt) if run.compressed else run.t[0]
    if not np.isclose(start, before.snapshot.time, rtol=1e-12, atol=0):
        raise DfcError(
            f"One run ends at {before.snapshot.time:g} ms, and the next is recorded from "
            f"{start:g} ms. List runs that each resume the one before, with no record_from."
        )
