import csv
from dataclasses import replace

import numpy as np
import pytest
from matplotlib.figure import Figure
from PIL import Image

import dfc
from dfc import analysis
from dfc.analysis import export
from dfc.cardiac.protocols.restitution import Restitution
from tests.cardiac.analysis.test_waves import DX, SHEET, T, X, Z, as_result, rotor
from tests.cardiac.sim.small import bucket

ODD = '=1+1, "<é>" & $x_$'
MASK = np.arange(24).reshape(4, 3, 2) != 5
START = np.arange(24.0).reshape(4, 3, 2) / 3


def ramp(**options):
    """A slab whose cells all differ, and rise by 1 a ms."""
    model = dfc.Model("ramp")
    model.ode(model.state(ODD, 0.0), 1)
    tissue = dfc.Tissue(model, MASK.shape, dx=0.5, mask=MASK, activation=options.pop("timer", None))
    return dfc.simulate(tissue, duration=2, dt=1, method="euler", initial={ODD: START}, **options)


def at(time):
    return np.where(MASK, START + time, np.nan).astype(np.float32)


def read_csv(path):
    with path.open(encoding="utf-8", newline="") as file:
        names, *rows = csv.reader(file)
    return names, np.array(rows, float)


def test_csv_is_exact_and_a_name_stays_text(tmp_path):
    result = ramp(probes=[(3, 1, 0), (0, 2, 1), (0, 0, 1)])
    export(result, tmp_path / "run.CSV")
    names, rows = read_csv(tmp_path / "run.CSV")
    assert names == ["t", f"'{ODD}[3, 1, 0]", f"'{ODD}[0, 0, 1]"]  # one is outside the mask
    assert np.array_equal(rows, np.c_[result.t, result.voltage[:, ::2]])


def test_measurements_as_csv(tmp_path):
    export(analysis.spiral_tips(T, rotor(Z - 5.1 - 7.1j), DX, threshold=0), tmp_path / "tips.csv")
    names, rows = read_csv(tmp_path / "tips.csv")
    assert names == ["path", "turn", "t", "x", "y"]
    assert rows[-1] == pytest.approx([0, 1, 40, 5.1, 7.1], abs=0.02)
    ecg = analysis.pseudo_ecg(as_result(SHEET, diffusion=0.001), [(30, 0), (0, 30)])
    export(ecg, tmp_path / "ecg.csv")
    names, rows = read_csv(tmp_path / "ecg.csv")
    assert names[2] == "at (0, 30, 0) mm" and np.array_equal(rows[:, 1:], ecg.potential)


def test_an_animation_moves_to_the_right_with_the_wave(tmp_path):
    result = as_result((np.add.outer(T / 2, -X) > 0) * 1.0)
    result = replace(result, t=T[::15], traces={"v": result.voltage[::15]})
    export(result, tmp_path / "wave.gif")
    with Image.open(tmp_path / "wave.gif") as movie:
        frames = [np.array(movie.seek(n) or movie.convert("L"), int) for n in range(movie.n_frames)]
    lit = [np.flatnonzero(step[len(step) // 2] > 100) for step in np.diff(frames, axis=0)]
    assert len(frames) == 3 and lit[0].max() < lit[1].min() + 2
    assert len(lit[0]) == pytest.approx(len(lit[1]), rel=0.03)


CURVE = Restitution(*np.array([[400, 300], [150, 70], [240, 200], [0.6, 0.5]]))
PLOTS = {
    "line": lambda into: analysis.plot_map(X[:, 0], into, label=ODD),
    "slab": lambda into: analysis.plot_map(at(0), into, dx=0.5, isolines=2),
    "traces": lambda into: analysis.plot_traces(ramp(), into),
    "frame": lambda into: analysis.plot_frame(as_result(SHEET), into, time=3),
    "velocity": lambda into: analysis.velocities(abs(Z), DX).plot(into),
    "fronts": lambda into: analysis.wavefronts(as_result(SHEET), time=9).plot(into),
    "no fronts": lambda into: analysis.wavefronts(as_result(0 * SHEET), time=9).plot(into),
    "tips": lambda into: analysis.spiral_tips(as_result(SHEET)).plot(into),
    "no tips": lambda into: analysis.spiral_tips(as_result(0 * SHEET)).plot(into),
    "count": lambda into: analysis.spiral_tips(as_result(SHEET)).plot_count(into),
    "ecg": lambda into: analysis.pseudo_ecg(as_result(SHEET, diffusion=1e-3), 30).plot(into),
    "restitution": lambda into: CURVE.plot_velocity(into, label=ODD),
}


@pytest.mark.slow
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", PLOTS)
def test_each_plot_is_the_same_file_every_time(tmp_path, name):
    for file in ("one.svg", "two.svg"):
        assert isinstance(PLOTS[name](tmp_path / file), Figure)
    assert (tmp_path / "one.svg").read_bytes() == (tmp_path / "two.svg").read_bytes()


def test_a_map_has_its_first_axis_to_the_right():
    axes = Figure().subplots()
    analysis.plot_map(X, axes, dx=DX)
    (image,) = axes.images
    assert image.get_extent() == [-DX / 2, 20 + DX / 2, -DX / 2, 15 + DX / 2]
    assert image.origin == "lower" and image.get_array()[0].tolist() == X[:, 0].tolist()


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda: export(ramp(), "a.mp4"), r"\.csv, \.gif"),
        (lambda: export(X, "a.csv"), "the result of a run"),
        (lambda: export(ramp(), "a.csv", maps={}), "only for .vti"),
        (lambda: export(ramp(), "a.csv", name="w"), "no recorded variable"),
        (lambda: export(ramp(sample=None), "a.csv"), "no samples"),
        (lambda: export(as_result(np.zeros((41, 128, 128))), "a.csv"), "16,385 columns"),
        (lambda: export(ramp(probes=[(0, 0, 0)]), "a.gif"), "every cell"),
        (lambda: export(dfc.simulate(bucket(), duration=1, dt=1), "a.vti"), "one cell"),
        (lambda: export(ramp(), "a.pvd", maps={"x": X}), "tissue's shape"),
        (lambda: export(ramp(), "a.xdmf", maps={ODD: START}), "Rename"),
        (lambda: export(ramp(), "a.xdmf", origin=(1, 2)), "x, y and z"),
        (lambda: export(ramp(), "a|b.xdmf"), "Rename"),
        (lambda: export("a.csv", ramp()), "the result first"),
        (lambda: analysis.plot_map(ramp(), "a.png"), "activation_times.*not a Result"),
        (lambda: analysis.apd(T, ramp()), "voltage must be an array"),
        (lambda: analysis.apd(ramp(), percent=0.9), "as in 90"),
        (lambda: analysis.plot_map(X, "a.bmp"), r"\.png"),
        (lambda: analysis.plot_map(X * np.nan, "a.png"), "No cell"),
        (lambda: analysis.plot_map(X, "a.png", isolines=1e-9), "too many"),
        (lambda: replace(CURVE, apd=CURVE.apd * np.nan).plot("a.png"), "no APD"),
    ],
)
def test_bad_input_writes_nothing(tmp_path, monkeypatch, write, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(dfc.DfcError, match=message):
        write()
    assert not list(tmp_path.iterdir())
