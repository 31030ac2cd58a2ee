import numpy as np
import pytest

import dfc
from dfc.automaton import gpu
from tests.automaton.oracle import first_zeros, history, tangle
from tests.sim.gpu.devices import device


@pytest.mark.parametrize(("seed", "span"), [(0, 0), (2, 4), (4, 200)])
def test_every_step_follows_the_rules(seed, span, monkeypatch):
    monkeypatch.setattr(gpu, "MOST_STEPS", 7)  # so that a run is several jobs
    mesh, excite = tangle(seed, 300), {0: [7], 3: [0, 9, 9], 7: [20], 14: [299], 40: [3]}
    expected = history(mesh, 1.5, span, 40, excite)
    automaton = dfc.Automaton(mesh, delay_per_mm=1.5, span=span)
    for steps in (0, 1, 3, 7, 8, 23, 40):
        due = {n: excite[n] for n in excite if n <= steps}
        result = automaton.run(steps=steps, excite=due, device=device())
        assert np.array_equal(result.timers, expected[steps])
        assert np.array_equal(result.arrival, first_zeros(expected[: steps + 1]))


def test_a_live_run_follows_changed_rules():
    automaton, ends = dfc.Automaton(tangle(1, 300), span=3), []
    for where in ("cpu", device()):
        heart = automaton.open(device=where)
        heart.excite([5])
        heart.advance(6)
        heart.set(span=9, delay_per_mm=4)
        heart.advance(30)
        ends.append((heart.timers.tolist(), heart.arrival.tolist()))
    assert ends[0] == ends[1]


def test_a_design_cannot_run_on_a_gpu():
    with pytest.raises(
        dfc.DfcError, match='On a GPU the automaton runs with the engine "reference"'
    ):
        dfc.Automaton(tangle(1, 30)).run(steps=1, engine="native", device="cuda")
