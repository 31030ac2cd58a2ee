import pickle

import numpy as np
import pytest

import dfc
from dfc.cardiac.model.integrators.methods import make_step
from dfc.util.serial import to_data
from tests.designs import SMALL

RUN = {"duration": 2, "dt": 0.125, "method": "euler"}


def decay():
    model = dfc.Model("decay")
    x = model.state("x", 1.0)
    model.ode(x, -model.parameter("rate", 1) * x)
    return model


def last(result):
    return {"x": result.final["x"]}


@pytest.mark.parametrize("workers", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_members_follow_eulers_formula(workers):
    rates = np.array([0.5, 1, 1e300, 2])
    with pytest.warns(dfc.DfcWarning, match="1 of 4 members failed.*Member 2"):
        found = dfc.explore.population(
            decay(), {"rate": rates}, lambda run: {"x": run.voltage[-1]}, workers=workers, **RUN
        )
    assert list(found.failures) == [2] and np.isnan(found["x"][2])
    np.testing.assert_allclose(found["x"][[0, 1, 3]], (1 - rates[[0, 1, 3]] / 8) ** 16, rtol=1e-13)


@pytest.mark.slow
def test_a_member_can_be_many_cells_of_a_design():
    design = dfc.compile(dfc.Tissue(decay(), 3), runtime={"rate": (0, 2)}, **SMALL)
    rates = np.array([[0.5, 1, 1.5], [2, 0, 0.25]])
    options = {"duration": 2, "engine": "golden"}
    found = dfc.explore.population(design, {"rate": rates}, last, workers=1, **options)
    expected = [design.run(parameters={"rate": row}, **options).final["x"] for row in rates]
    assert np.array_equal(found["x"], expected)


def test_the_step_suits_the_members_at_both_ends():
    model = dfc.Model("circle", voltage=None)
    x, y, w = model.state("x", 1.0), model.state("y", 0.0), model.parameter("w", 1)
    model.ode(x, w * y)
    model.ode(y, -w * x)
    found = dfc.explore.population(model, {"w": [-20, 1]}, last, duration=2, workers=1)
    np.testing.assert_allclose(found["x"], np.cos([40, 2]), atol=0.01)


def test_members_that_resume_a_run_keep_its_other_parameters():
    model = decay().scaled("rate", by="factor").scaled("rate", by="other")
    first = dfc.simulate(model, parameters={"other": 2}, **RUN)
    found = dfc.explore.population(model, {"factor": [0, 2]}, last, resume=first, workers=1, **RUN)
    np.testing.assert_allclose(found["x"], [0.75**16, 0.375**16], rtol=1e-13)


def test_kept_members_are_not_run_again(tmp_path):
    seen = []

    def measure(result):
        seen.append(result)
        return last(result)

    def run(rates, **changes):
        options = {"keep": tmp_path / "é 1", "workers": 1} | RUN | changes
        return dfc.explore.population(decay(), {"rate": rates}, measure, **options)["x"].tolist()

    first = run([1, 2])
    assert run([2, 3, 1])[::2] == first[::-1] and len(seen) == 3
    assert run([1], duration=1) != first[:1]
    for file in (tmp_path / "é 1").iterdir():
        file.write_bytes(file.read_bytes()[:40])
    assert run([1, 2]) == first and len(seen) == 6


@pytest.mark.parametrize(
    ("parameters", "measure", "message"),
    [
        ({"rate": 1}, last, "one value for each member"),
        ({"rate": [1], "x": [1, 2]}, last, "Their lengths are"),
        ({"rate": []}, last, "from 1 to 100,000 members"),
        ({"rote": [1]}, last, "no parameter 'rote'"),
        ({"rate": [1]}, lambda result: 3, "must give a dict"),
        ({"rate": [1]}, lambda result: {}["apd"], r"test_population.py:\d+: KeyError\('apd'\)"),
        ({"rate": [0, 1]}, lambda result: {str(result.final["x"]): 1}, "Make them the same"),
    ],
)
def test_mistakes(parameters, measure, message):
    with pytest.raises(dfc.DfcError, match=message):
        dfc.explore.population(decay(), parameters, measure, workers=1, **RUN)


def sent_step(model):

    models = model, pickle.loads(pickle.dumps(model))
    assert [vars(each)["variables"] for each in models] == [model.variables] * 2
    assert models[1].rates == model.rates
    return [to_data(make_step(x, dt=0.01, method="euler").graph) for x in models]


def test_a_model_arrives_in_a_worker_unsimplified():
    here, there = sent_step(dfc.models.beeler_reuter().scaled("i_K1", by=0.3))
    assert here == there


@pytest.mark.slow
def test_so_does_a_model_from_a_file(shared):
    here, there = sent_step(dfc.load(next(shared.glob("models/files/beeler*.cellml"))))
    assert here == there
