"""Trials, and the bench that runs a step or a cell block through them.

Nothing here needs a model's equations, so a saved design can be checked without sympy.
"""

import copy
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from dfc.cardiac.jobs.interface import TissueEngine
from dfc.cardiac.model.signature import Signature
from dfc.cardiac.model.step import TIME, TIMERS
from dfc.cardiac.model.stimulus import Stimulus, as_stimuli, refuse_shocks
from dfc.cardiac.sim.engines.reference import Reference
from dfc.cardiac.sim.results.result import Result, Snapshot
from dfc.cardiac.sim.running.per_cell_conditions import own_pacing
from dfc.cardiac.sim.running.run import run
from dfc.cardiac.sim.setup import Setup
from dfc.cardiac.sim.time_points import times
from dfc.cardiac.tissue.grid import Grid
from dfc.ir import REAL, Builder, Graph, Node, rewrite, verify
from dfc.util.errors import DfcWarning

LANES = 16  # isolated cells run this many at a time, which fills the widest vector registers
TIME_STATES = (TIME, *TIMERS)  # the states that hold a time, and not a quantity of the model

RunOptions = Mapping[str, Any]  # the keyword arguments of one run
Probe = tuple[int, ...]  # the index of a cell in a grid

# A standard trial keeps clear of conduction block. A stress trial does not, and has wider bounds.
# The user's own run is held to the full tolerance wherever it goes.
TrialKind = Literal["standard", "stress", "own"]


@dataclass(frozen=True)
class Lane:
    """The protocol of one isolated cell. What it leaves out is as in the bench's setup."""

    name: str
    stimuli: tuple[Stimulus, ...] = ()
    initial: Mapping[str, float] = field(default_factory=dict)
    parameters: Mapping[str, float] = field(default_factory=dict)
    scored: bool = True  # whether its errors are measured; if not, it must only not overflow
    required: bool = False  # whether its divergence in float64 is an error, and no cause to skip it
    holding: bool = False  # whether it is under a holding current throughout


@dataclass(frozen=True)
class Trial:
    """One short test run: of isolated cells, each with its own protocol, or of coupled cells."""

    name: str
    grid: Grid
    options: RunOptions
    lanes: tuple[Lane, ...] = ()
    probes: tuple[Probe, ...] = ()  # the cells to score, where there are no lanes
    kind: TrialKind = "standard"
    is_cable: bool = False  # the probes are then a near and a far cell, which give a velocity
    from_calibrate: bool = False  # whether the user listed it in `calibrate=`


class Bench:
    """Runs trials of a step on the reference engine, or of a cell block on the native one.

    A trial may have any grid, and the code for each grid is compiled once. A run that diverges or
    overflows raises an error if the bench is `strict`, and is otherwise only flagged.
    """

    def __init__(self, setup: Setup, graph: Graph, *, strict: bool = False) -> None:
        self.setup = setup
        self._graph, self._strict = graph, strict
        self._engines: dict[Grid, TissueEngine] = {}

    def with_setup(self, setup: Setup) -> "Bench":
        """A bench for other cells of the same model, which shares this one's compiled code."""
        other = copy.copy(self)
        other.setup = setup
        return other

    def run(self, trial: Trial, *, observer: Graph | None = None, **options: Any) -> Result:
        """Runs the trial, with some of its run options added or replaced."""
        if trial.grid not in self._engines:
            self._engines[trial.grid] = self._engine(trial.grid)
        setup = replace(self.setup, grid=trial.grid, observer=observer or self.setup.observer)
        if trial.grid is not self.setup.grid:
            setup = replace(setup, regional={})
        every: dict[str, Any] = {"on_overflow": "raise" if self._strict else "flag"}
        every |= {"compress": False, **trial.options, **options}
        # A trial provokes on purpose what a run warns of.
        with warnings.catch_warnings(action="ignore", category=DfcWarning):
            return run(setup, self._engines[trial.grid], **every)

    def _engine(self, grid: Grid) -> TissueEngine:
        graph = _without_absent_axes(self._graph, grid, self.setup.voltage)
        if any(node.format == REAL for _, node in graph.find("arg")):
            # What a trial decides, such as a design's formats, must not hang on a rewrite.
            return Reference(graph, grid, self.setup.voltage, as_written=True)
        # These are slow to import, and a float64 run needs neither.
        from dfc.arith.functions import expand_functions
        from dfc.cardiac.sim.engines.native import NativeTissue

        return NativeTissue.of_cell(expand_functions(graph), grid, self.setup.voltage)


def isolated_cells(
    setup: Setup,
    lanes: Sequence[Lane],
    duration: float,
    inputs: Mapping[str, Any] | None = None,
    *,
    width: int = LANES,
    start: float | None = None,
    share_regions: bool = False,
) -> Trial:
    """A trial of `width` uncoupled cells, one for each lane. By default the inputs are idle.

    Spare cells repeat the first lane, so that trials share their compiled code. With a `start`, the
    trial begins at that time. With `share_regions`, lanes with the same stimuli share one copy of
    them, which runs faster but cannot be varied lane by lane.
    """
    cells = [*lanes, *[lanes[0]] * (width - len(lanes))]
    protocols = [lane.stimuli for lane in cells]
    regions: Iterable[tuple[Any, tuple[Stimulus, ...]]] = enumerate(protocols)
    if share_regions:
        regions = ((np.array([own == x for own in protocols]), x) for x in dict.fromkeys(protocols))
    options = {
        "duration": on_step(duration, setup.dt),
        **lane_values(setup, cells, (width,)),
        "inputs": idle_inputs(setup) if inputs is None else inputs,
        "stimuli": [replace(x, region=region) for region, stimuli in regions for x in stimuli],
    }
    if start is not None:
        state = options.pop("initial")
        held = Snapshot(start, (width,), state, dict.fromkeys(state, REAL))
        stepping = (setup.dt, setup.method, setup.voltage)
        options["resume"] = Result(np.zeros(0), {}, held, *stepping, None, None)
    return Trial("isolated cells", Grid((width,)), options, tuple(lanes))


def lane_values(setup: Setup, lanes: Sequence[Lane], shape: tuple[int, ...]) -> dict[str, Any]:
    """The options `initial` and `parameters` that give each lane one row of a grid."""

    def by_row(defaults: Mapping[str, float], rows: list[Mapping[str, float]]) -> dict[str, Any]:
        columns = {name: [row.get(name, x) for row in rows] for name, x in defaults.items()}
        return {name: np.full(shape[::-1], column).T for name, column in columns.items()}

    return {
        "initial": by_row(setup.initial, [lane.initial for lane in lanes]),
        "parameters": by_row(setup.parameters, [lane.parameters for lane in lanes]),
    }


def on_step(time: float, dt: float) -> float:
    """The nearest multiple of dt that is at least one step."""
    return float(times(max(round(time / dt), 1), dt))


def idle_inputs(setup: Setup) -> dict[str, float]:
    """Each input as near to zero as its range allows."""
    return {name: float(np.clip(0, *(ends or (0, 0)))) for name, ends in setup.inputs.items()}


def first_inputs(options: RunOptions) -> dict[str, Any]:
    """The value that each of a run's inputs has at the first step."""
    return {name: np.ravel(values)[0] for name, values in (options.get("inputs") or {}).items()}


def stimuli_of(setup: Setup, options: RunOptions) -> tuple[Stimulus, ...]:
    """The stimuli that a run gets: those that it names, or else the tissue's own."""
    given = options.get("stimuli")
    if given is None:
        return own_pacing(setup, options.get("parameters"))
    return refuse_shocks(as_stimuli(given))


def scaled_state(state: Mapping[str, Any], factor: float) -> dict[str, Any]:
    """A state with every quantity but time multiplied by a factor, as a small perturbation."""
    return {name: x if name in TIME_STATES else x * factor for name, x in state.items()}


def probes_at(cells: Iterable[int], grid: Grid) -> list[Probe]:
    """The indices in a grid of the cells with those numbers."""
    return [tuple(map(int, np.unravel_index(cell, grid.shape))) for cell in cells]


def _without_absent_axes(graph: Graph, grid: Grid, voltage: str | None) -> Graph:
    """The same block with no current along the axes on which the grid has no diffusion."""
    absent = {
        coupling.port
        for each in Signature.of(graph, voltage).fields
        for axis, coupling in each.couplings.items()
        if axis not in dict(grid.weights)
    }

    def rule(builder: Builder, node: Node, args: list[int]) -> int | None:
        unused = node.op == "arg" and node["label"] in absent
        return builder.constant(0, node.format) if unused else None

    return verify(rewrite(graph, rule), after="removing absent axes")
