"""Trains of pulses: regular pacing, and S1-S2 protocols."""

import itertools
from dataclasses import replace
from typing import Any

import numpy as np

from dfc.cardiac.model.stimulus import Stimulus
from dfc.cardiac.protocols.constants import MOST_BEATS
from dfc.util.checks import count, decimal, positive
from dfc.util.errors import DfcError
from dfc.util.keywords import suggests_keywords


@suggests_keywords
def train(pulse: Stimulus, *, period: Any, beats: int) -> Stimulus:
    """The pulse, `beats` times from its own start. Several periods get that many beats each."""
    periods = checked_intervals(pulse, period, "period")
    total = count(beats, "beats", MOST_BEATS // len(periods)) * len(periods)
    if len(periods) == 1:
        return replace(pulse, start=pulse.start[0], period=periods[0], count=total)
    return _spaced(pulse, [each for each in periods for _ in range(beats)][:-1])


@suggests_keywords
def s1_s2(pulse: Stimulus, *, period: float, beats: int, coupling: Any) -> Stimulus:
    """A train of `beats`, and one more pulse `coupling` ms later. A list adds S3 and so on."""
    regular = checked_intervals(pulse, positive(period, "period"), "period")
    regular *= count(beats, "beats", MOST_BEATS) - 1
    return _spaced(pulse, regular + checked_intervals(pulse, coupling, "coupling"))


def checked_pulse(pulse: Any) -> Stimulus:
    """The argument, if it is a stimulus. Anything else is an error."""
    if not isinstance(pulse, Stimulus):
        raise DfcError(
            f"The pulse must be a dfc.Stimulus, not {pulse!r}. protocols.pulse(model) gives one."
        )
    return pulse


def checked_intervals(pulse: Any, given: Any, what: str) -> list[float]:
    """One time between pulses or several, as a list. Each must be at least the pulse's length."""
    listed = given if np.iterable(given) and not isinstance(given, str) else [given]
    intervals = [positive(interval, what) for interval in itertools.islice(listed, MOST_BEATS + 1)]
    if not 1 <= len(intervals) <= MOST_BEATS:
        raise DfcError(f"{what} must be a time in ms, or a list of 1 to {MOST_BEATS:,} of them.")
    if min(intervals) < checked_pulse(pulse).duration:
        raise DfcError(
            f"{what} = {min(intervals):g} ms is shorter than the pulse, {pulse.duration:g} ms. "
            "Times are in ms."
        )
    return intervals


def _spaced(pulse: Stimulus, intervals: list[float]) -> Stimulus:
    starts = itertools.accumulate(map(decimal, [pulse.start[0], *intervals]))
    return replace(pulse, start=[*map(float, starts)], period=None, count=None)
