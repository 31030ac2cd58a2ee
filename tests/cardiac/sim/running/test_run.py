"""What the options mean on an engine with formats."""

import json

import numpy as np
import pytest

import dfc
from dfc import Stimulus, Tissue, dfeFloat
from dfc.cardiac.sim.running.run import run
from dfc.cardiac.sim.setup import Setup
from dfc.util.errors import DivergenceError, FormatError
from dfc.util.serial import from_data, to_data
from tests.cardiac.sim.small import bucket, clamp, explosion, in_format, leak

HALF = dfeFloat(5, 11)


def test_half_precision_follows_numpys():
    value, expected = np.float16(1), []
    for _ in range(21):
        expected.append(value)
        value = value + np.float16(-0.25) * value
    assert run(*in_format(leak(), HALF, dt=1), duration=20).voltage.tolist() == expected


def test_resuming_keeps_bits_that_float64_cannot_hold():
    runner = in_format(leak(), dfeFloat(11, 64), dt=0.1)
    whole = run(*runner, duration=2)
    first = run(*runner, duration=1)
    resumed = run(*runner, duration=1, resume=first)
    rounded = run(*runner, duration=1, initial=first.final)
    assert resumed.snapshot.values["cell.v"] == whole.snapshot.values["cell.v"]
    assert rounded.snapshot.values["cell.v"] != whole.snapshot.values["cell.v"]


def test_a_float64_run_resumes_in_a_format():
    earlier = dfc.simulate(leak(), duration=2, dt=1, method="euler")
    result = run(*in_format(leak(), HALF, dt=1), duration=1, resume=earlier)
    assert (result.t.tolist(), result.voltage.tolist()) == ([2, 3], [0.75**2, 0.75**3])


def test_overflow_raises_or_is_flagged():
    runner = in_format(explosion(), HALF, dt=1)
    with pytest.raises(DivergenceError, match=r"t = 16 ms: v is not.*wider format") as stop:
        run(*runner, duration=20)
    assert stop.value.result.final["v"] == 2**15
    assert run(*runner, duration=20, on_overflow="flag").saturated == ("v",)
    assert run(*runner, duration=15, on_overflow="flag").saturated == ()


def test_only_run_time_parameters_can_be_set_and_only_within_their_ranges():
    runner = in_format(Tissue(leak(), 2), HALF, dt=1, runtime={"tau": (2, 8)})
    assert run(*runner, duration=1, parameters={"tau": [2, 8]}).final["v"].tolist() == [0.5, 0.875]
    with pytest.raises(dfc.DfcError, match="is 9, but the design was compiled for 2 to 8"):
        run(*runner, duration=1, parameters={"tau": 9})
    with pytest.raises(dfc.DfcError, match=r"rate is built into this design.*runtime="):
        run(*runner, duration=1, parameters={"rate": 2})


def test_an_input_must_stay_in_its_range():
    with pytest.raises(dfc.DfcError, match="drive is 3, but the design was compiled for -2 to 2"):
        run(*in_format(clamp(), HALF, dt=1), duration=2, inputs={"drive": [0, 3]})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"initial": {"v": 1e5}}, "initial value of v: 100000 does not fit"),
        ({"stimuli": Stimulus(1e5, duration=1)}, "stimulus: 100000 does not fit"),
        ({"stimuli": Stimulus(1e-9, duration=1)}, "rounds to zero"),
        ({"stimuli": [Stimulus(4e4, duration=1, region=r) for r in (0, None)]}, "overlap"),
    ],
)
def test_values_that_the_format_cannot_hold(options, message):
    with pytest.raises(FormatError, match=message):
        run(*in_format(Tissue(bucket(), 2), HALF, dt=1), duration=1, **options)


@pytest.mark.parametrize(
    ("runtime", "message"),
    [
        ({"tau": (8, 2)}, r"must be \(low, high\)"),
        ({"tau": 4}, r"must be \(low, high\)"),
        ({"tau": (1, np.inf)}, "finite"),
        ({"tau": (5, 8)}, "leaves out its value"),
        ({"v": (0, 1)}, "no parameter 'v'"),
        (["tau"], "must be a dict"),
    ],
)
def test_bad_runtime(runtime, message):
    with pytest.raises(dfc.DfcError, match=message):
        Setup.of(Tissue(leak(), ()), 1, "euler", runtime)


def test_a_setup_survives_json():
    regions = (None, np.s_[1:, ::2], np.s_[..., np.int64(1)], np.eye(3, dtype=bool))
    stimuli = [Stimulus(1, start=(1, 2), duration=1, period=5, count=2, region=r) for r in regions]
    sheet = Tissue(leak(), (3, 3), dx=1, diffusion=(0.1, 0.2), stimuli=stimuli)
    setup = Setup.of(sheet, 1, "euler", {"tau": (2, 8)})
    loaded = from_data(json.loads(json.dumps(to_data(setup), sort_keys=True)), Setup)
    assert vars(loaded) | {"observer": None} == vars(setup) | {"observer": None}
    assert to_data(loaded) == to_data(setup)
