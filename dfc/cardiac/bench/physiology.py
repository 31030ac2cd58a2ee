"""What a model does in float64: whether it beats, how to excite it, and how soon again."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from dfc.cardiac.analysis.beats import Beat, beats
from dfc.cardiac.bench.bench import LANES, Bench, Lane, Trial, on_step, pack
from dfc.cardiac.model.stimulus import Stimulus
from dfc.cardiac.sim.result import Result
from dfc.cardiac.sim.setup import Setup

CLEARANCE = 20.0  # ms: a beat closer than this to block is left to the stress trials
SETTLING = 3000.0  # ms without a stimulus
LONGEST_BEAT = 6400.0  # ms
RESPONSE = 200.0  # ms in which an upstroke must follow a pulse
LEVEL = 0.4  # of the span: rising through it is a beat
# A passive membrane never moves further than a pulse pushes it. One that goes this much further
# is excited.
REGENERATIVE = 1.3


@dataclass(frozen=True)
class Physiology:
    kind: Literal["paced", "spontaneous", "passive"]
    rest: Mapping[str, float]  # the state that protocols start from
    horizon: float  # ms: how long a protocol lasts
    sign: float = 1.0  # -1 where an action potential goes down. Voltages here are times this.
    low: float = 0.0  # the voltage at rest
    span: float = 1.0  # from there to the peak
    pulse: Stimulus | None = None  # one that excites it safely, at time 0; None without a voltage
    threshold: float = 0.0  # the least amplitude that does, for a pulse that long
    apd: float = 0.0
    upstroke: float = 1.0  # ms: the span over the steepest slope
    refractory: float = 0.0  # ms from one pulse until another gives a beat
    recovery: float = 0.0  # the part of that which follows the end of the first beat
    rheobase: float = 0.0  # about the least steady current that makes it fire, or changes its rate
    ranges: Mapping[str, float] = field(default_factory=dict)  # of each state, in one beat
    concentrations: tuple[str, ...] = ()
    # For some positive states, the value below which a run means nothing, as at a pole.
    floors: Mapping[str, float] = field(default_factory=dict)

    @property
    def level(self) -> float:
        return self.low + LEVEL * self.span

    def pulses(self, *starts: float, gain: float = 1, period: float | None = None) -> Stimulus:
        assert self.pulse is not None
        period = period and max(period, 2 * self.pulse.duration)
        return replace(
            self.pulse, amplitude=gain * self.pulse.amplitude, start=starts, period=period
        )

    def is_unsound(self, result: Result, prefix: str = "") -> NDArray[np.bool_]:
        """For each recorded cell. The states must be recorded, with that before their names."""
        below = [(result[prefix + name] < x).any(axis=0) for name, x in self.floors.items()]
        return np.any(below, axis=0)

    def beats(self, t: NDArray[np.float64], voltage: NDArray[np.float64]) -> list[Beat]:
        if self.kind == "passive" or not np.isfinite(voltage).all():
            return []
        return beats(t, self.sign * voltage, threshold=self.level)


def idle_inputs(setup: Setup) -> dict[str, float]:
    """Each input as near to zero as its range allows."""
    return {name: float(np.clip(0, *(ends or (0, 0)))) for name, ends in setup.inputs.items()}


def unexamined(setup: Setup) -> Physiology:
    """What is taken of a model until an action potential is found."""
    return Physiology("passive", setup.initial, max(1000.0, 1000 * setup.dt))


def examine(bench: Bench, own: Sequence[Stimulus]) -> Physiology:
    """`own` are the stimuli of the model and of the user, which serve as examples."""
    setup = bench.setup
    passive = unexamined(setup)
    if setup.voltage is None:
        return passive
    example = next((s for s in own if s.amplitude and s.duration <= 5), None)
    width = max(example.duration if example else 1.0, setup.dt)
    quiet = _watch(bench, {}, (), max(SETTLING, passive.horizon))
    if beats(quiet.t, quiet.voltage[:, 0]):
        quiet = _watch(bench, {}, (), 3 * quiet.t[-1])
    signs = (-1.0, 1.0) if example and example.amplitude < 0 else (1.0, -1.0)
    if found := _spontaneous(bench, quiet, signs[0], width):
        return found
    settled = {name: float(values[0]) for name, values in quiet.final.items()}
    for sign in signs:
        if threshold := _threshold(bench, settled, sign, width):
            pulse = Stimulus(2 * threshold * sign, duration=width)
            start = replace(passive, rest=settled, sign=sign, pulse=pulse, threshold=threshold)
            if found := _paced(bench, start, quiet):
                return found
    trace = quiet.voltage[:, 0]
    span = float(max(np.ptp(trace), 0.2 * abs(trace[0]))) or 1.0
    pulse = Stimulus(example.amplitude if example else span / 2 / width, duration=width)
    return replace(passive, low=float(trace[0]), span=span, pulse=pulse)


def refractory_limit(
    bench: Bench, cell: Physiology, trial: Trial, probe: tuple[int, ...], delay: float
) -> float | None:
    """How soon after a trial's stimuli, at time 0, the same again give a beat at the probe.

    `delay` is how long a beat takes to get there. None if no interval tried does.
    """
    dt = bench.setup.dt
    sample = on_step(0.1, dt)
    # Any sooner, and a beat `CLEARANCE` later would cut short the first one's APD90.
    soonest = on_step(max(cell.apd - 0.75 * CLEARANCE, cell.apd / 2), dt)
    first = bench.run(trial, duration=soonest, sample=sample, probes=[probe])
    width = np.count_nonzero(cell.sign * first.voltage > cell.level)

    def captures(wait: float) -> bool:
        again = [replace(s, start=soonest + wait) for s in trial.options["stimuli"]]
        duration = on_step(wait + 3 * delay + cell.apd / 2, dt)
        options: dict[str, Any] = {"initial": None, "stimuli": again, "duration": duration}
        second = bench.run(trial, resume=first, sample=sample, probes=[probe], **options)
        found = cell.beats(second.t, second.voltage[:, 0])
        # A short wave may still have been on its way.
        found = [beat for beat in found if beat.activation > delay + cell.apd / 4]
        return any(np.count_nonzero(beat.voltage > cell.level) > width / 4 for beat in found)

    early, late = 0.0, 0.0
    while not captures(late):
        early, late = late, max(2 * late, 16.0)
        if late > LONGEST_BEAT:
            return None
    while late - early > 2:
        middle = (early + late) / 2
        early, late = (early, middle) if captures(middle) else (middle, late)
    return soonest + late


def _alone(
    setup: Setup, state: Mapping[str, float], stimuli: tuple[Stimulus, ...], duration: float
) -> Trial:
    return pack(setup, "", [Lane("", stimuli, state)], duration, idle_inputs(setup), LANES // 2)


def _watch(
    bench: Bench, state: Mapping[str, float], stimuli: tuple[Stimulus, ...], duration: float
) -> Result:
    """One cell's run. A model that diverges here cannot be tuned at this dt."""
    trial = _alone(bench.setup, state, stimuli, duration)
    return bench.run(trial, sample=on_step(0.02, bench.setup.dt), probes=[0], on_overflow="raise")


def _shaped_by(cell: Physiology, beat: Beat) -> Physiology:
    span = beat.peak - beat.rest
    slope = float(np.max(np.diff(beat.voltage) / np.diff(beat.t)))
    return replace(cell, low=beat.rest, span=span, apd=beat.apd(), upstroke=span / slope)


def _spontaneous(bench: Bench, quiet: Result, sign: float, width: float) -> Physiology | None:
    trace = sign * quiet.voltage[:, 0]
    found = beats(quiet.t, trace)
    if len(found) < 3 or np.ptp(trace) < 1e-6 * np.abs(trace).max():
        return None
    whole, last = found[-2:]
    longest = float(np.diff([beat.activation for beat in found]).max())
    if quiet.t[-1] - last.activation > 2 * longest:
        return None
    rest = {name: float(v[0]) for name, v in _watch(bench, {}, (), whole.t[0]).final.items()}
    horizon = max(found[0].activation + 3.5 * longest, 1000.0)
    cell = _shaped_by(Physiology("spontaneous", rest, horizon, sign), whole)
    pulse = Stimulus(sign * LEVEL * cell.span / width, duration=width)
    period = last.activation - whole.activation
    return replace(cell, pulse=pulse, apd=float(np.fmin(cell.apd, period)), refractory=period)


def _threshold(bench: Bench, rest: Mapping[str, float], sign: float, width: float) -> float | None:
    """The least amplitude that excites the cell, to within a few percent."""
    setup = bench.setup

    def gains(amplitudes: NDArray[np.float64]) -> NDArray[np.float64]:
        lanes = [Lane("", (Stimulus(sign * a, duration=width),), rest) for a in (0, *amplitudes)]
        trial = pack(setup, "", lanes, max(RESPONSE, 200 * setup.dt), idle_inputs(setup))
        traces = sign * bench.run(trial, sample=on_step(0.1, setup.dt)).voltage
        peaks = (traces[:, 1:] - traces[:, :1]).max(axis=0)
        return np.where(np.isfinite(traces[-1, 1:]), peaks, 0) / (amplitudes * width)

    enough = 0.0
    for ladder in 2 ** (np.arange(3 * (LANES - 1)).reshape(3, -1) / 2 - 13):
        found = gains(ladder)
        enough = enough or REGENERATIVE * max(found[0], 1)
        if np.any(found > enough):
            finer = ladder[np.argmax(found > enough)] * np.linspace(0.7, 1, LANES - 1)
            return float(finer[np.argmax(gains(finer) > enough)])
    return None


def _paced(bench: Bench, cell: Physiology, quiet: Result) -> Physiology | None:
    """Completes the picture from one beat, if the cell comes back to rest after it."""
    duration = RESPONSE
    while not np.isfinite((beat := _first_beat(bench, cell, duration)).apd()):
        duration *= 2
        if duration > LONGEST_BEAT:
            return None
    cell = replace(_shaped_by(cell, beat), kind="paced")
    if np.ptp(quiet.voltage) < 0.05 * cell.span:  # the model's own state is a resting one
        cell = replace(cell, rest=bench.setup.initial)
    trial = _alone(bench.setup, cell.rest, (cell.pulses(0),), duration)
    limit = refractory_limit(bench, cell, trial, (0,), beat.activation) or 2 * cell.apd
    slow = max(min(1000.0, 10 * cell.apd), 2.5 * cell.apd, limit + 5 * CLEARANCE)
    return replace(
        cell,
        horizon=2 * slow + 1.5 * cell.apd + CLEARANCE,
        refractory=limit,
        recovery=limit - beat.activation - cell.apd,
    )


def _first_beat(bench: Bench, cell: Physiology, duration: float) -> Beat:
    result = _watch(bench, cell.rest, (cell.pulses(0),), duration)
    return beats(result.t, cell.sign * result.voltage[:, 0])[0]
