"""A parameter that is set for a run, by cell or by cell type gives what with_parameters gives."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

import dfc
from dfc import Stimulus
from dfc.cardiac.sim.running.per_cell_conditions import own_initial
from dfc.cardiac.sim.setup import Setup
from dfc.util.serial import from_data, to_data
from tests.cardiac.model.making import load_mmt

pytestmark = pytest.mark.filterwarnings("error")

CELL = """[[model]]
cell.V = cell.E + 2
cell.K = 140
[engine]
time = 0 [ms] in [ms] bind time
pace = 0 bind pace
[cell]
t = engine.time
E = -80
C = 1
hold = 0
size = -20
first = 0
period = 5
width = 1
sine = 0
on = 1
i_stim = CURRENT
dot(V) = ((E - V) / 5 - i_stim) / C
    in [mV]
dot(K) = -0.001 * i_stim
[[protocol]]
1 1 1 5 0
0.5 3 0.25 5 0
"""
PULSE = "t >= first and (t - first) % period < width"
BY_PROTOCOL = "hold * C + size * engine.pace"
BY_TIME = f"hold * C + if({PULSE}, size, 0)"
RUN = {"duration": 12, "dt": 0.1, "method": "euler", "record": ["K", "i_stim"]}
OTHER = Stimulus(3, start=2, duration=1)


def cell(folder, current=BY_TIME):
    return load_mmt(folder, CELL.replace("CURRENT", current))


def assert_alike(result, models, **options):
    """Each cell of the result against a run of its own model."""
    for index, model in enumerate(models):
        alone = dfc.simulate(model, **RUN, **options)
        for name in ("V", "K", "i_stim"):
            actual = result[name].reshape(len(result.t), -1)[:, index]
            np.testing.assert_allclose(actual, alone[name], rtol=1e-11, atol=1e-11)


def test_against_the_sum_by_hand(tmp_path):
    values = {"C": 4, "E": -60, "hold": 1, "size": -30, "first": 0.05}
    run = {"duration": 0.1, "dt": 0.1, "method": "euler"}
    final = dfc.simulate(cell(tmp_path), **run, parameters=values).final
    assert final["V"] == pytest.approx(-58 + 0.1 * (-2 / 5 - 4 + 30 / 2) / 4)
    assert final["K"] == pytest.approx(140 - 0.0001 * (4 - 30 / 2))


@pytest.mark.parametrize("stimuli", [None, OTHER], ids=["own pacing", "other stimuli"])
@pytest.mark.parametrize(
    ("current", "start", "values"),
    [
        (BY_PROTOCOL, {}, {"C": 2, "E": -70, "hold": 0.5, "size": -7}),
        (BY_TIME, {}, {"C": 2, "hold": 0.5, "first": 0.35, "period": 3, "width": 0.04}),
        (BY_TIME, {"size": 0}, {"size": -9}),
        (f"if(on == 1, if({PULSE}, size, 0), 0)", {"on": 0}, {"on": 1}),
        ("hold * C", {}, {"hold": 2, "C": 3}),
        ("size * engine.pace * if(t < first, 1, 0)", {"first": 4}, {"first": 6.5}),
        (f"sine * sin(t) + if({PULSE}, size, 0)", {}, {"sine": 2}),
    ],
    ids=["protocol", "timing", "amplitude 0", "switched off", "constant", "cut short", "sine"],
)
def test_a_value_for_the_run(tmp_path, current, start, values, stimuli):
    model = cell(tmp_path, current).with_parameters(start)
    result = dfc.simulate(model, **RUN, parameters=values, stimuli=stimuli)
    assert_alike(result, [model.with_parameters(values)], stimuli=stimuli)


@pytest.mark.slow
def test_pulses_that_run_together(tmp_path):
    model = cell(tmp_path)
    result = dfc.simulate(model, **RUN, parameters={"width": 5})
    assert_alike(result, [model.with_parameters({"width": 5})])


@pytest.mark.parametrize("where", ["tissue", "run"])
def test_values_by_cell(tmp_path, where):
    model = cell(tmp_path)
    values = {"C": np.linspace(1, 3, 40), "E": np.linspace(-90, -70, 40)}
    values |= {"size": np.linspace(0, -39, 40), "period": np.tile([3, 4], 20)}
    if where == "run":
        result = dfc.simulate(dfc.Tissue(model, 40), **RUN, parameters=values)
    else:
        result = dfc.simulate(dfc.Tissue(model, 40, parameters=values), **RUN)
    models = [model.with_parameters({x: v[i] for x, v in values.items()}) for i in range(3)]
    assert_alike(result, models)


def test_cell_types(tmp_path):
    model = cell(tmp_path)
    types = [model.with_parameters(x) for x in ({"C": 2, "E": -60}, {"period": 3, "hold": 1})]
    tissue = dfc.Tissue(model, 3, cell_types={types[0]: 1, types[1]: 2})
    assert_alike(dfc.simulate(tissue, **RUN), [model, *types])
    values = {"size": -5, "C": 4}
    result = dfc.simulate(tissue, **RUN, parameters=values)
    assert_alike(result, [each.with_parameters(values) for each in (model, *types)])


def test_stimuli_that_were_assigned_stay(tmp_path):
    model = cell(tmp_path)
    other = model.with_parameters({"C": 2})
    model.stimuli = [OTHER]
    assert list(model.with_parameters({"C": 2}).stimuli) == [OTHER]
    assert_alike(dfc.simulate(model, **RUN, parameters={"C": 2}), [other], stimuli=OTHER)
    tissue = dfc.Tissue(model, 2, cell_types={other: 1})
    assert_alike(dfc.simulate(tissue, **RUN), [model, other], stimuli=OTHER)


def test_a_resumed_run_goes_on_following(tmp_path):
    model, values = cell(tmp_path), {"C": 2, "period": 3}
    first = dfc.simulate(model, **RUN | {"duration": 4}, parameters=values)
    second = dfc.simulate(model, **RUN | {"duration": 8}, resume=first)
    whole = dfc.simulate(model.with_parameters(values), **RUN)
    assert second.final["V"] == pytest.approx(whole.final["V"])


def test_a_capacitance_of_zero_is_named(tmp_path):
    with pytest.raises(dfc.DfcError, match="Is a capacitance 0"):
        dfc.simulate(cell(tmp_path), **RUN, parameters={"C": 0})


@pytest.mark.parametrize("how", ["run", "cell type"])
def test_twice_the_capacitance_fails_to_excite_beeler_and_reuters_cell(shared, how):
    model, doubled = dfc.load(shared / "models/files/beeler-1977.mmt"), {"membrane.C": 2}
    if how == "run":
        result = dfc.simulate(dfc.Tissue(model, 2), duration=200, dt=0.02, parameters=doubled)
    else:
        types = {model.with_parameters(doubled): np.s_[1:]}
        result = dfc.simulate(dfc.Tissue(model, 2, cell_types=types), duration=200, dt=0.02)
    assert result.voltage[:, 1].max() == pytest.approx(-60.7, abs=0.5)


def test_a_design_that_was_saved_without_formulas_says_so(tmp_path):
    setup = Setup.of(dfc.Tissue(cell(tmp_path), ()), 0.1, "euler", {"C": (1, 4)})
    saved = to_data(replace(setup, formulas=(), derived={"stimulus": ("cell.C",)}))
    own_initial(from_data(saved, Setup), {"C": 1})
    with pytest.warns(dfc.DfcWarning, match=r"cell\.C = 1\. Compile it again"):
        own_initial(from_data(saved, Setup), {"C": 2})


REOPENED = """
import sys, numpy as np, dfc
run = dfc.load_design(sys.argv[1]).run(
    duration=12, parameters={"C": np.linspace(1, 3, 40), "E": -70, "period": 3}
)
assert "sympy" not in sys.modules
np.save(sys.argv[2], run.voltage)
"""


@pytest.mark.slow
@pytest.mark.parametrize("precision", ["auto", dfc.dfeFloat(8, 24)])
def test_designs(tmp_path, precision):
    model, ranges = cell(tmp_path), {"C": (1, 3), "E": (-90, -60), "period": (2, 6)}
    tissue, step = dfc.Tissue(model, 40), {"dt": 0.1, "method": "euler"}
    design = dfc.compile(tissue, **step, runtime=ranges, precision=precision)
    values = {"C": np.linspace(1, 3, 40), "E": -70, "period": 3}
    result = design.run(duration=12, parameters=values)
    for index in (0, 17, 39):
        own = model.with_parameters(values | {"C": values["C"][index]})
        expected = dfc.simulate(own, duration=12, **step).voltage
        assert result.voltage[:, index] == pytest.approx(expected, abs=0.1)

    design.save(tmp_path / "design")
    command = [sys.executable, "-c", REOPENED, tmp_path / "design", tmp_path / "v.npy"]
    subprocess.run(command, check=True)
    np.testing.assert_array_equal(np.load(tmp_path / "v.npy"), result.voltage)

    with design.open() as live:
        live.stimulate(OTHER)
        live.set(C=2, period=4)
        steered = live.advance(12).voltage[:, 0]
    own = model.with_parameters({"C": 2, "period": 4})
    expected = dfc.simulate(own, duration=12, **step, stimuli=[*own.stimuli, OTHER]).voltage
    assert steered == pytest.approx(expected, abs=0.1)
