"""A run outside what was validated checks itself."""

import re
import warnings
from dataclasses import replace

import numpy as np
import pytest

import dfc
from dfc import Stimulus
from dfc.cardiac.checking import self_check
from dfc.cardiac.checking.reduced_run import CABLE, reduced_run
from dfc.cardiac.sim.setup import Setup
from dfc.cardiac.tuning.accuracy.tolerance import Tolerance
from dfc.driver.designs.tissue import TissueDesign

HELD = {"duration": 5000, "stimuli": [Stimulus(0.0703125, duration=5000)]}


@pytest.fixture
def checked(monkeypatch):
    """The runs that have checked themselves."""
    runs, check = [], self_check.self_check_warning
    monkeypatch.setattr(
        self_check, "self_check_warning", lambda *args: runs.append(args[1]) or check(*args)
    )
    return runs


def remedy_in(message):
    return eval(re.search(r"calibrate=(\[.*\])", str(message))[1], {"dfc": dfc, "np": np})


def strict(design, tolerance):
    """The same design, as if it had promised more."""
    other = TissueDesign.from_json(design.to_json(), design.verilog)
    other.evidence = replace(design.evidence, tolerance=Tolerance(tolerance))
    return other


def test_a_miss_comes_with_its_size_and_a_remedy_that_works(cell, checked):
    model = dfc.models.karma()
    # Just above the least current that makes it fire, the period is very sensitive.
    run = {"duration": 5000, "stimuli": [Stimulus(0.068, duration=5000)]}
    with pytest.warns(dfc.DfcWarning, match=r"is off by [\d.]+ % \(the bound is 0.2 %\)") as caught:
        cell.run(**run)
    assert caught[0].filename == __file__
    assert remedy_in(caught[0].message) == [run] == dfc.check(cell, **run).calibrate

    mended = dfc.compile(model, calibrate=remedy_in(caught[0].message))
    assert all(x.passed for x in dfc.check(mended, **run).precision.values())
    mended.run(**run)
    mended.run(**run | {"duration": 4000, "sample": 1})
    assert len(checked) == 1


def test_runs_like_the_trials_pay_nothing(cell, checked):
    cell.run(duration=1000)
    cell.run(duration=1500, stimuli=cell.evidence.physiology.pulses(10, period=700))
    cell.run(**HELD, check=False)
    fixed = dfc.compile(dfc.models.karma(), precision=dfc.dfeFloat(8, 12), dt=0.1)
    fixed.run(**HELD)
    assert not checked
    assert "evidence" not in vars(fixed)


@pytest.mark.parametrize("kind", ["long", "fast", "held", "initial", "resumed"])
def test_other_runs_check_themselves(cell, checked, kind):
    physiology = cell.evidence.physiology
    run = {
        "long": {"duration": 20_000, "stimuli": physiology.pulses(10, period=1000)},
        "fast": {"stimuli": physiology.pulses(10, period=physiology.refractory)},
        "held": {"stimuli": Stimulus(0.01, duration=100)},
        "initial": {"initial": {"u": 2}},
        "resumed": {"resume": cell.run(duration=100, stimuli=physiology.pulses(10))},
    }[kind]
    with warnings.catch_warnings(action="error"):
        cell.run(**{"duration": 1000} | run)
    assert len(checked) == 1
    with pytest.warns(dfc.DfcWarning, match="calibrate="):
        strict(cell, 1e-7).run(**{"duration": 1000} | run)


def test_an_interrupted_check_keeps_the_run(cell, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(self_check, "self_check_warning", interrupt)
    with pytest.raises(KeyboardInterrupt) as stop:
        cell.run(**HELD)
    assert stop.value.result.snapshot.time == 5000


def test_the_copy_of_a_population_has_its_extreme_cells():
    tissue = dfc.Tissue(dfc.models.karma(), (20, 30))
    setup = Setup.of(tissue, 0.1, "rush-larsen", {"tau_u": None})
    values = np.random.default_rng(0).uniform(2, 3, (20, 30))
    run = {"parameters": {"tau_u": values}, "stimuli": [Stimulus(2, duration=1, region=(7, 9))]}
    _, small = reduced_run(setup, run)
    kept = small["parameters"]["tau_u"]
    assert {values.min(), values.max()} <= {kept[probe] for probe in small["probes"]}
    assert set(kept[small["stimuli"][0].region]) == {values[7, 9]}


def test_the_copy_of_a_sheet_is_a_cable_through_its_front():
    tissue = dfc.Tissue(dfc.models.karma(), (50, 200), dx=0.25, diffusion=0.1)
    voltage = np.zeros((50, 200))
    voltage[30, 100:150] = 3
    left, held = Stimulus(5, duration=1, region=np.s_[:, :3]), Stimulus(0.01, duration=99)
    run = {"initial": {"u": voltage, "n": 0.1}, "stimuli": [left, held]}
    setup, small = reduced_run(Setup.of(tissue, 0.1, "rush-larsen"), run)
    assert setup.grid.shape == (1, CABLE) and setup.grid.weights == ((1, 1.6),)
    assert set(small["initial"]["u"].flat) == {0, 3} and small["initial"]["n"] == 0.1
    assert np.flatnonzero(small["stimuli"][0].region).tolist() == [0, 1, 2]
    assert small["stimuli"][1] == held


@pytest.mark.slow
def test_a_sheet_with_a_mask_fibres_and_timers():
    mask = np.ones((24, 24), bool)
    mask[10:14, 10:14] = False
    geometry = {"dx": 0.25, "diffusion": (0.1, 0.05), "fibres": (1, 1), "mask": mask}
    pulse = Stimulus(10, duration=1, region=np.s_[:4])
    sheet = dfc.Tissue(dfc.models.karma(), (24, 24), activation=1, stimuli=pulse, **geometry)
    design = dfc.compile(sheet, runtime={"tau_u": (2, 3)}, target="generic")
    start = design.run(duration=5)
    run = {"duration": 500, "resume": start}
    run["parameters"] = {"tau_u": np.linspace(2, 3, 24 * 24).reshape(24, 24)}
    with warnings.catch_warnings(action="error"):
        design.run(**run)
    with pytest.warns(dfc.DfcWarning, match="a copy of 32 cells.*own parameters and resume"):
        strict(design, 1e-7).run(**run)
    found = dfc.check(design, **run)
    assert found.precision["APD90"].passed and found.step["conduction velocity"].error > 0


@pytest.mark.parametrize("kind", ["fast", "held"])
def test_a_long_run_is_checked_where_its_protocol_gets_hard(cell, monkeypatch, kind):
    monkeypatch.setattr(self_check, "LEAST_WORK", 3e6)
    physiology = cell.evidence.physiology
    late = {
        "fast": physiology.pulses(30_000, period=physiology.refractory),
        "held": Stimulus(0.068, start=30_000, duration=9000),
    }[kind]
    with pytest.warns(dfc.DfcWarning, match=r"ms from (2[6-9]|30)\d\d\d"):
        strict(cell, 1e-5).run(duration=40_000, sample=None, stimuli=late)
