"""A saved run as `--resume` reads it: it supplies whatever the command line does not give."""

import hashlib
import os
import sys
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from dfc.cardiac.sim.provenance import as_text
from dfc.cardiac.sim.results.result import Result, load_result
from dfc.cardiac.sim.time_points import times, whole_steps
from dfc.tools.cli.arrays import read_array
from dfc.tools.cli.meshes import BUILT_IN, mesh_arguments
from dfc.util.errors import DfcError


@dataclass(frozen=True)
class NamedFile:
    """A file that a command was given, as its saved run remembers it."""

    path: Path  # absolute, or from the working folder
    sha256: str | None  # a folder has none

    @staticmethod
    def of(path: str | Path) -> "NamedFile":
        """The file as it is at present."""
        return NamedFile(Path(path), _hash(Path(path)))

    def to_json(self, run: Path) -> dict[str, Any]:
        """Its entry in `run`. A relative path starts from the run's folder, so both can move."""
        path = self.path
        if not path.is_absolute():
            path = Path(os.path.relpath(path.parent.resolve() / path.name, run.parent.resolve()))
        return {"path": str(path), "sha256": self.sha256}

    @staticmethod
    def from_json(saved: Mapping[str, Any], run: Path) -> "NamedFile":
        """The file that an entry of the saved run at `run` describes."""
        path = Path(saved["path"])
        if not path.is_absolute():
            path = Path(os.path.relpath(run.parent.resolve() / path))
        return NamedFile(path, saved["sha256"])

    def checked(self, option: str) -> Path:
        """The file's path. Raises if the file has gone or changed since the run used it."""
        if not self.path.exists():
            problem = "is no longer there"
        elif _hash(self.path) != self.sha256:
            problem = "has changed since"
        else:
            return self.path
        raise DfcError(f"The run to resume used {self.path}, which {problem}. Give {option} again.")


class SavedRun:
    """The run that `--resume` names. One with no provenance gives its state and nothing else."""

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
        """The options that a resumed run inherits: how long to run, and what to record."""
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
        """The initial values that were given to this run, or to one that it resumed."""
        return {**self.command.get("initial", {}), **self.options.get("initial", {})}

    def unapplied(self, initial: Mapping[str, float]) -> dict[str, float]:
        """The initial values that it was not given, so a repeated command does not start over."""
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
        """The values that its `Tissue` had for the arguments of these names."""
        if not self.provenance:
            return {}
        return {name: self._argument(name) for name in names}

    def was_typed(self, name: str) -> bool:
        """Whether its fibres or sheets came from an option of that name, and not from a mesh."""
        value = self.provenance.get("tissue", {}).get(name)
        return name in self.files or (value is not None and not _is_hashed(value))

    def _argument(self, name: str) -> Any:
        grid, saved = self.result.grid, self.provenance["tissue"]
        assert grid
        if name == "mask":
            return grid.mask and grid.inside
        if name == "periodic":
            return [axis in grid.periodic for axis in range(len(grid.shape))]
        if name == "tags":
            tags = grid.anatomy.tags if grid.anatomy else ()
            return {tag: mask.cells(grid).reshape(grid.shape) for tag, mask in tags} or None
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
        if _is_hashed(value) and name in ("fibres", "sheets") and "mesh" in self.files:
            return self._mesh_arguments.get(name)
        if _is_hashed(value) or (name == "diffusion" and name not in saved and grid.weights):
            raise DfcError(f"{self.path} does not hold its tissue's {name}. Give --{name} again.")
        return value

    @cached_property
    def _mesh_arguments(self) -> dict[str, Any]:
        """What its mesh gives a `Tissue`. The file is read again, and only for its fibres."""
        file, options = self.files["mesh"], self.command["mesh"]
        path = BUILT_IN if options["built_in"] else file.checked("--mesh")
        return mesh_arguments(path, options["scale"], options["helix"], self.result.dx)

    def note_changes(self, model: Mapping[str, Any], unless: Collection[str]) -> None:
        """Tells the user which of a model's parameters differ from this run's."""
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
    """The time in ms that a run which stopped early had still to simulate."""
    left = result.conditions and result.conditions.unfinished
    done = whole_steps(result.snapshot.time, result.dt, "The time to resume from")
    return float(times(left.last - done, result.dt)) if left else 0.0


def note(text: str) -> None:
    """Tells the user something that is neither an error nor a warning."""
    print(f"note: {text}", file=sys.stderr)


def _is_hashed(value: Any) -> bool:
    return '"sha256"' in as_text(value)


def _hash(path: Path) -> str | None:
    try:
        if not path.is_file():
            return None
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise DfcError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
