import numpy as np
import pytest

import dfc
from dfc.automaton.kernel import REPORT, STEP
from tests.automaton.oracle import first_zeros, history, tangle
from tests.backends.maxj.card import Card
from tests.backends.maxj.conftest import server  # noqa: F401
from tests.cardiac.tissue.meshes.shapes import box

slow = pytest.mark.slow


def case(points, steps, span=3, **options):
    """A design, the arguments that make it report every step, and the timers that it should."""
    mesh = tangle(points, points)
    # The two hubs fire together, so that nearly every point gets two offers in that step.
    excite = {0: [0, points - 1], 2: [5, 5], 9: [0], steps: [7]}
    automaton = dfc.Automaton(mesh, delay_per_mm=1.2, span=span)
    design = automaton.compile(**options)
    job = automaton.inputs(design, steps=steps, excite=excite)
    commands = job["streams"]["commands"]
    commands[commands[:, 0] == STEP, 0] = REPORT
    return design, job, history(mesh, 1.2, span, steps, excite)


def check(result, expected):
    steps, points = expected.shape
    assert np.array_equal(result["timers"].reshape(steps, -1)[:, :points], expected)
    pipes = result["timers"].size // len(result["timers"])
    fired = [
        [step, row * pipes + pipe]
        for step, row, mask in result["fired"].tolist()
        for pipe in range(pipes)
        if mask >> pipe & 1
    ]
    assert fired == np.argwhere(expected == 0).tolist()


@pytest.mark.parametrize(
    ("engine", "points", "steps", "options"),
    [
        ("native", 250, 60, {}),
        ("native", 256, 30, {"pipes": 1, "target": "icebreaker"}),
        ("native", 33, 30, {"pipes": 2, "target": "ulx3s-85f", "span": 0}),
        ("native", 9, 30, {"pipes": 16, "span": 200}),
        pytest.param("native", 300, 30, {"pipes": 64}, marks=slow),
        ("golden", 10, 10, {"pipes": 2, "span": 9}),
        pytest.param("golden", 210, 10, {"pipes": 2, "span": 9}, marks=slow),
        pytest.param("verilator", 250, 60, {}, marks=slow),
        pytest.param("verilator", 2100, 12, {"pipes": 2, "target": "ulx3s-85f"}, marks=slow),
    ],
)
def test_every_step_matches_the_rules(engine, points, steps, options):
    design, job, expected = case(points, steps, **options)
    assert job["memories"]["degrees"].max() >= points - 4
    check(design.run(**job, engine=engine), expected)


@pytest.mark.parametrize("engine", ["native", pytest.param("verilator", marks=slow)])
def test_the_nearer_of_two_offers_in_a_row_wins(engine):
    """Point 0's last edge and point 1's first both lead to point 20, which is nearer to 0."""
    points = np.random.default_rng(0).random((39, 3))
    points[[0, 1, 20]] = (3, 0, 0), (9, 0, 0), (0, 0, 0)
    rows = [[int(n >= 20), n, n + 1, n + 2] for n in (*range(2, 19), *range(20, 37))]
    automaton = dfc.Automaton(dfc.Mesh(points, rows), delay_per_mm=1)
    design = automaton.compile(pipes=2)
    assert automaton.run(steps=1, excite={0: [0, 1]}, engine=engine, design=design).timers[20] == -2


@slow
def test_stalls_change_nothing():
    design, job, _ = case(250, 20)
    inputs = design._kernel_inputs(**job, ticks=None)
    expected, stalled = (
        design._engine("native")(inputs),
        design.hardware.simulator(stalls=0.5, seed=1)(inputs),
    )
    for name, fields in expected.streams.items():
        assert np.array_equal(stalled.streams[name], fields)
    assert design.cosim(ticks=2000) > 0


@slow
@pytest.mark.xdist_group("maxj")
def test_the_maxj_follows_the_rules_with_loops_of_its_own_lengths(server):  # noqa: F811
    design, job, expected = case(210, 12, pipes=4, target="max5c")
    outputs = Card.of(server, design).run(design._kernel_inputs(**job, ticks=None))
    timers = np.transpose(outputs.streams["timers"]).astype(np.int16)
    assert np.array_equal(timers.reshape(13, -1)[:, :210], expected)


@slow
def test_it_runs_over_a_boards_serial_link():
    mesh, excite = tangle(0, 30), {0: [3], 4: [0]}
    automaton = dfc.Automaton(mesh, span=4)
    design = automaton.compile(pipes=2, target="ulx3s-85f")
    with design.emulate() as port:
        result = automaton.run(steps=12, excite=excite, engine="board", design=design, port=port)
    assert np.array_equal(result.timers, history(mesh, 2, 4, 12, excite)[-1])


def test_a_saved_design_runs_any_mesh_that_it_has_room_for(tmp_path, monkeypatch):
    monkeypatch.setattr(
        "dfc.driver.automaton.TOKENS_A_JOB", 7 * 15
    )  # so that a run is several jobs
    dfc.Automaton(tangle(0, 60)).compile(pipes=4, max_delay=30).save(tmp_path / "design")
    design = dfc.load_design(tmp_path / "design")
    mesh, excite = tangle(1, 41), {0: [3], 7: [0], 20: [9]}
    result = dfc.Automaton(mesh, delay_per_mm=3, span=5).run(steps=30, excite=excite, design=design)
    expected = history(mesh, 3, 5, 30, excite)
    assert np.array_equal(result.timers, expected[-1])
    assert np.array_equal(result.arrival, first_zeros(expected))
    with pytest.raises(dfc.DfcError, match="61 points where it holds 60"):
        dfc.Automaton(tangle(0, 61)).run(steps=1, design=design)
    with pytest.raises(dfc.DfcError, match="steps of delay where it holds 31"):
        dfc.Automaton(mesh, delay_per_mm=20).run(steps=1, design=design)


def test_ticks_are_the_rows_and_the_edges_of_the_points_that_fire():
    mesh = box(7, 7, 7)
    automaton = dfc.Automaton(mesh)
    design = dfc.compile(automaton, pipes=4, target="vu9p")
    assert design.autoloops == {"settle": 3, "fetch": 4}
    assert design.report["estimate"] == {"logic": 1334, "ff": 973, "dsp": 0, "bram": 7}

    def ticks(steps, excite):
        return design.run(**automaton.inputs(design, steps=steps, excite=excite)).ticks

    assert ticks(51, {}) - ticks(50, {}) == 512 // 4 + 16
    # In one wave each point fires once. No burst is under 5 ticks, and an excitation takes two.
    bursts = np.maximum(np.bincount(mesh.edges.ravel()) + 2, 5)
    assert ticks(50, {0: [0]}) - ticks(50, {}) == bursts.sum() + 10
