"""A stimulus that its fixed-point format would round noticeably still gives its charge."""

import numpy as np
import pytest

from dfc import Stimulus
from dfc.cardiac.sim.running.pacing import Pacer, stimulus_at
from dfc.cardiac.tissue.grid import Grid
from dfc.ir import Fix
from dfc.util.errors import FormatError

EIGHTHS, CELL = Fix(8, 3), Grid(())


def levels(stimulus, first, last):
    pacer, taken = Pacer([stimulus], CELL, 0.1, EIGHTHS, first), []
    while len(taken) < last - first:
        pacing, steps = pacer.take(last - first - len(taken))
        taken += stimulus_at(pacing, EIGHTHS, CELL, range(steps), None)[:, 0].tolist()
    return np.array(taken)


@pytest.mark.parametrize("amplitude", [0.3, -0.3, 0.02])
def test_the_last_bit_is_dithered(amplitude):
    held = Stimulus(amplitude, start=5, duration=1000, period=1200)
    whole = levels(held, 0, 24_000)
    exact = amplitude * ((np.arange(24_000) - 50) % 12_000 < 10_000)
    assert np.abs(whole - exact).max() < 0.125
    assert np.abs(np.cumsum(whole - exact)).max() < 17 * 0.125
    assert whole.sum() == pytest.approx(exact.sum(), abs=0.125)
    np.testing.assert_array_equal(levels(held, 777, 24_000), whole[777:])


def test_a_pulse_too_small_for_that_is_refused():
    with pytest.raises(FormatError, match=r"0\.3 rounds to 0\.25 .* calibrate="):
        levels(Stimulus(0.3, duration=1), 0, 10)
