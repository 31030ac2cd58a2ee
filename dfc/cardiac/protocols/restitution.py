"""Restitution: how a beat's APD and velocity depend on the diastolic interval before it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from dfc.cardiac.analysis.action_potential import repolarised_level
from dfc.cardiac.analysis.beats import Beat, beats, checked_percent
from dfc.cardiac.analysis.figures import axes_for
from dfc.cardiac.analysis.traces import Array
from dfc.cardiac.bench.constants import SAMPLE_MS
from dfc.cardiac.model.stimulus import Shock, Stimulus
from dfc.cardiac.protocols import constants
from dfc.cardiac.protocols.runnable import RunnableDesign
from dfc.cardiac.protocols.trains import checked_intervals, checked_pulse
from dfc.cardiac.sim.results.result import Result
from dfc.cardiac.sim.time_points import times
from dfc.util.checks import count, positive
from dfc.util.errors import DfcError
from dfc.util.keywords import check_keywords, suggests_keywords
from dfc.util.progress import progress

if TYPE_CHECKING:
    from dfc.cardiac.model.model import Model
    from dfc.cardiac.tissue.tissue import Tissue

Row = tuple[float, float, float]  # the diastolic interval, the APD and the velocity
BLOCKED: Row = (math.nan,) * 3


@dataclass(frozen=True, eq=False)
class Restitution:
    """A restitution curve, with an entry a beat. All but `cycle` are NaN where one was missed."""

    cycle: Array  # ms: the coupling interval, or the period
    interval: Array  # ms: the diastolic interval before the beat
    apd: Array  # ms
    velocity: Array  # mm/ms; NaN for one cell

    def plot(self, into: Any = None, *, label: str | None = None) -> Any:
        """Plots the APD against the diastolic interval."""
        return self._plot(into, self.apd, "APD (ms)", label)

    def plot_velocity(self, into: Any = None, *, label: str | None = None) -> Any:
        """Plots the conduction velocity against the diastolic interval."""
        return self._plot(into, self.velocity, "conduction velocity (mm/ms)", label)

    def table(self) -> dict[str, Any]:
        """The four arrays, by name."""
        return dict(vars(self))

    def _plot(self, into: Any, values: Array, name: str, label: str | None) -> Any:
        if np.isnan(values).all():
            raise DfcError(f"There is no {name} to plot. It needs a beat, and a velocity a cable.")
        order = np.argsort(self.interval)
        with axes_for(into) as axes:
            axes.plot(self.interval[order], values[order], "o-", markersize=3, label=label)
            axes.set(xlabel="diastolic interval (ms)", ylabel=name)
            if label:
                axes.legend()
            return axes.figure


@suggests_keywords
def restitution_s1_s2(
    source: "Model | Tissue | RunnableDesign",
    couplings: Any,
    *,
    period: float = 1000.0,
    beats: int = 8,
    pulse: Stimulus | None = None,
    percent: float = 90,
    **options: Any,
) -> Restitution:
    """Paces `beats` at `period`, and measures one more beat at each coupling interval, in ms.

    `source` is a model, a cable, or a design of either. Other options are those of its run.
    """
    paced = _PacedSource(source, pulse, percent, options)
    (period,) = paced.intervals(positive(period, "period"), "period")
    intervals = paced.intervals(couplings, "couplings")
    before = count(beats, "beats", constants.MOST_BEATS) - 1
    start = paced.run(paced.start, period * before, period, before, watched=0)
    alone = paced.run(start, 2 * period, period, 1)
    first = paced.measure_by(alone)
    tail = 2 * (first.repolarisation(percent) - start.snapshot.time)
    earlier, rows = len(paced.rows(alone)), []
    with progress("Pacing S2", len(intervals)) as advance:
        for coupling in intervals:
            found = paced.rows(paced.run(start, coupling + max(period, tail), coupling, 2))
            rows.append(found[earlier][1] if len(found) > earlier else BLOCKED)
            advance(1)
    return Restitution(np.array(intervals), *np.transpose(rows))


@suggests_keywords
def restitution_dynamic(
    source: "Model | Tissue | RunnableDesign",
    periods: Any,
    *,
    beats: int = 20,
    pulse: Stimulus | None = None,
    percent: float = 90,
    **options: Any,
) -> Restitution:
    """Paces for `beats` at each period in turn, with no pause, and measures two of the last.

    They differ where there is alternans. The arguments are as for `restitution_s1_s2`.
    """
    paced = _PacedSource(source, pulse, percent, options)
    cycles = paced.intervals(periods, "periods")
    if count(beats, "beats", constants.MOST_BEATS) < constants.MEASURED_CYCLES:
        raise DfcError(
            f"Dynamic pacing needs {constants.MEASURED_CYCLES} beats or more at a period, "
            f"not {beats}."
        )
    latest, rows = paced.start, list[Row]()
    with progress("Pacing", len(cycles)) as advance:
        for period in cycles:
            latest = paced.run(
                latest, period * beats, period, beats, watched=constants.MEASURED_CYCLES * period
            )
            if not rows:
                paced.measure_by(latest)
            last = [beat for beat in paced.rows(latest) if math.isfinite(beat[1][1])][-3:]
            regular = (
                len(last) == 3 and abs((last[2][0] - last[0][0]) / period - 2) < constants.REGULAR
            )
            rows += [row for _, row in last[1:]] if regular else [BLOCKED] * 2
            advance(1)
    return Restitution(np.repeat(cycles, 2), *np.transpose(rows))


class _PacedSource:
    """Runs a cell or a cable, and measures the beats in its middle."""

    def __init__(
        self,
        source: "Model | Tissue | RunnableDesign",
        pulse: Any,
        percent: Any,
        options: dict[str, Any],
    ) -> None:
        self._percent, initial = checked_percent(percent), options.pop("initial", None)
        self._run, self._pulse = _runner(source, pulse, options)
        self.intervals = partial(checked_intervals, checked_pulse(self._pulse))
        self.start = self._run(duration=0, sample=None, initial=initial)
        shape = self.start.snapshot.shape
        if len(shape) > 1 or (shape and shape[0] < constants.FEWEST_CABLE_CELLS):
            raise DfcError(
                "Restitution is measured on one cell or on a cable of "
                f"{constants.FEWEST_CABLE_CELLS} or more, not on shape {shape}."
            )
        self._probes = (
            [shape[0] * eighths // 8 for eighths in constants.PROBE_EIGHTHS] if shape else [0]
        )

    def run(
        self, start: Result, duration: float, period: float, pulses: int, watched: float = math.inf
    ) -> Result:
        """Resumes from `start` with so many pulses, and records the last `watched` ms."""
        dt, now = start.dt, start.snapshot.time
        pacing = replace(self._pulse, start=now, period=period, count=max(pulses, 1))
        duration = float(times(round(duration / dt), dt))
        return self._run(
            resume=start,
            duration=duration,
            stimuli=[pacing] if pulses else [],
            sample=float(times(max(round(SAMPLE_MS / dt), 1), dt)) if watched else None,
            record_from=now + max(duration - watched, 0),
            probes=self._probes,
        )

    def measure_by(self, result: Result) -> Beat:
        """Sets the voltage levels for all later beats from the last whole one, and gives that."""
        trace = self._traces(result)[0]
        whole = [beat for beat in beats(result.t, trace) if math.isfinite(beat.apd(self._percent))]
        if not whole or not self._is_active(whole[-1]):
            raise DfcError(
                "The pacing gives no action potential that ends before the next pulse. "
                "Use a stronger pulse, or start with a longer period."
            )
        beat = whole[-1]
        self._threshold = (beat.rest + beat.peak) / 2
        self._level = float(repolarised_level(beat.rest, beat.peak, self._percent / 100))
        self._briefest = constants.CAPTURE * beat.time_above(self._threshold)
        return beat

    def _is_active(self, beat: Beat) -> bool:
        """Whether a beat rises further than the pulse pushes it, or else has a plateau."""
        gain = (beat.peak - beat.rest) / abs(self._pulse.amplitude * self._pulse.duration)
        return gain > 1 or (
            gain > constants.FAINT and beat.apd(50) > constants.PLATEAU * beat.apd(90)
        )

    def rows(self, result: Result) -> list[tuple[float, Row]]:
        """Each beat's time, and what is measured of it."""
        middle, *sides = (self._captured(result.t, trace) for trace in self._traces(result))
        rows, ended = [], math.nan
        for beat in middle:
            rise, fall = beat.crossings(self._level)
            velocity = self._velocity(beat, *sides) if sides else math.nan
            rows.append((beat.activation, (rise - ended, fall - rise, velocity)))
            ended = fall
        return rows

    def _traces(self, result: Result) -> Array:
        return math.copysign(1, self._pulse.amplitude) * result.voltage.T

    def _captured(self, t: Array, trace: Array) -> list[Beat]:
        found = beats(t, trace, threshold=self._threshold)
        return [beat for beat in found if not beat.time_above(self._threshold) < self._briefest]

    def _velocity(self, beat: Beat, near: list[Beat], far: list[Beat]) -> float:
        left = [x.activation for x in near if x.activation < beat.activation][-1:]
        reached = [x.activation for x in far if beat.activation < x.activation < beat.t[-1]][:1]
        if not left or not reached or self.start.dx is None:
            return math.nan
        return (self._probes[2] - self._probes[1]) * self.start.dx / (reached[0] - left[0])


def _runner(
    source: "Model | Tissue | RunnableDesign", pulse: Any, options: dict[str, Any]
) -> tuple[Callable[..., Result], Any]:
    """A function that runs the source, and the pulse: the user's, or else one that excites it."""
    # These import sympy, which `dfc.analysis` should not wait for.
    from dfc.cardiac.protocols import excitation
    from dfc.cardiac.simulation import simulator
    from dfc.cardiac.tissue.tissue import as_tissue

    if odd := sorted(options.keys() & {"duration", "sample", "probes", "record_from", "stimuli"}):
        raise DfcError(
            f"Restitution takes no {odd[0]}=. It sets the pacing and the samples itself."
        )
    if isinstance(pulse, Shock):
        raise DfcError("Restitution paces with a dfc.Stimulus, not a Shock. Give one as pulse=.")
    own = ("period", "beats", "pulse", "percent", "initial")
    of_tissue, of_design = {"dt", "method"}, {"engine", "check"}
    check_keywords(
        options, (*own, "parameters", "device", *sorted(of_tissue | of_design)), "restitution"
    )
    compiled = isinstance(source, RunnableDesign)
    if odd := sorted(options.keys() & (of_tissue if compiled else of_design)):
        raise DfcError(f"{odd[0]}= is only for a {'model or tissue' if compiled else 'design'}.")
    if isinstance(source, RunnableDesign):
        return partial(source.run, **options), pulse
    run = simulator(as_tissue(source), **options)
    if pulse is None:
        start = run(duration=0, sample=None)
        pulse = excitation.pulse(source, dt=start.dt, method=start.method)
    return run, pulse
