"""The standard trials on coupled cells: waves on short cables, and a small patch of the tissue."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from dfc.cardiac.bench.cables import Cable, covered, extent, launch_wave, line_grid
from dfc.cardiac.bench.constants import CLEARANCE_MS, RESPONSE_MS
from dfc.cardiac.bench.physiology import Physiology, refractory_period
from dfc.cardiac.bench.runner import Bench, Trial, idle_inputs, on_step
from dfc.cardiac.model.step import CELL_TYPE, DIFFUSION
from dfc.cardiac.model.stimulus import Stimulus
from dfc.cardiac.sim.setup import Setup
from dfc.cardiac.tissue.grid import Grid
from dfc.cardiac.tuning.accuracy import constants
from dfc.cardiac.tuning.accuracy.cell_trials import brought_forward


@dataclass(frozen=True)
class ExaminedCable:
    """A cable with one of the tissue's couplings, and what is known of its waves."""

    cable: Cable
    gain: float = 1.0  # the pulse that starts a wave, over the isolated cell's pulse
    arrival: float | None = None  # when that wave gets to the far probe; None if it never does
    refractory: float | None = None  # how soon a second wave can follow; None if none can
    short: "ExaminedCable | None" = None  # a cable of half the length, for runs of many beats

    def trial(
        self, setup: Setup, cell: Physiology, starts: Sequence[float], end: float, gain: float = 1
    ) -> Trial:
        """A trial from rest, with pulses that are `gain` times the one that starts a wave."""
        pulses = self.cable.at_start(cell.pulses(*starts, gain=gain * self.gain))
        return self.cable.trial(setup, [pulses], end, initial=cell.rest)

    def paced(self, setup: Setup, cell: Physiology, waits: Sequence[float], gain: float) -> Trial:
        """A wave from rest, and then one for each wait, in clearances clear of block."""
        starts = [0.0]
        if self.refractory is not None:
            starts += list(np.cumsum([self.refractory + wait * CLEARANCE_MS for wait in waits]))
        tail = constants.CABLE_TAIL_APDS * cell.apd + 2 * (self.arrival or 0)
        return self.trial(
            setup, cell, starts, starts[-1] + (tail if cell.apd else cell.horizon), gain
        )


def find_cables(bench: Bench, cell: Physiology, tolerance: float) -> list[ExaminedCable]:
    """A cable for each different coupling of the tissue, long enough to measure a velocity on."""
    grid = bench.setup.grid
    axes = {weight: axis for axis, weight in grid.weights}
    if grid.medium:
        axes = dict.fromkeys((grid.medium.strongest, grid.medium.weakest), grid.weights[0][0])
    (fewest, most), multiple = constants.CABLE_CELLS, constants.CABLE_MULTIPLE
    cables = []
    for coupling, axis in axes.items():
        front = math.sqrt(coupling * max(cell.upstroke, constants.SHORTEST_UPSTROKE_MS))  # in cells
        length = multiple * round(constants.FRONTS_IN_A_CABLE * front / multiple)
        length = min(max(length, fewest), most)
        found = _examined(bench, cell, line_grid(grid, axis, coupling, length))
        half = line_grid(grid, axis, coupling, length // 2)
        near, far = (int(share * half.cells) for share in constants.SHORT_PROBE_PLACES)
        short = replace(found, cable=Cable(half, found.cable.stimulated, near, far))
        # A threshold that is crossed a step earlier or later moves a wave by up to that step,
        # which must be a small part of its time on the way.
        needed = bench.setup.dt / tolerance
        if found.arrival and found.arrival < needed and length < most:
            wanted = constants.LENGTHENING * length * needed / found.arrival
            length = min(multiple * math.ceil(wanted / multiple), most)
            found = _examined(bench, cell, line_grid(grid, axis, coupling, length))
        cables.append(replace(found, short=short))
    return cables


def wave_trials(
    setup: Setup,
    cell: Physiology,
    cables: Sequence[ExaminedCable],
    waits: Sequence[float],
    gain: float,
) -> Iterator[Trial]:
    """Premature waves on each cable, and one wave for each other cell type and end of diffusion."""
    yield from (cable.paced(setup, cell, waits, gain) for cable in cables)
    settings = [(DIFFUSION, end) for end in setup.ranges.get(DIFFUSION) or ()]
    settings += [(CELL_TYPE, number) for number in range(1, len(setup.type_states))]
    for name, value in settings:
        setting = f"{name.removeprefix('tissue.').replace('_', ' ')} {value:g}"
        for wave in (cable.paced(setup, cell, (), gain) for cable in cables):
            options = {**wave.options, "parameters": {name: value}}
            yield replace(wave, name=f"{wave.name}, {setting}", options=options)


def patch_trials(setup: Setup, cell: Physiology) -> Iterator[Trial]:
    """Unscored runs of a small patch with all the tissue's axes, which widen the ranges."""
    whole = setup.grid
    if not whole.weights:
        return
    sides = dict.fromkeys(dict(whole.weights), constants.PATCH_SIDES[len(whole.weights)])
    shape = tuple(min(size, sides.get(axis, 1)) for axis, size in enumerate(whole.shape))
    grid = Grid(shape, whole.weights)
    if whole.medium:  # its step has one coupling for all sides, which a line exercises
        grid = line_grid(whole, whole.weights[0][0], whole.strongest, grid.cells)
    options = {"inputs": idle_inputs(setup), "stimuli": []}
    if setup.stimuli:
        stimuli = [_in_a_corner(x, whole, grid) for x in brought_forward(setup.stimuli)]
        duration = on_step(cell.horizon / 2, setup.dt)
        yield Trial("own stimuli", grid, options | {"duration": duration, "stimuli": stimuli})
    # One excited cell among resting ones, and the reverse, have the largest currents between cells.
    corner = np.zeros(shape, bool)
    corner.flat[0] = True
    duration = on_step(min(CLEARANCE_MS, cell.horizon), setup.dt)
    for excited in (corner, ~corner):
        voltage = cell.sign * (cell.low + constants.SHARP_EDGE * cell.span * excited)
        initial = {**cell.rest, str(setup.voltage): voltage}
        yield Trial("sharp edge", grid, options | {"duration": duration, "initial": initial})
        strong = replace(cell.pulses(0, gain=constants.STRONGEST_GAIN), region=excited)
        yield Trial("strong pulse", grid, options | {"duration": duration, "stimuli": [strong]})


def _examined(bench: Bench, cell: Physiology, grid: Grid) -> ExaminedCable:
    """Starts a wave on a line of cells, and finds how soon another can follow it."""
    near, far = (int(share * grid.cells) for share in constants.PROBE_PLACES)
    cable = Cable(grid, grid.cells // constants.STIMULATED_PART, near, far)
    gains = () if cell.kind == "passive" else constants.LAUNCH_GAINS
    wave = launch_wave(bench, cell, cable, gains, max(RESPONSE_MS, 2 * cell.apd), cell.rest)
    if wave is None:
        return ExaminedCable(cable)
    if cell.kind == "spontaneous":
        return ExaminedCable(cable, wave.gain, wave.far)
    refractory = refractory_period(bench, cell, wave.trial, cable.probes[-1], wave.far)
    return ExaminedCable(cable, wave.gain, wave.far, refractory)


def _in_a_corner(stimulus: Stimulus, whole: Grid, patch: Grid) -> Stimulus:
    """The stimulus on a box in the patch's corner, as wide as its region or as half the patch."""
    cells, box = covered(stimulus, whole), []
    for axis, side in enumerate(patch.shape):
        size = extent(cells, axis)
        box.append(slice(None if size == whole.shape[axis] else min(size, (side + 1) // 2)))
    return replace(stimulus, region=tuple(box))
