"""Tells the files that dfc wrote in a design's folder from those that the user has changed."""

import codecs
import filecmp
import itertools
import json
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dfc.driver.folder.staging import latest
from dfc.util.errors import DfcError
from dfc.util.files import replacing
from dfc.util.hashing import sha256

DESIGN, VERILOG, BITSTREAM = "design.json", "design.v", "design.bit"
REPORT, PAGE = "report.json", "report.html"
# Entries that a design.json need not have: of the bitstream, of each other file as dfc made it,
# and of the Verilog that went into the bitstream.
BITSTREAM_HASH, HASHES, BUILT_FROM = "bitstream_sha256", "sha256", "bitstream_verilog_sha256"


def digest(name: str, content: str | bytes) -> str:
    """A file's hash. In text it ignores a byte order mark and Windows's line ends."""
    data = content.encode() if isinstance(content, str) else content
    if name != BITSTREAM:
        data = data.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n")
    return sha256(data)


def checksum(saved: Mapping[str, Any]) -> str:
    """The hash of design.json's data, which does not depend on how its text is laid out."""
    data = {key: value for key, value in saved.items() if key != "checksum"}
    return digest(DESIGN, json.dumps(data, separators=(",", ":")))


def is_built(name: str) -> bool:
    """Whether a file is one of those that a build makes."""
    return name == BITSTREAM or name.startswith("board/")


@dataclass(frozen=True)
class Listing:
    """What a design.json says of its folder. `saved` is empty if there is none."""

    folder: Path
    saved: Mapping[str, Any]

    @property
    def names(self) -> set[str]:
        """The paths of the files that dfc wrote, but for any that lead out of the folder."""
        listed = self.saved.get("files")
        paths = [Path(str(name)) for name in listed] if isinstance(listed, list) else []
        inside = (x for x in paths if x.parts and not x.is_absolute() and ".." not in x.parts)
        return {*map(str, inside), *([DESIGN] if self.saved else [])}

    @property
    def built_from(self) -> str | None:
        """The recorded hash of the Verilog that went into the bitstream."""
        return self.saved.get(BUILT_FROM)

    def hash_of(self, name: str) -> str | None:
        """The hash of a file as dfc made it, if that is known."""
        if name == BITSTREAM:
            return self.saved.get(BITSTREAM_HASH)
        hashes = self.saved.get(HASHES)
        return hashes.get(name) if isinstance(hashes, dict) else None

    def is_untouched(self, name: str) -> bool:
        """Whether the file is surely as dfc made it, so that nothing is lost with it."""
        if name == DESIGN:
            return self.saved.get("checksum") == checksum(self.saved)
        return self.hash_of(name) == digest(name, (self.folder / name).read_bytes())

    def has_target_of(self, entries: Mapping[str, Any]) -> bool:
        """Whether those entries of another design.json name the same target and clock."""
        keys = ("target", "device", "clock_mhz")
        return all(self.saved.get(x, entries.get(x)) == entries.get(x) for x in keys)

    def holds(self, path: Path) -> bool:
        """Whether a path is within the folder, once symbolic links are followed."""
        return path.resolve().is_relative_to(self.folder.resolve())

    def products(self) -> dict[str, bytes]:
        """The files of its build. One that a link leads to must be known by its hash."""
        found = {}
        for name in sorted(filter(is_built, self.names)):
            if (file := latest(self.folder, name)).is_file():
                known = digest(name, data := file.read_bytes()) == self.hash_of(name)
                if name == BITSTREAM and self.hash_of(name) and not known:
                    raise DfcError(
                        f"{self.folder / name} is cut short, or is not this design's bitstream. "
                        "Delete it or move it away, and make it again with `dfc build`."
                    )
                if known or self.holds(file):
                    found[name] = data
        return found

    def projects(self) -> dict[str, bytes]:
        """The files that it has for Vivado or MaxCompiler."""
        names = sorted(name for name in self.names if name.startswith(("vivado/", "maxj/")))
        files = {name: latest(self.folder, name) for name in names}
        return {x: f.read_bytes() for x, f in files.items() if f.is_file() and self.holds(f)}

    def verilog_of_bitstream(self) -> str | None:
        """The hash of the Verilog that was built. If none was recorded, that of design.v."""
        if self.built_from is None and (file := latest(self.folder, VERILOG)).is_file():
            return digest(VERILOG, file.read_bytes())
        return self.built_from

    def as_generated(self, files: Mapping[str, str | bytes]) -> dict[str, str | None]:
        """Maps the hash of each file as it was read back to its hash as dfc made it."""
        return {
            digest(x, content): self.hash_of(x) for x, content in files.items() if x != BITSTREAM
        }


def keep_copy(file: Path) -> Path:
    """Copies a file to a name that no tool takes for a source or a bitstream, and gives that."""
    for number in itertools.count(1):
        copy = file.with_name(f"{file.name}.kept-{number}")
        if not copy.exists() and not copy.is_symlink():
            with replacing(copy) as draft:
                shutil.copy2(file, draft)
            break
        if filecmp.cmp(file, copy, shallow=False):
            break
    return copy
