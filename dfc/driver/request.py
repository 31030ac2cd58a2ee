"""The options of `dfc.compile`: their types, their defaults and the first checks on them."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any, TypedDict

from dfc.automaton.automaton import MeshAutomaton
from dfc.cardiac.kernel.external_memory import cascaded
from dfc.cardiac.kernel.layout import Layout
from dfc.cardiac.kernel.sweep import cell_of
from dfc.cardiac.timestep.choose import choose_stepping
from dfc.cardiac.timestep.resumed_runs import at_step
from dfc.cardiac.timestep.trial_runs import Stepping
from dfc.cardiac.tissue.regions import place
from dfc.cardiac.tissue.settable_diffusion import with_settable_diffusion
from dfc.cardiac.tissue.tissue import Tissue
from dfc.driver.realtime_option import Realtime
from dfc.driver.sizing import Sizing
from dfc.driver.tissues import TissueDesign
from dfc.fpga.target import Target
from dfc.ir import Float, Format, Graph
from dfc.lang.manager.manager import Manager
from dfc.lang.stream.kernel import Kernel
from dfc.util.checks import count
from dfc.util.errors import DfcError

MAX_STIMULI = 256
TOLERANCE = 0.002


class TissueOptions(TypedDict, total=False):
    """The options of `dfc.compile` that a kernel does not take."""

    dt: float | None
    method: str | None
    precision: str | Float | None
    tolerance: float | Mapping[Any, float] | None
    calibrate: Iterable[Mapping[str, Any]] | None
    runtime: Mapping[Any, tuple[float, float]] | None
    max_stimuli: int | None
    port_formats: Mapping[Any, Format] | None
    pipes: int | str | None
    budget: float | Mapping[str, int] | None
    memory: str | None
    realtime: Realtime | None


class ForAny(TypedDict, total=False):
    target: str | Target
    clock_mhz: float | None
    name: str | None


class ForKernel(ForAny, total=False):
    interval: int | None


class ForTissue(ForKernel, TissueOptions):
    """Every option of `dfc.compile`."""


def check_options(source: Any, of_tissue: list[str], interval: Any, name: Any) -> None:
    if name is not None and (not isinstance(name, str) or not name):
        raise DfcError(f"name must be some text, not {name!r}.")
    if inspect.isfunction(source):
        raise DfcError(
            f"{source.__name__} is a plain function. If it describes a kernel, put @dfc.kernel "
            f"above its def. If it makes a model or a tissue, call it: {source.__name__}()."
        )
    if isinstance(source, MeshAutomaton) and (others := [x for x in of_tissue if x != "pipes"]):
        raise DfcError(
            f"{', '.join(others)}: only for a model or a tissue, and not for an automaton."
        )
    if isinstance(source, Kernel | Manager) and of_tissue:
        raise DfcError(
            f"{', '.join(of_tissue)}: only for a model or a tissue. A kernel states its own "
            "formats, and makes several pipes with vectors."
        )
    if isinstance(source, Manager) and interval is not None:
        raise DfcError("A manager's kernels cannot share operators. Leave out interval.")


class Request:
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
        self._source = tissue
        self.tissue, _ = with_settable_diffusion(tissue, self.runtime)

        realtime, memory = given.get("realtime"), given.get("memory", "auto")
        if realtime is not None and not isinstance(realtime, Realtime):
            raise DfcError(f"realtime must be a dfc.Realtime, not {realtime!r}.")
        self._layout = _layout(self.tissue, given.get("max_stimuli"), realtime)
        self._sizing = Sizing(
            target,
            pipes=given.get("pipes"),
            interval=interval,
            budget=given.get("budget"),
            memory=memory,
            in_real_time=realtime is not None,
        )
        self.tuned_for = self.tissue if realtime is None else realtime.pacing(self.tissue)

    def stepping(self) -> Stepping:
        """What suits the tissue's own run, the calibration runs and the run-time ranges."""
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

    def layout_for(self, sweep: Graph, memory: str, pipes: int) -> Layout:
        """Pipes stand side by side on the chip, and in a cascade with external memory."""
        if memory == "chip":
            return replace(self._layout, pipes=pipes)
        return cascaded(self._layout, cell_of(sweep), pipes)

    def choose(self, make: Callable[[str, int, int], TissueDesign]) -> TissueDesign:
        """`make` gives a design from its memory, its pipes and its interval."""
        return self._sizing.choose(make)


def _layout(tissue: Tissue, max_stimuli: Any, realtime: Realtime | None) -> Layout:
    regions = (place(stimulus.region, tissue.grid) for stimulus in tissue.stimuli)
    boxes = None if max_stimuli is None else count(max_stimuli, "max_stimuli", MAX_STIMULI)
    layout = Layout.of(tissue.grid, regions, boxes)
    return layout if realtime is None else replace(layout, electrodes=realtime.electrodes(tissue))
