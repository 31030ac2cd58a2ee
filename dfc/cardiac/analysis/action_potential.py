"""The criteria that tell an action potential from any other change of a voltage.

A trace does not name its unit, so that is read from where it rests: far from zero in mV, a little
below it in volts, and otherwise near it, in a dimensionless model or as Hodgkin and Huxley counted.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np

from dfc.cardiac.analysis.traces import Array, Flags, Traces

MILLIVOLTS = 5.0  # a dimensionless voltage stays nearer to zero than this
VOLTS = (-0.12, -0.03)  # where a cell rests
LEAST_MV, LEAST_DIMENSIONLESS = 30.0, 0.5  # the height of an action potential
SURE_MV = 70.0  # no other response is so high
POLARISED_MV, LOWEST_PEAK_MV = -50.0, -35.0  # a cell that rests below the one fires past the other
HIGHEST_PEAK_MV = 70.0  # about the reversal potential of sodium
HIGHEST_REST_MV = -45.0  # a cell that never falls below this is on its plateau
# A passive response decays within PASSIVE_MS. It is half gone in less than PLATEAU of the time that
# it takes to be 90 % gone, since an exponential takes 0.3.
PASSIVE_MS, PLATEAU = 60.0, 0.5
ARTEFACT = 0.25  # of a beat's height: anything further beyond its rest or its peak is a stimulus
SPIKE_MS = 5.0  # a nerve's action potential is shorter, and a heart's diastole longer


def least_height(baseline: Array) -> Array:
    """The smallest amplitude of an action potential, in the unit that a baseline implies."""
    least = np.where(np.abs(baseline) > MILLIVOLTS, LEAST_MV, LEAST_DIMENSIONLESS)
    return np.where((VOLTS[0] < baseline) & (baseline < VOLTS[1]), LEAST_MV / 1000, least)


def is_large(baseline: Array, rest: Array, peak: Array) -> Flags:
    """Whether a response is high enough to be an action potential, or a calcium transient."""
    height = peak - rest
    concentration = (height / 50 < baseline) & (baseline < np.minimum(2 * height, MILLIVOLTS))
    overshoots = (baseline > POLARISED_MV) | (peak > LOWEST_PEAK_MV)
    return ((height >= least_height(baseline)) | concentration) & overshoots


def is_passive(baseline: Array, height: Array, half_gone: Array, gone: Array) -> Flags:
    """Whether a response decays as a passive membrane does.

    `half_gone` and `gone` are the times from its peak until it has lost 50 % and 90 % of its
    height.
    """
    # Near zero, a brief response of some units is in mV, and so too small.
    small = (np.abs(baseline) <= MILLIVOLTS) & (height > MILLIVOLTS) & (height < LEAST_MV)
    return (height < SURE_MV) & (gone < PASSIVE_MS) & (small | (half_gone < PLATEAU * gone))


def default_threshold(lows: Array, highs: Array, baselines: Array) -> float:
    """The voltage half way up the cells' traces, without the artefacts of a strong stimulus."""
    base, high = baselines.min(), highs.max()
    fired = highs[highs - base >= least_height(base)]
    if len(fired) > 1:
        high = min(high, base + (1 + ARTEFACT) * (np.percentile(fired, 75) - base))
    if base < POLARISED_MV:
        high = min(high, HIGHEST_PEAK_MV)
    return float(max(lows.min(), base - ARTEFACT * (high - base)) + high) / 2


def repolarised_level(rest: Any, peak: Any, share: float) -> Any:
    """The voltage that lies a `share` of the way from peak to rest.

    A peak that a stimulus pushed past sodium's reversal potential counts only up to there.
    """
    peak = np.where(rest < POLARISED_MV, np.minimum(peak, HIGHEST_PEAK_MV), peak)
    return peak - share * (peak - rest)


def may_fire_downwards(start: float, low: float, high: float) -> bool:
    """Whether these extremes fit Hodgkin and Huxley's sign, with spikes from 0 to -100 mV."""
    return abs(start) < 3 * MILLIVOLTS and high < LEAST_MV and low < -SURE_MV


def fires_downwards(blocks: Iterable[Traces]) -> bool:
    """Whether the traces go far below 0 only briefly, as spikes do and a resting cell does not."""
    time, visits = 0.0, 0
    for traces in blocks:
        below, gaps = traces.v < POLARISED_MV, np.diff(traces.t)
        time += gaps[below[1:] & below[:-1] & (gaps > 0)].sum()
        visits += int(np.count_nonzero(below[:-1] & ~below[1:] & (gaps > 0)))
    return time < SPIKE_MS * visits
