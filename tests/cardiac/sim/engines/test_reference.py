from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

from dfc.cardiac.jobs.interface import Job, Pacing
from dfc.cardiac.model.signature import Port
from dfc.cardiac.sim.engines.compiled import temporal_blocking
from dfc.cardiac.sim.engines.reference import Reference
from dfc.cardiac.tissue.grid import Box, Grid, Mask
from dfc.ir import BOOL, REAL, Builder
from dfc.util.errors import DfcError
from tests.cardiac.sim.engines.jobs import GRIDS, UNPACED, apply_real

STEPS = 21
RECORD = tuple(map(Port, ("output:flow", "state:v", "output:high", "state:w")))


def make_step(grid):
    """v gains the flow w * gain, the stimulus and diffusion; w gains an input."""
    b = Builder("step")
    labels = ("state:v", "state:w", "stimulus", "input:i", "parameter:gain")
    v, w, stimulus, i, gain = (b.add("arg", [], REAL, label=label) for label in labels)
    flow = b.add("mul", [w, gain], REAL)
    b.ret("next:w", b.add("add", [w, i], REAL))
    total = b.add("add", [b.add("add", [v, flow], REAL), stimulus], REAL)
    for axis, weight in grid.weights:
        coupling = b.add("arg", [], REAL, label=f"coupling:{axis}")
        term = b.add("mul", [coupling, b.constant(Fraction(weight), REAL)], REAL)
        total = b.add("add", [total, term], REAL)
    b.ret("next:v", total)
    b.ret("output:flow", flow)
    b.ret("output:high", b.add("lt", [w, v], BOOL))
    return b.finish()


def make_job(grid):
    random = np.random.default_rng(grid.cells)
    box = Box(tuple((0, (size + 1) // 2) for size in grid.shape))
    mask = Mask(np.packbits(random.random(grid.cells) < 0.5).tobytes())
    pacing = Pacing((box, mask), np.array([3, 4, 4, 15, 99]), random.random((5, 2)))
    inputs, parameters = {"i": random.random(STEPS + 1)}, {"gain": random.random(grid.cells)}
    return Job(STEPS, pacing, range(1, STEPS + 1, 4), RECORD, None, inputs, parameters)


def make_states(grid):
    random = np.random.default_rng(0)
    return {name: random.random(grid.cells) for name in "vw"}


def with_numpy(grid, states, job):
    """The value of every label before each step."""
    v, w, history = states["v"], states["w"], []
    for step in range(job.steps + 1):
        flow = w * job.parameters["gain"]
        history.append(dict(zip(RECORD, (flow, v, w < v, w), strict=True)))
        levels = job.pacing.levels[np.searchsorted(job.pacing.ends, step, side="right")]
        regions = zip(levels, job.pacing.regions, strict=True)
        total = v + flow + sum(level * region.cells(grid) for level, region in regions)
        for axis, weight in grid.weights:
            margins = [(int(other == axis),) * 2 for other in range(len(grid.shape))]
            padded = np.pad(v.reshape(grid.shape), margins, mode="reflect")
            inside = np.arange(grid.shape[axis])
            neighbours = padded.take(inside, axis) + padded.take(inside + 2, axis)
            total = total + (neighbours.ravel() - 2 * v) * weight
        v, w = total, w + job.inputs["i"][step]
    return history


def check(grid, job):
    states = make_states(grid)
    before = {name: values.copy() for name, values in states.items()}
    after, outcome = Reference(make_step(grid), grid, "v", as_written=True).run(states, job)
    history = with_numpy(grid, states, job)
    probes = slice(None) if job.probes is None else job.probes
    for label in job.record:
        wanted = [history[step][label][probes] for step in job.samples]
        np.testing.assert_array_equal(outcome.samples[label], wanted)
    for name in "vw":
        np.testing.assert_array_equal(after[name], history[-1][f"state:{name}"])
        np.testing.assert_array_equal(states[name], before[name])
    assert outcome.overflows == ()


LONG = [Grid((1501,), ((0, 0.3),)), Grid((70, 13), ((0, 0.1), (1, 0.2)))]
LONG += [Grid((41, 5, 7), ((0, 0.1), (1, 0.2), (2, 0.1)))]


@pytest.mark.parametrize("grid", GRIDS + LONG, ids=lambda grid: str(grid.shape))
@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("call_work", [400, 10**9])
def test_every_bit_agrees_with_numpy(grid, threads, call_work, monkeypatch):
    monkeypatch.setenv("DFC_THREADS", str(threads))
    for name, size in [("THREAD_WORK", 1), ("START_WORK", 1), ("CHUNK_CELLS", 24)]:
        monkeypatch.setattr(temporal_blocking, name, size)
    monkeypatch.setattr(temporal_blocking, "CALL_WORK", call_work)
    job = make_job(grid)
    check(grid, job)
    check(grid, replace(job, probes=np.array([grid.cells - 1, 0, grid.cells // 2, 0])))


def test_a_job_of_no_steps_with_one_parameter_for_all_cells():
    job = replace(make_job(GRIDS[3]), steps=0, samples=range(1), parameters={"gain": np.ones(1)})
    check(GRIDS[3], job)


@pytest.mark.parametrize("grid", GRIDS[3:5], ids=lambda grid: str(grid.shape))
def test_a_session_goes_on_from_its_last_job_with_what_was_loaded_since(grid):
    """The jobs have odd lengths, a sample at their end, and two programs between them."""
    states, job = make_states(grid), make_job(grid)
    session = Reference(make_step(grid), grid, "v", as_written=True).open()
    session.load(states)
    for number, record in enumerate([RECORD, RECORD, (), RECORD]):
        if number % 2:
            job = replace(job, parameters={"gain": job.parameters["gain"] / 2})
            states["w"] = np.full(grid.cells, 0.25)
            session.load({"w": states["w"]})
        session.advance(replace(job, record=record))
        last = with_numpy(grid, states, job)[-1]
        states = {name: last[f"state:{name}"] for name in "vw"}
        np.testing.assert_equal(session.read(), states)


def test_a_state_that_is_not_finite_is_named():
    grid = Grid((3,))
    job = replace(make_job(grid), pacing=UNPACED, parameters={"gain": np.array([0, 1e308, 0])})
    session = Reference(make_step(grid), grid, "v").open()
    session.load(make_states(grid))
    assert session.diverged() == ()
    session.advance(job)
    assert session.diverged() == ("v",)


def test_a_table_clamps_its_address():
    found = apply_real("rom", [-np.inf, -1, 0, 1, 2, 3, 1e300, np.nan], contents=(5.0, 6.5, 7.0))
    assert found.tolist() == [5, 5, 5, 6.5, 7, 7, 7, 5]


def test_a_bad_thread_count_is_refused(monkeypatch):
    monkeypatch.setenv("DFC_THREADS", "0")
    with pytest.raises(
        DfcError, match="DFC_THREADS must be a whole number from 1 to 1024, not '0'"
    ):
        apply_real("neg", [1.0])
