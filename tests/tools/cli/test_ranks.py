"""`--mpi`, as a user types it."""

import shlex
import signal
import time

import numpy as np
import pytest

import dfc
from dfc.tools.cli import main
from tests.designs import bits, small_design
from tests.ranks import SECONDS, launched, on_ranks

SHEET = "karma --shape 150x160 --dx 0.5 --diffusion 0.11 --dt 0.05 --method euler"
SHEET += " --stimulus amplitude=3,duration=1,period=400,region=:5x: --probe 9x9 --sample 5"
# Several commands in one launch, each followed by its status on every rank.
COMMANDS = """
import shlex, sys
from dfc.tools.cli import main
from mpi4py.MPI import COMM_WORLD as comm
for command in sys.argv[1:]:
    try:
        main([*shlex.split(command), "--mpi"])
    except SystemExit as exit:
        if statuses := comm.gather(exit.code):
            print("status", *statuses)
"""


def alone(command):
    with pytest.raises(SystemExit) as exit:
        main(shlex.split(command))
    assert not exit.value.code


def test_a_design_resumes_on_other_ranks_and_each_mistake_is_told_once(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    small_design().save("design")
    alone("run design --duration 0.5 --out first.npz")
    done = on_ranks(
        3,
        *("-c", COMMANDS),
        "run --resume first.npz --append --out second.npz",
        "run absent --duration 1 --out no.npz",
        "run design --duraton 1 --out no.npz",
        "run design --duration 1 --engine golden --out no.npz",
    )
    statuses = [line for line in done.stdout.splitlines() if line.startswith("status")]
    assert statuses == ["status 0 0 0", *["status 2 0 0"] * 3], done.stderr
    assert done.stdout.count("Wrote second.npz") == 1 and not (tmp_path / "no.npz").exists()
    for text in ("absent", "No such option", '"golden" cannot'):
        assert sum(text in line for line in done.stderr.splitlines()) == 1, done.stderr
    assert dfc.load_result("second.npz").provenance["options"]["ranks"] == 3
    alone("run --resume second.npz --append --out third.npz")
    third, whole = dfc.load_result("third.npz"), small_design().run(duration=1.5)
    assert bits(third) == bits(whole) and np.array_equal(third.voltage, whole.voltage)


@pytest.mark.parametrize(
    "number",
    [
        pytest.param(signal.SIGINT, marks=pytest.mark.ci),
        pytest.param(signal.SIGTERM, marks=pytest.mark.slow),
    ],
)
def test_a_signal_to_mpiexec_saves_the_run_so_far(number, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    quick = "import dfc.util.progress as p; p.QUIET_SECONDS = 1; import dfc.__main__"
    command = f"simulate {SHEET} --duration 1000000 --out run.npz --mpi"
    with launched(3, "-c", quick, *command.split()) as process:
        while "Running" not in (line := process.stderr.readline()):
            assert line
        time.sleep(0.2)
        process.send_signal(number)
        _, told = process.communicate(timeout=SECONDS)
    assert process.returncode == 128 + number and "Traceback" not in told, told
    assert told.count("Stopped at") == 1 and "mpiexec -n 3 dfc simulate karma --mpi" in told
    part = dfc.load_result("run.partial.npz")
    alone(f"simulate {SHEET} --duration {part.snapshot.time} --out same.npz")
    same = dfc.load_result("same.npz")
    assert part.snapshot.time > 0 and bits(part) == bits(same)
    assert np.array_equal(part.voltage, same.voltage[: len(part.t)])
