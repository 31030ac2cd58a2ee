"""Builds one time step of a model: forward or backward Euler, Rush-Larsen, or Runge-Kutta.

Every method gives increments: next = state + increment. `METHODS` lists them by name.
"""

from collections.abc import Callable, Iterable, Mapping
from fractions import Fraction

import numpy as np

from dfc.cardiac.model.caching import cached_per_model
from dfc.cardiac.model.equations import sample_points
from dfc.cardiac.model.expressions import exact
from dfc.cardiac.model.integrators.implicit import implicit_increments
from dfc.cardiac.model.integrators.ode_system import LEAST_PIVOT, Increments, OdeSystem, Ranges
from dfc.cardiac.model.integrators.second_order import rush_larsen_2
from dfc.cardiac.model.integrators.time_scales import warn_if_skipped
from dfc.cardiac.model.model import Model
from dfc.cardiac.model.rewrites.exponential_overflow import without_overflow
from dfc.cardiac.model.sample_points import MILLIVOLTS, POINTS
from dfc.cardiac.model.signature import (
    Port,
    history_owner,
)
from dfc.cardiac.model.step import Step
from dfc.ir import REAL, Graph, Origin
from dfc.ir.reals.evaluate import evaluate
from dfc.util.checks import positive
from dfc.util.errors import DfcError, unknown_name

NEWTON_ITERATIONS = (3, 6, 12)
SETTLED = 0.002  # of a state's greatest size: the most that one more iteration may change


def make_step(
    model: Model,
    *,
    dt: float,
    method: str,
    weights: Iterable[tuple[int, float]] = (),
    runtime: Iterable[str] = (),
) -> Step:
    """One time step of a model, by the named method.

    `weights` are a `Grid`'s, and give the step its coupling ports. The parameters in `runtime` stay
    arguments. It may map them to their ranges, at whose ends stiffness is then judged.
    """
    method, dt = known_method(method), positive(dt, "dt")
    step = _step(model, dt, method, tuple(weights), _ranges(runtime))
    warn_if_skipped(model, dt)
    return step


def _ranges(runtime: Iterable[str]) -> Ranges:
    return tuple((runtime if isinstance(runtime, Mapping) else dict.fromkeys(runtime)).items())


@cached_per_model
def _step(
    model: Model, dt: float, method: str, weights: tuple[tuple[int, float], ...], runtime: Ranges
) -> Step:
    system = OdeSystem(model, exact(dt), weights, runtime)
    a = system.a
    increments = METHODS[method](system)
    for name, x in system.states.items():
        a.origin = Origin(name)
        increment = a.give_name(increments[x], f"{name}.increment")
        a.ret(Port.next(name), a.give_name(a.add("add", (x, increment), REAL), f"{name}.next"))
    history = {name: str(history_owner(name)) for name in system.history}
    for name, value in system.history.items():
        a.origin = Origin(history[name])
        a.ret(Port.next(name), value)
    for name in model.outputs:
        a.origin = Origin(name)
        a.ret(Port.output(name), system.results[Port.output(name)])
    gates = tuple(name for name, x in system.states.items() if x in system.structure.gates)
    # A method makes quotients of its own, such as α / (α + β).
    graph = without_overflow(system.finish(), sample_points(model))
    names = {x: name for name, x in system.states.items()}
    chains = tuple(tuple(names[x] for x in chain) for chain in system.structure.chains)
    return Step(graph, float(dt), method, model.voltage, gates, chains, history)


@cached_per_model
def find_structure(model: Model) -> tuple[list[str], list[list[str]]]:
    """The names of the gates, and those of the states in each Markov chain."""
    system = OdeSystem(model, Fraction(1), (), ())
    names = {x: name for name, x in system.states.items()}
    chains = [[names[x] for x in chain] for chain in system.structure.chains]
    return [names[x] for x in system.structure.gates], chains


@cached_per_model
def has_gates(model: Model) -> bool:
    """Whether a state relaxes towards a fraction that no value of the other states takes past 1.

    Many states of a plain system are linear in themselves too, but are no channel's gates.
    """
    system = OdeSystem(model, Fraction(1), (), ())
    chained = [x for chain in system.structure.chains for x in chain]
    starts = {x: model.initial[name] for name, x in system.states.items()}
    if chained and all(0 <= starts[x] <= 1 for x in chained) and model.inputs:
        return True  # a clamped channel
    anywhere = dict.fromkeys(starts, np.linspace(*MILLIVOLTS, POINTS))
    for x, form in system.structure.gates.items():
        rate, target = system.structure.sample([form.rate, form.target], anywhere)
        # The comparisons are false where a far voltage makes a value NaN.
        if (
            0 <= starts[x] <= 1
            and np.any(target > 0)
            and not np.any((rate < 0) | (np.abs(target - 0.5) > 0.51))
        ):
            return True
    return False


def known_method(method: object) -> str:
    """A method's standard name, however it was capitalised and whatever joined its words."""
    spellings = {_letters(name): name for name in METHODS}
    if not isinstance(method, str) or _letters(method) not in spellings:
        raise DfcError(unknown_name("method", method, METHODS))
    return spellings[_letters(method)]


def _letters(name: str) -> str:
    return "".join(filter(str.isalnum, name.casefold()))


def _euler(system: OdeSystem) -> Increments:
    """Forward Euler."""
    a, gates = system.a, system.structure.gates

    def increment(x: int, rate: int) -> int:
        form = gates.get(x)
        if form is None or form.divided or a[rate].op != "select":
            return a.scale(system.dt, rate)
        # One product then serves all the choices.
        return a.times(a.minus(form.target, x), a.scale(system.dt, form.rate))

    return system.each(system.rates, increment)


def _sequential(system: OdeSystem) -> Increments:
    """Forward Euler in which the other states see the gates after their update."""
    gates = {x: by for x, by in _euler(system).items() if x in system.structure.gates}
    return system.scaled(system.rates_after(gates)) | gates


def _rush_larsen(system: OdeSystem) -> Increments:
    """Rush-Larsen: exact exponentials for gates, and linearly implicit Euler for stiff states."""
    a, structure = system.a, system.structure
    gates = {x: system.rates[x] for x in structure.gates}
    increments = system.scaled(system.rates)
    increments |= system.each(gates, lambda x, _: system.relaxed(x, structure.gates[x]))
    for chain in structure.chains:
        fast = structure.fast(chain, float(system.dt))
        # Solving for the states themselves leaves out fluxes that would nearly cancel.
        zeros = fast if structure.is_very_fast(chain, float(system.dt)) else ()
        rates = {x: system.rates[x] for x in chain}
        increments |= implicit_increments(a, rates, fast, system.dt, from_zero=zeros)
    # All the others see the stiff ones move, so what leaves one of them still arrives elsewhere.
    rates = {x: system.rates[x] for x in structure.others}
    stiff = structure.stiff(float(system.dt))
    increments |= implicit_increments(a, rates, stiff, system.dt, least_pivot=LEAST_PIVOT)
    return increments


def _backward_euler(system: OdeSystem) -> Increments:
    """Backward Euler, with a fixed number of Newton iterations."""
    return _newton(system, _enough_iterations(system))


def _newton(system: OdeSystem, iterations: int) -> Increments:
    return implicit_increments(system.a, system.rates, system.rates, system.dt, iterations)


def _enough_iterations(system: OdeSystem) -> int:
    """How many Newton iterations settle the first step, which is often the hardest."""
    for iterations in NEWTON_ITERATIONS[:-1]:
        moves = [*_newton(system, iterations).values(), *_newton(system, iterations + 1).values()]
        graph = system.a.snapshot()
        start = {x: system.samples.typical.get(node["label"], 0) for x, node in graph.find("arg")}
        taken, better = np.reshape(evaluate(graph, start, moves), (2, -1))
        states = np.array([start[x] for x in system.rates])
        sizes = np.maximum(np.abs(states), np.abs(states + better))
        if not np.any(np.abs(better - taken) > SETTLED * sizes):
            return iterations
    return NEWTON_ITERATIONS[-1]


def make_newton_correction(model: Model, dt: float, runtime: Ranges) -> Graph:
    """A block with an output for each state: what one more Newton iteration would change."""
    system = OdeSystem(model, exact(dt), (), runtime)
    iterations = _enough_iterations(system)
    taken, better = _newton(system, iterations), _newton(system, iterations + 1)
    for name, x in system.states.items():
        system.a.ret(Port.output(name), system.a.minus(better[x], taken[x]))
    return system.finish()


def _rk4(system: OdeSystem) -> Increments:
    """The classical Runge-Kutta method of fourth order."""
    a = system.a
    slopes = [system.rates]
    for share in (Fraction(1, 2), Fraction(1, 2), Fraction(1)):
        slopes.append(system.rates_after(system.scaled(slopes[-1], share)))

    def weighted(x: int, first: int) -> int:
        middle = a.scale(2, a.plus(slopes[1][x], slopes[2][x]))
        return a.total([first, middle, slopes[3][x]])

    return system.scaled(system.each(system.rates, weighted), Fraction(1, 6))


METHODS: dict[str, Callable[[OdeSystem], Increments]] = {
    "euler": _euler,
    "euler-sequential": _sequential,
    "rush-larsen": _rush_larsen,
    "rush-larsen-2": rush_larsen_2,
    "backward-euler": _backward_euler,
    "rk4": _rk4,
}
