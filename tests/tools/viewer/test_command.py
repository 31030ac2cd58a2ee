import re
import signal
import subprocess
import sys
from types import SimpleNamespace

import meshio
import numpy as np
import pytest

import dfc
from dfc.tools.cli import main
from dfc.tools.viewer.server import Server
from tests.tools.viewer.scenes import block, leaky_design, post, ramp_run


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("view")
    mesh = block(1)
    meshio.write_points_cells(folder / "cube.vtu", mesh.points, [("tetra", mesh.tetrahedra)])
    leaky_design().save(folder / "design")
    ramp_run().save(folder / "run.npz")
    ramp_run(sample=None).save(folder / "unsampled.npz")
    np.savez(folder / "other.npz", x=[1])
    return folder


@pytest.fixture
def view(folder, monkeypatch, capsys):
    """Gives the scene that a command line would serve, or else its message."""
    monkeypatch.chdir(folder)
    scenes = []
    monkeypatch.setattr(Server, "serve_forever", lambda server: scenes.append(server.scene))

    def run(line):
        with pytest.raises(SystemExit) as stop:
            main(["view", "--no-browser", *line.split()])
        assert stop.value.code == (0 if scenes else 2)
        return scenes.pop() if scenes else capsys.readouterr().err

    return run


def test_a_mesh_takes_its_options(view):
    scene = view("cube.vtu --scale 10 --refine 1 --span 700 --delay-per-mm 0.5")
    assert scene.subtitle == "27 points, 10 × 10 × 10 mm"
    assert (scene.live.span, scene.live.delay_per_mm) == (700, 0.5)


@pytest.mark.slow
def test_a_mesh_runs_on_the_kernel(view):
    frames = []
    for scene in (view("cube.vtu --engine native"), view("cube.vtu")):
        scene.act({"do": "set", "name": "delay_per_mm", "value": 10})
        scene.advance(15)
        frames.append(scene.frame()["levels"].tolist())
    assert frames[0] == frames[1] and len(set(frames[0])) == 4


def test_a_design_takes_its_options(view):
    pulse = "amplitude=8,duration=0.125,region=0x0"
    scene = view(f"design --engine Golden --set tau=1 --set v=2 --stimulus {pulse}")
    scene.advance(1)
    assert scene.live.state["v"][0, :2].tolist() == [2.75, 1.75]
    assert scene.sliders["amplitude"].value == 8 and "golden" in scene.subtitle


def test_a_saved_run_is_played(view):
    assert view("run.npz").subtitle == "4 × 6 cells, 21 samples"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("absent.vtu", "There is no absent.vtu"),
        (".", "design.json"),
        ("other.npz", "not a run"),
        ("unsampled.npz", "no samples"),
        ("run.npz --span 5", "--span does not apply"),
        ("design --refine 1", "--refine does not apply"),
        ("design --engine quick", "no engine 'quick'"),
        ("design --set rate=2", "runtime="),
        ("design --set tau=99", "compiled for 1 to 16"),
        ("design --set tua=2", "cell.tau"),
        ("cube.vtu --set v=1", "--set does not apply"),
        ("cube.vtu --engine quick", "no engine 'quick'"),
        ("cube.vtu --spacing 3", "--spacing does not apply"),
        ("cube.vtu --refine -1", "--refine must be 0 or more"),
        ("cube.vtu --scale 0", "--scale must be greater than 0"),
    ],
)
def test_mistakes(view, line, message):
    assert message in view(line)


def test_a_kernel_has_nothing_to_show(view, tmp_path):
    @dfc.kernel
    def copy(k):
        k.output("y", k.input("x", dfc.dfeUInt(4)))

    dfc.compile(copy).save(tmp_path / "copy")
    assert "holds a kernel" in view(str(tmp_path / "copy"))


def test_it_serves_the_ventricles_until_ctrl_c():
    command = [sys.executable, "-m", "dfc", "view", "--spacing", "8", "--no-browser"]
    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        text=True,
        # A suite that runs in the background would hand on its deafness to Ctrl-C.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            port = int(re.search(r"http://127\.0\.0\.1:(\d+)/", process.stdout.readline())[1])
            server = SimpleNamespace(server_address=("127.0.0.1", port))
            assert post(server, "/describe", {})["colourings"] == ["wave", "regions"]
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 0
        finally:
            process.kill()
