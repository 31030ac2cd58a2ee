"""The bench, on models whose thresholds and front speeds are known in closed form."""

import math
from functools import cache

import numpy as np
import pytest
import sympy as sp

import dfc
from dfc import Stimulus
from dfc.cardiac.bench.cables import Cable, launch_wave, line_grid, transit_times
from dfc.cardiac.bench.from_model import model_bench
from dfc.cardiac.bench.physiology import Physiology, examine
from dfc.cardiac.bench.runner import Lane, isolated_cells
from dfc.cardiac.bench.thresholds import excitation_threshold, geometric, least_passing
from dfc.cardiac.tissue.grid import Grid
from dfc.util.errors import DivergenceError

DT = 0.01
LEAK, FIRING = (
    0.2,
    0.25,
)  # of McKean's membrane: its rate in 1/ms, and the voltage at which it fires
COUPLING = 16.0  # D / dx², with which a front is many cells wide


@cache
def mckean(sign=1):
    """McKean's bistable membrane, which is linear below the voltage at which it fires."""
    model = dfc.Model("mckean")
    v = model.state("v", 0.0)
    model.ode(v, LEAK * (sp.Piecewise((sign, sign * v > FIRING), (0, True)) - v))
    return model


@cache
def decay_bench(strict=False):
    model = dfc.Model("decay")
    v = model.state("v", 1.0)
    model.ode(v, -model.parameter("rate", 1.0) * v)
    return model_bench(model, DT, "rk4", ranges={"rate": None}, strict=strict)


@cache
def nagumo_bench():
    """Nagumo's equation, whose front travels at sqrt(2 D) (1/2 - a), whichever way it points."""
    model = dfc.Model("nagumo")
    v, a, sign = model.state("v", 0.0), model.parameter("a", 0.1), model.parameter("sign", 1)
    model.ode(v, v * (1 - sign * v) * (sign * v - a))
    ranges = {"a": None, "sign": None}
    return model_bench(model, DT, "euler", weights=((1, COUPLING),), ranges=ranges)


def nagumo_transit(cable, a):
    return (cable.far - cable.near) / (math.sqrt(2 * COUPLING) * (0.5 - a))


def nagumo_cable(rows):
    return Cable(Grid((rows, 256), ((1, COUPLING),)), stimulated=32, near=128, far=208)


@pytest.mark.parametrize("options", [{}, {"start": 7.0, "share_regions": True}])
def test_each_lane_has_its_own_start_parameters_and_stimuli(options):
    bench, now = decay_bench(), options.get("start", 0)
    held = (Stimulus(3, start=now, duration=5),)
    lanes = [
        Lane("as in the model"),
        Lane("higher", initial={"v": 2}),
        Lane("held", held, {"v": 0}),
        Lane("held and faster", held, {"v": 0}, {"rate": 2}),
    ]
    result = bench.run(isolated_cells(bench.setup, lanes, 1, width=5, **options))
    once, twice = math.exp(-1), math.exp(-2)
    assert result.final["v"] == pytest.approx(
        [once, 2 * once, 3 - 3 * once, 1.5 - 1.5 * twice, once]
    )
    assert result.snapshot.time == now + 1


def test_only_a_strict_bench_raises_when_a_trial_diverges():
    trial = isolated_cells(decay_bench().setup, [Lane("", parameters={"rate": 1e5})], 1, width=5)
    assert decay_bench().run(trial).saturated == ("v",)
    with pytest.raises(DivergenceError):
        decay_bench(strict=True).run(trial)


@pytest.mark.parametrize(("sign", "duration"), [(1, 0.5), (1, 2), (1, 5), (-1, 2)])
def test_the_threshold_follows_lapicques_strength_duration_curve(sign, duration):
    exact = LEAK * FIRING / -math.expm1(-LEAK * duration)
    found = excitation_threshold(model_bench(mckean(sign), DT, "euler"), {}, sign, duration)
    assert 0.995 * exact < found < 1.035 * exact


def test_a_passive_membrane_has_no_threshold():
    assert excitation_threshold(decay_bench(), {"v": 0}, 1, 1) is None
    assert examine(decay_bench(), ()).kind == "passive"


def test_a_sine_wave_is_a_pacemaker_with_its_period_and_height():
    model, rate = dfc.Model("sine"), 2 * math.pi / 50
    v, w = model.state("v", -40.0), model.state("w", 0.0)
    model.ode(v, rate * w)
    model.ode(w, -rate * v)
    cell = examine(model_bench(model, 0.1, "rk4"), ())
    above = 50 * (1 - math.acos(0.8) / math.pi)  # the time above a tenth of its height
    assert cell.kind == "spontaneous"
    assert (cell.refractory, cell.low, cell.span) == pytest.approx((50, -40, 80), rel=1e-3)
    assert (cell.apd, cell.upstroke) == pytest.approx((above, 2 / rate), rel=1e-3)


def test_the_refractory_period_is_the_time_that_a_gate_takes_to_open_again():
    """The cell is held up for 100 ms after it fires. A gate then keeps it from firing until 160."""
    model = dfc.Model("timed")
    v, age = model.state("v", 0.0), model.state("age", 1000.0)
    fires = (v > FIRING) & (age > 160)
    model.ode(age, sp.Piecewise((-age / 0.1, fires), (1, age < 1000), (0, True)))
    model.ode(v, sp.Piecewise((2 * (1 - v), age < 100), (-v / 2, True)))
    cell = examine(model_bench(model, 0.1, "euler"), ())
    assert cell.kind == "paced"
    assert cell.apd == pytest.approx(100 + 2 * math.log(10), abs=1)
    # A pulse of twice the threshold keeps the voltage above the firing level until about 2.4 ms.
    assert 160 - 2.4 < cell.refractory < 160 + 2


@pytest.mark.parametrize("sign", [1, -1])
def test_a_front_has_nagumos_speed_and_one_that_retreats_never_arrives(sign):
    bench, cable = nagumo_bench(), nagumo_cable(3)
    parameters = {"a": np.repeat([[0.1], [0.25], [0.6]], 256, axis=1), "sign": sign}
    pulse = cable.at_start(Stimulus(sign, duration=1))
    trial = cable.trial(bench.setup, [pulse], 0, parameters=parameters)
    exact = [nagumo_transit(cable, 0.1), nagumo_transit(cable, 0.25), math.nan]
    assert transit_times(bench, cable, trial, sign) == pytest.approx(exact, rel=0.01, nan_ok=True)


def test_a_wave_is_launched_by_the_first_pulse_that_is_strong_enough():
    bench, cable = nagumo_bench(), nagumo_cable(1)
    cell = Physiology("paced", {}, 1000, pulse=Stimulus(0.05, duration=1))
    assert launch_wave(bench, cell, cable, [1], 150) is None  # it stays below a = 0.1
    wave = launch_wave(bench, cell, cable, [1, 16, 20], 150)
    assert wave.gain == 16
    assert wave.far - wave.near == pytest.approx(nagumo_transit(cable, 0.1), rel=0.01)


def test_a_step_for_a_sheet_runs_on_a_line_along_either_axis():
    """The variance of what diffuses from one cell grows by 2 D t."""
    model, sheet = dfc.Model("heat"), Grid((4, 4), ((0, 1.0), (1, 3.0)))
    model.ode(model.state("v", 0.0), 0)
    bench, offsets = model_bench(model, DT, "euler", weights=sheet.weights), np.arange(41) - 20
    for axis, coupling in sheet.weights:
        cable = Cable(line_grid(sheet, axis, coupling, 41), 1, 10, 30)
        start = {"v": (offsets == 0).reshape(cable.grid.shape) * 1.0}
        end = bench.run(cable.trial(bench.setup, [], 1, initial=start)).final["v"]
        assert end.ravel() @ offsets**2 == pytest.approx(2 * coupling)
        assert [probe[axis] for probe in cable.probes] == [10, 30]


def test_bisection_ends_just_above_the_threshold():
    def search(limit, **resolution):
        return least_passing(lambda x: x * x >= 2000, 0, geometric(1, 2, limit), **resolution)

    root = math.sqrt(2000)
    assert root <= search(64, absolute=0.01) <= root + 0.01
    assert root <= search(64, relative=1e-6) <= root * (1 + 1.1e-6)
    assert search(63, absolute=0.01) is None
