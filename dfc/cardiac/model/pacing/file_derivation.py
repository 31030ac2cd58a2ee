"""Derives a file's pacing and initial state from its parameters.

The pulses are taken out of the equations and become data, so that another protocol needs no other
design.
"""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from fractions import Fraction

import sympy as sp

from dfc.cardiac.model.equations import Translation
from dfc.cardiac.model.model import Model, dependencies
from dfc.cardiac.model.pacing.formulas import as_stimulus
from dfc.cardiac.model.pacing.pulse_trains import NotPulses, Train, find_trains
from dfc.cardiac.model.signature import Port
from dfc.cardiac.model.step import TIME
from dfc.cardiac.model.stimulus import Stimulus
from dfc.ir.reals.algebra import Algebra
from dfc.ir.reals.calculus import Sources
from dfc.util.errors import ModelError

PACE = "pace"  # the level of the protocol, in an .mmt file


@dataclass(frozen=True, eq=False)
class FileDerivation:
    """What a file derives from its parameters. Calling it updates a model to match them."""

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

    def without_part(self, name: str) -> "FileDerivation":
        """The derivation without the initial values of a part that is being replaced."""
        starts = {x: start for x, start in self.starts.items() if not x.startswith(f"{name}.")}
        return replace(self, starts=starts)

    def is_taken_out(self, model: Model) -> bool:
        """Whether the equations hold only the stimulus's level between its pulses."""
        kept = model.variables.get(model.stimulus_variable or "")
        return self.stimulus is not None and kept is not None and kept != self.stimulus

    def put_back(self, model: Model) -> None:
        """Puts the whole stimulus back in the equations, and leaves the model no pacing."""
        model.variables[str(model.stimulus_variable)] = self.stimulus
        _set_pacing(model, ())

    def reads_only_the_protocol(self, model: Model) -> bool:
        """Whether the file has a protocol, and the stimulus depends on time only through it."""
        if not self.protocol:
            return False
        return TIME not in dependencies(self.with_pace_as_input(model), self.stimulus)

    @staticmethod
    def with_pace_as_input(model: Model) -> Model:
        """A copy of the model in which the protocol's level is an input."""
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
        pace = a.argument(Port.input(PACE))
        rest = _level(a, node, pace, Fraction(0))
        levels = (_level(a, node, pace, train.level) - rest for train in self.protocol)
        return [replace(t, level=x) for t, x in zip(self.protocol, levels, strict=True)], rest


def _set_pacing(model: Model, stimuli: tuple[Stimulus, ...]) -> None:
    """Records the file's pacing. Stimuli that the user has assigned to the model stay."""
    if model.has_file_pacing:
        model.stimuli = stimuli
    model.file_stimuli = stimuli


def _trains(a: Algebra, node: int) -> tuple[list[Train], Fraction]:
    time = a.argument(Port.state(TIME))
    if not Sources(a.nodes)[node] <= {time}:
        raise NotPulses
    return find_trains(a.snapshot(), time, node)


def _level(a: Algebra, node: int, pace: int, level: Fraction) -> Fraction:
    value = a.value(a.replay(a.nodes, {pace: a.number(level)}, [node])[0])
    if value is None:
        raise NotPulses
    return value


def with_time(model: Model) -> Model:
    """A copy of the model that has the state which counts the time."""
    counting = model.copy()
    counting.count_time()
    return counting


def counts_time(model: Model, settable: Collection[str] = ()) -> bool:
    """Whether any rate depends on the time, which the model must have as a state."""
    if TIME not in dependencies(model, *model.rates.values()):
        return False
    translation = Translation(model, settable)
    a = translation.a
    sources, time = Sources(a.nodes), a.argument(Port.state(TIME))
    return any(time in sources[translation.results[Port.rate(name)]] for name in model.initial)


def as_function_of_time(protocol: tuple[Train, ...], time: sp.Symbol) -> sp.Expr:
    """A protocol's level as a sympy expression in the time."""

    def pieces() -> Iterator[tuple[sp.Expr, sp.Basic]]:
        for train in protocol:
            since = time - train.start
            phase = since if train.period is None else sp.Mod(since, train.period, evaluate=False)
            ends = [since < train.count * train.period] if train.period and train.count else []
            yield train.level, sp.And(since >= 0, phase < train.duration, *ends)

    return sp.Piecewise(*pieces(), (0, True), evaluate=False) if protocol else sp.S.Zero
