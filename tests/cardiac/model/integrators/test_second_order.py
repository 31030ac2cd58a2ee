"""The second-order method, against analytic solutions and LSODA."""

import numpy as np
import pytest
import sympy as sp
from scipy.integrate import solve_ivp
from scipy.linalg import expm

import dfc
from dfc.cardiac.model.integrators.methods import known_method, make_step
from tests.cardiac.model.integrators.test_methods import chain, excitable, system

METHOD = "rush-larsen-2"


def order(source, exact, duration, steps=(0.02, 0.01), **run):
    ends = (dfc.simulate(source, duration=duration, dt=dt, method=METHOD, **run) for dt in steps)
    coarse, fine = (np.linalg.norm(np.array(list(x.final.values())) - exact) for x in ends)
    return np.log2(coarse / fine)


def circle(v, x, y):
    return x * y - v, v**2 * (1 - x) - y**2 * x, (x**2 - y) * (1 + v**2)


def driven_chain(v, closed, opened, blocked):
    first, second = 30 * (v**2 * closed - opened), 2 * opened - blocked
    return opened - v / 2, -first, first - second, second


def buffered(v, free, bound):
    binding = 100 * free * (1 - bound) - 30 * bound
    return free - v**3, v - free - binding, binding


@pytest.mark.parametrize(
    ("rates", "start"),
    [
        (excitable, [1.5, 0.5, 2]),
        (circle, [1.5, 0.1, 0.9]),
        (driven_chain, [1, 0.5, 0.5, 0]),
        (buffered, [1, 0.3, 0.5]),
    ],
)
def test_it_is_of_second_order(rates, start):
    model = system(dict(zip("vwxy", start, strict=False)), rates, "v")
    exact = solve_ivp(lambda _, y: rates(*y), (0, 2), start, "LSODA", rtol=1e-12, atol=1e-13)
    assert order(model, exact.y[:, -1], 2) == pytest.approx(2, abs=0.25)


def test_so_is_an_equation_of_time():
    model = dfc.Model("forced", voltage=None)
    x = model.state("x", 0)
    model.ode(x, sp.sin(model.time) - x)
    assert order(model, [(np.sin(3) - np.cos(3) + np.exp(-3)) / 2, 3], 3) > 1.9
    assert not make_step(model, dt=0.1, method=METHOD).history


def leaky_cable(leak):
    return dfc.Tissue(system({"v": 0}, lambda v: [-leak * v], "v"), 9, dx=1, diffusion=2)


def test_so_is_diffusion():
    mode = np.cos(np.pi * np.arange(9) / 4)
    exact = mode * np.exp(-0.5 - 4 * (1 - np.cos(np.pi / 4)))
    assert order(leaky_cable(0.5), exact, 1, initial={"v": mode}) == pytest.approx(2, abs=0.05)


def test_diffusion_keeps_charge_up_to_its_longest_step_and_is_refused_beyond():
    run = {"duration": 120, "method": METHOD, "initial": {"v": np.eye(9)[4]}}
    assert dfc.simulate(leaky_cable(0), dt=0.12, **run).final["v"] == pytest.approx(1 / 8)
    with pytest.raises(dfc.DfcError, match=r"unstable.*0\.125 or less"):
        dfc.simulate(leaky_cable(0), dt=0.15, **run)


@pytest.mark.parametrize("speed", [0.5, 30, 1e5])
def test_a_chain_keeps_its_sum_and_stays_positive(speed):
    model = chain(speed)
    result = dfc.simulate(model, duration=5, dt=0.1, method=METHOD, record=model.initial)
    states = np.array([result[name] for name in ("closed", "open", "blocked")])
    matrix = np.array([[-speed, speed, 0], [speed, -speed - 0.2, 0.1], [0, 0.2, -0.1]])
    assert states.min() >= 0 and states.sum(axis=0) == pytest.approx(1, abs=1e-10)
    assert states[:, -1] == pytest.approx(expm(5 * matrix)[:, 0], abs=1e-3)


def test_a_stiff_buffer_is_stable_and_loses_no_calcium():
    def rates(v, free, bound):
        binding = 5e4 * free * (0.1 - bound) - 50 * bound
        return 0, -binding, binding

    model = system({"v": 0, "free": 0.01, "bound": 0.04}, rates, "v")
    final = dfc.simulate(model, duration=5, dt=0.05, method=METHOD).final
    assert final["free"] + final["bound"] == pytest.approx(0.05, abs=1e-14)
    assert final["free"] * (0.1 - final["bound"]) / final["bound"] == pytest.approx(1e-3)


def test_gates_need_no_history_and_stay_between_0_and_1():
    model, pulse = dfc.models.beeler_reuter(), dfc.Stimulus(50, duration=1)
    step = make_step(model, dt=0.1, method=METHOD)
    assert sorted(step.history.values()) == sorted(model.initial.keys() - step.gates)
    result = dfc.simulate(
        model, duration=400, dt=0.1, method=METHOD, stimuli=pulse, record=step.gates
    )
    assert all(result[x].min() >= 0 and result[x].max() <= 1 for x in step.gates)


@pytest.mark.parametrize("name", ["Rush-Larsen-2", "rush_larsen_2", "RushLarsen2"])
def test_a_method_is_known_however_it_is_spelt(name):
    assert known_method(name) == METHOD
