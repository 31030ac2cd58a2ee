"""Scripts as users write them, for test_scripts.py. The argument names one."""

import json
import os
import signal
import sys
import tracemalloc
import warnings
from pathlib import Path

import numpy as np
import pytest
from mpi4py import MPI

import dfc
from dfc.cardiac.sim.engines.divided import engine
from dfc.cardiac.sim.engines.divided.block import RankBlock
from tests.cardiac.sim.engines.divided.cases import ball, fibres
from tests.cardiac.sim.small import mitchell_schaeffer
from tests.designs import bits

comm = MPI.COMM_WORLD
PULSE = dfc.Stimulus(0.5, duration=1, region=np.s_[:9])
STEP = {"dt": 0.05, "method": "euler"}


def sheet(shape=(40, 33), **more):
    given = {"dx": 0.5, "diffusion": 0.1, "stimuli": PULSE, "activation": 0.5} | more
    return dfc.Tissue(mitchell_schaeffer(), shape, **given)


def assert_same(actual, expected):
    assert bits(actual) == bits(expected) and np.array_equal(actual.voltage, expected.voltage)
    for name, values in vars(expected.compressed).items():
        assert np.array_equal(getattr(actual.compressed, name), values), name


def at_round(number, rank, action):
    """Makes one rank do something in the middle of a job."""
    usual, calls = RankBlock.advance, []

    def advance(self, job, **options):
        calls.append(job)
        if comm.rank == rank and len(calls) == number:
            action()
        return usual(self, job, **options)

    return advance


def whole_runs():
    """The default step, a file, and a resume on fewer ranks."""
    first = dfc.simulate(sheet() if comm.rank == 0 else None, duration=4, comm=comm)
    first.save(f"first{comm.rank}.npz")
    assert len(set(comm.allgather((first.dt, len(first.t), json.dumps(first.provenance))))) == 1
    if comm.rank:
        with pytest.raises(dfc.DfcError, match="Only rank 0's result holds the values of v"):
            first.voltage  # noqa: B018
    pair = comm.Split(comm.rank < 2)
    earlier = dfc.load_result("first0.npz") if comm.rank == 0 else first
    if comm.rank < 2:
        second = dfc.simulate(sheet(), duration=4, resume=earlier, comm=pair)
    if comm.rank == 0:
        alone = dfc.simulate(sheet(), duration=4)
        assert_same(first, alone)
        assert_same(second, dfc.simulate(sheet(), duration=4, resume=alone))
        assert first.provenance["options"] == alone.provenance["options"] | {"ranks": comm.size}
        assert [path.name for path in Path().glob("*.npz")] == ["first0.npz"]


def refusals():
    with pytest.raises(dfc.DfcError, match="comm= cannot solve for the extracellular potential"):
        dfc.simulate(sheet(extracellular=0.2), duration=1, comm=comm)
    with pytest.raises(dfc.DfcError, match=r"The probe \[99, 0\] is outside"):
        dfc.simulate(sheet(), duration=1, **STEP, probes=[(99, 0)], comm=comm)


def stops():
    """A rank fails, and then one is interrupted, while its neighbours wait for its halo."""
    with pytest.MonkeyPatch.context() as patch:
        for rank in (0, 1):
            patch.setattr(RankBlock, "advance", at_round(9, rank, lambda: 1 / 0))
            with pytest.raises(dfc.DfcError, match=f"Rank {rank} failed: ZeroDivisionError"):
                dfc.simulate(sheet(), duration=1e5, sample=None, **STEP, comm=comm)
            patch.undo()
        patch.setattr("dfc.cardiac.sim.running.job_cutting.MOST_STEPS", 16)
        interrupt = at_round(30, 1, lambda: os.kill(os.getpid(), signal.SIGINT))
        patch.setattr(RankBlock, "advance", interrupt)
        with pytest.raises(KeyboardInterrupt) as stop:
            dfc.simulate(sheet(), duration=1000, sample=0.2, **STEP, comm=comm)
    if comm.rank == 0:
        part = stop.value.result
        same = dfc.simulate(sheet(), duration=part.snapshot.time, sample=0.2, **STEP)
        assert 0 < part.snapshot.time < 1000 and bits(part) == bits(same)
        assert np.array_equal(part.voltage, same.voltage[: len(part.t)])


def memory():
    """Rank 0 takes little more than the others, to run, save, load and resume many states."""
    model, shape = dfc.Model("many"), (400, 400)
    for number in range(24):
        state = model.state(f"x{number}" if number else "v", 1.0)
        model.ode(state, -state / (number + 1))
    mask = np.ones(shape, bool)
    mask[0, 0] = False
    tissue = dfc.Tissue(model, shape, dx=1, diffusion=1, mask=mask)
    run, whole = {"duration": 0.1, "probes": [(1, 1)], **STEP, "comm": comm}, 8 * 24 * mask.size
    dfc.simulate(tissue, **run).save("warm.npz")  # so that no import or compiling is counted
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("dfc.cardiac.sim.results.result.LARGE_STATES", whole // 2)
        tracemalloc.start()
        earlier = dfc.load_result("warm.npz") if comm.rank == 0 else None
        dfc.simulate(tissue, **run, resume=earlier).save("resumed.npz")
        first, *others = comm.allgather(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert first - max(others) < whole / 4, (first, others, whole)


def everyday():
    whole_runs()
    refusals()
    stops()
    memory()


def on_a_device():
    """Each rank has an OpenCL device, and the boxes are split so that the exchange overlaps."""
    shape = (70, 41)
    tissue = sheet(shape, mask=ball(shape), periodic=(False, True), **fibres(shape), dx=1)
    run = {"duration": 3, "sample": 0.35, **STEP}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(engine, "GPU_ROUND", engine.RoundCosts(1e4, 1e9, 99))
        divided = dfc.simulate(tissue, **run, device=sys.argv[2], comm=comm)
    if comm.rank == 0:
        assert divided.provenance["options"]["device"] == sys.argv[2]
        assert_same(divided, dfc.simulate(tissue, **run))


def tuned():
    """A design in fixed point, which the test has saved. It is driven until it saturates."""
    design, run = dfc.load_design("design"), {"duration": 8, "probes": [(20, 9), (1, 30)]}
    blast = [dfc.Stimulus(0.5, start=1, duration=50, region=np.s_[20:, 12:])]
    with warnings.catch_warnings(action="ignore"):
        divided = design.run(**run, comm=comm)
        with pytest.raises(dfc.DfcError, match="left the range") as together:
            design.run(duration=60, stimuli=[*blast * 2], comm=comm)
    if comm.rank == 0:
        assert_same(divided, design.run(**run, engine="golden"))
        with pytest.raises(dfc.DfcError) as alone:
            design.run(duration=60, stimuli=[*blast * 2])
        assert repr(together.value) == repr(alone.value)
        assert bits(together.value.result) == bits(alone.value.result)


if __name__ == "__main__":
    globals()[sys.argv[1]]()
    if comm.gather(True) == [True] * comm.size:
        print("passed")
