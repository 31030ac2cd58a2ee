"""Published files, with default settings, against traces from CVODES."""

import csv
import warnings

import myokit
import numpy as np
import pytest
from myokit.formats import importer

import dfc
from dfc.cardiac.model.equations import equations
from dfc.ir.reals.evaluate import evaluate
from tests.paths import ROOT

FEATURES = ROOT.parent / "shared" / "models" / "features.tsv"
QUICK = ("beeler_reuter_model_1977.cellml", "hodgkin-1952.mmt", "v2_fabbri_2017.cellml")


def rows():
    lines = FEATURES.read_text().splitlines() if FEATURES.exists() else []
    for row in csv.DictReader(lines, delimiter="\t"):
        marks = () if row["file"] in QUICK else pytest.mark.slow
        yield pytest.param(row, id=row["file"], marks=marks)


def first_beat(t, v, row):
    """Rest, peak and APD90, as the table defines them."""
    upstroke, start = float(row["t_upstroke_ms"]), row["stim_start_ms"]
    rest = v[t <= max(float(start) - 0.05, 0)][-1] if start else v[t < upstroke].min()
    top = v[t < upstroke + float(row["APD90_ms"])].argmax()
    level = v[top] - 0.9 * (v[top] - rest)
    below = np.flatnonzero(v < level)
    rise, fall = below[below < top][-1], below[below > top][0] - 1
    up, down = (t[i] + 0.1 * (level - v[i]) / (v[i + 1] - v[i]) for i in (rise, fall))
    return rest, v[top], down - up


def along(result, names):
    """The states at times spread evenly over the path that they travel."""
    states = np.array([result[name] for name in names]).T
    travelled = np.cumsum(
        np.abs(np.gradient(states, axis=0) / (np.ptp(states, axis=0) + 1e-300)).sum(1)
    )
    return states[np.searchsorted(travelled, np.linspace(0, travelled[-1], 24))]


def assert_rates_equal_myokits(path, model, states):
    """`states` has a row for each point, in dfc's units and in the order of `model.initial`."""
    with warnings.catch_warnings(action="ignore"):
        read = myokit.load_model if path.suffix == ".mmt" else importer("cellml").model
        original = read(str(path))
        ms = 1000 if original.time_unit() == myokit.units.s else 1
        names = [state.qname() for state in original.states()]
        in_volts = [
            x.qname() == model.voltage and x.unit() == myokit.units.V for x in original.states()
        ]
        units = np.where(in_volts, 1000, 1)
        columns = dict(zip(model.initial, states.T, strict=True))
        quiet = {"time": 777 / ms, "pace": 0}
        rates = [
            original.evaluate_derivatives(list(point), quiet, ignore_errors=True)
            for point in np.transpose([columns[name] for name in names]) / units
        ]
    given = {
        f"state:{name}": column
        for name, column in (columns | {"time": 777}).items()
        if name in columns
    }
    given |= {} if model.voltage is None else {"stimulus": 0}
    found = evaluate(equations(model, ()), given, [f"rate:{name}" for name in names])
    expected = np.transpose(rates * units / ms)
    assert np.isfinite(expected).mean() > 0.9  # Myokit gives up on a division by zero
    for name, ours, theirs in zip(names, found, expected, strict=True):
        known = np.isfinite(theirs)
        noise = 1e-9 * np.median(np.abs(theirs[known])) + 1e-25 if known.any() else 0
        assert ours[known] == pytest.approx(theirs[known], rel=1e-7, abs=noise), name


@pytest.mark.parametrize("row", list(rows()))
def test_the_first_action_potential_and_every_rate_along_it(shared, row):
    path = shared / "models" / "files" / row["file"]
    model = dfc.load(path)
    result = dfc.simulate(model, duration=1000, sample=0.1, record=list(model.initial))
    rest, peak, apd = first_beat(result.t, result.voltage, row)
    assert rest == pytest.approx(float(row["rest_mV"]), abs=0.5)
    assert peak == pytest.approx(float(row["peak_mV"]), abs=3)
    assert apd == pytest.approx(float(row["APD90_ms"]), rel=0.01)
    states = along(result, model.initial)
    # Other protocols pair the states in other ways.
    random = np.random.default_rng(0)
    mixed = random.permuted(states, axis=0)[:8] * random.uniform(0.5, 0.9, (8, states.shape[1]))
    assert_rates_equal_myokits(path, model, np.vstack([states, mixed]))


@pytest.mark.slow
@pytest.mark.parametrize(
    "pattern",
    ["bernus*", "hard_mitchell*", "lotka*", "paci*", "pmr*", "v2_hodgkin*", "v2_robertson*"],
)
@pytest.mark.filterwarnings("ignore:.*do not settle")
def test_every_rate_of_an_awkward_file(shared, pattern):
    path = next((shared / "models" / "awkward").glob(pattern))
    model = dfc.load(path)
    size = 0.5 if "mitchell" in pattern else -30 if "hodgkin" in pattern else 30
    pulse = {} if model.voltage is None else {"stimuli": [dfc.Stimulus(size, start=1, duration=2)]}
    method = "backward-euler" if "robertson" in pattern else "rush-larsen"
    run = {"duration": 500, "dt": 0.005, "method": method, "sample": 0.1, **pulse}
    result = dfc.simulate(model, record=list(model.initial), **run)
    assert_rates_equal_myokits(path, model, along(result, model.initial))


@pytest.fixture
def awkward(shared):
    return lambda pattern, **names: dfc.load(
        next((shared / "models" / "awkward").glob(pattern)), **names
    )


def test_a_model_split_over_six_files_beats(awkward):
    result = dfc.simulate(awkward("noble_1962_imports/Noble_1962.cellml"), duration=1000)
    assert result.voltage.min() < -80 and result.voltage.max() > 20


def test_lorenz_stays_on_its_attractor(awkward):
    result = dfc.simulate(awkward("pmr_lorenz.cellml"), duration=200, record_from=20)
    assert result["z"].mean() == pytest.approx(23.55, abs=0.5)


def test_lotka_volterra_keeps_its_invariant(awkward):
    result = dfc.simulate(awkward("lotka-volterra.mmt"), duration=50)
    x, y = result["x"], result["y"]
    assert np.ptp(x) > 0.2
    assert np.ptp(2 * (x + y) - 3 * np.log(x * y)) < 1e-3


@pytest.mark.slow
@pytest.mark.parametrize("name", ["pmr_lorenz.cellml", "lotka-volterra.mmt"])
def test_plain_systems_compile(awkward, name):
    model = awkward(name)
    actual, expected = dfc.compile(model).run(duration=2), dfc.simulate(model, duration=2)
    assert actual["x"] == pytest.approx(expected["x"], abs=0.01 * np.ptp(expected["x"]))


def test_robertson_gets_backward_euler(awkward):
    result = dfc.simulate(awkward("v2_robertson_1966.cellml"), duration=40)
    assert result.method == "backward-euler"
    # The values at t = 40 that every test set of stiff solvers lists.
    assert list(result.final.values()) == pytest.approx([0.7158, 9.185e-6, 0.2842], rel=2e-3)


def test_the_user_names_the_voltage(awkward):
    result = dfc.simulate(awkward("hard_mitchell*", voltage="Vm"), duration=400)
    assert 0.9 < result.voltage.max() < 1


def test_negative_depolarisation_runs_as_written(awkward):
    assert dfc.simulate(awkward("v2_hodgkin*"), duration=50).voltage.min() < -100


def test_an_overflow_at_rest(awkward):
    assert dfc.simulate(awkward("bernus*"), duration=50).voltage == pytest.approx(-90.2, abs=0.2)


def test_a_stimulus_that_blows_up(awkward):
    model = awkward("paci*")
    with pytest.raises(dfc.DfcError, match=r"at t = [\d.]+ ms: \w+\.\w+ is not finite"):
        dfc.simulate(model, duration=10)
    pulse = dfc.Stimulus(10, start=5, duration=5)
    assert dfc.simulate(model, duration=50, stimuli=[pulse]).voltage.max() > 10


def test_a_variable_with_a_value_and_an_equation(awkward):
    with pytest.raises(dfc.DfcError, match=r"line 3373.*Cai"):
        awkward("hard_shaw*")
