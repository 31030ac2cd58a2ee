"""What it takes to excite a model, found by trial on one cell and on a short cable."""

import math
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dfc.cardiac.analysis.beats import Beat
from dfc.cardiac.bench.cables import Cable, Wave, launch_wave
from dfc.cardiac.bench.constants import SAFETY_FACTOR, SAMPLE_MS, WAVE_DELAYS
from dfc.cardiac.bench.from_model import model_bench
from dfc.cardiac.bench.physiology import Physiology, examine
from dfc.cardiac.bench.runner import on_step
from dfc.cardiac.bench.thresholds import geometric, least_passing
from dfc.cardiac.model.caching import cached_per_model
from dfc.cardiac.model.model import Model
from dfc.cardiac.model.stimulus import Stimulus
from dfc.cardiac.protocols import constants
from dfc.cardiac.sim.results.result import Result
from dfc.cardiac.timestep.choose import choose_stepping
from dfc.cardiac.tissue.grid import Grid
from dfc.cardiac.tissue.laplacian import conductances, volumes
from dfc.cardiac.tissue.regions import place
from dfc.cardiac.tissue.tissue import Tissue, as_tissue
from dfc.util.checks import round_down
from dfc.util.errors import DfcError
from dfc.util.keywords import suggests_keywords
from dfc.util.progress import progress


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
    tissue = as_tissue(source).monodomain()
    dt, method = protocol_stepping(tissue, dt, method)
    found = cell_physiology(tissue.model, dt, method).pulses(0)
    if tissue.grid.weights:
        cable = paced_cable(tissue.model, tissue.grid.strongest, dt, method)
        found = cable.pulse
        if region is None:
            first = occupied(tissue, 0).start
            region = np.s_[first : first + cable.strip]
    found = replace(found, amplitude=rounded(found.amplitude), region=region)
    place(found.region, tissue.grid)
    return found


def protocol_stepping(tissue: Tissue, dt: float | None, method: str | None) -> tuple[float, str]:
    """The dt and the method of a protocol's trials. The model must have a voltage."""
    if tissue.model.voltage is None:
        raise DfcError(f"The model {tissue.model.name!r} has no voltage for a protocol to act on.")
    return choose_stepping(tissue, dt, method)


@cached_per_model
def cell_physiology(model: Model, dt: float, method: str) -> Physiology:
    """What one cell of a model does. A model with no action potential is an error."""
    with progress(f"Finding what excites {model.name}"):
        cell = examine(model_bench(model, dt, method), model.stimuli)
    if cell.kind == "passive":
        raise DfcError(
            f"No pulse gives {model.name} an action potential that ends. Check its equations, or "
            "write the dfc.Stimulus yourself."
        )
    return cell


def occupied(tissue: Tissue, axis: int) -> range:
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


class PacedCable:
    """A short cable of a model, on which a tissue's protocols are timed. Lengths are in cells."""

    def __init__(self, model: Model, coupling: float, dt: float, method: str) -> None:
        self.cell = cell_physiology(model, dt, method)
        self.strip = 1 + math.ceil(math.sqrt(constants.STRIP_MS * coupling))  # the paced width
        self.near, self.far = (strips * self.strip for strips in constants.PROBE_STRIPS)
        grid = Grid((constants.CABLE_STRIPS * self.strip,), ((0, coupling),))
        self._cable = Cable(grid, self.strip, self.near, self.far)
        self._bench = model_bench(model, dt, method, weights=grid.weights, strict=True)

    def run(self, stimuli: list[Stimulus], duration: float, **options: Any) -> Result:
        """Runs the cable from the model's initial state, and records the near and the far cell."""
        setup = self._bench.setup
        trial, sample = self._cable.trial(setup, stimuli, duration), on_step(SAMPLE_MS, setup.dt)
        return self._bench.run(trial, sample=sample, probes=trial.probes, **options)

    def beats(self, result: Result) -> list[list[Beat]]:
        """The beats of a run at the near cell, and those at the far one."""
        return [self.cell.beats(result.t, trace) for trace in result.voltage.T]

    @property
    def pulse(self) -> Stimulus:
        """A pulse on the paced strip that starts a wave with a margin of safety."""
        gain = 1 if self.cell.kind == "spontaneous" else self._first_wave.gain
        return self._cable.at_start(self.cell.pulses(0, gain=gain))

    def arrival(self, place: float) -> float:
        """When the wave from `pulse` would reach a cell of a longer cable."""
        return self._first_wave.near + (place - self.near) * self.delay

    @property
    def delay(self) -> float:
        """How long the wave from `pulse` takes from one cell to the next."""
        return (self._first_wave.far - self._first_wave.near) / (self.far - self.near)

    @cached_property
    def refractory(self) -> float:
        """The least time after `pulse` at which another starts a wave."""

        def conducts(wait: float) -> bool:
            end = wait + WAVE_DELAYS * self.arrival(self.far) + self.cell.apd / 2
            return len(self.beats(self.run([replace(self.pulse, start=(0, wait))], end))[1]) > 1

        alone = self.cell.refractory
        waits = geometric(alone, constants.REFRACTORY_GROWTH, constants.LONGEST_REFRACTORY * alone)
        shortest = constants.SHORTEST_REFRACTORY * alone
        found = least_passing(conducts, shortest, waits, relative=constants.REFRACTORY_RESOLUTION)
        if found is None:
            name = self._bench.setup.name
            raise DfcError(f"A cable of {name} conducts one wave, but no second.")
        return found

    @cached_property
    def _first_wave(self) -> Wave:
        on_cable, duration = (self._bench, self.cell, self._cable), constants.SLOWEST_MS * self.far
        # The cell's own pulse is its threshold times the safety factor.
        octaves = np.arange(constants.WAVE_GAINS) / constants.WAVE_GAINS_IN_AN_OCTAVE
        weakest = launch_wave(*on_cable, 2**octaves / SAFETY_FACTOR, duration)
        wave = weakest and launch_wave(*on_cable, [SAFETY_FACTOR * weakest.gain], duration)
        if not wave or math.isnan(wave.near):
            raise DfcError(
                f"No wave travels along a cable of {self._bench.setup.name} at this dx and "
                "diffusion. Use a smaller dx, or more diffusion."
            )
        return wave


@cached_per_model
def paced_cable(model: Model, coupling: float, dt: float, method: str) -> PacedCable:
    """The cable with a `coupling` of D / dx², which is kept with what it has found."""
    return PacedCable(model, coupling, dt, method)


def rounded(amplitude: float) -> float:
    """An amplitude rounded towards zero to three digits, so that it prints well."""
    return math.copysign(round_down(abs(amplitude)), amplitude)
