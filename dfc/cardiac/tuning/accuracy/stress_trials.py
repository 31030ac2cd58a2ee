"""The stress trials: sustained fast pacing through alternans to block, and holding currents."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from dfc.cardiac.bench.constants import FIRST_PULSE_MS
from dfc.cardiac.bench.physiology import Physiology
from dfc.cardiac.bench.runner import Bench, Lane, Trial
from dfc.cardiac.model.step import CELL_TYPE
from dfc.cardiac.model.stimulus import Stimulus
from dfc.cardiac.sim.setup import Setup
from dfc.cardiac.tuning.accuracy import constants
from dfc.cardiac.tuning.accuracy.cable_trials import ExaminedCable
from dfc.cardiac.tuning.accuracy.cell_trials import range_ends, screened_trials


def stressed_cells(bench: Bench, cell: Physiology, draws: np.random.Generator) -> Iterator[Trial]:
    """The stress trials on isolated cells. A cell that never fires has none."""
    if cell.kind == "passive":
        return
    refractory = cell.refractory
    if cell.kind == "spontaneous":
        refractory = constants.PACEMAKER_REFRACTORY_APDS * cell.apd
    duration = max(constants.STRESS_BEATS * refractory, cell.horizon)
    lanes = [
        *_fast_pacing_lanes(bench.setup, cell, refractory, duration, draws),
        *_holding_lanes(cell, duration, draws),
    ]
    yield from screened_trials(bench, cell, lanes, duration, "stress")


def stressed_cables(
    setup: Setup,
    cell: Physiology,
    cables: Sequence[ExaminedCable],
    nodes: int,
    draws: np.random.Generator,
) -> Iterator[Trial]:
    """The stress trials on cables: ever faster pacing, and pacing at some constant periods.

    A step with more `nodes` is slower to run, and gets fewer periods.
    """
    cables = [cable.short for cable in cables if cable.short and cable.short.refractory]
    if not cables:
        return
    beats, (fewest, most) = constants.STRESS_BEATS, constants.STRESS_CABLES
    work = nodes * cables[0].cable.grid.cells * beats * cell.refractory / setup.dt
    count = min(max(round(constants.STRESS_CABLE_WORK / work), fewest), most)
    for number, share in enumerate([0, *_stratified(constants.CABLE_PERIODS, count - 1, draws)]):
        cable = cables[number % len(cables)]
        refractory = float(cable.refractory or 0)
        duration, period = beats * refractory, share * refractory
        starts = np.arange(0, duration, period) if share else _ramp(refractory, duration, draws)
        gain = draws.uniform(*constants.CABLE_GAINS)
        trial = cable.trial(setup, cell, list(starts), duration, gain)
        pacing = f"every {period:.4g} ms" if share else "ever faster"
        yield replace(trial, name=f"{trial.name}, paced {pacing}", kind="stress")


def _fast_pacing_lanes(
    setup: Setup, cell: Physiology, refractory: float, duration: float, draws: np.random.Generator
) -> Iterator[Lane]:
    shares = _stratified(constants.CELL_PERIODS, constants.CONSTANT_PERIODS, draws)
    for period in refractory * shares:
        gain = draws.uniform(*constants.CELL_GAINS)
        pulses = cell.pulses(FIRST_PULSE_MS, gain=gain, period=period)
        yield Lane(f"sustained pacing every {period:.4g} ms", (pulses,), cell.rest)
    variants: list[tuple[str, Mapping[str, float], Mapping[str, float]]]
    variants = [(f"run {number + 1}", {}, cell.rest) for number in range(constants.RAMPS)]
    variants += [(name, values, cell.rest) for name, values in range_ends(setup)]
    variants += [(f"cell type {n}", {CELL_TYPE: n}, x) for n, x in enumerate(setup.type_states)]
    for name, values, state in variants[: constants.RAMPS + constants.MOST_VARIED_RAMPS]:
        starts = _ramp(refractory, duration, draws)
        pulses = cell.pulses(*starts, gain=draws.uniform(*constants.CELL_GAINS))
        yield Lane(f"ever faster pacing, {name}", (pulses,), state, values)


def _holding_lanes(cell: Physiology, duration: float, draws: np.random.Generator) -> Iterator[Lane]:
    pacing = (cell.pulses(2 * FIRST_PULSE_MS, gain=constants.VARIED_GAIN, period=cell.slow_period),)
    for share in (*constants.HELD_WHILE_PACED, *constants.HELD_ALONE):
        current = cell.sign * share * cell.rheobase * draws.uniform(*constants.HELD_JITTER)
        paced = pacing if share in constants.HELD_WHILE_PACED and cell.kind == "paced" else ()
        stimuli = (Stimulus(current, duration=2 * duration), *paced)
        yield Lane(f"holding current of {current:.3g}", stimuli, cell.rest, holding=True)


def _stratified(
    ends: tuple[float, float], count: int, draws: np.random.Generator
) -> NDArray[np.float64]:
    """A stratified sample: one random number from each of `count` equal parts of a range."""
    return ends[0] + (ends[1] - ends[0]) * (np.arange(count) + draws.uniform(size=count)) / count


def _ramp(refractory: float, duration: float, draws: np.random.Generator) -> NDArray[np.float64]:
    """The starts of pulses whose interval shrinks steadily, as in dynamic restitution."""
    jitter = draws.uniform(*constants.RAMP_JITTER, 2)
    first, last = refractory * np.array(constants.RAMP_PERIODS) * jitter
    return np.cumsum([0, *np.linspace(first, last, int(2 * duration / (first + last)))])
