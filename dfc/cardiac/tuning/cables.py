"""Trials on coupled cells: short cables with the tissue's weights, and a small copy of it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from dfc.cardiac.bench.bench import Bench, Trial, on_step
from dfc.cardiac.bench.physiology import (
    CLEARANCE,
    RESPONSE,
    Physiology,
    idle_inputs,
    refractory_limit,
)
from dfc.cardiac.model.stimulus import Stimulus
from dfc.cardiac.sim.setup import Setup
from dfc.cardiac.tissue.conduction import uniform_line
from dfc.cardiac.tissue.grid import Grid
from dfc.cardiac.tissue.regions import place
from dfc.cardiac.tuning.protocols import STRONGEST, brought_forward

FEWEST_CELLS, MOST_CELLS = 32, 256
FRONTS = 20  # a cable is this many times as long as a wave's front
SMALL_SIDES = {1: 24, 2: 8, 3: 5}  # of the small copy, by the number of axes that diffuse


@dataclass(frozen=True)
class Cable:
    """A line of cells along one of the tissue's axes, stimulated at its start."""

    axis: int
    grid: Grid
    gain: float = 1.0  # times the isolated cell's pulse
    arrival: float | None = None  # when a wave gets to the far probe; None if it never does
    refractory: float | None = None
    short: "Cable | None" = None  # as little of it as carries a wave, for runs of many beats
    stimulated: int = 0  # cells; by default a sixth of them

    def trial(
        self, setup: Setup, cell: Physiology, starts: Sequence[float], end: float, gain: float = 1
    ) -> Trial:
        length = self.grid.cells
        region = (*[slice(None)] * self.axis, slice(self.stimulated or length // 6))
        options = {
            "duration": on_step(end, setup.dt),
            "initial": cell.rest,
            "inputs": idle_inputs(setup),
            "stimuli": [replace(cell.pulses(*starts, gain=gain * self.gain), region=region)],
        }
        shape = self.grid.shape
        shares = (0.6, 0.9) if self.stimulated else (0.35, 0.85)
        probes = (np.unravel_index(int(share * length), shape) for share in shares)
        name = f"cable along axis {self.axis}"
        if self.grid.medium:
            name = f"cable with diffusion {self.grid.strongest * (setup.dx or 1) ** 2:.3g}"
        cells = tuple(tuple(map(int, probe)) for probe in probes)
        return Trial(name, self.grid, options, probes=cells, is_cable=True)

    def paced(self, setup: Setup, cell: Physiology, waits: Sequence[float], gain: float) -> Trial:
        """A beat from rest, then one for each wait, which counts clearances past the limit."""
        starts = [0.0]
        if self.refractory is not None:
            starts += list(np.cumsum([self.refractory + wait * CLEARANCE for wait in waits]))
        tail = 1.3 * cell.apd + 2 * (self.arrival or 0) if cell.apd else cell.horizon
        return self.trial(setup, cell, starts, starts[-1] + tail, gain)


def find_cables(bench: Bench, cell: Physiology, tolerance: float) -> list[Cable]:
    """One for each different weight, with a stimulus that starts a wave if any does."""
    grid = bench.setup.grid
    axes = {weight: axis for axis, weight in grid.weights}
    if grid.medium:
        axes = dict.fromkeys((grid.medium.strongest, grid.medium.weakest), grid.weights[0][0])
    cables = []
    for weight, axis in axes.items():
        front = math.sqrt(weight * max(cell.upstroke, 1.0))  # in cells
        length = min(max(16 * round(FRONTS * front / 16), FEWEST_CELLS), MOST_CELLS)
        cable = _launched(bench, cell, Cable(axis, _line(grid, axis, weight, length)))
        half = _line(grid, axis, weight, length // 2)
        short = replace(cable, grid=half, stimulated=length // 6)
        # A threshold that is crossed a step earlier or later moves a wave by up to that step,
        # which must be a small part of its time on the way.
        needed = bench.setup.dt / tolerance
        if cable.arrival and cable.arrival < needed and length < MOST_CELLS:
            length = min(16 * math.ceil(2 * length * needed / cable.arrival / 16), MOST_CELLS)
            cable = _launched(bench, cell, Cable(axis, _line(grid, axis, weight, length)))
        cables.append(replace(cable, short=short))
    return cables


def _line(grid: Grid, axis: int, weight: float, length: int) -> Grid:
    shape = tuple(length if other == axis else 1 for other in range(len(grid.shape)))
    return uniform_line(grid, shape, weight) if grid.medium else Grid(shape, ((axis, weight),))


def _launched(bench: Bench, cell: Physiology, cable: Cable) -> Cable:
    setup = bench.setup
    for gain in (1.0, 2.0, 4.0) if cell.kind != "passive" else ():
        trial = cable.trial(setup, cell, [0], max(RESPONSE, 2 * cell.apd), gain)
        result = bench.run(trial, sample=on_step(0.1, setup.dt), probes=trial.probes)
        if found := cell.beats(result.t, result.voltage[:, -1]):
            cable = replace(cable, gain=gain, arrival=found[0].activation)
            if cell.kind == "spontaneous":
                return cable
            limit = refractory_limit(bench, cell, trial, trial.probes[-1], found[0].activation)
            return replace(cable, refractory=limit)
    return cable


def small_copies(setup: Setup, cell: Physiology) -> Iterator[Trial]:
    """A corner of the tissue with all its axes: under its own stimuli, and with sharp edges."""
    if not setup.grid.weights:
        return
    sides = dict.fromkeys(dict(setup.grid.weights), SMALL_SIDES[len(setup.grid.weights)])
    shape = tuple(min(size, sides.get(axis, 1)) for axis, size in enumerate(setup.grid.shape))
    grid = Grid(shape, setup.grid.weights)
    if setup.grid.medium:  # it has one coupling, which a line serves
        grid = _line(setup.grid, grid.weights[0][0], setup.grid.strongest, grid.cells)
    options = {"inputs": idle_inputs(setup), "stimuli": []}
    if setup.stimuli:
        stimuli = [_cornered(s, setup.grid, grid) for s in brought_forward(setup.stimuli)]
        duration = on_step(cell.horizon / 2, setup.dt)
        yield Trial("own stimuli", grid, options | {"duration": duration, "stimuli": stimuli})
    # One excited cell among resting ones, and the reverse, have the largest currents between cells.
    corner = np.zeros(shape, bool)
    corner.flat[0] = True
    duration = on_step(min(CLEARANCE, cell.horizon), setup.dt)
    for excited in (corner, ~corner):
        voltage = cell.sign * (cell.low + 1.1 * cell.span * excited)
        initial = {**cell.rest, str(setup.voltage): voltage}
        yield Trial("sharp edge", grid, options | {"duration": duration, "initial": initial})
        strong = replace(cell.pulses(0, gain=STRONGEST), region=excited)
        yield Trial("strong pulse", grid, options | {"duration": duration, "stimuli": [strong]})


def _cornered(stimulus: Stimulus, whole: Grid, small: Grid) -> Stimulus:
    """The stimulus on a box in the corner, as wide as its region or as half the small grid."""
    inside = place(stimulus.region, whole).cells(whole).reshape(whole.shape)
    box = []
    for axis, side in enumerate(small.shape):
        size = extent(inside, axis)
        box.append(slice(None if size == whole.shape[axis] else min(size, (side + 1) // 2)))
    return replace(stimulus, region=tuple(box))


def extent(cells: np.ndarray, axis: int) -> int:
    """How many layers across an axis hold some of the cells."""
    return int(np.moveaxis(cells, axis, 0).reshape(cells.shape[axis], -1).any(axis=1).sum())
