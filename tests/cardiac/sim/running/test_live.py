import numpy as np
import pytest

import dfc
from dfc import Stimulus, Tissue, dfeFloat
from dfc.cardiac.sim.running.live import LiveRun
from dfc.cardiac.sim.running.run import run
from dfc.util.errors import DivergenceError
from tests.cardiac.sim.small import bucket, clamp, explosion, in_format, leak, mitchell_schaeffer

SINGLE = dfeFloat(8, 24)


def test_a_steered_run_has_the_bits_of_a_planned_one():
    first = Stimulus(0.5, duration=1, region=np.s_[:3])
    cable = Tissue(mitchell_schaeffer(), 12, dx=0.25, diffusion=0.1, stimuli=first)
    runner = in_format(cable, SINGLE, dt=0.1, engine="native")
    with LiveRun(*runner) as live:
        live.advance(0.3)
        live.advance(60.4)
        live.stimulate(0.5, start=0.1, duration=1, region=np.s_[-3:])
        last = live.advance(9.3, sample=0.1, probes=[0])
    second = Stimulus(0.5, start=60.8, duration=1, region=np.s_[-3:])
    planned = run(*runner, duration=70, stimuli=[first, second], record_from=60.7, probes=[0])
    assert live.time == 70 and last.voltage[-1] > 0.5
    assert np.array_equal(last.t, planned.t) and np.array_equal(last.voltage, planned.voltage)
    assert np.array_equal(live.state["h"], planned.final["h"])


def test_set_changes_parameters_and_states_from_then_on():
    live = LiveRun(*in_format(Tissue(leak(), 2), SINGLE, dt=1, runtime={"tau": (2, 8)}))
    taus = np.array([2.0, 4.0])
    live.set(tau=taus)
    taus[:] = 8
    assert live.advance(1).final["v"].tolist() == [0.5, 0.75]
    live.set({"cell.v": 8})
    assert live.advance(1).final["v"].tolist() == [4, 6]
    live.set(parameters={"tau": 2}, initial={"clock": 0})
    assert live.advance(1).final["v"].tolist() == [2, 3]
    assert (live.time, live.state["clock"].tolist()) == (3, [1, 1])


def test_inputs_are_held_or_given_for_a_stretch():
    live = LiveRun(*in_format(clamp(), SINGLE, dt=1))
    with pytest.raises(dfc.DfcError, match="drive has no value"):
        live.advance(1)
    live.set(drive=1)
    assert live.advance(2, inputs={"drive": [2, -1]})["x"].tolist() == [0, 2, 1]
    assert live.advance(2)["x"].tolist() == [1, 2, 3]


def test_a_new_stimulus_leaves_unfinished_ones_alone_until_set_replaces_them():
    live = LiveRun(*in_format(bucket(), SINGLE, dt=1), stimuli=Stimulus(1, duration=1, period=2))
    live.advance(3)
    live.stimulate(Stimulus(10, duration=2))
    live.advance(1)
    live.stimulate(amplitude=100, duration=1)
    assert np.diff(live.advance(3).voltage).tolist() == [111, 0, 1]
    live.set(stimuli=[])
    assert not np.diff(live.advance(3).voltage).any()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda live: live.set(tau=9, v=5), "compiled for 2 to 8"),
        (lambda live: live.set(rate=2), "built into this design"),
        (lambda live: live.set(tua=2), "no name 'tua'"),
        (lambda live: live.set("tau"), "must be a dict"),
        (lambda live: live.stimulate(1), "duration must be"),
        (lambda live: live.stimulate(1, duration=1, region=5), "touches no cell"),
        (lambda live: live.stimulate(Stimulus(1, duration=1), start=1), "not both"),
        (lambda live: live.advance(0.5), "not a multiple"),
    ],
)
def test_a_refused_change_changes_nothing(change, message):
    live = LiveRun(*in_format(Tissue(leak(), 2), SINGLE, dt=1, runtime={"tau": (2, 8)}))
    with pytest.raises(dfc.DfcError, match=message):
        change(live)
    assert live.advance(1).final["v"].tolist() == [0.75, 0.75]


def test_after_a_divergence_it_stands_at_the_last_sound_step():
    live = LiveRun(*in_format(explosion(), dfeFloat(5, 11), dt=1))
    with pytest.raises(DivergenceError):
        live.advance(20)
    assert (live.time, live.state["v"]) == (15, 2**15)
    live.set(v=1)
    assert live.advance(2).final["v"] == 4


def test_a_closed_run_says_so():
    with LiveRun(*in_format(bucket(), SINGLE, dt=1)) as live:
        pass
    with pytest.raises(dfc.DfcError, match="closed"):
        live.advance(1)


def test_a_design_opens_a_live_run_whose_finished_stimuli_free_their_boxes():
    design = dfc.compile(Tissue(bucket(), 4), dt=1, precision=SINGLE, max_stimuli=2)
    with design.open("golden", initial={"v": 10}) as live:
        for cell in range(4):
            live.stimulate(cell + 1, duration=2, region=cell)
            live.advance(1)
        assert live.state["v"].tolist() == [12, 14, 16, 14]
        live.stimulate(1, duration=1, region=0)
        with pytest.raises(dfc.DfcError, match="max_stimuli"):
            live.stimulate(1, duration=1, region=1)
