"""The shapes that files give their stimuli. Each becomes data, and time is left out."""

from dataclasses import replace

import pytest

import dfc
from dfc import Stimulus
from tests.cells.making import LEAKY_MMT, load_mmt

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
