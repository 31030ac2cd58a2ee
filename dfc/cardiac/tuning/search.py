"""The tuner's stages, and the search that checks its predictions bit for bit."""

from collections import Counter
from dataclasses import dataclass

from dfc.cardiac.model.step import NEXT, Step
from dfc.cardiac.tuning.goals import BACKGROUND, STATES
from dfc.cardiac.tuning.paths import Path, record_paths
from dfc.cardiac.tuning.steering import FIRST_BUDGETS, Shares, Steering, shares_of
from dfc.cardiac.tuning.tolerance import Errors
from dfc.cardiac.tuning.trials import Trials
from dfc.ir import Graph
from dfc.ir.device import Target
from dfc.ir.evaluate import ancestors
from dfc.util.errors import ModelError, ToleranceError
from dfc.util.progress import progress
from dfc.wordlength.allocate import Allocation, Allocator, Budgets
from dfc.wordlength.options import all_options
from dfc.wordlength.realise import Realiser, provable_ends
from dfc.wordlength.sensitivity import Sensitivity
from dfc.wordlength.tabulate import make_circuit

# The share of a bound that passes on the calibration. It rises with each failure, since some errors
# do not shrink with bits.
ACCEPTED = (0.6, 0.6, 0.75, 0.9, 1)
CROWDED = 0.75  # a cell's price over the target's logic, past which it gets no room to spare
WORTH_TRYING = 0.96  # the share of the best price that another attempt must get below
HOPELESS = 1 / 64  # of the first budgets: if all are below it, the cause is no want of bits
FAR_OFF = 10  # bounds
BRAM_SHARE = 0.4  # of the target's, for one pipe's tables; the states and the link need the rest
MOST_SUSPECTS, MOST_REFINEMENTS, MOST_FAILURES = 3, 2, 10


class NoFixedPoint(ToleranceError):
    """The search gave up. Floating point may still be within the tolerance."""


@dataclass(frozen=True)
class _Attempt:
    budgets: Budgets
    allocation: Allocation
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
    """Only the calibration steers. A validation that fails becomes part of it, and is replaced."""

    def __init__(self, step: Step, trials: Trials, target: Target, paths: list[Path]) -> None:
        self._step, self._trials, self._target, self._paths = step, trials, target, paths
        self._widenings: Counter[str] = Counter()
        self._steering = Steering()
        self._constrained: set[str] = set()
        self._attempts: list[_Attempt] = []  # on the calibration as it now stands
        self._failures: list[Errors] = []
        self._prepare()

    def run(self) -> Graph:
        budgets = FIRST_BUDGETS
        while len(self._failures) < MOST_FAILURES:
            attempt = self._attempt(budgets)
            if self._is_accepted(attempt):
                attempt = self._refined(self._relaxed(self._cheapest_accepted()))
                if (errors := self._trials.validate(attempt.cell)).passed:
                    return attempt.cell
                if self._trials.learn_from(attempt.cell):
                    self._prepare()
                self._attempts.clear()
                attempt = self._attempt(attempt.budgets)
            self._failures.append(errors if self._is_accepted(attempt) else attempt.errors)
            if all(attempt.budgets[x] < HOPELESS * first for x, first in FIRST_BUDGETS.items()):
                break
            budgets = self._tightened(attempt)
        raise NoFixedPoint(_limit(self._failures))

    def _prepare(self) -> None:
        trials = self._trials
        self._cells: dict[object, Graph] = {}
        self._circuit = circuit = make_circuit(self._step, trials, self._widenings)
        sensitivity = Sensitivity(circuit, trials, self._paths)
        ends, bound = provable_ends(circuit), trials.tolerance.default
        options = all_options(circuit, sensitivity, ends, self._target, bound)
        self._allocator = Allocator(options, int(BRAM_SHARE * self._target.capacity.bram))
        for state in self._constrained:
            self._constrain(state)

    def _constrain(self, state: str) -> None:
        """Gives the values in one state's equation a budget of their own."""
        self._constrained.add(state)
        graph = self._circuit.graph
        nodes = ancestors(graph.nodes, [graph.labelled("ret", NEXT)[state]])
        self._allocator.constrain(state, (STATES, BACKGROUND), set(nodes))

    def _attempt(self, budgets: Budgets) -> _Attempt:
        allocation = self._allocator.allocate(budgets)
        key = tuple(allocation.settings.items())
        if key not in self._cells:
            self._cells[key] = Realiser(self._circuit, allocation.settings).cell
        cell = self._cells[key]
        self._attempts.append(_Attempt(budgets, allocation, cell, self._trials.calibrate(cell)))
        return self._attempts[-1]

    def _cheapest_accepted(self) -> _Attempt:
        """An earlier one may do, now that less room to spare is asked for."""
        return min(filter(self._is_accepted, self._attempts), key=lambda x: x.allocation.price)

    def _is_accepted(self, attempt: _Attempt) -> bool:
        return attempt.errors.passed and not self._missed(attempt)

    def _relaxed(self, best: _Attempt) -> _Attempt:
        """Where several budgets were tightened on suspicion, tries each of them alone."""
        tried = [attempt.allocation.price for attempt in self._attempts]
        suspects = {
            price: budgets
            for budgets in self._steering.single_suspects(best.budgets)
            if (price := self._allocator.allocate(budgets).price) not in tried
        }
        for price in sorted(suspects)[:MOST_SUSPECTS]:
            if price < WORTH_TRYING * best.allocation.price:
                other = self._attempt(suspects[price])
                if self._is_accepted(other):
                    return other
        return best

    def _refined(self, best: _Attempt) -> _Attempt:
        """Takes back the bits that were not needed, so size follows the tolerance smoothly."""
        for _ in range(MOST_REFINEMENTS + len(self._failures) // 2):
            budgets = self._steering.loosened(best.budgets, shares_of(best.errors))
            if self._allocator.allocate(budgets).price > WORTH_TRYING * best.allocation.price:
                break
            other = self._attempt(budgets)
            if self._is_accepted(other):
                best = other
            else:
                self._steering.overshot(best.budgets, budgets, self._missed(other))
        return best

    def _missed(self, attempt: _Attempt) -> Shares:
        crowded = attempt.allocation.price > CROWDED * self._target.capacity.logic
        accepted = 1 if crowded else ACCEPTED[: len(self._failures) + 1][-1]
        failed = Errors(tuple(row for row in attempt.errors.rows if row.error > row.bound))
        shares = shares_of(attempt.errors).items()
        return shares_of(failed) | {name: share for name, share in shares if share > accepted}

    def _tightened(self, attempt: _Attempt) -> Budgets:
        errors, missed = attempt.errors, self._missed(attempt)
        # An overflow in an attempt that is far off may have no other cause.
        if errors.overflows and (self._failures[1:] or Errors(errors.rows).excess < FAR_OFF):
            self._widenings.update(errors.overflows)
            self._prepare()
        for name in missed:
            if isinstance(name, str):
                self._constrain(name)
        harms = self._allocator.allocate(attempt.budgets).harms
        return self._steering.tightened(attempt.budgets, harms, missed)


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
