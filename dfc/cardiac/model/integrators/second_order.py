"""Second-order Rush-Larsen, with the model evaluated once, at the middle of the step.

The voltage and the concentrations are extrapolated there by half their last increment, as in the
two-step Adams-Bashforth method. Gates and Markov chains then move, and what reads them sees their
mean over the step, so they need no history.
"""

from collections.abc import Iterable
from fractions import Fraction

import numpy as np

from dfc.cardiac.model.integrators.implicit import midpoint_increments
from dfc.cardiac.model.integrators.ode_system import LEAST_PIVOT, Increments, OdeSystem
from dfc.cardiac.model.signature import History
from dfc.ir import Origin
from dfc.ir.reals.calculus import Sources

HALF = Fraction(1, 2)
FAST_GATE = 8  # dt / τ, at most voltages


def rush_larsen_2(system: OdeSystem) -> Increments:
    """The increments of all states. It adds the history that it needs to the system."""
    a, structure, rates = system.a, system.structure, system.own_rates
    sources, middle = Sources(a.nodes), _Midpoint(system)
    reads = {x: sources[rate] & rates.keys() for x, rate in rates.items()}
    time_states = [x for x in structure.others if not reads[x]]  # such as time
    blocks = [*([x] for x in [*time_states, *structure.gates]), *structure.chains]
    rest = [x for x in rates if not any(x in block for block in blocks)]
    middle.extrapolate(x for x in rest if any(x in read for read in reads.values()))

    def waits_for(block: list[int]) -> set[int]:
        return {y for x in block for y in reads[x]} - {*block, *middle.values}

    increments: Increments = {}
    while blocks:
        block = min(blocks, key=lambda block: len(waits_for(block)))
        blocks.remove(block)
        middle.extrapolate(waits_for(block))  # none, unless gates read each other in a circle
        x = block[0]
        a.origin = Origin(a[x].name)
        if x in structure.gates:
            increments[x] = middle.gate(x)
        elif x in time_states:
            increments[x] = a.scale(system.dt, rates[x])
            middle.learn(x, a.plus(x, a.scale(HALF, increments[x])))
        else:
            increments |= middle.chain(block)

    # An extrapolated state is stable up to half the step that Euler's method allows.
    others = {x: rates[x] for x in rest if x != system.voltage}
    stiff = [x for x in structure.stiff(2 * float(system.dt)) if x in others]
    increments |= midpoint_increments(a, others, stiff, system.dt, middle.values, LEAST_PIVOT)[0]
    if (v := system.voltage) is not None:
        (rate,) = a.replay(a.nodes, middle.values, [rates[v]])
        a.origin = Origin(a[v].name)
        diffused = _diffusion_at_midpoint(system, v)
        increments[v] = a.plus(a.scale(system.dt, rate), diffused)
        system.flux = a.scale(1 / system.dt, diffused)  # for the equations that read dV/dt
    for x in middle.extrapolated:
        system.history[system.history_name(History.LAST_INCREMENT, x)] = increments[x]
    return increments


class _Midpoint:
    """The states at the middle of the step, so far as they are known."""

    def __init__(self, system: OdeSystem) -> None:
        self._system = system
        self.values: dict[int, int] = {}
        self.extrapolated: list[int] = []

    def learn(self, x: int, value: int) -> None:
        """Records a state's value at the midpoint, unless it has one."""
        a = self._system.a
        if x not in self.values:
            self.values[x] = a.give_name(value, f"{a[x].name}.midpoint")

    def extrapolate(self, states: Iterable[int]) -> None:
        """Gives states their midpoint values from their last increments."""
        a = self._system.a
        for x in sorted(set(states) - self.values.keys()):
            a.origin = Origin(a[x].name)
            self.learn(x, a.plus(x, a.scale(HALF, self._system.recall(History.LAST_INCREMENT, x))))
            self.extrapolated.append(x)

    def gate(self, x: int) -> int:
        """A gate's increment. The gate and its mean stay between its start and its target."""
        system, a = self._system, self._system.a
        form, share = system.structure.gates[x], a.number(HALF)
        if float(system.dt) * np.median(system.structure.sample([form.rate])[0]) > FAST_GATE:
            # It spends most of the step near its end.
            share = a.lesser_of(a.plus(share, a.scale(system.dt / 12, form.rate)), a.number(1))
        point = {y: value for y, value in self.values.items() if y != x}
        increment, share = a.replay(a.nodes, point, [system.relaxed(x, form), share])
        self.learn(x, a.plus(x, a.times(share, increment)))
        return increment

    def chain(self, chain: list[int]) -> Increments:
        """A Markov chain's increments. Slow states are extrapolated, which saves a division."""
        system, a, dt = self._system, self._system.a, self._system.dt
        fast = system.structure.fast(chain, float(dt))
        self.extrapolate(x for x in chain if x not in fast)
        point = {x: value for x, value in self.values.items() if x not in fast}
        if system.structure.is_very_fast(chain, float(dt)):
            point |= dict.fromkeys(fast, a.number(0))  # leaves out fluxes that would nearly cancel
        rates = {x: system.own_rates[x] for x in chain}
        increments, means = midpoint_increments(a, rates, fast, dt, point)
        for x, mean in means.items():
            self.learn(x, mean)
        return increments


def _diffusion_at_midpoint(system: OdeSystem, v: int) -> int:
    """Diffusion's increment, extrapolated, since the neighbours' voltages are from the start."""
    a = system.a
    now = a.scale(system.dt, system.flux)
    if a.value(now) == 0:
        return now
    trend = a.scale(HALF, a.minus(now, system.recall(History.LAST_DIFFUSION, v)))
    # Taking the first step's flux for a rise from 0 would leave an error of first order.
    known = a.apply("lt", a.number(HALF), system.recall(History.HAS_STEPPED, v))
    system.history[system.history_name(History.LAST_DIFFUSION, v)] = now
    system.history[system.history_name(History.HAS_STEPPED, v)] = a.number(1)
    return a.plus(now, a.select(known, trend, a.number(0)))
