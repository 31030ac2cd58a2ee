"""Published models, tuned with default settings, against their frozen estimates."""

import pytest

import dfc

# Another processor's float64 differs in its last bits, which can change a choice of the search.
ROOM = 1.2
SLOW = pytest.mark.slow


@pytest.mark.parametrize(
    ("file", "dt", "logic", "dsp"),
    [
        pytest.param("bueno_2007_epi", 0.1, 2431, 6, marks=pytest.mark.ci),
        pytest.param("beeler_reuter_model_1977", 0.1, 3478, 14, marks=pytest.mark.ci),
        pytest.param("noble_model_1962", 0.1, 4356, 16, marks=pytest.mark.ci),
        pytest.param("ten_tusscher_model_2006_endo", 0.05, 12618, 47, marks=pytest.mark.ci),
        pytest.param("nygren_atrial_model_1998", 0.1, 24385, 92, marks=SLOW),
        pytest.param("ohara_rudy_2011_endo", 0.05, 30959, 166, marks=SLOW),
    ],
)
def test_frozen_size(shared, file, dt, logic, dsp):
    design = dfc.compile(dfc.load(shared / f"models/files/{file}.cellml"), interval=1)
    size = design.report["estimate"]
    assert (design.report["precision"], design.dt) == ("auto", dt)
    assert logic / ROOM <= size["logic"] <= ROOM * logic and size["dsp"] <= ROOM * dsp
