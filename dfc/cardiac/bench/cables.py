"""Short cables: how to build one, start a wave at its end, and see the wave arrive."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dfc.cardiac.bench import constants
from dfc.cardiac.bench.physiology import Physiology
from dfc.cardiac.bench.runner import Bench, Probe, Trial, idle_inputs, on_step
from dfc.cardiac.model.stimulus import Stimulus
from dfc.cardiac.sim.setup import Setup
from dfc.cardiac.tissue.diffusion_tensor import uniform_line
from dfc.cardiac.tissue.grid import Grid
from dfc.cardiac.tissue.regions import place


@dataclass(frozen=True)
class Cable:
    """A line of coupled cells that is stimulated at its start and watched at two cells.

    The grid diffuses along one axis. If it has several rows, each is a cable of its own.
    """

    grid: Grid
    stimulated: int  # how many cells at the start get the stimulus
    near: int  # the positions of the two watched cells
    far: int

    @property
    def axis(self) -> int:
        return self.grid.weights[0][0]

    @property
    def probes(self) -> tuple[Probe, Probe]:
        """The near and the far cell of the first row."""
        axes = range(len(self.grid.shape))
        near, far = (tuple(x * (axis == self.axis) for axis in axes) for x in (self.near, self.far))
        return near, far

    def at_start(self, stimulus: Stimulus, row: int | None = None) -> Stimulus:
        """The stimulus on the stimulated cells of one row, or by default of every row."""
        rows = [slice(None) if row is None else row] * self.axis
        return replace(stimulus, region=(*rows, slice(self.stimulated)))

    def trial(
        self, setup: Setup, stimuli: Iterable[Stimulus], duration: float, **options: Any
    ) -> Trial:
        """A trial on the cable under stimuli that have their regions. Inputs default to idle."""
        usual = {"duration": on_step(duration, setup.dt), "inputs": idle_inputs(setup)}
        options = usual | {"stimuli": [*stimuli]} | options
        name = f"cable along axis {self.axis}"
        if self.grid.medium:
            name = f"cable with diffusion {self.grid.strongest * (setup.dx or 1) ** 2:.3g}"
        return Trial(name, self.grid, options, probes=self.probes, is_cable=True)


class Wave(NamedTuple):
    """A wave that got to the far cell of a cable."""

    gain: float  # the strength of the pulse that started it, over that of the cell's own pulse
    near: float  # ms: its activation time at the near cell
    far: float  # ms: its activation time at the far cell
    trial: Trial


def line_grid(like: Grid, axis: int, coupling: float, length: int) -> Grid:
    """A line of cells with a `coupling` of D / dx², on which the step of another grid can run."""
    axis = like.weights[0][0] if like.medium else axis
    shape = tuple(length if other == axis else 1 for other in range(len(like.shape)))
    return uniform_line(like, shape, coupling) if like.medium else Grid(shape, ((axis, coupling),))


def covered(stimulus: Stimulus, grid: Grid) -> NDArray[np.bool_]:
    """Whether the stimulus reaches each cell, in the grid's shape."""
    return place(stimulus.region, grid).cells(grid).reshape(grid.shape)


def extent(cells: NDArray[np.bool_], axis: int) -> int:
    """How many layers across an axis hold some of the cells."""
    return int(np.moveaxis(cells, axis, 0).reshape(cells.shape[axis], -1).any(axis=1).sum())


def launch_wave(
    bench: Bench,
    cell: Physiology,
    cable: Cable,
    gains: Iterable[float],
    duration: float,
    initial: Mapping[str, float] | None = None,
) -> Wave | None:
    """The wave from the first of the `gains` whose pulse sends one to the far cell in time."""
    setup = bench.setup
    for gain in gains:
        pulse = cable.at_start(cell.pulses(0, gain=gain))
        trial = cable.trial(setup, [pulse], duration, initial=initial)
        sample = on_step(constants.SAMPLE_MS, setup.dt)
        result = bench.run(trial, sample=sample, probes=trial.probes)
        near, far = (cell.beats(result.t, trace) for trace in result.voltage.T)
        if far:
            return Wave(gain, near[0].activation if near else math.nan, far[0].activation, trial)
    return None


def transit_times(bench: Bench, cable: Cable, trial: Trial, height: float) -> NDArray[np.float64]:
    """The time that a front takes from the near cell to the far one, in each row. NaN if blocked.

    It needs no whole beat: only the front's `height`, which is negative if the voltage falls. The
    trial is run in short stretches, whatever its duration, until each front arrives or stops.
    """
    level, dt = constants.BEAT_LEVEL, bench.setup.dt
    stretch: dict[str, Any] = {"duration": on_step(constants.FRONT_STRETCH_MS, dt), "sample": dt}
    result = bench.run(trial, **stretch)
    rest = result.voltage[0]
    times = np.full(rest.shape, np.nan)
    while True:
        risen = (result.voltage - rest) / height
        after = np.argmax(risen > level, axis=0)
        new = np.isnan(times) & (after > 0)
        low, high = (np.take_along_axis(risen, i[None], 0)[0][new] for i in (after - 1, after))
        times[new] = result.t[after[new] - 1] + dt * (level - low) / (high - low)
        near, far = (times.take(cell, cable.axis) for cell in (cable.near, cable.far))
        idle = result.t[-1] - np.nan_to_num(times).max(axis=cable.axis)
        if np.all((idle > constants.FRONT_TIMEOUT_MS) | np.isfinite(far)):
            return far - near
        result = bench.run(trial, **stretch, initial=None, resume=result)
