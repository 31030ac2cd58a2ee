"""The user's own runs as trials: the stimuli of the model and of the tissue, and `calibrate=`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from dfc.cardiac.bench.cables import covered, extent
from dfc.cardiac.bench.constants import RESPONSE_MS
from dfc.cardiac.bench.physiology import Physiology
from dfc.cardiac.bench.runner import (
    Bench,
    Lane,
    RunOptions,
    Trial,
    idle_inputs,
    on_step,
    probes_at,
    stimuli_of,
)
from dfc.cardiac.model.step import CELL_TYPE, TIMERS
from dfc.cardiac.model.stimulus import Stimulus
from dfc.cardiac.sim.running.options import probe_cells
from dfc.cardiac.sim.running.per_cell_conditions import own_initial, own_pacing
from dfc.cardiac.sim.running.resuming import continued
from dfc.cardiac.sim.setup import Setup
from dfc.cardiac.tissue.grid import Grid
from dfc.cardiac.tissue.regions import place
from dfc.cardiac.tuning.accuracy import constants
from dfc.cardiac.tuning.accuracy.cable_trials import ExaminedCable
from dfc.cardiac.tuning.accuracy.cell_trials import brought_forward, range_ends, screened_trials
from dfc.util.checks import positive
from dfc.util.errors import DfcError, unknown_name

if TYPE_CHECKING:  # a saved design checks its runs without sympy
    from dfc.cardiac.tissue.tissue import Tissue

# The options of a run that say what is simulated, and those that say only what is kept of it.
PROTOCOL_OPTIONS = ("duration", "initial", "parameters", "inputs", "stimuli", "resume")
RECORDING_OPTIONS = ("sample", "probes", "record_from", "record", "engine", "on_overflow")


def stimuli_of_cells(tissue: "Tissue") -> list[tuple[Stimulus, ...]]:
    """The different sets of stimuli that isolated cells get, from the model and from the user."""
    sets = [tissue.model.stimuli]
    if not tissue.grid.weights:  # else they are sized for the load of the neighbours
        regions = [place(stimulus.region, tissue.grid) for stimulus in tissue.stimuli]
        strongest = sorted(range(len(regions)), key=lambda i: -abs(tissue.stimuli[i].amplitude))
        for region in list(dict.fromkeys(regions[i] for i in strongest))[
            : constants.MOST_STIMULUS_SETS
        ]:
            cell = region.cells(tissue.grid).argmax()
            pairs = zip(tissue.stimuli, regions, strict=True)
            sets.append(tuple(s for s, other in pairs if other.cells(tissue.grid)[cell]))
    plain = (tuple(replace(stimulus, region=None) for stimulus in stimuli) for stimuli in sets)
    return [stimuli for stimuli in dict.fromkeys(plain) if stimuli]


def own_stimulus_trials(
    bench: Bench,
    cell: Physiology,
    sets: Sequence[tuple[Stimulus, ...]],
    cables: Sequence[ExaminedCable],
) -> Iterator[Trial]:
    """The model's and the tissue's stimuli on isolated cells, and on the tissue or a cable."""
    setup = bench.setup
    lanes = [Lane(f"own stimuli {n + 1}", brought_forward(each)) for n, each in enumerate(sets)]
    lanes += _at_range_ends(setup)
    extremes = extreme_cells(setup)
    if not setup.grid.weights:
        lanes += (lane for lane in extremes.values() if lane.stimuli)
    if lanes:
        duration = max(_duration(setup, cell, lane.stimuli) for lane in lanes)
        yield from screened_trials(bench, cell, lanes, duration, "own")
    if not (cables and setup.stimuli):
        return
    stimuli = brought_forward(setup.stimuli)
    options = {"duration": _duration(setup, cell, stimuli), "inputs": idle_inputs(setup)}
    if setup.grid.cells <= constants.LARGEST_WHOLE_TISSUE:
        probes = probes_at(extremes, setup.grid) or None
        yield _own_trial("the tissue's stimuli", setup.grid, options | {"stimuli": stimuli}, probes)
    else:
        cable = max((x.cable for x in cables), key=lambda cable: cable.grid.strongest)
        options["stimuli"] = _moved_to_cable(stimuli, setup.grid, cable.grid)
        trial = cable.trial(setup, [], 0)
        lanes = list(extremes.values())[: constants.MOST_STAND_IN_CABLES]
        for lane in lanes or [Lane("the tissue's stimuli")]:
            own = options | {"initial": lane.initial, "parameters": lane.parameters}
            yield replace(trial, name=f"{lane.name}, on a cable", options=own, kind="own")


def extreme_cells(setup: Setup) -> dict[int, Lane]:
    """A cell of each type, and those at the ends of each parameter that varies, by cell number."""
    grid, inside = setup.grid, np.flatnonzero(setup.grid.inside)
    columns = {name: values[inside] for name, values in setup.regional.items()}
    chosen = [*np.unique(columns.get(CELL_TYPE, ()), return_index=True)[1]]
    chosen += (find(x) for x in columns.values() for find in (np.argmax, np.argmin))
    starts, pacing = own_initial(setup, None), own_pacing(setup, None)
    found: dict[int, Lane] = {}
    for index in map(int, inside[chosen]):
        values = {name: float(x[index]) for name, x in setup.regional.items()}
        is_new = all(x.parameters != values for x in found.values())
        if is_new and len(found) < constants.MOST_PROBES:
            own = [replace(s, region=None) for s in pacing if covered(s, grid).flat[index]]
            start = {x: float(np.ravel(y)[index % np.size(y)]) for x, y in starts.items()}
            name = f"the tissue's stimuli, extreme cell {len(found) + 1}"
            found[index] = Lane(name, brought_forward(own), start, values)
    return found


def _at_range_ends(setup: Setup) -> Iterator[Lane]:
    """Lanes for a model whose initial state or pacing follows from its run-time parameters."""
    alone = replace(setup, grid=Grid(), regional={})
    for name, values in range_ends(setup) if setup.formulas else ():
        stimuli = [replace(stimulus, region=None) for stimulus in own_pacing(alone, values)]
        paced = () if setup.grid.weights else brought_forward(stimuli)
        yield Lane(f"own start, {name}", paced, own_initial(alone, values), values)


def calibration_runs(setup: Setup, calibrate: Any) -> list[Trial]:
    """Checks the option `calibrate=`, and makes a trial of each of its runs."""
    runs = calibrate if isinstance(calibrate, list | tuple) else [calibrate]
    trials = []
    for number, options in enumerate(() if calibrate is None else runs):
        if not isinstance(options, Mapping) or "duration" not in options:
            raise DfcError(
                "calibrate must list runs, each a dict of run options with a duration, as in "
                'calibrate=[{"duration": 500, "stimuli": [pulse]}].'
            )
        for key in options:
            if key not in PROTOCOL_OPTIONS + RECORDING_OPTIONS:
                raise DfcError(unknown_name("option of a calibration run", key, PROTOCOL_OPTIONS))
        kept = {key: options[key] for key in PROTOCOL_OPTIONS if key in options}
        kept["duration"] = positive(kept["duration"], "The duration of a calibration run")
        kept = continued(setup, kept)
        if isinstance(initial := kept.get("initial"), Mapping):  # as in another run's `final`
            kept["initial"] = {name: x for name, x in initial.items() if name not in TIMERS}
        kept["stimuli"] = stimuli_of(setup, kept)
        trial = _own_trial(f"calibrate[{number}]", setup.grid, kept, options.get("probes"))
        trials.append(replace(trial, from_calibrate=True))
    return trials


def _own_trial(name: str, grid: Grid, options: RunOptions, probes: Any = None) -> Trial:
    """A run as a trial that is scored at some of its probes and at cells spread over the grid."""
    chosen = [] if probes is None else _evenly_spread(np.asarray(probe_cells(probes, grid)))
    cells = dict.fromkeys([*chosen, *_evenly_spread(np.flatnonzero(grid.inside))])
    return Trial(name, grid, options, probes=tuple(probes_at(cells, grid)), kind="own")


def _moved_to_cable(stimuli: Sequence[Stimulus], whole: Grid, cable: Grid) -> list[Stimulus]:
    """Moves each stimulus to as many of a cable's first cells as its region is thick."""
    ((axis, _),), moved = cable.weights, []
    for stimulus in stimuli:
        inside = covered(stimulus, whole) & whole.inside
        extents = [(extent(inside, each), extent(whole.inside, each)) for each in whole.axes]
        partial = [some for some, most in extents if some < most]
        thickness = (
            min(*partial, cable.cells // constants.MOST_STIMULATED_PART) if partial else None
        )
        moved.append(replace(stimulus, region=(*[slice(None)] * axis, slice(thickness))))
    return moved


def _evenly_spread(cells: np.ndarray) -> list[int]:
    places = np.linspace(0, len(cells) - 1, constants.MOST_PROBES)
    return cells[places.round().astype(int)].tolist()


def _duration(setup: Setup, cell: Physiology, stimuli: Sequence[Stimulus]) -> float:
    """The time to the end of the last beat. Endless pacing gets as long as a stress trial."""
    cycle = cell.refractory or cell.horizon / constants.STRESS_BEATS
    lasts = (x.start[-1] + x.duration + (x.period or 0) * ((x.count or 1) - 1) for x in stimuli)
    ends = [last + 2 * cell.apd + RESPONSE_MS for last in lasts]
    if cell.kind != "paced":
        ends.append(cell.horizon)
    if any(s.period and not s.count for s in stimuli):
        ends += [cell.horizon, (constants.STRESS_BEATS + 1) * cycle]
    longest = max(constants.LONGEST_PROTOCOL * cycle, cell.horizon)
    return on_step(min(max(ends, default=cell.horizon), longest), setup.dt)
