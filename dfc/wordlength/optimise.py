"""The stages of word-length optimisation, and the search that repeats the last two."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from dfc.ir import Graph
from dfc.ir.device import Device
from dfc.ir.reals.evaluate import ancestors
from dfc.wordlength import constants
from dfc.wordlength.allocate import Allocation, Allocator
from dfc.wordlength.circuit import RealCircuit
from dfc.wordlength.measure import BACKGROUND, Budgets, ErrorMeasure, Findings, LocalConstraint
from dfc.wordlength.options import all_options
from dfc.wordlength.problem import NoFixedPoint, Problem, UnboundedValue
from dfc.wordlength.ranges import analyse_ranges
from dfc.wordlength.realise import provable_ends, realise
from dfc.wordlength.restructure import restructure
from dfc.wordlength.sensitivity import Sensitivity
from dfc.wordlength.steering import Ratios, Steering, worst_ratios
from dfc.wordlength.tabulate import tabulate


def optimise(problem: Problem, measure: ErrorMeasure, device: Device) -> Graph:
    """The cheapest fixed-point block found that passes the measure's calibration and validation.

    It has the problem's ports, and a flag for each variable that can saturate.
    """
    return _BudgetSearch(problem, measure, device).run()


def analyse(
    problem: Problem, measure: ErrorMeasure, device: Device, widenings: Mapping[str, int]
) -> tuple[RealCircuit, Allocator]:
    """The stages that do not depend on the budgets. `widenings` counts variables' overflows."""
    # 1. Restructuring: updates become increments, and functions of one value grow large.
    restructured = restructure(problem)

    # 2. Range analysis: simulation, with margins that stop short of poles.
    ranges = analyse_ranges(problem, restructured, widenings)

    # 3. Function tabulation: each such function becomes a piecewise polynomial.
    circuit = tabulate(problem, restructured, ranges)

    # 4. Adjoint sensitivity analysis: the effect of every rounding on every goal.
    sensitivity = Sensitivity(circuit, problem.trajectories, measure)

    # 5. Word-length allocation by Lagrangian relaxation, among options of known area and error.
    options = all_options(circuit, sensitivity, provable_ends(circuit), device, measure.tolerance)
    most_brams = int(constants.BRAM_SHARE * device.capacity.bram)
    return circuit, Allocator(options, sensitivity.groups, most_brams)


@dataclass(frozen=True)
class _Design:
    """The block that some budgets gave, with its errors on the calibration."""

    budgets: Budgets
    allocation: Allocation
    block: Graph
    findings: Findings


class _BudgetSearch:
    """6. Bit-exact validation: runs each allocation, and steers the budgets by what it measures.

    Budgets tighten until the calibration passes with room to spare, and then loosen while that
    saves area. The validation steers nothing: one that fails joins the calibration.
    """

    def __init__(self, problem: Problem, measure: ErrorMeasure, device: Device) -> None:
        self._problem, self._measure, self._device = problem, measure, device
        self._widenings: Counter[str] = Counter()
        self._steering = Steering(measure.budgets)
        self._local: set[LocalConstraint] = set()
        self._designs: list[_Design] = []  # those that were run on the present calibration
        self._failures: list[Findings] = []
        self._analyse()

    def run(self) -> Graph:
        budgets: Budgets = self._steering.first
        while len(self._failures) < constants.MOST_FAILURES:
            design = self._attempt(budgets)
            if self._is_accepted(design):
                design = self._refined(self._with_one_suspect(self._cheapest_accepted()))
                if (validation := self._measure.validate(design.block)).passed:
                    return design.block
                if problem := self._measure.learn_from(design.block):
                    self._problem = problem
                    self._analyse()
                self._designs.clear()
                design = self._attempt(design.budgets)
            self._failures.append(validation if self._is_accepted(design) else design.findings)
            if self._steering.is_hopeless(design.budgets):
                break
            budgets = self._tightened(design)
        raise _failure(self._failures)

    def _analyse(self) -> None:
        self._blocks: dict[object, Graph] = {}  # by their settings
        self._circuit, self._allocator = analyse(
            self._problem, self._measure, self._device, self._widenings
        )
        for constraint in self._local:
            self._constrain(constraint)

    def _constrain(self, constraint: LocalConstraint) -> None:
        """Lets the values that one result is computed from have a budget of their own."""
        self._local.add(constraint)
        graph = self._circuit.graph
        nodes = ancestors(graph.nodes, [graph.labelled("ret")[constraint.result]])
        self._allocator.constrain(constraint, (constraint.group, BACKGROUND), set(nodes))

    def _attempt(self, budgets: Budgets) -> _Design:
        """Allocates word lengths, builds the block and runs the calibration."""
        allocation = self._allocator.allocate(budgets)
        key = tuple(allocation.settings.items())
        if key not in self._blocks:
            self._blocks[key] = realise(self._circuit, allocation.settings, self._problem.name)
        block = self._blocks[key]
        self._designs.append(_Design(budgets, allocation, block, self._measure.calibrate(block)))
        return self._designs[-1]

    def _cheapest_accepted(self) -> _Design:
        """An earlier design may be accepted now, since each failure asks for less room to spare."""
        return min(filter(self._is_accepted, self._designs), key=lambda x: x.allocation.area)

    def _is_accepted(self, design: _Design) -> bool:
        return design.findings.passed and not self._missed(design)

    def _with_one_suspect(self, best: _Design) -> _Design:
        """Where a stall tightened several budgets, tries each of them alone."""
        tried = [design.allocation.area for design in self._designs]
        suspects = {
            area: budgets
            for budgets in self._steering.single_suspects(best.budgets)
            if (area := self._allocator.allocate(budgets).area) not in tried
        }
        for area in sorted(suspects)[: constants.MOST_SUSPECTS]:
            if area < constants.WORTH_TRYING * best.allocation.area:
                other = self._attempt(suspects[area])
                if self._is_accepted(other):
                    return other
        return best

    def _refined(self, best: _Design) -> _Design:
        """Takes back the bits that were not needed, so that size follows the tolerance smoothly."""
        for _ in range(constants.MOST_REFINEMENTS + len(self._failures) // 2):
            budgets = self._steering.loosened(
                best.budgets, worst_ratios(best.findings.measurements)
            )
            area = self._allocator.allocate(budgets).area
            if area > constants.WORTH_TRYING * best.allocation.area:
                break
            other = self._attempt(budgets)
            if self._is_accepted(other):
                best = other
            else:
                self._steering.overshot(best.budgets, budgets, self._missed(other))
        return best

    def _missed(self, design: _Design) -> Ratios:
        """The constraints whose errors exceed their bounds, or leave too little room to spare."""
        crowded = design.allocation.area > constants.CROWDED * self._device.capacity.logic
        accepted = 1 if crowded else constants.ACCEPTED[: len(self._failures) + 1][-1]
        failed = worst_ratios(each for each in design.findings.measurements if each.ratio > 1)
        ratios = worst_ratios(design.findings.measurements)
        return failed | {name: ratio for name, ratio in ratios.items() if ratio > accepted}

    def _tightened(self, design: _Design) -> Budgets:
        """Widens the ranges that overflowed, and gives the budgets to try next."""
        findings, missed = design.findings, self._missed(design)
        if findings.overflows and (self._failures[1:] or findings.worst < constants.FAR_OFF):
            self._widenings.update(findings.overflows)
            self._analyse()
        for name in missed:
            if isinstance(name, LocalConstraint):
                self._constrain(name)
        predicted = self._allocator.allocate(design.budgets).predicted_errors
        return self._steering.tightened(design.budgets, predicted, missed)


def _failure(failures: list[Findings]) -> NoFixedPoint:
    """The error that reports the best of the failures."""
    if not (sound := [each for each in reversed(failures) if not each.overflows]):
        fault = failures[-1].summary or f"{', '.join(failures[-1].overflows)} overflowed"
        return UnboundedValue(
            f"No fixed-point design was found: {fault}, even with wider ranges. A value there may "
            "be unbounded, as at a pole."
        )
    best = min(sound, key=lambda each: each.worst)
    fault = best.summary or f"an error is {best.worst:.2g} times its bound"
    return NoFixedPoint(
        f"No fixed-point design is within the tolerance. At best {fault}, and more bits did not "
        "help: that run may be on the edge of a threshold, or a value may span too many decades."
    )
