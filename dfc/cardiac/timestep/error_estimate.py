"""Estimates the error of a step by Richardson extrapolation from trials at shorter steps."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial

import numpy as np
from numpy.typing import NDArray

from dfc.cardiac.bench.constants import MILLIVOLT_HEIGHT, MILLIVOLT_REST, SCALED_HEIGHT
from dfc.cardiac.bench.traces import signed_height
from dfc.cardiac.model.integrators.methods import find_structure
from dfc.cardiac.model.stimulus import Stimulus
from dfc.cardiac.sim.results.result import Result
from dfc.cardiac.timestep import constants, convergence
from dfc.cardiac.timestep.convergence import (
    BEATS,
    CONDUCTION,
    PHASE,
    Difference,
    differences,
    predictable,
)
from dfc.cardiac.timestep.representative_cells import CellGroup, RepresentativeCell
from dfc.cardiac.timestep.trial_runs import GroupRunner, Stepping
from dfc.util.errors import DivergenceError

CALCIUM = re.compile(r"(?:.*\.)?ca[^.]*", re.IGNORECASE)  # a name such as Cai or calcium.Ca_ss

Couplings = tuple[tuple[float, float], ...]  # values of D / dx², each with its bound on velocity
Comparer = Callable[[Stepping, Stepping], list[Difference]]


class ErrorEstimator:
    """Runs groups of cells and cables at each stepping once, and compares the results."""

    def __init__(
        self, runner: GroupRunner, groups: Sequence[CellGroup], couplings: Couplings
    ) -> None:
        self._runner, self._couplings = runner, couplings
        model = runner.model
        gates, chains = find_structure(model)
        channels = {*gates, *(name for chain in chains for name in chain)}
        # What the channels do shows in the voltage and the concentrations.
        watched = [
            name
            for name in model.initial
            if model.voltage is None or name not in channels or CALCIUM.fullmatch(name)
        ]
        self._watched = (*dict.fromkeys([*filter(None, [model.voltage]), *watched]),)
        self._whole = [replace(x, record=(*dict.fromkeys([*x.record, *watched]),)) for x in groups]
        self._groups = [_piece(group, constants.LONGEST_PIECE_MS) for group in self._whole]
        self._cells, self._cables = cache(self._run_cells), cache(self._run_cables)
        self._compared = cache(self._compare_cells)
        self._height: float | None = None  # of the first action potential that any cell shows
        self._from_rest = cache(self._excite_from_rest)

    def check_stable(self, stepping: Stepping) -> None:
        """Raises a `DivergenceError` if a cell diverges."""
        for group in self._groups:
            self._cells(group, stepping)

    def has_afterdepolarisation(self, stepping: Stepping) -> bool:
        """Whether any cell has one at that stepping."""
        results = (self._cells(group, stepping)[0] for group in self._groups)
        return any(map(convergence.has_afterdepolarisation, results))

    def excess(
        self, tried: Stepping, coarse: Stepping, fine: Stepping, *, phase: bool = True
    ) -> Difference | None:
        """A measure in which `tried` may be past its bound, or None.

        Its error is its distance from `fine` plus the error of `fine`, which is extrapolated from
        the distance between `coarse` and `fine`. Without `phase`, late phase errors do not count.
        """
        ratio = (fine.dt / coarse.dt) ** convergence.order_of(fine.method)
        comparers: list[Comparer] = [partial(self._compared, group) for group in self._groups]
        for compare in (*comparers, self._compare_cables):
            try:
                found, left = (
                    convergence.worst_by_measure(compare(x, fine)) for x in (tried, coarse)
                )
            except DivergenceError:
                return Difference("stability", math.inf, 1, 0)
            for name, x in found.items():
                rest = left[name].share * ratio / (1 - ratio) if name in left else 0
                if x.share + rest > 1 and (phase or not name.startswith(PHASE)):
                    return x
        return None

    def add_later_pieces(self, stepping: Stepping) -> bool:
        """Adds some later stretches of each long run to the comparison. False if no run is long."""
        known = len(self._groups)
        for whole, first in zip(self._whole, self._groups[:known], strict=True):
            if whole.duration > first.length:
                self._groups += self._later(whole, first.length, stepping)
        return len(self._groups) > known

    def _later(self, whole: CellGroup, compared: float, stepping: Stepping) -> list[CellGroup]:
        """Pieces of a long run: round the start of each stimulus, half way, and at the end."""
        stimuli = {stimulus for cell in whole.cells for stimulus in cell.stimuli}
        period = max((stimulus.period or 0 for stimulus in stimuli), default=0)
        longest = max(constants.LATER_PIECE_MS, constants.LATER_PIECE_PERIODS * period)
        length = _piece(whole, min(longest, constants.LONGEST_PIECE_MS)).length
        onsets = [start - whole.start - length / 2 for x in stimuli for start in x.start]
        pieces: list[CellGroup] = []
        now, last = whole, whole.duration - length
        starts = sorted(
            {
                math.floor(min(x, last))
                for x in (*onsets, last / 2, last)
                if compared - length < x < whole.duration
            }
        )
        spread = np.linspace(0, len(starts) - 1, constants.MOST_LATER_PIECES)
        for index in np.unique(spread.round()):
            start = whole.start + starts[int(index)]
            try:
                result = self._runner.run(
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

    def _run_cells(self, group: CellGroup, stepping: Stepping) -> list[Result]:
        """The group's run, and if its cells stay at rest, further runs under a pulse."""
        results = [self._runner.run(group, stepping)]
        if self._runner.model.voltage is None or group is not self._groups[0]:
            return results
        for pulsed, least in self._with_pulses(group):
            if pulsed is not group:
                results.append(self._runner.run(pulsed, stepping))
            tallest = _tallest(results[-1])
            if abs(tallest) > least:
                self._height = self._height or tallest
                return results
        return results[:2]

    def _with_pulses(self, group: CellGroup) -> Iterator[tuple[CellGroup, float]]:
        """The group itself and then under ever stronger pulses, with a beat's least height."""
        model = self._runner.model
        in_millivolts = abs(model.initial[str(model.voltage)]) > MILLIVOLT_REST
        yield group, MILLIVOLT_HEIGHT if in_millivolts else SCALED_HEIGHT
        for push in constants.MILLIVOLT_PULSES if in_millivolts else constants.SCALED_PULSES:
            pulse = (Stimulus(push, start=group.start + constants.PULSE_START_MS, duration=1),)
            cells = tuple(replace(cell, stimuli=pulse) for cell in group.cells)
            length = min(group.length, constants.HORIZON_MS)
            # Without waves, what the run records is never excited.
            record = group.record if self._couplings else self._watched
            pulsed = replace(group, cells=cells, duration=0, horizon=length, record=record)
            yield pulsed, constants.EXCITED_GAIN * push

    def _compare_cells(
        self, group: CellGroup, coarse: Stepping, fine: Stepping
    ) -> list[Difference]:
        """The differences between a group's runs at two steppings, but for those due to chaos."""
        these, those = self._cells(group, coarse), self._cells(group, fine)
        if len(these) != len(those):
            return [Difference(BEATS, math.inf, 1, group.start)]
        until, certain = group.start + group.duration, group.start + constants.HORIZON_MS
        found = differences(these[0], those[0], until)
        late, onset = certain, constants.CHAOS_ONSET
        if not self._runner.model.voltage:
            late, onset = group.start, constants.CHAOS_ONSET_OF_STATES
        missed = [x.time for x in found if x.share > constants.SUSPECT_SHARE]
        if missed and (min(missed) > late or fine.dt < constants.SUSPECT_DT_MS):
            perturbed = self._runner.run(self._runner.perturbed(group), fine)
            found = predictable(found, differences(perturbed, those[0], until), late, onset)
        for pair in zip(these[1:], those[1:], strict=True):
            found += differences(*pair, until=0)
        return found

    def _run_cables(self, stepping: Stepping, size: float) -> NDArray[np.float64]:
        """The transit times of a wave of height `size`, for each different set of parameters."""
        couplings = [x for x, _ in self._couplings]
        return self._runner.transits(self._resting(size), couplings, size, stepping)

    def _resting(self, size: float) -> CellGroup:
        """An unstimulated cell for each set of parameters, near rest for beats of that height."""
        model, first = self._runner.model, self._groups[0]
        voltage, rest = str(model.voltage), tuple(model.initial.items())

        def resting(cell: RepresentativeCell) -> RepresentativeCell:
            distance = abs(dict(cell.state)[voltage] - model.initial[voltage])
            away = distance > constants.AT_REST * abs(size)
            return RepresentativeCell(cell.parameters, rest if away else cell.state, ())

        cells = {cell.parameters: resting(cell) for x in self._whole for cell in x.cells}
        return replace(first, cells=tuple(cells.values())[: constants.CABLES[1]])

    def _excite_from_rest(self, stepping: Stepping) -> tuple[CellGroup, float] | None:
        """Resting cells under the first usual pulse that excites them, and their beat's height."""
        _, *pulses = self._with_pulses(self._resting(0))
        with suppress(DivergenceError):  # a cell that only a fatal pulse moves makes no wave
            for pulsed, least in pulses:
                tallest = _tallest(self._runner.run(pulsed, stepping))
                if abs(tallest) > least:
                    return pulsed, tallest
        return None

    def _compare_cables(self, coarse: Stepping, fine: Stepping) -> list[Difference]:
        if not self._couplings or not self._height:
            return []

        def waves(size: float) -> int:
            return int(np.isfinite(self._cables(fine, size)[0]).sum())

        height, found = self._height, list[Difference]()
        # What a strong stimulus does to a cell is no wave's height, and no front would reach it.
        if not waves(height) and (usual := self._from_rest(fine)):
            pulsed, size = usual
            if waves(size):
                height, found = size, self._compared(pulsed, coarse, fine)
        one, other = (self._cables(stepping, height) for stepping in (coarse, fine))
        errors = np.where(np.isnan(one) & np.isnan(other), 0, np.abs(other / one - 1))
        pairs = zip(errors.max(axis=1), self._couplings, strict=True)
        return [*found, *(Difference(CONDUCTION, error, bound, 0) for error, (_, bound) in pairs)]


def _tallest(result: Result) -> float:
    """The signed height of the cell whose voltage moves furthest."""
    return max(map(signed_height, result.voltage.T), key=abs)


def _piece(group: CellGroup, longest: float) -> CellGroup:
    """As much of a group's run as can be compared at once, in whole samples."""
    columns = len(group.cells) * len(group.record)
    fitting = constants.MOST_RECORDED_VALUES * group.sample // columns
    most = math.ceil(min(max(fitting, constants.HORIZON_MS), longest))
    duration = math.floor(group.duration / group.sample + 1e-6) * group.sample
    return replace(
        group,
        duration=min(round(duration, 9), most),
        horizon=max(min(group.horizon, most), group.sample),
    )
