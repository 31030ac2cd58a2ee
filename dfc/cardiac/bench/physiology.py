"""Examines a model in float64: whether it beats, what excites it, and how soon it beats again."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from dfc.cardiac.analysis.beats import Beat, beats
from dfc.cardiac.bench import constants
from dfc.cardiac.bench.runner import LANES, Bench, Lane, Probe, Trial, isolated_cells, on_step
from dfc.cardiac.bench.thresholds import excitation_threshold, geometric, least_passing
from dfc.cardiac.model.signature import Port
from dfc.cardiac.model.stimulus import Stimulus
from dfc.cardiac.sim.results.result import Result
from dfc.cardiac.sim.setup import Setup


@dataclass(frozen=True)
class Physiology:
    """What one cell of a model does. Protocols for any model are scaled by these figures."""

    kind: Literal["paced", "spontaneous", "passive"]  # it fires if stimulated, by itself, or never
    rest: Mapping[str, float]  # the state that protocols start from
    horizon: float  # ms: how long a protocol lasts
    sign: float = 1.0  # -1 where an action potential goes down. Voltages here are times this.
    low: float = 0.0  # the voltage at rest
    span: float = 1.0  # the height of a beat, from rest to peak
    pulse: Stimulus | None = None  # one that excites it safely, at time 0; None without a voltage
    threshold: float = 0.0  # the least amplitude that excites it, for a pulse of that length
    apd: float = 0.0  # ms: APD90
    upstroke: float = 1.0  # ms: the span over the steepest slope
    refractory: float = 0.0  # ms from one pulse until another gives a beat, or a pacemaker's cycle
    recovery: float = 0.0  # ms: the shortest diastolic interval
    # Only the tuner needs the rest, and fills it in.
    rheobase: float = 0.0  # about the least steady current that makes it fire, or changes its rate
    ranges: Mapping[str, float] = field(default_factory=dict)  # of each state, in one beat
    concentrations: tuple[str, ...] = ()  # the states that are concentrations
    # For some positive states, the value below which a run means nothing, as at a pole.
    floors: Mapping[str, float] = field(default_factory=dict)

    @property
    def level(self) -> float:
        """The voltage that a beat rises through."""
        return self.low + constants.BEAT_LEVEL * self.span

    @property
    def slow_period(self) -> float:
        """The period at which a paced cell has three beats within the horizon."""
        return (self.horizon - constants.LAST_BEAT_APDS * self.apd - constants.CLEARANCE_MS) / 2

    def pulses(self, *starts: float, gain: float = 1, period: float | None = None) -> Stimulus:
        """The cell's pulse at those times, `gain` times as strong, and repeated every `period`."""
        assert self.pulse is not None
        period = period and max(period, 2 * self.pulse.duration)
        return replace(
            self.pulse, amplitude=gain * self.pulse.amplitude, start=starts, period=period
        )

    def is_unsound(self, result: Result, by_port: bool = False) -> NDArray[np.bool_]:
        """Whether a state of each recorded cell fell below its floor.

        The states must be recorded: under their names, or with `by_port` under their ports.
        """
        below = [
            (result[Port.state(name) if by_port else name] < floor).any(axis=0)
            for name, floor in self.floors.items()
        ]
        return np.any(below, axis=0)

    def beats(self, t: NDArray[np.float64], voltage: NDArray[np.float64]) -> list[Beat]:
        """The beats in one cell's voltage, turned to point upwards. A diverged run has none."""
        if self.kind == "passive" or not np.isfinite(voltage).all():
            return []
        return beats(t, self.sign * voltage, threshold=self.level)


def unexamined(setup: Setup) -> Physiology:
    """What is assumed of a model until an action potential is found."""
    horizon = max(constants.SHORTEST_HORIZON_MS, constants.SHORTEST_HORIZON_STEPS * setup.dt)
    return Physiology("passive", setup.initial, horizon)


def examine(bench: Bench, examples: Sequence[Stimulus]) -> Physiology:
    """Leaves a cell alone to see whether it fires, and if not, looks for a pulse that excites it.

    The first brief stimulus among `examples` suggests the pulse's length and sign.
    """
    setup = bench.setup
    passive = unexamined(setup)
    if setup.voltage is None:
        return passive
    brief = (x for x in examples if x.amplitude and x.duration <= constants.LONGEST_PULSE_MS)
    example = next(brief, None)
    width = max(example.duration if example else constants.PULSE_MS, setup.dt)
    quiet = _run_one_cell(bench, {}, (), max(constants.SETTLING_MS, passive.horizon))
    if beats(quiet.t, quiet.voltage[:, 0]):
        quiet = _run_one_cell(bench, {}, (), constants.SPONTANEOUS_SETTLING * quiet.t[-1])
    signs = (-1.0, 1.0) if example and example.amplitude < 0 else (1.0, -1.0)
    if found := _as_pacemaker(bench, quiet, signs[0], width):
        return found
    settled = {name: float(values[0]) for name, values in quiet.final.items()}
    for sign in signs:
        if threshold := excitation_threshold(bench, settled, sign, width):
            pulse = Stimulus(constants.SAFETY_FACTOR * threshold * sign, duration=width)
            start = replace(passive, rest=settled, sign=sign, pulse=pulse, threshold=threshold)
            if found := _as_paced(bench, start, quiet):
                return found
    trace = quiet.voltage[:, 0]
    span = float(max(np.ptp(trace), constants.PASSIVE_SPAN * abs(trace[0]))) or 1.0
    pulse = Stimulus(example.amplitude if example else span / 2 / width, duration=width)
    return replace(passive, low=float(trace[0]), span=span, pulse=pulse)


def refractory_period(
    bench: Bench, cell: Physiology, trial: Trial, probe: Probe, delay: float
) -> float | None:
    """The effective refractory period at a probe, by an S1-S2 protocol. None if S2 never captures.

    S1 is the trial's stimuli at time 0, and its beat takes `delay` ms to reach the probe.
    """
    dt = bench.setup.dt
    sample = on_step(constants.SAMPLE_MS, dt)
    # Any sooner, and a beat one clearance later would cut short the first one's APD90.
    early = cell.apd - constants.SOONEST_S2_CLEARANCES * constants.CLEARANCE_MS
    soonest = on_step(max(early, cell.apd / 2), dt)
    first = bench.run(trial, duration=soonest, sample=sample, probes=[probe])
    enough = constants.CAPTURE_WIDTH * np.count_nonzero(cell.sign * first.voltage > cell.level)

    def captures(wait: float) -> bool:
        again = [replace(s, start=soonest + wait) for s in trial.options["stimuli"]]
        duration = on_step(wait + constants.WAVE_DELAYS * delay + cell.apd / 2, dt)
        options: dict[str, Any] = {"initial": None, "stimuli": again, "duration": duration}
        second = bench.run(trial, resume=first, sample=sample, probes=[probe], **options)
        found = cell.beats(second.t, second.voltage[:, 0])
        # A short first wave may still have been on its way.
        found = [beat for beat in found if beat.activation > delay + cell.apd / 4]
        return any(np.count_nonzero(beat.voltage > cell.level) > enough for beat in found)

    waits = [0.0, *geometric(constants.FIRST_WAIT_MS, 2, constants.LONGEST_BEAT_MS)]
    wait = least_passing(captures, 0.0, waits, absolute=constants.REFRACTORY_RESOLUTION_MS)
    return None if wait is None else soonest + wait


def _one_cell(
    setup: Setup, state: Mapping[str, float], stimuli: tuple[Stimulus, ...], duration: float
) -> Trial:
    return isolated_cells(setup, [Lane("", stimuli, state)], duration, width=LANES // 2)


def _run_one_cell(
    bench: Bench, state: Mapping[str, float], stimuli: tuple[Stimulus, ...], duration: float
) -> Result:
    """Divergence is an error here, because nothing can be learnt of the model at this dt."""
    trial = _one_cell(bench.setup, state, stimuli, duration)
    sample = on_step(constants.FINE_SAMPLE_MS, bench.setup.dt)
    return bench.run(trial, sample=sample, probes=[0], on_overflow="raise")


def _with_shape_of(cell: Physiology, beat: Beat) -> Physiology:
    span = beat.peak - beat.rest
    slope = float(np.max(np.diff(beat.voltage) / np.diff(beat.t)))
    return replace(cell, low=beat.rest, span=span, apd=beat.apd(), upstroke=span / slope)


def _as_pacemaker(bench: Bench, quiet: Result, sign: float, width: float) -> Physiology | None:
    """The physiology of a cell that keeps firing in its unstimulated run, or None for another."""
    trace = sign * quiet.voltage[:, 0]
    found = beats(quiet.t, trace)
    is_ripple = np.ptp(trace) < constants.RIPPLE * np.abs(trace).max()
    if len(found) < constants.FEWEST_SPONTANEOUS_BEATS or is_ripple:
        return None
    whole, last = found[-2:]
    longest = float(np.diff([beat.activation for beat in found]).max())
    if quiet.t[-1] - last.activation > constants.STOPPED_CYCLES * longest:
        return None
    trough = _run_one_cell(bench, {}, (), whole.t[0]).final
    rest = {name: float(values[0]) for name, values in trough.items()}
    horizon = found[0].activation + constants.SPONTANEOUS_CYCLES * longest
    horizon = max(horizon, constants.SHORTEST_HORIZON_MS)
    cell = _with_shape_of(Physiology("spontaneous", rest, horizon, sign), whole)
    pulse = Stimulus(sign * constants.BEAT_LEVEL * cell.span / width, duration=width)
    period = last.activation - whole.activation
    return replace(cell, pulse=pulse, apd=float(np.fmin(cell.apd, period)), refractory=period)


def _as_paced(bench: Bench, cell: Physiology, quiet: Result) -> Physiology | None:
    """The physiology of a cell whose pulse is known, or None if its beat never ends."""
    for duration in geometric(constants.RESPONSE_MS, 2, constants.LONGEST_BEAT_MS):
        result = _run_one_cell(bench, cell.rest, (cell.pulses(0),), duration)
        trace = cell.sign * result.voltage[:, 0]
        # The pulse is known to excite, so a beat counts even if it is too brief or low to look it.
        half_way = float(trace[0] + trace.max()) / 2
        found = beats(result.t, trace) or beats(result.t, trace, threshold=half_way)
        if found and np.isfinite((beat := found[0]).apd()):
            break
    else:
        return None
    cell = replace(_with_shape_of(cell, beat), kind="paced")
    if np.ptp(quiet.voltage) < constants.RESTING_DRIFT * cell.span:
        cell = replace(cell, rest=bench.setup.initial)
    trial = _one_cell(bench.setup, cell.rest, (cell.pulses(0),), duration)
    refractory = refractory_period(bench, cell, trial, (0,), beat.activation) or 2 * cell.apd
    slow = max(
        min(constants.SLOW_PERIOD_MS, constants.SLOW_PERIOD_MOST_APDS * cell.apd),
        constants.SLOW_PERIOD_FEWEST_APDS * cell.apd,
        refractory + constants.SLOW_PERIOD_CLEARANCES * constants.CLEARANCE_MS,
    )
    return replace(
        cell,
        horizon=2 * slow + constants.LAST_BEAT_APDS * cell.apd + constants.CLEARANCE_MS,
        refractory=refractory,
        recovery=refractory - beat.activation - cell.apd,
    )
