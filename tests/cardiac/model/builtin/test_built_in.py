import csv

import numpy as np
import pytest

import dfc

KINDS = ["epi", "endo", "m", "pb", "tnnp"]


@pytest.mark.parametrize(
    "model", [dfc.models.karma(), dfc.models.beeler_reuter(), *map(dfc.models.minimal, KINDS)]
)
def test_each_starts_at_rest(model):
    voltage = dfc.simulate(model, duration=500, dt=0.05).voltage
    assert np.ptp(voltage) <= 1e-3 * abs(voltage[0])


def test_minimal_has_the_published_parameters(shared):
    lines = (shared / "spec" / "minimal-parameters.tsv").read_text().splitlines()
    (_, *kinds), *rows = csv.reader(lines, delimiter="\t")
    for column, kind in enumerate(kinds, 1):
        assert dfc.models.minimal(kind).parameters == {row[0]: float(row[column]) for row in rows}


def test_an_unknown_parameter_set():
    with pytest.raises(dfc.DfcError, match="Choose from: epi, m, endo"):
        dfc.models.tp06("apex")


@pytest.mark.parametrize(
    ("model", "file"),
    [
        (dfc.models.beeler_reuter(), "beeler_reuter_model_1977"),
        *((dfc.models.tp06(k), f"ten_tusscher_model_2006_{k}") for k in ("epi", "M", "endo")),
    ],
)
def test_it_equals_the_published_file_in_every_state(shared, model, file):
    published = dfc.load(shared / "models" / "files" / f"{file}.cellml")
    expected = dfc.simulate(published, duration=500, dt=0.05)
    actual = dfc.simulate(model, duration=500, dt=0.05, stimuli=published.stimuli)
    assert actual.voltage == pytest.approx(expected.voltage, abs=1e-8)
    for name, value in expected.final.items():
        assert actual.final[name.partition(".")[2]] == pytest.approx(value, rel=1e-9)


def test_tp06_keeps_its_charge_under_a_stimulus():
    """V - F·Vc/Cm × (sodium + potassium + 2 × all calcium) is constant, as the authors built it."""

    def charge(x):
        spaces = [
            ("i", 0.2, 1e-3, 0.016404),
            ("SR", 10, 0.3, 0.001094),
            ("ss", 0.4, 25e-5, 5.468e-5),
        ]
        calcium = sum(v * x[f"Ca_{s}"] * (1 + b / (x[f"Ca_{s}"] + k)) for s, b, k, v in spaces)
        return x["V"] - 96485.3415 / 0.185 * (0.016404 * (x["Na_i"] + x["K_i"]) + 2 * calcium)

    pacing = dfc.Stimulus(52, start=10, duration=1)
    before, after = (
        charge(dfc.simulate(dfc.models.tp06(), duration=t, dt=0.005, stimuli=pacing).final)
        for t in (5, 500)
    )
    assert after == pytest.approx(before, abs=2)  # the stimulus alone brings 52


@pytest.mark.slow
def test_a_stimulus_gives_the_same_potassium_as_the_files_own_equation(shared):
    path = shared / "models" / "files" / "ten_tusscher_model_2006_epi.cellml"
    pacing = dfc.Stimulus(52, start=100, duration=1, period=1000)
    as_written = dfc.load(path, stimulus=None)  # its pulses stay an equation of time
    silent = as_written.with_parameters({"stim_amplitude": 0})
    runs = [(as_written, []), (dfc.load(path), [pacing]), (silent, [pacing])]
    own, through, beside = (
        dfc.simulate(model, duration=60_000, dt=2**-5, sample=None, stimuli=stimuli).final["K_i"]
        for model, stimuli in runs
    )
    assert through == pytest.approx(own, abs=0.02)  # its own pulse includes both its ends
    assert own - beside == pytest.approx(0.36, abs=0.03)
