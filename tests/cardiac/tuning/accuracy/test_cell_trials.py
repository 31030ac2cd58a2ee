"""The lists of pulses that scoring uses, and the screening of lanes, against values by hand."""

import math

import pytest

import dfc
from dfc import Stimulus
from dfc.cardiac.bench.from_model import model_bench
from dfc.cardiac.bench.physiology import unexamined
from dfc.cardiac.bench.runner import LANES, Lane
from dfc.cardiac.tuning.accuracy.cell_trials import pulse_onsets, screened_trials
from dfc.util.errors import DivergenceError


@pytest.mark.parametrize(
    ("timing", "most", "onsets"),
    [
        ({"start": (5, 10, 20, 50)}, math.inf, [20]),
        ({"period": 10}, math.inf, [20, 30, 40]),
        ({"period": 10, "count": 4}, math.inf, [20, 30]),
        ({"start": (3, 25), "period": 20}, math.inf, [23, 25, 43, 45]),
        ({"start": (3, 35), "period": 5}, 2, [13, 18, 35, 40]),
    ],
)
def test_the_pulses_that_begin_between_two_times(timing, most, onsets):
    assert pulse_onsets(Stimulus(1, duration=1, **timing), 10, 50, most) == onsets


def test_a_lane_that_blows_up_in_float64_is_left_out_unless_it_is_required():
    model = dfc.Model("riccati")
    v = model.state("v", 0.0)
    model.ode(v, v**2)  # it blows up at t = 1 / v(0)
    bench = model_bench(model, 0.01, "euler")

    def kept(*lanes):
        trials = screened_trials(bench, unexamined(bench.setup), lanes, 5, "standard")
        return [[lane.name for lane in trial.lanes] for trial in trials]

    calm, wild = Lane("calm", initial={"v": 0.1}), Lane("unstimulated", initial={"v": 1})
    assert kept(wild, *[calm] * LANES) == [["calm"] * (LANES - 1), ["calm"]]
    with pytest.raises(DivergenceError):
        kept(calm, Lane("any name", initial={"v": 1}, required=True))
