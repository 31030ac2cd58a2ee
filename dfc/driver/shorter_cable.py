"""Shortens a compiled cable to its first cells."""

from dataclasses import replace

import numpy as np

from dfc.cardiac.kernel.layout import Layout
from dfc.cardiac.sim.setup import Setup
from dfc.cardiac.tissue.grid import Mask
from dfc.cardiac.tissue.regions import place


def shortened(setup: Setup, layout: Layout, cells: int) -> tuple[Setup, Layout]:
    """The setup and layout of a cable's first cells. Stimuli keep the cells that are left."""
    grid, stimuli = replace(setup.grid, shape=(cells,)), []
    for stimulus in setup.stimuli:
        left = place(stimulus.region, setup.grid).cells(setup.grid)[:cells]
        if left.any():
            stimuli.append(replace(stimulus, region=left))
    masks = tuple(Mask(np.packbits(mask.cells(grid)).tobytes()) for mask in layout.masks)
    regional = {name: values[:cells] for name, values in setup.regional.items()}
    setup = replace(setup, grid=grid, stimuli=tuple(stimuli), regional=regional)
    return setup, replace(layout, grid=grid, masks=masks)
