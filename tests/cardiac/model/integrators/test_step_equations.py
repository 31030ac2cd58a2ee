"""Switches in time are on time, and a derivative that equations read is the whole derivative."""

import numpy as np
import pytest
import sympy as sp

import dfc
from dfc import Stimulus
from dfc.cardiac.model.integrators.methods import METHODS
from tests.cardiac.model.making import load_mmt

pytestmark = pytest.mark.filterwarnings("error")

CLAMPED = """[[model]]
c.area = 0
[c]
t = 0 bind time
level = 0 bind pace
dot(area) = level
[[protocol]]
-80 0 0.7 0 0
-40 0.7 0.1 0 0
-120 0.8 0.4 0 0
-60 1.2 0.8 0 0
"""


@pytest.mark.filterwarnings("ignore:.*Newton")
@pytest.mark.parametrize("method", METHODS)
def test_a_protocols_edges_on_the_grid_are_on_time(tmp_path, method):
    model = load_mmt(tmp_path, CLAMPED)
    result = dfc.simulate(model, duration=2, dt=0.1, method=method, record=["area", "level"])
    levels = np.repeat([-80, -40, -120, -60, 0], [7, 1, 4, 8, 1])
    assert result["level"].tolist() == levels.tolist()
    assert result["area"][1:] == pytest.approx(0.1 * levels[:-1].cumsum())


def integral(rate, own_clock=False, **run):
    model = dfc.Model("integral", voltage=None)
    area, t = model.state("area", 0), model.state("t", 0) if own_clock else model.time
    if own_clock:
        model.ode(t, 1)
    model.ode(area, rate(t, model))
    return dfc.simulate(model, sample=None, **run).final["area"]


@pytest.mark.parametrize("own_clock", [False, True])
@pytest.mark.parametrize("method", ["euler", "rk4"])
def test_edges_stay_on_time_through_a_long_run(method, own_clock):
    def gated(t, model):
        return sp.Piecewise((1, sp.Mod(t, 0.9) <= model.parameter("width", 0.1)), (0, True))

    run = {"duration": 9000, "dt": 0.1, "method": method, "parameters": {"width": 0.3}}
    assert integral(gated, own_clock, **run) == pytest.approx(3000, abs=1e-6)


def test_rk4_keeps_its_order_between_edges():
    def burst(t, _):
        return sp.Piecewise((sp.sin(t), (t > 0.7) & (t < 2.3)), (0, True))

    area = integral(burst, duration=3, dt=0.1, method="rk4")
    assert area == pytest.approx(np.cos(0.7) - np.cos(2.3), abs=1e-7)


@pytest.mark.parametrize("method", ["euler", "rk4"])
def test_a_root_is_never_taken_outside_its_piece(method):
    def arch(t, _):
        return sp.Piecewise((sp.sqrt((t - 1.003) * (3.003 - t)), abs(t - 2.003) < 1), (0, True))

    assert integral(arch, duration=4, dt=0.01, method=method) == pytest.approx(np.pi / 2, rel=1e-3)


READING = """[[model]]
c.V = -0.08
c.moved = 0
[c]
t = 0 [ms] in [ms] bind time
{} = 0
dot(V) = -(V + 0.08) / 1000 - {}
    in [V]
    label membrane_potential
slope = 1000 * dot(V)
dot(moved) = slope
"""


@pytest.mark.parametrize("cells", [1, 6])
@pytest.mark.parametrize("current", ["i_stim", "other"])
def test_a_derivative_holds_the_stimulus_and_the_diffusion(tmp_path, current, cells):
    model = load_mmt(tmp_path, READING.format(current, current))
    pulse = Stimulus(10, start=1, duration=1, region=0)
    tissue = dfc.Tissue(model, cells, dx=1, diffusion=1, stimuli=pulse)
    run = {"duration": 5, "dt": 0.1, "method": "euler", "record": ["moved", "slope"]}
    result = dfc.simulate(tissue, **run, parameters={"diffusion": 2} if cells > 1 else None)
    assert result.voltage[-1, -1] > -79.9
    np.testing.assert_allclose(result["moved"], result.voltage + 80, atol=1e-10)
    np.testing.assert_allclose(
        result["slope"][:-1], np.diff(result.voltage, axis=0) / 0.1, atol=1e-9
    )


@pytest.mark.parametrize("method", METHODS)
def test_every_method_gives_the_reader_what_it_gives_the_voltage(tmp_path, method):
    model = load_mmt(tmp_path, READING.format("other", "other"))
    pulse = Stimulus(10, start=1, duration=1, region=0)
    tissue = dfc.Tissue(model, 6, dx=1, diffusion=1, stimuli=pulse)
    result = dfc.simulate(tissue, duration=3, dt=0.1, method=method, record=["moved"])
    np.testing.assert_allclose(result["moved"], result.voltage + 80, atol=1e-10)
