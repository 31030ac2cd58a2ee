"""Prepares a file's model for runs that set the parameters behind its pacing or initial state."""

from collections import Counter
from collections.abc import Collection, Mapping
from fractions import Fraction
from itertools import islice

import sympy as sp

from dfc.cardiac.model.caching import cached_per_model
from dfc.cardiac.model.equations import Translation
from dfc.cardiac.model.model import Model, dependencies
from dfc.cardiac.model.pacing.file_derivation import PACE, FileDerivation, counts_time, with_time
from dfc.cardiac.model.pacing.formulas import CURRENT, GAIN, WHEN, Formulas, trains_at
from dfc.cardiac.model.pacing.pulse_trains import OFF_CENTRE, NotPulses, stretches
from dfc.cardiac.model.signature import Port
from dfc.cardiac.model.step import TIME
from dfc.ir.reals.algebra import Algebra
from dfc.ir.reals.calculus import Sources

_FOLLOWED = 64  # stretches, to find which is the one between the pulses


def with_settable_parameters(
    model: Model, settable: Collection[str], expected: Mapping[str, float]
) -> Model:
    """The model, with equations that stay right whatever values these parameters get.

    The level between its pulses becomes a formula again, and it counts the time if that comes to
    matter. `expected` holds those of the values that are known already.
    """
    derivation, names = model.derive, tuple(name for name in model.parameters if name in settable)
    if not isinstance(derivation, FileDerivation) or not names:
        return model
    changed, name = with_time(model), str(model.stimulus_variable)
    if derivation.is_taken_out(model):
        try:
            if dependencies(model, derivation.stimulus).intersection(names):
                changed.variables[name] = _between_pulses(changed, derivation)
            found = _formulas(changed, derivation, names, model.has_file_pacing)
            if found.pacing_parameters and not found.protocol:
                values = {**model.parameters, **expected}
                trains_at(found, tuple(values[x] for x in found.timing_parameters))
        except NotPulses:  # as when a sine's amplitude is 0 in the file
            derivation.put_back(changed)
    if TIME not in model.initial and not counts_time(changed, names):
        del changed.initial[TIME], changed.rates[TIME]
    return changed


def formulas(model: Model, settable: Collection[str], *, paced: bool) -> Formulas:
    """The formulas for the initial state and pacing of a model from `with_settable_parameters`.

    The pacing is left out unless the model is `paced` by its own stimuli.
    """
    derivation, names = model.derive, tuple(name for name in model.parameters if name in settable)
    if not isinstance(derivation, FileDerivation) or not names:
        return Formulas(Algebra(model.name).finish())
    pacing = paced and model.has_file_pacing and derivation.is_taken_out(model)
    return _formulas(with_time(model), derivation, names, pacing)


@cached_per_model
def _formulas(
    model: Model, derivation: FileDerivation, settable: tuple[str, ...], pacing: bool
) -> Formulas:
    built, protocol = Algebra(model.name), derivation.protocol
    starts = {
        name: start
        for name, start in derivation.starts.items()
        if name in model.initial and dependencies(model, start).intersection(settable)
    }
    if not starts and not pacing:
        return Formulas(built.finish())
    if not pacing or not derivation.reads_only_the_protocol(model):
        protocol = ()
    translation = Translation(derivation.with_pace_as_input(model) if protocol else model, settable)
    a = translation.a
    results: dict[str, int] = {
        Port.state(name): translation.of(start, name) for name, start in starts.items()
    }
    when = a.argument(Port.input(PACE) if protocol else Port.state(TIME))
    if pacing:
        name = str(model.stimulus_variable)
        written, kept = (
            translation.of(e, name) for e in (derivation.stimulus, model.variables[name])
        )
        current, gain, sources = a.minus(written, kept), translation.gain(), Sources(a.nodes)
        read = (sources[current] - {when}) | sources[gain]
        if not read <= {a.argument(Port.parameter(name)) for name in settable}:
            raise NotPulses
        if read and a.value(current) != 0:
            results |= {CURRENT: current, GAIN: gain}
    values = built.replay(a.nodes, {when: built.argument(WHEN)}, list(results.values()))
    for label, value in zip(results, values, strict=True):
        built.ret(label, value)
    return Formulas(built.finish(), protocol if CURRENT in results else ())


def _between_pulses(model: Model, derivation: FileDerivation) -> sp.Expr:
    """The stimulus expression, with each condition on time as it is between the pulses."""
    translation, place = Translation(model), str(model.stimulus_variable)
    idle = {PACE: sp.S.Zero} if derivation.reads_only_the_protocol(model) else {}
    idle[TIME] = sp.S.Zero if idle else sp.Rational(_idle_time(translation, derivation))

    def at_rest(e: sp.Basic) -> sp.Basic:
        if dependencies(model, e).isdisjoint(idle):
            return e
        if e.is_Symbol:
            return idle[e.name] if e.name in idle else at_rest(model.variables[e.name])
        rebuilt = e.func(*map(at_rest, e.args))
        if rebuilt.is_Relational:
            return sp.true if translation.a.value(translation.of(rebuilt, place)) else sp.false
        return rebuilt

    return at_rest(derivation.stimulus)


def _idle_time(translation: Translation, derivation: FileDerivation) -> Fraction:
    """A time between the pulses, even if their amplitude is 0 in the file.

    Several combinations of the conditions may give the resting level. The time lies in the one that
    holds longest.
    """
    a, model = translation.a, translation.model
    name, variables = str(model.stimulus_variable), model.variables
    time, level = a.argument(Port.state(TIME)), translation.of(derivation.stimulus, name)
    rest = translation.of(variables[name], name)
    written = [
        derivation.stimulus,
        *map(variables.get, sorted(dependencies(model, derivation.stimulus))),
    ]
    conditions = (x for e in filter(None, written) for x in sp.ordered(e.atoms(sp.Rel)))
    tests = [translation.of(condition, name) for condition in conditions]
    digits = (a.select(test, a.number(2**n), a.number(0)) for n, test in enumerate(tests))
    way = a.select(a.apply("eq", level, rest), a.total(digits), a.number(-1))
    held: Counter[Fraction] = Counter()
    times: dict[Fraction, Fraction] = {}
    for key, start, end in islice(stretches(a.snapshot(), time, way, Fraction(0)), _FOLLOWED):
        if key >= 0:
            held[key] += end - start
            times.setdefault(key, start + min(end - start, 1) * OFF_CENTRE)
    return times[held.most_common(1)[0][0]]
