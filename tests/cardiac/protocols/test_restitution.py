"""Against Mitchell and Schaeffer's cell, integrated by SciPy."""

import itertools

import numpy as np
import pytest
from scipy.integrate import solve_ivp

import dfc
from dfc.analysis import conduction_velocity, restitution_dynamic, restitution_s1_s2
from tests.cardiac.sim.small import mitchell_schaeffer

PULSE = dfc.Stimulus(0.5, duration=1)
FINE = {"dt": 0.002, "method": "rk4", "pulse": PULSE}
COARSE = {"dt": 0.05, "method": "euler"}


def crossings(starts, end, level):
    """When SciPy's voltage passes the level, up and down in turn; and its peak."""

    def rates(_, state, push):
        v, h = state
        return [h * v**2 * (1 - v) / 0.3 - v / 6 + push, (1 - h) / 12 if v < 0.13 else -h / 15]

    state, times = [0, 1], []
    edges = [*(edge for start in starts for edge in (start, start + 1)), end]
    for span, push in zip(itertools.pairwise(edges), itertools.cycle((0.5, 0))):
        events = lambda _, y, push: y[0] - level  # noqa: E731
        path = solve_ivp(rates, span, state, args=(push,), events=events, rtol=1e-8, atol=1e-10)
        state, times = path.y[:, -1], [*times, *path.t_events[0]]
    return np.array(times)


def level_of(period, beats):
    """90 % repolarisation of the last beat."""
    pacing = dfc.protocols.train(PULSE, period=period, beats=beats)
    result = dfc.simulate(mitchell_schaeffer(), duration=period * beats, stimuli=pacing, dt=0.01)
    last = result.voltage[result.t >= period * (beats - 1)]
    return last[0] + 0.1 * (last.max() - last[0])


def test_s1_s2():
    couplings = [120, 75, 62, 30]
    curve = restitution_s1_s2(mitchell_schaeffer(), couplings, period=150, beats=2, **FINE)
    assert curve.cycle.tolist() == couplings and np.isnan(curve.velocity).all()
    level = level_of(150, 2)
    for coupling, interval, apd in zip(couplings[:3], curve.interval, curve.apd, strict=False):
        expected = np.diff(crossings([0, 150, 150 + coupling], 400, level))[-2:]
        assert [interval, apd] == pytest.approx(expected, abs=0.05)
    assert curve.apd[0] > curve.apd[1] > curve.apd[2] and np.isnan(curve.apd[3])


def test_dynamic_pacing_until_block():
    curve = restitution_dynamic(mitchell_schaeffer(), [150, 60, 20], beats=6, **FINE)
    assert curve.cycle.tolist() == [150, 150, 60, 60, 20, 20]
    times = crossings([*range(0, 900, 150), *range(900, 1260, 60)], 1260, level_of(150, 6))
    expected = np.diff(times)[[7, 8, 9, 10, 19, 20, 21, 22]].reshape(4, 2)
    np.testing.assert_allclose(np.c_[curve.interval, curve.apd][:4], expected, atol=0.05)
    assert np.isnan(curve.apd[4:]).all()


def cable():
    pulse = dfc.Stimulus(0.5, duration=1, region=np.s_[:6])
    return dfc.Tissue(mitchell_schaeffer(), 64, dx=0.25, diffusion=0.1, stimuli=[pulse])


def test_a_premature_wave_is_slower_and_a_rested_one_is_not():
    curve = restitution_s1_s2(cable(), [300, 62, 20], period=300, beats=1, **COARSE)
    rested = conduction_velocity(dfc.simulate(cable(), duration=100, **COARSE))
    assert curve.velocity[0] == pytest.approx(rested, rel=0.005)
    twice = dfc.protocols.train(dfc.protocols.pulse(cable(), **COARSE), period=62, beats=2)
    both = dfc.simulate(cable(), duration=150, stimuli=twice, probes=[24, 40], **COARSE)
    assert curve.velocity[1] == pytest.approx(conduction_velocity(both, dx=4, beat=1), rel=0.001)
    assert curve.velocity[1] < curve.velocity[0] and np.isnan(curve.velocity[2])


@pytest.mark.slow
def test_a_design_gives_the_curve_of_float64():
    design = dfc.compile(cable(), precision=dfc.dfeFloat(8, 24), **COARSE)
    options = {"beats": 6, "pulse": cable().stimuli[0]}
    expected = restitution_dynamic(cable(), [150, 70], **options, **COARSE)
    actual = restitution_dynamic(design, [150, 70], engine="native", **options)
    assert np.isfinite(expected.velocity).all()
    for name, values in expected.table().items():
        np.testing.assert_allclose(actual.table()[name], values, rtol=1e-4)


@pytest.mark.slow
def test_karmas_model_alternates():
    curve = restitution_dynamic(
        dfc.models.karma(M=10, Re=1.2), [1200, 260, 240, 220], beats=30, **COARSE
    )
    assert np.ptp(curve.apd[:2]) < 0.1 and np.ptp(curve.apd[-2:]) > 20


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"periods": []}, "list of 1 to"),
        ({"periods": [0.5]}, "shorter than the pulse"),
        ({"beats": 3}, "6 beats or more"),
        ({"pulse": 50}, "must be a dfc.Stimulus"),
        ({"pulse": dfc.Stimulus(0.001, duration=1)}, "no action potential"),
        ({"sample": 1}, "takes no sample="),
        ({"engine": "native"}, "only for a design"),
        ({"source": dfc.Tissue(mitchell_schaeffer(), (16, 2))}, "one cell or on a cable"),
    ],
)
def test_bad_input(options, message):
    usual = {"source": mitchell_schaeffer(), "periods": [150], "beats": 6, "pulse": PULSE, **COARSE}
    with pytest.raises(dfc.DfcError, match=message):
        restitution_dynamic(**usual | options)
