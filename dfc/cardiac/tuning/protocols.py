"""The protocols for isolated cells. Calibration and validation share none."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from dfc.cardiac.bench.bench import LANES, Bench, Lane, Trial, on_step, pack
from dfc.cardiac.bench.physiology import CLEARANCE, Physiology, idle_inputs
from dfc.cardiac.model.step import CELL_TYPE
from dfc.cardiac.model.stimulus import Stimulus
from dfc.cardiac.sim.setup import Setup

ONSET = 5.0  # ms: the first pulse
STRONGEST = 4  # times the planned pulses
ABSURD = 1000  # times the largest value that a state has on the scored lanes


def calibration_lanes(
    setup: Setup, cell: Physiology, own: Sequence[tuple[Stimulus, ...]]
) -> Iterator[Lane]:
    """`own` holds the sets of stimuli that single cells get from the model or the user."""
    yield Lane("unstimulated")
    if cell.kind == "paced":
        yield from _pacing(cell, (1, 0.5), (2.5, 6), (1, 3), gain=1)
        yield _paced("weak pulses", cell, cell.pulses(ONSET, gain=0.7, period=slow_period(cell)))
    elif cell.kind == "spontaneous":
        yield Lane("from a trough", initial=cell.rest)
    else:
        yield from _displaced(setup, cell, scored=(0.5,), unscored=(0, 1.5))
    for name, values in range_ends(setup):
        yield _varied(name, cell, values)
    for number, state in enumerate(setup.type_states):
        yield replace(_varied(f"cell type {number}", cell, {CELL_TYPE: number}), initial=state)
    if cell.pulse is not None:
        yield from _provocations(setup, cell, [s for stimuli in own for s in stimuli], 1.0)


def validation_lanes(
    setup: Setup, cell: Physiology, own: Sequence[tuple[Stimulus, ...]], draws: np.random.Generator
) -> Iterator[Lane]:
    """Intervals, amplitudes and parameters are drawn, so each set of these is new."""

    def near(*values: float) -> list[float]:
        return [value * draws.uniform(0.9, 1.1) for value in values]

    strong, weak = near(1.3, 0.85)
    if cell.kind == "paced":
        yield from _pacing(cell, near(1.8, 0.8), near(3.5, 9), near(1.25, 2, 5), strong)
        yield from _pacing(cell, near(0.7), (), near(4), weak)
    elif cell.kind == "spontaneous":
        nudged = {str(setup.voltage): cell.sign * (cell.low + 0.04 * strong * cell.span)}
        yield Lane("nudged from a trough", initial={**cell.rest, **nudged})
        yield Lane("after a weak pulse", (cell.pulses(0, gain=weak / 4),), cell.rest)
    else:
        yield from _displaced(setup, cell, scored=near(0.88, 0.7), unscored=())
    for number in range(4 if setup.ranges else 0):
        values = {name: draws.uniform(*ends) for name, ends in setup.ranges.items() if ends}
        yield _varied(f"other parameters {number + 1}", cell, values)
    for number in range(len(setup.type_states)):
        yield _varied(f"cell type {number} from another's state", cell, {CELL_TYPE: number})
    if cell.pulse is not None:
        yield from _provocations(setup, cell, [s for stimuli in own for s in stimuli], *near(0.7))


def isolated_trials(bench: Bench, cell: Physiology, lanes: list[Lane], seed: int) -> list[Trial]:
    """The lanes with idle inputs, and the scored ones with inputs that move. `seed` picks how."""
    setup = bench.setup
    groups = [(lanes, idle_inputs(setup))]
    if setup.inputs:
        scored = [lane for lane in lanes if lane.scored]
        moving = moving_inputs(setup, cell.horizon, seed)
        whole = [replace(lane, name=f"{lane.name}, moving inputs") for lane in scored]
        if cell.kind != "passive":  # such inputs may take it anywhere, close to block included
            whole = [replace(lane, scored=False) for lane in whole]
            idle = idle_inputs(setup)
            slight = {name: 0.98 * idle[name] + 0.02 * wave for name, wave in moving.items()}
            groups.append(([replace(s, name=f"{s.name}, slight inputs") for s in scored], slight))
        groups.append((whole, moving))
    trials = (
        sound_trial(bench, cell, group[first : first + LANES], cell.horizon, inputs)
        for group, inputs in groups
        for first in range(0, len(group), LANES)
    )
    return [trial for trial in trials if trial]


def slow_period(cell: Physiology) -> float:
    return (cell.horizon - 1.5 * cell.apd - CLEARANCE) / 2


def brought_forward(stimuli: Sequence[Stimulus]) -> tuple[Stimulus, ...]:
    """The same stimuli, the first of them no later than `ONSET`."""
    shift = max(min(stimulus.start[0] for stimulus in stimuli) - ONSET, 0)
    return tuple(replace(s, start=[start - shift for start in s.start]) for s in stimuli)


def range_ends(setup: Setup) -> Iterator[tuple[str, dict[str, float]]]:
    """Each run-time parameter at its ends, and the corners of the first few together."""
    ranges = {name: ends for name, ends in setup.ranges.items() if ends}
    for name, ends in ranges.items():
        yield from ((f"{name} = {end:g}", {name: end}) for end in ends)
    if len(ranges) > 1:
        for number, sides in enumerate(itertools.product((0, 1), repeat=min(len(ranges), 3))):
            pairs = zip(ranges.items(), itertools.cycle(sides))
            yield f"corner {number + 1} of the ranges", {n: ends[side] for (n, ends), side in pairs}


def moving_inputs(setup: Setup, duration: float, seed: int) -> dict[str, Any]:
    """Holds and jumps between the ends and inner levels of each range, then a ramp across it."""
    steps = round(on_step(duration, setup.dt) / setup.dt)
    phase = np.linspace(0, 1, steps + 1)
    draws = np.random.default_rng(seed)
    waves = {}
    for number, (name, ends) in enumerate(setup.inputs.items()):
        low, high = ends or (0, 0)
        extremes = [hold >> (number % 2) & 1 for hold in range(4)] if seed == 0 else []
        levels = np.array([*extremes, 0, *draws.uniform(size=7 - len(extremes))])
        share = np.where(phase < 0.8, levels[(phase * 10).astype(int) % 8], (1 - phase) * 5)
        waves[name] = np.clip(low + (high - low) * share, low, high)
    return waves


def _paced(name: str, cell: Physiology, *stimuli: Stimulus) -> Lane:
    return Lane(name, stimuli, cell.rest)


def _pacing(
    cell: Physiology,
    slow: Sequence[float],
    fast: Sequence[float],
    premature: Sequence[float],
    gain: float,
) -> Iterator[Lane]:
    """`slow` are shares of the slow period; the others, clearances past the refractory limit."""
    base = slow_period(cell)
    periods = [max(share * base, cell.refractory + 3 * share * CLEARANCE) for share in slow]
    for period in (*periods, *(cell.refractory + count * CLEARANCE for count in fast)):
        pulses = cell.pulses(ONSET, gain=gain, period=period)
        yield _paced(f"pacing every {period:.0f} ms", cell, pulses)
    for interval in (cell.refractory + count * CLEARANCE for count in premature):
        starts = ONSET + np.cumsum([0, interval, base, interval])
        yield _paced(f"premature beat at {interval:.0f} ms", cell, cell.pulses(*starts, gain=gain))


def _varied(name: str, cell: Physiology, parameters: dict[str, float]) -> Lane:
    if cell.kind != "paced":
        return Lane(name, parameters=parameters)
    slow = slow_period(cell)
    starts = ONSET + np.array([0, slow, 1.6 * slow, 1.6 * slow + cell.refractory + CLEARANCE])
    return Lane(name, (cell.pulses(*starts, gain=1.5),), cell.rest, parameters)


def _displaced(
    setup: Setup, cell: Physiology, scored: Sequence[float], unscored: Sequence[float]
) -> Iterator[Lane]:
    for factor in (*scored, *unscored):
        initial = {name: factor * value for name, value in setup.initial.items()}
        pulses = () if cell.pulse is None else (cell.pulses(ONSET, gain=factor),)
        yield Lane(f"{factor:.3g} × the initial state", pulses, initial, scored=factor in scored)


def _provocations(
    setup: Setup, cell: Physiology, own: Sequence[Stimulus], force: float
) -> Iterator[Lane]:
    """What a user may well do next with a design. `force` is 1 for the most that it must take."""
    planned = [cell.pulses(0), *own]
    amplitude = force * max(abs(stimulus.amplitude) for stimulus in planned)
    width = max(stimulus.duration for stimulus in planned if stimulus.duration <= 5 + setup.dt)
    apd = cell.apd or cell.horizon / 10

    def push(gain: float, spans: float, *starts: float, longer: float = 1) -> Stimulus:
        """Stronger pulses, cut short where they alone would move the voltage by `spans`."""
        duration = min(longer * width, force * spans * cell.span / abs(gain * amplitude))
        return Stimulus(cell.sign * gain * amplitude, duration=duration, start=starts)

    first, later = cell.pulses(ONSET), ONSET + cell.horizon / 2
    protocols = {
        "strong pulses": [push(STRONGEST, 2, ONSET), push(STRONGEST / 2, 2, later, longer=2)],
        "long pulses": [push(0.5, 1.5, ONSET, later, longer=10)],
        "refractory pulses": [first, push(2, 1, ONSET + 0.1 * apd, ONSET + 0.8 * apd)],
        "rapid pacing": [cell.pulses(ONSET, gain=1.5 * force, period=0.45 * apd / force)],
        "negative pulses": [first, push(-2, 0.4, ONSET + 0.3 * apd), push(-1, 0.15, later)],
    }
    for name, stimuli in protocols.items():
        yield Lane(name, tuple(stimuli), cell.rest, scored=False)
    for share in (0.35, 1.1):
        voltage = {str(setup.voltage): cell.sign * (cell.low + force * share * cell.span)}
        yield Lane("excited start", initial={**cell.rest, **voltage}, scored=False)


def sound_trial(
    bench: Bench, cell: Physiology, lanes: list[Lane], duration: float, inputs: Any
) -> Trial | None:
    """A trial without the lanes that blow up even in float64, where no design could follow."""
    setup = bench.setup
    trial = pack(setup, "isolated cells", lanes, duration, inputs)
    result = bench.run(trial, sample=on_step(duration / 8000, setup.dt), record=setup.initial)
    sizes = np.array([np.abs(result[name]).max(axis=0) for name in setup.initial])[:, : len(lanes)]
    finite = np.isfinite(sizes).all(axis=0)
    usual = sizes[:, finite & [lane.scored for lane in lanes]].max(axis=1, initial=1)
    usual = np.maximum(usual, np.abs(list(setup.initial.values())))
    sane = (sizes <= ABSURD * usual[:, None]).all(axis=0)
    sane &= ~np.resize(cell.is_unsound(result), len(lanes)) | [lane.scored for lane in lanes]
    for lane in itertools.compress(lanes, ~finite):
        if lane.name == "unstimulated" or lane.parameters:  # the user asked for these
            bench.run(pack(setup, "", [lane], duration, inputs), sample=None, on_overflow="raise")
    kept = list(itertools.compress(lanes, sane))
    return pack(setup, trial.name, kept, duration, inputs) if kept else None
