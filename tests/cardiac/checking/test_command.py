"""`dfc check`."""

import json

import numpy as np
import pytest

import dfc
from dfc.tools.cli import main
from dfc.tools.cli.calibration import calibration_runs


def test_the_command(cell, tmp_path, capsys):
    def command(*words):
        with pytest.raises(SystemExit) as stop:
            main(["check", *words, "--duration", "600", "--stimulus", "amplitude=2,duration=1"])
        return stop.value.code, capsys.readouterr()

    folder = str(cell.save(tmp_path / "design"))
    code, printed = command(folder)
    assert code == 0 and "Precision, against float64" in printed.out
    code, printed = command(folder, "--tolerance", "1e-6", "--json")
    assert code == 1 and not json.loads(printed.out)["precision"]["APD90"]["passed"]
    code, printed = command("karma", "--dt", "0.1")
    assert code == 0 and "Step, against dt / 2" in printed.out
    code, printed = command(folder, "--shape", "8")
    assert code == 2 and "--shape does not apply to a design" in printed.err


def test_it_checks_the_rest_of_a_saved_experiment(tmp_path, capsys):
    def command(line):
        with pytest.raises(SystemExit):
            main(line.split())
        return capsys.readouterr().out

    line = "karma --shape 16 --dx 0.5 --diffusion 0.1 --set tau_n=100 --dt 0.1 --duration 20"
    line += " --stimulus amplitude=3,start=21,duration=1,region=:4"
    command(f"simulate {line} --out {tmp_path}/a.npz")
    taken = json.loads(command(f"check --resume {tmp_path}/a.npz --json"))
    assert taken == json.loads(command(f"check {line} --resume {tmp_path}/a.npz --json"))
    assert taken != json.loads(command(f"check --resume {tmp_path}/a.npz --diffusion 0 --json"))


@pytest.mark.slow
def test_the_remedy_works_from_the_command_line(cell, tmp_path, capsys, monkeypatch):
    def command(line):
        with pytest.raises(SystemExit) as stop:
            main(line.split())
        return stop.value.code, capsys.readouterr().err

    monkeypatch.chdir(tmp_path)
    cell.save("usual")
    held = "--duration 5000 --stimulus amplitude=0.068,duration=5000"
    assert "--calibrate" in command(f"run usual {held} --out held.npz")[1]
    assert command("compile karma --calibrate held.npz --out mended")[0] == 0
    assert "misses" not in command(f"run mended {held} --out again.npz")[1]
    assert command(f"check mended {held}")[0] == 0


def test_a_saved_run_as_a_calibration_run(tmp_path):
    cells, pulse = dfc.Tissue(dfc.models.karma(), 3), dfc.Stimulus(2, duration=1, region=np.s_[:1])
    usual = {"tau_u": cells.model.parameters["tau_u"], "tau_n": [200, 220, 240]}
    first = dfc.simulate(cells, duration=5, dt=0.1, stimuli=pulse, parameters=usual)
    second = dfc.simulate(cells, duration=7, resume=first, initial={"n": 0.5}, probes=[2])
    paths = [tmp_path / "first.npz", tmp_path / "second.npz"]
    first.save(paths[0])
    second.save(paths[1])

    _, run = calibration_runs(paths, cells)
    assert list(run["parameters"]) == ["tau_n"]  # the other may be built in
    np.testing.assert_array_equal(dfc.simulate(cells, **run).voltage, second.voltage)
    with pytest.raises(dfc.DfcError, match="went on from a run that ended at 5 ms"):
        calibration_runs(paths[1:], cells)
    with pytest.raises(dfc.DfcError, match=r"a run of shape \(3,\)"):
        calibration_runs(paths, dfc.Tissue(cells.model, 4))
