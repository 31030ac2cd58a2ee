"""Markov chains whose states have a constant sum, which rounding must not change."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dfc.cardiac.model.step import NEXT, STATE, Step
from dfc.ir.evaluate import evaluate


class Chain(NamedTuple):
    keeper: str  # the state that takes whatever the others lose, and so their rounding errors too
    others: tuple[str, ...]
    total: float


def closed_chains(step: Step, points: Mapping[str, NDArray[np.float64]]) -> list[Chain]:
    found = []
    for names in step.chains:
        before = np.array([points[STATE + name] for name in names])
        after = np.array(evaluate(step.graph, points, [NEXT + name for name in names]))
        leak, moved = np.abs((after - before).sum(axis=0)).max(), np.abs(after - before).max()
        if leak < 1e-7 * moved and before.min() > -1e-6:
            keeper = names[int(before.mean(axis=1).argmax())]
            others = tuple(name for name in names if name != keeper)
            found.append(Chain(keeper, others, float(before.sum(axis=0).max())))
    return found
