"""The error measures: one cell's run against its float64 run, beat by beat.

Beats are paired and aligned at their upstrokes, so that a beat which comes a little late counts
once as an error of timing, and not again as an error of shape.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dfc.cardiac.analysis.beats import Beat, Trace
from dfc.cardiac.bench.constants import CLEARANCE_MS
from dfc.cardiac.bench.physiology import Physiology
from dfc.cardiac.bench.traces import rms
from dfc.cardiac.tuning.accuracy import constants
from dfc.cardiac.tuning.accuracy.tolerance import APD, LARGEST, RESTING, RMS, TIMING, VELOCITY

LOST = 1.0  # the error of a beat that is missing or extra, and the most that any error counts

Traces = Mapping[str, Trace]
Pair = tuple[Beat, float]  # a beat, and how much later the other run has it: NaN for never


class Score(NamedTuple):
    """The error by one measure in one beat, or in one stretch of a run with no beats."""

    begin: float  # of the stretch of time that it is about
    measure: str
    error: float


class StateTraces:
    """The states of a float64 run, as changes from their first values in units of their scales.

    In that form float32 is precise enough, which halves the memory.
    """

    def __init__(self, t: Trace, traces: Traces, cell: Physiology) -> None:
        self._stride = stride = len(t) // constants.MOST_STATE_SAMPLES + 1
        self._t, self._concentrations = t[::stride], cell.concentrations
        self._first = {name: float(x[0]) for name, x in traces.items()}
        # One that hardly moves in this run is held to what it does in a beat, or to its size.
        self._scales = {
            name: max(np.ptp(x), cell.ranges[name], abs(x[0]) / constants.SIZE_OVER_SCALE) or 1.0
            for name, x in traces.items()
        }
        self._moves = {name: self._scaled(name, x[::stride]) for name, x in traces.items()}

    def size(self, name: str) -> float:
        """The size of a state's first value over its scale, and at least 1."""
        return max(abs(self._first[name]) / self._scales[name], 1)

    def _scaled(self, name: str, x: Trace) -> NDArray[np.float32]:
        with np.errstate(over="ignore"):  # a run that diverged scores `LOST`
            return ((x - self._first[name]) / self._scales[name]).astype(np.float32)

    def scores(
        self, actual: Traces, begin: float, end: float, shift: float, play: float, rests: bool
    ) -> Iterator[Score]:
        """Each state's largest error in a stretch, and if it `rests`, each concentration's last.

        `actual` is `shift` ms later, and at any moment may be `play` ms earlier or later still.
        """
        t, spacing = self._t, self._t[1] - self._t[0]
        first, last = np.searchsorted(t, [begin, min(end, t[-1] - shift)], side="right") - 1
        last = max(first, last)
        stride = (last - first) // constants.STATE_POINTS + 1
        places = np.append(np.arange(first, last, stride), last)
        whole = round(shift / spacing)
        reach = math.ceil(play / spacing + abs(shift / spacing - whole))
        moved = np.clip(places + whole, 0, len(t) - 1) * self._stride
        offsets = np.arange(-reach, reach + 1, reach // constants.MOST_STATE_SHIFTS + 1)
        near = np.clip(places[:, None] + np.union1d(offsets, [0, reach]), 0, len(t) - 1)
        around = np.clip(places[:, None] + np.arange(-2, 3), 0, len(t) - 1)
        for name in filter(actual.__contains__, self._moves):
            x, window = self._scaled(name, actual[name][moved]), self._moves[name][near]
            # A sharp peak may lie between two samples.
            bend = np.abs(np.diff(self._moves[name][around], n=2)).max(axis=1) / 8
            gaps = (np.maximum(window.min(axis=1) - x, x - window.max(axis=1)) - bend).clip(min=0)
            yield Score(begin, LARGEST + name, gaps.max())
            if rests and name in self._concentrations:
                value = abs(self._first[name] / self._scales[name] + self._moves[name][last])
                yield Score(begin, RESTING + name, gaps[-1] / (value + 1 / constants.MOST_FALL))


@dataclass(frozen=True)
class ReferenceTrace:
    """One cell's float64 run, against which other runs of that cell are scored."""

    name: str
    t: Trace
    cell: Physiology
    voltage: str | None
    traces: Traces  # of the variables whose RMS error is bounded
    scales: Mapping[str, float]  # what each one's RMS is divided by
    states: StateTraces | None
    beats: Sequence[Beat]
    onsets: NDArray[np.float64]  # of the stimuli, in order
    until: float  # nothing later is scored
    shortest_wait: float  # an activation that follows its cause sooner is judged as if it took this
    slip: float  # the share of its APD by which a beat's states may always be early or late
    states_until: float = math.inf  # the states are not scored in a beat that begins later

    @property
    def scored_beats(self) -> list[Beat]:
        """The beats that end before the scoring does."""
        apds = constants.WHOLE_BEAT_APDS
        return [beat for beat in self.beats if beat.activation + apds * beat.apd() < self.until]

    @property
    def has_whole_beats(self) -> bool:
        return any(np.isfinite(beat.apd()) for beat in self.beats)

    def pairs(self, actual: Sequence[Beat]) -> Iterator[Pair]:
        """Each scored beat, with how much later the other run's beat of that number comes."""
        judged = self.scored_beats
        for index, beat in enumerate(self.beats):
            if beat in judged:
                shift = actual[index].activation - beat.activation if actual[index:] else math.nan
                drift = constants.SAME_BEAT_DRIFT * (beat.activation - self.t[0])
                near = abs(shift) < constants.SAME_BEAT_APDS * beat.apd() + drift
                yield beat, shift if near else math.nan

    def scores(
        self, traces: Traces, actual: Sequence[Beat], pairs: Sequence[Pair], shapes: bool
    ) -> Iterator[Score]:
        """The errors of each beat: its times, and with `shapes` also its RMS errors and states."""
        end = min(self.until, self.t[-1] - constants.RUN_ENDING * np.ptp(self.t))
        for extra in actual[len(self.beats) :][:1]:
            if extra.activation < end:
                yield Score(float(extra.t[0]), APD, LOST)
        for before, (beat, shift) in zip([None, *pairs], pairs, strict=False):
            if math.isnan(shift):
                yield Score(float(beat.t[0]), APD, LOST)
                return
            yield from self._beat(traces, beat, shift, before, shapes)

    def scores_without_beats(self, traces: Traces) -> Iterator[Score]:
        """The errors over the whole run, its first half, its first quarter and so on."""
        t = self.t
        pieces = max((len(t) // constants.FEWEST_SAMPLES).bit_length(), 1)
        ends = [t[0] + np.ptp(t) / 2**half for half in reversed(range(pieces))]
        for begin, end in zip([float(t[0]), *ends], ends, strict=False):
            if begin >= self.until:
                return
            count = np.searchsorted(t, end, side="right")
            for name, expected in self.traces.items():
                gap = traces[name][:count] - expected[:count]
                yield Score(begin, RMS + name, rms(gap) / self.scales[name])
            if self.states:
                play = 2 * (t[1] - t[0])
                yield from self.states.scores(traces, begin, end, 0, play, end == ends[-1])

    def _beat(
        self, traces: Traces, beat: Beat, shift: float, before: Pair | None, shapes: bool
    ) -> Iterator[Score]:
        begin, apd = float(beat.t[0]), beat.apd()
        first = int(np.searchsorted(self.t, begin))
        window = slice(first, first + len(beat.t))
        # A beat is timed from the pulse that caused it, or else from the beat before.
        since, carried = (before[0].activation, before[1]) if before else (self.t[0], 0.0)
        pulses = self.onsets[(self.onsets >= since) & (self.onsets < beat.activation)]
        if paced := pulses.size and self.cell.kind == "paced":
            since, carried = pulses[0], 0.0
        wait = max(beat.activation - since, self.shortest_wait)
        if shapes or not (pulses.size or self.onsets[1:].size):
            yield Score(begin, TIMING, abs(shift - carried) / wait)
        if not (paced or self.onsets[1:].size):  # a short cycle's error shows once it has added up
            yield Score(begin, TIMING, abs(shift) / max(beat.activation - self.t[0], wait))
        prompt = paced and abs(shift) < self.t[1] - self.t[0] + self.cell.upstroke
        own = self._from_take_off(traces, window, shift) if prompt else window
        gap = self._apd(traces, own, 0 if prompt else shift) - apd
        yield Score(begin, APD, abs(gap) / apd)
        if not shapes:
            return
        # The next pulse comes at the same time in both runs, so it is left out.
        end = max(min(beat.t[-1], self.until) - 2 * abs(shift), beat.activation)
        judged = beat.t <= end
        active = judged & (np.abs(beat.t - beat.activation - apd / 2) < constants.ACTIVE_APDS * apd)
        for name, expected in self.traces.items():
            gaps = np.interp(beat.t + shift, self.t, traces[name]) - expected[window]
            error = np.max([rms(gaps[judged]), rms(gaps[active & judged])])
            yield Score(begin, RMS + name, error / self.scales[name])
        if self.states and begin < self.states_until and math.isfinite(gap):
            rested = beat.activation + constants.RESTED_APDS * apd + CLEARANCE_MS
            rests = end > rested or self.cell.kind != "paced"
            play = max(2 * abs(gap), self.slip * apd) + (
                abs(shift) if pulses.size else abs(shift - carried)
            )
            yield from self.states.scores(traces, begin, end, shift, play, rests)

    def _from_take_off(self, traces: Traces, window: slice, shift: float) -> slice:
        """The window from the other run's take-off, since its pulse may come a little sooner."""
        sooner = math.ceil(-shift / (self.t[1] - self.t[0])) + 1 if shift < 0 else 0
        before = traces[str(self.voltage)][max(window.start - sooner, 0) : window.start + 1]
        return slice(window.start - int((self.cell.sign * before[::-1]).argmin()), window.stop)

    def _apd(self, traces: Traces, window: slice, shift: float) -> float:
        """The other run's APD90 from the same take-off, which rounding could move a long way."""
        name, sign = str(self.voltage), self.cell.sign
        late = round(shift / (self.t[1] - self.t[0]))
        moved = slice(max(window.start + late, 0), window.stop + late)
        voltage = sign * traces[name][moved]
        rest = voltage[0]
        if shift:  # a pacemaker's trough drifts against its upstroke
            reach = len(voltage) // constants.TROUGH_PART + 1
            expected, actual = (
                (sign * trace[max(part.start - reach, 0) : part.start + reach]).min()
                for trace, part in ((self.traces[name], window), (traces[name], moved))
            )
            rest = sign * self.traces[name][window.start] + (actual - expected)
        return Beat(0.0, rest, voltage.max(), self.t[moved], voltage).apd()


def velocities(near: Sequence[Pair], far: Sequence[Pair], *, shortest: float) -> Iterator[Score]:
    """The error in the velocity of each wave that takes over `shortest` ms between two probes."""
    for beat, shift in far:
        passed = [pair for pair in near if pair[0].activation < beat.activation]
        if passed and (transit := beat.activation - passed[-1][0].activation) > shortest:
            delay = shift - passed[-1][1]
            yield Score(float(beat.t[0]), VELOCITY, abs(delay) / max(transit + delay, shortest))
