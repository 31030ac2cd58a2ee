"""Writes a design's folder, and reads its design.json. docs/reference/files.md lists the files."""

import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dfc.driver.folder.listing import (
    BITSTREAM,
    BITSTREAM_HASH,
    BUILT_FROM,
    DESIGN,
    HASHES,
    PAGE,
    REPORT,
    VERILOG,
    Listing,
    checksum,
    digest,
    is_built,
)
from dfc.driver.folder.overwriting import make_way
from dfc.driver.folder.staging import READY, move_into_place, sole_writer, stage
from dfc.util.errors import DfcError, warn
from dfc.util.files import read_text

FORMAT = 1


@dataclass(frozen=True)
class FolderContents:
    """All that a design gives to its folder."""

    entries: Mapping[str, Any]  # of design.json
    files: Mapping[str, str | bytes]  # the others, by their paths
    as_generated: Mapping[str, str | None]  # see `Listing.as_generated`
    built_from: str | None  # the hash of the bitstream's Verilog, unless that is among the files
    deepened: bool = False  # whether it is the design that an earlier build there deepened


def write_folder(folder: Path, contents_for: Callable[[Listing], FolderContents]) -> None:
    """Saves what `contents_for` gives, which may depend on what the folder holds.

    Wherever this is stopped, the folder holds the earlier design or the new one.
    """
    with sole_writer(folder):
        notes = _finish_saving(folder)
        contents = contents_for(was := _listing(folder))
        if contents.deepened:
            notes.append(
                f"{folder} keeps its bitstream, and the deeper pipeline that `dfc build` made for "
                "it, which gives the same bits."
            )
        _refuse_others(folder, [DESIGN, *contents.files], was.names)
        stage(folder, {DESIGN: _design_text(contents), **contents.files})
        notes += _finish_saving(folder)
    for note in notes:
        warn(note)


def _design_text(contents: FolderContents) -> str:
    files = contents.files
    saved = {"format": FORMAT, "generator": "dfc", "files": sorted(files), **contents.entries}
    now = {name: digest(name, files[name]) for name in sorted(files)}
    if BITSTREAM in files:
        saved[BITSTREAM_HASH] = now.pop(BITSTREAM)
        saved[BUILT_FROM] = contents.built_from or now[VERILOG]
    saved[HASHES] = {name: contents.as_generated.get(x, x) for name, x in now.items()}
    return json.dumps(saved | {"checksum": checksum(saved)}, separators=(",", ":")) + "\n"


def _finish_saving(folder: Path) -> list[str]:
    """Puts what is staged in place, with design.json last, since it lists the earlier files."""
    names, notes = [], []
    if (folder / READY / DESIGN).exists():
        staged = Listing(folder / READY, read_entries(folder / READY))
        notes = make_way(_listing(folder), staged)
        names = [*sorted(staged.names - {DESIGN}), DESIGN]
    move_into_place(folder, names)
    return notes


def check_folder(folder: Path) -> None:
    """Refuses a place where saving would fail or overwrite someone else's work."""
    refuse_file(folder, "a design")
    own = _listing(folder).names | _listing(folder / READY).names
    _refuse_others(folder, (DESIGN, VERILOG, REPORT, PAGE), own)


def refuse_file(folder: Path, user: str) -> None:
    """Refuses a folder that cannot be made because a file is in the way."""
    for part in (folder, *folder.parents):
        if part.exists() and not part.is_dir():
            raise DfcError(f"{part} is a file, and {user} needs a folder. Choose another name.")


def _refuse_others(folder: Path, names: Iterable[str], own: set[str]) -> None:
    for name in names:
        # A build must not end in a refusal, so a bitstream that is in the way is kept instead.
        if name not in own and not is_built(name) and (folder / name).exists():
            raise DfcError(
                f"{folder / name} is not part of a design that dfc can read, and saving here would "
                "overwrite it. Move it away, or choose another folder."
            )


def _listing(folder: Path) -> Listing:
    """The listing of the design that is there, which is empty if there is none."""
    try:
        return Listing(folder, read_entries(folder))
    except DfcError:
        return Listing(folder, {})


def read_entries(folder: Path) -> dict[str, Any]:
    """The entries of a folder's design.json, if it is dfc's and has a format that is known."""
    text = read_text(folder / DESIGN, "Name a folder that `dfc compile` or `design.save` wrote.")
    try:
        saved = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise damaged(folder, str(error)) from error
    if not isinstance(saved, dict) or saved.get("generator") != "dfc":
        raise DfcError(f"{folder / DESIGN} was not written by dfc. Name a design's folder.")
    if saved.get("format") != FORMAT:
        raise DfcError(
            f"{folder / DESIGN} has format {saved.get('format')!r}, and this release of dfc reads "
            f"format {FORMAT}. Upgrade dfc."
        )
    return saved


def damaged(folder: Path, cause: str) -> DfcError:
    """The error for a design.json that cannot be used."""
    return DfcError(
        f"{folder / DESIGN} is damaged ({cause}). Restore it, or compile to a new folder."
    )
