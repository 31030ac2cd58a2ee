"""A model's system of ordinary differential equations, as nodes on which each method builds."""

from collections.abc import Callable, Iterable, Mapping
from fractions import Fraction

from dfc.cardiac.model.caching import cached_per_model
from dfc.cardiac.model.equations import sample_points
from dfc.cardiac.model.expressions import exact
from dfc.cardiac.model.integrators.classification import Structure
from dfc.cardiac.model.integrators.step_equations import resolved, step_equations
from dfc.cardiac.model.model import Model
from dfc.cardiac.model.relaxation import Relaxation
from dfc.cardiac.model.signature import History, Port
from dfc.cardiac.model.step import DIFFUSION
from dfc.ir import REAL, Graph, Origin
from dfc.ir.reals.algebra import Algebra

Increments = dict[int, int]  # by the state's node
# The run-time parameters, each with its least and its greatest value if those are known.
Ranges = tuple[tuple[str, tuple[float, float] | None], ...]
LEAST_PIVOT = Fraction(1, 2)  # so a stiff state takes at most twice Euler's step


@cached_per_model
def _analysed(model: Model, runtime: Ranges) -> tuple[Algebra, dict[str, int], Structure]:
    """A builder that holds the equations, their results by label, and their structure."""
    graph = step_equations(model, tuple(dict(runtime)))
    a, labelled = Algebra(graph.name), graph.labelled("ret")
    values = a.replay(graph.nodes, {}, [*labelled.values(), *graph.labelled("arg").values()])
    results = dict(zip(labelled, values, strict=False))
    rates = {a.argument(Port.state(name)): results[Port.rate(name)] for name in model.initial}
    voltage = None if model.voltage is None else a.argument(Port.state(model.voltage))
    return a, results, Structure(a, rates, voltage, sample_points(model, dict(runtime)))


class OdeSystem:
    """The states and their rates at the start of a step, as nodes of the builder `a`."""

    def __init__(
        self,
        model: Model,
        dt: Fraction,
        weights: Iterable[tuple[int, float]],
        runtime: Ranges,
    ) -> None:
        self.model, self.dt = model, dt
        shared, self.results, structure = _analysed(model, runtime)
        self.a = a = shared.fork()
        self.states = {name: a.argument(Port.state(name)) for name in model.initial}
        self.rates = {x: self.results[Port.rate(name)] for name, x in self.states.items()}
        self.voltage = None if model.voltage is None else self.states[model.voltage]
        self.samples = sample_points(model, dict(runtime))
        self.structure = structure.on(a)
        self.own_rates, self.flux = dict(self.rates), a.number(0)  # the two parts of `rates`
        self.history: dict[str, int] = {}  # the next value of each state that a method adds
        if self.voltage is not None:
            a.origin = Origin(a[self.voltage].name)
            self.flux = _diffusion(a, weights, model.parameters.get(DIFFUSION))
            self.rates[self.voltage] = a.plus(self.rates[self.voltage], self.flux)

    def finish(self) -> Graph:
        """The finished block, once a method has added its results."""
        return resolved(self.a, self.model, self.dt, self.flux)

    def history_name(self, kind: History, x: int) -> str:
        """The name of the state that keeps one kind of history of a state."""
        return kind.of(Port(self.a[x]["label"]).name)

    def recall(self, kind: History, x: int) -> int:
        """The argument that holds one kind of history of a state."""
        name = self.history_name(kind, x)
        return self.a.argument(Port.state(name), name)

    def rates_after(self, increments: Mapping[int, int]) -> dict[int, int]:
        """The rates, evaluated after some states have moved by their increments."""
        moved = {x: self.a.add("add", (x, by), REAL) for x, by in increments.items()}
        rates = self.a.replay(self.a.nodes, moved, list(self.rates.values()))
        return dict(zip(self.rates, rates, strict=True))

    def each(self, values: Mapping[int, int], make: Callable[[int, int], int]) -> Increments:
        """`make(state, value)` for each state. The nodes count as part of that state's equation."""
        made = {}
        for x, value in values.items():
            self.a.origin = Origin(self.a[x].name)
            made[x] = make(x, value)
        return made

    def scaled(self, rates: Mapping[int, int], share: Fraction | int = 1) -> Increments:
        """The rates times a share of the time step."""
        return self.each(rates, lambda _, rate: self.a.scale(share * self.dt, rate))

    def relaxed(self, x: int, form: Relaxation) -> int:
        """A gate's Rush-Larsen increment, which is exact while its rate and target are constant."""
        a = self.a
        exponent = a.scale(-self.dt, form.rate)
        if self.structure.has_target(form):
            return a.times(a.minus(x, form.target), a.apply("expm1", exponent))
        return a.over(a.scale(self.dt, self.rates[x]), a.bernoulli(exponent))


def _diffusion(a: Algebra, weights: Iterable[tuple[int, float]], settable: float | None) -> int:
    """Diffusion's term of dV/dt. `settable` is its nominal coefficient, if runs can set that."""
    couplings: dict[float, list[int]] = {}
    for axis, weight in weights:
        couplings.setdefault(weight, []).append(a.argument(Port.coupling(axis)))
    unit = exact(settable or 1)
    flux = a.total(a.scale(exact(w) / unit, a.total(same)) for w, same in couplings.items())
    return flux if settable is None else a.times(flux, a.argument(Port.parameter(DIFFUSION)))
