from pathlib import Path

import numpy as np
import pytest

import dfc
from tests.tools.cli.test_commands import command  # noqa: F401

KARMA = "simulate karma --dt 0.1 --method euler --dx 0.5"
PACED = "--stimulus amplitude=3,duration=1,region=:3x:3"


@pytest.fixture
def run(command):  # noqa: F811
    def succeed(line):
        status, said = command(line)
        assert status == 0, said
        return dfc.load_result("run.npz")

    return succeed


def test_the_options_give_the_tissue_that_python_does(run):
    mask, rates = np.arange(48).reshape(8, 6) != 20, np.linspace(0.1, 0.2, 48).reshape(8, 6)
    np.save("mask.npy", mask)
    np.save("rates.npy", rates)
    pulse = dfc.Stimulus(3, duration=1, region=np.s_[:3, :3])
    for text, options in {
        "--diffusion rates.npy --periodic Y": {"diffusion": rates, "periodic": (False, True)},
        "--diffusion 0.2x0.1 --fibres 2x-1": {"diffusion": (0.2, 0.1), "fibres": (2, -1)},
    }.items():
        actual = run(f"{KARMA} {PACED} --mask mask.npy {text} --duration 9 --out run.npz")
        sheet = dfc.Tissue(dfc.models.karma(), (8, 6), dx=0.5, mask=mask, stimuli=pulse, **options)
        expected = dfc.simulate(sheet, duration=9, dt=0.1, method="euler")
        assert actual.grid == sheet.grid and np.array_equal(actual.voltage, expected.voltage)


def test_a_mesh_becomes_the_mask(run):
    dfc.Mesh(np.r_[[[0, 0, 0]], np.eye(3)], [[0, 1, 2, 3]]).save("corner.vtu")
    line = f"{KARMA} {PACED} --mesh corner.vtu --scale 3.1 --diffusion 0.1 --activation 1"
    result = run(f"{line} --duration 20 --sample none --out run.npz")
    inside = np.indices(result.snapshot.shape).sum(axis=0) <= 6
    assert not len(result.t)
    assert np.array_equal(np.isfinite(dfc.analysis.activation_times(result)), inside)
    run("plot run.npz --show activation --out map.png")
    run("export run.npz --out run.vti")
    assert Path("map.png").exists() and 'Name="activation"' in Path("run.vti").read_text()


def test_a_mesh_brings_its_fibres_and_tags_to_a_run_and_to_its_resumption(run, command):  # noqa: F811
    mesh = dfc.Mesh.ventricles(spacing=8)
    mesh.save("heart.vtu")
    pulses = [
        dfc.Stimulus(3, duration=9, region=x) for x in ("base", 2, dfc.Near((0, 0, -80), radius=9))
    ]
    options = {
        "dx": 5,
        "diffusion": (9, 5, 2),
        "stimuli": [*pulses, dfc.Stimulus(3, duration=9, region=np.s_[2, ...])],
    }
    heart = dfc.Tissue.from_mesh(dfc.models.karma(), mesh.with_fibres(endo=50, epi=-70), **options)
    probes = [dfc.Near((30, 0, -20)), "3"]
    expected = dfc.simulate(heart, duration=2, dt=0.1, method="euler", probes=probes)
    line = "simulate karma --dt 0.1 --method euler --dx 5 --mesh heart.vtu --helix 50x-70"
    line += " --diffusion 9x5x2 --probe near:30x0x-20 --probe tag:3 --duration 1"
    for region in ("tag:Base", "tag:2", "near:0x0x-80:9", "2"):
        line += f" --stimulus amplitude=3,duration=9,region={region}"
    run(f"{line} --out run.npz")
    for _ in range(2):
        Path("run.npz").rename("earlier.npz")
        later = run("simulate --resume earlier.npz --duration 0.5 --out run.npz")
    assert later.grid.medium == heart.grid.medium and later.grid.anatomy.origin == heart.origin
    assert np.array_equal(later.voltage, expected.voltage[15:])
    run("export run.npz --mesh heart.vtu --out run.vtu")
    assert np.array_equal(dfc.Mesh.read("run.vtu").points, mesh.points)
    Path("heart.vtu").rename("moved.vtu")
    assert "Give --mesh again" in command("simulate --resume run.npz --out a.npz")[1]
    again = "simulate --resume earlier.npz --mesh moved.vtu --helix 50x-70 --out run.npz"
    assert np.array_equal(run(again).voltage, later.voltage)


def test_three_diffusions_follow_a_files_fibres_only_if_asked(run, command):  # noqa: F811
    corners = np.r_[[[0, 0, 0]], 3 * np.eye(3)]
    mesh = dfc.Mesh(corners, [[0, 1, 2, 3]], fibres=[[0, 0, 1]], sheets=[[0, 1, 0]]).scaled(1)
    mesh.save("corner.vtu")
    line = f"{KARMA} --mesh corner.vtu --scale 1 --diffusion 0.2x0.1x0.05 --duration 1"
    status, said = command(f"{line} --out run.npz")
    assert status == 0 and "along x, y and z" in " ".join(said.split())
    assert dict(dfc.load_result("run.npz").grid.weights) == {0: 0.8, 1: 0.4, 2: 0.2}
    run(f"{line} --sheets mesh --out first.npz")
    assert dict(run("simulate --resume first.npz --out run.npz").grid.weights) == {
        0: 0.2,
        1: 0.4,
        2: 0.8,
    }
    status, said = command("export run.npz --mesh corner.vtu --out corner.vtu")
    assert status == 2 and "would replace" in said
    assert dfc.Mesh.read("corner.vtu").fibres is not None


@pytest.mark.slow
def test_a_spiral_and_every_plot_of_it(run):
    line = f"{KARMA} --shape 64x64 --diffusion 0.11 --spiral --duration 400 --sample 5"
    assert set(dfc.analysis.spiral_tips(run(f"{line} --out run.npz")).count) == {1}
    shows = ["traces", "frame", "activation", "repolarisation", "APD", "velocity --beat -1"]
    shows += ["fronts --time 99", "tips", "count", "ecg --electrode 40 --electrode 9x9x5"]
    pictures = set()
    for show in shows:
        run(f"plot run.npz --out plot.png --show {show}")
        pictures.add(Path("plot.png").read_bytes())
    assert len(pictures) == len(shows)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"{KARMA} --shape 4x4 --periodic z", "axes xy"),
        (f"{KARMA} --shape 4x4 --mask three.npy", "mask has shape (3,)"),
        (f"{KARMA} --mask cell.py", "numpy.save"),
        (f"{KARMA} --mask damaged.npy", "is damaged"),
        (f"{KARMA} --mask three.npy --mesh a.vtu", "Keep one"),
        (f"{KARMA} --mesh missing.vtu", "missing.vtu"),
        (f"{KARMA} --shape 4x4 --scale 10", "--mesh"),
        (f"{KARMA} --shape 4x4 --diffusion 0.1 --fibres 1x1", "(along, across)"),
        (f"{KARMA} --shape 4 --diffusion 0.1 --spiral", "first two axes"),
        (f"{KARMA} --shape 4 --sample often", "0.5 or none"),
        (f"{KARMA} --shape 4 --resume three.npy", "not an .npz file"),
        ("simulate karma --mesh a.vtu", "needs --dx"),
        (f"{KARMA} --shape 4x4 --helix 60x-60", "applies to a --mesh"),
        (f"{KARMA} --shape 4x4 --probe near:here", "near:0x0x-80"),
        ("simulate karma --fibres 1x0", "--shape"),
    ],
)
def test_a_mistake_in_a_tissue(command, line, message):  # noqa: F811
    np.save("three.npy", np.ones(3, bool))
    Path("damaged.npy").write_bytes(Path("three.npy").read_bytes().replace(b"}", b"("))
    status, said = command(f"{line} --duration 1 --out a.npz")
    assert status == 2 and message in said and said.count("\n") == 1


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("plot run.npz --show apd", "needs every cell"),
        ("plot run.npz --show ecg", "--electrode 30x0x0"),
        ("plot run.npz --beat 2", "does not apply to --show traces"),
        ("plot missing.npz", "Cannot read missing.npz"),
        ("export run.npz", "End its name with"),
    ],
)
def test_a_mistake_in_a_plot(command, run, line, message):  # noqa: F811
    run("simulate cell.py --dt 1 --duration 2 --out run.npz")
    status, said = command(f"{line} --out a.png")
    assert status == 2 and message in said and not Path("a.png").exists()


def test_a_bidomain_run_resumes_from_its_file_alone(run, command):  # noqa: F811
    mask = np.pad(np.ones((6, 4), bool), 1)
    np.save("mask.npy", mask)
    np.save("bath.npy", np.linspace(0.5, 1, 48).reshape(8, 6))
    tissue = "--mask mask.npy --diffusion 0.2x0.05 --extracellular 0.4x0.3"
    shock = "--stimulus amplitude=9,duration=2,anode=0,cathode=-1"
    run(f"{KARMA} {tissue} --bath bath.npy {shock} --record phi_e --duration 1 --out run.npz")
    Path("run.npz").rename("first.npz")
    actual = run("simulate --resume first.npz --duration 2 --out run.npz")
    spaces = {"diffusion": (0.2, 0.05), "extracellular": (0.4, 0.3), "bath": np.load("bath.npy")}
    sheet = dfc.Tissue(dfc.models.karma(), (8, 6), dx=0.5, mask=mask, **spaces)
    pulse = dfc.Shock(9, duration=2, anode=0, cathode=-1)
    expected = dfc.simulate(
        sheet, duration=3, dt=0.1, method="euler", stimuli=pulse, record="phi_e"
    )
    assert np.array_equal(actual["phi_e"], expected["phi_e"][10:]) and actual["phi_e"][0].all()
    run("plot run.npz --show frame --name phi_e --out phi.png")
    status, said = command(f"compile karma --dx 0.5 {tissue} --out design")
    assert status == 2 and "diffusion=(0.133333, 0.0428571)" in " ".join(said.split())
