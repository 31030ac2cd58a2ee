"""Cell types and parameters that vary by region, against each kind of cell alone."""

import numpy as np
import pytest
import sympy as sp

import dfc
from tests.cardiac.sim.small import bucket, leak
from tests.designs import SMALL, bits, plain_cell

slow = pytest.mark.slow


def variant(name, rest, tau, shape):
    """They differ in a starting value, a constant and an equation."""
    model = dfc.Model(name)
    v, w = model.state("v", rest), model.state("w", 0.25)
    model.ode(v, -model.variable("current", v / model.parameter("tau", tau)) - w / 8)
    model.ode(w, (shape(v) - w) * model.parameter("speed", 0.25))
    return model


TYPES = [variant("a", 1, 2, lambda v: v), variant("b", 0.5, 3, sp.Abs), variant("c", -1, 2, sp.Abs)]


def mixed(**options):
    types = {TYPES[1]: np.s_[1:], TYPES[2]: np.array([False, False, True, False])}
    return dfc.Tissue(TYPES[0], 4, cell_types=types, **options)


def test_each_cell_follows_its_own_model_and_parameters():
    speeds = [0.1, 0.2, 0.3, 0.4]
    options = {"duration": 3, "dt": 0.125, "method": "rush-larsen", "record": ["w", "current"]}
    actual = dfc.simulate(mixed(parameters={"speed": speeds}), **options)
    for cell, (number, speed) in enumerate(zip([0, 1, 2, 1], speeds, strict=True)):
        alone = dfc.simulate(TYPES[number].with_parameters({"speed": speed}), **options)
        for name in ("v", "w", "current"):
            np.testing.assert_allclose(actual[name][:, cell], alone[name], atol=1e-14)


def test_a_parameter_that_differs_between_the_types_can_be_given_for_all():
    taus, options = [5, 6, 7, 8], {"duration": 3, "dt": 0.125, "method": "euler"}
    actual = dfc.simulate(mixed(parameters={"tau": taus}), **options)
    for cell, number in enumerate([0, 1, 2, 1]):
        alone = dfc.simulate(TYPES[number].with_parameters({"tau": taus[cell]}), **options)
        np.testing.assert_allclose(actual.voltage[:, cell], alone.voltage, atol=1e-14)


def test_a_saved_design_keeps_its_regions(tmp_path):
    tissue = mixed(dx=1, diffusion=0.5, parameters={"speed": [0.1, 0.2, 0.3, 0.4]})
    design = dfc.load_design(dfc.compile(tissue, **SMALL, target="generic").save(tmp_path))
    for given in ({}, {"speed": 0.4}):
        expected = dfc.simulate(tissue, duration=2, dt=0.125, method="euler", parameters=given)
        actual = design.run(duration=2, parameters=given, engine="golden")
        np.testing.assert_allclose(actual.voltage, expected.voltage, atol=2e-3)
    assert design._engine("golden").formats["parameter:tissue.cell_type"].width == 2
    assert design.resized(3).run(duration=0, engine="golden").final["v"].tolist() == [1, 0.5, -1]


def test_a_parameter_that_is_the_same_throughout_the_mask_is_a_constant():
    options = {"mask": [True, True, False], "parameters": {"tau": [2, 2, np.nan], "rate": 3}}
    tissue = dfc.Tissue(leak(), 3, **options)
    assert not tissue.regional
    final = dfc.simulate(tissue, duration=1, dt=1, method="euler").final
    assert final["v"].tolist() == [0.5, 0.5, 1] and final["clock"].tolist() == [3, 3, 0]


def test_a_range_must_hold_the_regions_values():
    tissue = dfc.Tissue(leak(), 3, parameters={"tau": [2, 3, 9]})
    with pytest.raises(dfc.DfcError, match="leaves out some of its values in the tissue, 2 to 9"):
        dfc.compile(tissue, runtime={"tau": (1, 5)}, **SMALL)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cell_types": [TYPES[1]]}, "dict from models to their regions"),
        ({"cell_types": {bucket(): np.s_[:2]}}, "only one has the state 'w'"),
        ({"cell_types": {plain_cell(): np.s_[9:]}}, "plain touches no cell"),
        ({"cell_types": {plain_cell(): np.s_[:1, :1]}}, "must be slices"),
        (
            {"cell_types": {plain_cell(): [True, False]}},
            r"mask of shape \(4,\): it has shape \(2,\)",
        ),
        ({"cell_types": {plain_cell(): 0 for _ in range(16)}}, "at most 16"),
        ({"parameters": {"tau": [1, 2]}}, r"tau has shape \(2,\)"),
        ({"parameters": {"tau": [1, 2, np.inf, 1]}}, r"is inf in cell \[2\]"),
        ({"parameters": {"tua": 1}}, "tau"),
    ],
)
def test_bad_regions(options, message):
    with pytest.raises(dfc.DfcError, match=message):
        dfc.Tissue(TYPES[0], 4, **options)


def published(shared, kind):
    return dfc.load(shared / "models" / "files" / f"ten_tusscher_model_2006_{kind}.cellml")


@slow
@pytest.mark.parametrize("source", ["minimal", "tp06", "cellml"])
def test_real_models_keep_their_action_potentials_side_by_side(source, request):
    kinds = ("endo", "M", "epi")
    if source == "cellml":
        models = [published(request.getfixturevalue("shared"), kind) for kind in kinds]
    else:
        models = [getattr(dfc.models, source)(kind) for kind in kinds]
    pulse = dfc.Stimulus(0.66 if source == "minimal" else 52, start=1, duration=1)
    options = {"duration": 450, "dt": 0.02, "method": "rush-larsen", "stimuli": [pulse]}
    tissue = dfc.Tissue(models[0], 3, cell_types={models[1]: 1, models[2]: 2})
    together = dfc.simulate(tissue, **options).voltage
    for cell, model in enumerate(models):
        np.testing.assert_allclose(
            together[:, cell], dfc.simulate(model, **options).voltage, atol=1e-7
        )


@slow
def test_a_tuned_wall_of_three_types_keeps_the_tolerance():
    endo, middle, epi = (dfc.models.minimal(kind) for kind in ("endo", "m", "epi"))
    options = {
        "cell_types": {middle: np.s_[20:40], epi: np.s_[40:]},
        "dx": 0.25,
        "diffusion": 0.1171,
    }
    wall = dfc.Tissue(endo, 60, stimuli=dfc.Stimulus(1, duration=1, region=np.s_[:5]), **options)
    design = dfc.compile(wall, dt=0.05, method="euler", target="generic")
    runs = design.run(duration=500), dfc.simulate(wall, duration=500, dt=0.05, method="euler")
    for measure in (dfc.analysis.apd, dfc.analysis.activation_times):
        actual, expected = (measure(run.t, run.voltage) for run in runs)
        np.testing.assert_allclose(actual, expected, rtol=0.002, atol=0.005)
    assert design.evidence.precision == "auto"
    assert bits(design.run(duration=2, engine="verilator")) == bits(design.run(duration=2))
