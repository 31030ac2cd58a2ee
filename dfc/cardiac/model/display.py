"""A model as a notebook shows it."""

from typing import TYPE_CHECKING, Any

import sympy as sp

from dfc.util.notebook import html_section, html_table, html_text

if TYPE_CHECKING:
    from dfc.cardiac.model.model import Model

MOST_UNFOLDED = 12  # rows of a table that is shown at once


def model_html(model: "Model") -> str:
    states = [
        (name, f"{value:.10g}", _text(model.rates[name]) if name in model.rates else "none yet")
        for name, value in model.initial.items()
    ]
    tables: dict[str, tuple[tuple[str, ...], list[Any]]] = {
        "States": (("initial", "rate, per ms"), states),
        "Parameters": (("value",), [(name, f"{x:.10g}") for name, x in model.parameters.items()]),
        "Variables": (("is",), [(name, _text(x)) for name, x in model.variables.items()]),
        "Inputs": (("range",), [(name, ends or "") for name, ends in model.inputs.items()]),
        "Outputs": (("is",), [(name, _text(x)) for name, x in model.outputs.items()]),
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


def _text(expression: sp.Expr) -> str:
    return str(sp.sstr(expression, full_prec=False, order="none"))
