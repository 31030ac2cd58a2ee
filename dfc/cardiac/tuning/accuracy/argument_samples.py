"""The values that a step's arguments take on the calibration runs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from dfc.cardiac.bench.physiology import Physiology
from dfc.cardiac.bench.runner import Bench, Trial, on_step
from dfc.cardiac.model.signature import Kind, Port, Signature
from dfc.cardiac.sim.results.result import Result
from dfc.cardiac.sim.setup import Setup
from dfc.cardiac.tissue.grid import Grid
from dfc.cardiac.tissue.laplacian import diffusion_matrix
from dfc.ir import REAL, Builder, Graph

SURVEY_VALUES = 1 << 23  # the most values that one run records
TIME_SHARE = 0.3  # of the rows are spread evenly in time, and the rest by how fast the states move


@dataclass(frozen=True)
class Visited:
    """Samples of a step's arguments, from which their ranges are found."""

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
    """About that many samples from a trial. Divergence gives none, or an error if `strict`."""
    setup = bench.setup
    labels = list(Signature.of(step).arguments)
    echoed = [label for label in labels if label.kind is not Kind.COUPLING]
    samples = max(SURVEY_VALUES // (len(labels) * trial.grid.cells), 2)
    result = bench.run(
        trial,
        observer=echo(echoed),
        record=echoed,
        sample=on_step(trial.options["duration"] / samples + setup.dt / 2, setup.dt),
        on_overflow="raise" if strict else "flag",
    )
    optional = not (trial.lanes or trial.probes)  # as a small copy of the tissue is
    if result.saturated or (optional and cell.is_unsound(result, by_port=True).any()):
        return None
    values = {
        label: _column(result, label, trial.grid).reshape(len(result.t), -1) for label in labels
    }
    if trial.kind != "own":  # an instant below zero may fall between the samples that vet a lane
        values |= {
            Port.state(x): values[Port.state(x)].clip(min=floor) for x, floor in cell.floors.items()
        }
    picked = _thinned(values, rows)
    scored = np.full(trial.grid.cells, bool(trial.probes))
    scored[: len(trial.lanes)] = [lane.scored for lane in trial.lanes]
    scored &= trial.kind != "stress"  # they would widen the margins round an ordinary beat
    return Visited({label: v[picked] for label, v in values.items()}, scored[picked[1]])


def at_the_ends(setup: Setup, step: Graph, inputs: Mapping[str, float], stimulus: float) -> Visited:
    """The initial state with the stimulus, each input and each parameter at either end in turn."""
    usual = dict.fromkeys(Signature.of(step).arguments, 0.0)
    ends = {port: (-stimulus, stimulus) for port in usual if port.kind is Kind.STIMULUS}
    usual |= Kind.STATE.by_port(setup.initial) | Kind.INPUT.by_port(inputs)
    usual |= Kind.PARAMETER.by_port(setup.parameters)
    for kind, ranges in ((Kind.INPUT, setup.inputs), (Kind.PARAMETER, setup.ranges)):
        ends |= {kind.port(name): bounds for name, bounds in ranges.items() if bounds}
    rows = [usual, *(usual | {label: end} for label, both in ends.items() for end in both)]
    points: dict[str, NDArray[np.float64]] = {
        label: np.array([row[label] for row in rows]) for label in usual
    }
    return Visited(points, np.zeros(len(rows), bool))


def echo(ports: Sequence[Port]) -> Graph:
    """An observer that lets a run record the step's arguments, under their labels."""
    builder = Builder("echo")
    for port in ports:
        builder.ret(Port.output(port).label, builder.add("arg", (), REAL, label=port.label))
    return builder.finish()


def _column(result: Result, port: Port, grid: Grid) -> NDArray[np.float64]:
    """An argument's values in a run. A coupling is computed from the voltages."""
    if port.kind is not Kind.COUPLING:
        return result[port]
    axis, weights = port.axis, dict(grid.weights)
    if axis not in weights:
        return np.zeros_like(result.voltage)
    if grid.medium or grid.mask or grid.periodic:
        matrix = diffusion_matrix(grid if grid.medium else replace(grid, weights=((axis, 1.0),)))
        voltages = np.reshape(result.voltage, (len(result.t), -1))
        return voltages @ matrix.T / (weights[axis] if grid.medium else 1)
    margins = [(1, 1) if other == axis + 1 else (0, 0) for other in range(result.voltage.ndim)]
    return np.diff(np.pad(result.voltage, margins, mode="reflect"), n=2, axis=axis + 1)


def _thinned(values: Mapping[Port, NDArray[np.float64]], rows: int) -> tuple[NDArray[np.intp], ...]:
    """The samples and cells to keep: dense where the states move fast, with every extreme."""
    shape = next(iter(values.values())).shape
    movement = np.zeros(shape)
    for label, value in values.items():
        if label.kind is Kind.STATE and (size := np.ptp(value)):
            movement[:-1] += np.abs(np.diff(value, axis=0)) / size
    weights = TIME_SHARE + (1 - TIME_SHARE) * movement / (movement.mean() or 1)
    total = np.cumsum(weights.T)  # cell after cell, so that each is followed through time
    cells, samples = np.divmod(np.searchsorted(total, np.linspace(0, total[-1], rows)), shape[0])
    extremes = [find(value) for value in values.values() for find in (np.argmin, np.argmax)]
    return np.unravel_index(np.union1d(samples * shape[1] + cells, extremes), shape)
