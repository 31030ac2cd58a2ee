import runpy

import meshio
import numpy as np
import pytest
from matplotlib.figure import Figure

import dfc
from dfc.automaton import reference
from tests.automaton.oracle import first_zeros, history, offers, shortest_paths, stepped, tangle
from tests.cardiac.tissue.meshes.shapes import SHARED, box
from tests.paths import ROOT

EXAMPLE = ROOT / "examples" / "reentry.py"


def check_arrivals(mesh, delay_per_mm, engine=None):
    expected = shortest_paths(mesh, delay_per_mm, 5)
    steps = int(expected[np.isfinite(expected)].max())
    assert np.isfinite(expected[mesh.tetrahedra]).all()
    number = np.random.default_rng(0).permutation(len(mesh.points))
    renumbered = dfc.Mesh(mesh.points[np.argsort(number)], number[mesh.tetrahedra][::-1])
    for version, order in ((mesh, np.arange(len(number))), (renumbered, number)):
        automaton = dfc.Automaton(version, delay_per_mm=delay_per_mm)
        arrival = automaton.run(steps=steps, excite={0: [order[5]]}, engine=engine).arrival
        assert np.array_equal(arrival[order], expected)


@pytest.mark.filterwarnings("ignore:The mesh is only")  # one of the hearts is in cm
@pytest.mark.parametrize("engine", ["reference", pytest.param("native", marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", [*SHARED, None])
def test_arrivals_are_dijkstras_in_any_numbering(request, name, engine):
    if name is None:
        check_arrivals(dfc.Automaton().mesh, 2, engine)
    else:
        path = request.getfixturevalue("shared") / "meshes" / name
        check_arrivals(dfc.Mesh.read(path), 7.3, engine)


@pytest.mark.parametrize(("seed", "span"), [(0, 0), (1, 1), (2, 4), (3, 9), (4, 200)])
def test_every_step_follows_the_rules(seed, span, monkeypatch):
    monkeypatch.setattr(reference, "WORK_A_JOB", 7 << 12)  # so that a run is several jobs
    mesh, excite = tangle(seed, 250), {0: [7], 3: [0, 9, 9], 7: [20], 14: [249], 40: [3]}
    expected = history(mesh, 1.5, span, 40, excite)
    automaton = dfc.Automaton(mesh, delay_per_mm=1.5, span=span)
    for steps, timers in enumerate(expected):
        result = automaton.run(steps=steps, excite={n: excite[n] for n in excite if n <= steps})
        assert np.array_equal(result.timers, timers)
        assert np.array_equal(result.arrival, first_zeros(expected[: steps + 1]))


@pytest.mark.parametrize("engine", ["reference", "native"])
def test_a_live_run_takes_changes_between_steps(engine):
    mesh = tangle(5, 40)
    live = dfc.Automaton(mesh, delay_per_mm=1, span=6).open(engine)
    timers = np.full(40, 5000)
    for span, delay_per_mm, points in ((6, 1, [4]), (2, 1, []), (2, 5, [0, 8]), (30, 0.3, [39])):
        live.set(span=span, delay_per_mm=delay_per_mm)
        live.excite(points)
        timers[points] = 0
        for steps in (1, 0, 5):
            live.advance(steps)
            for _ in range(steps):
                timers = stepped(timers, offers(mesh, delay_per_mm), span)
            assert np.array_equal(live.timers, timers)
    assert live.step == 24 and live.arrival[4] == 0
    live.restart()
    assert (live.step, live.span, live.delay_per_mm) == (0, 30, 0.3)
    assert (live.timers == 5000).all() and np.isinf(live.arrival).all()


@pytest.mark.parametrize("engine", ["reference", "native"])
def test_the_longest_delay_and_a_longer_rest_do_not_wrap(engine):
    mesh = dfc.Mesh([[0, 0, 0], [1, 0, 0], [0.5, 0.5, 0], [0.5, 0, 0.5]], [[0, 1, 2, 3]])
    live = dfc.Automaton(mesh, delay_per_mm=32767, span=4999).open(engine)
    live.excite(0)
    live.advance()
    live.set(delay_per_mm=1)
    assert live.timers.tolist() == [1, -32766, -23169, -23169]
    live.restart()
    live.excite(0)
    live.advance(70_000)
    assert live.timers.tolist() == [5000] * 4 and live.arrival.tolist() == [0, 1, 1, 1]


def test_a_wave_crosses_a_seam_of_duplicate_points():
    cube, whole = box(1, 1, 1), box(2, 1, 1)
    halves = [*cube.points, *cube.points + np.eye(3)[0]], [*cube.tetrahedra, *cube.tetrahedra + 8]
    same = [*range(8), *range(4, 12)]
    for start in (0, 9):
        arrival = dfc.Automaton(dfc.Mesh(*halves)).run(steps=20, excite={0: start}).arrival
        assert np.array_equal(arrival, shortest_paths(whole, 2, same[start])[same])
    split = dfc.Automaton(dfc.Mesh(*halves, weld=False)).run(steps=20, excite={0: 0})
    assert np.isinf(split.arrival).tolist() == [False] * 8 + [True] * 8


def test_an_edge_of_no_length_takes_one_step():
    mesh = dfc.Mesh([[0, 0, 0], [0, 0, 0], [0, 4, 0], [0, 0, 4]], [[0, 1, 2, 3]], weld=False)
    assert dfc.Automaton(mesh).run(steps=9, excite={0: [0]}).arrival.tolist() == [0, 1, 8, 8]


@pytest.mark.parametrize("points", [3, [3], {3}, range(3, 4), np.uint8(3), np.arange(8) == 3])
def test_points_are_given_in_many_ways(points):
    result = dfc.Automaton(box(1, 1, 1)).run(steps=0, excite={0: points})
    assert np.flatnonzero(result.timers == 0).tolist() == [3]


def test_a_result_is_drawn_and_saved(tmp_path):
    result = dfc.Automaton(box(3, 1, 1)).run(steps=4, excite={0: [0]})
    assert result.plot(ax=Figure().subplots()).figure.axes[1].get_ylim() == (0, 4)
    result.save(tmp_path / "wave.vtu")
    assert np.array_equal(meshio.read(tmp_path / "wave.vtu").point_data["arrival"], result.arrival)


def test_a_mesh_in_metres_is_warned_of():
    with pytest.warns(dfc.DfcWarning, match=r"only 0\.003 mm across.*scaled"):
        dfc.Automaton(box(2, 2, 1).scaled(0.001))


def test_excitations_that_do_nothing_are_warned_of():
    automaton = dfc.Automaton(tangle(0, 20))
    with pytest.warns(dfc.DfcWarning, match="Point 1 is in no tetrahedron"):
        automaton.run(steps=5, excite={0: [1]})
    with pytest.warns(dfc.DfcWarning, match="before the excitation at step 6"):
        assert np.isinf(automaton.run(steps=5, excite={6: [0]}).arrival).all()


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda a: dfc.Automaton("heart.vtu"), "Mesh.read"),
        (lambda a: dfc.Automaton(a.mesh, span=5000), "from 0 to 4999"),
        (lambda a: dfc.Automaton(a.mesh, delay_per_mm=-2), "greater than 0"),
        (lambda a: dfc.Automaton(a.mesh.scaled(1e4)), "not in mm"),
        (lambda a: a.run(steps=1.5), "steps must be a whole number"),
        (lambda a: a.run(steps=5, excite=[0]), "by step"),
        (lambda a: a.run(steps=5, excite={-1: [0]}), "Each step in excite"),
        (lambda a: a.run(steps=5, excite={0: [8]}), "point 8.*from 0 to 7"),
        (lambda a: a.run(steps=5, excite={0: [-1]}), "point -1"),
        (lambda a: a.run(steps=5, excite={0: [(0, 1, 0)]}), "mesh.near"),
        (lambda a: a.run(steps=5, excite={0: [0.5]}), "point numbers"),
        (lambda a: a.run(steps=5, excite={0: [True]}), "mask of 8"),
        (lambda a: a.run(steps=5, engine="gpu"), "Choose from: reference, golden"),
        (lambda a: a.run(steps=5, engine="board"), "needs design="),
        (lambda a: a.run(steps=5, design="build/heart"), "must come from Automaton.compile"),
        (lambda a: a.open().set(span=2.5), "span must be"),
        (lambda a: dfc.compile(a, dt=0.1), "dt: only for a model"),
        (lambda a: a.compile(pipes=3), "power of two"),
        (lambda a: a.compile(max_delay=3), "at least 4"),
    ],
)
def test_mistakes_are_explained(mistake, message):
    with pytest.raises(dfc.DfcError, match=message):
        mistake(dfc.Automaton(box(1, 1, 1)))


def test_the_examples_wave_keeps_going_only_after_the_second_stimulus():
    example = runpy.run_path(str(EXAMPLE))
    automaton = dfc.Automaton(span=example["SPAN"])
    assert not example["pace"](automaton, premature=False)[0][500:].any()
    assert example["pace"](automaton, premature=True)[0][500:].min() > 0.5


@pytest.mark.slow
def test_the_example_draws_its_picture(tmp_path, capsys):
    runpy.run_path(str(EXAMPLE))["main"](str(tmp_path / "wave.png"))
    assert "Two stimuli: 9" in capsys.readouterr().out
    assert (tmp_path / "wave.png").stat().st_size > 50_000
