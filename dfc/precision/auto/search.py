"""The tuner's stages, and the search that checks its predictions bit for bit."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from dfc.cells.step import Step
from dfc.errors import ModelError, ToleranceError
from dfc.graph import Graph
from dfc.precision.auto import goals
from dfc.precision.auto.allocate import Allocator
from dfc.precision.auto.curves import Array
from dfc.precision.auto.options import all_options
from dfc.precision.auto.paths import Path, record_paths
from dfc.precision.auto.realise import Realiser, provable_ends
from dfc.precision.auto.sensitivity import Sensitivity
from dfc.precision.auto.tabulate import make_circuit
from dfc.precision.scoring import LOST
from dfc.precision.tolerance import RMS, VELOCITY, Errors
from dfc.precision.trials import Trials
from dfc.progress import progress
from dfc.schedule.target import Target

# The predicted harm that the first attempt allows each group, in tolerances.
FIRST_BUDGETS = (1.0, 1.0, 2.0)
# Shares of the tolerance on the calibration. The rest is left for the runs that it has not seen.
AIM = 0.35
ACCEPTED = (0.6, 0.75, 0.9, 1)  # it rises with each failure: some errors do not shrink with bits
WORTH_LOOSENING = 1.8  # the least factor on a budget that is worth another attempt
WORTH_RELAXING = 0.9  # the share of the price that another attempt must get below
CROWDED = 0.5  # a cell's price over the target's logic, past which it gets no room to spare
FAR_OFF = 10  # tolerances
BRAM_SHARE = 0.4  # of the target's, for one pipe's tables; the states and the link need the rest
MOST_LOOSENINGS, MOST_FAILURES = 2, 8


class NoFixedPoint(ToleranceError):
    """The search gave up. Floating point may still be within the tolerance."""


@dataclass(frozen=True)
class _Attempt:
    budgets: Array
    price: float
    cell: Graph
    errors: Errors


def tune(step: Step, trials: Trials, target: Target) -> Graph:
    """The cheapest cell found that passes the calibration with room to spare, and validation."""
    for name, ends in {**trials.setup.inputs, **trials.setup.ranges}.items():
        if ends is None:
            raise ModelError(
                f"Tuning needs the range of {name}. Give (low, high) as its range= if it is an "
                "input, or in runtime= if it is a parameter."
            )
    paths = record_paths(trials)
    with progress("Tuning"):
        search = _Search(step, trials, target, paths)
        return search.run()


class _Search:
    def __init__(self, step: Step, trials: Trials, target: Target, paths: list[Path]) -> None:
        self._step, self._trials, self._target, self._paths = step, trials, target, paths
        self._widenings: Counter[str] = Counter()
        self._prepare()

    def _prepare(self) -> None:
        trials = self._trials
        self._tried: dict[object, tuple[Graph, Errors]] = {}
        self._circuit = circuit = make_circuit(self._step, trials, self._widenings)
        sensitivity = Sensitivity(circuit, trials, self._paths)
        ends, bound = provable_ends(circuit), trials.tolerance.default
        options = all_options(circuit, sensitivity, ends, self._target, bound)
        self._allocator = Allocator(options, int(BRAM_SHARE * self._target.capacity.bram))

    def _attempt(self, budgets: Array) -> _Attempt:
        settings = self._allocator.settle(budgets)
        key = tuple(settings.items())
        if key not in self._tried:
            cell = Realiser(self._circuit, settings).cell
            self._tried[key] = cell, self._trials.calibrate(cell)
        return _Attempt(budgets, self._allocator.price(settings), *self._tried[key])

    def run(self) -> Graph:
        budgets, loosenings = np.array(FIRST_BUDGETS), MOST_LOOSENINGS
        ceiling = np.inf * budgets  # the tightest that have failed
        accepted: list[_Attempt] = []
        failures: list[Errors] = []
        while len(failures) < MOST_FAILURES:
            attempt = self._attempt(budgets)
            errors = attempt.errors
            crowded = attempt.price > CROWDED * self._target.capacity.logic
            if errors.excess <= (1 if crowded else ACCEPTED[: len(failures) + 1][-1]):
                accepted.append(attempt)
                looser = np.minimum(_steered(budgets, errors), np.sqrt(budgets * ceiling))
                if loosenings and np.max(looser / budgets) > WORTH_LOOSENING:
                    budgets, loosenings = np.maximum(looser, budgets), loosenings - 1
                    continue
            while accepted:
                attempt = accepted.pop()
                errors = self._trials.validate(attempt.cell)
                if errors.passed:
                    return (self._relaxed(attempt) if len(failures) > 1 else attempt).cell
            failures.append(errors)
            ceiling = attempt.budgets
            budgets = self._tightened(ceiling, errors, len(failures))
        raise NoFixedPoint(_limit(failures))

    def _relaxed(self, passed: _Attempt) -> _Attempt:
        """Repeated failures tighten every group. Those that were not the cause are let off."""
        for group, first in enumerate(FIRST_BUDGETS):
            budgets = np.where(np.arange(goals.GROUPS) == group, first, passed.budgets)
            price = self._allocator.price(self._allocator.settle(budgets))
            if price < WORTH_RELAXING * passed.price:
                other = self._attempt(budgets)
                if other.errors.excess <= ACCEPTED[0] and self._trials.validate(other.cell).passed:
                    passed = other
        return passed

    def _tightened(self, budgets: Array, errors: Errors, failures: int) -> Array:
        # A first attempt that is far off may have overflowed only for that reason.
        if errors.overflows and (failures > 1 or Errors(errors.rows).excess < FAR_OFF):
            self._widenings.update(errors.overflows)
            self._prepare()
        tighter = np.minimum(_steered(budgets, errors), budgets)
        # If the predictions have missed more than once, the cause may be in any group.
        return tighter / (1 if failures < 2 else 2 if failures < 4 else 8)


def _steered(budgets: Array, errors: Errors) -> Array:
    """The budgets that would bring the errors to their aim, if they were in proportion."""
    shares: dict[int, float] = {}
    for row in errors.rows:
        group = goals.SPEED if row.measure == VELOCITY else goals.SHAPE
        # A lost beat says little about how far off the precision is.
        lost = row.error >= LOST and not row.measure.startswith(RMS)
        shares[group] = max(shares.get(group, 1e-9), 4 * AIM if lost else row.error / row.bound)
    # Large errors are seldom in proportion, so the steps then grow more slowly.
    factors = [AIM / shares.get(group, AIM) for group in range(goals.GROUPS)]
    return budgets * np.clip(np.maximum(factors, np.sqrt(factors) / 4), 1 / 256, 3)


def _limit(failures: list[Errors]) -> str:
    best = min(reversed(failures), key=lambda errors: errors.excess)
    if best.overflows:
        return (
            f"No fixed-point design was found: {best}, even with wider ranges. A value there may "
            "be unbounded, as at a pole, which a smaller dt can cure."
        )
    return (
        f"No fixed-point design is within the tolerance. At best {best}, and more bits did not "
        "help: that run may be on the edge of a threshold, or a value may span too many decades."
    )
