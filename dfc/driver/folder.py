"""A design's folder. docs/compiling.md lists its files."""

import json
import os
import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from dfc.driver.design import Design
from dfc.driver.kernels import KernelDesign
from dfc.driver.listing import (
    BITSTREAM,
    BITSTREAM_HASH,
    BUILT_FROM,
    DESIGN,
    HASHES,
    VERILOG,
    Listing,
    checksum,
    digest,
    is_built,
)
from dfc.driver.managers import ManagerDesign
from dfc.driver.overwriting import make_way, with_bitstream_of
from dfc.driver.staging import READY, latest, move_into_place, sole_writer, stage
from dfc.driver.summary import outline
from dfc.driver.tissues import TissueDesign
from dfc.fpga.board.board import Board
from dfc.ir.verify import MalformedGraph, UnknownOperator
from dfc.util.errors import BoardError, DfcError, warn
from dfc.util.files import read_text
from dfc.util.keywords import suggests_keywords
from dfc.util.serial import IllFormedData

FORMAT = 1
REPORT, PAGE = "report.json", "report.html"

_READERS: dict[str, Callable[[Mapping[str, Any], str], Design]] = {
    "kernel": KernelDesign.from_json,
    "manager": ManagerDesign.from_json,
    "tissue": TissueDesign.from_json,
}
# What reading data of the wrong shape raises.
_DAMAGE = (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, MalformedGraph)


def save_design(design: Design, folder: Path) -> Path:
    """The folder holds the earlier design or the new one, wherever this is stopped."""
    from dfc.driver.page import report_page

    check_folder(folder)
    verilog = design.verilog
    with sole_writer(folder):
        notes = _finish_saving(folder)
        if BITSTREAM not in design.products:
            design = with_bitstream_of(_listing(folder), design)
        if design.verilog != verilog:
            notes.append(
                f"{folder} keeps its bitstream, and the deeper pipeline that `dfc build` made for "
                "it, which gives the same bits."
            )
        files: dict[str, str | bytes]
        files = {VERILOG: design.verilog, REPORT: report_text(design.report), **design.side_files()}
        files |= design.products
        files[PAGE] = report_page(design, design.report)
        notes += _write(design, folder, files)
    for note in notes:
        warn(note)
    return folder


def save_essentials(design: Design, folder: Path) -> None:
    """Only what `load_design` reads, in an empty folder."""
    with sole_writer(folder):
        _write(design, folder, {VERILOG: design.verilog})


def _write(design: Design, folder: Path, files: Mapping[str, str | bytes]) -> list[str]:
    _refuse_others(folder, [DESIGN, *files], _listing(folder).names)
    stage(folder, {DESIGN: _design_text(design, files), **files})
    return _finish_saving(folder)


def _design_text(design: Design, files: Mapping[str, str | bytes]) -> str:
    saved = {"format": FORMAT, "generator": "dfc", "files": sorted(files), **design.to_json()}
    now = {name: digest(name, files[name]) for name in sorted(files)}
    if BITSTREAM in files:
        saved[BITSTREAM_HASH] = now.pop(BITSTREAM)
        saved[BUILT_FROM] = design.built_from or now[VERILOG]
    saved[HASHES] = {name: design.as_generated.get(x, x) for name, x in now.items()}
    return json.dumps(saved | {"checksum": checksum(saved)}, separators=(",", ":")) + "\n"


def _finish_saving(folder: Path) -> list[str]:
    """Puts what is staged in place, with design.json last, since it lists the earlier files."""
    names, notes = [], []
    if (folder / READY / DESIGN).exists():
        staged = Listing(folder / READY, _read(folder / READY))
        notes = make_way(_listing(folder), staged)
        names = [*sorted(staged.names - {DESIGN}), DESIGN]
    move_into_place(folder, names)
    return notes


def report_text(report: Mapping[str, Any]) -> str:
    return json.dumps(report, indent=2) + "\n"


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
    """Of the design that is there now, if there is one."""
    try:
        return Listing(folder, _read(folder))
    except DfcError:
        return Listing(folder, {})


@suggests_keywords
def load_design(folder: str | os.PathLike[str]) -> Any:
    """The design that `design.save` or `dfc compile` wrote to a folder. Nothing in it is run."""
    if not isinstance(folder, str | os.PathLike):
        raise DfcError(f"load_design takes the path of a design's folder, not {folder!r}.")
    path = Path(folder)
    path = path.parent if path.name == DESIGN else path
    saved = _read(latest(path, DESIGN).parent)
    verilog = read_text(latest(path, VERILOG), "Compile the design again.")
    if "checksum" in saved and saved["checksum"] != checksum(saved):
        raise _damaged(path, "it has changed since dfc wrote it")
    try:
        design = _READERS[saved["kind"]](saved, verilog)
        outline(design.report)  # every command reads these figures
    except IllFormedData as error:
        if isinstance(error.__cause__, UnknownOperator):
            raise DfcError(
                f"{path / DESIGN} uses an operator that this dfc does not have "
                f"({error.__cause__}). Open it with the dfc that saved it, or compile the design "
                "again."
            ) from error
        raise _damaged(path, str(error)) from error
    except (DfcError, *_DAMAGE) as error:
        raise _damaged(path, f"{type(error).__name__}: {error}") from error
    if module := _missing_module(verilog, design.hardware.top):
        raise DfcError(
            f"{path / VERILOG} is empty or cut short: it has no whole module {module}, "
            f"which {DESIGN} needs. Compile the design again."
        )
    listing = Listing(path, saved)
    design.products = listing.products()
    if not design.hardware.has_target:  # and so its tools' projects cannot be made again
        design.products |= listing.projects()
    design.as_generated = listing.as_generated({VERILOG: verilog, **design.products})
    design.built_from = listing.verilog_of_bitstream()
    return design


def bitstream_to_load(folder: Path) -> tuple[Path, Board]:
    """A folder's bitstream, unless it is stale, and its board."""
    design = load_design(folder)
    folder = folder.parent if folder.name == DESIGN else folder
    board, file = design.hardware.board, latest(folder, BITSTREAM)
    if BITSTREAM in design.products:
        if design.built_from != digest(VERILOG, design.verilog):
            raise BoardError(
                f"{folder / VERILOG} has changed since {file} was built. Run `dfc build` again."
            )
    elif (folder / READY / DESIGN).exists():
        raise BoardError(f"Saving to {folder} was stopped half way. Run `dfc build` again.")
    elif file.exists():  # the user put it there since the design last changed
        warn(f"dfc did not build {file}, and cannot tell whether it holds this design.")
    return file, board


def _missing_module(verilog: str, top: str) -> str | None:
    """The top, or a part that it uses. Users may edit the text, so it cannot have a hash."""
    code = re.sub(r"//.*|/\*(?s:.*?)\*/", " ", verilog)
    *ended, _ = re.split(r"\bendmodule\b", code)
    whole = {name for text in ended for name in re.findall(r"module\s+([^\s(#;]+)", text)}
    # The name of every part begins with the top's, and an instance's name or parameters follow it.
    used = re.findall(rf"\n *(\\?{re.escape(top)}(?:__|\.)[\w.$]+) +[#\w\\]", code)
    return next((name for name in (top, *used) if name not in whole), None)


def _read(folder: Path) -> dict[str, Any]:
    text = read_text(folder / DESIGN, "Name a folder that `dfc compile` or `design.save` wrote.")
    try:
        saved = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise _damaged(folder, str(error)) from error
    if not isinstance(saved, dict) or saved.get("generator") != "dfc":
        raise DfcError(f"{folder / DESIGN} was not written by dfc. Name a design's folder.")
    if saved.get("format") != FORMAT:
        raise DfcError(
            f"{folder / DESIGN} has format {saved.get('format')!r}, and this release of dfc reads "
            f"format {FORMAT}. Upgrade dfc."
        )
    return saved


def _damaged(folder: Path, cause: str) -> DfcError:
    return DfcError(
        f"{folder / DESIGN} is damaged ({cause}). Restore it, or compile to a new folder."
    )
