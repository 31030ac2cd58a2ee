import json

import numpy as np
import pytest

import dfc
from dfc import Stimulus, dfeFloat
from dfc.cardiac.model.integrators.methods import make_step
from dfc.cardiac.sim.running.run import run
from dfc.cardiac.tissue.tissue import as_tissue
from dfc.cardiac.tuning.accuracy.trials import Trials
from dfc.cardiac.tuning.choose import choose_precision
from dfc.cardiac.tuning.evidence import Evidence
from dfc.cardiac.tuning.uniform_float import uniform_cell
from dfc.ir import Float
from dfc.ir.operator_table import FUNCTIONS
from dfc.targets import find_target
from dfc.util.errors import ToleranceError
from dfc.util.serial import from_data, to_data
from tests.cardiac.sim.small import clamp, explosion, in_format, leak, mitchell_schaeffer

DT = 0.1


def choose(model, precision, dt=DT, **options):
    step = make_step(model, dt=dt, method="euler")
    target = find_target("generic")
    return choose_precision(as_tissue(model), step, precision=precision, target=target, **options)


def format_of(tuning):
    return next(tuning.cell.find("arg"))[1].format


def through_json(evidence):
    return from_data(json.loads(json.dumps(to_data(evidence), allow_nan=False)), Evidence)


def decay(start):
    model = dfc.Model("decay", voltage=None)
    x = model.state("x", start)
    model.ode(x, -x / 300)
    return model


@pytest.fixture(scope="module")
def narrow():
    return choose(mitchell_schaeffer(), "float")


def test_the_narrowest_float_is_within_tolerance_on_a_run_of_our_own(narrow):
    model = mitchell_schaeffer()
    options = {"duration": 400, "stimuli": Stimulus(0.3, start=(3, 210, 300), duration=1)}
    expected = dfc.simulate(model, dt=DT, method="euler", **options)
    actual = run(*in_format(model, format_of(narrow), dt=DT, engine="native"), **options)
    right, found = (
        [beat.apd() for beat in dfc.analysis.beats(result.t, result.voltage)]
        for result in (expected, actual)
    )
    assert len(right) == 3 and found == pytest.approx(right, rel=0.002)


def test_one_bit_less_is_not(narrow):
    model, format = mitchell_schaeffer(), format_of(narrow)
    trials = Trials(as_tissue(model), make_step(model, dt=DT, method="euler"))
    cell = uniform_cell(trials.step.graph, Float(format.exponent, format.mantissa - 1))
    assert format.width < 26
    assert not (trials.screen(cell).passed and trials.validate(cell).passed)


def test_the_evidence_of_a_tuned_format(narrow):
    evidence = narrow.evidence
    assert through_json(evidence) == evidence
    assert (evidence.precision, evidence.enforced) == (repr(format_of(narrow)), True)
    assert 0 < max(row.error / row.bound for row in evidence.errors) <= 1
    gate = next(value for value in evidence.values if value.name == "h")
    assert (gate.bits, gate.high) == (format_of(narrow).width, 1) and 0 < gate.low < 0.3
    shown = evidence.example
    assert len(shown.t) <= 401 and max(shown.expected) > 0.8
    assert 0 < np.abs(np.subtract(shown.actual, shown.expected)).max() < 0.01


def test_the_evidence_of_auto_has_a_format_for_each_state():
    evidence = choose(mitchell_schaeffer(), "auto").evidence
    states = [value for value in evidence.values if value.name in ("v", "h")]
    assert [value.format.startswith("dfeFix") for value in states] == [True, True]
    assert evidence.enforced and 0 < max(row.error / row.bound for row in evidence.errors) <= 1
    assert through_json(evidence) == evidence


def test_the_exponent_follows_the_range_and_the_users_runs():
    usual = format_of(choose(decay(1.0), "float", dt=1))
    large = [{"duration": 1, "initial": {"x": 1e60}}]
    assert usual.exponent <= 6
    assert format_of(choose(decay(1.0), "float", dt=1, calibrate=large)).exponent == 9
    assert format_of(choose(decay(1e-50), "float", dt=1)).exponent == 9


@pytest.mark.slow
def test_a_tolerance_that_no_format_meets():
    with pytest.raises(ToleranceError, match=r"even with dfeFloat\(11, 53\), the error of"):
        choose(dfc.models.karma(), "float", dt=0.5, tolerance=1e-18)


def test_a_chosen_format_is_reported_on_but_held_to_nothing():
    tuning = choose(dfc.models.karma(), dfeFloat(8, 8))
    evidence = tuning.evidence
    assert not any(tuning.cell.find(*FUNCTIONS))
    assert not evidence.enforced and max(row.error for row in evidence.errors) > 0.1
    assert through_json(evidence) == evidence


def test_a_format_that_overflows_is_reported():
    evidence = choose(leak(), dfeFloat(4, 20), dt=1).evidence  # its clock passes 256
    assert evidence.overflows == ("clock",)
    assert through_json(evidence) == evidence


@pytest.mark.parametrize(
    ("model", "note"), [(explosion(), "no float64 run"), (decay(1e9), "does not fit")]
)
def test_a_run_that_cannot_be_made_leaves_a_note(model, note):
    evidence = choose(model, dfeFloat(5, 11), dt=1).evidence
    assert note in evidence.note and evidence.example is None and evidence.values
    assert through_json(evidence) == evidence


def test_a_tiny_step_shortens_the_comparison():
    evidence = choose(mitchell_schaeffer(), dfeFloat(8, 24), dt=1e-7).evidence
    assert "ms were compared" in evidence.note and evidence.example.t[-1] < 1


def test_a_constant_that_the_format_loses_gives_a_warning():
    with pytest.warns(dfc.DfcWarning, match="cannot hold the constant.*equation of x"):
        choose(decay(1.0), dfeFloat(4, 11))


@pytest.mark.parametrize(
    "precision", ["double", (8, 24), 24, dfc.dfeFix(8, 8), np.zeros(2)], ids=str
)
def test_an_illegal_precision(precision):
    with pytest.raises(dfc.DfcError, match=r'precision must be "auto", "float" or.*dfeFloat'):
        choose(clamp(), precision)


@pytest.mark.slow
def test_a_velocity_that_float64_cannot_repeat_is_said_to_be_unbounded():
    cable = dfc.Tissue(dfc.models.minimal(), 64, dx=0.25, diffusion=0.1171)
    with pytest.warns(dfc.DfcWarning, match="does not bound the conduction velocity"):
        dfc.compile(cable, dt=0.1, method="euler")
