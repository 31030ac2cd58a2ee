"""A cell model as the user describes it: states, parameters, equations, and swappable parts."""

import math
import numbers
import pickle
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Final, Protocol

import sympy as sp

from dfc.cardiac.model.expressions import as_expression, names_in, pickle_unevaluated, symbol
from dfc.cardiac.model.step import TIME
from dfc.cardiac.model.stimulus import Stimulus, as_stimuli
from dfc.util.errors import ModelError
from dfc.util.hashing import key_contents
from dfc.util.keywords import suggests_keywords
from dfc.util.names import full_name
from dfc.util.notebook import html_section, html_table, html_text

FIRST_STATE: Final[Any] = ...
MOST_UNFOLDED = 12  # the most rows of a table that a notebook shows unfolded


class Derivation(Protocol):
    """What a model file computes from its parameters. Calling it updates a model to match them."""

    def __call__(self, model: "Model") -> None: ...

    def without_part(self, name: str) -> "Derivation": ...


@suggests_keywords
class Part:
    """A named subsystem of a model. Whatever it defines is named `part.name` in the model."""

    def __init__(self, model: "Model", name: str) -> None:
        self._model, self._name = model, name

    def state(self, name: str, initial: float) -> sp.Symbol:
        """Adds a state to the part."""
        return self._model.state(f"{self._name}.{name}", initial)

    def parameter(self, name: str, value: float) -> sp.Symbol:
        """Adds a parameter to the part."""
        return self._model.parameter(f"{self._name}.{name}", value)

    def variable(self, name: str, expression: Any) -> sp.Symbol:
        """Adds a named value to the part."""
        return self._model.variable(f"{self._name}.{name}", expression)

    def ode(self, state: sp.Symbol, rate: Any) -> None:
        """Gives a state its rate of change, per ms."""
        self._model.ode(state, rate)

    def shared(self, name: str) -> sp.Symbol:
        """The symbol for a name outside the part, given in full. It may be defined later."""
        return symbol(name)

    def add_to(self, total: str, term: Any) -> None:
        """Adds a term, such as a current, to one of the model's totals."""
        model = self._model
        total = model.resolve(total, model.totals, "total")
        term = as_expression(term, f"What {self._name} adds to {total}")
        _set_terms(model, total, (*model.totals[total], (self._name, term)))


@suggests_keywords
class Model:
    """A system of ordinary differential equations, in ms and mV.

    The voltage is the first state unless `voltage` names another; None means that there is none.
    """

    def __init__(self, name: str, voltage: str | None = FIRST_STATE) -> None:
        self.name = _text(name, "A model's name")
        self.initial: dict[str, float] = {}
        self.parameters: dict[str, float] = {}
        self.inputs: dict[str, tuple[float, float] | None] = {}
        self.variables: dict[str, sp.Expr] = {}
        self.outputs: dict[str, sp.Expr] = {}
        self.rates: dict[str, sp.Expr] = {}
        self.totals: dict[str, tuple[tuple[str, sp.Expr], ...]] = {}  # each part's terms
        # The states whose rates a file's equations read, each with the factor to the file's unit.
        self.derivatives: dict[str, sp.Expr] = {}
        # The variable through which a stimulus enters. Without one it is added to dV/dt alone.
        self.stimulus_variable: str | None = None
        self.stimuli: tuple[Stimulus, ...] = ()  # its own pacing, for runs that give none
        # A file derives its pacing from parameters. `derive` does so again when they change.
        self.derive: Derivation | None = None
        self.file_stimuli: tuple[Stimulus, ...] = ()
        self._voltage = voltage

    def __repr__(self) -> str:
        return f"<Model {self.name}: {len(self.initial)} states, {len(self.parameters)} parameters>"

    def _repr_html_(self) -> str:
        return _html(self)

    @property
    def voltage(self) -> str | None:
        """The name of the state that is the membrane voltage, if there is one."""
        if self._voltage is FIRST_STATE:
            return next((name for name in self.initial if name != TIME), None)
        return None if self._voltage is None else self.resolve(self._voltage, self.initial, "state")

    @property
    def time(self) -> sp.Symbol:
        """The time in ms. Using it adds a state that counts it."""
        self.count_time()
        return symbol(TIME)

    @property
    def has_file_pacing(self) -> bool:
        """Whether `stimuli` are still those of the model's file, or empty if it has no file."""
        return as_stimuli(self.stimuli) == self.file_stimuli

    def count_time(self) -> None:
        """Adds the state that counts the time, unless it is there."""
        if TIME not in self.initial:
            self.ode(self.state(TIME, 0), 1)

    def state(self, name: str, initial: float) -> sp.Symbol:
        """A variable that `ode` gives a rate of change."""
        self.initial[name] = _number(initial, f"The initial value of {self._fresh(name)}")
        return symbol(name)

    def parameter(self, name: str, value: float) -> sp.Symbol:
        """A constant that can be changed by name."""
        self.parameters[name] = _number(value, f"The value of {self._fresh(name)}")
        return symbol(name)

    def input(self, name: str, range: tuple[float, float] | None = None) -> sp.Symbol:
        """A value streamed in once a step. Tuning needs its `range`."""
        self.inputs[name] = _range(range, self._fresh(name))
        return symbol(name)

    def variable(self, name: str, expression: Any) -> sp.Symbol:
        """A named value, such as a current, that can be recorded and scaled."""
        self.variables[name] = as_expression(expression, self._fresh(name))
        return symbol(name)

    def output(self, name: str, expression: Any) -> None:
        """A value streamed out once a step."""
        value = as_expression(expression, _text(name, "An output's name"))
        if name in self.outputs:
            raise ModelError(f"{self.name} already has an output {name!r}. Choose another name.")
        if name in self.names() and value != symbol(name):
            self._fresh(name)
        self.outputs[name] = value

    def ode(self, state: sp.Symbol | str, rate: Any) -> None:
        """Gives a state its rate of change, per ms."""
        name = self.resolve(state, self.initial, "state")
        if name in self.rates:
            raise ModelError(f"The state {name} already has an equation. Give it only one.")
        self.rates[name] = as_expression(rate, f"d({name})/dt")

    def total(self, name: str) -> sp.Symbol:
        """A variable that is the sum of whatever parts add to it."""
        total = self.variable(name, symbol(_sum_of(name)))
        self.variable(_sum_of(name), 0)
        self.totals[name] = ()
        return total

    def add_part(self, name: str, build: Callable[[Part], object]) -> None:
        """Calls `build` with a new part, to give it its states, parameters and equations."""
        if _text(name, "A part's name") in self._parts():
            raise ModelError(f"{self.name} already has a part {name!r}. Swap it with with_part.")
        if not callable(build):
            raise ModelError(f"The part {name} must be a function of one argument, not {build!r}.")
        build(Part(self, name))

    def with_part(self, name: str, build: Callable[[Part], object]) -> "Model":
        """A copy in which a part, or a component of a file, is replaced."""
        changed: Model = self.copy()
        changed._voltage = self.voltage  # it may not stay the first state
        name = self.resolve(name, self._parts(), "part")
        _remove_part(changed, name)
        changed.derive = self.derive and self.derive.without_part(name)
        changed.add_part(name, build)
        _renew_derivatives(changed, name)
        if self.stimulus_variable not in (None, *changed.names()):
            raise ModelError(
                f"{self.stimulus_variable} is the stimulus, so the new part must define it."
            )
        return changed._derived()

    def with_parameters(self, values: Mapping[Any, float]) -> "Model":
        """A copy with other constants."""
        if not isinstance(values, Mapping):
            raise ModelError(f"with_parameters takes a dict of names and values, not {values!r}.")
        changed: Model = self.copy()
        for key, value in values.items():
            name = self.resolve(key, self.parameters, "parameter")
            changed.parameters[name] = _number(value, f"The value of {name}")
        return changed._derived()

    def scaled(self, name: str, by: float | str) -> "Model":
        """A copy with a variable multiplied by a number, or by a new parameter that starts at 1."""
        changed: Model = self.copy()
        name = self.resolve(name, [*self.variables, *self.parameters], "variable or parameter")
        if name == self.stimulus_variable:
            raise ModelError(f"{name} is the stimulus. Give a Stimulus of another amplitude.")
        if not isinstance(by, str | sp.Symbol):
            factor = as_expression(_number(by, f"The factor on {name}"), name)
        elif str(by) in self.parameters:
            factor = symbol(str(by))
        else:
            factor = changed.parameter(str(by), 1)
        if name in self.variables:
            changed.variables[name] = sp.Mul(factor, self.variables[name], evaluate=False)
        else:
            changed.variable(name, factor * as_expression(changed.parameters.pop(name), name))
        return changed._derived()

    def names(self) -> list[str]:
        """Every state, parameter, input and variable."""
        return [*self.initial, *self.parameters, *self.inputs, *self.variables]

    def resolve(self, name: object, among: Iterable[str] | None = None, kind: str = "name") -> str:
        """The full name for `component.variable`, or for a short name that is unique."""
        known = list(dict.fromkeys([*self.names(), *self.outputs] if among is None else among))
        return full_name(name, known, kind)

    def _parts(self) -> list[str]:
        adding = (part for terms in self.totals.values() for part, _ in terms)
        named = (name.partition(".")[0] for name in self.names() if "." in name)
        return [part for part in dict.fromkeys([*named, *adding]) if "(" not in part]

    def _fresh(self, name: str) -> str:
        _text(name, "A name")
        tables = (self.initial, self.parameters, self.inputs, self.variables, self.outputs)
        if any(name in table for table in tables):
            raise ModelError(f"{self.name} already has something named {name!r}. Rename one.")
        return name

    def _derived(self) -> "Model":
        if self.derive is not None:
            self.derive(self)
        return self

    def copy(self) -> "Model":
        """A model that can be added to without changing this one."""
        twin = object.__new__(type(self))
        vars(twin).update({k: dict(x) if isinstance(x, dict) else x for k, x in vars(self).items()})
        return twin

    def __getstate__(self) -> bytes:
        return pickle_unevaluated(vars(self))

    def __setstate__(self, state: bytes) -> None:
        vars(self).update(pickle.loads(state))


@key_contents.register
def _key_contents(model: Model) -> Iterable[object]:
    return [vars(model)]


def dependencies(model: Model, *expressions: sp.Expr) -> set[str]:
    """Every name that the expressions use, directly or through the model's variables."""
    found: set[str] = set()
    pending = list(expressions)
    while pending:
        fresh = set(names_in(pending.pop())) - found
        found |= fresh
        pending += [model.variables[name] for name in fresh if name in model.variables]
    return found


def _sum_of(total: str) -> str:
    """The variable that holds a total's terms. The total itself may have been scaled."""
    return f"sum({total})"


def dot_of(state: str) -> str:
    """The variable through which a file's equations read a state's rate."""
    return f"dot({state})"


def _renew_derivatives(model: Model, name: str) -> None:
    """Makes the equations that read the rate of a part's state read the new part's rate."""
    states = [state for state in model.derivatives if state.startswith(f"{name}.")]
    for state in states:
        if state in model.rates:
            model.variables[dot_of(state)] = model.rates[state] * model.derivatives[state]
        else:
            del model.variables[dot_of(state)], model.derivatives[state]
    for state in (state for state in states if state not in model.rates):
        for user, expression in (model.variables | model.rates).items():
            if dot_of(state) in names_in(expression):
                raise ModelError(
                    f"{user} uses the derivative of {state}, so the new part must have that state."
                )


def _remove_part(model: Model, name: str) -> None:
    for table in (model.initial, model.rates, model.parameters, model.variables):
        for key in [key for key in table if key.startswith(f"{name}.")]:
            del table[key]
    for total, terms in model.totals.items():
        _set_terms(model, total, tuple(term for term in terms if term[0] != name))


def _set_terms(model: Model, total: str, terms: tuple[tuple[str, sp.Expr], ...]) -> None:
    model.totals[total] = terms
    model.variables[_sum_of(total)] = sp.Add(*(term for _, term in terms))


def _html(model: Model) -> str:
    """The tables with which a notebook shows a model."""
    states = [
        (name, f"{value:.10g}", _formula(model.rates[name]) if name in model.rates else "none yet")
        for name, value in model.initial.items()
    ]
    tables: dict[str, tuple[tuple[str, ...], list[Any]]] = {
        "States": (("initial", "rate, per ms"), states),
        "Parameters": (("value",), [(name, f"{x:.10g}") for name, x in model.parameters.items()]),
        "Variables": (("is",), [(name, _formula(x)) for name, x in model.variables.items()]),
        "Inputs": (("range",), [(name, ends or "") for name, ends in model.inputs.items()]),
        "Outputs": (("is",), [(name, _formula(x)) for name, x in model.outputs.items()]),
    }
    return html_text(model) + "".join(
        html_section(
            f"{title} ({len(rows)})",
            html_table(rows, ("name", *head)),
            open=len(rows) <= MOST_UNFOLDED,
        )
        for title, (head, rows) in tables.items()
        if rows
    )


def _formula(expression: sp.Expr) -> str:
    return str(sp.sstr(expression, full_prec=False, order="none"))


def _text(name: Any, what: str) -> str:
    if not isinstance(name, str) or not name:
        raise ModelError(f"{what} must be text that is not empty, not {name!r}.")
    return name


def _number(value: Any, what: str) -> float:
    real = isinstance(value, numbers.Real) or (
        isinstance(value, sp.Expr) and value.is_number and value.is_real
    )
    if not real or not math.isfinite(value):
        raise ModelError(f"{what} must be a finite number, not {value!r}.")
    return float(value)


def _range(bounds: Any, name: str) -> tuple[float, float] | None:
    if bounds is None:
        return None
    ends = list(bounds) if isinstance(bounds, Iterable) else []
    values = [_number(end, f"Each end of the range of {name}") for end in ends]
    if len(values) != 2 or values[0] >= values[1]:
        raise ModelError(f"The range of {name} must be (low, high), not {bounds!r}.")
    return values[0], values[1]
