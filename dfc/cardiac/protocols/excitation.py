"""What it takes to excite a model, found by trial on one cell and on a short cable."""

import math
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dfc.cardiac.analysis.beats import Beat
from dfc.cardiac.bench.bench import Bench, on_step
from dfc.cardiac.bench.physiology import Physiology, examine, idle_inputs
from dfc.cardiac.bench.trial_runs import runner
from dfc.cardiac.model.caching import remembered
from dfc.cardiac.model.integrators.integrate import make_step
from dfc.cardiac.model.model import Model
from dfc.cardiac.model.stimulus import Stimulus
from dfc.cardiac.sim.result import Result
from dfc.cardiac.sim.setup import Setup
from dfc.cardiac.timestep.stepping import choose_stepping
from dfc.cardiac.tissue.laplacian import conductances, volumes
from dfc.cardiac.tissue.regions import place
from dfc.cardiac.tissue.tissue import Tissue, as_tissue
from dfc.util.checks import round_down
from dfc.util.errors import DfcError
from dfc.util.keywords import suggests_keywords
from dfc.util.progress import progress

STRIP_MS = 9.0  # a paced strip is as wide as diffusion reaches in this time: 1 mm in muscle
GAINS = 2 ** (np.arange(10) / 3)  # times one cell's threshold, tried on the cable
SLOWEST_MS = 25.0  # for a wave to pass a cell
SAMPLE = 0.1  # ms


@suggests_keywords
def pulse(
    source: Model | Tissue,
    *,
    region: Any = None,
    dt: float | None = None,
    method: str | None = None,
) -> Stimulus:
    """A pulse at time 0, twice as strong as the weakest that excites the cell or starts a wave.

    In coupled tissue its default region is a strip at the start of the first axis.
    """
    tissue = as_tissue(source)
    dt, method = stepping(tissue, dt, method)
    found = cell_physiology(tissue.model, dt, method).pulses(0)
    if tissue.grid.weights:
        strand = strand_of(tissue.model, tissue.grid.strongest, dt, method)
        found = strand.pulse
        if region is None:
            first = span(tissue, 0).start
            region = np.s_[first : first + strand.strip]
    found = replace(found, amplitude=short(found.amplitude), region=region)
    place(found.region, tissue.grid)
    return found


def stepping(tissue: Tissue, dt: float | None, method: str | None) -> tuple[float, str]:
    if tissue.model.voltage is None:
        raise DfcError(f"The model {tissue.model.name!r} has no voltage for a protocol to act on.")
    return choose_stepping(tissue, dt, method)


@remembered
def cell_physiology(model: Model, dt: float, method: str) -> Physiology:
    setup = Setup.of(Tissue(model, (), stimuli=()), dt, method)
    with progress(f"Finding what excites {model.name}"):
        cell = examine(Bench(setup, make_step(model, dt=dt, method=method).graph), model.stimuli)
    if cell.kind == "passive":
        raise DfcError(
            f"No pulse gives {model.name} an action potential that ends. Check its equations, or "
            "write the dfc.Stimulus yourself."
        )
    return cell


def span(tissue: Tissue, axis: int) -> range:
    """The positions along an axis between which there is tissue."""
    others = tuple(other for other in range(len(tissue.shape)) if other != axis)
    used = np.flatnonzero(tissue.grid.inside.any(axis=others))
    return range(int(used[0]), int(used[-1]) + 1)


def mean_coupling(tissue: Tissue) -> NDArray[np.float64]:
    """The tensor D / dx², averaged over the tissue."""
    total = np.zeros((len(tissue.shape),) * 2)
    for direction, links in conductances(tissue.grid):
        total += links.sum() * np.outer(direction, direction)
    return total / volumes(tissue.grid).sum()


class Strand:
    """A short cable, paced at one end and watched at two cells. Lengths are in cells."""

    def __init__(self, model: Model, coupling: float, dt: float, method: str) -> None:
        self.cell = cell_physiology(model, dt, method)
        self.strip = 1 + math.ceil(math.sqrt(STRIP_MS * coupling))
        self.near, self.far = 4 * self.strip, 7 * self.strip
        self._model, self._dt = model, dt
        cable = Tissue(model, 10 * self.strip, dx=1, diffusion=coupling, stimuli=())
        idle = idle_inputs(Setup.of(cable, dt, method))
        self._run = partial(runner(cable, dt, method), inputs=idle, probes=[self.near, self.far])

    def run(self, stimuli: Any, duration: float, **options: Any) -> Result:
        times = {"duration": on_step(duration, self._dt), "sample": on_step(SAMPLE, self._dt)}
        return self._run(stimuli=stimuli, **times, **options)

    def beats(self, result: Result) -> list[list[Beat]]:
        """At the near cell and at the far one."""
        return [self.cell.beats(result.t, trace) for trace in result.voltage.T]

    @property
    def pulse(self) -> Stimulus:
        if self.cell.kind == "spontaneous":
            return replace(self.cell.pulses(0), region=np.s_[: self.strip])
        return self._first_wave[0]

    def arrival(self, place: float) -> float:
        """When the wave from `pulse` would reach a cell of a longer cable."""
        return self._first_wave[1] + (place - self.near) * self.delay

    @property
    def delay(self) -> float:
        """How long that wave takes from one cell to the next."""
        _, near, far = self._first_wave
        return (far - near) / (self.far - self.near)

    @cached_property
    def refractory(self) -> float:
        """The least time after `pulse` at which another starts a wave, to within 2 %."""

        def conducts(wait: float) -> bool:
            end = wait + 3 * self.arrival(self.far) + self.cell.apd / 2
            return len(self.beats(self.run(replace(self.pulse, start=(0, wait)), end))[1]) > 1

        early, late = self.cell.refractory / 4, self.cell.refractory
        while not conducts(late):
            early, late = late, 1.5 * late
            if late > 20 * self.cell.refractory:
                raise DfcError(f"A cable of {self._model.name} conducts one wave, but no second.")
        while late - early > 0.02 * late:
            middle = (early + late) / 2
            early, late = (early, middle) if conducts(middle) else (middle, late)
        return late

    @cached_property
    def _first_wave(self) -> tuple[Stimulus, float, float]:
        """The pulse, and when its wave reaches the two cells."""

        def wave(gain: float) -> tuple[Stimulus, float, float] | None:
            given = replace(self.cell.pulses(0, gain=gain), region=np.s_[: self.strip])
            near, far = self.beats(self.run(given, SLOWEST_MS * self.far))
            return (given, near[0].activation, far[0].activation) if near and far else None

        # The cell's own pulse is twice its threshold.
        found = next((wave(gain) for gain in GAINS if wave(gain / 2)), None)
        if found is None:
            raise DfcError(
                f"No wave travels along a cable of {self._model.name} at this dx and diffusion. "
                "Use a smaller dx, or more diffusion."
            )
        return found


@remembered
def strand_of(model: Model, coupling: float, dt: float, method: str) -> Strand:
    return Strand(model.copy(), coupling, dt, method)


def short(amplitude: float) -> float:
    """To three digits."""
    return math.copysign(round_down(abs(amplitude)), amplitude)
