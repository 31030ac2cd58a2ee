"""Opens a saved design, of whichever kind it is."""

import os
import re
from pathlib import Path
from typing import Any

from dfc.driver.designs.design import Design
from dfc.driver.designs.kernel import KernelDesign
from dfc.driver.designs.manager import ManagerDesign
from dfc.driver.designs.tissue import TissueDesign
from dfc.driver.folder.listing import BITSTREAM, DESIGN, VERILOG, Listing, checksum, digest
from dfc.driver.folder.staging import READY, latest
from dfc.driver.folder.storing import damaged, read_entries
from dfc.driver.report.summary import outline
from dfc.fpga.board.board import Board
from dfc.ir.verify import MalformedGraph, UnknownOperator
from dfc.util.errors import BoardError, DfcError, warn
from dfc.util.files import read_text
from dfc.util.keywords import suggests_keywords
from dfc.util.serial import IllFormedData

_KINDS: dict[str, type[Design]] = {x.kind: x for x in (KernelDesign, ManagerDesign, TissueDesign)}
# What reading data of the wrong shape raises.
_DAMAGE = (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, MalformedGraph)


@suggests_keywords
def load_design(folder: str | os.PathLike[str]) -> Any:
    """The design that `design.save` or `dfc compile` wrote to a folder. Nothing in it is run."""
    # Only the folder says which kind it is, and a union would make every caller test for that.
    if not isinstance(folder, str | os.PathLike):
        raise DfcError(f"load_design takes the path of a design's folder, not {folder!r}.")
    path = Path(folder)
    path = path.parent if path.name == DESIGN else path
    saved = read_entries(latest(path, DESIGN).parent)
    verilog = read_text(latest(path, VERILOG), "Compile the design again.")
    if "checksum" in saved and saved["checksum"] != checksum(saved):
        raise damaged(path, "it has changed since dfc wrote it")
    try:
        design = _KINDS[saved["kind"]].from_json(saved, verilog)
        outline(design.report)  # every command reads these figures
    except IllFormedData as error:
        if isinstance(error.__cause__, UnknownOperator):
            raise DfcError(
                f"{path / DESIGN} uses an operator that this dfc does not have "
                f"({error.__cause__}). Open it with the dfc that saved it, or compile the design "
                "again."
            ) from error
        raise damaged(path, str(error)) from error
    except KeyError as error:
        raise damaged(path, f"{error} is missing or unknown") from error
    except (DfcError, *_DAMAGE) as error:
        raise damaged(path, f"{type(error).__name__}: {error}") from error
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
    """The first module that is needed and not whole. No hash can tell, as users may edit it."""
    code = re.sub(r"//.*|/\*(?s:.*?)\*/", " ", verilog)
    *ended, _ = re.split(r"\bendmodule\b", code)
    whole = {name for text in ended for name in re.findall(r"module\s+([^\s(#;]+)", text)}
    # The name of every part begins with the top's, and an instance's name or parameters follow it.
    used = re.findall(rf"\n *(\\?{re.escape(top)}(?:__|\.)[\w.$]+) +[#\w\\]", code)
    return next((name for name in (top, *used) if name not in whole), None)
