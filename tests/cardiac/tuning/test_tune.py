"""Tuned designs against float64, on runs that the tuner has never seen."""

import os
import subprocess
import sys

import numpy as np
import pytest
import sympy as sp

import dfc
from dfc.analysis import beats
from dfc.cardiac.kernel.sweep import cell_of
from dfc.cardiac.tuning.accuracy.tolerance import Errors, Row
from dfc.cardiac.tuning.accuracy.trials import Trials
from dfc.util.errors import SaturationError


def excitable():
    """The model of Mitchell and Schaeffer (2003), with a smooth gate."""
    model = dfc.Model("excitable")
    v, h = model.state("v", 0.0), model.state("h", 1.0)
    tau_in = model.parameter("tau_in", 0.3)
    opening = model.variable("opening", 1 / (1 + sp.exp((v - 0.13) / 0.02)))
    model.ode(v, model.variable("inward", h * v**2 * (1 - v) / tau_in) - v / 6)
    model.ode(h, opening * (1 - h) / 120 - (1 - opening) * h / 150)
    return model


PULSES = [dfc.Stimulus(0.4, start=(13, 611), duration=1.3)]


def apds(result, column=...):
    return np.array([beat.apd() for beat in beats(result.t, result.voltage[:, column])])


def apd_error(source, design, column=..., **run):
    run = {"duration": 1100, "sample": 0.1, "stimuli": PULSES, **run}
    expected = apds(dfc.simulate(source, dt=design.dt, method=design.method, **run), column)
    assert len(expected) >= 2
    return np.abs(apds(design.run(**run), column) / expected - 1).max()


def bits(design):
    return sum(node.format.width for node in cell_of(design._sweep).nodes)


@pytest.fixture(scope="module")
def design():
    return dfc.compile(excitable(), dt=0.1, method="euler")


def test_a_cable_keeps_its_published_figures_in_a_small_pipe():
    pulses = dfc.Stimulus(0.66, start=(0, 300, 700), duration=1, region=np.s_[:5])
    cable = dfc.Tissue(
        dfc.models.minimal(), shape=(100,), dx=0.25, diffusion=0.1171, stimuli=[pulses]
    )
    tuned = dfc.compile(cable, dt=0.0125, method="euler")
    result = tuned.run(duration=1050, sample=0.025, probes=[80])
    found = beats(result.t, result.voltage[:, 0], threshold=0.15)
    assert [beat.activation % 700 for beat in found] == pytest.approx([27.335, 27.256], rel=0.002)
    assert [beat.time_above(0.15) for beat in found] == pytest.approx([272.25, 265.03], rel=0.002)
    cell = cell_of(tuned._sweep)
    assert sum(cell[i].format.width for i in cell.labelled("arg", "state:").values()) <= 110
    assert tuned.hardware.figures["estimate"]["dsp"] <= 7


SLOWER = [
    pytest.param(method, marks=pytest.mark.slow)
    for method in ("euler-sequential", "backward-euler", "rk4")
]


@pytest.mark.parametrize("method", ["rush-larsen", "rush-larsen-2", *SLOWER])
def test_every_method(method):
    assert apd_error(excitable(), dfc.compile(excitable(), dt=0.1, method=method)) < 0.002


@pytest.mark.slow
def test_bits_that_did_not_help_are_taken_back(design, monkeypatch, tmp_path):
    """The first attempts are made to fail, however many bits they have."""
    calibrate, failures = Trials.calibrate, [Errors((Row("run", "APD90", 0.02, 0.002),))] * 3
    monkeypatch.setattr(
        Trials, "calibrate", lambda *given: failures.pop() if failures else calibrate(*given)
    )
    monkeypatch.setenv("DFC_CACHE", str(tmp_path))
    misled = dfc.compile(excitable(), dt=0.1, method="euler")
    assert not failures and bits(misled) < 1.15 * bits(design)
    assert apd_error(excitable(), misled) < 0.002


def test_a_tighter_tolerance_buys_bits_and_a_looser_one_saves_them(design):
    loose, tight = (
        dfc.compile(excitable(), dt=0.1, method="euler", tolerance=bound) for bound in (0.03, 1e-5)
    )
    assert bits(loose) < bits(design) < bits(tight)
    for each, bound in ((loose, 0.03), (design, 0.002), (tight, 1e-5)):
        assert apd_error(excitable(), each) < bound


@pytest.mark.slow
def test_a_tolerance_out_of_reach_says_what_limits_it():
    with pytest.warns(dfc.DfcWarning, match=r"error of (RMS v|APD90) is .* against 1e-16"):
        dfc.compile(excitable(), dt=0.1, method="euler", tolerance=1e-16)


def test_a_state_that_fixed_point_cannot_hold_gets_floats_and_a_warning():
    model = dfc.Model("growth", voltage=None)
    x, y = model.state("x", 1e-30), model.state("y", 0.0)
    model.ode(x, x / 10)
    model.ode(y, sp.log(x) / 100 - y / 50)
    for _ in ("searched", "remembered"):
        with pytest.warns(dfc.DfcWarning, match=r"No fixed-point design.*uses dfeFloat"):
            tuned = dfc.compile(model, dt=1, method="euler")
    run = {"duration": 1000, "sample": 10, "record": ["y"]}
    expected = dfc.simulate(model, dt=1, method="euler", **run)["y"]
    assert np.abs(tuned.run(**run)["y"] - expected).max() < 0.005 * np.ptp(expected)


def test_values_keep_the_users_names(design):
    assert {"v", "h", "v.next", "inward.scaled"} <= {
        node.name for node in cell_of(design._sweep).nodes
    }


def test_stronger_and_negative_pulses_and_other_starts_fit(design):
    pulses = [dfc.Stimulus(1.2, start=10, duration=1), dfc.Stimulus(-0.2, start=500, duration=1)]
    for initial in ({"v": 0.9, "h": 0.2}, {"v": -0.1, "h": 0}, {"v": 0.5, "h": 1}):
        run = {"duration": 700, "sample": 1, "stimuli": pulses, "initial": initial}
        expected = dfc.simulate(excitable(), dt=0.1, method="euler", **run)
        assert np.abs(design.run(**run).voltage - expected.voltage).max() < 0.01


def test_saturation_names_the_variable_and_never_wraps(design):
    run = {"duration": 5, "sample": 0.1, "stimuli": [dfc.Stimulus(-0.9, duration=5)]}
    run["initial"] = {"h": 0}
    with pytest.raises(SaturationError, match=r"\bv\b"):
        design.run(**run)
    result = design.run(**run, on_overflow="flag")
    assert "v" in result.saturated
    assert np.all(np.diff(result.voltage) <= 0)


def test_a_run_time_parameter_holds_across_its_range():
    tuned = dfc.compile(excitable(), dt=0.1, method="euler", runtime={"tau_in": (0.2, 0.4)})
    for value in (0.2, 0.337, 0.4):
        assert apd_error(excitable(), tuned, parameters={"tau_in": value}) < 0.002


def test_a_plain_system_with_an_input_and_an_output_follows_its_solution():
    model = dfc.Model("decay", voltage=None)
    x, drive = model.state("x", 2.0), model.input("drive", range=(0, 3))
    model.ode(x, (drive - x) / 40)
    model.output("root", sp.sqrt(1 + x))
    tuned = dfc.compile(model, dt=0.1, method="rush-larsen")
    result = tuned.run(duration=300, sample=1, inputs={"drive": 0.7}, record=["x", "root"])
    expected = 0.7 + 1.3 * np.exp(-result.t / 40)
    assert np.abs(result["x"] - expected).max() < 0.002 * 3
    assert np.abs(result["root"] - np.sqrt(1 + expected)).max() < 0.002


def test_a_stiff_chain_keeps_its_sum_to_the_last_bit():
    model = dfc.Model("channel", voltage=None)
    shut, open_, blocked = map(model.state, ("shut", "open", "blocked"), (1.0, 0.0, 0.0))
    opening = 200 * sp.exp(model.input("v", range=(-2, 2))) * shut - 300 * open_
    blocking = open_ / 30 - blocked / 90
    model.ode(shut, -opening)
    model.ode(open_, opening - blocking)
    model.ode(blocked, blocking)
    run = {"duration": 5000, "sample": 10, "inputs": {"v": 0.37}, "record": list(model.initial)}
    result = dfc.compile(model, dt=0.1, method="rush-larsen").run(**run)
    assert np.all(result["shut"] + result["open"] + result["blocked"] == 1)
    assert result["open"][-1] == pytest.approx(1 / (4 + 1.5 * np.exp(-0.37)), abs=0.002)


@pytest.mark.slow
def test_a_wave_that_a_nudge_moves_by_part_of_a_step_is_still_judged():
    sheet = dfc.Tissue(dfc.models.minimal(), (4, 4), dx=0.25, diffusion=0.1171)
    tuned = dfc.compile(sheet, dt=0.02, method="euler", target="vu9p")
    assert max(node.format.width for _, node in cell_of(tuned._sweep).find("arg")) <= 36


def test_an_input_needs_a_range():
    model = dfc.Model("decay", voltage=None)
    model.ode(model.state("x", 1.0), model.input("drive"))
    with pytest.raises(dfc.DfcError, match="range of drive"):
        dfc.compile(model, dt=0.1, method="euler")


def test_a_named_variable_gets_its_own_bound():
    tuned = dfc.compile(excitable(), dt=0.1, method="euler", tolerance={"v": 0.02, "h": 1e-4})
    run = {"duration": 500, "sample": 0.5, "stimuli": PULSES, "record": ["h"]}
    expected = dfc.simulate(excitable(), dt=0.1, method="euler", **run)["h"]
    assert np.sqrt(np.mean((tuned.run(**run)["h"] - expected) ** 2)) < 1e-4


@pytest.mark.slow
def test_the_cell_is_the_same_under_any_hash_seed(tmp_path):
    script = (
        "import dfc; from dfc.util.serial import to_data as text;"
        "print(text(dfc.compile(dfc.models.beeler_reuter(), dt=0.1, method='rush-larsen')._sweep))"
    )
    first, second = (
        subprocess.check_output(
            [sys.executable, "-c", script],
            env=os.environ | {"PYTHONHASHSEED": seed, "DFC_CACHE": str(tmp_path / seed)},
        )
        for seed in "12"
    )
    assert first == second


@pytest.mark.slow
def test_tp06_does_not_drift_in_600_beats():
    pulses = [dfc.Stimulus(52, start=10, duration=1, period=1000)]
    cell = dfc.Tissue(dfc.models.tp06("epi"), shape=(1,), stimuli=pulses)
    stepping = {"dt": 0.02, "method": "rush-larsen"}
    run = {"duration": 600_000, "sample": 0.1, "record_from": 599_000}
    expected = dfc.simulate(cell, **stepping, **run)
    actual = dfc.compile(cell, **stepping).run(**run)
    assert apds(actual, 0) == pytest.approx(apds(expected, 0), rel=0.005)
    for name in ("Na_i", "K_i"):
        assert actual.final[name] == pytest.approx(expected.final[name], rel=0.001)


@pytest.mark.slow
def test_a_switch_far_narrower_than_its_arguments_range(shared):
    """Calcium release here turns on within a sliver of the range of the flux that triggers it."""
    model = dfc.load(shared / "models/files/courtemanche_ramirez_nattel_1998.cellml")
    design = dfc.compile(model, dt=0.02, method="rush-larsen", interval=1)
    assert design.report["precision"] == "auto"
    assert apd_error(model, design, stimuli=[dfc.Stimulus(25, start=(13, 611), duration=2)]) < 0.002


def test_a_gate_that_shuts_completely_may_divide():
    """As in O'Hara and Rudy's calcium channel, k / gate has no bound, but the whole is small."""
    model = excitable().copy()
    v, gate = sp.Symbol("v", real=True), model.state("gate", 1.0)
    model.ode(gate, (1 / (1 + sp.exp((v - 0.2) / 0.02)) - gate) / 2)
    share = model.state("share", 0.0)
    model.ode(share, (1 / (3 / gate + (1 + v) ** 2) - share) / 20)
    tuned = dfc.compile(model, dt=0.1, method="rush-larsen")
    run = {"duration": 700, "stimuli": PULSES, "record": ["share"]}
    expected = dfc.simulate(model, dt=0.1, **run)["share"]
    assert tuned.report["precision"] == "auto"
    assert np.abs(tuned.run(**run)["share"] - expected).max() < 0.01 * np.ptp(expected)
