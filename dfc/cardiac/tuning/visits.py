"""The values that a step's arguments take on the calibration runs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from dfc.cardiac.bench.bench import Bench, Trial, on_step
from dfc.cardiac.bench.physiology import Physiology
from dfc.cardiac.model.step import COUPLING, INPUT, OUTPUT, PARAMETER, STATE, STIMULUS
from dfc.cardiac.sim.result import Result
from dfc.cardiac.sim.setup import Setup
from dfc.cardiac.tissue.grid import Grid
from dfc.cardiac.tissue.laplacian import diffusion_matrix
from dfc.ir import REAL, Builder, Graph

SURVEY_VALUES = 1 << 23  # recorded in one run
TIME_SHARE = 0.3  # of the rows are spread evenly in time, and the rest by how fast the states move


@dataclass(frozen=True)
class Visited:
    points: Mapping[str, NDArray[np.float64]]  # by argument; entry i of each is one cell's step
    scored: NDArray[np.bool_]  # whether accuracy is judged there, or only that nothing overflows

    @staticmethod
    def join(parts: Sequence["Visited"]) -> "Visited":
        points = {
            label: np.concatenate([part.points[label] for part in parts])
            for label in parts[0].points
        }
        return Visited(points, np.concatenate([part.scored for part in parts]))


def survey(
    bench: Bench, step: Graph, cell: Physiology, trial: Trial, rows: int, *, strict: bool
) -> Visited | None:
    """About that many rows of a trial. If it diverges that is an error, or else there are none."""
    setup = bench.setup
    labels = list(step.labelled("arg"))
    echoed = [label for label in labels if not label.startswith(COUPLING)]
    samples = max(SURVEY_VALUES // (len(labels) * trial.grid.cells), 2)
    result = bench.run(
        trial,
        observer=echo(echoed),
        record=echoed,
        sample=on_step(trial.options["duration"] / samples + setup.dt / 2, setup.dt),
        on_overflow="raise" if strict else "flag",
    )
    optional = not (trial.lanes or trial.probes)  # as a small copy of the tissue is
    if result.saturated or (optional and cell.is_unsound(result, STATE).any()):
        return None
    values = {
        label: _column(result, label, trial.grid).reshape(len(result.t), -1) for label in labels
    }
    if trial.kind != "own":  # an instant below zero may fall between the samples that vet a lane
        values |= {STATE + x: values[STATE + x].clip(min=floor) for x, floor in cell.floors.items()}
    picked = _thinned(values, rows)
    scored = np.full(trial.grid.cells, bool(trial.probes))
    scored[: len(trial.lanes)] = [lane.scored for lane in trial.lanes]
    scored &= trial.kind != "stress"  # they would widen the margins round an ordinary beat
    return Visited({label: v[picked] for label, v in values.items()}, scored[picked[1]])


def at_the_ends(setup: Setup, step: Graph, inputs: Mapping[str, float], stimulus: float) -> Visited:
    """The initial state with the stimulus, each input and each parameter at either end in turn."""
    usual = dict.fromkeys(step.labelled("arg"), 0.0)
    ends = {STIMULUS: (-stimulus, stimulus)} if STIMULUS in usual else {}
    for prefix, values in ((STATE, setup.initial), (INPUT, inputs), (PARAMETER, setup.parameters)):
        usual |= {prefix + name: value for name, value in values.items()}
    for prefix, ranges in ((INPUT, setup.inputs), (PARAMETER, setup.ranges)):
        ends |= {prefix + name: bounds for name, bounds in ranges.items() if bounds}
    rows = [usual, *(usual | {label: end} for label, both in ends.items() for end in both)]
    points = {label: np.array([row[label] for row in rows]) for label in usual}
    return Visited(points, np.zeros(len(rows), bool))


def echo(labels: Sequence[str]) -> Graph:
    """An observer that lets a run record the step's arguments, under their labels."""
    builder = Builder("echo")
    for label in labels:
        builder.ret(OUTPUT + label, builder.add("arg", (), REAL, label=label))
    return builder.finish()


def _column(result: Result, label: str, grid: Grid) -> NDArray[np.float64]:
    if not label.startswith(COUPLING):
        return result[label]
    axis, weights = int(label.removeprefix(COUPLING)), dict(grid.weights)
    if axis not in weights:
        return np.zeros_like(result.voltage)
    if grid.medium or grid.mask or grid.periodic:
        matrix = diffusion_matrix(grid if grid.medium else replace(grid, weights=((axis, 1.0),)))
        voltages = np.reshape(result.voltage, (len(result.t), -1))
        return voltages @ matrix.T / (weights[axis] if grid.medium else 1)
    margins = [(1, 1) if other == axis + 1 else (0, 0) for other in range(result.voltage.ndim)]
    return np.diff(np.pad(result.voltage, margins, mode="reflect"), n=2, axis=axis + 1)


def _thinned(values: Mapping[str, NDArray[np.float64]], rows: int) -> tuple[NDArray[np.intp], ...]:
    """The samples and cells to keep: dense where the states move fast, with every extreme."""
    shape = next(iter(values.values())).shape
    movement = np.zeros(shape)
    for label, value in values.items():
        if label.startswith(STATE) and (size := np.ptp(value)):
            movement[:-1] += np.abs(np.diff(value, axis=0)) / size
    weights = TIME_SHARE + (1 - TIME_SHARE) * movement / (movement.mean() or 1)
    total = np.cumsum(weights.T)  # cell after cell, so that each is followed through time
    cells, samples = np.divmod(np.searchsorted(total, np.linspace(0, total[-1], rows)), shape[0])
    extremes = [find(value) for value in values.values() for find in (np.argmin, np.argmax)]
    return np.unravel_index(np.union1d(samples * shape[1] + cells, extremes), shape)
