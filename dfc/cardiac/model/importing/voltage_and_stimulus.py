"""Finds which of a file's variables is the membrane voltage, and which is the stimulus current."""

import re
from fractions import Fraction
from itertools import islice
from typing import Any

import myokit
import sympy as sp

from dfc.cardiac.model.equations import Translation
from dfc.cardiac.model.expressions import in_order, names_in, symbol
from dfc.cardiac.model.model import Model
from dfc.cardiac.model.pacing.file_derivation import PACE
from dfc.cardiac.model.pacing.pulse_trains import NotPulses, stretches
from dfc.cardiac.model.signature import Port
from dfc.cardiac.model.step import TIME
from dfc.util.errors import warn

_VOLTAGE = re.compile(r"(v|e)_?(m|mem|membrane)|v|voltage|(membrane_?)?potential", re.IGNORECASE)
_STIMULUS = re.compile(r"(i|j)_?(st|stim|stimulus|app|ext)|stim|stimulus", re.IGNORECASE)
_POTENTIAL = re.compile(r"[EV]($|[_A-Z0-9]|rev|leak|rest|hold|cmd|com|clamp|step)|[ev]_")
_CURRENT = re.compile(r"[IJ]|[ij]($|[_A-Z])|(?i:.*(stim|curr|inj))")
# As a current, a density, a current over a capacitance, or the rate of a voltage with no unit.
_CURRENT_UNITS = ("A", "A/m", "A/m^2", "A/m^3", "A/F", "1/s")
_FOLLOWED = 64  # stretches of a function of time


def in_units(unit: Any, target: Any) -> float | None:
    """How many of `target` make one `unit`, if they measure the same thing."""
    if unit is None or not myokit.Unit.can_convert(unit, target):
        return None
    return float(f"{myokit.Unit.conversion_factor(unit, target).value():.12g}")


def unit_of(variable: Any) -> Any:
    """A variable's declared unit, or else the unit that is written on its value."""
    value = variable.initial_value() if variable.is_state() else variable.rhs()
    return value.eval_unit() if variable.unit() is None and value.is_literal() else variable.unit()


def marked(source: Any, label: str, term: str) -> Any:
    """The variable with a Myokit label, or with a term of the Oxford metadata."""
    annotated = (v for v in source.variables(deep=True) if v.meta.get("oxmeta") == term)
    labelled = source.label(label)  # falsy, unless it has variables nested in it
    return next(annotated, None) if labelled is None else labelled


def find_voltage(source: Any) -> str | None:
    """The state that the file marks as the voltage, or else the likeliest by unit and name."""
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
        warn(
            f"The voltage could be {' or '.join(best)}, and the first is taken. "
            "Name it with dfc.load(path, voltage=...)."
        )
    return best[0] if best else None


def find_stimulus(model: Model, source: Any) -> str | None:
    """The name of the stimulus variable, if one is found.

    It is the variable that the file marks, or else a current that depends on time alone, or else a
    constant with a usual name.
    """
    mark = marked(source, "stimulus_current", "membrane_stimulus_current")
    timed, constant = _free_of_states(model)
    named = [name for name in model.names() if _STIMULUS.fullmatch(name.rpartition(".")[2])]
    read = sorted(_read_by_the_rest(model, timed, constant), key=lambda name: name not in named)
    certain = [] if mark is None else [mark.qname()]
    units = {variable.qname(): variable.unit() for variable in source.variables(deep=True)}
    currents = [
        x for x in read if x in named or _may_be_a_current(model, x, units.get(x), constant)
    ]
    for name in [*certain, *currents, *(x for x in named if x in constant)]:
        if name not in model.initial:
            trial = model.copy()
            trial.stimulus_variable = name
            translation = Translation(trial)
            acts = translation.a.value(translation.gain())
            if acts and (name in certain or name in named or _is_ever_off(translation, name)):
                return name
    return None


def _may_be_a_current(model: Model, name: str, unit: Any, constant: set[str]) -> bool:
    """Whether a variable may be a current.

    Its unit decides, or else its name. With neither, it may be unless it is part of a driving
    force, as in V - E.
    """
    if unit not in (None, myokit.units.dimensionless):
        return any(in_units(unit, myokit.parse_unit(each)) for each in _CURRENT_UNITS)
    short = name.rpartition(".")[2]
    if _POTENTIAL.match(short) or _CURRENT.match(short):
        return not _POTENTIAL.match(short)
    voltage = symbol(str(model.voltage))
    voltages = {voltage.name, *(alias for alias, e in model.variables.items() if e == voltage)}
    for table in (model.variables, model.rates):
        for total in (x for e in table.values() if name in names_in(e) for x in e.atoms(sp.Add)):
            if set(names_in(total)) <= {name, *voltages, *constant}:
                factors = total.doit().as_coefficients_dict()
                size = abs(factors.get(symbol(name), 0))
                if size and any(abs(factors.get(symbol(x), 0)) == size for x in voltages):
                    return False
    return True


def _is_ever_off(translation: Translation, name: str) -> bool:
    """Whether a current is ever zero. One that is not is the cell's own, such as a pump's."""
    a = translation.a
    level = translation.of(translation.model.variables[name], name)
    found = stretches(a.snapshot(), a.argument(Port.state(TIME)), level, Fraction(0))
    try:
        return any(value == 0 for value, _, _ in islice(found, _FOLLOWED))
    except NotPulses:  # it stays in the equations
        return True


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
