"""`dfc.load`: builds a `Model` from a CellML, SBML or Myokit file."""

import os
import warnings
from collections import Counter
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import Any, Final

import myokit
import sympy as sp

from dfc.cardiac.model.expressions import exact, symbol
from dfc.cardiac.model.importing.mmt_protocol import one_at_a_time
from dfc.cardiac.model.importing.myokit_to_sympy import Converter, rational, times
from dfc.cardiac.model.importing.parsing import ParsedFile, read
from dfc.cardiac.model.importing.voltage_and_stimulus import (
    find_stimulus,
    find_voltage,
    in_units,
    unit_of,
)
from dfc.cardiac.model.model import Model, dependencies, dot_of
from dfc.cardiac.model.pacing.file_derivation import PACE, FileDerivation, as_function_of_time
from dfc.cardiac.model.pacing.pulse_trains import Train
from dfc.cardiac.model.step import TIME
from dfc.cardiac.model.translation.translator import Translator
from dfc.ir.reals.algebra import Algebra
from dfc.util.errors import DfcError, ModelError, warn
from dfc.util.keywords import suggests_keywords
from dfc.util.names import full_name

FIND: Final[Any] = ...


@suggests_keywords
def load(
    path: str | os.PathLike[str], *, voltage: str | None = FIND, stimulus: str | None = FIND
) -> Model:
    """The model in a CellML, Myokit or SBML file, in ms and mV, with its pacing as `.stimuli`.

    `voltage` and `stimulus` name those variables where dfc does not find them; None means that
    there is none.
    """
    if not isinstance(path, str | os.PathLike):
        raise ModelError(f"dfc.load needs the path of a file, not {path!r}.")
    try:
        source = read(Path(path))
        states = [state.qname() for state in source.model.states()]
        if not states:
            raise ModelError("It has no differential equations. Is it a part of another model?")
        if voltage is FIND:
            voltage = find_voltage(source.model)
        elif voltage is not None:
            voltage = full_name(voltage, states, "state")
        return _Import(source, voltage, Path(path).stem).finish(stimulus)
    except DfcError as error:
        raise ModelError(f"Cannot load {path}. {error}") from error


class _Import:
    """Copies a file's variables to a model. Only time and the voltage change their units."""

    def __init__(self, source: ParsedFile, voltage: str | None, stem: str) -> None:
        self.source, self.voltage = source, voltage
        self.model = Model(source.model.name() or stem, voltage)
        self._choices: Counter[str] = Counter()
        self.starts: dict[str, sp.Expr] = {}
        self._ms = rational(in_units(unit_of(source.model.time()), myokit.units.ms) or 1)
        unit = None if voltage is None else unit_of(source.model.get(voltage))
        self._mv = rational(in_units(unit, myokit.units.mV) or 1)
        self.protocol = one_at_a_time([self._train(event) for event in source.events])
        for state in source.model.states():
            self._add_state(state)
        for variable in source.model.variables(deep=True, state=False):
            self._add_variable(variable)

    def finish(self, stimulus: str | None) -> Model:
        """The model, with its stimulus variable chosen and its pacing turned into data."""
        model = self.model
        self._check_defined()
        if self.voltage is None and stimulus not in (FIND, None):
            raise ModelError("A stimulus needs a voltage. Name that too, with voltage=.")
        if stimulus is FIND:
            stimulus = None if self.voltage is None else find_stimulus(model, self.source.model)
        elif stimulus is not None:
            stimulus = full_name(stimulus, [*model.variables, *model.parameters], "variable")
        model.stimulus_variable = stimulus
        model.derive = FileDerivation(
            model.variables.get(stimulus or ""), self.protocol, self.starts
        )
        model.derive(model)
        timed = stimulus in model.variables and TIME in dependencies(model, symbol(stimulus))
        if timed and TIME in model.initial:
            warn(
                f"The stimulus {stimulus} is not a train of flat pulses, so it stays in the "
                "equations, and a run's stimuli add to it. To be rid of it, set its amplitude to "
                "0 with model.with_parameters."
            )
        return model

    def _train(self, event: Any) -> Train:
        ms = Fraction(self._ms.p, self._ms.q)
        start, duration, period = (
            exact(time) * ms for time in (event.start(), event.duration(), event.period())
        )
        count = (event.multiplier() or None) if period else 1
        return Train(exact(event.level()), start, duration, period or None, count)

    def _scale(self, variable: Any) -> sp.Rational:
        """The factor from the file's unit of a variable to the model's."""
        return self._mv if variable.qname() == self.voltage else sp.S.One

    def _ms_of(self, variable: Any) -> sp.Rational:
        """The unit of time, in ms, of the derivatives in a variable's component."""
        unit = self.source.time_units.get(variable.parent().name())
        return rational(in_units(unit, myokit.units.ms) or float(self._ms))

    def _convert(self, expression: Any, user: Any) -> sp.Expr:
        """Converts an expression in the equation of the variable `user`."""
        place, reference = user.qname(), partial(self._reference, user)
        named = partial(self._add_choice, place)
        return Converter(place, reference, named, self.source.from_mathml).convert(expression)

    def _add_choice(self, place: str, value: sp.Expr) -> sp.Expr:
        self._choices[place] += 1
        return self.model.variable(f"{place}.choice({self._choices[place]})", value)

    def _reference(self, user: Any, name: Any) -> sp.Expr:
        variable = name.var()
        if isinstance(name, myokit.Derivative):
            return self._derivative(variable, user)
        return symbol(variable.qname()) / self._scale(variable)

    def _derivative(self, variable: Any, user: Any) -> sp.Expr:
        if not variable.is_state():
            rhs = variable.rhs()
            scaled = [type(e) for e in (rhs, *rhs)] == [myokit.Multiply, myokit.Name, myokit.Number]
            if scaled and rhs[0].var().is_state():  # as when it comes here in another unit
                return self._derivative(rhs[0].var(), user) * rational(rhs[1].eval())
            raise ModelError(
                f"{user.qname()} uses the derivative of {variable.qname()}, which has no "
                "differential equation. Write that derivative out."
            )
        dot = dot_of(variable.qname())
        if dot not in self.model.variables:
            # A loop comes back here, and is reported later.
            self.model.variables[dot] = sp.S.Zero
            self.model.variables[dot] = self._convert(variable.rhs(), variable)
            self.model.derivatives[variable.qname()] = self._ms_of(variable) / self._scale(variable)
        return symbol(dot) * self._ms_of(user) / self._ms_of(variable)

    def _add_state(self, state: Any) -> None:
        name, start = state.qname(), self._convert(state.initial_value(), state)
        self.model.state(name, start * self._scale(state) if start.is_Number else 0)
        if not start.is_Number:
            self.starts[name] = times(start, self._scale(state))
        rate = self._convert(state.rhs(), state)
        self.model.ode(name, times(rate, self._scale(state) / self._ms_of(state)))

    def _add_variable(self, variable: Any) -> None:
        name, rhs, model = variable.qname(), variable.rhs(), self.model
        if variable.binding() == "time":
            model.variable(name, model.time / self._ms)
        elif variable.binding() == "pace":
            model.variable(
                name, model.variable(PACE, as_function_of_time(self.protocol, model.time))
            )
        elif (value := self._literal(expression := self._convert(rhs, variable), rhs)) is not None:
            model.parameter(name, value)
        else:
            model.variable(name, expression)

    def _literal(self, expression: sp.Expr, written: Any) -> float | None:
        """The value of an expression that holds only numbers, if it is finite."""
        if not written.is_literal():
            return None
        if expression.is_Number:
            return float(Fraction(expression.p, expression.q))
        a, bound = Algebra(self.model.name), dict[str, int]()
        translator, choices = Translator(a, bound), dependencies(self.model, expression)
        with warnings.catch_warnings(action="ignore"):
            for name in filter(choices.__contains__, self.model.variables):
                bound[name] = translator.translate(self.model.variables[name], name)
            value = a.value(translator.translate(expression, "a constant"))
        return None if value is None else float(value)

    def _check_defined(self) -> None:
        model = self.model
        needed = dependencies(model, *model.rates.values(), *self.starts.values()) | set(
            model.initial
        )
        for name in sorted(self.source.undefined & needed):
            lack = "no initial value" if name in model.initial else "no value and no equation"
            raise ModelError(f"{name} has {lack}. Give it one in the file.")
