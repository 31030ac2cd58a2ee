"""Turns a file's stimulus into data, so that a new protocol needs no new design."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from fractions import Fraction

import sympy as sp

from dfc.cells.algebra import Algebra
from dfc.cells.calculus import Sources
from dfc.cells.equations import Translation, names_in
from dfc.cells.model import TIME, Model
from dfc.cells.pulses import NotPulses, Train, find_trains
from dfc.cells.step import INPUT, OUTPUT, PARAMETER, RATE, STATE, STIMULUS
from dfc.cells.stimulus import Stimulus
from dfc.errors import ModelError

PACE = "pace"  # the level of the protocol, in an .mmt file


@dataclass(frozen=True)
class Timing:
    """What a file derives from its parameters. Calling it brings a model up to date with them."""

    stimulus: sp.Expr | None  # as written, unless there is none or it is a parameter
    protocol: tuple[Train, ...]
    starts: Mapping[str, sp.Expr]  # the initial values that are not plain numbers

    def __call__(self, model: Model) -> None:
        if TIME not in model.initial:
            model.ode(model.state(TIME, 0), 1)
        if model.stimulus_variable is not None and self.stimulus is not None:
            model.variables[model.stimulus_variable] = self.stimulus
        self._start(model)
        self._pace(model)
        model.pacing_parameters |= behind(model, *self.starts.values())
        if not _counts_time(model):
            del model.initial[TIME], model.rates[TIME]

    def _start(self, model: Model) -> None:
        if self.starts:
            translation = Translation(model)
            for name in filter(self.starts.__contains__, model.initial):
                value = translation.a.value(translation.of(self.starts[name], name))
                if value is None:
                    raise ModelError(f"The initial value of {name} is not a constant. Make it one.")
                model.initial[name] = float(value)

    def _pace(self, model: Model) -> None:
        """Takes the pulses out of the stimulus variable, if that is all it holds."""
        name = model.stimulus_variable
        if name is None or self.stimulus is None:
            return
        model.stimuli, model.pacing_parameters = (), frozenset()
        trial = model.copy()
        if self.protocol:
            del trial.variables[PACE]
            trial.input(PACE)
        translation = Translation(trial)
        gain = translation.a.value(translation.gain())
        try:
            trains, rest = self._trains(translation, translation.of(self.stimulus, name))
        except NotPulses:
            return
        if gain is not None:
            model.stimuli = tuple(_stimulus(train, gain) for train in trains if train.level)
            model.variables[name] = sp.Rational(*rest.as_integer_ratio())
            model.pacing_parameters = frozenset(behind(model, self.stimulus))

    def _trains(self, translation: Translation, node: int) -> tuple[list[Train], Fraction]:
        """The pulses, and the level between them."""
        a = translation.a
        time = a.argument(STATE + TIME)
        if a.value(node) is not None:
            return [], a.value(node)
        if Sources(a.nodes)[node] == {time}:
            return find_trains(a.snapshot(), time, node)
        pace = a.argument(INPUT + PACE)
        rest = _level(a, node, pace, Fraction(0))
        levels = (_level(a, node, pace, train.level) - rest for train in self.protocol)
        return [replace(t, level=x) for t, x in zip(self.protocol, levels, strict=True)], rest


def _level(a: Algebra, node: int, pace: int, level: Fraction) -> Fraction:
    value = a.value(a.replay(a.nodes, {pace: a.number(level)}, [node])[0])
    if value is None:
        raise NotPulses
    return value


def _stimulus(train: Train, gain: Fraction) -> Stimulus:
    return Stimulus(
        float(train.level * gain),
        start=float(train.start),
        duration=float(train.duration),
        period=None if train.period is None else float(train.period),
        count=None if train.period is None else train.count,
    )


def _counts_time(model: Model) -> bool:
    translation = Translation(model)
    a = translation.a
    sources, time = Sources(a.nodes), a.argument(STATE + TIME)
    return any(time in sources[translation.results[RATE + name]] for name in model.initial)


def derived_from(model: Model, settable: Collection[str]) -> dict[str, tuple[str, ...]]:
    """By label, what a file worked out beforehand from some of these parameters, and from which.

    That is its pacing, the level between the pulses, and initial values.
    """
    timing, name = model.derive, model.stimulus_variable
    if not settable or not isinstance(timing, Timing):
        return {}
    uses = {STATE + x: behind(model, timing.starts[x]) for x in model.initial if x in timing.starts}
    if name and timing.stimulus is not None and (model.stimuli or model.variables[name].is_number):
        uses[STIMULUS] = behind(model, timing.stimulus)
        if model.variables[name] != 0:
            uses[OUTPUT + name] = behind(model, timing.stimulus)
        if model.stimuli:
            translation = Translation(model, settable)
            a, gain = translation.a, translation.gain()
            labels = {a[arg]["label"] for arg in Sources(a.nodes)[gain]}
            uses[STIMULUS] |= {x for x in settable if PARAMETER + x in labels}
    found = {label: tuple(x for x in settable if x in names) for label, names in uses.items()}
    return {label: names for label, names in found.items() if names}


def behind(model: Model, *expressions: sp.Expr) -> set[str]:
    """Every name that the expressions use, directly or through variables."""
    found: set[str] = set()
    pending = list(expressions)
    while pending:
        fresh = set(names_in(pending.pop())) - found
        found |= fresh
        pending += [model.variables[name] for name in fresh if name in model.variables]
    return found


def as_function_of_time(protocol: tuple[Train, ...], time: sp.Symbol) -> sp.Expr:
    def pieces() -> Iterator[tuple[sp.Expr, sp.Basic]]:
        for train in protocol:
            since = time - train.start
            phase = since if train.period is None else sp.Mod(since, train.period, evaluate=False)
            ends = [since < train.count * train.period] if train.period and train.count else []
            yield train.level, sp.And(since >= 0, phase < train.duration, *ends)

    return sp.Piecewise(*pieces(), (0, True), evaluate=False) if protocol else sp.S.Zero
