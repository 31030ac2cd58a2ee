"""The files that a command was given, as its saved run remembers them."""

import hashlib
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dfc.util.errors import DfcError


@dataclass(frozen=True)
class NamedFile:
    path: Path  # absolute, or from the working folder
    sha256: str | None  # a folder has none

    @staticmethod
    def of(path: str | Path) -> "NamedFile":
        return NamedFile(Path(path), _hash(Path(path)))

    def to_json(self, run: Path) -> dict[str, Any]:
        """A relative path is saved from the run's folder, so that the two can move together."""
        path = self.path
        if not path.is_absolute():
            path = Path(os.path.relpath(path.parent.resolve() / path.name, run.parent.resolve()))
        return {"path": str(path), "sha256": self.sha256}

    @staticmethod
    def from_json(saved: Mapping[str, Any], run: Path) -> "NamedFile":
        path = Path(saved["path"])
        if not path.is_absolute():
            path = Path(os.path.relpath(run.parent.resolve() / path))
        return NamedFile(path, saved["sha256"])

    def checked(self, option: str) -> Path:
        """Its path, if it is still what the run used."""
        if not self.path.exists():
            problem = "is no longer there"
        elif _hash(self.path) != self.sha256:
            problem = "has changed since"
        else:
            return self.path
        raise DfcError(f"The run to resume used {self.path}, which {problem}. Give {option} again.")


def _hash(path: Path) -> str | None:
    try:
        if not path.is_file():
            return None
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise DfcError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
