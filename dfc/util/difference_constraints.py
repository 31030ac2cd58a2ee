"""Systems of difference constraints (SDC): integer variables, and constraints x - y >= gap.

The least solution comes from the Bellman-Ford algorithm, and the cheapest from a linear programme.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

# Simplex time grows faster than the programme, so larger ones are solved a part at a time.
PART_SIZE = 6000


class Moment(NamedTuple):
    """An integer that a system solves for: one of its variables plus a constant offset."""

    variable: int
    offset: int = 0

    def after(self, count: int) -> "Moment":
        return Moment(self.variable, self.offset + count)

    def at(self, values: list[int]) -> int:
        """Its value in a solution."""
        return values[self.variable] + self.offset


ZERO = Moment(0)


class Conflict(Exception):
    """The system is infeasible, because a cycle of constraints has gaps whose sum is positive.

    `cycle` holds each variable on it, with the gap to the next. `excess` is that sum.
    """

    def __init__(self, cycle: list[tuple[int, int]]) -> None:
        super().__init__(cycle)
        self.cycle = cycle
        self.excess = sum(gap for _, gap in cycle)


class DifferenceSystem:
    """A system of difference constraints with a linear cost, whose variables are at least 0.

    It solves fastest when constraints are stated in forward order.
    """

    def __init__(self) -> None:
        self.costs = [0.0]
        self.places = [0]  # variables with like places are solved together
        self.gaps: dict[tuple[int, int], int] = {}

    def variable(self, cost: float = 0.0) -> Moment:
        """Adds a variable, each unit of which adds `cost` to the objective."""
        self.places.append(len(self.costs))
        self.costs.append(cost)
        return Moment(len(self.costs) - 1)

    def order(self, earlier: Moment, later: Moment, gap: int = 0) -> None:
        """Requires `later >= earlier + gap`."""
        gap += earlier.offset - later.offset
        pair = (earlier.variable, later.variable)
        if earlier.variable != later.variable or gap > 0:
            self.gaps[pair] = max(gap, self.gaps.get(pair, gap))

    def fix(self, moment: Moment, value: int) -> None:
        """Requires `moment == value`."""
        self.order(ZERO, moment, value)
        self.order(moment, ZERO, -value)

    def latest(self, moments: Iterable[Moment]) -> Moment:
        """A moment that is constrained to be no earlier than any of these."""
        distinct = list(dict.fromkeys(moments))
        if len(distinct) == 1:
            return distinct[0]
        latest = self.variable()
        self.places[-1] = max(self.places[moment.variable] for moment in distinct)
        for moment in distinct:
            self.order(moment, latest)
        return latest

    def charge(self, first: Moment, lasts: Iterable[Moment], weight: float) -> None:
        """Adds `weight` to the objective for each unit from `first` to the latest of `lasts`."""
        if weight:
            last = self.latest(lasts)
            self.costs[last.variable] += weight
            self.costs[first.variable] -= weight

    def earliest(self) -> list[int]:
        """The least solution, by the Bellman-Ford algorithm. Raises `Conflict` if there is none."""
        values = [0] * len(self.costs)
        causes: list[tuple[int, int] | None] = [None, *[(0, 0)] * (len(values) - 1)]
        changed = True
        while changed:
            changed = False
            for (earlier, later), gap in self.gaps.items():
                if values[earlier] + gap > values[later]:
                    values[later] = values[earlier] + gap
                    causes[later] = (earlier, gap)
                    changed = True
            if changed and (cycle := _cycle(causes)):
                raise Conflict(cycle)
        return values

    def conflict(self) -> Conflict | None:
        """Why the system is infeasible, or None if it has a solution."""
        try:
            self.earliest()
        except Conflict as conflict:
            return conflict
        return None

    def _greatest(self) -> list[float]:
        """Each variable's upper bound, which is infinite if nothing limits it."""
        values = [0.0, *[math.inf] * (len(self.costs) - 1)]
        changed = True
        while changed:
            changed = False
            for (earlier, later), gap in reversed(self.gaps.items()):
                if values[later] - gap < values[earlier]:
                    values[earlier] = values[later] - gap
                    changed = True
        return values

    def cheapest(self) -> list[int]:
        """A solution of least cost, or close to it where the system is solved in parts."""
        values = np.array(self.earliest())
        if not self.gaps:
            return values.tolist()
        latest = np.array(self._greatest())
        pairs, gaps = np.array(list(self.gaps)), np.array(list(self.gaps.values()))
        binding = latest[pairs[:, 0]] + gaps > values[pairs[:, 1]]
        programme = _Programme(pairs[binding], gaps[binding], np.array(self.costs), values, latest)
        for part in programme.parts(np.array(self.places)):
            programme.improve(part)
        return programme.values.tolist()


class _Programme:
    """The linear programme. Its matrix is totally unimodular, so simplex gives integers."""

    def __init__(
        self,
        pairs: np.ndarray,
        gaps: np.ndarray,
        costs: np.ndarray,
        earliest: np.ndarray,
        latest: np.ndarray,
    ) -> None:
        from scipy.sparse import csc_array

        rows = np.repeat(np.arange(len(gaps)), 2)
        signs = np.tile([1.0, -1.0], len(gaps))
        self.matrix = csc_array((signs, (rows, pairs.ravel())), shape=(len(gaps), len(costs)))
        self.gaps, self.costs = gaps, costs
        self.bounds = np.stack([earliest, latest], axis=1)
        self.values = earliest.copy()

    def parts(self, places: np.ndarray) -> list[np.ndarray]:
        """The free variables in overlapping blocks, the last first, to make room for the others."""
        free = np.flatnonzero(self.bounds[:, 0] < self.bounds[:, 1])
        free = free[np.argsort(places[free], kind="stable")]
        parts, end = [], len(free)
        while end > 0:
            parts.append(free[max(end - PART_SIZE, 0) : end])
            end = end - PART_SIZE * 3 // 4 if end > PART_SIZE else 0
        return parts

    def improve(self, part: np.ndarray) -> None:
        """Moves these variables to their best values, with the others held."""
        from scipy.optimize import linprog

        self.values[part] = 0
        room = -self.gaps - self.matrix @ self.values
        columns = self.matrix[:, part]
        rows = np.unique(columns.indices)
        solution = linprog(
            self.costs[part],
            A_ub=columns.tocsr()[rows],
            b_ub=room[rows],
            bounds=self.bounds[part],
            method="highs-ds",
        )
        if not solution.success:
            raise RuntimeError(f"A feasible schedule could not be optimised: {solution.message}")
        self.values[part] = np.rint(solution.x)


def _cycle(causes: list[tuple[int, int] | None]) -> list[tuple[int, int]]:
    """A cycle among the constraints that last raised each variable, in forward order, if any."""
    walks = [-1] * len(causes)
    for origin in range(len(causes)):
        variable, trail = origin, []
        while walks[variable] < 0 and (cause := causes[variable]):
            walks[variable] = origin
            trail.append((variable, cause))
            variable = cause[0]
        if walks[variable] == origin:
            entry = [visited for visited, _ in trail].index(variable)
            return [cause for _, cause in reversed(trail[entry:])]
    return []
