"""A bidomain tissue with each option of a run: it works, or it is refused."""

import json
from base64 import b64decode
from xml.etree import ElementTree

import numpy as np
import pytest

import dfc
from dfc.cardiac.analysis.samples import SampledVariable
from dfc.cardiac.bidomain import engine
from dfc.cardiac.simulation import stepping_for
from dfc.cardiac.tissue import multigrid, volume_conductor
from dfc.util.errors import ConvergenceError, DivergenceError
from tests.cardiac.sim.small import bucket, explosion

MINIMAL = dfc.models.minimal("epi")
INSIDE = np.pad(np.ones((14, 14), bool), 3)
SPACES = {"dx": 0.25, "diffusion": (0.17, 0.03), "extracellular": (0.6, 0.24)}
SHOCK = dfc.Shock(
    20, duration=1, start=0.5, anode=np.s_[0], cathode=np.arange(400).reshape(20, 20) > 379
)
RUN = {"dt": 0.05, "method": "rush-larsen-2", "sample": 0.5, "record": "phi_e"}


@pytest.fixture
def bathed(monkeypatch):
    """A sheet that is solved by multigrid, as a large one is."""
    monkeypatch.setitem(volume_conductor.DIRECT_CELLS, 2, 0)
    monkeypatch.setattr(multigrid, "COARSEST", 20)
    return dfc.Tissue(MINIMAL, (20, 20), mask=INSIDE, bath=1, stimuli=SHOCK, **SPACES)


def cable(model=MINIMAL, **options):
    return dfc.Tissue(model, 40, **{"dx": 0.25, "diffusion": 0.15, "extracellular": 0.6} | options)


def test_a_saved_run_resumes_within_a_shock_with_the_same_bits(bathed, tmp_path, monkeypatch):
    whole = dfc.simulate(bathed, duration=3, **RUN)
    assert whole.voltage.max() > 1 and set(whole.final) == set(MINIMAL.initial)
    monkeypatch.setattr(engine, "MOST_STEPS", 7)
    unpaced = bathed.changed(stimuli=[])
    dfc.simulate(unpaced, duration=1, stimuli=SHOCK, **RUN).save(tmp_path / "run.npz")
    first = dfc.load_result(tmp_path / "run.npz")
    assert first.conditions.stimuli == (SHOCK,)
    rest = dfc.simulate(unpaced, duration=2, resume=first, sample=0.5, record="phi_e")
    for name in ("u", "phi_e"):
        assert np.array_equal(np.concatenate([first[name], rest[name][1:]]), whole[name])
    about = json.loads(json.dumps(rest.provenance))
    assert about["tissue"]["extracellular"] == [0.6, 0.24] and about["tissue"]["bath"] == 1
    assert about["options"]["stimuli"][0]["anode"] == "[0]"


def test_what_is_recorded_does_not_change_a_run(bathed):
    whole = dfc.simulate(bathed, duration=2, **RUN | {"record": ["phi_e", "v"]})
    probed = dfc.simulate(bathed, duration=2, probes=[(1, 1), (9, 5)], record_from=1, **RUN)
    assert np.array_equal(probed["phi_e"], whole["phi_e"][2:, [1, 9], [1, 5]])
    plain = dfc.simulate(bathed, duration=2, **RUN | {"sample": None, "record": None})
    assert np.array_equal(plain.final["v"], whole["v"][-1]) and "phi_e" not in plain


def test_an_interrupted_run_is_replayed_and_resumes_with_the_same_bits(bathed, monkeypatch):
    whole = dfc.simulate(bathed, duration=2, **RUN)
    monkeypatch.setattr(engine, "MOST_STEPS", 8)
    calls, follow = iter(range(1000)), engine._BidomainSession._follow

    def interrupted(*arguments):
        if next(calls) == 20:
            raise KeyboardInterrupt
        follow(*arguments)

    monkeypatch.setattr(engine._BidomainSession, "_follow", interrupted)
    with pytest.raises(KeyboardInterrupt) as stop:
        dfc.simulate(bathed, duration=2, **RUN)
    assert stop.value.result.snapshot.time == 0.8
    rest = dfc.simulate(bathed, duration=1.2, resume=stop.value.result, **RUN)
    assert np.array_equal(rest["phi_e"][-1], whole["phi_e"][-1])


def test_a_solve_that_does_not_converge_stops_the_run_with_its_result(bathed, monkeypatch):
    monkeypatch.setattr(volume_conductor, "MOST_ITERATIONS", 2)
    monkeypatch.setattr(engine, "MOST_STEPS", 10)
    pulse = dfc.Stimulus(1, start=1.2, duration=1, region=np.s_[:8, :8])
    with pytest.raises(ConvergenceError, match=r"stopped at t = 1 ms.*did not converge") as error:
        dfc.simulate(bathed, duration=2, stimuli=pulse, **RUN)
    assert error.value.result.t[-1] == 0.5


def test_a_divergence_is_reported_as_one():
    tissue = cable(explosion(), dx=10)
    with pytest.raises(DivergenceError, match="v is not finite") as error:
        dfc.simulate(
            tissue, duration=1100, dt=1, method="euler", initial={"v": np.arange(40) * 1e100}
        )
    assert np.isfinite(error.value.result.final["v"]).all()


def test_runs_pass_between_the_bidomain_and_its_monodomain():
    both = cable(stimuli=dfc.Stimulus(1, duration=1, region=np.s_[:5]))
    mono = both.monodomain()
    whole = dfc.simulate(mono, duration=12, dt=0.05)
    run = dfc.simulate(mono, duration=4, dt=0.05)
    for tissue in (both, mono):
        run = dfc.simulate(tissue, duration=4, resume=run)
    assert run.final["u"] == pytest.approx(whole.final["u"], abs=1e-10)


def test_beats_are_measured_between_the_samples():
    both = cable(stimuli=dfc.Stimulus(1, duration=1, region=np.s_[:5]))
    found, expected = (
        dfc.analysis.activation_times(dfc.simulate(x, duration=20, dt=0.05, sample=10))
        for x in (both, both.monodomain())
    )
    assert np.isfinite(found).all() and found == pytest.approx(expected, abs=1e-3)


def test_inputs_parameters_and_outputs_reach_the_cells():
    model = dfc.Model("driven")
    v = model.state("v", 0.0)
    model.ode(v, model.input("drive") * model.parameter("gain", 1.0))
    model.output("twice", 2 * v)
    run = {"inputs": {"drive": np.arange(10.0)}, "parameters": {"gain": np.linspace(0, 1, 40)}}
    found, expected = (
        dfc.simulate(x, duration=1, dt=0.1, sample=0.2, **run)
        for x in (cable(model), cable(model, diffusion=0.12, extracellular=None))
    )
    assert found["twice"] == pytest.approx(expected["twice"]) and found["twice"].max() > 8


def test_the_stability_limit_is_that_of_the_two_spaces_in_series():
    tissue = cable(bucket())
    assert tissue.stable_dt == pytest.approx(0.25**2 / (2 * 0.12))
    with pytest.raises(dfc.DfcError, match=r"unstable.*Use dt = 0.26 or less"):
        dfc.simulate(tissue, duration=1, dt=0.27)


@pytest.mark.parametrize("fibres", [None, (1, 1)])
def test_the_stability_limit_holds_beside_a_strong_bath(fibres):
    tissue = dfc.Tissue(bucket(), (20, 20), mask=INSIDE, bath=1000, fibres=fibres, **SPACES)
    noise, dt = np.random.default_rng(0).normal(size=(20, 20)), round(tissue._longest_dt - 5e-4, 3)
    assert dt > 0.9 * tissue.monodomain().stable_dt
    end = dfc.simulate(tissue, duration=300 * dt, dt=dt, sample=None, initial={"v": noise}).final
    assert end["v"][INSIDE].std() < 0.2


def test_the_chosen_step_is_the_monodomains_and_a_check_judges_a_shock():
    tissue = cable(stimuli=dfc.Stimulus(1, duration=1, region=np.s_[:5]))
    result = dfc.simulate(tissue, duration=20, record=["phi_e"])
    assert (result.dt, result.method) == stepping_for(tissue.monodomain(), duration=20)
    shock = dfc.Shock(10, duration=2, anode=-1, cathode=0)
    assert (
        dfc.check(tissue, duration=20, stimuli=shock, record="phi_e")
        .step["conduction velocity"]
        .passed
    )
    coarse = dfc.check(tissue, duration=20, dt=0.2, stimuli=shock)
    assert not coarse.step["conduction velocity"].passed


def test_protocols_find_their_pulse_on_the_equivalent_monodomain():
    tissue = cable(diffusion=1.2, extracellular=0.12)
    expected = dfc.protocols.pulse(cable(diffusion=1.2 / 11, extracellular=None), dt=0.05)
    assert dfc.protocols.pulse(tissue, dt=0.05) == expected


def test_compile_names_the_equivalent_monodomain_tissue():
    with pytest.raises(dfc.DfcError, match=r"tissue.monodomain\(\).* has diffusion=0.12, and no"):
        dfc.compile(cable())
    sheet = dfc.Tissue(MINIMAL, (4, 4), dx=1, diffusion=(3, 1), extracellular=(6, 1), fibres=(1, 1))
    with pytest.raises(dfc.DfcError, match=r"diffusion=\(2, 0.5\)"):
        dfc.explore.designs(sheet, pipes=[1, 2])


def test_a_design_refuses_a_shock():
    design = dfc.compile(cable(bucket()).monodomain(), dt=0.1, precision=dfc.dfeFloat(8, 24))
    shock = dfc.Shock(1, duration=1, anode=0)
    with pytest.raises(dfc.DfcError, match="A Shock needs an extracellular space"):
        design.run(duration=1, stimuli=shock)
    with pytest.raises(dfc.DfcError, match="A Shock needs an extracellular space"):
        design.open(stimuli=shock).advance(1)


GAP = np.arange(40) != 20


def named(name):
    model = dfc.Model("named")
    model.ode(model.state(name, 0.0), 0)
    return model


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"extracellular": None, "bath": 1, "mask": GAP}, "Give extracellular= too"),
        ({"diffusion": None}, "Give diffusion= too"),
        ({"mask": np.arange(40) % 2}, "needs cells that are coupled"),
        ({"extracellular": 0}, "extracellular is zero"),
        ({"extracellular": -1}, "extracellular must"),
        ({"extracellular": (1, 2)}, "extracellular has 2 values"),
        ({"bath": 1}, "every cell is tissue"),
        ({"bath": -1, "mask": GAP}, "bath must be from 0 up"),
        ({"bath": np.ones(3), "mask": GAP}, r"bath has shape \(3,\)"),
        ({"model": named("phi_e")}, "Rename the variable"),
        ({"extracellular": None, "stimuli": SHOCK}, "needs an extracellular space"),
    ],
)
def test_a_wrong_tissue_is_refused(options, message):
    with pytest.raises(dfc.DfcError, match=message):
        cable(**options)


@pytest.mark.parametrize(
    ("options", "electrodes", "message"),
    [
        ({}, {}, "Give anode= and cathode="),
        ({}, {"anode": 1, "region": 2}, "not region="),
        ({}, {"anode": np.s_[:5], "cathode": np.s_[4:]}, "share cells"),
        ({}, {"anode": np.s_[:]}, "cathode has no cell that conducts"),
        ({}, {"anode": 0, "cathode": 40}, "cathode cannot be placed"),
        ({"mask": GAP}, {"anode": 20}, "Only a bath= conducts outside the mask"),
        ({"mask": GAP}, {"anode": 0, "cathode": -1}, "parts that nothing joins"),
        ({"extracellular": None}, {"anode": 0}, "needs an extracellular space"),
    ],
)
def test_a_wrong_shock_is_refused_before_it_is_due(options, electrodes, message):
    with pytest.raises(dfc.DfcError, match=message):
        shock = dfc.Shock(1, duration=1, start=500, **electrodes)
        dfc.simulate(cable(bucket(), **options), duration=1, dt=0.01, stimuli=shock)


def test_options_that_it_cannot_honour_are_refused():
    with pytest.raises(dfc.DfcError, match="cannot set the diffusion of a bidomain"):
        dfc.simulate(cable(), duration=1, parameters={"diffusion": 0.1})
    with pytest.raises(dfc.DfcError, match="not a Shock"):
        dfc.analysis.restitution_s1_s2(cable(), [500], pulse=dfc.Shock(1, duration=1, anode=0))


def test_a_gpu_is_refused():
    with pytest.raises(dfc.DfcError, match=r"GPU cannot solve.*tissue.monodomain\(\)"):
        dfc.simulate(cable(), duration=1, device="opencl")


def test_plots_and_exports_of_the_potential_show_the_bath(bathed, tmp_path):
    result = dfc.simulate(bathed, duration=1, **RUN)
    assert np.array_equal(SampledVariable.of(result, "phi_e").frame(2), result["phi_e"][2])
    assert np.array_equal(np.isfinite(SampledVariable.of(result, None).frame(2)), INSIDE)
    dfc.analysis.export(result, tmp_path / "phi.csv", name="phi_e")
    rows = np.loadtxt(tmp_path / "phi.csv", delimiter=",", skiprows=1)
    assert rows[-1, 1:] == pytest.approx(result["phi_e"][-1].ravel())
    dfc.analysis.export(result, tmp_path / "run.vti")
    arrays = ElementTree.parse(tmp_path / "run.vti").iter("DataArray")
    found = {x.get("Name"): np.frombuffer(b64decode(x.text)[8:], "<f4") for x in arrays}
    assert found["phi_e"] == pytest.approx(result["phi_e"][-1].T.ravel())
    assert np.isfinite(found["u"]).sum() == INSIDE.sum()


def test_sheets_tags_and_places_in_mm_serve_both_spaces():
    """With fibres along y and sheets along z, the directions only permute the axes."""
    inside = np.pad(np.ones((4, 5, 3), bool), 1)
    shock = dfc.Shock(9, duration=1, anode="tip", cathode=dfc.Near((12.5, 3, 2)))
    tip = np.arange(inside.size).reshape(inside.shape) == 41
    common = {"dx": 0.5, "mask": inside, "bath": 0.5, "origin": (10, 0, 0), "tags": {"tip": tip}}
    turned = {"fibres": (0, 1, 0), "sheets": (0, 0, 1), "stimuli": shock}
    turned |= {"diffusion": (0.3, 0.2, 0.1), "extracellular": (0.6, 0.5, 0.4)}
    plain = {"stimuli": dfc.Shock(9, duration=1, anode=(1, 1, 1), cathode=(-1, -1, -1))}
    plain |= {"diffusion": (0.1, 0.3, 0.2), "extracellular": (0.4, 0.6, 0.5)}
    found, expected = (
        dfc.simulate(dfc.Tissue(bucket(), inside.shape, **common, **x), duration=1, dt=0.05).voltage
        for x in (turned, plain)
    )
    assert found == pytest.approx(expected, abs=1e-9) and found.min() < -0.1


def test_a_mesh_with_equal_ratios_gives_its_monodomain_and_takes_a_bath():
    mesh = dfc.Mesh(np.r_[[[0, 0, 0]], 4 * np.eye(3)], [[0, 1, 2, 3]])
    pulse = dfc.Stimulus(1, duration=1, region=dfc.Near((0, 0, 0), radius=1.5))
    options = {"dx": 0.5, "margin": 1, "diffusion": 0.1, "extracellular": 0.3, "stimuli": pulse}
    tissue = dfc.Tissue.from_mesh(bucket(), mesh, **options)
    alone, plain, wet = (
        dfc.simulate(x, duration=2, dt=0.1).final["v"]
        for x in (tissue, tissue.monodomain(), tissue.changed(bath=5))
    )
    assert alone == pytest.approx(plain, abs=1e-10)
    # A bath shunts the extracellular space, so the same charge spreads faster.
    assert wet.sum() == pytest.approx(alone.sum()) and wet.std() < 0.99 * alone.std()
