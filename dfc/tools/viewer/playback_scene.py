"""A saved run, played back."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from dfc.cardiac.sim.results.result import Result
from dfc.tools.viewer.grid_scene import GridScene, extent
from dfc.tools.viewer.scene import PlottedTrace, Slider
from dfc.tools.viewer.solids import Voxels
from dfc.util.errors import DfcError

SURVEYED = 32  # the samples that first set the colours' range. A long run is not read whole
TRACE_POINTS = 4000


class PlaybackScene(GridScene):
    """Plays a saved run, one sample a step. A run of probes alone is shown as a row of them."""

    def __init__(self, result: Result, title: str) -> None:
        if not len(result.t) or not result.traces:
            raise DfcError(f"{title} has no samples to play. Run it again with a sample time.")
        self._result, t = result, result.t
        first = result.voltage_name or next(iter(result.traces))
        shape = result.traces[first].shape[1:]
        inside = result.grid.inside if result.grid and result.probes is None else None
        super().__init__(Voxels(shape, inside), list(result.traces), first)
        self.title = title
        cells = extent(result.snapshot.shape)
        where = cells if result.probes is None else f"{len(result.probes):,} probed of {cells}"
        self.subtitle = f"{where}, {len(t):,} samples"
        self.step_ms = float(t[1] - t[0]) if len(t) > 1 else result.dt
        self.tools = {"probe": "Move the probe"}
        start, end = float(t[0]), float(t[-1])
        self.sliders = {"time": Slider("Time (ms)", start, end, start, group="Run")}
        self._sample = 0
        self.colour_by(first)

    @property
    def time(self) -> float:
        return float(self._result.t[self._sample])

    def advance(self, steps: int) -> None:
        """Goes forward, but never skips the last sample. From there it starts again."""
        last = len(self._result.t) - 1
        self._go(0 if self._sample == last else min(self._sample + steps, last))

    def restart(self) -> None:
        self._go(0)

    def click(self, tool: str, place: list[float]) -> None:
        self.probe = self.solid.cell(place)
        self._read_trace()

    def apply(self, name: str, value: float) -> float:
        self._go(int(np.abs(self._result.t - value).argmin()))
        return self.time

    def colour_by(self, name: str) -> None:
        self.colouring = name
        for sample in np.unique(np.linspace(0, len(self._result.t) - 1, SURVEYED).astype(int)):
            self.widen(name, self._result.traces[name][sample])
        self._read_trace()

    def values(self) -> Any:
        return self._result.traces[self.colouring][self._sample]

    def trace(self) -> PlottedTrace:
        t = self._result.t
        window = float(t[0]), float(max(t[-1], t[0] + self.step_ms))
        return PlottedTrace(self.probed(), *self._outline, window)

    def _name_of_probe(self) -> tuple[int, ...]:
        probes, shape = self._result.probes, self._result.snapshot.shape
        if probes is None:
            return self.probe
        return tuple(map(int, np.unravel_index(probes[self.probe], shape)))

    def _go(self, sample: int) -> None:
        self._sample = sample
        self.sliders["time"].value = self.time

    def _read_trace(self) -> None:
        recorded: Any = self._result.traces[self.colouring]
        values = np.array(recorded[:, *self.probe])
        self.widen(self.colouring, values)
        self._outline = outline(self._result.t, values)


def outline(t: NDArray[Any], values: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Min-max decimation: a long trace as the extremes of each stretch, so no spike is lost."""
    if len(t) <= TRACE_POINTS:
        return t, values
    starts = np.linspace(0, len(t), TRACE_POINTS // 2, endpoint=False).astype(int)
    ends = np.fmin.reduceat(values, starts), np.fmax.reduceat(values, starts)
    return t[starts].repeat(2), np.column_stack(ends).ravel()
