"""A bidomain run's options for the trials that choose dt, which have no extracellular space."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from dfc.cardiac.bidomain.potential import Potential
from dfc.cardiac.model.step import POTENTIAL
from dfc.cardiac.model.stimulus import Shock, Stimulus, as_stimuli
from dfc.cardiac.sim.running.resuming import continued
from dfc.cardiac.tissue.tissue import Tissue

Options = Mapping[str, Any]  # of a run


def shocks_of(tissue: Tissue, run: Options) -> list[Shock]:
    """The shocks that a run gets: its own, those of the run that it resumes, or the tissue's."""
    return [pulse for pulse in _pulses(tissue, run) if isinstance(pulse, Shock)]


def without_shocks(tissue: Tissue, run: Options) -> Options:
    """The run's options, with only its other stimuli."""
    others = [pulse for pulse in _pulses(tissue, run) if not isinstance(pulse, Shock)]
    return {**run, "stimuli": others} if shocks_of(tissue, run) else run


def with_stand_ins(tissue: Tissue, run: Options) -> Options:
    """The run's options, with stimuli in place of its shocks, and no recording of φ."""
    if (record := run.get("record")) is not None:
        listed = record if np.iterable(record) and not isinstance(record, str) else [record]
        run = {**run, "record": [name for name in listed if name != POTENTIAL]}
    if not (shocks := shocks_of(tissue, run)):
        return run
    assert tissue.extracellular
    potential = Potential(tissue.extracellular)
    added = [x for shock in shocks for x in _stand_ins(tissue, potential, shock)]
    return {**run, "stimuli": [*without_shocks(tissue, run)["stimuli"], *added]}


def _pulses(tissue: Tissue, run: Options) -> tuple[Stimulus, ...]:
    given = continued(tissue, run).get("stimuli")
    return tissue.stimuli if given is None else as_stimuli(given)


def _stand_ins(tissue: Tissue, potential: Potential, shock: Shock) -> Iterator[Stimulus]:
    """A stimulus for the cells that a shock depolarises most, and one for the opposite.

    They follow its activating function, but move no cell by more than the drop across the tissue.
    """
    field = shock.amplitude * potential.of_shock(shock.unit)
    rates = potential.diffusion(field).reshape(tissue.shape)
    drop = float(np.ptp(field[tissue.grid.inside.ravel()]))
    timing = {name: getattr(shock, name) for name in ("duration", "start", "period", "count")}
    for sign in (1, -1):
        if (most := float(np.max(sign * rates))) > 0:
            amplitude = sign * min(most, drop / shock.duration)
            yield Stimulus(amplitude, region=sign * rates > most / 2, **timing)
