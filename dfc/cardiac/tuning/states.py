"""What each state's error is measured against, and which states are concentrations."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from dfc.cardiac.bench.bench import LANES, Bench, Lane, on_step, pack
from dfc.cardiac.bench.physiology import Physiology, idle_inputs
from dfc.cardiac.model.step import NEXT, PARAMETER, STATE, TIME, TIMER, Step
from dfc.cardiac.model.stimulus import Stimulus
from dfc.cardiac.sim.setup import Setup
from dfc.cardiac.tuning.protocols import slow_period
from dfc.ir.evaluate import ancestors, evaluate

CLOCKS = (TIME, TIMER)
# A positive state that falls by more than this from its peak is a flux or a gate that has shut.
MOST_FALL, MOST_FALL_OF_GATE = 2.0**16, 100
OPEN = 0.95  # a state that peaks between this and 1 is taken for a gate, whatever its equation
UNSTABLE = 0.05  # of its sum: no state of a chain is so far below zero in a sound run
SETTLED = 0.1  # the share by which a state at rest may change, in that share of the run
LADDER = 1.6  # between the steady currents that are tried


def with_states(bench: Bench, step: Step, cell: Physiology) -> Physiology:
    """The same, with each state's range, the concentrations and the rheobase."""
    setup = bench.setup
    paced = cell.kind == "paced"
    duration = slow_period(cell) if paced else cell.refractory or cell.horizon
    lanes = [Lane("", (cell.pulses(0),) if paced else (), cell.rest)]
    currents = cell.threshold * LADDER ** -np.arange(LANES - 1.0) if paced else np.zeros(0)
    lanes += [Lane("", (Stimulus(cell.sign * x, duration=duration),), cell.rest) for x in currents]
    names = [name for name in setup.initial if name not in CLOCKS]
    trial = pack(setup, "", lanes, duration, idle_inputs(setup))
    result = bench.run(trial, sample=on_step(duration / 4000, setup.dt), record=names)
    traces = {name: np.nan_to_num(result[name][:, 0], posinf=0, neginf=0) for name in names}
    rheobase = 0.3 * cell.span / duration
    if paced:
        fired = (cell.sign * result.voltage[:, 1:]).max(axis=0) > cell.level
        rheobase = currents[fired].min(initial=cell.threshold) / LADDER**0.5
    positive = (name for name, x in traces.items() if x.min() >= 0 and name != setup.voltage)
    concentrations = tuple(_concentrations(step, cell, traces))
    floors = {
        name: 0.0 if name in concentrations else _floor(setup, step, name, traces[name].max())
        for name in positive
    }
    for chain in step.chains:  # a step that is unstable at extreme voltages takes these negative
        total = float(sum(traces[name][0] for name in chain))
        floors |= {x: floors[x] or -UNSTABLE * total for x in chain if x in floors and total > 0}
    return replace(
        cell,
        rheobase=float(rheobase),
        ranges={name: float(np.ptp(x)) for name, x in traces.items() if name != setup.voltage},
        concentrations=concentrations,
        floors={name: floor for name, floor in floors.items() if floor is not None},
    )


def _floor(setup: Setup, step: Step, name: str, peak: float) -> float | None:
    """Well short of where a divisor changes sign as a positive state turns negative, if any."""
    values = np.append(peak, -peak * 2.0 ** np.arange(-24, 5))
    points = dict.fromkeys(step.graph.labelled("arg"), 0.0)
    for prefix, usual in ((STATE, setup.initial), (PARAMETER, setup.parameters)):
        points |= {prefix + other: value for other, value in usual.items()}
    divisors = [node.args[1] for _, node in step.graph.find("div")]
    found = evaluate(step.graph, {**points, STATE + name: values}, divisors)
    signs = np.array([np.broadcast_to(np.sign(x), values.shape) for x in found], ndmin=2)
    crossed = (signs * signs[:, :1] < 0).any(axis=0)
    return float(values[crossed.argmax()] / 4) if crossed.any() else None


def _concentrations(step: Step, cell: Physiology, traces: dict[str, np.ndarray]) -> Iterator[str]:
    """Files seldom say, so a concentration is a positive state that rests well above zero."""
    graph, others = step.graph, {step.voltage, *(x for chain in step.chains for x in chain)}
    for name, x in traces.items():
        if name in others or not x.min() > 0:
            continue
        fall = MOST_FALL_OF_GATE if OPEN < x.max() <= 1 else MOST_FALL
        if name in step.gates:
            nodes = ancestors(graph.nodes, [graph.labelled("ret", NEXT)[name]])
            read = {graph[index].attrs.get("label") for index in nodes}
            driven = any(STATE + other in read for other in traces.keys() - {name, step.voltage})
            fall = MOST_FALL_OF_GATE if driven or x.max() > 1 else 0
        late = x[-round(SETTLED * len(x)) - 1 :]
        settled = cell.kind == "spontaneous" or np.ptp(late) <= SETTLED * x[-1]
        if settled and x.max() <= fall * x.min():
            yield name
