"""A model's initial state and pacing, as formulas in the parameters that a run can set.

The formulas are a graph, so that a saved design evaluates them without sympy.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dfc.cardiac.model.pacing.pulse_trains import OFF_CENTRE, NotPulses, Train, find_trains
from dfc.cardiac.model.signature import Kind, Port
from dfc.cardiac.model.stimulus import Stimulus
from dfc.ir import Graph
from dfc.ir.reals.algebra import Algebra
from dfc.ir.reals.evaluate import ancestors, evaluate
from dfc.util.checks import decimal
from dfc.util.errors import DfcError

# The graph's ports, besides the parameters and each initial value that follows them.
WHEN = "when"  # an argument: the time or, with a protocol, its level
CURRENT = "current"  # a result: the stimulus variable then, less its level between the pulses
GAIN = "gain"  # a result: the derivative of dV/dt with respect to that variable

_BRANCHING = ("lt", "le", "eq", "floor", "abs")
_ALWAYS = Train(Fraction(1), Fraction(0), Fraction(1000), Fraction(1000), None)

Parameters = Mapping[str, NDArray[np.float64]]  # by name: one value, or one for each cell


@dataclass(frozen=True, eq=False)
class Formulas:
    """The formulas of one model. `protocol` is its file's protocol, if that times the pulses."""

    graph: Graph
    protocol: tuple[Train, ...] = ()
    fixed: tuple[Stimulus, ...] | None = None  # the pacing, if it follows no parameter

    @property
    def paces(self) -> bool:
        """Whether these formulas give the pacing."""
        return self.fixed is not None or bool(self.pacing_parameters)

    @cached_property
    def parameter_nodes(self) -> dict[str, int]:
        """The graph's argument for each parameter, by name."""
        return Kind.PARAMETER.by_name(self.graph.labelled("arg"))

    @cached_property
    def pacing_parameters(self) -> list[str]:
        """The parameters on which the pacing depends."""
        results = self.graph.labelled("ret")
        return self._parameters([results[x] for x in (CURRENT, GAIN) if x in results])

    @cached_property
    def timing_parameters(self) -> list[str]:
        """The parameters that can move a pulse's edge. The others change only amplitudes."""
        if self.protocol or not self.pacing_parameters:
            return []
        needed = ancestors(self.graph.nodes, [self.graph.labelled("ret")[CURRENT]])
        return self._parameters([index for index in needed if self.graph[index].op in _BRANCHING])

    def starts(self, values: Parameters) -> dict[str, NDArray[np.float64]]:
        """The initial values that depend on the parameters, by state."""
        results = Kind.STATE.by_name(self.graph.labelled("ret"))
        found = evaluate(self.graph, self._arguments(values), results.values())
        return dict(zip(results, found, strict=True))

    def pulses(self, values: Parameters) -> list[tuple[Stimulus, NDArray[np.float64]]]:
        """Each pulse train at an amplitude of 1, with its amplitude in each cell.

        All the cells must have the same values of the timing parameters.
        """
        timing = tuple(float(values[name][0]) for name in self.timing_parameters)
        try:
            trains = self.protocol or trains_at(self, timing)
        except NotPulses:
            pairs = zip(self.timing_parameters, timing, strict=True)
            raise DfcError(
                f"With {', '.join(f'{name} = {value:g}' for name, value in pairs)}, the stimulus "
                f"of {self.graph.name} is no longer a few trains of flat pulses. Set that with "
                "model.with_parameters, or give the run its own stimuli."
            ) from None
        found = []
        for train in trains:
            when = train.level if self.protocol else train.start + train.duration * OFF_CENTRE
            given = self._arguments(values) | {WHEN: float(when)}
            current, gain = evaluate(self.graph, given, [CURRENT, GAIN])
            found.append((as_stimulus(replace(train, level=Fraction(1))), current * gain))
        return found

    def _arguments(self, values: Parameters) -> dict[str, Any]:
        return {Port.parameter(name): values[name] for name in self.parameter_nodes}

    def _parameters(self, nodes: list[int]) -> list[str]:
        needed = set(ancestors(self.graph.nodes, nodes))
        return [x for x, index in self.parameter_nodes.items() if index in needed]


@lru_cache(maxsize=1024)
def trains_at(formulas: Formulas, timing: tuple[float, ...]) -> tuple[Train, ...]:
    """The pulse trains of the stimulus current, for these values of the timing parameters."""
    graph, a = formulas.graph, Algebra("pacing")
    values = dict(zip(formulas.timing_parameters, timing, strict=True))
    # The other parameters get values that are unrelated, so that no pulse vanishes by chance.
    given = {
        index: a.number(decimal(values.get(name, math.log(math.pi + number))))
        for number, (name, index) in enumerate(formulas.parameter_nodes.items())
    }
    time = a.argument(WHEN)
    (current,) = a.replay(graph.nodes, given, [graph.labelled("ret")[CURRENT]])
    trains, rest = find_trains(a.snapshot(), time, current)
    if rest and trains:
        raise NotPulses
    return (_ALWAYS,) if rest else tuple(trains)


def as_stimulus(train: Train) -> Stimulus:
    """The stimulus that gives a pulse train to every cell."""
    return Stimulus(
        float(train.level),
        start=float(train.start),
        duration=float(train.duration),
        period=None if train.period is None else float(train.period),
        count=None if train.period is None else train.count,
    )
