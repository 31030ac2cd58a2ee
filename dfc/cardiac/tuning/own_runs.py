"""The user's own runs as trials: the stimuli of the model and of the tissue, and `calibrate=`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from dfc.cardiac.bench.bench import LANES, Bench, Lane, Trial, on_step
from dfc.cardiac.bench.physiology import RESPONSE, Physiology, idle_inputs
from dfc.cardiac.model.step import CELL_TYPE, TIMER
from dfc.cardiac.model.stimulus import Stimulus
from dfc.cardiac.sim.derived import own_initial, own_pacing
from dfc.cardiac.sim.options import probe_cells
from dfc.cardiac.sim.resuming import continued
from dfc.cardiac.sim.setup import Setup
from dfc.cardiac.tissue.grid import Grid
from dfc.cardiac.tissue.regions import place
from dfc.cardiac.tuning.cables import Cable, extent
from dfc.cardiac.tuning.protocols import brought_forward, range_ends, sound_trial
from dfc.cardiac.tuning.stress import BEATS
from dfc.util.checks import positive
from dfc.util.errors import DfcError, unknown_name

if TYPE_CHECKING:  # a saved design checks its runs without sympy
    from dfc.cardiac.tissue.tissue import Tissue

MOST_SETS = 8  # of the user's stimuli, that get a lane each
MOST_WATCHED = 8  # cells of a tissue, besides as many of the run's own probes
MOST_CABLES = 3  # that stand for a large tissue whose cells differ
SMALL = 128  # cells: a larger tissue's stimuli are tried on a cable
LONGEST = 100  # refractory periods: how far a protocol that ends is followed
PROTOCOL_OPTIONS = ("duration", "initial", "parameters", "inputs", "stimuli", "resume")
RECORDING_OPTIONS = ("sample", "probes", "record_from", "record", "engine", "on_overflow")


def stimuli_of_cells(tissue: "Tissue") -> list[tuple[Stimulus, ...]]:
    """The different sets of stimuli that isolated cells get, from the model and from the user."""
    sets = [tissue.model.stimuli]
    if not tissue.grid.weights:  # else they are sized for the load of the neighbours
        regions = [place(stimulus.region, tissue.grid) for stimulus in tissue.stimuli]
        strongest = sorted(range(len(regions)), key=lambda i: -abs(tissue.stimuli[i].amplitude))
        for region in list(dict.fromkeys(regions[i] for i in strongest))[:MOST_SETS]:
            cell = region.cells(tissue.grid).argmax()
            pairs = zip(tissue.stimuli, regions, strict=True)
            sets.append(tuple(s for s, other in pairs if other.cells(tissue.grid)[cell]))
    plain = (tuple(replace(stimulus, region=None) for stimulus in stimuli) for stimuli in sets)
    return [stimuli for stimuli in dict.fromkeys(plain) if stimuli]


def own_stimuli(
    bench: Bench, cell: Physiology, sets: Sequence[tuple[Stimulus, ...]], cables: Sequence[Cable]
) -> Iterator[Trial]:
    """On isolated cells, and on the tissue or a cable in its place."""
    setup = bench.setup
    lanes = [Lane(f"own stimuli {n + 1}", brought_forward(each)) for n, each in enumerate(sets)]
    lanes += _at_range_ends(setup)
    extremes = extreme_cells(setup)
    if not setup.grid.weights:
        lanes += (lane for lane in extremes.values() if lane.stimuli)
    for first in range(0, len(lanes), LANES):
        duration = max(_duration(setup, cell, lane.stimuli) for lane in lanes)
        if trial := sound_trial(
            bench, cell, lanes[first : first + LANES], duration, idle_inputs(setup)
        ):
            yield replace(trial, kind="own")
    if not (cables and setup.stimuli):
        return
    stimuli = brought_forward(setup.stimuli)
    options = {"duration": _duration(setup, cell, stimuli), "inputs": idle_inputs(setup)}
    if setup.grid.cells <= SMALL:
        probes = [np.unravel_index(index, setup.grid.shape) for index in extremes] or None
        yield own_run("the tissue's stimuli", setup.grid, options | {"stimuli": stimuli}, probes)
    else:
        cable = max(cables, key=lambda cable: cable.grid.strongest)
        options["stimuli"] = on_cable(stimuli, setup.grid, cable.grid)
        trial = cable.trial(setup, cell, [0], 1)
        for lane in list(extremes.values())[:MOST_CABLES] or [Lane("the tissue's stimuli")]:
            own = options | {"initial": lane.initial, "parameters": lane.parameters}
            yield replace(trial, name=f"{lane.name}, on a cable", options=own, kind="own")


def extreme_cells(setup: Setup) -> dict[int, Lane]:
    """By number, a cell of each type and those at the ends of each parameter that varies."""
    grid, inside = setup.grid, np.flatnonzero(setup.grid.inside)
    columns = {name: values[inside] for name, values in setup.regional.items()}
    chosen = [*np.unique(columns.get(CELL_TYPE, ()), return_index=True)[1]]
    chosen += (find(x) for x in columns.values() for find in (np.argmax, np.argmin))
    starts, pacing = own_initial(setup, None), own_pacing(setup, None)
    found: dict[int, Lane] = {}
    for index in map(int, inside[chosen]):
        values = {name: float(x[index]) for name, x in setup.regional.items()}
        if len(found) < MOST_WATCHED and all(x.parameters != values for x in found.values()):
            own = [replace(s, region=None) for s in pacing if _reaches(s, grid, index)]
            start = {x: float(np.ravel(y)[index % np.size(y)]) for x, y in starts.items()}
            name = f"the tissue's stimuli, extreme cell {len(found) + 1}"
            found[index] = Lane(name, brought_forward(own) if own else (), start, values)
    return found


def _reaches(stimulus: Stimulus, grid: Grid, cell: int) -> bool:
    return bool(place(stimulus.region, grid).cells(grid)[cell])


def _at_range_ends(setup: Setup) -> Iterator[Lane]:
    """A file's start and its pacing may follow from the parameters that a run sets."""
    alone = replace(setup, grid=Grid(), regional={})
    for name, values in range_ends(setup) if setup.formulas else ():
        stimuli = [replace(stimulus, region=None) for stimulus in own_pacing(alone, values)]
        paced = brought_forward(stimuli) if stimuli and not setup.grid.weights else ()
        yield Lane(f"own start, {name}", paced, own_initial(alone, values), values)


def calibration_runs(setup: Setup, calibrate: Any) -> list[Trial]:
    """The option `calibrate=`, checked."""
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
            kept["initial"] = {name: x for name, x in initial.items() if name != TIMER}
        if kept.get("stimuli") is None:
            kept["stimuli"] = own_pacing(setup, kept.get("parameters"))
        trials.append(own_run(f"calibrate[{number}]", setup.grid, kept, options.get("probes")))
    return trials


def own_run(name: str, grid: Grid, options: Mapping[str, Any], probes: Any = None) -> Trial:
    """A run with its `stimuli`, judged at some of its probes and at cells spread over the grid."""
    chosen = [] if probes is None else _some(np.asarray(probe_cells(probes, grid)))
    cells = dict.fromkeys([*chosen, *_some(np.flatnonzero(grid.inside))])
    places = tuple(tuple(map(int, np.unravel_index(cell, grid.shape))) for cell in cells)
    return Trial(name, grid, options, probes=places, kind="own")


def on_cable(stimuli: Sequence[Stimulus], whole: Grid, cable: Grid) -> list[Stimulus]:
    """Each on a cable's first cells, as many as its region is thick, or on all if it covers all."""
    ((axis, _),), moved = cable.weights, []
    for stimulus in stimuli:
        inside = place(stimulus.region, whole).cells(whole).reshape(whole.shape) & whole.inside
        extents = [(extent(inside, each), extent(whole.inside, each)) for each in whole.axes]
        partial = [some for some, most in extents if some < most]
        thickness = min(*partial, cable.cells // 4) if partial else None
        moved.append(replace(stimulus, region=(*[slice(None)] * axis, slice(thickness))))
    return moved


def _some(cells: np.ndarray) -> list[int]:
    return cells[np.linspace(0, len(cells) - 1, MOST_WATCHED).round().astype(int)].tolist()


def _duration(setup: Setup, cell: Physiology, stimuli: Sequence[Stimulus]) -> float:
    """To the end of the last beat. Stimuli that never end get as long as the stress trials."""
    cycle = cell.refractory or cell.horizon / BEATS
    ends = [
        s.start[-1] + s.duration + (s.period or 0) * ((s.count or 1) - 1) + 2 * cell.apd + RESPONSE
        for s in stimuli
    ]
    if cell.kind != "paced":
        ends.append(cell.horizon)
    if any(s.period and not s.count for s in stimuli):
        ends += [cell.horizon, (BEATS + 1) * cycle]
    return on_step(
        min(max(ends, default=cell.horizon), max(LONGEST * cycle, cell.horizon)), setup.dt
    )
