"""Word-length allocation by Lagrangian relaxation.

Choosing one option for each setting, for the least area within some budgets of error, is a
multiple-choice knapsack problem. With a Lagrange multiplier on each budget it separates: every
setting takes the option whose area plus weighted errors is least. Coordinate ascent, with a
bisection for each multiplier, finds the lowest multipliers that meet the budgets.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dfc.wordlength import constants
from dfc.wordlength.measure import Budgets, Constraint, Group
from dfc.wordlength.settings import Choice, Key, Settings
from dfc.wordlength.spans import Array

_HUGE = 1e200  # stands for an error that is not finite, and can still be multiplied


@dataclass(frozen=True)
class Options:
    """The values that one setting can take, with what each costs."""

    values: Sequence[Choice]
    areas: Array
    squared_errors: Array  # (option, group); they are squared so that all settings' add up
    brams: Array | int = 0


@dataclass(frozen=True)
class Allocation:
    """One value for every setting."""

    settings: Settings
    area: float
    predicted_errors: Budgets


class Allocator:
    """Allocates word lengths for any budgets. It keeps the block RAMs within a limit if it can."""

    def __init__(
        self, options: Mapping[Key, Options], groups: Sequence[Group], most_brams: int
    ) -> None:
        self._options, self._most_brams = options, most_brams
        self._areas = np.concatenate([each.areas for each in options.values()])
        self._brams = np.concatenate([each.brams + 0 * each.areas for each in options.values()])
        errors = np.concatenate([each.squared_errors for each in options.values()])
        errors = np.nan_to_num(errors, nan=_HUGE).clip(max=_HUGE)
        self._errors: dict[Constraint, Array] = dict(zip(groups, errors.T.copy(), strict=True))
        self._counts = np.array([len(each.values) for each in options.values()])
        self._starts = self._counts.cumsum() - self._counts
        self._places: dict[tuple[tuple[Constraint, float], ...], NDArray[np.intp]] = {}

    def constrain(self, name: Constraint, groups: Sequence[Group], nodes: Collection[int]) -> None:
        """Adds a constraint on the error that only those nodes cause in those groups."""
        inside = np.repeat([key.node in nodes for key in self._options], self._counts)
        self._errors[name] = inside * sum(self._errors[group] for group in groups)

    def allocate(self, budgets: Budgets) -> Allocation:
        """The cheapest settings found whose predicted errors are within the budgets."""
        if (asked := tuple(budgets.items())) not in self._places:
            self._places[asked] = self._solved(budgets)
        places = self._places[asked]
        chosen = zip(self._options.items(), places - self._starts, strict=True)
        return Allocation(
            {key: options.values[place] for (key, options), place in chosen},
            float(self._areas[places].sum()),
            {name: float(errors[places].sum() ** 0.5) for name, errors in self._errors.items()},
        )

    def _solved(self, budgets: Budgets) -> NDArray[np.intp]:
        """Each setting's chosen place in the arrays of all options. Row 0 is the block RAMs."""
        uses = np.array([self._brams, *(self._errors[name] for name in budgets)])
        # A budget that cannot be met would otherwise give every value the most bits there are.
        least = constants.NEAR_BEST * np.minimum.reduceat(uses[1:], self._starts, axis=1).sum(
            axis=1
        )
        limits = [self._most_brams, *np.maximum(np.square([*budgets.values()]), least)]
        multipliers = np.zeros(len(limits))
        for _ in range(constants.ASCENT_ROUNDS):
            before = multipliers.copy()
            for row, limit in enumerate(limits):
                multipliers[row] = 0
                most = constants.MOST_ERROR_MULTIPLIER if row else constants.MOST_BRAM_MULTIPLIER
                others = self._areas + multipliers @ uses
                multipliers[row] = self._least_multiplier(others, uses[row], limit, most)
            if np.array_equal(multipliers, before):
                break
        return self._cheapest(self._areas + multipliers @ uses)

    def _least_multiplier(self, costs: Array, used: Array, limit: float, high: float) -> float:
        """The least multiplier on `used`, up to 2**high, that keeps its total within the limit."""
        if used[self._cheapest(costs)].sum() <= limit:
            return 0.0
        low = constants.LEAST_MULTIPLIER
        for _ in range(constants.BISECTIONS):
            middle = (low + high) / 2
            within = used[self._cheapest(costs + used * 2**middle)].sum() <= limit
            low, high = (low, middle) if within else (middle, high)
        return float(2**high)

    def _cheapest(self, costs: Array) -> NDArray[np.intp]:
        least = np.repeat(np.minimum.reduceat(costs, self._starts), self._counts)
        places = np.flatnonzero(costs == least)
        return places[np.searchsorted(places, self._starts)]
