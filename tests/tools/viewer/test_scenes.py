import numpy as np
import pytest

import dfc
from dfc.tools.viewer import colours
from dfc.tools.viewer.heart_scene import HeartScene
from dfc.tools.viewer.playback_scene import PlaybackScene, outline
from dfc.tools.viewer.tissue_scene import TissueScene
from tests.cardiac.sim.small import clamp, explosion
from tests.cardiac.tissue.test_cell_types import mixed
from tests.tools.viewer.scenes import EXACT, heart, leaky_design, post, ramp_run


def advance(scene, steps):
    scene.act({"do": "advance", "steps": steps})
    return scene.frame()


def test_a_point_goes_from_white_through_yellow_and_orange_to_red():
    scene = heart(side=1)
    seen = []
    for steps in (0, 67, 67, 67):
        frame = advance(scene, steps) if steps else scene.frame()
        seen.append(frame["palette"][frame["levels"][scene.start]])
    expected = [(255, 255, 255), (255, 230, 0), (255, 140, 0), (200, 20, 30)]
    assert np.array(seen) == pytest.approx(np.array(expected), abs=3)


def test_a_waiting_point_looks_at_rest():
    scene = heart(side=1)
    levels = advance(scene, 1)["levels"]
    assert (scene.live.timers < 0).sum() == 7 and (levels == colours.TOP).sum() == 7


@pytest.mark.slow
def test_the_manuals_click_starts_a_lasting_wave():
    scene = HeartScene(dfc.Automaton(), "ventricles")
    scene.act({"do": "set", "name": "span", "value": 60})
    scene.act({"do": "set", "name": "radius", "value": 20})
    assert advance(scene, 2000)["trace_title"] == "Excited points: 0"
    scene.restart()
    advance(scene, 180)
    scene.act({"do": "click", "tool": "excite", "place": [0, -33, -40]})
    assert advance(scene, 2000)["trace_values"][-1] > 10_000


def test_many_regions_share_colours():
    numbers = np.arange(25)
    picture = colours.regions([*map(str, numbers)], numbers, numbers == 3)
    assert picture.levels[21] == picture.levels[1] != picture.levels[2]
    assert picture.palette[picture.levels[3]].tolist() == [255, 255, 255]
    assert "5 more" in picture.legend["swatches"][-1][0]


@pytest.mark.parametrize(
    "engine", ["golden", "native", pytest.param("verilator", marks=pytest.mark.slow)]
)
def test_a_click_gives_the_bits_of_a_run_with_that_stimulus(engine, serve):
    design = leaky_design()
    server = serve(scene := TissueScene(design, engine, settings={"tau": 2}))
    for request in (
        {"do": "advance", "steps": 3},
        {"do": "set", "name": "amplitude", "value": 0.75},
        {"do": "set", "name": "radius", "value": 1},
        {"do": "click", "tool": "stimulate", "place": [0.5, 4.2, 0.5]},
        {"do": "click", "tool": "probe", "place": [1.5, 5.9, 0.5]},
        {"do": "advance", "steps": 4},
        {"do": "advance", "steps": 8},
    ):
        frame = post(server, "/act", request)
        assert frame["error"] == ""
    pulse = dfc.Stimulus(0.75, start=0.375, duration=1, region=np.s_[:2, 3:6])
    whole = design.run(duration=1.875, sample=0.125, stimuli=[pulse], parameters={"tau": 2})
    assert np.array_equal(scene.live.state["v"], whole.final["v"])
    assert frame["trace_t"].tolist() == whole.t[3::2].tolist()
    assert frame["trace_values"].tolist() == whole.voltage[3::2, 1, 5].tolist()


def test_a_trace_keeps_the_last_second_and_a_restart_keeps_the_sliders():
    scene = TissueScene(leaky_design())
    scene.act({"do": "colour", "name": "clock"})
    scene.act({"do": "set", "name": "model.cell.tau", "value": 1})
    advance(scene, 8 * 900)
    frame = advance(scene, 8 * 300)
    assert frame["trace_window"] == (200, 1200) and frame["trace_t"][0] == 200
    assert np.array_equal(frame["trace_t"], frame["trace_values"])
    scene.act({"do": "restart"})
    frame = advance(scene, 1)
    assert frame["trace_t"].tolist() == [0, 0.125] and frame["legend"]["range"] == (0, 0.125)
    assert (scene.live.state["v"] == 0.875).all()


def test_one_cell_with_an_input_and_no_voltage():
    scene = TissueScene(dfc.compile(clamp(), **EXACT))
    assert list(scene.tools) == ["probe"]
    scene.act({"do": "set", "name": "model.drive", "value": -1.5})
    scene.act({"do": "click", "tool": "probe", "place": [0.5, 0.5, 0.5]})
    assert advance(scene, 16)["trace_title"] == "x: -3"


def test_cells_outside_a_mask_are_not_drawn(tmp_path):
    design = leaky_design((2, 3), mask=(False, False, True) * 2)
    design.run(duration=1).save(tmp_path / "run.npz")
    for scene in (TissueScene(design), PlaybackScene(dfc.load_result(tmp_path / "run.npz"), "run")):
        positions = scene.geometry({"box": [0, 2, 0, 3, 0, 1]})["positions"]
        assert (positions[:, 1].min(), positions[:, 1].max()) == (2, 3)
        assert scene.probe == (1, 2)


def test_an_overflow_is_reported_with_the_last_sound_frame(serve):
    options = EXACT | {"dt": 1, "precision": dfc.dfeFloat(5, 11)}
    server = serve(TissueScene(dfc.compile(explosion(), **options)))
    frame = post(server, "/act", {"do": "advance", "steps": 100})
    assert "t = 16 ms" in frame["error"]
    assert (frame["time"], frame["trace_values"][-1]) == (15, 2**15)


def test_playback_shows_its_last_sample_and_then_starts_again():
    scene = PlaybackScene(ramp_run(), "run")
    assert [advance(scene, 15)["time"] for _ in range(4)] == [7.5, 10, 0, 7.5]


def test_playback_of_probes_names_their_cells():
    scene = PlaybackScene(ramp_run(probes=[(0, 1), (3, 2)], record_from=4), "run")
    scene.act({"do": "colour", "name": "clock"})
    scene.act({"do": "click", "tool": "probe", "place": [1.5, 0, 0]})
    assert scene.frame()["trace_title"] == "clock at [3, 2]: 24"


def test_playback_of_one_cell():
    assert advance(PlaybackScene(ramp_run(()), "run"), 1)["trace_values"][1] == (31 / 32) ** 4


def test_what_is_not_finite_has_no_say_in_the_colours():
    run = ramp_run((4,))
    run.traces["clock"][:, :2] = np.nan, np.inf
    scene = PlaybackScene(run, "run")
    scene.act({"do": "colour", "name": "clock"})
    frame = scene.frame()
    assert frame["legend"]["range"] == (2, 13)
    assert frame["levels"].tolist() == [colours.NO_VALUE, colours.TOP, 0, 23]


def test_a_long_trace_keeps_its_spikes():
    values = np.zeros(100_003)
    values[[777, 100_002]] = 5, -2
    t, shown = outline(np.arange(len(values)), values)
    assert len(t) == len(shown) == 4000 and (shown.min(), shown.max()) == (-2, 5)


def test_cell_types_and_regional_parameters_keep_their_values():
    design = dfc.compile(mixed(parameters={"speed": [0.1, 0.2, 0.3, 0.4]}), **EXACT)
    for settings, sliders in (({}, []), ({"speed": 0.25}, ["speed"])):
        scene = TissueScene(design, "golden", settings=settings)
        advance(scene, 8)
        whole = design.run(duration=1, parameters=settings, engine="golden")
        assert np.array_equal(scene.live.state["w"], whole.final["w"])
        assert [x.label for x in scene.sliders.values() if x.group == "Model"] == sliders
