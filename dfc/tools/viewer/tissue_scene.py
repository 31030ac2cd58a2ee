"""The scene of a compiled tissue, run live."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from dfc.cardiac.sim.results.result import Result
from dfc.cardiac.sim.time_points import times
from dfc.driver.designs.tissue import TissueDesign
from dfc.tools.viewer.grid_scene import GridScene, extent
from dfc.tools.viewer.scene import PlottedTrace, RecentValues, Slider
from dfc.tools.viewer.solids import Voxels
from dfc.util.errors import RunError
from dfc.util.names import by_full_name

SAMPLE_MS = 0.25  # between the points of the trace
STEP_MS = 1.0  # for the Step button
RADIUS = 4  # in cells
MODEL = "model."  # before the name of a parameter or an input, which may be `radius` too


class TissueScene(GridScene):
    """A design that runs on one of its engines, and that a click stimulates."""

    def __init__(
        self,
        design: TissueDesign,
        engine: str = "native",
        *,
        settings: Mapping[str, float] | None = None,
        **options: Any,
    ) -> None:
        """`settings` are of parameters and inputs, and `options` are those of `design.open`."""
        setup = design.setup
        shape = setup.grid.shape
        super().__init__(Voxels(shape, setup.grid.inside), list(setup.initial), setup.voltage)
        self.title = design.name
        self.subtitle = f"{extent(shape)}, dt = {setup.dt:g} ms, on the {engine} engine"
        self.step_ms, self.stride = setup.dt, max(round(STEP_MS / setup.dt), 1)
        self._design, self._engine, self._options = design, engine, options
        if example := design.evidence.example:
            self.widen(example.variable, example.expected)
        self._usual_ranges = dict(self._ranges)

        self.tools = {"probe": "Move the probe"}
        self.sliders = _model_sliders(design, settings)
        if setup.voltage is not None:
            self.tools = {"stimulate": "Stimulate"} | self.tools
            self.sliders |= self._stimulus_sliders(setup.voltage)
        self._history = RecentValues()
        self.restart()

    @property
    def time(self) -> float:
        return self.live.time

    def advance(self, steps: int) -> None:
        try:
            stretch = self.live.advance(
                float(times(steps, self.step_ms)),
                sample=float(times(max(round(SAMPLE_MS / self.step_ms), 1), self.step_ms)),
                probes=[self.probe] if self.probe else None,
                record=[self.colouring],
            )
        except RunError as error:
            self._note(error.result)
            raise
        self._note(stretch)

    def restart(self) -> None:
        inputs = self._design.setup.inputs
        held = {
            name.removeprefix(MODEL): slider.value
            for name, slider in self.sliders.items()
            if name.startswith(MODEL)
        }
        self.live = self._design.open(
            self._engine,
            parameters={name: value for name, value in held.items() if name not in inputs},
            inputs={name: held[name] for name in inputs},
            **self._options,
        )
        self._ranges = dict(self._usual_ranges)
        self._start_trace()

    def click(self, tool: str, place: list[float]) -> None:
        cell = self.solid.cell(place)
        if tool == "probe":
            self.probe = cell
            self._start_trace()
            return
        radius = int(self.sliders["radius"].value) if cell else 0
        self.live.stimulate(
            self.sliders["amplitude"].value,
            duration=self.sliders["duration"].value,
            region=tuple(slice(max(i - radius, 0), i + radius + 1) for i in cell) or None,
        )

    def apply(self, name: str, value: float) -> float:
        if name.startswith(MODEL):
            self.live.set({name.removeprefix(MODEL): value})
        return value

    def colour_by(self, name: str) -> None:
        self.colouring = name
        self._start_trace()

    def values(self) -> Any:
        return self.live.state[self.colouring]

    def trace(self) -> PlottedTrace:
        return self._history.trace(self.probed(), self.time)

    def _start_trace(self) -> None:
        self._history.clear()
        self._history.add([self.time], [np.asarray(self.values())[self.probe]])

    def _note(self, stretch: Result | None) -> None:
        if stretch is not None and len(stretch.t):
            self._history.add(stretch.t, stretch[self.colouring])
            self.widen(self.colouring, stretch[self.colouring])

    def _stimulus_sliders(self, voltage: str) -> dict[str, Slider]:
        """Sliders for a click's pulse: the run's own, or half the voltage's range in 1 ms."""
        pulses = [*(self._options.get("stimuli") or ()), *self._design.setup.stimuli]
        low, high = self._ranges.get(voltage, (0, 0))
        guess = float(f"{(high - low) / 2 or 1:.2g}"), 1.0
        amplitude, duration = next(
            ((s.amplitude, s.duration) for s in pulses if s.amplitude), guess
        )
        most, shortest = 4 * abs(amplitude), min(self.step_ms, duration)
        sliders = {
            "amplitude": Slider("Amplitude (per ms)", -most, most, amplitude, group="Click"),
            "duration": Slider("Duration (ms)", shortest, 10 * duration, duration, group="Click"),
        }
        if shape := self.solid.shape:
            radius = min(RADIUS, max(shape) // 4)
            sliders["radius"] = Slider("Radius (cells)", 0, max(shape), radius, True, "Click")
        return sliders


def _model_sliders(design: TissueDesign, settings: Any) -> dict[str, Slider]:
    """A slider for each input, and for each run-time parameter that is the same in every cell."""
    setup = design.setup
    ranges = {**setup.ranges, **setup.inputs}
    given = by_full_name(settings, [*ranges, *setup.constants], "parameter or input", "--set")
    sliders = {}
    even = [name for name in ranges if name not in setup.regional]  # a slider sets every cell
    # A constant that was given goes along too, for the run to refuse with its remedy.
    for name in dict.fromkeys([*even, *given]):
        ends = ranges.get(name)
        idle = float(np.clip(0, *(ends or (0, 0))))
        value = given.get(name, setup.parameters.get(name, idle))
        reach = abs(value) or 1
        low, high = ends or (value - reach, value + reach)
        sliders[MODEL + name] = Slider(name, low, high, value)
    return sliders
