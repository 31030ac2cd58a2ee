"""`dfc compile --calibrate`: saved runs as entries of `calibrate=`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from dfc.cardiac.sim.provenance import as_text, describe, own_value, plain
from dfc.cardiac.sim.results.result import Result, load_result
from dfc.cardiac.tissue.tissue import Tissue
from dfc.util.errors import DfcError
from dfc.util.hashing import sha256


def calibration_runs(paths: Sequence[Path], tissue: Tissue) -> list[dict[str, Any]]:
    """The options that each saved run was given, even if it stopped early.

    A run of no length is left out: it only serves as the start of another.
    """
    results = [load_result(path) for path in paths]
    known = {sha256(x.conditions.provenance): x for x in results if x.conditions}
    runs = [_options(path, x, tissue, known) for path, x in zip(paths, results, strict=True)]
    return [run for run in runs if run["duration"]]


def _options(
    path: Path, result: Result, tissue: Tissue, known: dict[str, Result]
) -> dict[str, Any]:
    if result.conditions is None:
        raise DfcError(f"{path} does not say how it was run. Run it again, and give the new file.")
    if result.snapshot.shape != tissue.shape:
        raise DfcError(
            f"{path} is a run of shape {result.snapshot.shape}, and this tissue has shape "
            f"{tissue.shape}. Give the options that the design was compiled with."
        )
    saved, own = result.provenance["options"], describe(tissue)
    run = {name: saved[name] for name in ("duration", "initial", "inputs")}
    if not run["duration"]:
        return run
    for name in ("initial", "inputs"):
        if '"sha256"' in as_text(run[name]):
            raise DfcError(
                f"{path} had arrays in {name}=, which are too long for it to hold. Compile from "
                "Python, with that run in calibrate=."
            )
    if resumed := saved["resume"]:
        if resumed["provenance"] not in known:
            raise DfcError(
                f"{path} went on from a run that ended at {resumed['time']:g} ms. Give that run's "
                "file with --calibrate too."
            )
        run["resume"] = known[resumed["provenance"]]
    given = result.conditions.parameters.items()
    # Any other value must be one that --runtime leaves settable.
    run["parameters"] = {name: x for name, x in given if plain(x) != own_value(own, name)}
    run["stimuli"] = result.conditions.stimuli
    if result.probes is not None and tissue.shape:
        run["probes"] = np.transpose(np.unravel_index(result.probes, tissue.shape)).tolist()
    return run
