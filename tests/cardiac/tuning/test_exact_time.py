"""What the equations do at set times, a design does at those times, however long it runs."""

import numpy as np
import pytest
import sympy as sp

import dfc
from tests.cardiac.model.making import load_mmt

pytestmark = pytest.mark.filterwarnings("error")

BURSTS = """[[model]]
c.V = -50
c.drive = 0
[c]
t = 0 bind time
since = t % 300 - 13
dot(V) = (drive - 50 - V) / 10
    in [mV]
dot(drive) = (if(since >= 0 and since < 15 and since % 3 < 1, 200, 0) - drive) / 10
"""


def forced(forcing, own_clock=False):
    model = dfc.Model("forced", voltage=None)
    x, t = model.state("x", 0), model.state("t", 0) if own_clock else model.time
    if own_clock:
        model.ode(t, 1)
    model.ode(x, forcing(t) - x)
    return model


def square(t):
    return sp.Piecewise((1, sp.Mod(t, 7.3) < 0.7), (0, True))


def staircase(t):
    return sp.Mod(sp.floor(t / 10), 3) / 2


def ramps(t):
    phase = sp.Mod(t, 40)
    return sp.Piecewise((phase / 20, phase < 20), (0.5, t > 9000), (0, True), evaluate=False)


def sine(t):
    return sp.sin(t / 3)


def decay(t):
    return sp.exp(-t / 50)


def late_step(t):
    return sp.Piecewise((1, (t > 15_000) & (t < 15_100)), (0.001, True))


@pytest.mark.parametrize(
    ("forcing", "own_clock", "method", "precision"),
    [
        (square, False, "euler", "auto"),
        pytest.param(square, False, "euler", dfc.dfeFloat(8, 16), marks=pytest.mark.slow),
        pytest.param(square, True, "rush-larsen-2", "auto", marks=pytest.mark.slow),
        pytest.param(staircase, False, "euler", "auto", marks=pytest.mark.slow),
        pytest.param(ramps, False, "euler", "auto", marks=pytest.mark.slow),
        pytest.param(decay, False, "euler", "auto", marks=pytest.mark.slow),
        pytest.param(late_step, False, "euler", "auto", marks=pytest.mark.slow),
        pytest.param(sine, False, "rk4", "auto", marks=pytest.mark.slow),
    ],
)
def test_forcing_is_on_time_an_hour_in(forcing, own_clock, method, precision):
    model, step = forced(forcing, own_clock), {"dt": 0.1, "method": method}
    design = dfc.compile(model, **step, precision=precision)
    assert (design.evidence.precision == "auto") == (precision == "auto")
    late = {"t" if own_clock else "time": 3_600_000}
    for run in ({"duration": 20_000}, {"duration": 100, "initial": late}):
        actual, expected = design.run(**run)["x"], dfc.simulate(model, **step, **run)["x"]
        assert np.abs(actual - expected).max() < 0.01  # an edge that is a step out gives 0.05


@pytest.mark.ci
def test_bursts_of_pulses_compile(tmp_path):
    model = load_mmt(tmp_path, BURSTS)
    design = dfc.compile(model)
    expected = dfc.simulate(model, duration=30_000, dt=design.dt, method=design.method).voltage
    assert np.abs(design.run(duration=30_000).voltage - expected).max() < 0.2
