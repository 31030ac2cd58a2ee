"""A compiled engine keeps its states between jobs, and a run still gets back those it needs."""

import pytest

import dfc
from dfc.cardiac.sim.engines.compiled.session import _ColumnSession
from dfc.cardiac.sim.running import checkpoints
from dfc.cardiac.sim.running.live import LiveRun
from dfc.cardiac.sim.running.run import run
from dfc.util.errors import DivergenceError
from tests.cardiac.sim.small import bucket, explosion, in_format, leak

HALF = dfc.dfeFloat(5, 11)


@pytest.fixture(params=[0, 1e9], ids=["always", "never"])
def checkpointing(request, monkeypatch):
    """Jobs of three steps, with a checkpoint after each or after none."""
    monkeypatch.setattr("dfc.cardiac.sim.running.job_cutting.MOST_STEPS", 3)
    monkeypatch.setattr(checkpoints, "LEAST_SECONDS", request.param)
    monkeypatch.setattr(checkpoints, "READS_APART", 0)


def spied(monkeypatch, method):
    """The arguments of each call of that method of a session."""
    calls, usual = [], getattr(_ColumnSession, method)

    def spy(session, *args):
        calls.append(args)
        return usual(session, *args)

    monkeypatch.setattr(_ColumnSession, method, spy)
    return calls


@pytest.mark.parametrize("checkpointing", [1e9], indirect=True)
def test_states_are_loaded_once_and_read_only_for_a_result(checkpointing, monkeypatch):
    loads, reads, jobs = (spied(monkeypatch, name) for name in ("load", "read", "advance"))
    live = LiveRun(*in_format(leak(), HALF, dt=1, engine="native"))
    live.advance(9)
    live.advance(9)
    assert (len(loads), len(reads), [job.steps for (job,) in jobs]) == (1, 2, [0, *[3] * 6])
    live.set(v=8)
    assert dict(live.advance(1).final) == {"cell.v": 6, "clock": 19}
    assert [[*states] for (states,) in loads[1:]] == [["cell.v"]]


@pytest.mark.parametrize("start", [1, 2, 4])
def test_the_step_of_a_divergence_is_found_in_a_later_job(checkpointing, start):
    last = {1: 15, 2: 14, 4: 13}[start]  # the step at which v is 2**15
    live = LiveRun(*in_format(explosion(), HALF, dt=1, engine="native"), initial={"v": start})
    with pytest.raises(DivergenceError, match=f"t = {last + 1} ms") as stop:
        live.advance(20)
    assert stop.value.result.voltage.tolist() == [start << step for step in range(last + 1)]
    assert (live.time, live.state["v"]) == (last, 2**15)
    live.set(v=1)
    assert live.advance(2).final["v"] == 4


def test_control_c_within_a_job_keeps_the_jobs_before_it(checkpointing, monkeypatch):
    jobs, usual = [], _ColumnSession.advance

    def interrupted(session, job):
        jobs.append(usual(session, job))
        if len(jobs) == 3:
            raise KeyboardInterrupt
        return jobs[-1]

    monkeypatch.setattr(_ColumnSession, "advance", interrupted)
    cable = dfc.Tissue(bucket(), 4, dx=1, diffusion=0.25, stimuli=dfc.Stimulus(1, duration=99))
    with pytest.raises(KeyboardInterrupt, match="up to 6 ms") as stop:
        run(*in_format(cable, HALF, dt=1, engine="native"), duration=20)
    assert stop.value.result.final["v"].tolist() == [6] * 4
    assert stop.value.result.voltage[:, 0].tolist() == list(range(6))
