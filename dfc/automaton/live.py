"""A run of the automaton that is advanced a little at a time."""

from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

import numpy as np

from dfc.automaton.rules import REST, Engine, Job, Rules, checked_span
from dfc.cardiac.tissue.meshes.geometry import Array
from dfc.cardiac.tissue.meshes.mesh import Mesh
from dfc.util.checks import is_whole
from dfc.util.errors import DfcError, warn
from dfc.util.keywords import suggests_keywords
from dfc.util.progress import progress

MAX_STEPS = 10**9


@suggests_keywords
class Live:
    """`step` counts the steps taken; `span` and `delay_per_mm` are the present ones."""

    def __init__(self, mesh: Mesh, rules: Rules, delay_per_mm: float, engine: Engine) -> None:
        self.mesh = mesh
        self._rules, self._delay_per_mm, self._engine = rules, delay_per_mm, engine
        self._duplicates = np.flatnonzero(mesh.first_copy != np.arange(len(mesh.points)))
        self.restart()

    def __repr__(self) -> str:
        return f"<Live automaton at step {self.step:,}>"

    @property
    def step(self) -> int:
        return self._step

    @property
    def span(self) -> int:
        return self._rules.span

    @property
    def delay_per_mm(self) -> float:
        return self._delay_per_mm

    @property
    def timers(self) -> Array:
        """A copy of each point's timer, as 16-bit integers."""
        return self._shared(self._timers.copy())

    @property
    def arrival(self) -> Array:
        """The step at which each point was first excited, or infinity."""
        now = np.where(self._timers == 0, self._step, np.inf)
        return self._shared(np.minimum(self._arrival, now))

    def restart(self) -> None:
        """Goes back to step 0, with every point at rest. The span and the delay stay."""
        self._step = 0
        self._timers = np.full(len(self.mesh.points), REST, np.int16)
        self._arrival = np.full(len(self.mesh.points), np.inf)

    def excite(self, points: Any) -> None:
        """Sets these points' timers to 0: one number, several, or a mask."""
        self._timers[checked_points(self.mesh, points)] = 0

    def advance(self, steps: int = 1) -> None:
        self._play(checked_step(steps, "steps"), {})

    def set(self, *, span: int | None = None, delay_per_mm: float | None = None) -> None:
        """Changes the rules from now on. Points that are waiting keep their timers."""
        rules = self._rules
        if span is not None:
            rules = replace(rules, span=checked_span(span))
        if delay_per_mm is not None:
            rules = replace(rules, delays=rules.neighbours.delays(delay_per_mm))
            self._delay_per_mm = float(delay_per_mm)
        self._rules = rules

    def _shared(self, values: Array) -> Array:
        """With each duplicate point given its first copy's value."""
        values[self._duplicates] = values[self.mesh.first_copy[self._duplicates]]
        return values

    def _play(self, steps: int, excite: Mapping[int, Array]) -> None:
        """`excite` is by steps from now."""
        most = self._engine.most_steps
        with progress("Running the automaton", steps) if steps > most else nullcontext() as advance:
            for first in range(0, max(steps, 1), most):
                some = min(most, steps - first)
                due = {n - first: excite[n] for n in excite if first <= n <= first + some}
                job = Job(self._rules, self._timers, self._step, some, due)
                timers = self._engine(job, self._arrival)
                self._timers, self._step = timers, self._step + some
                if advance:
                    advance(some)


def checked_step(step: Any, what: str) -> int:
    if not is_whole(step) or not 0 <= step <= MAX_STEPS:
        raise DfcError(f"{what} must be a whole number from 0 to {MAX_STEPS:,}, not {step!r}.")
    return int(step)


def checked_points(mesh: Mesh, points: Any) -> Array:
    """The numbers of the points, with the first copy for each duplicate."""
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
