"""Measures of a recorded trace that need no knowledge of its model."""

import numpy as np

from dfc.cardiac.analysis.beats import Beat, Trace, beats
from dfc.cardiac.bench import constants


def signed_height(voltage: Trace) -> float:
    """The range of a voltage. It is negative if the beats go down, as Hodgkin and Huxley's do."""
    span, rest = float(np.ptp(voltage)), min(voltage[0], np.median(voltage))
    rises_little = voltage.max() - rest < constants.DOWNWARD_SHARE * span
    return -span if rest > -constants.MILLIVOLT_REST and rises_little else span


def is_in_millivolts(voltage: Trace) -> bool:
    """Whether a voltage is so large that it must be in mV, and not scaled to about 1."""
    return bool(np.abs(voltage).max() > constants.MILLIVOLT_SIZE)


def action_potentials(t: Trace, voltage: Trace, sign: float | None = None) -> list[Beat]:
    """The beats of a trace, turned to point upwards. A trace that moves only a little has none.

    `sign` is -1 for beats that go down. By default the trace itself tells.
    """
    least = constants.MILLIVOLT_HEIGHT if is_in_millivolts(voltage) else constants.SCALED_HEIGHT
    sign = np.sign(signed_height(voltage)) if sign is None else sign
    return beats(t, sign * voltage) if np.ptp(voltage) > least else []


def rms(values: Trace) -> float:
    """The root mean square. It is not finite for a run that diverged."""
    with np.errstate(all="ignore"):
        return float(np.sqrt(np.mean(np.square(values))))
