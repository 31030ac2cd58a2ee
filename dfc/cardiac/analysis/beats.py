"""The action potentials in one cell's trace. Crossings are interpolated between its points."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dfc.cardiac.analysis.action_potential import repolarised_level
from dfc.cardiac.analysis.beat_detection import ACTIVATION_MS, DetectedBeats, too_coarse
from dfc.cardiac.analysis.trace_sources import Recording
from dfc.cardiac.analysis.traces import Traces
from dfc.util.checks import finite
from dfc.util.errors import DfcError
from dfc.util.keywords import suggests_keywords

Trace = NDArray[np.float64]


@suggests_keywords
@dataclass(frozen=True)
class Beat:
    """One action potential of one cell. A time is NaN where the samples are too coarse for it."""

    activation: float  # when it rose through the threshold
    rest: float  # the voltage that it started from
    peak: float  # below `rest`, in a model whose action potentials go down
    # The points from its start to the next beat's, or to the end.
    t: Trace = field(repr=False, compare=False)
    voltage: Trace = field(repr=False, compare=False)
    # Whether the cell had repolarised before it. If not, it has no APD.
    from_rest: bool = field(default=True, repr=False)
    # How its points were chosen, as in `Traces`.
    compressed: bool = field(default=False, repr=False, compare=False)
    exact: bool = field(default=True, repr=False, compare=False)

    def apd(self, percent: float = 90) -> float:
        """The action potential duration: the time above peak − percent % × (peak − rest)."""
        return self.time_above(self._level(percent))

    def repolarisation(self, percent: float = 90) -> float:
        """The time at which the voltage has fallen `percent` % of the way from peak to rest."""
        return self.crossings(self._level(percent))[1]

    def time_above(self, level: float) -> float:
        """The time from the last rise through a level before the peak to the first fall after.

        NaN if the trace ends, or the next beat begins, before that fall.
        """
        rise, fall = self.crossings(level)
        return fall - rise

    def _level(self, percent: float) -> float:
        level = repolarised_level(self.rest, self.peak, checked_percent(percent) / 100)
        return float(level) if self.from_rest else math.nan

    def crossings(self, level: float) -> tuple[float, float]:
        """The times of the last rise through a level before the peak and the first fall after."""
        sign, edges = -1 if self.peak < self.rest else 1, np.array([0, len(self.t)])
        trace = Traces(self.t, self.voltage, edges, self.compressed, self.exact).signed(sign)
        top, below = int(trace.v.argmax()), trace.v < sign * level
        rise, fall = top - int(below[top::-1].argmax()), top + int(below[top:].argmax())
        if top in (rise, fall):
            return math.nan, math.nan
        start, end = (float(trace.crossing(index, sign * level)) for index in (rise, fall - 1))
        t, height = self.t, abs(self.peak - self.rest)
        # The tuner asks often, and the gaps alone settle it for fine samples.
        gaps = t[rise + 1] - t[rise] + t[fall] - t[fall - 1]
        if too_coarse(end - start, gaps / 2) and too_coarse(
            end - start, trace.duration_uncertainty(rise, fall - 1, height)
        ):
            return math.nan, math.nan
        return start, end


@suggests_keywords
def beats(t: Any, voltage: Any = None, *, threshold: float | None = None) -> list[Beat]:
    """Finds each action potential of one cell, or with a `threshold` each rise through it."""
    recording = Recording(t, voltage)
    source = recording.compressed() or recording.samples()
    if math.prod(source.shape) != 1 or (source.shape and not recording.runs):
        raise DfcError(f"beats takes one cell's trace, not those of shape {source.shape}.")
    criteria = source.criteria(threshold)
    ((_, trace),) = source.blocks()
    found = DetectedBeats(trace, criteria)
    time, error = found.activation()
    columns = np.where(error > ACTIVATION_MS, np.nan, time), found.rest, found.peak
    rows = zip(*(x.tolist() for x in (*columns, found.repolarised())), strict=True)
    parts = (slice(start, end + 1) for start, end in zip(found.start, found.end, strict=True))
    sign, kind = criteria.sign, (trace.compressed, trace.exact)
    return [
        Beat(activation, sign * rest, sign * peak, trace.t[part], trace.v[part], from_rest, *kind)
        for (activation, rest, peak, from_rest), part in zip(rows, parts, strict=True)
    ]


def checked_percent(percent: Any) -> float:
    """A user's percentage of repolarisation, as a float."""
    if not 1 <= finite(percent, "percent") < 100:
        raise DfcError(f"percent must lie between 1 and 100, as in 90, not {percent}.")
    return float(percent)
