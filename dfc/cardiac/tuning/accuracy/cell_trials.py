"""The standard trials on isolated cells. Calibration and validation share no protocol."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dfc.cardiac.bench.constants import CLEARANCE_MS, FIRST_PULSE_MS, LONGEST_PULSE_MS
from dfc.cardiac.bench.physiology import Physiology
from dfc.cardiac.bench.runner import (
    LANES,
    Bench,
    Lane,
    Trial,
    TrialKind,
    idle_inputs,
    isolated_cells,
    on_step,
)
from dfc.cardiac.model.step import CELL_TYPE
from dfc.cardiac.model.stimulus import Stimulus
from dfc.cardiac.sim.setup import Setup
from dfc.cardiac.tuning.accuracy import constants


def calibration_lanes(setup: Setup, cell: Physiology, own: Sequence[Stimulus]) -> Iterator[Lane]:
    """The fixed protocols that steer the search. `own` are the model's and the user's stimuli."""
    yield Lane("unstimulated", required=True)
    if cell.kind == "paced":
        fast, premature = constants.FAST_CLEARANCES, constants.PREMATURE_CLEARANCES
        yield from _pacing_lanes(cell, constants.SLOW_PERIODS, fast, premature, gain=1)
        weak = cell.pulses(FIRST_PULSE_MS, gain=constants.WEAK_GAIN, period=cell.slow_period)
        yield Lane("weak pulses", (weak,), cell.rest)
    elif cell.kind == "spontaneous":
        yield Lane("from a trough", initial=cell.rest)
    else:
        yield from _scaled_starts(setup, cell, constants.SCORED_STARTS, scored=True)
        yield from _scaled_starts(setup, cell, constants.UNSCORED_STARTS, scored=False)
    for name, values in range_ends(setup):
        yield _varied_lane(name, cell, values)
    for number, state in enumerate(setup.type_states):
        yield replace(_varied_lane(f"cell type {number}", cell, {CELL_TYPE: number}), initial=state)
    if cell.pulse is not None:
        yield from _overflow_lanes(setup, cell, own, force=1.0)


def validation_lanes(
    setup: Setup, cell: Physiology, own: Sequence[Stimulus], draws: np.random.Generator
) -> Iterator[Lane]:
    """Protocols of the same kinds, with intervals, amplitudes and parameters drawn at random."""

    def near(values: Sequence[float]) -> list[float]:
        return [value * draws.uniform(*constants.JITTER) for value in values]

    strong, weak = near(constants.VALIDATION_GAINS)
    if cell.kind == "paced":
        for pacing, gain in ((constants.STRONG_PACING, strong), (constants.WEAK_PACING, weak)):
            slow, fast, premature = map(near, pacing)
            yield from _pacing_lanes(cell, slow, fast, premature, gain)
    elif cell.kind == "spontaneous":
        start = _raised_start(setup, cell, constants.TROUGH_OFFSET * strong)
        yield Lane("nudged from a trough", initial=start)
        pulse = cell.pulses(0, gain=constants.PACEMAKER_GAIN * weak)
        yield Lane("after a weak pulse", (pulse,), cell.rest)
    else:
        yield from _scaled_starts(setup, cell, near(constants.VALIDATION_STARTS), scored=True)
    for number in range(constants.RANDOM_PARAMETER_SETS if setup.ranges else 0):
        values = {name: draws.uniform(*ends) for name, ends in setup.ranges.items() if ends}
        yield _varied_lane(f"other parameters {number + 1}", cell, values)
    for number in range(len(setup.type_states)):
        yield _varied_lane(f"cell type {number} from another's state", cell, {CELL_TYPE: number})
    if cell.pulse is not None:
        yield from _overflow_lanes(setup, cell, own, *near([constants.VALIDATION_FORCE]))


def isolated_trials(bench: Bench, cell: Physiology, lanes: list[Lane], seed: int) -> list[Trial]:
    """The lanes with idle inputs, and the scored lanes again with inputs that move by `seed`."""
    setup, idle = bench.setup, idle_inputs(bench.setup)
    groups: list[tuple[list[Lane], Mapping[str, Any]]] = [(lanes, idle)]

    def again(suffix: str, scored: bool) -> list[Lane]:
        kept = (lane for lane in lanes if lane.scored)
        return [replace(x, name=f"{x.name}, {suffix}", scored=scored, required=False) for x in kept]

    if setup.inputs:
        moving, share = moving_inputs(setup, cell.horizon, seed), constants.SLIGHT_INPUT
        # The whole movement may take a cell that fires anywhere, close to block included.
        if cell.kind != "passive":
            slight = {name: (1 - share) * idle[name] + share * x for name, x in moving.items()}
            groups.append((again("slight inputs", scored=True), slight))
        groups.append((again("moving inputs", scored=cell.kind == "passive"), moving))
    return [
        trial
        for group, inputs in groups
        for trial in screened_trials(bench, cell, group, cell.horizon, "standard", inputs)
    ]


def screened_trials(
    bench: Bench,
    cell: Physiology,
    lanes: Sequence[Lane],
    duration: float,
    kind: TrialKind,
    inputs: Mapping[str, Any] | None = None,
) -> Iterator[Trial]:
    """Packs lanes into trials, leaving out those that go wrong even in float64."""
    is_sound = _stays_near_rest if kind == "stress" else _stays_bounded
    for first in range(0, len(lanes), LANES):
        group = lanes[first : first + LANES]
        sound = is_sound(bench, cell, group, duration, inputs)
        if kept := list(itertools.compress(group, sound)):
            yield replace(isolated_cells(bench.setup, kept, duration, inputs), kind=kind)


def brought_forward(stimuli: Sequence[Stimulus]) -> tuple[Stimulus, ...]:
    """The stimuli, moved together so that the first starts no later than a protocol's would."""
    shift = max(min((x.start[0] for x in stimuli), default=0) - FIRST_PULSE_MS, 0)
    return tuple(replace(x, start=[start - shift for start in x.start]) for x in stimuli)


def pulse_onsets(
    stimulus: Stimulus, after: float, before: float, most: float = math.inf
) -> list[float]:
    """The times strictly between two others at which a stimulus's pulses begin, in order.

    At most `most` pulses of each train are listed.
    """
    period = stimulus.period
    if period is None:
        return [start for start in stimulus.start if after < start < before]
    onsets: list[float] = []
    for start in stimulus.start:
        first = max(math.floor((after - start) / period) + 1, 0)
        end = min(stimulus.count or math.inf, math.ceil((before - start) / period), first + most)
        onsets += (start + period * number for number in range(first, int(end)))
    return sorted(onsets)


def range_ends(setup: Setup) -> Iterator[tuple[str, dict[str, float]]]:
    """Named settings: each run-time parameter at its ends, and the corners of their ranges."""
    ranges = {name: ends for name, ends in setup.ranges.items() if ends}
    for name, ends in ranges.items():
        yield from ((f"{name} = {end:g}", {name: end}) for end in ends)
    if len(ranges) > 1:
        corners = itertools.product((0, 1), repeat=min(len(ranges), constants.CORNER_PARAMETERS))
        for number, sides in enumerate(corners):
            pairs = zip(ranges.items(), itertools.cycle(sides))
            yield f"corner {number + 1} of the ranges", {n: ends[side] for (n, ends), side in pairs}


def moving_inputs(setup: Setup, duration: float, seed: int) -> dict[str, Any]:
    """Inputs that jump between levels of their ranges, and then ramp across them.

    Seed 0 begins with the corners of each two ranges. The other levels are random.
    """
    steps = round(on_step(duration, setup.dt) / setup.dt)
    phase = np.linspace(0, 1, steps + 1)
    holds, parts = constants.INPUT_HOLDS, constants.INPUT_HOLDS + constants.INPUT_RAMP_HOLDS
    ramp = (1 - phase) * (parts / constants.INPUT_RAMP_HOLDS)
    draws = np.random.default_rng(seed)
    waves = {}
    for number, (name, ends) in enumerate(setup.inputs.items()):
        low, high = ends or (0, 0)
        corners = [hold >> (number % 2) & 1 for hold in range(4)] if seed == 0 else []
        levels = np.array([*corners, 0, *draws.uniform(size=holds - 1 - len(corners))])
        share = np.where(phase < holds / parts, levels[(phase * parts).astype(int) % holds], ramp)
        waves[name] = np.clip(low + (high - low) * share, low, high)
    return waves


def _pacing_lanes(
    cell: Physiology,
    slow: Sequence[float],
    fast: Sequence[float],
    premature: Sequence[float],
    gain: float,
) -> Iterator[Lane]:
    """`slow` holds shares of the slow period, and the others clearances clear of block."""

    def interval(clearances: float) -> float:
        return cell.refractory + clearances * CLEARANCE_MS

    base = cell.slow_period
    periods = [max(share * base, interval(constants.SLOW_CLEARANCES * share)) for share in slow]
    for period in (*periods, *map(interval, fast)):
        pulses = cell.pulses(FIRST_PULSE_MS, gain=gain, period=period)
        yield Lane(f"pacing every {period:.0f} ms", (pulses,), cell.rest)
    for coupling in map(interval, premature):
        starts = FIRST_PULSE_MS + np.cumsum([0, coupling, base, coupling])
        pulses = cell.pulses(*starts, gain=gain)
        yield Lane(f"premature beat at {coupling:.0f} ms", (pulses,), cell.rest)


def _varied_lane(name: str, cell: Physiology, parameters: dict[str, float]) -> Lane:
    """A cell with other parameters. If it is paced, it gets three beats and a premature one."""
    if cell.kind != "paced":
        return Lane(name, parameters=parameters)
    second, third = cell.slow_period, constants.VARIED_THIRD_BEAT * cell.slow_period
    starts = FIRST_PULSE_MS + np.array([0, second, third, third + cell.refractory + CLEARANCE_MS])
    return Lane(name, (cell.pulses(*starts, gain=constants.VARIED_GAIN),), cell.rest, parameters)


def _scaled_starts(
    setup: Setup, cell: Physiology, factors: Sequence[float], scored: bool
) -> Iterator[Lane]:
    for factor in factors:
        initial = {name: factor * value for name, value in setup.initial.items()}
        pulses = () if cell.pulse is None else (cell.pulses(FIRST_PULSE_MS, gain=factor),)
        yield Lane(f"{factor:.3g} × the initial state", pulses, initial, scored=scored)


def _raised_start(setup: Setup, cell: Physiology, spans: float) -> dict[str, float]:
    return {**cell.rest, str(setup.voltage): cell.sign * (cell.low + spans * cell.span)}


def _overflow_lanes(
    setup: Setup, cell: Physiology, own: Sequence[Stimulus], force: float
) -> Iterator[Lane]:
    """Harsh protocols in which a design must only not overflow. `force` is 1 for the harshest."""
    planned = [cell.pulses(0), *own]
    amplitude = force * max(abs(stimulus.amplitude) for stimulus in planned)
    width = max(x.duration for x in planned if x.duration <= LONGEST_PULSE_MS + setup.dt)
    apd = cell.apd or constants.PASSIVE_APD * cell.horizon

    def push(shape: tuple[float, float, float], *starts: float) -> Stimulus:
        gain, spans, longer = shape
        duration = min(longer * width, force * spans * cell.span / abs(gain * amplitude))
        return Stimulus(cell.sign * gain * amplitude, duration=duration, start=starts)

    early, late = FIRST_PULSE_MS, FIRST_PULSE_MS + cell.horizon / 2
    beat, refractory = cell.pulses(early), (early + x * apd for x in constants.REFRACTORY_PUSH_APDS)
    plateau, rapid = early + constants.NEGATIVE_PUSH_APDS * apd, constants.RAPID_PERIOD_APDS * apd
    protocols = {
        "strong pulses": [*map(push, constants.STRONG_PUSHES, (early, late))],
        "long pulses": [push(constants.LONG_PUSH, early, late)],
        "refractory pulses": [beat, push(constants.REFRACTORY_PUSH, *refractory)],
        "rapid pacing": [
            cell.pulses(early, gain=constants.RAPID_GAIN * force, period=rapid / force)
        ],
        "negative pulses": [beat, *map(push, constants.NEGATIVE_PUSHES, (plateau, late))],
    }
    for name, stimuli in protocols.items():
        yield Lane(name, tuple(stimuli), cell.rest, scored=False)
    for spans in constants.EXCITED_STARTS:
        yield Lane("excited start", initial=_raised_start(setup, cell, force * spans), scored=False)


def _stays_bounded(
    bench: Bench,
    cell: Physiology,
    lanes: Sequence[Lane],
    duration: float,
    inputs: Mapping[str, Any] | None,
) -> NDArray[np.bool_]:
    """Whether no state of each lane blows up, nor falls below its floor in an unscored lane."""
    setup, scored = bench.setup, [lane.scored for lane in lanes]
    sample = on_step(duration / constants.SCREENING_SAMPLES, setup.dt)
    trial = isolated_cells(setup, lanes, duration, inputs)
    result = bench.run(trial, sample=sample, record=setup.initial)
    sizes = np.array([np.abs(result[name]).max(axis=0) for name in setup.initial])[:, : len(lanes)]
    finite = np.isfinite(sizes).all(axis=0)
    for lane in itertools.compress(lanes, ~finite):
        if lane.required or lane.parameters:  # the user asked for these, so the error is theirs
            alone = isolated_cells(setup, [lane], duration, inputs)
            bench.run(alone, sample=None, on_overflow="raise")
    usual = sizes[:, finite & scored].max(axis=1, initial=1)
    usual = np.maximum(usual, np.abs(list(setup.initial.values())))
    bounded = (sizes <= constants.ABSURD_GROWTH * usual[:, None]).all(axis=0)
    return bounded & (~np.resize(cell.is_unsound(result), len(lanes)) | scored)


def _stays_near_rest(
    bench: Bench,
    cell: Physiology,
    lanes: Sequence[Lane],
    duration: float,
    inputs: Mapping[str, Any] | None,
) -> NDArray[np.bool_]:
    """Whether each lane stays finite, above its floors, and not far below the resting voltage."""
    trial = isolated_cells(bench.setup, lanes, duration, inputs)
    result = bench.run(trial, sample=on_step(cell.upstroke, bench.setup.dt), record=cell.floors)
    lowest = (cell.sign * result.voltage).min(axis=0)
    near = lowest > cell.low - constants.FURTHEST_BELOW_REST * cell.span
    return near & np.isfinite(result.voltage[-1]) & ~cell.is_unsound(result)
