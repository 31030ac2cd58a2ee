"""Reduces a run to the few cells, each with its own conditions, from which its step is chosen."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dfc.cardiac.bench.constants import SAMPLE_MS
from dfc.cardiac.bench.runner import Lane, RunOptions, stimuli_of
from dfc.cardiac.model.signature import Port
from dfc.cardiac.model.step import CELL_TYPE, DIFFUSION, TIMERS
from dfc.cardiac.model.stimulus import Stimulus
from dfc.cardiac.sim.results import disk_arrays
from dfc.cardiac.sim.results.result import Result
from dfc.cardiac.sim.running import options
from dfc.cardiac.sim.running.recording import Selection
from dfc.cardiac.sim.running.resuming import continued
from dfc.cardiac.sim.setup import Setup
from dfc.cardiac.sim.time_points import in_steps
from dfc.cardiac.timestep import constants
from dfc.cardiac.tissue.live_cells import LiveCells
from dfc.cardiac.tissue.regions import place
from dfc.ir import REAL, Format
from dfc.util.checks import not_negative, positive
from dfc.util.lazy_mapping import LazyMapping
from dfc.util.names import by_full_name

# The options with which a run departs from what the model does by itself.
OWN_OPTIONS = ("parameters", "initial", "inputs", "stimuli", "resume")

Column = NDArray[Any]  # a value for each cell, or one for all


@dataclass(frozen=True)
class RepresentativeCell:
    """The conditions of one cell, in a form that can be hashed."""

    parameters: tuple[tuple[str, float], ...]
    state: tuple[tuple[str, float], ...]
    stimuli: tuple[Stimulus, ...]

    @property
    def lane(self) -> Lane:
        return Lane("", self.stimuli, dict(self.state), dict(self.parameters))


@dataclass(frozen=True, eq=False)
class InputSeries:
    """An input that holds each value for `interval` ms from `start` on, and then the last."""

    values: NDArray[np.float64]
    start: float
    interval: float

    def on_steps(self, start: float, duration: float, dt: float) -> NDArray[np.float64]:
        """Its value in the middle of each step of a run."""
        middles = start - self.start + dt * (np.arange(round(duration / dt) + 1) + 0.5)
        return self.values[np.minimum(middles // self.interval, len(self.values) - 1).astype(int)]


@dataclass(frozen=True)
class CellGroup:
    """Cells that run side by side with no coupling: a trial that has no dt yet."""

    cells: tuple[RepresentativeCell, ...]
    start: float
    duration: float  # the run's own, or 0
    horizon: float  # how long the cells are followed, at least
    inputs: tuple[tuple[str, float | InputSeries], ...]
    record: tuple[str, ...]
    sample: float

    @property
    def length(self) -> float:
        return max(self.duration, self.horizon)

    def inputs_on_steps(self, duration: float, dt: float) -> dict[str, Any]:
        """The option `inputs` for a run of the group."""
        return {
            name: x.on_steps(self.start, duration, dt) if isinstance(x, InputSeries) else x
            for name, x in self.inputs
        }


def cell_groups(setup: Setup, runs: Iterable[RunOptions]) -> tuple[CellGroup, ...]:
    """The groups that stand for some runs. Runs that differ only in their cells share a group.

    Bad options raise the error that the run itself would.
    """
    shared: dict[CellGroup, dict[RepresentativeCell, None]] = {}
    for run in runs:
        group = _group_of(setup, continued(setup, run))
        shared.setdefault(replace(group, cells=()), {}).update(dict.fromkeys(group.cells))
    return tuple(replace(group, cells=tuple(cells)) for group, cells in shared.items())


def runs_at_range_ends(setup: Setup, named: Iterable[str]) -> Iterator[RunOptions]:
    """A design's runs with each named parameter at each end of its range, alone and together.

    Inputs are held at their ends only without a voltage, since a cell may not survive that current.
    """
    ranges = {x: ends for x in named if x != DIFFUSION and (ends := setup.ranges[x])}
    yield from ({"parameters": {name: end}} for name, ends in ranges.items() for end in ends)
    few = 2 ** len(ranges) <= constants.MOST_CORNERS
    corners = product(*ranges.values()) if few else zip(*ranges.values(), strict=True)
    for corner in corners if len(ranges) > 1 else ():
        yield {"parameters": dict(zip(ranges, corner, strict=True))}
    for name, ends in setup.inputs.items() if setup.voltage is None else ():
        yield from (
            {"inputs": {name: end}, "duration": constants.INPUT_HOLD_MS} for end in ends or ()
        )


def series_of(values: Any, start: float, duration: float, dt: float | None) -> InputSeries | None:
    """An input as a series, if it has a value for each step of `dt` or of any usual step."""
    if np.ndim(values) != 1 or not duration:
        return None
    for steps, interval in product(
        (len(values), len(values) - 1), (dt,) if dt else constants.STEPS
    ):
        if in_steps(duration, interval) == steps:
            return InputSeries(np.asarray(values, np.float64), start, interval)
    return None


def _group_of(setup: Setup, run: RunOptions) -> CellGroup:
    resume, formats = run.get("resume"), defaultdict[Port, Format](lambda: REAL)
    at_its_dt = replace(setup, dt=resume.dt) if isinstance(resume, Result) else setup
    held = options.resumed(at_its_dt, resume)
    start, duration = held.time if held else 0.0, not_negative(run.get("duration", 0), "duration")
    initial = by_full_name(run.get("initial"), [*setup.initial, *TIMERS], "state", "initial")
    initial = {name: values for name, values in initial.items() if name not in TIMERS}
    values = options.parameter_values(setup, formats, run.get("parameters"))
    state = options.first_state(setup, formats, initial, held, run.get("parameters"), lazy=True)
    live = LiveCells(setup.grid)

    def of_live_cells(column: Column) -> Column:
        same = column.size == 1 or column.strides == (0,)
        own = column[:1] if same else column[live.numbers]
        disk_arrays.release(column)
        return own

    parameters = {x: of_live_cells(values[x]) for x in setup.parameters if x != DIFFUSION}
    stimuli = options.run_stimuli(setup, stimuli_of(setup, run))
    starts = LazyMapping(setup.initial, lambda name: of_live_cells(state[name]))
    cells = _extreme_cells(live, parameters, starts, stimuli)

    inputs: dict[str, float | InputSeries] = {
        name: float(np.mean(ends or 0.0)) for name, ends in setup.inputs.items()
    }
    for name, x in options.copied(run.get("inputs"), setup.inputs, "input").items():
        # The run itself refuses a series of another length.
        inputs[name] = series_of(x, start, duration, run.get("dt")) or float(x.flat[:1].sum())

    if any(isinstance(x, InputSeries) for x in inputs.values()):
        horizon = 0.0
    elif setup.voltage is None and duration and any(map(run.get, OWN_OPTIONS)):
        horizon = constants.SHORTEST_HORIZON_MS
    else:
        horizon = constants.HORIZON_MS if held else _usual_horizon(stimuli)
    sample = run.get("sample")
    sample = SAMPLE_MS if isinstance(sample, str | None) else positive(sample, "sample")
    record = Selection.of(setup, run.get("record"), None).names
    sample = sample if sample in constants.STEPS else SAMPLE_MS
    return CellGroup(cells, start, duration, horizon, tuple(inputs.items()), record, sample)


def _usual_horizon(stimuli: Iterable[Stimulus]) -> float:
    """A time that is long enough for a beat after each pulse, and for some beats of a train."""
    ends = [constants.HORIZON_MS]
    for stimulus in stimuli:
        ends.append(stimulus.start[-1] + (stimulus.period or 0) + constants.AFTER_A_PULSE_MS)
        ends.append(constants.TRAIN_MS if stimulus.period else 0)
    return math.ceil(max(end for end in ends if end <= constants.FURTHEST_PULSE_MS))


def _extreme_cells(
    live: LiveCells,
    parameters: Mapping[str, Column],
    state: Mapping[str, Column],
    stimuli: Sequence[Stimulus],
) -> tuple[RepresentativeCell, ...]:
    """A cell of each type and protocol, those at each parameter's ends, and a spread of others.

    A column has one value, or one for each live cell.
    """
    grid, coupled = live.grid, bool(live.grid.weights)
    regions = [place(stimulus.region, grid) for stimulus in stimuli]
    kinds, pushes = np.zeros(live.count, np.int64), np.zeros(live.count)
    for region in dict.fromkeys(regions):
        split = 2 * kinds + (reached := region.cells(grid)[live.numbers])
        kinds = (np.cumsum(np.bincount(split) > 0) - 1)[split]
        pushes += reached * sum(
            abs(s.amplitude) for s, r in zip(stimuli, regions, strict=True) if r == region
        )

    def varying(columns: Iterable[Column]) -> list[Column]:
        return [x for x in columns if x.size > 1 and np.ptp(x)]

    def ends(columns: Iterable[Column]) -> list[int]:
        return [int(find(x)) for x in columns for find in (np.argmin, np.argmax)]

    numbered = varying([parameters.get(CELL_TYPE, kinds[:0]), kinds])
    settings = varying([*parameters.values(), pushes])
    state_ends = {name: ends(varying([x])) for name, x in state.items()}  # one state at a time
    firsts = (np.unique(x, return_index=True)[1][: constants.MOST_KINDS] for x in numbered)
    chosen = [*(int(cell) for some in firsts for cell in some), *ends(settings)]
    chosen = list(dict.fromkeys(chosen or [0]))[: constants.MOST_EXTREMES]
    spread = range(0, live.count, -(-live.count // constants.CANDIDATE_CELLS))
    pool = np.array([*chosen, *(cell for pair in state_ends.values() for cell in pair), *spread])
    pooled = {name: x[pool % x.size] for name, x in state.items()}
    most = constants.MOST_COUPLED_CELLS if coupled else constants.MOST_CELLS
    columns = [x[pool] for x in (*numbered, *settings)]
    columns += [x for name, x in pooled.items() if state_ends[name]]
    rows = _farthest_points(columns, len(chosen), most)

    def protocol(cell: int) -> tuple[Stimulus, ...]:
        if coupled and not pushes[cell]:  # waves bring it the rhythm of the paced cells
            cell = int(pushes.argmax())
        reaching = {region for region in set(regions) if region.cells(grid)[live.numbers[cell]]}
        own = (s for s, region in zip(stimuli, regions, strict=True) if region in reaching)
        # One that no cell could survive is left to the real run.
        own = (s for s in own if abs(s.amplitude) * min(s.duration, 1) <= constants.FATAL_PUSH)
        return tuple(_for_isolated_cell(stimulus, coupled) for stimulus in own)

    def values(columns: Mapping[str, Column], cell: int) -> tuple[tuple[str, float], ...]:
        return tuple((name, float(x[cell % x.size])) for name, x in columns.items())

    return tuple(
        dict.fromkeys(
            RepresentativeCell(
                values(parameters, pool[row]), values(pooled, row), protocol(pool[row])
            )
            for row in rows
        )
    )


def _farthest_points(columns: Sequence[Column], taken: int, most: int) -> list[int]:
    """Farthest-point sampling: the first `taken` rows, then the row furthest from those so far."""
    rows = list(range(taken))
    if not columns:
        return rows
    points = np.array([x / (np.ptp(x) or 1) for x in columns]).T
    distances = np.min([np.linalg.norm(points - points[row], axis=1) for row in rows], axis=0)
    while len(rows) < most and distances.any():
        rows.append(int(distances.argmax()))
        distances = np.minimum(distances, np.linalg.norm(points - points[rows[-1]], axis=1))
    return rows


def _for_isolated_cell(stimulus: Stimulus, coupled: bool) -> Stimulus:
    """A stimulus as an isolated cell gets it: weaker, if neighbours would have drained it."""
    push = abs(stimulus.amplitude) * min(stimulus.duration, constants.GREATEST_PUSH_MS)
    drained = coupled and stimulus.region is not None and push > constants.GREATEST_PUSH
    share = constants.GREATEST_PUSH / push if drained else 1
    return replace(stimulus, amplitude=share * stimulus.amplitude, region=None)
