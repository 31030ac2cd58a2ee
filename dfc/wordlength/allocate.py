"""Word-length allocation by Lagrangian relaxation."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dfc.wordlength.curves import Array
from dfc.wordlength.settings import Key, Settings

_ROUNDS, _HALVINGS = 3, 12
_NEAR_BEST = 1.25  # times the least squared harm that any settings have
# Multipliers are powers of two. Past that for a block RAM, it is better to take more than a share.
_LEAST_MULTIPLIER, _MOST_FOR_HARM, _MOST_FOR_BRAM = -20.0, 60.0, 10.0

Budgets = Mapping[Hashable, float]  # the most harm, by constraint


@dataclass(frozen=True)
class Options:
    """The values that one setting can take."""

    values: Sequence[Any]
    prices: Array
    harms: Array  # (option, group), squared, so that those of all settings add up
    brams: Array | int = 0


@dataclass(frozen=True)
class Allocation:
    settings: Settings
    price: float
    harms: Budgets  # as predicted


class Allocator:
    """Gives each setting its cheapest value, with a multiplier on each harm and on block RAMs.

    The multipliers are the lowest that keep each constraint within its budget, and the RAMs within
    `most_brams`. Each group is a constraint, under its number, and `constrain` adds others.
    """

    def __init__(self, options: Mapping[Key, Options], most_brams: int) -> None:
        self._options, self._most_brams = options, most_brams
        self._prices = np.concatenate([each.prices for each in options.values()])
        self._brams = np.concatenate([each.brams + 0 * each.prices for each in options.values()])
        harms = np.concatenate([each.harms for each in options.values()])
        harms = np.nan_to_num(harms, nan=1e200).clip(max=1e200)
        self._harms: dict[Hashable, Array] = dict(enumerate(harms.T.copy()))
        self._counts = np.array([len(each.values) for each in options.values()])
        self._starts = self._counts.cumsum() - self._counts

    def constrain(self, name: Hashable, groups: Collection[int], nodes: Collection[int]) -> None:
        """Adds a constraint on the harm that only those nodes do to those groups."""
        inside = np.repeat([key.node in nodes for key in self._options], self._counts)
        self._harms[name] = inside * sum(self._harms[group] for group in groups)

    def allocate(self, budgets: Budgets) -> Allocation:
        uses = np.array([self._brams, *(self._harms[name] for name in budgets)])
        # A budget that cannot be met would otherwise give every value the most bits there are.
        least = np.minimum.reduceat(uses[1:], self._starts, axis=1).sum(axis=1)
        limits = [self._most_brams, *np.maximum(np.square([*budgets.values()]), _NEAR_BEST * least)]
        multipliers = np.zeros(len(limits))
        for row in list(range(len(limits))) * _ROUNDS:
            multipliers[row] = 0
            others, used = self._prices + multipliers @ uses, uses[row]
            if used[self._cheapest(others)].sum() <= limits[row]:
                continue
            low, high = _LEAST_MULTIPLIER, _MOST_FOR_HARM if row else _MOST_FOR_BRAM
            for _ in range(_HALVINGS):
                middle = (low + high) / 2
                within = used[self._cheapest(others + used * 2**middle)].sum() <= limits[row]
                low, high = (low, middle) if within else (middle, high)
            multipliers[row] = 2**high
        places = self._cheapest(self._prices + multipliers @ uses)
        chosen = zip(self._options.items(), places - self._starts, strict=True)
        return Allocation(
            {key: options.values[place] for (key, options), place in chosen},
            float(self._prices[places].sum()),
            {name: float(harms[places].sum() ** 0.5) for name, harms in self._harms.items()},
        )

    def _cheapest(self, totals: Array) -> NDArray[np.intp]:
        least = np.repeat(np.minimum.reduceat(totals, self._starts), self._counts)
        places = np.flatnonzero(totals == least)
        return places[np.searchsorted(places, self._starts)]
