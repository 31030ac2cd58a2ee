"""Judges a step by its trials, against the same trials at shorter steps."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial

import numpy as np
from numpy.typing import NDArray

from dfc.cardiac.bench.trial_cells import HORIZON, Cell, Trial
from dfc.cardiac.bench.trial_runs import Bench, Stepping
from dfc.cardiac.model.integrators.integrate import find_structure
from dfc.cardiac.model.stimulus import Stimulus
from dfc.cardiac.sim.result import Result
from dfc.cardiac.timestep import convergence
from dfc.cardiac.timestep.convergence import (
    DISTURBED,
    PHASE,
    Difference,
    differences,
    height,
    predictable,
)
from dfc.util.errors import DivergenceError

CALCIUM = re.compile(r"(?:.*\.)?ca[^.]*", re.IGNORECASE)  # a name such as Cai or calcium.Ca_ss
MOST_VALUES = 1 << 23  # in the recording of one trial
LONGEST = 20_000.0  # ms that are compared in one piece
LATER, MOST_LATER = 4000.0, 6  # the length in ms, and the number, of further pieces
SUSPECT_DT = 0.005  # a cell that has not converged by then may be on a knife's edge
PLAIN_DISTURBED = 1e-6  # as `DISTURBED`, where the disturbance is of the start alone
MOST_CABLES = 16
AT_REST = 0.1  # of the action potential's height

Couplings = tuple[tuple[float, float], ...]  # values of D / dx², each with its bound on velocity
Stage = Callable[[Stepping, Stepping], list[Difference]]


class Judge:
    """Keeps the trials' results at each stepping, and compares them."""

    def __init__(self, bench: Bench, trials: Sequence[Trial], couplings: Couplings) -> None:
        self._bench, self._couplings = bench, couplings
        model = bench.model
        gates, chains = find_structure(model)
        channels = {*gates, *(name for chain in chains for name in chain)}
        # What the channels do shows in the voltage and the concentrations.
        watched = [
            name
            for name in model.initial
            if model.voltage is None or name not in channels or CALCIUM.fullmatch(name)
        ]
        self._watched = (*dict.fromkeys([*filter(None, [model.voltage]), *watched]),)
        self._whole = [replace(x, record=(*dict.fromkeys([*x.record, *watched]),)) for x in trials]
        self._trials = [_piece(trial, LONGEST) for trial in self._whole]
        self._cells, self._cables = cache(self._run_cells), cache(self._run_cables)
        self._compared = cache(self._compare_cells)
        self._height: float | None = None

    def try_out(self, stepping: Stepping) -> None:
        """Raises a `DivergenceError` if a cell diverges."""
        for trial in self._trials:
            self._cells(trial, stepping)

    def is_sensitive(self, stepping: Stepping) -> bool:
        return any(convergence.is_sensitive(self._cells(x, stepping)[0]) for x in self._trials)

    def miss(
        self, tried: Stepping, coarse: Stepping, fine: Stepping, *, phase: bool = True
    ) -> Difference | None:
        """A measure in which `tried` may be past its bound, or None.

        Its error is how far it is from `fine`, and the error of that, which `coarse` tells.
        """
        ratio = (fine.dt / coarse.dt) ** convergence.order_of(fine.method)
        stages: list[Stage] = [partial(self._compared, trial) for trial in self._trials]
        for stage in (*stages, self._compare_cables):
            try:
                found, left = (
                    convergence.worst_by_measure(stage(x, fine)) for x in (tried, coarse)
                )
            except DivergenceError:
                return Difference("stability", math.inf, 1, 0)
            for name, x in found.items():
                rest = left[name].share * ratio / (1 - ratio) if name in left else 0
                if x.share + rest > 1 and (phase or not name.startswith(PHASE)):
                    return x
        return None

    def add_later_pieces(self, stepping: Stepping) -> bool:
        """Follows a long run to its end, to compare some later stretches too. False if none is."""
        known = len(self._trials)
        for whole, first in zip(self._whole, self._trials[:known], strict=True):
            if whole.duration > first.length:
                self._trials += self._later(whole, first.length, stepping)
        return len(self._trials) > known

    def _later(self, whole: Trial, compared: float, stepping: Stepping) -> list[Trial]:
        """Round the start of each stimulus, on the way, and at the end."""
        stimuli = {stimulus for cell in whole.cells for stimulus in cell.stimuli}
        longest = max([LATER, *(3 * stimulus.period for stimulus in stimuli if stimulus.period)])
        length = _piece(whole, min(longest, LONGEST)).length
        onsets = [start - whole.start - length / 2 for x in stimuli for start in x.start]
        pieces: list[Trial] = []
        now, last = whole, whole.duration - length
        starts = sorted(
            {
                math.floor(min(x, last))
                for x in (*onsets, last / 2, last)
                if compared - length < x < whole.duration
            }
        )
        for index in np.unique(np.linspace(0, len(starts) - 1, MOST_LATER).round()):
            start = whole.start + starts[int(index)]
            try:
                result = self._bench.cells(
                    now, stepping, duration=round(start - now.start), sample=None
                )
            except DivergenceError as error:
                reached = error.result.snapshot.time - whole.start if error.result else 0
                shorter = replace(whole, duration=reached + length / 2)
                return self._later(shorter, min(compared, reached), stepping)
            cells = (
                replace(cell, state=tuple((x, float(result.final[x][i])) for x, _ in cell.state))
                for i, cell in enumerate(whole.cells)
            )
            now = replace(whole, cells=tuple(cells), start=result.snapshot.time)
            pieces.append(replace(now, duration=length, horizon=0))
        return pieces

    def _run_cells(self, trial: Trial, stepping: Stepping) -> list[Result]:
        """Cells that stay at rest are pushed too, since waves or a later run may excite them."""
        results = [self._bench.cells(trial, stepping)]
        if self._bench.model.voltage is None or trial is not self._trials[0]:
            return results
        for pushed, swing in self._pushed(trial):
            if pushed is not trial:
                results.append(self._bench.cells(pushed, stepping))
            tallest = max(map(height, results[-1].voltage.T), key=abs)
            if abs(tallest) > swing:
                self._height = self._height or tallest
                return results
        return results[:2]

    def _pushed(self, trial: Trial) -> Iterator[tuple[Trial, float]]:
        """Each with the swing that counts as an action potential."""
        model = self._bench.model
        in_millivolts = abs(model.initial[str(model.voltage)]) > 5
        yield trial, convergence.MILLIVOLT_SWING if in_millivolts else convergence.OTHER_SWING
        for push in (50.0,) if in_millivolts else (0.5, 1.0, 50.0):
            pulse = (Stimulus(push, start=trial.start + 10, duration=1),)
            cells = tuple(replace(cell, stimuli=pulse) for cell in trial.cells)
            length = min(trial.length, HORIZON)
            # Without waves, what the run records is never excited.
            record = trial.record if self._couplings else self._watched
            yield replace(trial, cells=cells, duration=0, horizon=length, record=record), 1.2 * push

    def _compare_cells(self, trial: Trial, coarse: Stepping, fine: Stepping) -> list[Difference]:
        these, those = self._cells(trial, coarse), self._cells(trial, fine)
        if len(these) != len(those):
            return [Difference("beats", math.inf, 1, trial.start)]
        until, certain = trial.start + trial.duration, trial.start + HORIZON
        found = differences(these[0], those[0], until)
        late, showing = (
            (certain, DISTURBED) if self._bench.model.voltage else (trial.start, PLAIN_DISTURBED)
        )
        missed = [x.time for x in found if x.share > 1 / 2]
        if missed and (min(missed) > late or fine.dt < SUSPECT_DT):
            disturbed = self._bench.cells(self._bench.disturbed(trial), fine)
            found = predictable(found, differences(disturbed, those[0], until), late, showing)
        for pair in zip(these[1:], those[1:], strict=True):
            found += differences(*pair, until=0)
        return found

    def _run_cables(self, stepping: Stepping, size: float) -> NDArray[np.float64]:
        model, first = self._bench.model, self._trials[0]
        voltage, rest = str(model.voltage), tuple(model.initial.items())

        def resting(cell: Cell) -> Cell:
            away = abs(dict(cell.state)[voltage] - model.initial[voltage]) > AT_REST * abs(size)
            return Cell(cell.parameters, rest if away else cell.state, ())

        cells = {cell.parameters: resting(cell) for x in self._whole for cell in x.cells}
        trial = replace(first, cells=tuple(cells.values())[:MOST_CABLES])
        return self._bench.delays(trial, [x for x, _ in self._couplings], size, stepping)

    def _compare_cables(self, coarse: Stepping, fine: Stepping) -> list[Difference]:
        if not self._couplings or not self._height:
            return []
        one, other = (self._cables(stepping, self._height) for stepping in (coarse, fine))
        errors = np.where(np.isnan(one) & np.isnan(other), 0, np.abs(other / one - 1))
        pairs = zip(errors.max(axis=1), self._couplings, strict=True)
        return [Difference("conduction velocity", error, bound, 0) for error, (_, bound) in pairs]


def _piece(trial: Trial, longest: float) -> Trial:
    """As much of it as can be compared at once, in whole samples."""
    fitting = MOST_VALUES * trial.sample // (len(trial.cells) * len(trial.record))
    most = math.ceil(min(max(fitting, HORIZON), longest))
    duration = math.floor(trial.duration / trial.sample + 1e-6) * trial.sample
    return replace(
        trial,
        duration=min(round(duration, 9), most),
        horizon=max(min(trial.horizon, most), trial.sample),
    )
