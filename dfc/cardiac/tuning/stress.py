"""Stress trials: sustained fast pacing through alternans to block, and holding currents."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from dfc.cardiac.bench.bench import LANES, Bench, Lane, Trial, on_step, pack
from dfc.cardiac.bench.physiology import Physiology, idle_inputs
from dfc.cardiac.model.step import CELL_TYPE
from dfc.cardiac.model.stimulus import Stimulus
from dfc.cardiac.sim.setup import Setup
from dfc.cardiac.tuning.cables import Cable
from dfc.cardiac.tuning.protocols import ONSET, range_ends, slow_period

BEATS = 11  # at the shortest interval that a rested cell follows
# As shares of that interval. Pacing shortens the beat, so block may come well below it.
CELL_PERIODS, CABLE_PERIODS, RAMP = (0.7, 1.12), (0.88, 1.08), (1.15, 0.55)
CONSTANT_PERIODS, RAMPS = 8, 2
HELD_WHILE_PACED, HELD_ALONE = (-0.5, -0.1, 0.3, 0.7), (1.5, 3.0)  # rheobases
FURTHEST = 0.2  # of a beat's height: a holding current that goes further below rest is left out
CABLE_WORK = 3e9  # operations, for all of a set's cables
FEWEST_CABLES, MOST_CABLES = 2, 4


def stressed_cells(bench: Bench, cell: Physiology, draws: np.random.Generator) -> list[Trial]:
    """Without the lanes that leave the voltage's usual range, or blow up, even in float64."""
    if cell.kind == "passive":
        return []
    setup = bench.setup
    limit = cell.refractory if cell.kind == "paced" else 1.15 * cell.apd
    duration = max(BEATS * limit, cell.horizon)
    lanes = [*_paced(setup, cell, limit, duration, draws), *_held(cell, duration, draws)]
    trials = []
    for first in range(0, len(lanes), LANES):
        group = lanes[first : first + LANES]
        trial = pack(setup, "isolated cells", group, duration, idle_inputs(setup))
        result = bench.run(trial, sample=on_step(cell.upstroke, setup.dt), record=cell.floors)
        lowest = (cell.sign * result.voltage).min(axis=0)
        sane = (lowest > cell.low - FURTHEST * cell.span) & np.isfinite(result.voltage[-1])
        sane &= ~cell.is_unsound(result)
        if kept := [lane for lane, keep in zip(group, sane, strict=False) if keep]:
            trial = pack(setup, trial.name, kept, duration, idle_inputs(setup))
            trials.append(replace(trial, kind="stress"))
    return trials


def stressed_cables(
    setup: Setup, cell: Physiology, cables: list[Cable], nodes: int, draws: np.random.Generator
) -> Iterator[Trial]:
    """A ramp, and as many constant periods as a step of that many nodes can afford."""
    cables = [cable.short for cable in cables if cable.short and cable.short.refractory]
    if not cables:
        return
    work = nodes * cables[0].grid.cells * BEATS * cell.refractory / setup.dt
    count = min(max(round(CABLE_WORK / work), FEWEST_CABLES), MOST_CABLES)
    for number, share in enumerate([0, *_spread(CABLE_PERIODS, count - 1, draws)]):
        cable = cables[number % len(cables)]
        limit = float(cable.refractory or 0)
        duration, period = BEATS * limit, share * limit
        starts = np.arange(0, duration, period) if share else _ramp(limit, duration, draws)
        trial = cable.trial(setup, cell, list(starts), duration, draws.uniform(1, 1.3))
        pacing = f"every {period:.4g} ms" if share else "ever faster"
        yield replace(trial, name=f"{trial.name}, paced {pacing}", kind="stress")


def _paced(
    setup: Setup, cell: Physiology, limit: float, duration: float, draws: np.random.Generator
) -> Iterator[Lane]:
    for period in limit * _spread(CELL_PERIODS, CONSTANT_PERIODS, draws):
        pulses = cell.pulses(ONSET, gain=draws.uniform(0.9, 1.5), period=period)
        yield Lane(f"sustained pacing every {period:.4g} ms", (pulses,), cell.rest)
    variants: list[tuple[str, Mapping[str, float], Mapping[str, float]]]
    variants = [(f"run {number + 1}", {}, cell.rest) for number in range(RAMPS)]
    variants += [(name, values, cell.rest) for name, values in range_ends(setup)]
    variants += [(f"cell type {n}", {CELL_TYPE: n}, x) for n, x in enumerate(setup.type_states)]
    for name, values, state in variants[: RAMPS + LANES]:
        pulses = cell.pulses(*_ramp(limit, duration, draws), gain=draws.uniform(0.9, 1.5))
        yield Lane(f"ever faster pacing, {name}", (pulses,), state, values)


def _held(cell: Physiology, duration: float, draws: np.random.Generator) -> Iterator[Lane]:
    pacing = (cell.pulses(2 * ONSET, gain=1.5, period=slow_period(cell)),)
    for share in (*HELD_WHILE_PACED, *HELD_ALONE) if cell.rheobase else ():
        current = cell.sign * share * cell.rheobase * draws.uniform(0.85, 1.15)
        paced = pacing if share < 1 and cell.kind == "paced" else ()
        held = Stimulus(current, duration=2 * duration)
        yield Lane(f"holding current of {current:.3g}", (held, *paced), cell.rest)


def _spread(ends: tuple[float, float], count: int, draws: np.random.Generator) -> np.ndarray:
    """One number from each of so many equal parts of a range."""
    return ends[0] + (ends[1] - ends[0]) * (np.arange(count) + draws.uniform(size=count)) / count


def _ramp(limit: float, duration: float, draws: np.random.Generator) -> np.ndarray:
    """The starts of pulses whose interval shrinks steadily, as in dynamic restitution."""
    first, last = limit * np.array(RAMP) * draws.uniform(0.95, 1.1, 2)
    return np.cumsum([0, *np.linspace(first, last, int(2 * duration / (first + last)))])
