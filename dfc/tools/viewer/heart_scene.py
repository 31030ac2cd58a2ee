"""The scene of the mesh automaton, run live."""

import numpy as np

from dfc.driver.automaton import Automaton
from dfc.tools.viewer import colours
from dfc.tools.viewer.scene import PlottedTrace, RecentValues, Scene, Slider
from dfc.tools.viewer.solids import Tetrahedra

FRONT_MS = 8  # how long an excited point is white, where regions are shown


class HeartScene(Scene):
    """A heart mesh on which the automaton runs, and which a click excites."""

    solid: Tetrahedra
    step_ms = 1.0

    def __init__(
        self, automaton: Automaton, title: str, engine: str | None = None, device: str = "cpu"
    ) -> None:
        mesh, span, delay = automaton.mesh, automaton.span, automaton.delay_per_mm
        self.solid = Tetrahedra(mesh)
        sizes = np.ptp(self.solid.bounds, axis=1)
        self.title = title
        self.subtitle = f"{len(mesh.points):,} points, {' × '.join(f'{x:.3g}' for x in sizes)} mm"
        self.subtitle += f", on the {engine} engine" if engine else ""
        self.tools = {"excite": "Excite", "start": "Restart from there"}
        reach = float(f"{sizes.max() / 4:.1g}")
        self.sliders = {
            "span": Slider("Span (ms)", 1, max(500, span), span, whole=True),
            "delay_per_mm": Slider("Delay, −C (ms/mm)", min(0.1, delay), max(10, delay), delay),
            "radius": Slider("Radius (mm)", 0, reach, reach / 10, group="Click"),
        }
        self.colourings = ["wave"]
        self.colouring = "wave"
        if mesh.tags is not None:
            self.colourings.append("regions")
            tags, numbers = np.unique(mesh.tags, return_inverse=True)
            self._regions = [mesh.tag_names.get(tag, f"{tag}") for tag in tags.tolist()], numbers
        used = self.solid.used
        self.start = int(used[np.argmin(mesh.points[used, 2])])
        self.live = automaton.open(engine, device=device)
        self._history = RecentValues()
        self.restart()

    @property
    def time(self) -> float:
        return float(self.live.step)

    def advance(self, steps: int) -> None:
        self.live.advance(steps)
        self._note()

    def restart(self) -> None:
        self.live.restart()
        self.live.excite([self.start])
        self._history.clear()
        self._note()

    def click(self, tool: str, place: list[float]) -> None:
        points = self.solid.mesh.near(place, radius=self.sliders["radius"].value)
        if tool == "start":
            self.start = int(points[0])
            self.restart()
        else:
            self.live.excite(points)
            self._note()

    def apply(self, name: str, value: float) -> float:
        if name == "span":
            self.live.set(span=int(value))
        elif name == "delay_per_mm":
            self.live.set(delay_per_mm=value)
        return value

    def picture(self) -> colours.Picture:
        timers, span = self.live.timers, self.sliders["span"].value
        if self.colouring == "regions":
            return colours.regions(*self._regions, (timers >= 0) & (timers <= min(FRONT_MS, span)))
        ages = np.where(timers < 0, span + 1, timers)  # a point that waits still looks at rest
        return colours.ramp(ages, 0, span + 1, ("just excited", "at rest"), colours.WAVE)

    def trace(self) -> PlottedTrace:
        return self._history.trace(f"Excited points: {self._excited:,}", self.time)

    def marker(self) -> list[float]:
        return list(self.solid.mesh.points[self.start].tolist())

    def _note(self) -> None:
        timers = self.live.timers
        self._excited = np.count_nonzero((timers >= 0) & (timers <= self.sliders["span"].value))
        self._history.add([self.time], [self._excited])
