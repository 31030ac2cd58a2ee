"""The shapes that files give their stimuli. Each becomes data, and time is left out."""

from dataclasses import replace

import myokit
import numpy as np
import pytest

import dfc
from dfc import Stimulus
from tests.cardiac.model.making import LEAKY_MMT, load_mmt

pytestmark = pytest.mark.filterwarnings("error")

BEAT = Stimulus(20, start=10, duration=2, period=50)
THRICE = Stimulus(20, start=10, duration=2, period=50, count=3)
ON = "t % 50 >= 10 and t % 50 < 12"
SHAPES = {  # the current, its pulses, and what stays of it
    "remainder": ("if(t >= 10 and (t - 10) % 50 <= 2, -20, 0)", [BEAT], 0),
    "about its middle": ("if(abs(t % 50 - 11) < 1, -20, 0)", [BEAT], 0),
    "product of switches": (f"-20 * if({ON}, 1, 0) * if(t < 150, 1, 0)", [THRICE], 0),
    "nested choices": (f"if({ON}, if(t < 150, -20, 0), 0)", [THRICE], 0),
    "holding current": (f"if({ON}, -19.5, 0.5)", [BEAT], 0.5),
    "on at the start, with a holding current": (
        "0.5 + if(t % 50 < 2, -20, 0)",
        [Stimulus(20, duration=2, period=50)],
        0.5,
    ),
    "biphasic": (
        f"piecewise({ON}, -20, t % 50 >= 12 and t % 50 < 16, 10, 0)",
        [BEAT, Stimulus(-10, start=12, duration=4, period=50)],
        0,
    ),
    "balanced until the next": (
        "if(t % 50 < 2, -24, 1)",
        [Stimulus(25, duration=2, period=50)],
        1,
    ),
    "biphasic, for long": (
        f"if(t < 5013, piecewise({ON}, -20, t % 50 >= 12 and t % 50 < 16, 10, 0), 0)",
        [
            replace(BEAT, count=101),
            Stimulus(-10, start=12, duration=4, period=50, count=100),
            Stimulus(-10, start=5012, duration=1),
        ],
        0,
    ),
    "S1 and S2": (
        f"if(({ON} and t < 150) or (t >= 135 and t < 137), -20, 0)",
        [THRICE, Stimulus(20, start=135, duration=2)],
        0,
    ),
}


@pytest.mark.parametrize("name", SHAPES)
def test_each_shape_becomes_pulses(tmp_path, name):
    current, pulses, holding = SHAPES[name]
    text = LEAKY_MMT.replace("-20 * engine.pace", f"{current}\nt = engine.time")
    model = load_mmt(tmp_path, text)
    assert list(model.stimuli) == pulses
    assert float(model.variables["cell.i_stim"]) == holding
    assert list(model.initial) == ["cell.V", "cell.K"]


def test_a_protocol_that_nothing_is_bound_to(tmp_path):
    model = load_mmt(tmp_path, LEAKY_MMT.replace(" bind pace", ""))
    assert (model.stimulus_variable, model.stimuli) == ("cell.i_stim", ())


def test_with_no_protocol_a_stimulus_still_enters_where_the_pacing_would(tmp_path):
    model = load_mmt(tmp_path, LEAKY_MMT.partition("[[protocol]]")[0].replace("i_stim", "push"))
    final = dfc.simulate(model, duration=3, dt=0.1, stimuli=Stimulus(5, duration=2)).final
    assert final["K"] == pytest.approx(140.01, abs=1e-9)


def test_units_that_are_written_only_on_the_numbers(tmp_path):
    text = LEAKY_MMT.replace("0 [ms] in [ms]", "0 [s]").replace("    in [mV]\n", "")
    model = load_mmt(tmp_path, text.replace("cell.V = -80", "cell.V = -0.08 [V]"))
    assert model.initial["cell.V"] == -80
    assert model.stimuli == (Stimulus(20, start=10_000, duration=2000, period=50_000),)


def level(stimuli, t):
    total = 0 * t
    for s in stimuli:
        since, period = t - s.start[0], s.period or np.inf
        on = (since >= 0) & (since % period < s.duration) & (since < (s.count or np.inf) * period)
        total = total + s.amplitude * on
    return total


def paced_by(folder, current):
    return load_mmt(folder, LEAKY_MMT.replace("-20 * engine.pace", f"{current}\nt = engine.time"))


@pytest.mark.parametrize(
    "extra",
    [
        "t >= 50300 and t < 50302",
        pytest.param("floor(t / 500) == 100 and abs(t % 500 - 301) < 1", marks=pytest.mark.slow),
    ],
)
def test_a_late_s2_is_kept(tmp_path, extra):
    model = paced_by(tmp_path, f"if(t % 500 < 2 or ({extra}), -20, 0)")
    t = np.arange(120_000) + 0.5
    expected = 20 * ((t % 500 < 2) | (abs(t - 50301) < 1))
    np.testing.assert_array_equal(level(model.stimuli, t), expected)


@pytest.mark.slow
@pytest.mark.parametrize("extra", ["abs(t % 60000 - 50301) < 1", "t > 50000 and t % 733 < 2"])
def test_late_pulses_that_make_no_few_trains_stay_in_the_equations(tmp_path, extra):
    with pytest.warns(dfc.DfcWarning, match="stays in the equations"):
        assert not paced_by(tmp_path, f"if(t % 500 < 2 or ({extra}), -20, 0)").stimuli


@pytest.mark.parametrize(
    "events",
    [
        "0.1 0 100 0 0\n1 10 2 0 0",
        "1 10 4 50 0\n0.5 130 60 0 0",
    ],
)
def test_an_event_ends_the_one_before_it_as_in_myokit(tmp_path, events):
    model = load_mmt(tmp_path, LEAKY_MMT.replace("1.0 10 2 50 0", events))
    t, pacing = np.arange(900) + 0.5, myokit.PacingSystem(myokit.load(tmp_path / "model.mmt")[1])
    np.testing.assert_allclose(level(model.stimuli, t), [20 * pacing.advance(x) for x in t])


def test_trains_that_overlap_for_ever(tmp_path):
    # By hand: Myokit's Python pacer, unlike its solver, lets a repeating event finish.
    model = load_mmt(tmp_path, LEAKY_MMT.replace("1.0 10 2 50 0", "1 10 4 50 0\n0.5 12 5 75 0"))
    t = np.arange(900) + 0.5
    expected = np.where((t - 12) % 75 < 5, 10, 20 * ((t - 10) % 50 < 4))
    np.testing.assert_array_equal(level(model.stimuli, t), expected)


def test_events_that_come_to_start_together(tmp_path):
    with pytest.raises(dfc.DfcError, match="start together, at 60 ms"):
        load_mmt(tmp_path, LEAKY_MMT + "1 60 2 0 0\n")


def test_a_long_pattern_of_overlaps_is_followed_or_refused(tmp_path):
    model = load_mmt(tmp_path, LEAKY_MMT.replace("1.0 10 2 50 0", "1 0 4 17 0\n0.5 0.5 3 13 0"))
    t = np.arange(0.25, 900, 0.5)
    one, other = t % 17, np.where(t > 0.5, (t - 0.5) % 13, np.inf)
    expected = np.where(one < other, 20 * (one < 4), 10 * (other < 3))
    np.testing.assert_array_equal(level(model.stimuli, t), expected)
    with pytest.raises(dfc.DfcError, match="smaller common multiple"):
        load_mmt(tmp_path, LEAKY_MMT + "1 10.05 2 50.1 0\n")


STEPPED = """[[model]]
cell.V = -90
[cell]
t = 0 bind time
{}
dot(V) = {}
    in [mV]
"""
STEP_TO = "if(t >= 5 and t < 500, {}, {})".format


@pytest.mark.parametrize(
    ("lines", "rate"),
    [
        (f"i_stim = 0\nE_leak = {STEP_TO(-60, -90)}", "-(0.2 * (V - E_leak) + i_stim)"),
        (f"E_leak = {STEP_TO(30, 0)}", "-0.2 * V + 0.2 * E_leak - 18"),
        (f"shift = {STEP_TO(30, 0)}\n    in [mV]", "-0.2 * V + 0.2 * shift - 18"),
        (f"shift = {STEP_TO(30, 0)}\nrest = -90", "(rest + shift - V) / 5"),
        ("", f"-0.2 * (V - {STEP_TO(-60, -90)})"),
        (f"i_pump = {STEP_TO(12, 18)}", "-0.2 * V - i_pump"),
    ],
    ids=["beside i_stim", "by name", "by unit", "in a driving force", "unnamed", "never off"],
)
def test_only_a_current_that_is_switched_on_is_the_stimulus(tmp_path, lines, rate):
    model, pulse = load_mmt(tmp_path, STEPPED.format(lines, rate)), Stimulus(1, duration=1)
    assert model.stimuli == ()
    end = dfc.simulate(model, duration=100, dt=0.1, stimuli=[pulse]).final
    assert end["V"] == pytest.approx(-60, abs=1e-4)


@pytest.mark.parametrize(
    ("lines", "rate"),
    [
        (f"I = {STEP_TO(3, 0)}", "I - V"),
        (f"E = {STEP_TO(3, 0)}\n    in [uA/cm^2]", "E - V"),
        (f"push = {STEP_TO(3, 0)}", "push - V / 5"),
        ("", f"{STEP_TO(3, 0)} - V / 5"),
    ],
    ids=["by name", "by unit", "beside the currents", "unnamed"],
)
def test_a_current_is_the_stimulus_whatever_its_name(tmp_path, lines, rate):
    model = load_mmt(tmp_path, STEPPED.format(lines, rate))
    assert model.stimuli == (Stimulus(3, start=5, duration=495),)


DERIVED = """[[model]]
cell.V = cell.E
[engine]
time = 0 [ms] in [ms] bind time
pace = 0 bind pace
[cell]
E = -80
C = 1
hold = 0
i_stim = hold * C - 20 * engine.pace
dot(V) = (E - V - i_stim) / C
    in [mV]
[[protocol]]
1 0 2 50 0
"""
STEP = {"duration": 0.1, "dt": 0.1, "method": "euler"}


def test_a_tissue_derives_its_pacing_and_start_from_its_parameters(tmp_path):
    model, values = load_mmt(tmp_path, DERIVED), {"C": 4, "E": -60}
    for tissue in (
        dfc.Tissue(model, 2).changed(parameters=values),
        dfc.Tissue(model, 2, parameters=values, cell_types={model.copy(): 1}),
    ):
        assert dfc.simulate(tissue, **STEP).final["V"] == pytest.approx([-60 + 0.1 * 20 / 4] * 2)


def test_each_cell_type_keeps_what_also_feeds_its_pacing_or_start(tmp_path):
    model = load_mmt(tmp_path, DERIVED)
    other = model.with_parameters({"E": -60, "C": 4, "hold": 1})
    tissue = dfc.Tissue(model, 2, cell_types={other: 1}, stimuli=[])
    final = dfc.simulate(tissue, **STEP, initial={"V": -70}).final["V"]
    assert final == pytest.approx([-70 + 0.1 * -10, -70 + 0.1 * (10 - 4) / 4])
