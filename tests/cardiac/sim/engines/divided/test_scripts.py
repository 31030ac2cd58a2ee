"""`comm=` in scripts. The assertions are in programs.py, which every rank runs."""

import pytest

import dfc
from tests.cardiac.sim.engines.divided.cases import ball, fibres
from tests.cardiac.sim.small import mitchell_schaeffer
from tests.designs import small_design
from tests.ranks import on_ranks
from tests.sim.gpu.devices import device


def passes(ranks, folder, *arguments):
    program = "tests.cardiac.sim.engines.divided.programs"
    done = on_ranks(ranks, "-m", "mpi4py", "-m", program, *arguments, cwd=folder)
    assert (done.returncode, done.stdout) == (0, "passed\n"), done.stderr


@pytest.mark.ci
def test_runs_resumes_refusals_failures_and_interrupts(tmp_path):
    passes(3, tmp_path, "everyday")


@pytest.mark.ci
def test_each_rank_can_use_a_gpu(tmp_path):
    passes(2, tmp_path, "on_a_device", device())


@pytest.mark.slow
def test_a_tuned_design_has_goldens_bits_and_saturates_where_it_does_alone(tmp_path):
    shape, pulse = (41, 35), dfc.Stimulus(0.5, duration=1, region=(slice(9),))
    given = {"dx": 1, "mask": ball(shape), "stimuli": pulse, "activation": 0.5, **fibres(shape)}
    tissue = dfc.Tissue(mitchell_schaeffer(), shape, **given)
    dfc.compile(tissue, dt=0.05, method="euler", pipes=1).save(tmp_path / "design")
    passes(4, tmp_path, "tuned")


def test_what_cannot_be_divided_refuses_comm():
    design, comm = small_design(), object()
    for call in (
        lambda: design.open(comm=comm),
        lambda: design.cosim(duration=1, engine="native", comm=comm),
        lambda: design.run_time(duration=1, comm=comm),
        lambda: dfc.check(design, duration=1, comm=comm),
        lambda: dfc.analysis.restitution_s1_s2(design, [400], comm=comm),
    ):
        with pytest.raises(dfc.DfcError, match="has no option 'comm'"):
            call()
