"""Runs the trials from which a step is chosen: cells side by side, and short cables."""

import math
import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dfc.cardiac.bench.trial_cells import Cell, Series, Trial, held_inputs
from dfc.cardiac.model.caching import remembered
from dfc.cardiac.model.integrators.integrate import make_step
from dfc.cardiac.model.integrators.system import Ranges
from dfc.cardiac.model.model import Model
from dfc.cardiac.model.step import DIFFUSION, TIME
from dfc.cardiac.model.stimulus import Stimulus
from dfc.cardiac.sim.engines.reference import Reference
from dfc.cardiac.sim.result import Result, Snapshot
from dfc.cardiac.sim.run import run
from dfc.cardiac.sim.setup import Setup
from dfc.cardiac.tissue.grid import Grid
from dfc.cardiac.tissue.tissue import Tissue
from dfc.ir import REAL
from dfc.util.errors import DfcWarning

DISTURBANCE = 1e-9  # of each state, in a system with no voltage
HOLDING = 1e-8  # of the voltage, each ms: a disturbance that does not die away
MOST_CELLS = 64  # in each quarter of a cable
FEWEST_CABLES = 3
STRETCH, PATIENCE = 10.0, 50.0  # ms: how often a wave is looked for, and how long it may stand
THRESHOLD = 0.4  # of a wave's height


class Stepping(NamedTuple):
    dt: float
    method: str


def runner(tissue: Tissue, dt: float, method: str) -> Callable[..., Result]:
    """Takes a run's options."""
    step = make_step(tissue.model, dt=dt, method=method, weights=tissue.grid.weights)
    engine = Reference(step.graph, tissue.grid, step.voltage)
    inputs = held_inputs(tissue.model.inputs)
    return partial(run, Setup.of(tissue, dt, method), engine, inputs=inputs, compress=False)


@remembered
def bench_of(model: Model, ranges: Ranges) -> "Bench":
    return Bench(model.copy(), ranges)


class Bench:
    """Runs cells of one model. `ranges` are of the parameters that each has a value for."""

    def __init__(self, model: Model, ranges: Ranges) -> None:
        self.model, self.ranges = model, ranges
        self._runner = cache(self._make_runner)
        self._coupled = model.copy()
        self._coupled.parameters[DIFFUSION] = 1.0

    def cells(self, trial: Trial, stepping: Stepping, **options: Any) -> Result:
        """The trial, with some options of the run changed."""
        stretch = (trial.start, options.get("duration", trial.length), stepping.dt)
        inputs = {x: y.on_steps(*stretch) if isinstance(y, Series) else y for x, y in trial.inputs}
        usual = {"duration": trial.length, "sample": trial.sample, "record": trial.record}
        protocols = [cell.stimuli for cell in trial.cells]
        stimuli = [
            replace(stimulus, region=np.array([own == protocol for own in protocols]))
            for protocol in dict.fromkeys(protocols)
            for stimulus in protocol
        ]
        state = _columns(cell.state for cell in trial.cells)
        held = Snapshot(trial.start, (len(trial.cells),), state, dict.fromkeys(state, REAL))
        with warnings.catch_warnings(action="ignore", category=DfcWarning):  # the real run warns
            return self._runner(Grid(held.shape), stepping)(
                parameters=_columns(cell.parameters for cell in trial.cells),
                inputs=inputs,
                stimuli=stimuli,
                resume=Result(np.zeros(0), {}, held, *stepping, self.model.voltage, None, None),
                **usual | options,
            )

    def disturbed(self, trial: Trial) -> Trial:
        """The same but for a push that is far too small to matter, unless the cells are chaotic."""
        voltage = self.model.voltage
        holding = []
        if voltage is not None:
            size = HOLDING * max(abs(self.model.initial[voltage]), 1)
            holding.append(Stimulus(size, start=trial.start, duration=trial.length))

        def pushed(cell: Cell) -> Cell:
            if holding:
                return replace(cell, stimuli=(*cell.stimuli, *holding))
            state = ((x, y if x == TIME else y * (1 - DISTURBANCE)) for x, y in cell.state)
            return replace(cell, state=tuple(state))

        return replace(trial, cells=tuple(map(pushed, trial.cells)))

    def delays(
        self, trial: Trial, couplings: Sequence[float], height: float, stepping: Stepping
    ) -> NDArray[np.float64]:
        """How long a wave of that height takes over the middle of a cable. NaN if none passes.

        There is a cable of each cell, at each D / dx². The first of those sets their length.
        """
        quarter = min(8 + round(4 * math.sqrt(couplings[0])), MOST_CELLS)
        near, far = 3 * quarter // 2, 13 * quarter // 4
        # Where the equations jump, the velocity varies with when in a step each cell gets there.
        cells = trial.cells * math.ceil(FEWEST_CABLES / len(trial.cells))
        grid = Grid((len(cells), 4 * quarter), ((1, couplings[0]),))
        pulses = [
            Stimulus(0.6 * height, start=0.037 * row, duration=1, region=np.s_[row, :quarter])
            for row in range(len(cells))
        ]

        def along(columns: dict[str, NDArray[np.float64]]) -> dict[str, Any]:
            return {name: np.broadcast_to(x[:, None], grid.shape) for name, x in columns.items()}

        initial = along(_columns(cell.state for cell in cells))
        parameters = along(_columns(cell.parameters for cell in cells))
        go = partial(
            self._runner(grid, stepping),
            duration=STRETCH,
            sample=stepping.dt,
            stimuli=pulses,
            inputs={x: y.values[0] if isinstance(y, Series) else y for x, y in trial.inputs},
        )
        delays = []
        for coupling in couplings:
            at = partial(go, parameters=parameters | {DIFFUSION: coupling / couplings[0]})
            times = _arrivals(at, initial, height, far)
            delays.append(times[:, far] - times[:, near])
        # Cells that fire of themselves do so all at once.
        return np.where(np.greater(delays, 1e-3), delays, np.nan)

    def _make_runner(self, grid: Grid, stepping: Stepping) -> Callable[..., Result]:
        model, runtime = self.model, dict(self.ranges)
        if grid.weights:
            model, runtime = self._coupled, runtime | {DIFFUSION: None}
        dt, method = stepping
        step = make_step(model, dt=dt, method=method, weights=grid.weights, runtime=runtime)
        setup = Setup.of(Tissue(model, (), stimuli=()), dt, method, dict.fromkeys(runtime))
        engine = Reference(step.graph, grid, step.voltage)
        return partial(run, replace(setup, grid=grid, formulas=()), engine, compress=False)


def _columns(rows: Iterable[tuple[tuple[str, float], ...]]) -> dict[str, NDArray[np.float64]]:
    tables = [dict(row) for row in rows]
    return {name: np.array([table[name] for table in tables]) for name in tables[0]}


def _arrivals(
    go: Callable[..., Result], initial: dict[str, Any], height: float, far: int
) -> NDArray[np.float64]:
    """When each cell of each cable rose, up to when all waves have reached `far` or stopped."""
    result = go(initial=initial)
    rest = result.voltage[0]
    times = np.full(rest.shape, np.nan)
    while True:
        risen = (result.voltage - rest) / height
        after = np.argmax(risen > THRESHOLD, axis=0)
        new = np.isnan(times) & (after > 0)
        low, high = (np.take_along_axis(risen, i[None], 0)[0][new] for i in (after - 1, after))
        times[new] = result.t[after[new] - 1] + result.dt * (THRESHOLD - low) / (high - low)
        stood = result.t[-1] - np.nan_to_num(times).max(axis=1) > PATIENCE
        if np.all(stood | np.isfinite(times[:, far])):
            return times
        result = go(resume=result)
