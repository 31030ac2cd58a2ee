"""Sums of registers that the block conserves, and that rounding must not change."""

from typing import NamedTuple

import numpy as np

from dfc.ir import Graph
from dfc.ir.reals.evaluate import evaluate
from dfc.wordlength import constants
from dfc.wordlength.problem import BlockPorts
from dfc.wordlength.spans import Points


class ConservedSum(NamedTuple):
    """Registers, by label, that are never negative and whose sum is constant."""

    balance: str  # the largest, which gains exactly what the others lose, rounding errors included
    others: tuple[str, ...]
    total: float


def conserved_sums(block: Graph, ports: BlockPorts, points: Points) -> list[ConservedSum]:
    """Those of the declared sums that a step leaves unchanged at all of the points."""
    found = []
    for labels in ports.conserved_sums:
        before = np.array([points[label] for label in labels])
        after = np.array(evaluate(block, points, [ports.registers[x].result for x in labels]))
        leak, moved = np.abs((after - before).sum(axis=0)).max(), np.abs(after - before).max()
        positive = before.min() > -constants.CONSERVATION_UNDERSHOOT
        if leak < constants.CONSERVATION_LEAK * moved and positive:
            balance = labels[int(before.mean(axis=1).argmax())]
            others = tuple(label for label in labels if label != balance)
            found.append(ConservedSum(balance, others, float(before.sum(axis=0).max())))
    return found
