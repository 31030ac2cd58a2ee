"""A model's equations as one block: from states, inputs and the stimulus to rates and variables."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter

import sympy as sp

from dfc.cardiac.model.caching import remembered
from dfc.cardiac.model.expressions import exact
from dfc.cardiac.model.model import Model
from dfc.cardiac.model.probing import DIMENSIONLESS, MILLIVOLTS, Probes, Range, voltage_range
from dfc.cardiac.model.rewrites.domains import within_domains
from dfc.cardiac.model.rewrites.overflow import without_overflow
from dfc.cardiac.model.rewrites.patches import patched
from dfc.cardiac.model.rewrites.singular import take_limits
from dfc.cardiac.model.step import INPUT, OUTPUT, PARAMETER, RATE, STATE, STIMULUS, TIME
from dfc.cardiac.model.translate import Translator
from dfc.ir import Graph, Origin
from dfc.ir.algebra import Algebra
from dfc.ir.calculus import Sources, derivatives
from dfc.util.errors import ModelError

_DRIVE = "drive"  # what is added to the model's stimulus variable
_UNCOUNTED = "uncounted"  # time, in a file whose rates were found not to need it


@remembered
def equations(model: Model, runtime: tuple[str, ...]) -> Graph:
    """Its results are each state's rate, and an output for every variable and declared output."""
    graph, probes = patched(take_limits(_as_written(model, runtime))), probes_for(model)
    return within_domains(without_overflow(graph, probes), probes)


@remembered
def _as_written(model: Model, runtime: tuple[str, ...]) -> Graph:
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
        label = RATE + model.voltage
        values[label] = final.plus(values[label], final.argument(STIMULUS))
    for label, value in values.items():
        final.ret(label, value)
    return final.finish()


def probes_for(model: Model, ranges: Mapping[str, Range | None] = {}) -> Probes:
    """`ranges` has the least and the greatest value that runs give to some parameters."""
    known = {PARAMETER + name: ends for name, ends in ranges.items() if ends is not None}
    return replace(_probes(model), ranges=known)


@remembered
def _probes(model: Model) -> Probes:
    typical = {
        STIMULUS: 0.0,
        **{STATE + name: value for name, value in model.initial.items()},
        **{PARAMETER + name: value for name, value in model.parameters.items()},
        **{INPUT + name: sum(ends or (0,)) / 2 for name, ends in model.inputs.items()},
    }
    # An input with no range may be a clamped voltage.
    swept = {INPUT + name: ends or MILLIVOLTS for name, ends in model.inputs.items()}
    if model.voltage is None:
        return Probes(typical, None, swept)
    label = STATE + model.voltage
    probes = Probes(typical, label, swept | {label: MILLIVOLTS})
    if abs(typical[label]) > DIMENSIONLESS:
        return probes
    return replace(probes, swept=swept | {label: voltage_range(_as_written(model, ()), probes)})


class Translation:
    """A model's equations as nodes of `a`, just as they are written."""

    def __init__(self, model: Model, runtime: Iterable[str] = ()) -> None:
        _check_complete(model)
        self.model, self.a = model, Algebra(model.name)
        settable = [model.resolve(name, model.parameters, "parameter") for name in runtime]
        self.bound = self._arguments(settable)
        self.of = Translator(self.a, self.bound).translate
        for name in in_order(model.variables):
            self._define(name, self.of(model.variables[name], name))
        self.results = {RATE + name: self.of(model.rates[name], name) for name in model.initial}
        for name, expression in model.outputs.items():
            self.results[OUTPUT + name] = self.a.give_name(self.of(expression, name), name)
        self._check_settable(settable)
        sources, time = Sources(self.a.nodes), self.a.argument(_UNCOUNTED)
        for name in model.variables:
            if time not in sources[self.bound[name]]:
                self.results[OUTPUT + name] = self.bound[name]

    def gain(self) -> int:
        """How much dV/dt rises with the stimulus variable."""
        a, drive = self.a, self.a.argument(_DRIVE)
        slope = derivatives(a, [self.results[f"{RATE}{self.model.voltage}"]], drive)
        return a.replay(a.nodes, {drive: a.number(0)}, slope)[0]

    def drive(self) -> int:
        """What the stimulus variable must gain, for dV/dt to gain the stimulus."""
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
        return a.over(a.argument(STIMULUS), gain)

    def _arguments(self, settable: Collection[str]) -> dict[str, int]:
        a, model = self.a, self.model
        bound = {name: a.number(exact(value)) for name, value in model.parameters.items()}
        if model.derive is not None:
            bound[TIME] = a.argument(_UNCOUNTED)
        live = [name for name in model.parameters if name in settable]
        for prefix, names in ((STATE, model.initial), (INPUT, model.inputs), (PARAMETER, live)):
            for name in names:
                a.origin = Origin(name)
                bound[name] = a.argument(prefix + name, name)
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


def names_in(expression: sp.Expr) -> list[str]:
    found, level = set(), [expression]
    while level:  # by levels, since sympy's own walk repeats itself on shared parts
        found |= {part.name for part in level if part.is_Symbol}
        level = list({id(arg): arg for part in level for arg in part.args}.values())
    return sorted(found)


def in_order(variables: Mapping[str, sp.Expr]) -> list[str]:
    """Each variable after those that it uses."""
    uses = {name: [n for n in names_in(e) if n in variables] for name, e in variables.items()}
    try:
        return list(TopologicalSorter(uses).static_order())
    except CycleError as error:
        raise algebraic_loop(reversed(error.args[1])) from None


def algebraic_loop(names: Iterable[str]) -> ModelError:
    return ModelError(
        f"There is an algebraic loop: {' uses '.join(names)}. "
        "Solve it for one of them, or make one a state."
    )


def _check_complete(model: Model) -> None:
    if not model.initial:
        raise ModelError(f"{model.name} has no states. Add one with model.state(name, initial).")
    for name in model.initial:
        if name not in model.rates:
            raise ModelError(f"The state {name} has no equation. Give it one with model.ode.")
