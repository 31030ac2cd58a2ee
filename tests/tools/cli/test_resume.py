"""`--resume`, and runs that are stopped or cannot be written."""

import os
import pty
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import dfc
from dfc.cardiac import simulation
from dfc.cardiac.sim.engines.reference import Reference
from dfc.cardiac.sim.results import result as result_module
from dfc.cardiac.sim.running import job_cutting, plan
from dfc.cardiac.sim.running import run as driver
from tests.paths import ROOT
from tests.tools.cli.test_commands import CABLE, command  # noqa: F401

MMT = """[[model]]
c.v = 0
c.w = 0.25
[c]
t = 0 bind time
leak = 0.5
dot(v) = -v * leak - w / 8
    label membrane_potential
dot(w) = (v - w) / 4
"""
DRIVEN = """
import dfc
model = dfc.Model("driven")
v = model.state("v", 0.0)
model.ode(v, model.input("drive", range=(0, 1)) - v * model.parameter("leak", 0.5))
"""
STEP = "--dt 0.125 --method euler"
SHEET = f"--mask mask.npy --dx 1 --diffusion rates.npy --periodic y --activation 0.5 {STEP}"
SHEET += " --stimulus amplitude=1,duration=0.5,period=1,region=:3x: --set leak=0.3,w=1"
SHEET += " --probe 1x2,4x4 --record w --sample 0.375"


@pytest.fixture
def run(command):  # noqa: F811
    """Runs a line that must succeed, and gives the result in its --out."""
    Path("a model.mmt").write_text(MMT)
    Path("driven.py").write_text(DRIVEN)
    np.save("mask.npy", np.arange(1200).reshape(40, 30) != 35)
    np.save("rates.npy", np.linspace(0.1, 1, 1200).reshape(40, 30))

    def succeed(line):
        status, succeed.said = command(line)
        assert status == 0, succeed.said
        return dfc.load_result(shlex.split(line)[-1])

    return succeed


def assert_same(actual, expected):
    assert (
        actual.t.tolist() == expected.t.tolist() and actual.traces.keys() == expected.traces.keys()
    )
    for name, trace in expected.traces.items():
        assert actual[name].tobytes() == trace.tobytes()
    assert_same_end(actual, expected)


def assert_same_end(actual, expected):
    assert actual.snapshot.time == expected.snapshot.time and actual.grid == expected.grid
    assert actual.snapshot.values.keys() == expected.snapshot.values.keys()
    for name, values in expected.snapshot.values.items():
        assert actual.snapshot.values[name].tobytes() == values.tobytes()


def test_a_chain_of_resumes_takes_everything_from_the_file(run, monkeypatch):
    whole = run(f"simulate 'a model.mmt' {SHEET} --duration 4.5 --out whole.npz")
    run(f"simulate 'a model.mmt' {SHEET} --duration 1.5 --out runs/1.npz")
    Path("mask.npy").unlink()
    monkeypatch.chdir("runs")
    second = run("simulate --resume 1.npz --append --out 2.npz")
    assert second.t[0] == 0 and second.t[-1] == 3
    assert_same(run("simulate --resume 2.npz --append --out deeper/3.npz"), whole)


def test_the_same_command_again_does_not_apply_its_initial_state_again(run):
    line = f"simulate 'a model.mmt' {SHEET}"
    run(f"{line} --duration 1.5 --out 1.npz")
    run(f"{line} --duration 1.5 --resume 1.npz --out 2.npz")
    third = run(f"{line} --duration 1.5 --resume 2.npz --out 3.npz")
    assert "c.w=1 was applied in 2.npz" in run.said
    assert_same_end(third, run(f"{line} --duration 4.5 --out whole.npz"))
    assert (run("simulate --resume 3.npz --set w=2 --duration 0 --out 4.npz").final["w"] == 2).all()


def test_what_is_given_wins(run):
    run(f"simulate 'a model.mmt' {SHEET} --duration 1 --out 1.npz")
    line = "--set leak=0.5 --stimulus none --diffusion 0 --probe all --record none --sample auto"
    second = run(f"simulate --resume 1.npz {line} --duration 0.125 --out 2.npz")
    v, w = (dfc.load_result("1.npz").final[name] for name in "vw")
    assert [*second.traces] == ["c.v"] and second.voltage.shape == (2, 40, 30)
    inside = second.grid.inside
    np.testing.assert_allclose(second.final["v"][inside], (v - (v / 2 + w / 8) / 8)[inside])


def test_a_setting_is_kept_in_python_and_by_a_design(run, command):  # noqa: F811
    whole = run(f"simulate {CABLE} --set leak=0.25 --duration 4 --out whole.npz")
    first = run(f"simulate {CABLE} --set leak=0.25 --duration 0.5 --out 1.npz")
    cable = dfc.Tissue(dfc.load("a model.mmt"), 11, dx=1, diffusion=1)
    assert first.provenance["options"]["parameters"] == {"leak": 0.25}
    scope = {}
    exec(Path("cell.py").read_text(), scope)
    second = dfc.simulate(cable.changed(model=scope["model"]), duration=3.5, resume=first)
    np.testing.assert_allclose(second.final["v"], whole.final["v"], rtol=1e-12)

    assert command(f"compile {CABLE} --precision 8,24 --runtime leak=0:1 --out free")[0] == 0
    run("run free --resume 1.npz --duration 1.5 --engine golden --out 2.npz")
    third = run("run --resume 2.npz --duration 2 --out 3.npz")
    np.testing.assert_allclose(third.final["v"], whole.final["v"], atol=1e-6)
    assert third.provenance["options"]["engine"] == "golden"

    assert command(f"compile {CABLE} --precision 8,24 --out free")[0] == 0
    assert "has changed since" in command("run --resume 2.npz --out 4.npz")[1]
    assert "--set leak=0.5" in command("run free --resume 1.npz --out 4.npz")[1]
    run("run free --resume 1.npz --set leak=0.5 --out 4.npz")


def test_a_run_from_python_gives_its_tissue(run):
    pulse = dfc.Stimulus(1, duration=1, period=2, region=np.s_[:2])
    sheet = dfc.Tissue(
        dfc.load("a model.mmt"), (5, 4), dx=1, diffusion=(1, 0.5), fibres=(1, 2), stimuli=pulse
    )
    options = {"dt": 0.125, "method": "euler", "parameters": {"leak": np.eye(5, 4)}}
    dfc.simulate(sheet, duration=1.5, **options).save("1.npz")
    second = run("simulate 'a model.mmt' --resume 1.npz --out 2.npz")
    assert_same_end(second, dfc.simulate(sheet, duration=3, **options))


def test_a_script_is_not_run_because_a_file_names_it(run, command):  # noqa: F811
    run(f"simulate {CABLE} --duration 1 --out 1.npz")
    with Path("cell.py").open("a") as script:
        script.write("open('ran', 'w').close()")
    status, said = command("simulate --resume 1.npz --out 2.npz")
    assert status == 2 and "SOURCE: cell.py:model" in said and not Path("ran").exists()
    assert run("simulate cell.py:model --resume 1.npz --out 2.npz").voltage.shape == (9, 11)


@pytest.mark.parametrize(
    ("name", "option"), [("a model.mmt", "SOURCE"), ("rates.npy", "--diffusion")]
)
def test_a_file_that_has_changed_or_gone_is_not_taken(run, command, name, option):  # noqa: F811
    run(f"simulate 'a model.mmt' {SHEET} --duration 0 --out 1.npz")
    with Path(name).open("a") as file:
        file.write("\n")
    assert f"has changed since. Give {option}" in command("simulate --resume 1.npz --out 2.npz")[1]
    Path(name).unlink()
    assert "no longer there" in command("simulate --resume 1.npz --out 2.npz")[1]


def test_a_file_with_no_provenance_gives_only_its_state(run, command):  # noqa: F811
    shutil.copy(ROOT / "tests" / "format1/first.npz", "1.npz")
    assert "Name it as SOURCE" in command("simulate --resume 1.npz --duration 1 --out 2.npz")[1]
    assert "--duration" in command("simulate karma --shape 8 --resume 1.npz --out 2.npz")[1]
    second = run("simulate karma --shape 8 --resume 1.npz --duration 1 --out 2.npz")
    assert second.t[0] == dfc.load_result("1.npz").snapshot.time and not second.grid.weights


def test_the_same_command_writes_the_same_bytes_in_any_folder(run, monkeypatch):
    line = f"simulate 'a model.mmt' {SHEET} --duration 1 --out a.npz"
    shutil.copytree(".", "copy")
    run(line)
    monkeypatch.chdir("copy")
    run(line)
    assert Path("a.npz").read_bytes() == Path("../a.npz").read_bytes()


@pytest.fixture
def stop(command, monkeypatch):  # noqa: F811
    """Runs a line with a signal during its third job, and gives the line that finishes it."""
    monkeypatch.setattr(job_cutting, "MOST_STEPS", 4)
    usual, do = signal.signal(signal.SIGINT, signal.default_int_handler), driver._Tally.do

    def stopped(line, number=signal.SIGINT):
        done = []

        def signalled(tally, *args, **options):
            if len(done) == 2:
                signal.raise_signal(number)
            done.append(do(tally, *args, **options))

        with monkeypatch.context() as patch:
            patch.setattr(driver._Tally, "do", signalled)
            status, said = command(line)
        assert status == 128 + number, said
        return said.splitlines()[-1].removeprefix("dfc ")

    yield stopped
    signal.signal(signal.SIGINT, usual)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_the_command_after_a_signal_finishes_the_run(run, stop, number):
    line = f"simulate 'a model.mmt' {SHEET} --record-from 0.5 --duration 5"
    whole = run(f"{line} --out whole.npz")
    finish = stop(f"""{line} --out "it's $HOME.npz" """, number)
    assert dfc.load_result("it's $HOME.partial.npz").snapshot.time == 1
    finish = stop(finish, number)
    assert dfc.load_result("it's $HOME.partial2.npz").snapshot.time == 2
    assert_same(run(finish), whole)


def test_a_step_that_dfc_chose_is_not_chosen_again_to_finish(run, command, monkeypatch):  # noqa: F811
    line = (
        "simulate cell.py --shape 3 --set leak=0.3 --stimulus amplitude=1,duration=1 --duration 9"
    )
    whole, do = run(f"{line} --out whole.npz"), driver._Tally.do

    def interrupted(tally, step, *args, **options):
        if step and tally.setup.grid.shape == (3,):
            raise KeyboardInterrupt
        do(tally, step, *args, **options)

    with monkeypatch.context() as patch:
        patch.setattr(plan, "job_length", lambda _, cells, *__: 7 if cells == 3 else 10**5)
        patch.setattr(driver._Tally, "do", interrupted)
        finish = command(f"{line} --out a.npz")[1].splitlines()[-1].removeprefix("dfc ")
    asked, choose = [], simulation.choose_stepping
    monkeypatch.setattr(
        simulation, "choose_stepping", lambda *x, **y: asked.append(x[1:]) or choose(*x, **y)
    )
    finished = run(finish)
    assert_same(finished, whole)
    assert asked == [(whole.dt, whole.method)]
    assert finished.provenance["options"]["chosen"] == ["dt", "method"]


@pytest.mark.parametrize("sample", ["none", "5"])
def test_the_finished_run_has_the_maps_of_a_whole_one(run, stop, sample):
    line = "simulate karma --dt 0.1 --method euler --shape 12 --dx 0.5 --diffusion 0.11"
    line += f" --stimulus amplitude=3,duration=1,region=:3 --duration 20 --sample {sample}"
    expected = dfc.analysis.activation_times(run(f"{line} --out whole.npz"))
    actual = dfc.analysis.activation_times(run(stop(f"{line} --out a.npz")))
    assert expected.min() < 0.8 < expected.max()  # it stopped in between
    np.testing.assert_allclose(actual, expected, atol=0.01, equal_nan=False)


@pytest.mark.slow
def test_it_finishes_a_series_on_a_shortened_design(run, stop, command):  # noqa: F811
    np.savetxt("drive.csv", np.linspace(0, 1, 24))
    tissue = f"driven.py --shape 6 --dx 1 --diffusion 1 {STEP}"
    assert command(f"compile {tissue} --precision 6,12 --runtime leak=0:1 --out out")[0] == 0
    line = "run out --cells 4 --set leak=0.1 --set v=0.5 --input drive=drive.csv --duration 3"
    whole, finish = run(f"{line} --out whole.npz"), stop(f"{line} --out a.npz")
    assert_same(run(finish), whole)
    assert "was a series" in command("run --resume a.npz --out b.npz")[1]


def test_a_finished_run_that_cannot_be_written_is_saved_elsewhere(run, command, monkeypatch):  # noqa: F811
    line = f"simulate {CABLE} --duration 1"
    expected, finish = run(f"{line} --out expected.npz"), Reference.open

    def blocked(engine):
        Path("results").touch()  # a file now stands where the folder was to be made
        return finish(engine)

    monkeypatch.setattr(Reference, "open", blocked)
    Path("a.rescued.npz").write_text("an earlier one")
    status, said = command(f"{line} --out results/a.npz")
    assert status == 2 and "is in a.rescued2.npz" in said
    assert_same(dfc.load_result("a.rescued2.npz"), expected)


def test_a_signal_during_the_last_write_does_not_lose_the_run(run, monkeypatch):
    write = result_module.write_archive

    def signalled(*args):
        signal.raise_signal(signal.SIGTERM)
        write(*args)

    monkeypatch.setattr(result_module, "write_archive", signalled)
    assert run(f"simulate {CABLE} --duration 1 --out a.npz").t[-1] == 1
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--duration 1e6 --out " + "a" * 300 + ".npz", "name too long"),
        ("--duration 1e12 --sample 0.125 --out a.npz", "GiB, and"),
    ],
    ids=["name", "room"],
)
def test_the_destination_is_checked_before_the_run(command, monkeypatch, line, message):  # noqa: F811
    monkeypatch.setattr(Reference, "open", None)
    status, said = command(f"simulate {CABLE} {line}")
    assert status == 2 and message in said


LONG = "simulate karma --dt 0.1 --method euler --dx 0.5 --shape 64x64 --diffusion 0.11 --probe 9x9"
LONG += " --stimulus amplitude=3,duration=1,period=300,region=:3x:3 --sample 7"


def start(arguments, **options):
    def heed():  # a parent may ignore them
        for number in (signal.SIGINT, signal.SIGHUP):
            signal.signal(number, signal.SIG_DFL)

    return subprocess.Popen([sys.executable, "-m", "dfc", *arguments], preexec_fn=heed, **options)


@pytest.mark.slow
def test_a_real_signal_and_a_real_shell(run):
    line = f"{LONG} --spiral --duration 1e7 --out 'long run.npz'"
    with start(shlex.split(line), stderr=subprocess.PIPE, text=True) as process:
        next(said for said in process.stderr if "Running" in said and "%" in said)
        process.terminate()
        finish = process.communicate()[1].splitlines()[-1]
    stopped = dfc.load_result("long run.partial.npz").snapshot.time
    assert process.returncode == 143 and stopped > 0
    finish = finish.replace(f"--duration {1e7 - stopped:.15g}", "--duration 50")
    subprocess.run(f"{shlex.quote(sys.executable)} -m {finish}", shell=True, check=True)
    whole = run(f"{LONG} --spiral --duration {stopped + 50:.12g} --out whole.npz")
    assert_same(dfc.load_result("long run.npz"), whole)


@pytest.mark.slow
def test_a_terminal_that_closes(run):
    ours, theirs = pty.openpty()
    line = f"{LONG} --duration 1e7 --out a.npz".split()
    terminal = {"stdout": theirs, "stderr": theirs, "env": os.environ | {"TERM": "xterm"}}
    with start(line, **terminal) as process:
        os.close(theirs)
        shown = b""
        while b"0:00:01" not in shown.partition(b"Running")[2]:
            shown += os.read(ours, 1000)
        os.close(ours)
        process.send_signal(signal.SIGHUP)
    kept = dfc.load_result("a.partial.npz")
    assert_same_end(kept, run(f"{LONG} --duration {kept.snapshot.time} --out whole.npz"))
