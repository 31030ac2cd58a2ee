"""The page in headless Chromium, used with the mouse and judged by its pixels and its text."""

import io
import re

import numpy as np
import pytest
from matplotlib import colormaps
from PIL import Image
from playwright.sync_api import expect

import dfc
from dfc.tools.viewer.playback_scene import PlaybackScene
from dfc.tools.viewer.tissue_scene import TissueScene
from tests.tools.viewer.scenes import heart, leaky_design, ramp_run

pytestmark = pytest.mark.xdist_group("browser")

WIDTH, HEIGHT = 400, 390  # of the 3D view, in the window below
WINDOW = {"width": 700, "height": 560}
MIDDLE = WIDTH // 2, HEIGHT // 2
TIMEOUT_MS = 60_000
MARKUP = "<img src=x onerror=alert(1)>"


class User:
    def __init__(self, page):
        self.page = page

    def wait(self):
        self.page.wait_for_selector("body[aria-busy=false]", state="attached")

    def press(self, name):
        self.page.get_by_role("button", name=name, exact=True).click()
        self.wait()

    def play_for_100_ms(self):
        self.page.get_by_role("button", name="Play").click()
        expect(self.page.locator("#time")).to_have_text(re.compile(r"^\d{3}"), timeout=TIMEOUT_MS)
        self.press("Pause")

    def choose(self, label):
        self.page.get_by_label(label, exact=True).check()
        self.wait()

    def colour_by(self, name):
        self.page.get_by_label("Colour by").select_option(name)
        self.wait()

    def slide(self, label, value):
        self.page.get_by_role("slider", name=label).fill(str(value))
        self.wait()

    def type(self, label, value):
        box = self.page.get_by_role("spinbutton", name=label)
        box.fill(str(value))
        box.press("Enter")
        self.wait()

    def click(self, x, y):
        self.page.mouse.click(x, y)
        self.wait()

    def reads(self, selector):
        return self.page.locator(selector).inner_text()

    def sees(self, selector=None):
        """Red, green and blue, by x and y. By default, of the 3D view without its labels."""
        box = {"x": 0, "y": 0, "width": WIDTH, "height": HEIGHT}
        box = self.page.locator(selector).bounding_box() if selector else box
        picture = Image.open(io.BytesIO(self.page.screenshot(clip=box))).convert("RGB")
        pixels = np.array(picture, int).transpose(1, 0, 2)
        if not selector:
            pixels[:110, :40] = pixels[:, -32:] = pixels[0, 0]
        return pixels


@pytest.fixture
def visit(browser, serve):
    """Opens a scene. The page must raise no error, and ask nothing of any other server."""
    page = browser.new_page(viewport=WINDOW)
    page.set_default_timeout(TIMEOUT_MS)
    faults, urls, servers = [], [], []
    page.on("pageerror", faults.append)
    page.on("console", lambda said: said.type == "error" and faults.append(said.text))
    page.on("request", lambda request: urls.append(request.url))

    def start(scene, query="?paused"):
        servers.append(serve(scene))
        page.goto(servers[0].url + query)
        user = User(page)
        page.wait_for_selector("#time:not(:empty)")
        if query:
            user.wait()
        return user

    yield start
    page.close()
    assert faults == []
    assert [url for url in urls if not url.startswith(servers[0].url)] == []


def is_white(pixels):
    return (pixels.min(axis=-1) > 120) & (np.ptp(pixels, axis=-1) < 30)


def is_red(pixels):
    return (pixels[..., 0] > 70) & (pixels[..., 1] < 30)


def is_amber(pixels):
    return pixels[..., 0] - pixels[..., 2] > 60


def drawn(pixels):
    return (pixels != pixels[0, 0]).any(axis=-1)


def cell_centres(pixels, columns, rows):
    """Where a sheet's cells are on the screen, from the rectangle that it covers."""
    x, y = np.nonzero(drawn(pixels))
    across = x.min() + np.ptp(x) * (np.arange(columns) + 0.5) / columns
    up = y.max() - np.ptp(y) * (np.arange(rows) + 0.5) / rows
    return lambda column, row: (int(across[column]), int(up[row]))


def viridis(share):
    return pytest.approx(255 * np.array(colormaps["viridis"](float(share))[:3]), abs=4)


def test_pause_step_and_click_to_excite(visit):
    scene = heart()
    user = visit(scene)
    user.press("Step")
    assert scene.live.step == 1 and user.reads("#time") == "1 ms"

    user.page.keyboard.press("r")
    user.type("Radius", 1.5)
    assert user.reads("#trace") == "Excited points: 1" and is_red(user.sees()[MIDDLE])
    user.click(5, HEIGHT // 2)
    assert np.count_nonzero(scene.live.timers == 0) == 1
    user.click(*MIDDLE)
    excited = scene.solid.mesh.points[scene.live.timers == 0][1:]
    # The line from the eye to the cube's centre meets its front face here.
    assert len(excited) > 5 and np.linalg.norm(excited - (6.25, 0, 7.25), axis=1).max() < 1.55
    clicked = user.sees()
    assert is_white(clicked)[MIDDLE]

    for _ in range(3):
        user.press("Step")
    assert is_white(user.sees()).sum() > 1.5 * is_white(clicked).sum()

    user.play_for_100_ms()
    paused = scene.live.step
    user.page.wait_for_timeout(300)
    assert scene.live.step == paused and user.reads("#time") == f"{paused} ms"

    user.slide("Span", 5)
    user.slide("Delay", 4)
    assert (scene.live.span, scene.live.delay_per_mm) == (5, 4)
    user.choose("Restart from there")
    user.click(*MIDDLE)
    assert scene.live.step == 0
    assert scene.solid.mesh.points[scene.live.timers == 0].tolist() == [[6, 0, 7]]


def test_slice_cloud_and_regions(visit):
    scene = heart(tag_names={7: MARKUP})
    scene.live.excite(scene.solid.mesh.near((5, 5, 5), radius=3))
    user = visit(scene)
    assert user.page.get_by_role("slider", name="Cut").count() == 6
    whole = user.sees()
    assert not is_white(whole).any()

    user.slide("Cut y from", 5)
    cut = user.sees()
    assert is_white(cut)[MIDDLE]
    assert drawn(cut).sum() < 0.8 * drawn(whole).sum()
    user.choose("Restart from there")
    user.click(*MIDDLE)
    assert scene.solid.mesh.points[scene.start].tolist() == [5, 5, 5]

    user.colour_by("regions")
    x, y = MIDDLE
    (red, _, blue), (other_red, _, other_blue) = user.sees()[[x - 70, x + 70], y]
    assert blue > 2 * red and other_red > 2 * other_blue
    assert user.page.locator("#legend span").all_inner_texts() == [MARKUP, "9"]

    user.choose("Point cloud")
    cloud = user.sees()
    assert 0.02 < drawn(cloud).sum() / drawn(cut).sum() < 0.4
    dots = np.argwhere(drawn(cloud))
    user.click(*dots[dots[:, 0].argmax()].tolist())
    assert scene.solid.mesh.points[scene.start, 0] == 10

    start = scene.start
    user.page.mouse.move(x - 60, y)
    user.page.mouse.down()
    user.page.mouse.move(x, y)
    user.page.mouse.up()
    assert (user.sees() != cloud).any() and scene.start == start


def test_a_live_sheet(visit):
    scene = TissueScene(leaky_design())
    user = visit(scene)
    at = cell_centres(user.sees(), 6, 8)
    user.type("Radius", 0)
    user.type("Amplitude", 2)
    user.slide("tau", 2)
    user.click(*at(1, 6))
    user.press("Step")

    decay = (1 - 0.125 / 2) ** 8
    expected = np.full((6, 8), decay)
    expected[1, 6] += 2 * 2 * (1 - decay)
    assert scene.live.state["v"] == pytest.approx(expected, rel=1e-5)
    assert user.reads("#time") == "1.00 ms"
    pixels = user.sees()
    assert pixels[at(1, 6)] == viridis(1) and pixels[at(1, 5)][1] < 100

    user.choose("Move the probe")
    user.click(*at(1, 6))
    assert user.reads("#trace") == f"cell.v at [1, 6]: {expected[1, 6]:.4g}"
    short = user.sees("#trace canvas")
    user.play_for_100_ms()
    assert is_amber(user.sees("#trace canvas")).sum() > is_amber(short).sum() + 50

    user.choose("Stimulate")
    for row in range(5):
        user.click(*at(4, row))
    assert "max_stimuli=5" in user.reads("#message")
    user.press("Restart")
    assert scene.time == 0 and user.page.locator("#message").is_hidden()


@pytest.mark.slow
def test_playback(visit, tmp_path):
    ramp_run().save(tmp_path / "run.npz")
    user = visit(PlaybackScene(dfc.load_result(tmp_path / "run.npz"), MARKUP))
    assert user.reads("h1") == MARKUP
    user.colour_by("clock")
    user.slide("Time", 6.1)
    user.press("Step")
    assert user.reads("#time") == "6.50 ms"
    pixels = user.sees()
    at = cell_centres(pixels, 4, 6)
    for column, row in [(0, 0), (0, 5), (1, 2), (3, 0), (3, 5)]:
        assert pixels[at(column, row)] == viridis((6 * column + row + 6.5) / 33)
    user.click(*at(3, 1))
    assert user.reads("#trace") == "clock at [3, 1]: 25.5"


@pytest.mark.slow
def test_the_view_pans_zooms_and_outlives_a_lost_context(visit):
    user = visit(PlaybackScene(ramp_run(), "sheet"))
    mouse, (x, y) = user.page.mouse, MIDDLE

    def corners():
        places = np.argwhere(drawn(user.sees()))
        return np.array([places.min(axis=0), places.max(axis=0)])

    first = corners()
    mouse.move(x, y)
    mouse.wheel(0, 1000)
    user.page.evaluate("new Promise(requestAnimationFrame)")
    far = corners()
    assert np.ptp(far, axis=0) / np.ptp(first, axis=0) == pytest.approx(0.95**10, abs=0.03)
    mouse.down(button="right")
    mouse.move(x + 40, y - 20)
    mouse.up(button="right")
    assert np.abs(corners() - far - (40, -20)).max() <= 2
    user.press("Reset the view")
    assert np.array_equal(corners(), first)

    picture = user.sees()
    user.page.evaluate("""() => new Promise((done) => {
        const canvas = document.querySelector("#view");
        const tool = canvas.getContext("webgl2").getExtension("WEBGL_lose_context");
        canvas.addEventListener("webglcontextlost", () => setTimeout(() => tool.restoreContext()));
        canvas.addEventListener("webglcontextrestored", () => requestAnimationFrame(done));
        tool.loseContext();
    })""")
    assert np.array_equal(user.sees(), picture)


@pytest.mark.slow
def test_a_volume_is_sliced(visit):
    user = visit(PlaybackScene(ramp_run((5, 5, 5)), "volume"))
    user.slide("Cut axis 1 from", 2)
    user.click(*MIDDLE)
    assert user.reads("#trace") == "cell.v at [2, 2, 2]: 1"
    assert user.page.locator("#profile").is_hidden()


@pytest.mark.slow
def test_a_cable_plays_at_once_and_has_a_profile(visit):
    scene = TissueScene(leaky_design((5000,)))
    user = visit(scene, query="")
    expect(user.page.locator("#time")).not_to_have_text("0.00 ms", timeout=TIMEOUT_MS)
    user.press("Pause")
    user.press("Restart")
    user.type("Radius", 500)
    at = cell_centres(user.sees(), 10, 1)
    user.click(*at(9, 0))
    user.press("Step")
    pixels = user.sees()
    assert pixels[at(9, 0)] == viridis(1) and pixels[at(7, 0)] != viridis(1)
    across, down = np.nonzero(is_amber(user.sees("#profile canvas")))
    assert down[across.argmax()] < down[across.argmin()] - 10
