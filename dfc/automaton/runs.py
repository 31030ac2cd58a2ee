"""Runs of the automaton on any engine: whole ones, and live ones that advance on request."""

import os
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dfc.automaton.automaton import MeshAutomaton
from dfc.automaton.rules import REST, AutomatonEngine, AutomatonJob, Rules, checked_span
from dfc.cardiac.tissue.meshes.geometry import Array
from dfc.cardiac.tissue.meshes.mesh import Mesh
from dfc.util.checks import is_whole
from dfc.util.errors import DfcError, warn
from dfc.util.keywords import suggests_keywords
from dfc.util.progress import progress

MAX_STEPS = 10**9


@dataclass(frozen=True, eq=False, repr=False)
class AutomatonResult:
    """The end of a run: each point's last timer, and its first excitation's step, or infinity."""

    mesh: Mesh
    steps: int
    arrival: Array
    timers: Array

    def __repr__(self) -> str:
        reached = (self.arrival <= self.steps).sum()
        return (
            f"<Result of {self.steps:,} steps: {reached:,} of {len(self.arrival):,} points fired>"
        )

    def plot(self, *, ax: Any = None) -> Any:
        """Draws the arrivals on the mesh's surface, and gives the axes."""
        return self.mesh.plot(self.arrival, ax=ax, label="Arrival, ms")

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the mesh with `arrival` and `timers`: as .vtu for ParaView, say."""
        self.mesh.save(path, values={"arrival": self.arrival, "timers": self.timers})


class AutomatonState:
    """Every point's timer and first arrival at one step. It starts at step 0, at rest."""

    def __init__(self, mesh: Mesh) -> None:
        self.mesh, self.step = mesh, 0
        self.timers = np.full(len(mesh.points), REST, np.int16)
        self._arrival = np.full(len(mesh.points), np.inf)
        self._duplicates = np.flatnonzero(mesh.first_copy != np.arange(len(mesh.points)))

    def advance(
        self, engine: AutomatonEngine, rules: Rules, steps: int, excite: Mapping[int, Array]
    ) -> None:
        """Takes some steps, in as many jobs as the engine needs. `excite` is by steps from now."""
        most = engine.most_steps
        with progress("Running the automaton", steps) if steps > most else nullcontext() as advance:
            for first in range(0, max(steps, 1), most):
                some = min(most, steps - first)
                due = {n - first: excite[n] for n in excite if first <= n <= first + some}
                timers = engine(
                    AutomatonJob(rules, self.timers, self.step, some, due), self._arrival
                )
                self.timers, self.step = timers, self.step + some
                if advance:
                    advance(some)

    def all_timers(self) -> Array:
        """A copy of the timers, in which each duplicate point has that of its first copy."""
        return self._with_duplicates(self.timers.copy())

    def all_arrivals(self) -> Array:
        """Each point's first arrival, counting the points that are excited at this very step."""
        now = np.where(self.timers == 0, self.step, np.inf)
        return self._with_duplicates(np.minimum(self._arrival, now))

    def _with_duplicates(self, values: Array) -> Array:
        values[self._duplicates] = values[self.mesh.first_copy[self._duplicates]]
        return values


def run_from_rest(
    automaton: MeshAutomaton, engine: AutomatonEngine, steps: int, excite: Mapping[int, Array]
) -> AutomatonResult:
    """A whole run, with steps and excitations that are already checked."""
    state = AutomatonState(automaton.mesh)
    state.advance(engine, automaton.rules, steps, excite)
    return AutomatonResult(automaton.mesh, steps, state.all_arrivals(), state.all_timers())


@suggests_keywords
class LiveAutomaton:
    """A run that advances on request, and whose points and rules can be changed between steps."""

    def __init__(self, automaton: MeshAutomaton, engine: AutomatonEngine) -> None:
        self.mesh, self._engine = automaton.mesh, engine
        self._rules, self._delay_per_mm = automaton.rules, automaton.delay_per_mm
        self.restart()

    def __repr__(self) -> str:
        return f"<Live automaton at step {self.step:,}>"

    @property
    def step(self) -> int:
        """The steps taken so far."""
        return self._state.step

    @property
    def span(self) -> int:
        return self._rules.span

    @property
    def delay_per_mm(self) -> float:
        return self._delay_per_mm

    @property
    def timers(self) -> Array:
        """A copy of each point's timer, as 16-bit integers."""
        return self._state.all_timers()

    @property
    def arrival(self) -> Array:
        """The step at which each point was first excited, or infinity."""
        return self._state.all_arrivals()

    def restart(self) -> None:
        """Goes back to step 0, with every point at rest. The span and the delay stay."""
        self._state = AutomatonState(self.mesh)

    def excite(self, points: Any) -> None:
        """Sets these points' timers to 0: one number, several, or a mask."""
        self._state.timers[checked_points(self.mesh, points)] = 0

    def advance(self, steps: int = 1) -> None:
        """Takes so many steps."""
        self._state.advance(self._engine, self._rules, checked_step(steps, "steps"), {})

    def set(self, *, span: int | None = None, delay_per_mm: float | None = None) -> None:
        """Changes the rules from now on. Points that are waiting keep their timers."""
        rules = self._rules
        if span is not None:
            rules = replace(rules, span=checked_span(span))
        if delay_per_mm is not None:
            rules = replace(rules, delays=rules.neighbours.delays(delay_per_mm))
            self._delay_per_mm = float(delay_per_mm)
        self._rules = rules


def checked_step(step: Any, what: str) -> int:
    if not is_whole(step) or not 0 <= step <= MAX_STEPS:
        raise DfcError(f"{what} must be a whole number from 0 to {MAX_STEPS:,}, not {step!r}.")
    return int(step)


def checked_points(mesh: Mesh, points: Any) -> Array:
    """The user's points as point numbers, with the first copy in place of each duplicate."""
    total = len(mesh.points)
    listed = np.iterable(points) and not isinstance(points, np.ndarray)
    given = list(points) if listed else points
    chosen = np.atleast_1d(given) if not listed or all(map(np.isscalar, given)) else np.array([""])
    if chosen.dtype == bool and chosen.shape == (total,):
        chosen = np.flatnonzero(chosen)
    if chosen.size and chosen.dtype.kind not in "iu":
        raise DfcError(
            f"The points to excite must be point numbers, or a mask of {total:,} booleans. "
            "For those at a place, use mesh.near((x, y, z), radius=)."
        )
    if (outside := chosen[(chosen < 0) | (chosen >= total)]).size:
        raise DfcError(
            f"Cannot excite point {outside[0]}: the points are numbered from 0 to {total - 1}."
        )
    firsts = mesh.first_copy[chosen.ravel().astype(int)]
    if firsts.size and not mesh.used[firsts].any():
        message = f"Point {chosen.flat[0]} is in no tetrahedron, so exciting it starts no wave."
        warn(message)
    return firsts


def checked_excitations(mesh: Mesh, steps: int, excite: Any) -> dict[int, Array]:
    """The option `excite` of a run of `steps` steps, as point numbers by step."""
    if excite is not None and not isinstance(excite, Mapping):
        raise DfcError("excite must give the points by step, as in excite={0: [17]}.")
    due = {
        checked_step(step, "Each step in excite"): checked_points(mesh, points)
        for step, points in (excite or {}).items()
    }
    if (last := max(due, default=0)) > steps:
        message = f"The run ends at step {steps}, before the excitation at step {last}."
        warn(message)
    return due
