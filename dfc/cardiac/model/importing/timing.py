"""Turns a file's stimulus into data, so that a new protocol needs no new design."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from fractions import Fraction

import sympy as sp

from dfc.cardiac.model.equations import Translation, names_in
from dfc.cardiac.model.formulas import as_stimulus
from dfc.cardiac.model.model import Model
from dfc.cardiac.model.pulses import NotPulses, Train, find_trains
from dfc.cardiac.model.step import INPUT, RATE, STATE, TIME
from dfc.cardiac.model.stimulus import Stimulus
from dfc.ir.algebra import Algebra
from dfc.ir.calculus import Sources
from dfc.util.errors import ModelError

PACE = "pace"  # the level of the protocol, in an .mmt file


@dataclass(frozen=True, eq=False)
class Timing:
    """What a file derives from its parameters. Calling it brings a model up to date with them."""

    stimulus: sp.Expr | None  # as written, unless there is none or it is a parameter
    protocol: tuple[Train, ...]
    starts: Mapping[str, sp.Expr]  # the initial values that are not plain numbers

    def __call__(self, model: Model) -> None:
        model.count_time()
        if model.stimulus_variable is not None and self.stimulus is not None:
            self.put_back(model)
        self._start(model)
        self._pace(model)
        if not counts_time(model):
            del model.initial[TIME], model.rates[TIME]

    def without_part(self, name: str) -> "Timing":
        """A new part gives its states their initial values."""
        starts = {x: start for x, start in self.starts.items() if not x.startswith(f"{name}.")}
        return replace(self, starts=starts)

    def is_taken_out(self, model: Model) -> bool:
        """Whether the equations hold only the stimulus's level between its pulses."""
        kept = model.variables.get(model.stimulus_variable or "")
        return self.stimulus is not None and kept is not None and kept != self.stimulus

    def put_back(self, model: Model) -> None:
        """Leaves the whole stimulus to the equations."""
        model.variables[str(model.stimulus_variable)] = self.stimulus
        _set_pacing(model, ())

    def reads_only_the_protocol(self, model: Model) -> bool:
        """Whether there is one, and the stimulus depends on time through that alone."""
        if not self.protocol:
            return False
        return TIME not in behind(self.with_pace_as_input(model), self.stimulus)

    @staticmethod
    def with_pace_as_input(model: Model) -> Model:
        trial = model.copy()
        del trial.variables[PACE]
        trial.input(PACE)
        return trial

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
        by_protocol = self.reads_only_the_protocol(model)
        translation = Translation(self.with_pace_as_input(model) if by_protocol else model)
        a, node = translation.a, translation.of(self.stimulus, name)
        gain = a.value(translation.gain())
        try:
            trains, rest = self._levels(a, node) if by_protocol else _trains(a, node)
        except NotPulses:
            return
        if gain is not None:
            pulses = (replace(train, level=train.level * gain) for train in trains if train.level)
            _set_pacing(model, tuple(map(as_stimulus, pulses)))
            model.variables[name] = sp.Rational(*rest.as_integer_ratio())

    def _levels(self, a: Algebra, node: int) -> tuple[list[Train], Fraction]:
        """The pulses that the protocol gives, and the level between them."""
        pace = a.argument(INPUT + PACE)
        rest = _level(a, node, pace, Fraction(0))
        levels = (_level(a, node, pace, train.level) - rest for train in self.protocol)
        return [replace(t, level=x) for t, x in zip(self.protocol, levels, strict=True)], rest


def _set_pacing(model: Model, stimuli: tuple[Stimulus, ...]) -> None:
    """Stimuli that the user has assigned to the model stay."""
    if model.has_file_pacing:
        model.stimuli = stimuli
    model.file_stimuli = stimuli


def _trains(a: Algebra, node: int) -> tuple[list[Train], Fraction]:
    time = a.argument(STATE + TIME)
    if not Sources(a.nodes)[node] <= {time}:
        raise NotPulses
    return find_trains(a.snapshot(), time, node)


def _level(a: Algebra, node: int, pace: int, level: Fraction) -> Fraction:
    value = a.value(a.replay(a.nodes, {pace: a.number(level)}, [node])[0])
    if value is None:
        raise NotPulses
    return value


def with_time(model: Model) -> Model:
    """A copy that has the state which counts the time."""
    counting = model.copy()
    counting.count_time()
    return counting


def counts_time(model: Model, settable: Collection[str] = ()) -> bool:
    """Whether any rate depends on the time, which the model must have as a state."""
    if TIME not in behind(model, *model.rates.values()):
        return False
    translation = Translation(model, settable)
    a = translation.a
    sources, time = Sources(a.nodes), a.argument(STATE + TIME)
    return any(time in sources[translation.results[RATE + name]] for name in model.initial)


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
