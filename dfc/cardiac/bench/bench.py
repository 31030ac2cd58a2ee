"""Trials, and the running of a step or a cell through them."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from dfc.cardiac.jobs.job import TissueEngine
from dfc.cardiac.model.step import COUPLING
from dfc.cardiac.model.stimulus import Stimulus
from dfc.cardiac.sim.engines.reference import Reference
from dfc.cardiac.sim.result import Result
from dfc.cardiac.sim.run import run
from dfc.cardiac.sim.setup import Setup
from dfc.cardiac.sim.timing import times
from dfc.cardiac.tissue.grid import Grid
from dfc.ir import REAL, Builder, Graph, Node, rewrite
from dfc.util.errors import DfcWarning

LANES = 16  # isolated cells run this many at a time, which fills the widest vector registers

# A standard trial keeps clear of block. A stress trial does not, and has wider bounds. The user's
# own run is held to the full tolerance wherever it goes.
Kind = Literal["standard", "stress", "own"]


@dataclass(frozen=True)
class Lane:
    """One isolated cell's protocol."""

    name: str
    stimuli: tuple[Stimulus, ...] = ()
    initial: Mapping[str, float] = field(default_factory=dict)
    parameters: Mapping[str, float] = field(default_factory=dict)
    scored: bool = True  # if not, it need only stay within the formats


@dataclass(frozen=True)
class Trial:
    """One run: of isolated cells, each with its own protocol, or of coupled ones."""

    name: str
    grid: Grid
    options: Mapping[str, Any]  # for the driver
    lanes: tuple[Lane, ...] = ()
    probes: tuple[tuple[int, ...], ...] = ()  # the cells to score, where there are no lanes
    kind: Kind = "standard"
    is_cable: bool = False  # the probes are then a near and a far cell, which give a velocity


def pack(
    setup: Setup,
    name: str,
    lanes: Sequence[Lane],
    duration: float,
    inputs: Mapping[str, Any],
    width: int = LANES,
) -> Trial:
    """Protocols as the cells of one run. Spare cells repeat the first, so runs share their code."""
    cells = [*lanes, *[lanes[0]] * (width - len(lanes))]
    options = {
        "duration": on_step(duration, setup.dt),
        "initial": _by_cell(setup.initial, [lane.initial for lane in cells]),
        "parameters": _by_cell(setup.parameters, [lane.parameters for lane in cells]),
        "inputs": inputs,
        "stimuli": [replace(s, region=i) for i, lane in enumerate(cells) for s in lane.stimuli],
    }
    return Trial(name, Grid((width,)), options, tuple(lanes))


def on_step(time: float, dt: float) -> float:
    """The nearest time that is one step or more."""
    return float(times(max(round(time / dt), 1), dt))


def _by_cell(defaults: Mapping[str, float], cells: list[Mapping[str, float]]) -> dict[str, Any]:
    return {
        name: np.array([cell.get(name, default) for cell in cells])
        for name, default in defaults.items()
    }


class Bench:
    """Runs a real step on the reference engine, or a cell on the native one, on any grid."""

    def __init__(self, setup: Setup, graph: Graph) -> None:
        self.setup = setup
        self._graph = graph
        self._engines: dict[Grid, TissueEngine] = {}

    def run(self, trial: Trial, *, observer: Graph | None = None, **options: Any) -> Result:
        """The trial, with some options added or changed. An overflow is only flagged."""
        if trial.grid not in self._engines:
            self._engines[trial.grid] = self._engine(trial.grid)
        setup = replace(self.setup, grid=trial.grid, observer=observer or self.setup.observer)
        if trial.grid is not self.setup.grid:
            setup = replace(setup, regional={})
        every: dict[str, Any] = {"on_overflow": "flag", "compress": False}
        every |= {**trial.options, **options}
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DfcWarning)  # what they warn of is being measured
            return run(setup, self._engines[trial.grid], **every)

    def _engine(self, grid: Grid) -> TissueEngine:
        graph = _coupled_along(self._graph, grid)
        if any(node.format == REAL for _, node in graph.find("arg")):
            return Reference(graph, grid, self.setup.voltage)
        from dfc.arith.functions import expand_functions
        from dfc.cardiac.sim.engines.golden import tissue_engine

        return tissue_engine(expand_functions(graph), grid, self.setup.voltage)


def _coupled_along(graph: Graph, grid: Grid) -> Graph:
    """The same block with no current along the axes that the grid lacks."""
    kept = {f"{COUPLING}{axis}" for axis, _ in grid.weights}

    def rule(builder: Builder, node: Node, args: list[int]) -> int | None:
        unused = (
            node.op == "arg" and node["label"].startswith(COUPLING) and node["label"] not in kept
        )
        return builder.constant(0, node.format) if unused else None

    return rewrite(graph, rule)
