import csv
import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import dfc
from dfc.tools.cli import main
from dfc.tools.explore import search
from dfc.tools.explore.points import Point, pareto_front
from dfc.util.hashing import key_of
from tests.designs import BINARY32, SMALL, plain_cell, small_design

pytestmark = pytest.mark.xdist_group("explore")

NARROW = SMALL["precision"]


@pytest.fixture(scope="module", autouse=True)
def own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DFC_CACHE", str(tmp_path_factory.mktemp("câche 1")))
        yield


def decay(name="decay"):
    model = dfc.Model(name, voltage=None)
    x = model.state("x", 1.0)
    model.ode(x, -x / 128)
    return dfc.Tissue(model, 64)


def explore(**options):
    usual = {"dt": [1, 2], "method": "euler", "precision": [NARROW, BINARY32], "workers": 1}
    return dfc.explore.designs(decay(), **usual | options)


@pytest.fixture(scope="module")
def found():
    return explore()


def test_the_steps_error_is_eulers_own(found):
    for point in found.points:
        dt = point.options["dt"]
        steps = np.arange(1000 // dt + 1) * 1.0
        coarse, fine = (1 - dt / 128) ** steps, (1 - dt / 8 / 128) ** (8 * steps)
        # The worst RMS over the whole run, its first half, its first quarter and so on.
        rms = [np.sqrt(np.mean((coarse - fine)[: len(steps) >> n] ** 2)) for n in range(6)]
        assert point.step_error == pytest.approx(max(rms), rel=0.02)


def test_wider_formats_round_less_and_take_more_room(found):
    narrow, wide, longer, _ = found.points
    assert wide.rounding_error < 2**-20 and 2**-15 < narrow.rounding_error < 2**-6
    assert narrow.size < wide.size and narrow.standing == "estimated"
    assert longer.speed == 2 * narrow.speed == 2 * 100e6 / 64 / 1000  # a clock for each cell
    assert narrow.error == narrow.rounding_error + narrow.step_error


def test_a_points_options_give_its_design(found):
    point = found.front[0]
    assert dfc.compile(decay(), method="euler", **point.options).report == point.report


def test_an_exploration_that_was_stopped_goes_on(found, monkeypatch):
    figures_of, made = search.figures_of, []

    def counted(*arguments):
        made.append(arguments[-1])
        if len(made) == 2:
            raise KeyboardInterrupt
        return figures_of(*arguments)

    monkeypatch.setattr(search, "figures_of", counted)
    assert explore().points == found.points and made == []
    wider = {"dt": 1, "precision": NARROW, "pipes": [2, 3]}
    with pytest.raises(KeyboardInterrupt):
        explore(**wider)
    assert [point.report["pipes"] for point in explore(**wider).points] == [2, 3]
    assert made == [{"pipes": 2}, {"pipes": 3}, {"pipes": 3}]


def test_a_failed_point_costs_only_itself(found, tmp_path):
    mixed = explore(dt=[1, -1])
    assert mixed.points[:2] == found.points[:2]
    assert "greater than 0" in mixed.points[2].failure and math.isnan(mixed.points[2].error)
    assert "3, 4: failed: dt must be" in str(mixed)
    with (mixed.save(tmp_path / "é 1") / "points.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert [row["front"] for row in rows] == ["True", "True", "False", "False"]
    assert float(rows[0]["error"]) == found.points[0].error and rows[2]["error"] == ""
    assert (tmp_path / "é 1/front.png").read_bytes().startswith(b"\x89PNG")


def test_the_front():
    def point(error, size, speed, target="a"):
        return Point({}, error, 0, size, report={"times_real_time": speed, "target": target})

    points = [
        point(0.1, 0.5, 10),
        point(0.1, 0.5, 10),  # an equal does not beat it
        point(0.1, 0.6, 10),
        point(0.2, 0.1, 1),
        point(0.2, 0.5, 9),
        point(0.0, 1.1, 99),  # too large
        point(0.9, 0.9, 1, "b"),
        Point({}, failure="no"),
    ]
    assert pareto_front(points) == [0, 1, 3, 6]
    assert pareto_front(points[-1:]) == []


def test_a_tolerance_is_not_varied_for_a_fixed_format():
    combinations = search._combinations(
        {"precision": ["auto", NARROW], "tolerance": [0.1, 0.01]}, {}
    )
    assert [list(varied.values()) for varied in combinations] == [
        ["auto", 0.1],
        ["auto", 0.01],
        [NARROW],
    ]


def test_a_key_follows_everything_in_a_tissue():
    def tissue(rate=0.5, corner=True, amplitude=1):
        model = plain_cell()
        model.ode(model.state("u", 0), rate)
        mask = np.ones((50, 50), bool)
        mask[25, 25] = corner
        return dfc.Tissue(
            model, mask.shape, mask=mask, stimuli=[dfc.Stimulus(amplitude, duration=1)]
        )

    changed = [tissue(), tissue(rate=0.5 + 1e-16 * 2), tissue(corner=False), tissue(amplitude=2)]
    assert len(set(map(key_of, changed))) == 4
    assert key_of(tissue()) == key_of(changed[0])


def test_a_key_tells_a_models_own_pacing_from_the_same_stimuli_given():
    model = dfc.models.minimal()
    own, given = dfc.Tissue(model, 4), dfc.Tissue(model, 4, stimuli=model.stimuli)
    before = key_of(own)
    assert own.stable_dt and key_of(own) == before != key_of(given)


def test_a_point_is_made_again_when_its_target_is_edited(monkeypatch):
    combinations, find_target = [{"pipes": 1}, {"pipes": 2}], search.find_target
    before = search._keys(combinations, {})
    assert before == search._keys([{}], {"pipes": 1}) + search._keys([{}], {"pipes": 2})
    monkeypatch.setattr(search, "find_target", lambda x: replace(find_target(x), clock_mhz=7))
    assert len({*before, *search._keys(combinations, {})}) == 4


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"pipe": [1, 2]}, "no option 'pipe'.*pipes"),
        ({"target": ["icebreaker", "ice"]}, "no target 'ice'"),
        ({"method": [None, "euler", "rush-lasren"]}, "^There is no method 'rush-lasren'"),
        ({"pipes": []}, "must list from 1"),
        ({"pipes": range(1, 1000), "interval": range(1, 64)}, "the most is 10,000"),
        ({"dt": [-1]}, "No design could be made.*greater than 0"),
        ({"workers": 0}, "workers must be a whole number"),
        ({"scheduler": "tcp://127.0.0.1:1"}, "Leave out workers"),
    ],
)
def test_mistakes(options, message):
    with pytest.raises(dfc.DfcError, match=message):
        explore(**options)


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("cell.py").write_text(
        "import dfc\nmodel = dfc.Model('decay', voltage=None)\n"
        "x = model.state('x', 1.0)\nmodel.ode(x, -x / 128)\n"
    )

    def run(*words):
        usual = "explore cell.py --shape 64 --method Euler --workers 1 --out out"
        with pytest.raises(SystemExit) as stop:
            main([*usual.split(), *words])
        return stop.value.code, "".join(capsys.readouterr())

    return run


def test_lists_as_people_type_them(command, found):
    status, said = command("--dt", "[1; 2.0]", "--precision", "(6, 12)", "--precision", "8,24")
    assert status == 0 and str(found) in said and "front.png" in said
    assert Path("out/points.csv").read_text().count("estimated") == 4


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--dt", "0,02"], "a point for decimals"),
        (["--precision", "8"], "auto, float or 8,24"),
        (["--precision", "6,12,8,99"], "dfeFloat"),
        (["--method", "euler,rush-lasren"], "no method 'rush-lasren'"),
        (["--out", "cell.py/x"], "needs a folder"),
    ],
)
def test_a_mistake_in_the_command(command, words, message):
    status, said = command(*words)
    assert status == 2 and message in said


@pytest.mark.slow
def test_a_notebook_shows_models_designs_results_and_explorations(found):
    model = decay("<b>").model
    html = model._repr_html_()
    assert "-x/128" in html and "&lt;b&gt;" in html and "<b>" not in html
    assert "(estimated)" in small_design()._repr_html_()
    assert small_design().run(duration=1)._repr_html_().count("<img") == 2
    assert (
        "<img"
        not in dfc.simulate(model, duration=1, dt=1, method="euler", sample=None)._repr_html_()
    )
    assert found._repr_html_().count("estimated") == 4
