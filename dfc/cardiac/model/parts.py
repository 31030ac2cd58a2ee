"""Parts of a model: subsystems with names of their own, which can be swapped."""

from typing import TYPE_CHECKING, Any

import sympy as sp

from dfc.cardiac.model.expressions import as_expression, symbol
from dfc.util.errors import ModelError
from dfc.util.keywords import suggests_keywords

if TYPE_CHECKING:
    from dfc.cardiac.model.model import Model


@suggests_keywords
class Part:
    """What a part's function is given. All that it defines is named `part.name` in the model."""

    def __init__(self, model: "Model", name: str) -> None:
        self._model, self._name = model, name

    def state(self, name: str, initial: float) -> sp.Symbol:
        return self._model.state(f"{self._name}.{name}", initial)

    def parameter(self, name: str, value: float) -> sp.Symbol:
        return self._model.parameter(f"{self._name}.{name}", value)

    def variable(self, name: str, expression: Any) -> sp.Symbol:
        return self._model.variable(f"{self._name}.{name}", expression)

    def ode(self, state: sp.Symbol, rate: Any) -> None:
        self._model.ode(state, rate)

    def shared(self, name: str) -> sp.Symbol:
        """A name of the model's, or another part's in full. It may be defined later."""
        return symbol(name)

    def add_to(self, total: str, term: Any) -> None:
        """Adds a term, such as a current, to one of the model's totals."""
        model = self._model
        total = model.resolve(total, model.totals, "total")
        term = as_expression(term, f"What {self._name} adds to {total}")
        _set_terms(model, total, (*model.totals[total], (self._name, term)))


def sum_of(total: str) -> str:
    """The variable that holds a total's terms. The total itself may have been scaled."""
    return f"sum({total})"


def dot_of(state: str) -> str:
    """The variable through which a file's equations read a state's rate."""
    return f"dot({state})"


def renew_derivatives(model: "Model", name: str) -> None:
    """Equations that read the rate of one of a part's states get the new part's."""
    from dfc.cardiac.model.equations import names_in  # which imports the model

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


def remove_part(model: "Model", name: str) -> None:
    for table in (model.initial, model.rates, model.parameters, model.variables):
        for key in [key for key in table if key.startswith(f"{name}.")]:
            del table[key]
    for total, terms in model.totals.items():
        _set_terms(model, total, tuple(term for term in terms if term[0] != name))


def _set_terms(model: "Model", total: str, terms: tuple[tuple[str, sp.Expr], ...]) -> None:
    model.totals[total] = terms
    model.variables[sum_of(total)] = sp.Add(*(term for _, term in terms))
