"""The option `tolerance=`, and errors measured against it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from dfc.cardiac.model.signature import Signature
from dfc.cardiac.sim.setup import Setup
from dfc.util.checks import positive
from dfc.util.errors import DfcError
from dfc.util.names import by_full_name

DEFAULT = 0.002  # the tolerance, if the user gives none
SLACK = 5  # states, and everything in a stress trial, may be off by this many times the tolerance

# The names of the measures, as reports show them.
APD = "APD90"
VELOCITY = "conduction velocity"
TIMING = "activation time"
# Each of these is followed by a variable's name.
RMS = "RMS "  # its root-mean-square error, over its range
LARGEST = "state "  # its largest error at any time, over its range
RESTING = "resting "  # a concentration's error at rest, over its value there


@dataclass(frozen=True)
class Tolerance:
    """The bounds on the relative errors against float64."""

    default: float = DEFAULT  # on APD90, on velocity, and on each RMS that has no bound of its own
    variables: Mapping[str, float] = field(default_factory=dict)  # bounds on their RMS errors

    @staticmethod
    def of(option: Any, setup: Setup) -> "Tolerance":
        """Checks the option: a number, or bounds by variable with the voltage's as the default."""
        if not isinstance(option, Mapping):
            return Tolerance(DEFAULT if option is None else _bound(option, "tolerance"))
        known = dict.fromkeys([*setup.initial, *Signature.of(setup.observer).outputs, "voltage"])
        given = by_full_name(option, known, "variable", "tolerance")
        bounds = {name: _bound(value, f"The tolerance on {name}") for name, value in given.items()}
        default = bounds.pop("voltage", DEFAULT)
        return Tolerance(bounds.pop(setup.voltage or "voltage", default), bounds)

    def bound(self, measure: str, stress: bool = False) -> float:
        """The error that is allowed by a measure, in a stress trial or in another."""
        if name := state_of(measure):
            return max(SLACK * self.default, self.variables.get(name, 0))
        if stress:
            return SLACK * self.default
        named = measure.startswith(RMS) and self.variables.get(measure.removeprefix(RMS))
        return named or self.default


def state_of(measure: str) -> str | None:
    """The state that a measure is about, if it is one of those that every state has."""
    return measure.split(" ", 1)[1] if measure.startswith((LARGEST, RESTING)) else None


@dataclass(frozen=True)
class Row:
    """The relative error of the worst beat of one trial, by one measure."""

    trial: str
    measure: str
    error: float
    bound: float
    stress: bool = False


@dataclass(frozen=True)
class Errors:
    """The errors of a cell block on some trials."""

    rows: tuple[Row, ...]
    overflows: tuple[str, ...] = ()  # the variables that saturated or were not finite

    @staticmethod
    def join(parts: Sequence["Errors"]) -> "Errors":
        """The errors on several sets of trials together."""
        overflows = sorted({name for part in parts for name in part.overflows})
        return Errors(tuple(row for part in parts for row in part.rows), tuple(overflows))

    @property
    def excess(self) -> float:
        """The greatest ratio of an error to its bound. It is infinite after an overflow."""
        ratios = (row.error / row.bound for row in self.rows)
        return math.inf if self.overflows else max(ratios, default=0.0)

    @property
    def passed(self) -> bool:
        return self.excess <= 1

    @property
    def worst(self) -> dict[str, float]:
        """The largest error by each measure."""
        found: dict[str, float] = {}
        for row in self.rows:
            found[row.measure] = max(row.error, found.get(row.measure, 0.0))
        return found

    @property
    def condensed(self) -> tuple[Row, ...]:
        """The rows, with only the worst trial for each measure of a state."""
        worst = self.worst
        states = {
            x.measure: x for x in self.rows if state_of(x.measure) and x.error == worst[x.measure]
        }
        return (*(row for row in self.rows if not state_of(row.measure)), *states.values())

    def __str__(self) -> str:
        if self.overflows:
            return f"{', '.join(self.overflows[:5])} overflowed"
        row = max(self.rows, key=lambda row: row.error / row.bound)
        return (
            f'the error of {row.measure} is {row.error:.2g} in "{row.trial}", against {row.bound:g}'
        )


def _bound(value: Any, what: str) -> float:
    if positive(value, what) >= 1:
        raise DfcError(f"{what} is a relative error below 1, such as 0.002 for 0.2 %, not {value}.")
    return float(value)
