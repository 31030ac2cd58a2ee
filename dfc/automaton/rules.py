"""The automaton's rules as data, and the interface of the engines that apply them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from dfc.cardiac.tissue.meshes.geometry import Array
from dfc.cardiac.tissue.meshes.mesh import Mesh
from dfc.util.checks import is_whole, positive
from dfc.util.errors import DfcError

REST = 5000  # where a timer starts, and where it stops
LONGEST_DELAY = 32767  # a timer has 16 bits


@dataclass(frozen=True, eq=False)
class Neighbours:
    """The mesh's edges in compressed sparse rows: point p's are `starts[p]` to `starts[p + 1]`."""

    starts: Array
    points: Array
    lengths: Array

    @classmethod
    def of(cls, mesh: Mesh) -> "Neighbours":
        low, high = mesh.edges.T
        lengths = np.linalg.norm(mesh.points[low] - mesh.points[high], axis=1)
        sources = np.r_[high, low]
        order = np.argsort(sources, kind="stable")
        starts = np.r_[0, np.cumsum(np.bincount(sources, minlength=len(mesh.points)))]
        return cls(starts, np.r_[low, high][order], np.tile(lengths, 2)[order])

    def delays(self, delay_per_mm: float) -> Array:
        """Each edge's delay in steps. The least is 1, since a timer set to 0 would never fire."""
        longest = float(self.lengths.max(initial=0))
        if longest * positive(delay_per_mm, "delay_per_mm") > LONGEST_DELAY:
            raise DfcError(
                f"At delay_per_mm = {delay_per_mm:g}, an edge of {longest:.4g} mm would take over "
                f"{LONGEST_DELAY:,} steps. Lower it, or if the mesh is not in mm, use "
                "mesh.scaled(by)."
            )
        return np.maximum(np.ceil(self.lengths * float(delay_per_mm)), 1).astype(np.int16)


@dataclass(frozen=True, eq=False)
class Rules:
    """All that decides a step: the edges, their delays, and how long a point stays excited."""

    neighbours: Neighbours
    delays: Array
    span: int


@dataclass(frozen=True, eq=False)
class AutomatonJob:
    """A piece of a run: `steps` steps from the step `first`, starting from `timers`.

    `excite` gives points by steps from `first`, up to `steps` itself.
    """

    rules: Rules
    timers: Array
    first: int
    steps: int
    excite: Mapping[int, Array]


class AutomatonEngine(Protocol):
    """What does an automaton's jobs: the software reference, or a compiled design."""

    most_steps: int  # in one job

    def __call__(self, job: AutomatonJob, arrival: Array) -> Array:
        """Returns the timers after a job, and lowers `arrival` for the points that fire in it."""


def checked_span(span: Any) -> int:
    if not is_whole(span) or not 0 <= span < REST:
        raise DfcError(f"span must be a whole number of steps from 0 to {REST - 1}, not {span!r}.")
    return int(span)
