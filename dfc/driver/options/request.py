"""A tissue with its options of `dfc.compile`, which are checked and given their defaults."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from dfc.cardiac.kernel.layout import Layout
from dfc.cardiac.sim.setup import Setup
from dfc.cardiac.timestep.choose import choose_stepping
from dfc.cardiac.timestep.resumed_runs import at_step
from dfc.cardiac.timestep.trial_runs import Stepping
from dfc.cardiac.tissue.regions import place
from dfc.cardiac.tissue.settable_diffusion import with_settable_diffusion
from dfc.cardiac.tissue.tissue import Tissue
from dfc.driver.options.realtime import Realtime
from dfc.driver.sizing import Sizing
from dfc.fpga.target import Target
from dfc.util.checks import count
from dfc.util.errors import DfcError

MAX_STIMULI = 256
TOLERANCE = 0.002


class CompileRequest:
    """A tissue and its options. Mistakes in those of the hardware are found before any tuning."""

    def __init__(
        self, tissue: Tissue, target: Target, interval: int | None, given: Mapping[str, Any]
    ) -> None:
        self.dt, self.method = given.get("dt"), given.get("method")
        self.runtime, self.port_formats = given.get("runtime"), given.get("port_formats")
        self.precision = given.get("precision", "auto")
        self.tolerance = given.get("tolerance", TOLERANCE)
        runs = given.get("calibrate", ())
        several = isinstance(runs, Iterable) and not isinstance(runs, Mapping | str)
        self.calibrate = [*runs] if several else [runs]
        self._source, self._target = tissue, target
        self.tissue, _ = with_settable_diffusion(tissue, self.runtime)

        realtime, memory = given.get("realtime"), given.get("memory", "auto")
        if realtime is not None and not isinstance(realtime, Realtime):
            raise DfcError(f"realtime must be a dfc.Realtime, not {realtime!r}.")
        self.layout = _layout(self.tissue, given.get("max_stimuli"), realtime)
        self.sizing = Sizing(
            target,
            pipes=given.get("pipes"),
            interval=interval,
            budget=given.get("budget"),
            memory=memory,
            in_real_time=realtime is not None,
        )
        self.tuned_for = self.tissue if realtime is None else realtime.pacing(self.tissue)

    def stepping(self) -> Stepping:
        """The dt and method that suit its own run, the calibration runs and the run-time ranges."""
        # The tuner refuses what is no run.
        runs = [{}, *(run for run in self.calibrate if isinstance(run, Mapping))]
        return choose_stepping(
            self._source, self.dt, self.method, runs=runs, runtime=self.runtime or {}
        )

    def calibration_at(self, dt: float) -> Any:
        """The option `calibrate`, with its inputs held through the steps that dfc chose."""
        if self.dt is not None:
            return self.calibrate
        return [at_step(run, dt) if isinstance(run, Mapping) else run for run in self.calibrate]

    def tuning(self, setup: Setup) -> dict[str, Any]:
        """The options of the tuner."""
        return {
            "precision": self.precision,
            "tolerance": self.tolerance,
            "target": self._target,
            "calibrate": self.calibration_at(setup.dt),
            "runtime": setup.ranges,
        }


def _layout(tissue: Tissue, max_stimuli: Any, realtime: Realtime | None) -> Layout:
    regions = (place(stimulus.region, tissue.grid) for stimulus in tissue.stimuli)
    boxes = None if max_stimuli is None else count(max_stimuli, "max_stimuli", MAX_STIMULI)
    layout = Layout.of(tissue.grid, regions, boxes)
    return layout if realtime is None else replace(layout, electrodes=realtime.electrodes(tissue))
