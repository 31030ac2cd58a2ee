"""One `dfc simulate` or `dfc run` of a tissue, and what its saved run says of the command."""

import shlex
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from dfc.cardiac.sim.joining import joined
from dfc.cardiac.sim.provenance import Description, as_text
from dfc.cardiac.sim.result import Result
from dfc.tools.cli.earlier import Earlier, note, time_left
from dfc.tools.cli.named_files import NamedFile
from dfc.util.errors import DfcError


@dataclass
class Invocation:
    earlier: Earlier | None
    append: bool
    words: list[str] = field(default_factory=list)  # what a command that goes on must say again
    options: dict[str, Any] = field(default_factory=dict)  # of the run
    cells: int = 1
    command: dict[str, Any] = field(default_factory=dict)  # for the provenance
    files: dict[str, NamedFile] = field(default_factory=dict)  # by option
    # `simulate` builds --set and --stimulus into its tissue. They are saved as options of the run
    # on the unchanged source, so that they are kept whichever way it is resumed.
    unchanged: Description | None = None
    parameters: dict[str, float] = field(default_factory=dict)
    chosen: list[str] | None = None  # what dfc chose of a step that the command only passes on

    @staticmethod
    def of(resume: Path | None, append: bool = False, out: Path | None = None) -> "Invocation":
        if append and not resume:
            raise DfcError("--append keeps the samples of an earlier run. Name it with --resume.")
        return Invocation(Earlier(resume, out) if resume else None, append)

    def take(self, options: dict[str, Any], initial: dict[str, float]) -> None:
        """The run's options: those typed, then the earlier run's. `initial` is from --set."""
        self.options, self.command["initial"] = options, initial
        if earlier := self.earlier:
            taken = earlier.run_options(append=self.append)
            if self.append and len(earlier.result.t) and {"probes", "record"} & options.keys():
                raise DfcError("--append records what the earlier run did. Drop --probe, --record.")
            self.options = {"resume": earlier.result, **taken, **options}
            self.options["initial"] = earlier.unapplied(initial)
            numbers = {name: x for name, x in earlier.initial().items() if np.isscalar(x)}
            self.command["initial"] = numbers | initial
        if "duration" not in self.options:
            raise DfcError("Say how long to run, with --duration MS.")

    def least_bytes(self) -> float:
        """Of the recording. One at the default interval is small."""
        options, start = self.options, self.earlier.result.snapshot.time if self.earlier else 0.0
        sample = options.get("sample")
        if not isinstance(sample, int | float) or not sample > 0:
            return 0
        recorded = options["duration"] - max(options.get("record_from", 0) - start, 0)
        cells = len(options.get("probes") or ()) or self.cells
        return float(8 * recorded / sample * cells * max(len(options.get("record") or ()), 1))

    def whole(self, result: Result) -> Result:
        if not (self.append and self.earlier):
            return result
        try:
            return joined(self.earlier.result, result)
        except (DfcError, OSError) as error:
            note(f"The earlier samples are only in {self.earlier.path}: {error}")
            return result

    def stamped(self, result: Result, path: Path) -> Result:
        """The result as it is to be saved at `path`."""
        if not (kept := result.conditions):
            return result
        about = kept.described()
        files = {option: file.to_json(path) for option, file in self.files.items()}
        about["command"] = {**self.command, "files": files}
        if self.chosen is not None:
            about["options"]["chosen"] = self.chosen
        if self.unchanged:
            about["model"], tissue = self.unchanged["model"], self.unchanged["tissue"]
            own = ("stimuli", "paces_itself", "cell_types", "parameters")
            about["tissue"] |= {name: tissue[name] for name in own}
            about["options"]["parameters"] |= self.parameters
            if not self.earlier:
                about["options"]["initial"] = self.command["initial"] | about["options"]["initial"]
        built_in = {name: np.array(x, np.float64) for name, x in self.parameters.items()}
        kept = replace(kept, provenance=as_text(about), parameters={**kept.parameters, **built_in})
        return replace(result, conditions=kept)

    def finishing(self, result: Result, saved: Path, out: Path) -> str:
        """The command that writes `out` as if the run had never stopped."""
        rest = ["--resume", word(saved), "--duration", f"{time_left(result):.15g}", "--append"]
        return shlex.join(["dfc", *self.words, *rest, "--out", word(out)])


def word(path: str | Path) -> str:
    """A path that no command takes for an option."""
    return f"./{path}" if str(path).startswith("-") else str(path)
