"""States that stay on the emulated board from one job to the next, and what may befall them."""

import pickle
from contextlib import closing

import numpy as np
import pytest

import dfc
from dfc.fpga.engine import BoardEngine
from dfc.fpga.transport.records import OutputRecords
from dfc.targets import SerialLink
from dfc.util.errors import SaturationError
from tests.designs import bits
from tests.fpga.boards import cable, long_cable
from tests.fpga.test_engine import assert_same

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("long cable")]

START = {"v": np.linspace(0, 0.3, 399)}
PROBED = {"sample": 0.5, "probes": [398, 0, 7]}


@pytest.fixture(scope="module")
def port():
    with long_cable().emulate() as name:
        yield name


@pytest.fixture
def moves(monkeypatch):
    """Lists each time that the states travel: "in" or "out"."""
    seen, run = [], BoardEngine.run

    def watched(engine, inputs):
        outputs = run(engine, inputs)
        seen.extend(["in"] * (not inputs.scalars["resuming"]))
        seen.extend(["out"] * (not inputs.scalars["withholding"]))
        return outputs

    monkeypatch.setattr(BoardEngine, "run", watched)
    return seen


def steered(between=lambda: None, **engine):
    with long_cable().open(initial=START, **engine) as live:
        results = [live.advance(1, **PROBED)]
        live.set(parameters={"drive": 0.1})
        between()
        results += [live.advance(0.125, **PROBED), live.advance(1.5, **PROBED)]
    return results


def test_only_a_long_tissue_keeps_its_states():
    assert long_cable().report["keeps_states"]
    assert "keeps_states" not in cable().report


def test_the_jobs_of_a_run_send_the_states_in_once_and_out_once(port, moves, monkeypatch):
    monkeypatch.setattr("dfc.cardiac.sim.running.job_cutting.JOB_VALUES", 6)
    run = {"duration": 3.125, "initial": START, **PROBED}
    for design in (long_cable(), long_cable().resized(300)):
        run |= {"initial": {"v": START["v"][: design.report["shape"][0]]}}
        assert_same(
            design.run(engine="board", port=port, **run), design.run(engine="golden", **run)
        )
        run["probes"] = [299]
    assert moves == ["in", "out"] * 2


@pytest.mark.ci
def test_a_live_run_reads_its_states_as_it_closes_and_every_result_has_its_own(port, moves):
    results = steered(engine="board", port=port)
    # Opening checks the states with a job of no steps, which leaves nothing on the board.
    assert moves == ["in", "in", "out"]
    results[0] = pickle.loads(pickle.dumps(results[0]))
    for actual, expected in zip(results, steered(engine="golden"), strict=True):
        assert_same(actual, expected)
    assert moves == ["in", "in", "out"]


def test_looking_reads_the_states_and_setting_one_loads_them(port, moves):
    def steer(**engine):
        with long_cable().open(**engine) as live:
            live.advance(0.5, sample=None)
            seen = live.state["v"]
            live.advance(0.5, sample=None)
            live.set(w=0.2)
            return seen.tolist(), bits(live.advance(0.5, sample=None))

    assert steer(engine="board", port=port) == steer(engine="golden")
    assert moves == ["in", "in", "out", "out", "in", "in", "out"]


@pytest.mark.ci
@pytest.mark.parametrize("mishap", ["reset", "another run"])
def test_lost_states_are_noticed_and_computed_again(port, mishap):
    hardware = long_cable().hardware

    def befall():
        if mishap == "another run":  # the same steps from other states: only the mark differs
            long_cable().run(engine="board", port=port, duration=1, **PROBED)
            return
        with closing(hardware.board.link.connect(port, hardware.ports)) as connection:
            assert connection.holds_core()
            connection.start([], OutputRecords({}, {}, 1))

    with pytest.warns(dfc.DfcWarning, match="reset, loaded again or used by another run"):
        results = steered(befall, engine="board", port=port)
    assert_same(results[-1], steered(engine="golden")[-1])


def test_a_result_outlives_its_board_and_leaves_its_port_alone(monkeypatch):
    with long_cable().emulate() as own:
        live = long_cable().open(engine="board", port=own)
        result = live.advance(1, sample=None)
    monkeypatch.setattr(SerialLink, "open", lambda _, port: pytest.fail(f"{port} was opened"))
    assert bits(result) == bits(long_cable().run(engine="golden", duration=1))


def test_an_overflow_is_traced_to_its_step(port):
    pulse = dfc.Stimulus(amplitude=1.5, start=0.5, duration=20)
    stops = []
    for engine in ({"engine": "board", "port": port}, {"engine": "golden"}):
        with pytest.raises(SaturationError) as stop:
            long_cable().run(duration=4, sample=None, stimuli=[pulse], **engine)
        stops.append((str(stop.value), bits(stop.value.result)))
    assert stops[0] == stops[1]
