"""A reduced run: a few of a run's cells, alone or as a short cable, under its own protocol."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dfc.cardiac.bench.cables import covered, extent, line_grid
from dfc.cardiac.bench.runner import Probe, RunOptions, probes_at
from dfc.cardiac.model.stimulus import Stimulus, as_stimuli
from dfc.cardiac.sim.encoding import from_engine
from dfc.cardiac.sim.setup import Setup
from dfc.cardiac.tissue.grid import Grid
from dfc.cardiac.tissue.regions import place
from dfc.cardiac.tuning.accuracy.constants import MOST_PROBES
from dfc.util.lazy_mapping import LazyMapping
from dfc.util.names import by_full_name

CABLE = 32  # the length in cells of the cable that stands for a coupled tissue
BLOCK = 4  # cells of the cable for each one that has an extreme of a parameter

Cells = NDArray[np.intp]


def reduced_run(setup: Setup, options: RunOptions) -> tuple[Setup, dict[str, Any]]:
    """The reduced run's setup, and its options with the probes to score. A small tissue is kept."""
    whole = setup.grid
    if whole.cells <= (CABLE if whole.weights else MOST_PROBES):
        most = MOST_PROBES // 2 if whole.weights else MOST_PROBES
        return setup, {**options, "probes": representative_probes(setup, options, most)}
    given = options.get("stimuli")
    stimuli = setup.stimuli if given is None else as_stimuli(given)
    if whole.weights:
        axis = _axis(whole, stimuli)
        coupling = whole.strongest if whole.medium else dict(whole.weights)[axis]
        grid, cells = (
            line_grid(whole, axis, coupling, CABLE),
            _row_through_front(setup, options, axis),
        )
        stimuli = _at_the_ends(stimuli, whole, axis, grid.shape)
        watched = [CABLE // 8, 3 * CABLE // 8, CABLE - BLOCK // 2]
        if _parameters(setup, options):
            watched += range(CABLE // 2 + BLOCK // 2, CABLE - BLOCK, BLOCK)
    else:
        cells = _representative_cells(setup, options, MOST_PROBES)
        grid, watched = Grid((MOST_PROBES,)), [*range(len(cells))]
        cells = np.resize(cells, MOST_PROBES)
        reached = ((x, covered(x, whole).ravel()[cells]) for x in stimuli)
        stimuli = tuple(replace(x, region=region) for x, region in reached if region.any())

    def kept(values: Any) -> Any:
        return np.ravel(values)[cells].reshape(grid.shape) if np.ndim(values) else values

    small = {**options, "stimuli": None if given is None else stimuli}
    small["probes"] = probes_at(watched, grid)
    for option in ("initial", "parameters"):
        small[option] = {name: kept(x) for name, x in (options.get(option) or {}).items()}
    if earlier := options.get("resume"):
        values = {name: x[cells] for name, x in earlier.snapshot.values.items()}
        snapshot = replace(earlier.snapshot, shape=grid.shape, values=values)
        small["resume"] = replace(earlier, snapshot=snapshot)
    regional = {name: values[cells] for name, values in setup.regional.items()}
    return replace(setup, grid=grid, regional=regional, stimuli=stimuli), small


def representative_probes(setup: Setup, options: RunOptions, most: int) -> list[Probe]:
    """The cells with the extremes of each parameter, stimulus and state, and others between."""
    return probes_at(_representative_cells(setup, options, most), setup.grid)


def _representative_cells(setup: Setup, options: RunOptions, most: int) -> Cells:
    grid, given = setup.grid, options.get("stimuli")
    stimuli = setup.stimuli if given is None else as_stimuli(given)
    strongest = sorted(stimuli, key=lambda stimulus: -abs(stimulus.amplitude))[:most]
    fields = _parameters(setup, options)
    fields += [covered(stimulus, grid).ravel() for stimulus in strongest]
    inside = np.flatnonzero(grid.inside)
    extremes = _extremes(chain(fields, _states(setup, options).values()), inside)[:most]
    spread = inside[np.linspace(len(inside) - 1, 0, most - len(extremes)).round().astype(np.intp)]
    return np.array([*dict.fromkeys([*extremes, *spread])])


def _extremes(fields: Iterable[NDArray[Any]], inside: Cells) -> list[int]:
    within = (field[inside] for field in fields)
    ends = ((x.argmax(), x.argmin()) for x in within if x.max() != x.min())
    return [*dict.fromkeys(int(inside[end]) for pair in ends for end in pair)]


def _parameters(setup: Setup, options: RunOptions) -> list[NDArray[Any]]:
    """The values of each parameter that differs from cell to cell."""
    given = by_full_name(options.get("parameters"), setup.parameters, "parameter", "parameters")
    return [np.ravel(x) for x in {**setup.regional, **given}.values() if np.ndim(x)]


def _states(setup: Setup, options: RunOptions) -> Mapping[str, NDArray[Any]]:
    """The initial states that the run gives cell by cell. They are decoded one at a time."""
    given = by_full_name(options.get("initial"), setup.initial, "state", "initial")
    held = earlier.snapshot if (earlier := options.get("resume")) else None

    def state(name: str) -> NDArray[Any]:
        if name in given or not held:
            return np.ravel(given[name])
        return from_engine(held.values[name], held.formats[name])

    names = (*(setup.initial if held else ()), *given)
    return LazyMapping((x for x in names if x not in given or np.ndim(given[x])), state)


def _axis(grid: Grid, stimuli: Sequence[Stimulus]) -> int:
    """The axis along which the first stimulus leaves its wave the longest way to go."""
    paced = covered(stimuli[0], grid) if stimuli else np.zeros(grid.shape, bool)
    return max(grid.axes, key=lambda x: (grid.shape[x] - extent(paced, x), grid.shape[x]))


def _row_through_front(setup: Setup, options: RunOptions, axis: int) -> Cells:
    """Cells in a row through the steepest front, if there is one. Extreme cells end the cable."""
    grid, inside = setup.grid, setup.grid.inside
    voltage = _states(setup, options).get(str(setup.voltage), np.zeros(grid.cells))
    voltage = np.where(inside, voltage.reshape(grid.shape), np.nan)
    steepness = np.nan_to_num(np.abs(np.diff(voltage, axis=axis, append=np.nan)))
    front = int(np.where(inside, steepness, -1).argmax())
    first = front - np.unravel_index(front, grid.shape)[axis] * grid.stride(axis)
    row = first + grid.stride(axis) * np.arange(grid.shape[axis])
    row = row[inside.ravel()[row]]
    start = np.clip(np.searchsorted(row, front) - CABLE // 4, 0, max(len(row) - CABLE, 0))
    cells = row[np.minimum(start + np.arange(CABLE), len(row) - 1)]
    extremes = _extremes(_parameters(setup, options), np.flatnonzero(inside))
    if extremes := extremes[: CABLE // 2 // BLOCK]:
        cells[CABLE // 2 :] = np.repeat(extremes, math.ceil(CABLE / 2 / len(extremes)))[
            : CABLE // 2
        ]
    return np.asarray(cells, np.intp)


def _at_the_ends(
    stimuli: Sequence[Stimulus], whole: Grid, axis: int, shape: tuple[int, ...]
) -> tuple[Stimulus, ...]:
    """Moves stimuli to the cable. The first two regions that are not the whole take an end each."""
    ends, moved = [], []
    for stimulus in stimuli:
        region = place(stimulus.region, whole)
        if region.cells(whole)[whole.inside.ravel()].all():
            moved.append(replace(stimulus, region=None))
            continue
        ends += [] if region in ends else [region]
        if region in ends[:2]:
            near = np.arange(CABLE) < min(extent(covered(stimulus, whole), axis), CABLE // 4)
            near = near if region == ends[0] else near[::-1]
            moved.append(replace(stimulus, region=near.reshape(shape)))
    return tuple(moved)
