"""Runs the representative cells of a run on the bench, at any dt and method."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dfc.cardiac.bench.cables import Cable, transit_times
from dfc.cardiac.bench.from_model import model_bench
from dfc.cardiac.bench.runner import Bench, isolated_cells, lane_values, scaled_state
from dfc.cardiac.model.caching import cached_per_model
from dfc.cardiac.model.integrators.ode_system import Ranges
from dfc.cardiac.model.model import Model
from dfc.cardiac.model.step import DIFFUSION
from dfc.cardiac.model.stimulus import Stimulus
from dfc.cardiac.sim.results.result import Result
from dfc.cardiac.timestep import constants
from dfc.cardiac.timestep.representative_cells import CellGroup, InputSeries, RepresentativeCell
from dfc.cardiac.tissue.grid import Grid
from dfc.util.errors import DfcWarning


class Stepping(NamedTuple):
    """A time step in ms, and the integration method that takes it."""

    dt: float
    method: str


class GroupRunner:
    """Runs groups of one model's cells, with a bench for each stepping. Divergence is an error.

    `ranges` are those of the parameters that each cell has a value for.
    """

    def __init__(self, model: Model, ranges: Ranges) -> None:
        self.model, self.ranges = model, ranges
        self._bench = cache(self._make_bench)
        self._coupled = model.copy()
        self._coupled.parameters[DIFFUSION] = 1.0  # so that one step serves every coupling

    def run(self, group: CellGroup, stepping: Stepping, **options: Any) -> Result:
        """Runs the cells side by side, with some run options replaced."""
        bench, lanes = self._bench(stepping, ()), [cell.lane for cell in group.cells]
        duration = options.setdefault("duration", group.length)
        options = {"sample": group.sample, "record": group.record, **options}
        inputs = group.inputs_on_steps(duration, stepping.dt)
        trial = isolated_cells(
            bench.setup,
            lanes,
            duration,
            inputs,
            width=len(lanes),
            start=group.start,
            share_regions=True,
        )
        return bench.run(trial, **options)

    def perturbed(self, group: CellGroup) -> CellGroup:
        """The group with a change that is far too small to matter, unless its cells are chaotic.

        A cell with a voltage gets a holding current, since a change of its start would die away.
        """

        def changed(cell: RepresentativeCell) -> RepresentativeCell:
            if (voltage := self.model.voltage) is None:
                state = scaled_state(dict(cell.state), 1 - constants.STATE_PERTURBATION)
                return replace(cell, state=tuple(state.items()))
            size = constants.HOLDING_PERTURBATION * max(abs(self.model.initial[voltage]), 1)
            holding = Stimulus(size, start=group.start, duration=group.length)
            return replace(cell, stimuli=(*cell.stimuli, holding))

        return replace(group, cells=tuple(map(changed, group.cells)))

    def transits(
        self, group: CellGroup, couplings: Sequence[float], height: float, stepping: Stepping
    ) -> NDArray[np.float64]:
        """The time that a wave of that height takes along a cable of each cell. NaN if none passes.

        There is a row for each of the `couplings`, D / dx². The first sets the cables' length.
        """
        shortest, longest = constants.QUARTER_CELLS
        quarter = min(shortest + round(constants.QUARTER_REACH * math.sqrt(couplings[0])), longest)
        # Where the equations jump, the velocity varies with when in a step each cell gets there.
        copies = math.ceil(constants.CABLES[0] / len(group.cells))
        lanes = [cell.lane for cell in group.cells] * copies
        grid = Grid((len(lanes), 4 * quarter), ((1, couplings[0]),))
        cable = Cable(grid, quarter, *(int(x * quarter) for x in constants.PROBE_QUARTERS))
        pulse = Stimulus(constants.CABLE_PULSE * height, duration=1)
        pulses = [
            cable.at_start(replace(pulse, start=constants.CABLE_STAGGER_MS * row), row)
            for row in range(len(lanes))
        ]
        bench = self._bench(stepping, grid.weights)
        inputs = {x: y.values[0] if isinstance(y, InputSeries) else y for x, y in group.inputs}
        times = []
        for coupling in couplings:
            values = lane_values(bench.setup, lanes, grid.shape)
            values["parameters"][DIFFUSION] = coupling / couplings[0]
            trial = cable.trial(bench.setup, pulses, 0, inputs=inputs, **values)
            times.append(transit_times(bench, cable, trial, height))
        return np.where(np.greater(times, constants.SHORTEST_TRANSIT_MS), times, np.nan)

    def _make_bench(self, stepping: Stepping, weights: tuple[tuple[int, float], ...]) -> Bench:
        model, ranges = self.model, dict(self.ranges)
        if weights:
            model, ranges = self._coupled, ranges | {DIFFUSION: None}
        with warnings.catch_warnings(action="ignore", category=DfcWarning):  # the real run warns
            return model_bench(model, *stepping, weights=weights, ranges=ranges, strict=True)


@cached_per_model
def group_runner(model: Model, ranges: Ranges) -> GroupRunner:
    """The runner for a model, which is kept with its compiled code."""
    return GroupRunner(model.copy(), ranges)
