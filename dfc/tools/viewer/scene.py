"""The interface between the page and what it shows. Time passes only when the page asks."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dfc.tools.viewer.colours import Picture
from dfc.tools.viewer.solids import Tetrahedra, Voxels
from dfc.util.checks import count, finite
from dfc.util.errors import DfcError, unknown_name

MAX_STEPS = 100_000  # in one request
TRACE_MS = 1000.0  # how far back a live trace goes


@dataclass
class Slider:
    """A value that the user can change. `group` is the section of the panel that shows it."""

    label: str
    low: float
    high: float
    value: float
    whole: bool = False
    group: str = "Model"


@dataclass(frozen=True)
class PlottedTrace:
    """The curve that is plotted below the 3D view."""

    title: str
    t: NDArray[np.float64]
    values: NDArray[np.float64]
    window: tuple[float, float]  # the times at the ends of its plot


class RecentValues:
    """The last `TRACE_MS` of a value."""

    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        self._t, self._values = np.zeros(0), np.zeros(0)

    def add(self, t: Any, values: Any) -> None:
        """Appends samples, which take the place of any from the same time on."""
        kept = (self._t >= t[-1] - TRACE_MS) & (self._t < t[0])
        self._t = np.append(self._t[kept], t)
        self._values = np.append(self._values[kept], values)

    def trace(self, title: str, now: float) -> PlottedTrace:
        """The samples as a plot whose window follows the present time."""
        end = max(now, TRACE_MS)
        return PlottedTrace(title, self._t, self._values, (end - TRACE_MS, end))


class Scene(ABC):
    """Something that the viewer shows and steers: a live heart, a live tissue or a saved run."""

    title: str
    subtitle: str
    solid: Tetrahedra | Voxels
    step_ms: float
    stride = 1  # the steps that the Step button takes
    tools: dict[str, str]  # what a click can do, and its label. The first is the default
    sliders: dict[str, Slider]
    colourings: list[str]
    colouring: str

    @property
    @abstractmethod
    def time(self) -> float:
        """The time that is shown, in ms."""

    @abstractmethod
    def advance(self, steps: int) -> None:
        """Moves on by so many steps of `step_ms`."""

    @abstractmethod
    def restart(self) -> None:
        """Goes back to the start, with the sliders as they are."""

    @abstractmethod
    def click(self, tool: str, place: list[float]) -> None:
        """Uses one of `tools` at a place on the solid."""

    @abstractmethod
    def apply(self, name: str, value: float) -> float:
        """Acts on a slider's new value, or refuses it. Gives the value that now holds."""

    @abstractmethod
    def picture(self) -> Picture:
        """The present colour of each point."""

    @abstractmethod
    def trace(self) -> PlottedTrace:
        """The curve to plot."""

    @abstractmethod
    def marker(self) -> list[float] | None:
        """Where the starting point or the probe is."""

    def colour_by(self, name: str) -> None:
        """Shows another of `colourings`."""
        self.colouring = name

    def describe(self) -> dict[str, Any]:
        """The solid and the controls, from which the page builds itself."""
        return {
            "title": self.title,
            "subtitle": self.subtitle,
            "solid": self.solid.describe(),
            "step_ms": self.step_ms,
            "stride": self.stride,
            "most_steps": MAX_STEPS,
            "tools": list(self.tools.items()),
            "sliders": [{"name": name, **asdict(s)} for name, s in self.sliders.items()],
            "colourings": self.colourings,
        }

    def geometry(self, request: dict[str, Any]) -> dict[str, Any]:
        """The arrays of vertices and triangles for the cuts that a request gives."""
        bounds = self.solid.bounds
        box = np.reshape(_numbers(request.get("box"), 6, "The cuts"), (3, 2))
        box = np.clip(box, bounds[:, :1], bounds[:, 1:])
        drawn = self.solid.geometry(box, request.get("cloud") is True)
        return {
            "positions": drawn.positions.astype(np.float32),
            "sources": drawn.sources.astype(np.float32),
            "triangles": drawn.triangles.astype(np.uint32),
        }

    def act(self, request: dict[str, Any]) -> None:
        """Checks one request of the page's, and carries it out."""
        match request:
            case {"do": "advance", "steps": steps}:
                self.advance(count(steps, "The number of steps", MAX_STEPS))
            case {"do": "restart"}:
                self.restart()
            case {"do": "click", "tool": tool, "place": place}:
                self.click(_one_of(tool, self.tools, "tool"), _numbers(place, 3, "A place"))
            case {"do": "set", "name": name, "value": value}:
                self._slide(_one_of(name, self.sliders, "slider"), value)
            case {"do": "colour", "name": name}:
                self.colour_by(_one_of(name, self.colourings, "colouring"))
            case {"do": "look"}:
                pass
            case _:
                raise DfcError("The viewer does not know this request. Reload the page.")

    def frame(self) -> dict[str, Any]:
        """Everything on the page that can change: colours, time, sliders and plot."""
        picture, trace = self.picture(), self.trace()
        return {
            "time": self.time,
            "values": {name: slider.value for name, slider in self.sliders.items()},
            "colouring": self.colouring,
            "marker": self.marker(),
            **vars(picture),
            "trace_title": trace.title,
            "trace_window": trace.window,
            "trace_t": trace.t.astype(np.float64),
            "trace_values": trace.values.astype(np.float64),
        }

    def _slide(self, name: str, value: Any) -> None:
        slider = self.sliders[name]
        number = finite(value, slider.label)
        number = round(number) if slider.whole else number
        if not slider.low <= number <= slider.high:
            raise DfcError(
                f"{slider.label} goes from {slider.low:g} to {slider.high:g}, not to {number:g}."
            )
        slider.value = self.apply(name, number)


def _one_of(name: Any, known: Iterable[str], kind: str) -> str:
    if name not in list(known):
        raise DfcError(unknown_name(kind, name, known))
    return str(name)


def _numbers(values: Any, length: int, what: str) -> list[float]:
    if not isinstance(values, list) or len(values) != length:
        raise DfcError(f"{what} must be {length} numbers.")
    return [finite(value, what) for value in values]
