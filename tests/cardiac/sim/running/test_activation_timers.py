from dataclasses import replace

import numpy as np
import pytest

import dfc
from dfc import analysis
from dfc.cardiac.sim.running.activation_timers import TIMER_FORMAT, activation_times
from tests.cardiac.sim.small import bucket
from tests.designs import SMALL, bits

# The voltage rises by 1 a ms until t = 3, falls as fast until 6, and rises again.
PULSES = [dfc.Stimulus(1, start=(0, 6), duration=3), dfc.Stimulus(-1, start=3, duration=3)]
START = {"v": [0, 0.75, 2, -5, 0]}
STEPPING = {"dt": 0.125, "method": "euler"}


def tissue(activation=1, **options):
    mask = [True, True, True, True, False]
    return dfc.Tissue(bucket(), 5, mask=mask, activation=activation, stimuli=PULSES, **options)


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


def test_a_repolarisation_timer_cannot_join_after_an_activation():
    first = dfc.simulate(tissue(), duration=6, initial=START, **STEPPING)
    down = [*PULSES, dfc.Stimulus(-1, start=9, duration=3)]
    later = {"duration": 6, "resume": first, "stimuli": down}
    with pytest.raises(dfc.DfcError, match="no repolarisation"):
        dfc.simulate(tissue(repolarisation=0.8), **later)
    second = dfc.simulate(tissue(repolarisation=0.8), initial={"activation": 0}, **later)
    assert analysis.apd(second)[0] == 11.25 - 7.125


def test_a_full_timer_raises_its_flag(design):
    with pytest.raises(dfc.DfcError, match=r"activation left the range.* at t = 0\.25"):
        design.run(duration=1, initial={"activation": TIMER_FORMAT.max_int - 1})


@pytest.fixture(scope="module")
def both():
    return dfc.compile(tissue(repolarisation=0.8), pipes=2, **SMALL)


def maps(result, **options):
    measures = analysis.activation_times, analysis.repolarisation_times, analysis.apd
    return [measure(result, **options) for measure in measures]


@pytest.mark.parametrize(
    "engine", ["reference", "golden", "native", pytest.param("verilator", marks=pytest.mark.slow)]
)
def test_the_first_fall_after_activation_is_kept_and_a_later_beat_is_timed_afresh(both, engine):
    def run(**options):
        if engine == "reference":
            return dfc.simulate(tissue(repolarisation=0.8), sample=None, **STEPPING, **options)
        return both.run(engine=engine, sample=None, **options)

    # The second cell never falls to 0.8 but at the very end, and the third never activates.
    nan, start = np.nan, {"v": [0, 0.75, 1.5, -5, 0]}
    early = run(duration=5.5, initial=start)
    expected = [[1.125, 0.375], [5.25, nan], [4.125, nan]]
    np.testing.assert_array_equal(
        maps(early), np.pad(expected, [(0, 0), (0, 3)], constant_values=nan)
    )
    first = run(duration=0.5, resume=early)
    np.testing.assert_array_equal(np.array(maps(first))[:, 1], [0.375, 6, 5.625])
    down = [*PULSES, dfc.Stimulus(-1, start=9, duration=3)]
    np.testing.assert_array_equal(maps(run(duration=6, resume=first, stimuli=down)), maps(first))

    assert np.isnan(maps(run(duration=0, resume=first, initial={"activation": 0}))).all()
    second = run(duration=6, resume=first, stimuli=down, initial={"activation": 0})
    np.testing.assert_array_equal(np.array(maps(second))[:, 0], [7.125, 11.25, 4.125])


def test_the_maps_are_those_of_every_steps_samples_to_within_a_step():
    pulse = dfc.Stimulus(3, start=(0, 350), duration=1, region=np.s_[:5])
    levels = {"activation": 1.0, "repolarisation": 1.0}
    cable = dfc.Tissue(dfc.models.karma(), 24, dx=0.25, diffusion=0.1, stimuli=pulse, **levels)
    result = dfc.simulate(cable, duration=700, dt=0.05, method="euler", sample=0.05)
    assert np.isfinite(analysis.apd(result, beat=1, threshold=1.0)).all()
    sampled = maps(result.t, voltage=result.voltage, threshold=1.0)
    assert np.isfinite(sampled).all()
    np.testing.assert_allclose(maps(result), sampled, rtol=0, atol=0.05)


def test_what_the_timers_do_not_hold_is_refused(design, both):
    def as_from_hardware(compiled):
        result = compiled.run(duration=6, initial=START, sample=None, engine="golden")
        return replace(result, compressed=None)

    for asked in ({"beat": 1}, {"beat": -1}, {"percent": 50}, {"threshold": 0.5}):
        with pytest.raises(dfc.DfcError, match=r"only each cell's first beat.*initial="):
            analysis.apd(as_from_hardware(both), **asked)
    with pytest.raises(dfc.DfcError, match="with repolarisation="):
        analysis.apd(as_from_hardware(design))
    with pytest.raises(dfc.DfcError, match="Give activation= too"):
        tissue(None, repolarisation=0.5)
