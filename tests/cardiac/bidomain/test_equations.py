"""The bidomain equations against solutions that are known."""

import numpy as np
import pytest

import dfc
from dfc.cardiac.tissue import volume_conductor
from tests.cardiac.sim.small import bucket, leak

K = 2**-0.5
MODES = np.array([1, 2, 3])
INTRACELLULAR = np.array([1.1, 1.2, 0.3]) / (6 * np.pi**2)


def exact_errors(axes, intervals):
    """The largest L2 errors of V and φ in the problem of Pathmanathan and Gray (2014)."""
    modes, inner, h = MODES[:axes], INTRACELLULAR[:axes], 1 / intervals
    model = dfc.Model("exact")
    v, p, q = (model.state(name, 1.0) for name in "vpq")
    w, b = p - v, float(-(1 - K) * np.pi**2 * inner @ modes**2)
    model.ode(v, w * q**2 * v / 2 - b * v)
    model.ode(p, w**2 * q**2 + w * q**2 * v / 2)
    model.ode(q, -w * q**3)
    places = np.indices((intervals + 1,) * axes) * h
    f = np.prod([np.cos(m * np.pi * x) for m, x in zip(modes, places, strict=True)], axis=0)
    g = 1 + np.prod([x**m for m, x in zip(modes, places, strict=True)], axis=0)
    outer = inner * (1 - K) / K
    tissue = dfc.Tissue(model, f.shape, dx=h, diffusion=[*inner], extracellular=[*outer])
    start = {"v": f, "p": g + f, "q": g**-0.5}
    stepping = {"dt": 10 / intervals**2, "method": "euler"}
    result = dfc.simulate(tissue, duration=1, sample=0.1, record="phi_e", initial=start, **stepping)
    exact = np.multiply.outer(np.sqrt(1 + result.t), f)
    weights = np.prod(np.where((places == 0) | (places == 1), h / 2, h), axis=0).ravel()
    errors = (result.voltage - exact, result["phi_e"] + K * exact)
    return [np.sqrt(x.reshape(len(x), -1) ** 2 @ weights).max() for x in errors]


@pytest.mark.parametrize(
    ("axes", "intervals"), [(1, (10, 20, 40, 80)), (2, (10, 20, 40, 80)), (3, (10, 20, 40))]
)
def test_the_exact_solution_converges_at_second_order(axes, intervals):
    errors = np.array([exact_errors(axes, count) for count in intervals])
    orders = np.log2(errors[:-1] / errors[1:])
    assert orders.min() > 1.9 and orders[-1] == pytest.approx(2, abs=0.05)
    if axes == 2:  # no worse than Chaste's finite elements
        assert (errors[-1] < (0.00113, 0.000795)).all()


def scarred(**spaces):
    x, y = np.indices((24, 30))
    return dfc.Tissue(
        dfc.models.minimal("epi"),
        x.shape,
        dx=0.25,
        fibres=np.stack([np.cos(y / 20), np.sin(y / 20)], axis=-1),
        mask=np.hypot(x - 12, y - 15) > 4,
        periodic=(False, True),
        cell_types={dfc.models.minimal("endo"): np.s_[:, :8]},
        activation=0.5,
        stimuli=dfc.Stimulus(1, duration=1, region=np.s_[:6, :6]),
        **spaces,
    )


@pytest.mark.parametrize(("method", "direct"), [("rush-larsen", True), ("rush-larsen-2", False)])
def test_equal_anisotropy_ratios_give_the_monodomain_result(method, direct, monkeypatch):
    monkeypatch.setitem(volume_conductor.DIRECT_CELLS, 2, 10_000 * direct)
    monkeypatch.setattr("dfc.cardiac.tissue.multigrid.COARSEST", 50)
    ratio, mono = 2 + direct, np.array([0.12, 0.04])
    inner = mono * (1 + ratio) / ratio
    run = {"duration": 20, "dt": 0.04, "method": method, "sample": 1}
    both = scarred(diffusion=inner, extracellular=ratio * inner)
    result, expected = (
        dfc.simulate(both, record="phi_e", **run),
        dfc.simulate(scarred(diffusion=mono), **run),
    )
    assert np.isfinite(dfc.analysis.activation_times(expected)).mean() > 0.8
    assert result.voltage == pytest.approx(expected.voltage, abs=1e-10 if direct else 1e-4)
    times = [dfc.analysis.activation_times(x) for x in (result, expected)]
    assert np.array_equal(*times, equal_nan=True)
    level = (result["phi_e"] + result.voltage / (1 + ratio))[:, both.grid.inside]
    assert np.ptp(level, axis=1).max() < 1e-5
    assert not result["phi_e"][:, ~both.grid.inside].any()


def test_a_field_polarises_a_cable_in_a_bath_as_cable_theory_says():
    """With a current J, V = J λ / D_e sinh(x / λ) / cosh(L / 2λ), where λ² = τ D."""
    inner, outer, bath, tau, current = 0.12, 0.4, 1.0, 4.0, 0.3
    errors = []
    for dx in (0.2, 0.1):
        x = np.arange(-3 + dx / 2, 3, dx)
        shock = dfc.Shock(current / (dx / 2), duration=50, anode=0, cathode=-1)
        spaces = {"diffusion": inner, "extracellular": outer, "bath": bath}
        cable = dfc.Tissue(leak(), len(x), dx=dx, mask=abs(x) < 2, stimuli=shock, **spaces)
        result = dfc.simulate(cable, duration=48, dt=0.04, sample=48, record="phi_e")
        space = np.sqrt(tau * inner * outer / (inner + outer))
        exact = current * space / outer * np.sinh(x / space) / np.cosh(2 / space)
        errors.append(abs(result.voltage[-1] - exact)[abs(x) < 2].max() / exact[abs(x) < 2].max())
        phi = result["phi_e"][-1]
        assert np.diff(phi[x > 2]) / dx == pytest.approx(-current / bath)
        assert np.trapezoid(phi) == pytest.approx(0, abs=1e-9)
        assert (result.voltage[-1, abs(x) > 2] == 1).all()
    assert errors[1] < 0.005 and errors[0] / errors[1] == pytest.approx(4, rel=0.15)


def test_a_bath_round_oblique_fibres_keeps_the_charge_and_the_symmetry():
    x, y = np.indices((21, 21)) - 10
    inside = np.hypot(x, y) < 7
    shock = dfc.Shock(5, duration=1, anode=np.s_[0], cathode=np.s_[-1])
    spaces = {"diffusion": (0.2, 0.02), "extracellular": (0.4, 0.2), "bath": 1}
    disc = dfc.Tissue(bucket(), x.shape, dx=0.25, mask=inside, fibres=(2, 1), **spaces)
    v = dfc.simulate(disc, duration=2, dt=0.02, stimuli=shock).final["v"]
    assert v[4, 10] < -0.1 and v.sum() == pytest.approx(0, abs=1e-10)
    assert v == pytest.approx(-v[::-1, ::-1], abs=1e-10)
    assert abs(v - v[:, ::-1]).max() > 0.01


def test_a_shocks_amplitude_is_the_density_in_its_smaller_electrode():
    cable = dfc.Tissue(bucket(), 21, dx=0.5, diffusion=0.1, extracellular=0.3)

    def slopes(**electrodes):
        shock = dfc.Shock(8, duration=1, **electrodes)
        result = dfc.simulate(cable, duration=0, dt=0.1, stimuli=shock, record="phi_e")
        return np.diff(result["phi_e"][0]) / 0.5 * (0.1 + 0.3)

    assert slopes(anode=2, cathode=np.s_[15:19])[2:15] == pytest.approx(-8 * 0.5)
    assert slopes(anode=np.s_[2:6], cathode=15)[5:15] == pytest.approx(-8 * 0.5)
    assert slopes(cathode=10)[[9, 10]] == pytest.approx([-2, 2])


def test_shocks_add_up_and_keep_their_charge_between_steps():
    cable = dfc.Tissue(bucket(), 12, dx=1, diffusion=1e-6, extracellular=1e-6)
    first = dfc.Shock(2, duration=0.25, start=0.13, period=1, count=2, anode=2, cathode=5)
    second = dfc.Shock(-1, duration=0.4, start=0.2, anode=5, cathode=9)
    pulse = dfc.Stimulus(3, duration=0.1, region=7)
    v = dfc.simulate(cable, duration=2, dt=0.1, stimuli=[first, pulse, second]).final["v"]
    # Half of each current crosses the membrane, as the two spaces conduct alike.
    assert v[[2, 5, 7, 9]] == pytest.approx([-0.5, 0.5 + 0.2, 0.3, -0.2], abs=1e-5)


@pytest.mark.parametrize("method", ["rush-larsen", "rush-larsen-2", "rk4", "backward-euler"])
def test_with_equal_ratios_a_shock_is_a_pair_of_stimuli_by_every_method(method):
    cable = dfc.Tissue(leak(), 12, dx=0.5, diffusion=0.1, extracellular=0.3)
    timing, run = {"start": 0.25, "duration": 0.5}, {"duration": 1.5, "dt": 0.1, "method": method}
    shock = dfc.Shock(8, anode=3, cathode=8, **timing)
    pair = [dfc.Stimulus(x, region=cell, **timing) for x, cell in ((-2, 3), (2, 8))]
    expected = dfc.simulate(cable.monodomain(), stimuli=pair, **run).voltage
    assert dfc.simulate(cable, stimuli=shock, **run).voltage == pytest.approx(expected, abs=1e-9)


def test_a_variable_that_reads_the_voltages_derivative_sees_both_spaces(tmp_path):
    path = tmp_path / "capacitor.mmt"
    path.write_text(
        "[[model]]\nc.v = 0\n[c]\nt = 0 bind time\ndot(v) = -v\n    label membrane_potential\n"
        "rate = dot(v)\n"
    )
    shock = dfc.Shock(8, anode=3, cathode=8, duration=0.5)
    cable = dfc.Tissue(dfc.load(path), 12, dx=0.5, diffusion=0.1, extracellular=0.3, stimuli=shock)
    result = dfc.simulate(cable, duration=1, dt=0.1, method="euler", record="rate", probes=[3, 4])
    assert result["rate"][0, 0] == pytest.approx(-2)
    assert result["rate"][:-1] == pytest.approx(np.diff(result.voltage, axis=0) / 0.1)
