"""Adjoint sensitivity analysis: how much an error in each value, at each row, adds to each goal.

The adjoint carries the goals back through time to the block's results, and reverse-mode
differentiation carries them on through the block. So the effect of any word length can be
predicted without running it.
"""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from dfc.wordlength.adjoint import Adjoint
from dfc.wordlength.circuit import RealCircuit
from dfc.wordlength.derivatives import Derivatives
from dfc.wordlength.error_model import Effects, GoalLayout
from dfc.wordlength.measure import BACKGROUND, ErrorMeasure, Group
from dfc.wordlength.problem import Samples, Trajectory
from dfc.wordlength.spans import Array


class Sensitivity:
    """Arrays over time have the rows of all trajectories, one trajectory after another."""

    def __init__(
        self, circuit: RealCircuit, trajectories: Sequence[Trajectory], measure: ErrorMeasure
    ) -> None:
        self._circuit, self._measure = circuit, measure
        self.groups = [*measure.budgets, BACKGROUND]  # the columns of every predicted error
        self.derivatives = Derivatives(circuit, Samples.along(trajectories).points)
        found = [self._result_weights(*each) for each in enumerate(trajectories)]
        factors = measure.importances([weights for weights, _ in found])
        nothing = np.zeros((len(found[0][1]), trajectories[0].rows))
        joined = {
            index: np.hstack(
                [x.get(label, nothing) * k for (x, _), k in zip(found, factors, strict=True)]
            )
            for label, index in circuit.graph.labelled("ret").items()
            if any(label in weights for weights, _ in found)
        }
        used = np.any([weights.any(axis=1) for weights in joined.values()], axis=0)
        self._seeds = {index: weights[used] for index, weights in joined.items()}
        columns = np.array([[self.groups.index(x) for x in groups] for _, groups in found])
        steps = np.array([np.ones(x.rows) if x.steps is None else x.steps for x in trajectories])
        self._layout = GoalLayout(columns[:, used], len(self.groups), steps)

    def effects(self) -> Iterator[tuple[int, Effects]]:
        """Each node from the last, with what an error in it does to the goals."""
        for index, weights in self.derivatives.backwards(self._seeds):
            yield index, Effects(weights, self._layout)

    def _result_weights(
        self, number: int, trajectory: Trajectory
    ) -> tuple[dict[str, Array], Sequence[Group]]:
        """The (goal, row) weights of an error in each result, by label, and each goal's group."""
        graph, registers = self._circuit.graph, self._circuit.ports.registers
        arguments, results = graph.labelled("arg"), graph.labelled("ret")
        held = [arguments[label] for label in registers]
        rows = slice(number * trajectory.rows, (number + 1) * trajectory.rows)

        def by_registers(labels: Iterable[str]) -> Array:
            return self.derivatives.jacobian([results[label] for label in labels], held, rows)

        jacobians = by_registers(port.result for port in registers.values())
        goals = self._measure.goals(number, jacobians)
        if (direct := goals.registers) is None:
            stacked = np.stack(list(goals.results.values()), axis=1)
            direct = by_registers(goals.results).transpose(0, 2, 1) @ stacked
        with np.errstate(all="ignore"):
            jacobians = jacobians if goals.jacobians is None else goals.jacobians
            adjoint = Adjoint(jacobians, direct, trajectory.steps)
            self._measure.adjust(number, adjoint)
            nexts = adjoint.next_weights()
        weights = {port.result: nexts[:, i].T for i, port in enumerate(registers.values())}
        for label, own in goals.results.items():
            weights[label] = weights.get(label, 0) + own.T
        return weights, goals.groups
