"""A model's equations as one block: from states, inputs and the stimulus to rates and variables."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

from dfc.cardiac.model.caching import cached_per_model
from dfc.cardiac.model.expressions import exact, in_order
from dfc.cardiac.model.model import Model
from dfc.cardiac.model.rewrites.expm1_singularities import take_limits
from dfc.cardiac.model.rewrites.exponential_overflow import without_overflow
from dfc.cardiac.model.rewrites.gate_domains import within_domains
from dfc.cardiac.model.rewrites.polynomial_patches import patched
from dfc.cardiac.model.sample_points import (
    DIMENSIONLESS,
    MILLIVOLTS,
    Range,
    SamplePoints,
    voltage_range,
)
from dfc.cardiac.model.signature import Kind, Port
from dfc.cardiac.model.step import TIME
from dfc.cardiac.model.translation.translator import Translator
from dfc.ir import Graph, Level, Origin, compiler_pass
from dfc.ir.reals.algebra import Algebra
from dfc.ir.reals.calculus import Sources, derivatives
from dfc.util.errors import ModelError

# Labels of placeholder arguments, which no finished block has.
_DRIVE = "drive"  # what is added to the model's stimulus variable
_UNCOUNTED = "uncounted"  # the time, in a file whose rates were found not to need it


@cached_per_model
def equations(model: Model, runtime: tuple[str, ...]) -> Graph:
    """The block of a model's rates and of all its variables, after the rewrites.

    The parameters in `runtime` are arguments, and the others are constants.
    """
    graph, samples = patched(take_limits(_as_written(model, runtime))), sample_points(model)
    return within_domains(without_overflow(graph, samples), samples)


@cached_per_model
@compiler_pass(Level.STEP)
def _as_written(model: Model, runtime: tuple[str, ...]) -> Graph:
    """The block of a model's rates and variables, before any rewrite."""
    translation = Translation(model, runtime)
    a, results = translation.a, translation.results
    final = Algebra(model.name)
    for node in a.nodes:
        if node.op == "arg" and node["label"] not in (_DRIVE, _UNCOUNTED):
            final.rebuild(node, ())
    given = {a.argument(_DRIVE): final.replay(a.nodes, {}, [translation.drive()])[0]}
    values = dict(zip(results, final.replay(a.nodes, given, list(results.values())), strict=True))
    if model.voltage is not None and model.stimulus_variable is None:
        final.origin = Origin(model.voltage)
        port = Port.rate(model.voltage)
        values[port] = final.plus(values[port], final.argument(Port.stimulus()))
    for port, value in values.items():
        final.ret(port, value)
    return final.finish()


def sample_points(model: Model, ranges: Mapping[str, Range | None] = {}) -> SamplePoints:
    """The points at which the model's equations are sampled.

    `ranges` has the least and the greatest value that runs give to some parameters.
    """
    known = {Port.parameter(name): ends for name, ends in ranges.items() if ends is not None}
    return replace(_sample_points(model), ranges=known)


@cached_per_model
def _sample_points(model: Model) -> SamplePoints:
    typical = {
        Port.stimulus(): 0.0,
        **Kind.STATE.by_port(model.initial),
        **Kind.PARAMETER.by_port(model.parameters),
        **{Port.input(name): sum(ends or (0,)) / 2 for name, ends in model.inputs.items()},
    }
    # An input with no range may be a clamped voltage.
    spanned = {Port.input(name): ends or MILLIVOLTS for name, ends in model.inputs.items()}
    if model.voltage is None:
        return SamplePoints(typical, None, spanned)
    port = Port.state(model.voltage)
    samples = SamplePoints(typical, port, spanned | {port: MILLIVOLTS})
    if abs(typical[port]) > DIMENSIONLESS:
        return samples
    return replace(
        samples, spanned=spanned | {port: voltage_range(_as_written(model, ()), samples)}
    )


class Translation:
    """A model's equations as nodes of the builder `a`, just as they are written.

    `results` has the node of each rate and output, `bound` has that of each name, and
    `of(expression, place)` translates one more expression.
    """

    def __init__(self, model: Model, runtime: Iterable[str] = ()) -> None:
        _check_complete(model)
        self.model, self.a = model, Algebra(model.name)
        settable = [model.resolve(name, model.parameters, "parameter") for name in runtime]
        self.bound = self._arguments(settable)
        self.of = Translator(self.a, self.bound).translate
        for name in in_order(model.variables):
            self._define(name, self.of(model.variables[name], name))
        self.results = {Port.rate(name): self.of(model.rates[name], name) for name in model.initial}
        for name, expression in model.outputs.items():
            self.results[Port.output(name)] = self.a.give_name(self.of(expression, name), name)
        self._check_settable(settable)
        sources, time = Sources(self.a.nodes), self.a.argument(_UNCOUNTED)
        for name in model.variables:
            if time not in sources[self.bound[name]]:
                self.results[Port.output(name)] = self.bound[name]

    def gain(self) -> int:
        """The node of the derivative of dV/dt with respect to the stimulus variable."""
        a, drive = self.a, self.a.argument(_DRIVE)
        slope = derivatives(a, [self.results[Port.rate(str(self.model.voltage))]], drive)
        return a.replay(a.nodes, {drive: a.number(0)}, slope)[0]

    def drive(self) -> int:
        """The node of what is added to the stimulus variable so that dV/dt gains the stimulus."""
        a, model = self.a, self.model
        if model.stimulus_variable is None:
            return a.number(0)
        gain = self.gain()
        if a.value(gain) == 0:
            raise ModelError(
                f"The stimulus variable {model.stimulus_variable} has no effect on "
                f"{model.voltage}. Name another with dfc.load(path, stimulus=...)."
            )
        a.origin = Origin(model.stimulus_variable)
        return a.over(a.argument(Port.stimulus()), gain)

    def _arguments(self, settable: Collection[str]) -> dict[str, int]:
        a, model = self.a, self.model
        bound = {name: a.number(exact(value)) for name, value in model.parameters.items()}
        if model.derive is not None:
            bound[TIME] = a.argument(_UNCOUNTED)
        live = [name for name in model.parameters if name in settable]
        for port in (
            *map(Port.state, model.initial),
            *map(Port.input, model.inputs),
            *map(Port.parameter, live),
        ):
            a.origin = Origin(port.name)
            bound[port.name] = a.argument(port, port.name)
        if model.stimulus_variable in model.parameters:
            bound[model.stimulus_variable] = a.plus(
                bound[model.stimulus_variable], a.argument(_DRIVE)
            )
        return bound

    def _define(self, name: str, value: int) -> None:
        if name == self.model.stimulus_variable:
            value = self.a.plus(value, self.a.argument(_DRIVE))
        self.bound[name] = self.a.give_name(value, name)

    def _check_settable(self, settable: list[str]) -> None:
        sources = Sources(self.a.nodes)
        used = frozenset().union(*(sources[value] for value in self.results.values()))
        if self.a.argument(_UNCOUNTED) in used:
            raise ModelError(
                f"With {' or '.join(settable)} set for a run, the equations depend on time. "
                "Use model.with_parameters."
            )


def _check_complete(model: Model) -> None:
    if not model.initial:
        raise ModelError(f"{model.name} has no states. Add one with model.state(name, initial).")
    for name in model.initial:
        if name not in model.rates:
            raise ModelError(f"The state {name} has no equation. Give it one with model.ode.")
