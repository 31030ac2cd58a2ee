"""`dfc.check`, against exact solutions and against runs that are compared by hand."""

import json
import math

import numpy as np
import pytest

import dfc
from dfc import Stimulus, analysis
from tests.paths import ROOT

FORMAT_1 = ROOT / "tests" / "format1"
BEAT = {"duration": 500, "stimuli": [Stimulus(40, start=10, duration=2)]}
KARMA_BEAT = {"duration": 600, "stimuli": [Stimulus(2, start=10, duration=1)]}


def decay():
    model = dfc.Model("decay", voltage=None)
    x = model.state("x", 1.0)
    model.ode(x, model.input("drive", range=(0, 1)) - model.parameter("rate", 1.0) * x)
    return model


def test_the_error_of_a_step_is_that_against_the_exact_solution():
    run = {"duration": 5, "dt": 0.05, "method": "euler", "inputs": {"drive": 0}}
    run["parameters"] = {"rate": 2}
    result = dfc.simulate(decay(), sample=0.1, **run)
    exact = math.sqrt(np.mean((result["x"] - np.exp(-2 * result.t)) ** 2))
    found = dfc.check(decay(), **run)
    assert found.step["path of x"].error == pytest.approx(exact, rel=0.05)
    assert not found and not found.passed and not found.precision
    assert "step is too long" in found.verdict
    remedy = float(found.remedy.split("dt=")[1].split(",")[0])
    assert dfc.check(decay(), **run | {"dt": remedy}).passed


def test_a_series_of_inputs_is_held_over_both_half_steps():
    for steps in (100, 101):
        drive = np.arange(steps) // 10 % 2
        found = dfc.check(decay(), duration=10, dt=0.1, method="rk4", inputs={"drive": drive})
        assert found.step["path of x"].error < 1e-5


def test_the_error_of_an_apd_is_that_against_a_converged_run():
    model, run = dfc.models.beeler_reuter(), BEAT | {"method": "rush-larsen"}
    coarse, fine = (analysis.apd(dfc.simulate(model, dt=dt, **run)) for dt in (0.1, 0.001))
    found = dfc.check(model, dt=0.1, **run)
    assert found.step["APD90"].error == pytest.approx(abs(coarse / fine - 1), rel=0.25)
    assert dfc.check(model, record=["Cai"], **BEAT).step["peak of Cai"].passed


def test_the_error_of_a_velocity_is_that_against_a_converged_run():
    pulse = Stimulus(10, duration=1, region=np.s_[:6])
    cable = dfc.Tissue(dfc.models.karma(), 64, dx=0.25, diffusion=0.1, stimuli=[pulse])
    run = {"duration": 60, "method": "rush-larsen"}
    coarse, fine = (
        analysis.conduction_velocity(dfc.simulate(cable, dt=dt, **run)) for dt in (0.1, 0.001)
    )
    found = dfc.check(cable, dt=0.1, **run).step["conduction velocity"]
    assert found.error == pytest.approx(abs(coarse / fine - 1), rel=0.2)


def test_options_may_be_iterators():
    run = {"duration": 500, "stimuli": iter(BEAT["stimuli"]), "record": iter(["Cai"])}
    assert {"APD90", "peak of Cai"} <= dfc.check(dfc.models.beeler_reuter(), **run).step.keys()


def test_a_run_that_diverges_fails_its_check():
    found = dfc.check(dfc.models.beeler_reuter(), dt=0.1, method="euler", **BEAT)
    assert not found.passed
    assert "diverged" in found.verdict and "dt=0.02" in found.remedy


def test_chaos_is_not_taken_for_an_error_of_the_step():
    lorenz = dfc.Model("lorenz", voltage=None)
    x, y, z = (lorenz.state(name, 1.0) for name in "xyz")
    lorenz.ode(x, 10 * (y - x))
    lorenz.ode(y, x * (28 - z) - y)
    lorenz.ode(z, x * y - 8 * z / 3)
    found = dfc.check(lorenz, duration=100, dt=0.002, method="rk4")
    assert found.passed
    assert "the slightest change alters this run" in str(found)


def test_the_error_of_a_format_is_that_against_float64():
    model = dfc.models.karma()
    design = dfc.compile(model, precision=dfc.dfeFloat(8, 12), dt=0.1, method="rush-larsen")
    exact = analysis.apd(dfc.simulate(model, dt=0.1, method="rush-larsen", **KARMA_BEAT))
    error = abs(analysis.apd(design.run(**KARMA_BEAT)) / exact - 1)
    found = dfc.check(design, **KARMA_BEAT)
    assert found.precision["APD90"].error == pytest.approx(error, rel=0.05)
    assert error > 0.002 and "precision is too low" in found.verdict
    assert 'precision="auto" and calibrate=' in found.remedy
    assert dfc.check(design, tolerance=0.5, **KARMA_BEAT).passed


def test_a_reopened_design_is_checked_alike(cell, tmp_path):
    found = dfc.check(cell, **KARMA_BEAT)
    assert found.passed and found.step["APD90"].error > 0 and found.precision["APD90"].error > 0
    assert not found.remedy
    again = dfc.check(dfc.load_design(cell.save(tmp_path / "design")), **KARMA_BEAT)
    assert json.loads(json.dumps(again.to_dict())) == found.to_dict()


def test_a_resumed_run_keeps_its_conditions(cell):
    pacing = [Stimulus(2, start=10, duration=1, period=600)]
    earlier = cell.run(duration=500, stimuli=pacing)
    assert dfc.check(cell, duration=600, resume=earlier).precision["APD90"].passed
    assert dfc.check(dfc.models.karma(), duration=600, resume=earlier).step["APD90"].passed


def test_an_overflow_fails_the_check(cell):
    found = dfc.check(cell, duration=300, stimuli=[Stimulus(4, duration=100)])
    assert "left the range that the design holds" in found.verdict
    assert "calibrate=" in found.remedy


def test_a_design_of_format_1_is_to_be_compiled_again():
    saved = (dfc.load_design(path.parent) for path in sorted(FORMAT_1.glob("*/design.json")))
    designs = {design.report["kind"]: design for design in saved}
    with pytest.raises(dfc.DfcError, match="compile it again"):
        dfc.check(designs["tissue"], duration=10)
    with pytest.raises(dfc.DfcError, match="A kernel has no step"):
        dfc.check(designs["kernel"], duration=10)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"dt": 0.001}, "dt is built in"),
        ({"stimulus": []}, "Did you mean 'stimuli'"),
        ({"parameters": {"tau_u": 1}}, "built into this design"),
        ({"initial": {"w": 1}}, "There is no state 'w'"),
        ({"duration": 0.01}, "not a multiple of dt"),
    ],
)
def test_mistakes(cell, options, words):
    with pytest.raises(dfc.DfcError, match=words):
        dfc.check(cell, **{"duration": 10} | options)
