"""What `--resume` takes from a saved run: whatever the command line does not give."""

import sys
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from dfc.cardiac.sim.provenance import as_text
from dfc.cardiac.sim.result import Result
from dfc.cardiac.sim.saving import load_result
from dfc.cardiac.sim.timing import times, whole_steps
from dfc.tools.cli.arrays import read_array
from dfc.tools.cli.named_files import NamedFile
from dfc.util.errors import DfcError


class Earlier:
    """A file with no provenance gives its state and nothing else."""

    def __init__(self, path: Path, out: Path | None) -> None:
        self.path, self.result = path, load_result(path)
        if len(self.result.t) and out and out.exists() and out.samefile(path):
            raise DfcError(f"--out would replace the samples in {path}. Name another file.")
        self.provenance = self.result.provenance
        self.options: dict[str, Any] = self.provenance.get("options", {})
        self.command: dict[str, Any] = self.provenance.get("command", {})
        self.files = {
            option: NamedFile.from_json(saved, path)
            for option, saved in self.command.get("files", {}).items()
        }

    def run_options(self, *, append: bool) -> dict[str, Any]:
        """How long to run, and what to record."""
        result, taken = self.result, dict[str, Any]()
        if self.options:
            taken = {x: self.options[x] for x in ("duration", "sample", "record_from")}
        if self.options or append:
            taken["record"] = list(result.traces)
            if result.probes is not None:
                places = np.unravel_index(result.probes, result.snapshot.shape or (1,))
                taken["probes"] = np.transpose(places).tolist()
        if result.conditions and (left := result.conditions.unfinished):
            taken["duration"] = time_left(result)
            taken["sample"] = float(times(left.stride, result.dt)) or None
        return taken

    def initial(self) -> dict[str, Any]:
        """The initial values that it was given, or a run before it was."""
        return {**self.command.get("initial", {}), **self.options.get("initial", {})}

    def unapplied(self, initial: Mapping[str, float]) -> dict[str, float]:
        """The same command may be given again with `--resume`, and must not start over."""
        applied = self.initial()
        again = [name for name, value in initial.items() if applied.get(name) == value]
        for name in again:
            note(f"--set {name}={initial[name]} was applied in {self.path}, and is not again.")
        return {name: value for name, value in initial.items() if name not in again}

    def without(self, parameters: Collection[str], *, stimuli: bool) -> Result:
        """The result, less the conditions that the command has built into its tissue."""
        if not (kept := self.result.conditions):
            return self.result
        others = {name: x for name, x in kept.parameters.items() if name not in parameters}
        kept = replace(kept, parameters=others, stimuli=None if stimuli else kept.stimuli)
        return replace(self.result, conditions=kept)

    def tissue(self, names: Collection[str]) -> dict[str, Any]:
        """Those arguments of its `Tissue`."""
        if not self.provenance:
            return {}
        return {name: self._argument(name) for name in names}

    def _argument(self, name: str) -> Any:
        grid, saved = self.result.grid, self.provenance["tissue"]
        assert grid
        if name == "mask":
            return grid.mask and grid.inside
        if name == "periodic":
            return [axis in grid.periodic for axis in range(len(grid.shape))]
        value = saved.get(name)
        if name in ("cell_types", "parameters"):
            if value and (name == "cell_types" or _is_hashed(value)):
                raise DfcError(
                    f"The tissue of {self.path} had {name}=, which only a script can give. "
                    "Name the tissue as SOURCE, as in script.py:tissue."
                )
            return value or None
        if _is_hashed(value) and name in self.files:
            return read_array(self.files[name].checked(f"--{name}"), grid.shape)
        if _is_hashed(value) or (name == "diffusion" and name not in saved and grid.weights):
            raise DfcError(f"{self.path} does not hold its tissue's {name}. Give --{name} again.")
        return value

    def note_changes(self, model: Mapping[str, Any], unless: Collection[str]) -> None:
        """A model that was given counts as meant, but may not be the one that the user thinks."""
        before = self.provenance.get("model", {}).get("parameters", {})
        changes = [
            f"{name} is {value:g}, not {before[name]:g}"
            for name, value in model["parameters"].items()
            if before.get(name, value) != value and name not in unless
        ]
        if changes:
            more = ", and others" if changes[3:] else ""
            note(f"This model differs from that of {self.path}: {'; '.join(changes[:3])}{more}.")


def time_left(result: Result) -> float:
    """What a run that stopped early had still to do."""
    left = result.conditions and result.conditions.unfinished
    done = whole_steps(result.snapshot.time, result.dt, "The time to resume from")
    return float(times(left.last - done, result.dt)) if left else 0.0


def note(text: str) -> None:
    print(f"note: {text}", file=sys.stderr)


def _is_hashed(value: Any) -> bool:
    return '"sha256"' in as_text(value)
