import numpy as np
import pytest

import dfc
from dfc.cardiac.sim.running.activation_timers import TIMER_FORMAT, activation_times
from tests.cardiac.sim.small import bucket
from tests.designs import SMALL, bits

# The voltage rises by 1 a ms until t = 3, falls as fast until 6, and rises again.
PULSES = [dfc.Stimulus(1, start=(0, 6), duration=3), dfc.Stimulus(-1, start=3, duration=3)]
START = {"v": [0, 0.75, 2, -5, 0]}
STEPPING = {"dt": 0.125, "method": "euler"}


def tissue(activation=1):
    mask = [True, True, True, True, False]
    return dfc.Tissue(bucket(), 5, mask=mask, activation=activation, stimuli=PULSES)


@pytest.fixture(scope="module")
def design():
    return dfc.compile(tissue(), pipes=2, **SMALL)


@pytest.fixture(params=["reference", "golden", "native"])
def run(request, design):
    if request.param == "reference":
        return lambda **options: dfc.simulate(tissue(), **STEPPING, **options)
    return lambda **options: design.run(engine=request.param, **options)


def test_the_first_rise_through_the_threshold_is_kept_and_a_run_can_start_again(run):
    first = run(duration=5, initial=START, sample=None)
    expected = [1.125, 0.375, np.nan, np.nan, np.nan]
    np.testing.assert_array_equal(activation_times(first), expected)
    np.testing.assert_array_equal(activation_times(run(duration=4, resume=first)), expected)
    second = run(duration=4, resume=run(duration=1, resume=first), initial={"activation": 0})
    np.testing.assert_array_equal(activation_times(second)[:2], [7.125, 6.375])


def test_a_timer_changes_no_other_state(design):
    options = {"duration": 2, "initial": START, "engine": "golden"}
    without = dfc.compile(tissue(None), **SMALL).run(**options)
    assert bits(design.run(**options))["v"] == bits(without)["v"]
    with pytest.raises(dfc.DfcError, match="activation=0"):
        activation_times(without)


def test_timers_can_join_a_resumed_run_and_change_their_step():
    early = dfc.simulate(tissue(None), duration=0.5, initial=START, **STEPPING)
    later = dfc.simulate(tissue(), duration=1, resume=early)
    np.testing.assert_array_equal(activation_times(later)[:2], [1.125, np.nan])
    for dt in (0.25, 0.05):
        assert activation_times(dfc.simulate(tissue(), duration=1, dt=dt, resume=later))[0] == 1.125


def test_a_full_timer_raises_its_flag(design):
    with pytest.raises(dfc.DfcError, match=r"activation left the range.* at t = 0\.25"):
        design.run(duration=1, initial={"activation": TIMER_FORMAT.max_int - 1})
