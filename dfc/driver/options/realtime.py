"""The option `realtime=`: pins that pace a tissue, and pins that sense it."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from dfc.cardiac.kernel.layout import Electrodes
from dfc.cardiac.model.stimulus import Stimulus
from dfc.cardiac.sim.running.options import probe_cells
from dfc.cardiac.tissue.regions import place
from dfc.cardiac.tissue.tissue import Tissue
from dfc.util.checks import finite
from dfc.util.errors import DfcError
from dfc.util.keywords import suggests_keywords

MAX_PINS = 32


@suggests_keywords
@dataclass(frozen=True, kw_only=True)
class Realtime:
    """The pins of a tissue that runs by the wall clock, for hardware in the loop.

    While pace pin n is high, region `pace[n]` gets `amplitude` (one for all, or one each).
    Sense pin n is high while the voltage of cell `sense[n]` is above `threshold`.
    """

    threshold: float
    sense: Sequence[Any] | None = None  # the first cell, if left out
    pace: list[Any] = field(default_factory=list)
    amplitude: float | Sequence[float] | None = None

    def pulses(self) -> list[Stimulus]:
        """For each pace pin, the stimulus that a pulse of one millisecond on it gives."""
        if not isinstance(self.pace, list):
            raise DfcError("pace must be a list with a region for each pin, as in [np.s_[:5]].")
        sizes = np.array(self.amplitude, object)
        if self.pace and (self.amplitude is None or sizes.shape not in ((), (len(self.pace),))):
            raise DfcError("Give the pace pins an amplitude: one number, or one for each region.")
        pairs = zip(np.broadcast_to(sizes, len(self.pace)), self.pace, strict=True)
        return [Stimulus(amplitude=size, duration=1, region=region) for size, region in pairs]

    def pacing(self, tissue: Tissue) -> Tissue:
        """The tissue with the pins' pulses among its stimuli, so that tuning allows for them."""
        paced = copy.copy(tissue)
        paced.stimuli = (*tissue.stimuli, *self.pulses())
        paced.paces_itself = False
        return paced

    def electrodes(self, tissue: Tissue) -> Electrodes:
        """The regions and the cells of a tissue that the pins touch."""
        if tissue.model.voltage is None:
            raise DfcError("Pins pace and sense a voltage, and this model has none. Name one.")
        pulses, probed = self.pulses(), probe_cells(self.sense, tissue.grid)
        cells = (0,) if probed is None else tuple(map(int, probed))
        if max(len(pulses), len(cells)) > MAX_PINS:
            raise DfcError(f"A design has at most {MAX_PINS} pins of each kind. Use fewer.")
        return Electrodes(
            tuple(place(pulse.region, tissue.grid) for pulse in pulses),
            tuple(pulse.amplitude for pulse in pulses),
            cells,
            finite(self.threshold, "threshold"),
        )
