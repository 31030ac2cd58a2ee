"""Reduces a run to the few cells, each with its own conditions, from which its step is chosen."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dfc.cardiac.model.step import CELL_TYPE, DIFFUSION, TIMER
from dfc.cardiac.model.stimulus import Stimulus, as_stimuli
from dfc.cardiac.sim import options
from dfc.cardiac.sim.derived import own_pacing
from dfc.cardiac.sim.recording import Selection
from dfc.cardiac.sim.resuming import continued
from dfc.cardiac.sim.setup import Setup
from dfc.cardiac.sim.timing import in_steps
from dfc.cardiac.tissue.regions import place
from dfc.ir import REAL
from dfc.util.checks import not_negative, positive
from dfc.util.names import by_full_name

STEPS = (0.1, 0.05, 0.02, 0.01, 0.005, 0.002, 0.001, 0.0005, 0.0002, 0.0001)  # each divides 0.1
SAMPLE = 0.1
HORIZON = 1000.0  # ms; the least that a cell is followed for
AFTER_A_PULSE, TRAIN, FURTHEST = 800.0, 3000.0, 10_000.0  # ms
SHORTEST_HORIZON = 10.0  # ms, for a system with no voltage, under a run's own options
INPUT_HOLD = 20.0  # ms
FATAL_PUSH = 1e4  # mV within a ms
GREATEST_PUSH = 150.0  # mV within 2 ms, for a cell whose neighbours would take the rest
MOST_CELLS, MOST_COUPLED = 24, 4  # unless there are more extremes
MOST_EXTREMES, POOL = 64, 1024
MOST_CORNERS = 8  # of the run-time ranges
OWN_OPTIONS = ("parameters", "initial", "inputs", "stimuli", "resume")

Run = Mapping[str, Any]  # the options of one
Column = NDArray[Any]


@dataclass(frozen=True)
class Cell:
    parameters: tuple[tuple[str, float], ...]
    state: tuple[tuple[str, float], ...]
    stimuli: tuple[Stimulus, ...]


@dataclass(frozen=True, eq=False)
class Series:
    """An input that holds each value for `interval` ms from `start` on, and then the last."""

    values: NDArray[np.float64]
    start: float
    interval: float

    def on_steps(self, start: float, duration: float, dt: float) -> NDArray[np.float64]:
        middles = start - self.start + dt * (np.arange(round(duration / dt) + 1) + 0.5)
        return self.values[np.minimum(middles // self.interval, len(self.values) - 1).astype(int)]


@dataclass(frozen=True)
class Trial:
    """Cells that run side by side, with no coupling."""

    cells: tuple[Cell, ...]
    start: float
    duration: float  # the run's own, or 0
    horizon: float  # how long the cells are followed, at least
    inputs: tuple[tuple[str, float | Series], ...]
    record: tuple[str, ...]
    sample: float

    @property
    def length(self) -> float:
        return max(self.duration, self.horizon)


def trials_of(setup: Setup, runs: Iterable[Run]) -> tuple[Trial, ...]:
    """Runs that differ only in their cells share a trial. Bad options raise the run's own error."""
    shared: dict[Trial, dict[Cell, None]] = {}
    for run in runs:
        trial = _trial_of(setup, continued(setup, run))
        shared.setdefault(replace(trial, cells=()), {}).update(dict.fromkeys(trial.cells))
    return tuple(replace(trial, cells=tuple(cells)) for trial, cells in shared.items())


def at_the_ends(setup: Setup, named: Iterable[str]) -> Iterator[Run]:
    """A design's runs with each named parameter at each end of its range, alone and together.

    With no voltage, each input is held at its ends too. A cell may not survive that of a current.
    """
    ranges = {x: ends for x in named if x != DIFFUSION and (ends := setup.ranges[x])}
    yield from ({"parameters": {name: end}} for name, ends in ranges.items() for end in ends)
    few = 2 ** len(ranges) <= MOST_CORNERS
    corners = product(*ranges.values()) if few else zip(*ranges.values(), strict=True)
    for corner in corners if len(ranges) > 1 else ():
        yield {"parameters": dict(zip(ranges, corner, strict=True))}
    for name, ends in setup.inputs.items() if setup.voltage is None else ():
        yield from ({"inputs": {name: end}, "duration": INPUT_HOLD} for end in ends or ())


def held_inputs(ranges: Mapping[str, tuple[float, float] | None]) -> dict[str, float]:
    """Each input in the middle of its range."""
    return {name: float(np.mean(ends or 0.0)) for name, ends in ranges.items()}


def series_of(values: Any, start: float, duration: float, dt: float | None) -> Series | None:
    """An input with a value for each step of `dt`, or of any step that dfc might choose."""
    if np.ndim(values) != 1 or not duration:
        return None
    for steps, interval in product((len(values), len(values) - 1), (dt,) if dt else STEPS):
        if in_steps(duration, interval) == steps:
            return Series(np.asarray(values, np.float64), start, interval)
    return None


def _trial_of(setup: Setup, run: Run) -> Trial:
    resume, formats = run.get("resume"), defaultdict[str, Any](lambda: REAL)
    held = options.resumed(replace(setup, dt=getattr(resume, "dt", setup.dt)), resume)
    start, duration = held.time if held else 0.0, not_negative(run.get("duration", 0), "duration")
    initial = by_full_name(run.get("initial"), [*setup.initial, TIMER], "state", "initial")
    initial.pop(TIMER, None)
    values = options.parameter_values(setup, formats, run.get("parameters"))
    state = options.first_state(setup, formats, initial, held, run.get("parameters"))
    parameters = {name: values[name] for name in setup.parameters if name != DIFFUSION}
    stimuli = run.get("stimuli")
    stimuli = own_pacing(setup, run.get("parameters")) if stimuli is None else as_stimuli(stimuli)
    stimuli = options.run_stimuli(setup, stimuli)
    cells = _extreme_cells(setup, parameters, {x: state[x] for x in setup.initial}, stimuli)

    inputs: dict[str, float | Series] = {**held_inputs(setup.inputs)}
    for name, x in options.copied(run.get("inputs"), setup.inputs, "input").items():
        # The run itself refuses a series of another length.
        inputs[name] = series_of(x, start, duration, run.get("dt")) or float(x.flat[:1].sum())

    if any(isinstance(x, Series) for x in inputs.values()):
        horizon = 0.0
    elif setup.voltage is None and duration and any(map(run.get, OWN_OPTIONS)):
        horizon = SHORTEST_HORIZON
    else:
        horizon = HORIZON if held else usual_horizon(stimuli)
    sample = run.get("sample")
    sample = SAMPLE if isinstance(sample, str | None) else positive(sample, "sample")
    record = Selection.of(setup, run.get("record"), None).names
    sample = sample if sample in STEPS else SAMPLE
    return Trial(cells, start, duration, horizon, tuple(inputs.items()), record, sample)


def usual_horizon(stimuli: Iterable[Stimulus]) -> float:
    """Long enough for a beat after each pulse, and for some beats of each train."""
    ends = [HORIZON]
    for stimulus in stimuli:
        ends.append(stimulus.start[-1] + (stimulus.period or 0) + AFTER_A_PULSE)
        ends.append(TRAIN if stimulus.period else 0)
    return math.ceil(max(end for end in ends if end <= FURTHEST))


def _extreme_cells(
    setup: Setup,
    parameters: Mapping[str, Column],
    state: Mapping[str, Column],
    stimuli: Sequence[Stimulus],
) -> tuple[Cell, ...]:
    """One of each type and of each protocol, those at each parameter's ends, and a spread."""
    grid, coupled = setup.grid, bool(setup.grid.weights)
    inside = np.flatnonzero(grid.inside.ravel())
    regions = [place(stimulus.region, grid) for stimulus in stimuli]
    kinds, pushes = np.zeros(grid.cells, np.int64), np.zeros(grid.cells)
    for region in dict.fromkeys(regions):
        split = 2 * kinds + (reached := region.cells(grid))
        kinds = (np.cumsum(np.bincount(split) > 0) - 1)[split]
        pushes += reached * sum(
            abs(s.amplitude) for s, r in zip(stimuli, regions, strict=True) if r == region
        )

    def varying(columns: Iterable[Column]) -> list[Column]:
        return [x for x in columns if x.size > 1 and np.ptp(x[inside] if grid.mask else x)]

    def ends(columns: Iterable[Column]) -> list[int]:
        return [int(inside[find(x[inside])]) for x in columns for find in (np.argmin, np.argmax)]

    numbered = varying([parameters.get(CELL_TYPE, kinds[:0]), kinds])
    settings, states = varying([*parameters.values(), pushes]), varying(state.values())
    firsts = (inside[np.unique(x[inside], return_index=True)[1][:16]] for x in numbered)
    chosen = [*(int(cell) for some in firsts for cell in some), *ends(settings)]
    chosen = list(dict.fromkeys(chosen or [int(inside[0])]))[:MOST_EXTREMES]
    pool = np.array([*chosen, *ends(states), *inside[:: -(-len(inside) // POOL)]])
    most = MOST_COUPLED if coupled else MOST_CELLS
    chosen = list(
        pool[_spread([x[pool] for x in (*numbered, *settings, *states)], len(chosen), most)]
    )

    def protocol(cell: int) -> tuple[Stimulus, ...]:
        if coupled and not pushes[cell]:  # waves bring it the rhythm of the paced cells
            cell = inside[pushes[inside].argmax()]
        reaching = {region for region in set(regions) if region.cells(grid)[cell]}
        own = (s for s, region in zip(stimuli, regions, strict=True) if region in reaching)
        # One that no cell could survive is left to the real run.
        own = (s for s in own if abs(s.amplitude) * min(s.duration, 1) <= FATAL_PUSH)
        return tuple(_alone(stimulus, coupled) for stimulus in own)

    def values(columns: Mapping[str, Column], cell: int) -> tuple[tuple[str, float], ...]:
        return tuple((name, float(x[cell % x.size])) for name, x in columns.items())

    return tuple(
        dict.fromkeys(Cell(values(parameters, i), values(state, i), protocol(i)) for i in chosen)
    )


def _spread(columns: Sequence[Column], taken: int, most: int) -> list[int]:
    """The first rows, and then each time the one furthest from those so far."""
    rows = list(range(taken))
    if not columns:
        return rows
    points = np.array([x / (np.ptp(x) or 1) for x in columns]).T
    distances = np.min([np.linalg.norm(points - points[row], axis=1) for row in rows], axis=0)
    while len(rows) < most and distances.any():
        rows.append(int(distances.argmax()))
        distances = np.minimum(distances, np.linalg.norm(points - points[rows[-1]], axis=1))
    return rows


def _alone(stimulus: Stimulus, coupled: bool) -> Stimulus:
    """As a cell on its own is to get it."""
    push = abs(stimulus.amplitude) * min(stimulus.duration, 2)
    drained = coupled and stimulus.region is not None and push > GREATEST_PUSH
    share = GREATEST_PUSH / push if drained else 1
    return replace(stimulus, amplitude=share * stimulus.amplitude, region=None)
