"""Threshold searches by bisection, such as for the weakest pulse that excites a cell."""

from collections.abc import Callable, Iterable, Iterator, Mapping

import numpy as np
from numpy.typing import NDArray

from dfc.cardiac.bench import constants
from dfc.cardiac.bench.runner import LANES, Bench, Lane, isolated_cells, on_step
from dfc.cardiac.model.stimulus import Stimulus


def excitation_threshold(
    bench: Bench, rest: Mapping[str, float], sign: float, duration: float
) -> float | None:
    """The least amplitude of a pulse that excites a cell at `rest`, to within 3 %, or None.

    A passive membrane moves no further than the pulse's charge pushes it, so a cell that moves much
    further is excited. Each run tries many amplitudes side by side, with one unstimulated cell.
    """
    setup, tried = bench.setup, LANES - 1
    length = max(constants.RESPONSE_MS, constants.RESPONSE_STEPS * setup.dt)

    def gains(amplitudes: NDArray[np.float64]) -> NDArray[np.float64]:
        lanes = [Lane("", (Stimulus(sign * x, duration=duration),), rest) for x in (0, *amplitudes)]
        trial = isolated_cells(setup, lanes, length)
        sample = on_step(constants.SAMPLE_MS, setup.dt)
        traces = sign * bench.run(trial, sample=sample, on_overflow="flag").voltage
        peaks = (traces[:, 1:] - traces[:, :1]).max(axis=0)
        return np.where(np.isfinite(traces[-1, 1:]), peaks, 0) / (amplitudes * duration)

    octaves = np.arange(constants.THRESHOLD_RUNS * tried).reshape(-1, tried) / 2
    enough = 0.0
    for amplitudes in 2 ** (octaves + constants.WEAKEST_PULSE_LOG2):
        found = gains(amplitudes)
        enough = enough or constants.REGENERATIVE_GAIN * max(found[0], 1)
        if np.any(found > enough):
            shares = np.linspace(constants.THRESHOLD_BRACKET, 1, tried)
            finer = amplitudes[np.argmax(found > enough)] * shares
            return float(finer[np.argmax(gains(finer) > enough)])
    return None


def least_passing(
    passes: Callable[[float], bool],
    low: float,
    candidates: Iterable[float],
    *,
    absolute: float = 0.0,
    relative: float = 0.0,
) -> float | None:
    """The least value above `low` that passes a test, by bracketing and then bisection.

    The first of the rising `candidates` that passes closes the bracket. If none does, the result is
    None. Otherwise it passes, and is too large by at most `absolute` plus `relative` times itself.
    """
    for high in candidates:
        if passes(high):
            break
        low = high
    else:
        return None
    while high - low > absolute + relative * high:
        middle = (low + high) / 2
        low, high = (low, middle) if passes(middle) else (middle, high)
    return high


def geometric(first: float, ratio: float, limit: float) -> Iterator[float]:
    """The terms of a geometric sequence up to a limit."""
    while first <= limit:
        yield first
        first = ratio * first
