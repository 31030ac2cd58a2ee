"""Keeps tunings in the user's cache, so that other pipes, clocks and names need no new search."""

from dataclasses import replace
from typing import Any

from dfc.cardiac.model.step import Step
from dfc.cardiac.sim.setup import Setup
from dfc.cardiac.tissue.tissue import Tissue
from dfc.cardiac.tuning.accuracy.constants import LARGEST_WHOLE_TISSUE
from dfc.cardiac.tuning.accuracy.user_trials import extreme_cells
from dfc.cardiac.tuning.choose import Tuning, choose_precision
from dfc.cardiac.tuning.evidence import Evidence
from dfc.ir import Graph
from dfc.util.cache import cached_json
from dfc.util.errors import warn
from dfc.util.hashing import source_key
from dfc.util.serial import from_data, to_data


def cached_precision(tissue: Tissue, step: Step, setup: Setup, **options: Any) -> Tuning:
    """Does what `choose_precision` does, but searches once for the same inputs and dfc."""
    tuning = _cached(tissue, step, setup, options)
    if isinstance(options["precision"], str) and tuning.evidence.note:
        warn(tuning.evidence.note)
    return tuning


def _cached(tissue: Tissue, step: Step, setup: Setup, options: dict[str, Any]) -> Tuning:
    # A calibration run may hold anything that a run takes, so it has no reliable key.
    if not isinstance(options["precision"], str) or options["calibrate"]:
        return choose_precision(tissue, step, **options)

    def search() -> dict[str, Any]:
        tuning = choose_precision(tissue, step, **options)
        return {"cell": to_data(tuning.cell), "evidence": to_data(tuning.evidence)}

    seen = replace(setup, stimuli=(*tissue.stimuli, *tissue.model.stimuli), source={})
    # Trials see the range of what varies by region, but not its map.
    if setup.grid.cells > LARGEST_WHOLE_TISSUE:
        medium = setup.grid.medium
        medium = medium and replace(medium, directions=(), packed=b"", held=None)
        grid = replace(setup.grid, mask=None, medium=medium, anatomy=None)
        seen = replace(seen, grid=grid, regional={})
    inputs = [to_data(seen), len(tissue.stimuli), to_data(step.graph), options]
    inputs += extreme_cells(setup).values()
    found = cached_json("tunings", [source_key(), inputs], f"Tuning {setup.name}", search)
    return Tuning(from_data(found["cell"], Graph), lambda: from_data(found["evidence"], Evidence))
