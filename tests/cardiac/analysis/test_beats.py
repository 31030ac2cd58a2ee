"""What is a beat, where it takes off from, and when it has no APD."""

import csv

import numpy as np
import pytest

import dfc
from dfc import Stimulus
from dfc.analysis import activation_times, apd, beats, conduction_velocity, velocities
from dfc.cardiac.simulation import simulator

T = np.arange(10_001) / 10


def drawn(*corners):
    return np.interp(T, corners[::2], corners[1::2])


def beat_at(start, rest=-80):
    """Up to 20 mV in 2 ms, and back in 198. Its APD90 is 180."""
    return start, rest, start + 2, 20, start + 200, rest


def fitzhugh_nagumo():
    model = dfc.Model("fitzhugh_nagumo")
    v, w = model.state("v", 0), model.state("w", 0)
    model.ode(v, v * (v - 0.1) * (1 - v) - w)
    model.ode(w, 0.01 * (0.5 * v - w))
    return model


def both_ways(result):
    """The beats of one cell, from its samples and from its compressed trace."""
    return beats(result.t, np.ravel(result.voltage)), beats(result)


def test_an_earlier_undershoot_is_not_the_resting_level():
    pulses = Stimulus(0.4, start=(50, 1050), duration=1)
    run = dfc.simulate(fitzhugh_nagumo(), duration=2000, dt=0.02, method="euler", stimuli=[pulses])
    for found in both_ways(run):
        assert [beat.apd() for beat in found] == pytest.approx([53, 53], abs=0.5)


def test_nor_is_one_that_a_wave_finds_not_quite_over():
    pulses = Stimulus(0.8, start=10, duration=1, period=200, region=np.s_[:6])
    cable = dfc.Tissue(fitzhugh_nagumo(), 40, dx=0.25, diffusion=0.05, stimuli=pulses)
    run = dfc.simulate(cable, duration=560, dt=0.05, method="euler", probes=[26])
    assert run.voltage.min() < -0.24
    for found in both_ways(run):
        assert [beat.rest for beat in found] == pytest.approx([0, 0, 0], abs=0.02)


@pytest.mark.parametrize(
    "artefact",
    [
        (280, -80, 285, -130, 295, -130),  # an anodal pulse first
        (295, -80, 296, -300),  # a biphasic shock
        (288, -80, 289, -66, 294, -70),  # a pulse near the threshold, which sags
        (250, -80, 251, -60, 299, -78),  # an earlier one that failed
    ],
)
def test_a_stimulus_artefact_is_not_the_resting_level(artefact):
    trace = drawn(*beat_at(20), *artefact, 300, artefact[-1], 302, 20, 500, -80, *beat_at(700))
    found = beats(T, trace)
    assert [beat.rest for beat in found] == [-80] * 3
    assert found[1].repolarisation() == pytest.approx(302 + 0.9 * 198)


def test_nor_is_an_anodal_pulse_on_a_cell_that_was_not_yet_steady():
    trace = drawn(*beat_at(20)[:4], 200, -76, 230, -80, 231, -120, 238, -75, 240, 20, 440, -80)
    assert [beat.rest for beat in beats(T, trace)] == [-80, -80]


def test_a_pacemaker_takes_off_from_its_lowest_voltage():
    phase = T % 300
    rising = -60 + phase / 18 + 70 * np.exp(np.minimum(phase - 180, 0) / 5)
    trace = np.minimum(rising, np.interp(phase, [180, 300], [20, -60]))
    assert [beat.rest for beat in beats(T, trace)] == pytest.approx([-60] * 3)


def test_every_published_trace_gives_its_known_rest_and_apd(shared):
    with open(shared / "models" / "features.tsv") as table:
        rows = list(csv.DictReader(table, delimiter="\t"))
    for row in rows:
        path = shared / "models" / "traces" / row["trace"]
        first = beats(*np.loadtxt(path, delimiter=",", skiprows=1, unpack=True))[0]
        assert first.rest == pytest.approx(float(row["rest_mV"]), abs=0.01), path.name
        assert first.apd() == pytest.approx(float(row["APD90_ms"]), rel=3e-4), path.name


@pytest.mark.parametrize(
    ("model", "weak", "strong"),
    [
        (dfc.models.beeler_reuter, (0, 3, 20), 40),
        (dfc.models.minimal, (0, 0.01, 0.25), 0.5),
        (dfc.models.karma, (0.1, 0.5), 3),
        (fitzhugh_nagumo, (0.05, 0.11), 0.4),
    ],
)
def test_a_cell_that_does_not_fire_has_no_beat(model, weak, strong):
    run = simulator(model(), dt=0.02, method="rush-larsen")
    for amplitude in (*weak, -strong / 4, strong):
        result = run(duration=500, stimuli=[Stimulus(amplitude, start=10, duration=1)])
        fired = amplitude == strong
        assert [len(found) for found in both_ways(result)] == [fired] * 2, amplitude
        assert np.isfinite([apd(result), activation_times(result)]).tolist() == [fired] * 2


def decay(start, height, tau):
    """A passive membrane's answer to a pulse of 1 ms."""
    return height * np.clip(T - start, 0, 1) * np.exp(-np.maximum(T - start - 1, 0) / tau)


@pytest.mark.parametrize(("rest", "height"), [(-85, 60), (0, 3), (0, 12), (-0.085, 0.01), (0, 0.8)])
def test_a_passive_response_is_no_beat_unless_a_threshold_says_so(rest, height):
    trace = rest + decay(100, height, 5)
    assert beats(T, trace) == []
    assert len(beats(T, trace, threshold=rest + height / 2)) == 1


def test_a_pulse_that_fails_between_two_beats_is_not_one():
    assert len(beats(T, drawn(*beat_at(20), *beat_at(600)) + decay(300, 60, 5))) == 2


@pytest.mark.parametrize(("scale", "shift"), [(1e-3, 0), (0.01, 0.8), (1, 80), (1e-5, 9e-4)])
def test_other_units_have_beats(scale, shift):
    assert apd(T, drawn(*beat_at(20)) * scale + shift) == pytest.approx(180)


def test_hodgkin_and_huxley_counted_downwards(shared):
    path = shared / "models" / "traces" / "hodgkin-1952.csv.gz"
    t, voltage = np.loadtxt(path, delimiter=",", skiprows=1, unpack=True)
    theirs = -60.3 - voltage
    for threshold in (None, -50):
        first = beats(t, theirs, threshold=threshold)[0]
        assert (first.rest, first.peak) == pytest.approx((0.032, -104.719), abs=0.01)
        assert first.apd() == pytest.approx(3.207, abs=0.001)
    assert apd(t, theirs, beat=-1) == pytest.approx(3.21, abs=0.01)


def test_a_heart_cell_that_leaves_its_plateau_has_not_fired_downwards():
    assert beats(T, drawn(0, 0, 900, -5, 950, -85)) == []


@pytest.mark.parametrize(
    "corners",
    [
        (0, -30, 10, -35, 12, 20, 300, -85),  # stimulated on the plateau of an earlier beat
        (0, -62, 2, 24, 400, -91),  # or on its way down
        (0, -10, 200, -40, 260, 10, 500, -40, 560, 10, 800, -40),  # early afterdepolarisations
        (10, -85, 12, 30, 400, -57, 450, 10, 700, -85),  # one from low on the way down
        (10, -85, 12, 30, 400, -20, 600, -30, 650, 0, 1000, -25),
    ],
)
def test_a_cell_that_has_not_repolarised_has_no_apd(corners):
    trace = drawn(*corners)
    assert np.isnan([beat.apd() for beat in beats(T, trace)]).all()
    assert np.isnan([apd(T, trace), apd(T, trace, beat=-1)]).all()


@pytest.mark.slow
def test_full_block_of_i_kr_does_not_read_as_a_mild_dose(shared):
    model = dfc.load(shared / "models" / "files" / "ohara_rudy_cipa_v1_2017.cellml")
    cells = dfc.Tissue(model.scaled("IKr.IKr", by="unblocked"), 12)
    options = {"duration": 4000, "record_from": 3000, "dt": 0.02, "method": "rush-larsen"}
    result = dfc.simulate(cells, parameters={"unblocked": np.linspace(1, 0, 12)}, **options)
    for found in (apd(result), [apd(result.t, trace) for trace in result.voltage.T]):
        known = np.array(found)[np.isfinite(found)]
        assert len(known) >= 9 and (np.diff(known) > 0).all() and np.isnan(found[-1])


def front(sample, cells=40, width=0.2):
    """A wave at 0.625 mm/ms on cells 0.25 mm apart, with an APD50 of 200."""
    t = np.arange(0, 300, sample)
    since = np.subtract.outer(t, 10.3 + 0.4 * np.arange(cells))
    return t, -85 + 55 * (np.tanh(since / width) - np.tanh((since - 200) / 20))


@pytest.mark.parametrize("sample", [0.05, 0.1, 0.2, 0.5, 1, 2, 5, 20])
def test_samples_give_the_right_number_or_none(sample):
    t, voltage = front(sample)
    arrival = 10.3 + 0.4 * np.arange(40)
    for measure, expected, margin, fine_enough in (
        (lambda: activation_times(t, voltage), arrival, 0.6, 1),
        (lambda: velocities(activation_times(t, voltage)[2:] - 10, 0.25).speed, 0.625, 0.03, 0.1),
        (lambda: conduction_velocity(t, voltage, 0.25), 0.625, 0.015, 0.2),
        (lambda: apd(t, voltage, 50), 200, 1.2, 2),
        (lambda: np.array([beats(t, x)[0].apd(50) for x in voltage.T]), 200, 1.2, 2),
        (lambda: np.array([beats(t, x)[0].activation for x in voltage.T]), arrival, 0.6, 1),
    ):
        try:
            found = measure()
        except dfc.DfcError as error:
            assert "too far apart" in str(error) and sample > fine_enough
        else:
            assert not (np.abs(found - expected) > margin).any()
            assert sample > fine_enough or np.isfinite(found).all()


def test_a_very_strong_stimulus_does_not_shorten_the_apd():
    """With the artefact's own peak of 300 mV, the level would lie on the plateau."""
    trace = drawn(10, -80, 11, 300, 13, 20, 250, -45, 260, -80)
    # A peak of 70 mV puts the level at -65 mV.
    assert apd(T, trace) == beats(T, trace)[0].apd() == pytest.approx(245.7, abs=0.1)
