"""What each state's error is measured against, and which states are concentrations."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from dfc.cardiac.analysis.beats import Trace
from dfc.cardiac.bench.physiology import Physiology
from dfc.cardiac.bench.runner import LANES, TIME_STATES, Bench, Lane, isolated_cells, on_step
from dfc.cardiac.model.signature import Kind, Port
from dfc.cardiac.model.step import Step
from dfc.cardiac.model.stimulus import Stimulus
from dfc.cardiac.sim.setup import Setup
from dfc.cardiac.tuning.accuracy import constants
from dfc.ir.reals.evaluate import ancestors, evaluate


def with_state_scales(bench: Bench, step: Step, cell: Physiology) -> Physiology:
    """Adds each state's range and floor, the concentrations and the rheobase to a physiology.

    One run finds them all: its first lane has one beat, and the others have steady currents.
    """
    setup, paced, ratio = bench.setup, cell.kind == "paced", constants.RHEOBASE_RATIO
    duration = cell.slow_period if paced else cell.refractory or cell.horizon
    lanes = [Lane("", (cell.pulses(0),) if paced else (), cell.rest)]
    currents = cell.threshold * ratio ** -np.arange(LANES - 1.0) if paced else np.zeros(0)
    lanes += [Lane("", (Stimulus(cell.sign * x, duration=duration),), cell.rest) for x in currents]
    names = [name for name in setup.initial if name not in TIME_STATES]
    sample = on_step(duration / constants.STATE_SAMPLES, setup.dt)
    result = bench.run(isolated_cells(setup, lanes, duration), sample=sample, record=names)
    traces = {name: np.nan_to_num(result[name][:, 0], posinf=0, neginf=0) for name in names}
    rheobase = constants.UNPACED_RHEOBASE * cell.span / duration
    if paced:
        fired = (cell.sign * result.voltage[:, 1:]).max(axis=0) > cell.level
        rheobase = currents[fired].min(initial=cell.threshold) / ratio**0.5
    positive = (name for name, x in traces.items() if x.min() >= 0 and name != setup.voltage)
    concentrations = tuple(_concentrations(step, cell, traces))
    floors = {
        name: 0.0 if name in concentrations else _floor(setup, step, name, traces[name].max())
        for name in positive
    }
    for chain in step.chains:  # a step that is unstable at extreme voltages takes these negative
        total = float(sum(traces[name][0] for name in chain))
        floor = -constants.CHAIN_FLOOR * total
        floors |= {name: floors[name] or floor for name in chain if name in floors and total > 0}
    return replace(
        cell,
        rheobase=float(rheobase),
        ranges={name: float(np.ptp(x)) for name, x in traces.items() if name != setup.voltage},
        concentrations=concentrations,
        floors={name: floor for name, floor in floors.items() if floor is not None},
    )


def _floor(setup: Setup, step: Step, name: str, peak: float) -> float | None:
    """A negative value of a positive state that is well short of a pole. None if it has no pole.

    A pole shows as a divisor that changes its sign.
    """
    values = np.append(peak, -peak * 2.0 ** np.arange(*constants.POLE_SEARCH_OCTAVES))
    points = dict.fromkeys(step.signature.arguments, 0.0)
    points |= Kind.STATE.by_port(setup.initial) | Kind.PARAMETER.by_port(setup.parameters)
    divisors = [node.args[1] for _, node in step.graph.find("div")]
    found = evaluate(step.graph, {**points, Port.state(name): values}, divisors)
    signs = np.array([np.broadcast_to(np.sign(x), values.shape) for x in found], ndmin=2)
    crossed = (signs * signs[:, :1] < 0).any(axis=0)
    return float(values[crossed.argmax()] / constants.POLE_MARGIN) if crossed.any() else None


def _concentrations(step: Step, cell: Physiology, traces: Mapping[str, Trace]) -> Iterator[str]:
    """The positive states that rest well above zero. Model files seldom name concentrations."""
    signature, gate_fall = step.signature, constants.MOST_FALL_OF_GATE
    excluded = {step.voltage, *(name for chain in step.chains for name in chain)}
    for name, x in traces.items():
        if name in excluded or not x.min() > 0:
            continue
        fall = gate_fall if constants.OPEN_GATE < x.max() <= 1 else constants.MOST_FALL
        if name in step.gates:  # a buffer has a gate's equation, but follows more than the voltage
            read = set(ancestors(step.graph.nodes, [signature.nexts[name].node]))
            others = traces.keys() - {name, step.voltage}
            driven = any(signature.states[other].node in read for other in others)
            fall = gate_fall if driven or x.max() > 1 else 0
        late = x[-round(constants.SETTLED * len(x)) - 1 :]
        settled = cell.kind == "spontaneous" or np.ptp(late) <= constants.SETTLED * x[-1]
        if settled and x.max() <= fall * x.min():
            yield name
