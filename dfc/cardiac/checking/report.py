"""What a check finds: text to read, and data to act on."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from dfc.cardiac.tuning.accuracy.measures import LOST
from dfc.cardiac.tuning.accuracy.tolerance import APD

MOST_SHOWN = 8  # how many of the measures that are within their bounds are printed


@dataclass(frozen=True)
class Finding:
    """The largest error by one measure."""

    error: float
    bound: float
    unit: str = ""  # none for a relative error, so that 0.002 is 0.2 %

    @property
    def passed(self) -> bool:
        return self.error <= self.bound

    @property
    def share(self) -> float:
        """The error over its bound."""
        return self.error / self.bound if self.bound else math.inf if self.error else 0.0

    def figures(self) -> tuple[str, str]:
        """The error and the bound, with enough digits to tell them apart."""
        scale, unit = (1, self.unit) if self.unit else (100, "%")
        digits = 3 if 0.9 < self.share < 1.1 else 2
        rounded = (float(f"{scale * x:.{digits}g}") for x in (self.error, self.bound))
        error, bound = (f"{x:g} {unit}" for x in rounded)
        return error, bound


def findings(found: Iterable[tuple[str, Finding]]) -> dict[str, Finding]:
    """The worst of each measure, the furthest past its bound first."""
    worst: dict[str, Finding] = {}
    for measure, finding in sorted(found, key=lambda pair: -pair[1].share):
        worst.setdefault(measure, finding)
    return worst


@dataclass(frozen=True, repr=False)
class Check:
    """The errors of one run, by measure. It is true if they are all within their bounds."""

    name: str
    dt: float
    method: str
    arithmetic: str  # "float64", or a design's precision
    step: Mapping[str, Finding]
    precision: Mapping[str, Finding]  # empty for a run in float64
    faults: tuple[str, ...] = ()  # what went wrong that has no size, such as an overflow
    remedies: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()  # what could not be judged, and why
    calibrate: list[dict[str, Any]] = field(default_factory=list)  # for `dfc.compile`

    @property
    def passed(self) -> bool:
        every = [*self.step.values(), *self.precision.values()]
        return not self.faults and all(finding.passed for finding in every)

    def __bool__(self) -> bool:
        return self.passed

    @property
    def verdict(self) -> str:
        """Whether the run is within its bounds and, if not, why, in words."""
        if self.passed:
            return "The run is within its bounds."
        parts = (("step is too long", self.step), ("precision is too low", self.precision))
        why = [f"Its {fault}: {missed(found)}." for fault, found in parts if missed(found)]
        return " ".join(["The run is not within its bounds.", *self.faults, *why])

    @property
    def remedy(self) -> str:
        """What to change so that the run meets its bounds. It is empty if it does."""
        return " ".join(self.remedies)

    def to_dict(self) -> dict[str, Any]:
        """The check as plain data that JSON can hold."""
        data = {name: getattr(self, name) for name in ("name", "dt", "method", "arithmetic")}
        for part in ("step", "precision"):
            found = getattr(self, part).items()
            data[part] = {measure: {**vars(x), "passed": x.passed} for measure, x in found}
        told = {name: getattr(self, name) for name in ("passed", "verdict", "remedy")}
        return data | told | {"notes": list(self.notes)}

    def __repr__(self) -> str:
        lines = [f"{self.name}: dt = {self.dt:g} ms, {self.method}, {self.arithmetic}"]
        lines += _table("Step, against dt / 2", self.step)
        lines += _table("Precision, against float64", self.precision)
        return "\n".join([*lines, "", *self.notes, self.verdict, *self.remedies])


def missed(found: Mapping[str, Finding]) -> str:
    """The first few measures that are past their bounds, in words. Nothing if none is."""
    words = [*dict.fromkeys(_in_words(*pair) for pair in found.items() if not pair[1].passed)]
    return ", ".join(words[:3]) + (f", and {len(words) - 3} more miss" if words[3:] else "")


def _in_words(measure: str, finding: Finding) -> str:
    if finding.unit == "beats" or (measure == APD and finding.error >= LOST):
        return "the two runs do not have the same beats"
    error, bound = finding.figures()
    return f"{measure} is off by {error} (the bound is {bound})"


def _table(title: str, found: Mapping[str, Finding]) -> list[str]:
    if not found:
        return []
    shown = [*found.items()][: sum(not x.passed for x in found.values()) + MOST_SHOWN]
    width = max(len(title), *(len(measure) + 2 for measure, _ in shown))
    lines = ["", f"{title:{width}}  {'error':>12}  {'bound':>10}"]
    for measure, finding in shown:
        (error, bound), word = finding.figures(), "ok" if finding.passed else "MISSED"
        lines.append(f"  {measure:{width - 2}}  {error:>12}  {bound:>10}  {word}")
    if left := len(found) - len(shown):
        lines.append(f"  and {left} more, each further within its bound")
    return lines
