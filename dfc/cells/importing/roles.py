"""Which of a file's variables is the voltage, and which the stimulus."""

import re
import warnings
from typing import Any

import myokit
import sympy as sp

from dfc.cells.equations import Translation, in_order, names_in
from dfc.cells.expressions import symbol
from dfc.cells.importing.timing import PACE
from dfc.cells.model import TIME, Model
from dfc.errors import DfcWarning

_VOLTAGE = re.compile(r"(v|e)_?(m|mem|membrane)|v|voltage|(membrane_?)?potential", re.IGNORECASE)
_STIMULUS = re.compile(r"(i|j)_?(st|stim|stimulus|app|ext)|stim|stimulus", re.IGNORECASE)


def in_units(unit: Any, target: Any) -> float | None:
    """How many of `target` make one `unit`, if they measure the same thing."""
    if unit is None or not myokit.Unit.can_convert(unit, target):
        return None
    return float(f"{myokit.Unit.conversion_factor(unit, target).value():.12g}")


def unit_of(variable: Any) -> Any:
    """The declared unit, else the one that is written on its value."""
    value = variable.initial_value() if variable.is_state() else variable.rhs()
    return value.eval_unit() if variable.unit() is None and value.is_literal() else variable.unit()


def marked(source: Any, label: str, term: str) -> Any:
    """The variable with a Myokit label, or with a term of the Oxford metadata."""
    annotated = (v for v in source.variables(deep=True) if v.meta.get("oxmeta") == term)
    labelled = source.label(label)  # falsy, unless it has variables nested in it
    return next(annotated, None) if labelled is None else labelled


def find_voltage(source: Any) -> str | None:
    """By the file's own mark, else by unit and name."""
    mark = marked(source, "membrane_potential", "membrane_voltage")
    if mark is not None and mark.is_state():
        return mark.qname()

    def evidence(state: Any) -> tuple[bool, bool, bool]:
        unit = unit_of(state)
        volts = in_units(unit, myokit.units.mV) is not None
        in_membrane = "membrane" in state.parent().name().lower()
        # With no other evidence, v is too often a gate or a speed, and a V with a unit a volume.
        doubtful = state.name() == "v" or unit not in (None, myokit.units.dimensionless)
        named = bool(_VOLTAGE.fullmatch(state.name())) and (volts or in_membrane or not doubtful)
        return volts, named, in_membrane and (volts or named or state.name() == "u")

    ranks = {state.qname(): evidence(state) for state in source.states()}
    best = [name for name, rank in ranks.items() if any(rank) and rank == max(ranks.values())]
    if len(best) > 1:
        warnings.warn(
            f"The voltage could be {' or '.join(best)}, and the first is taken. "
            "Name it with dfc.load(path, voltage=...).",
            DfcWarning,
            stacklevel=3,
        )
    return best[0] if best else None


def find_stimulus(model: Model, mark: Any) -> str | None:
    """The marked variable, else a function of time alone, else a constant with a telling name."""
    timed, constant = _free_of_states(model)
    named = [name for name in model.names() if _STIMULUS.fullmatch(name.rpartition(".")[2])]
    read = sorted(_read_by_the_rest(model, timed, constant), key=lambda name: name not in named)
    for name in [
        *([] if mark is None else [mark.qname()]),
        *read,
        *(n for n in named if n in constant),
    ]:
        if name not in model.initial:
            trial = model.copy()
            trial.stimulus_variable = name
            translation = Translation(trial)
            if translation.a.value(translation.gain()):
                return name
    return None


def _free_of_states(model: Model) -> tuple[set[str], set[str]]:
    """The names of the functions of time alone, and those of the constants."""
    timed, constant = {TIME, PACE}, set(model.parameters)  # even with no protocol
    for name in in_order(model.variables):
        used = set(names_in(model.variables[name]))
        if used <= timed | constant:
            (timed if used & timed else constant).add(name)
    return timed, constant


def _read_by_the_rest(model: Model, timed: set[str], constant: set[str]) -> list[str]:
    """The functions of time that reach a state. One written inside an equation gets a name."""
    read = []
    for table in (model.variables, model.rates):
        for name in [name for name in table if name not in timed]:
            for part in sp.ordered(table[name].atoms(sp.Piecewise)):
                used = set(names_in(part))
                if used & timed and used <= timed | constant and f"{name}.pulse" not in timed:
                    timed.add(model.variable(f"{name}.pulse", part).name)
                    table[name] = table[name].xreplace({part: symbol(f"{name}.pulse")})
            read += [used for used in names_in(table[name]) if used in timed]
    clocks = [name for name, value in model.variables.items() if TIME in names_in(value)]
    return [name for name in dict.fromkeys(read) if name not in clocks]
