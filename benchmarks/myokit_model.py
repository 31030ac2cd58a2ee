"""Writes one of dfc's models as a Myokit model, so that both tools solve the same equations."""

import re

import sympy as sp
from sympy.printing.str import StrPrinter

import dfc


def _name(name: object) -> str:
    return re.sub(r"\W", "_", str(name))


class _Printer(StrPrinter):
    def _print_Symbol(self, symbol: sp.Symbol) -> str:
        return _name(symbol.name)

    def _print_Piecewise(self, choice: sp.Piecewise) -> str:
        *cases, (otherwise, _) = choice.args
        parts = [part for value, condition in cases for part in (condition, value)]
        return f"piecewise({', '.join(map(self._print, [*parts, otherwise]))})"


def _text(expression: sp.Expr) -> str:
    return _Printer().doprint(expression).replace("**", "^")


def _rate(state: str, rate: sp.Expr) -> str:
    """A gate's rate is spelt `(steady - x) / tau`, by which Myokit picks it for Rush-Larsen."""
    top, bottom = rate.as_numer_denom()
    steady = sum((top, *(x for x in top.free_symbols if x.name == state)))
    if steady.is_Symbol and bottom.is_Symbol:
        return f"({_text(steady)} - {_name(state)}) / {_text(bottom)}"
    return _text(rate)


def as_mmt(model: dfc.Model, amplitude: float) -> str:
    """The model's text. A paced cell's voltage rises by `amplitude` a millisecond."""
    rates = {state: _rate(state, rate) for state, rate in model.rates.items()}
    rates[model.voltage] += f" + {amplitude} * pace - i_diff\n    label membrane_potential"
    values = model.parameters | model.variables
    return "\n".join(
        [
            "[[model]]",
            *(f"cell.{_name(state)} = {value}" for state, value in model.initial.items()),
            "[cell]",
            "t = 0 bind time",
            "pace = 0 bind pace",
            "i_diff = 0 bind diffusion_current",
            *(f"{_name(name)} = {_text(sp.sympify(value))}" for name, value in values.items()),
            *(f"dot({_name(state)}) = {rate}" for state, rate in rates.items()),
        ]
    )
