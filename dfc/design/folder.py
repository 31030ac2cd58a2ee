"""A design's folder. docs/compiling.md lists its files."""

import hashlib
import json
import os
import re
import warnings
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from dfc.design.base import BITSTREAM, Design
from dfc.design.kernels import KernelDesign
from dfc.design.managers import ManagerDesign
from dfc.design.staging import READY, latest, move_into_place, sole_writer, stage
from dfc.design.summary import outline
from dfc.design.tissues import TissueDesign
from dfc.errors import DfcError, DfcWarning
from dfc.files import read_text
from dfc.graph.verify import MalformedGraph

FORMAT = 1
DESIGN, VERILOG, REPORT, PAGE = "design.json", "design.v", "report.json", "report.html"
BITSTREAM_HASH = "bitstream_sha256"  # an entry that a built design need not have

_READERS: dict[str, Callable[[Mapping[str, Any], str], Design]] = {
    "kernel": KernelDesign.from_json,
    "manager": ManagerDesign.from_json,
    "tissue": TissueDesign.from_json,
}
# What reading data of the wrong shape raises.
_DAMAGE = (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, MalformedGraph)


def save_design(design: Design, folder: Path) -> Path:
    from dfc.design.page import report_page

    check_folder(folder)
    files: dict[str, str | bytes]
    files = {VERILOG: design.verilog, REPORT: report_text(design.report), **design.side_files()}
    files |= design._products
    files[PAGE] = report_page(design, design.report)
    files = {DESIGN: _design_text(design, files), **files}
    was_built = latest(folder, BITSTREAM).exists()
    write_together(folder, files)
    if was_built and BITSTREAM not in files:
        warnings.warn(
            f"The bitstream {folder / BITSTREAM} is gone, with the design that this one replaces. "
            "`dfc build` makes it again.",
            DfcWarning,
            stacklevel=3,
        )
    return folder


def save_essentials(design: Design, folder: Path) -> None:
    """Only what `load_design` reads, in an empty folder."""
    write_together(folder, {DESIGN: _design_text(design, [VERILOG]), VERILOG: design.verilog})


def _design_text(design: Design, files: Collection[str]) -> str:
    saved = {"format": FORMAT, "generator": "dfc", "files": sorted(files), **design.to_json()}
    if BITSTREAM in files:
        saved[BITSTREAM_HASH] = _hash(design._products[BITSTREAM])
    return json.dumps(saved | {"checksum": _checksum(saved)}, separators=(",", ":")) + "\n"


def _checksum(saved: Mapping[str, Any]) -> str:
    """Of the data and not of the text, which an editor or git may lay out in another way."""
    data = {key: value for key, value in saved.items() if key != "checksum"}
    return _hash(json.dumps(data, separators=(",", ":")).encode())


def _hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def write_together(folder: Path, files: Mapping[str, str | bytes]) -> None:
    """The folder holds the earlier design or the new one, wherever this is stopped."""
    with sole_writer(folder):
        _finish_saving(folder)
        _refuse_others(folder, files, _own_files(folder))
        stage(folder, files)
        _finish_saving(folder)


def _finish_saving(folder: Path) -> None:
    """Puts what is staged in place, with design.json last, since it lists the earlier files."""
    names = []
    if (folder / READY / DESIGN).exists():
        names = [*sorted(_listed(folder, _read(folder / READY)) - {DESIGN}), DESIGN]
        # What only the earlier design had, its bitstream above all, no longer belongs here.
        for name in _own_files(folder) - set(names):
            (folder / name).unlink(missing_ok=True)
            for parent in Path(name).parents[:-1]:
                with suppress(OSError):  # it holds something else
                    (folder / parent).rmdir()
    move_into_place(folder, names)


def report_text(report: Mapping[str, Any]) -> str:
    return json.dumps(report, indent=2) + "\n"


def check_folder(folder: Path) -> None:
    """Refuses a place where saving would fail or overwrite someone else's work."""
    refuse_file(folder, "a design")
    own = _own_files(folder) | _own_files(folder / READY)
    _refuse_others(folder, (DESIGN, VERILOG, REPORT, PAGE, BITSTREAM), own)


def refuse_file(folder: Path, user: str) -> None:
    """Refuses a folder that cannot be made because a file is in the way."""
    for part in (folder, *folder.parents):
        if part.exists() and not part.is_dir():
            raise DfcError(f"{part} is a file, and {user} needs a folder. Choose another name.")


def _refuse_others(folder: Path, names: Iterable[str], own: set[str]) -> None:
    for name in names:
        if name not in own and (folder / name).exists():
            raise DfcError(
                f"{folder / name} is not part of a design that dfc can read, and saving here would "
                "overwrite it. Move it away, or choose another folder."
            )


def _own_files(folder: Path) -> set[str]:
    """The files of the design that is there now, if there is one."""
    try:
        return {DESIGN, BITSTREAM, *_listed(folder, _read(folder))}
    except DfcError:
        return set()


def _listed(folder: Path, saved: Mapping[str, Any]) -> set[str]:
    names = saved["files"] if isinstance(saved.get("files"), list) else []
    return {str(x) for x in names if folder.resolve() in (folder / str(x)).resolve().parents}


def load_design(folder: str | os.PathLike[str]) -> Any:
    """The design that `design.save` or `dfc compile` wrote to a folder. Nothing in it is run."""
    if not isinstance(folder, str | os.PathLike):
        raise DfcError(f"load_design takes the path of a design's folder, not {folder!r}.")
    path = Path(folder)
    path = path.parent if path.name == DESIGN else path
    saved = _read(latest(path, DESIGN).parent)
    verilog = read_text(latest(path, VERILOG), "Compile the design again.")
    if "checksum" in saved and saved["checksum"] != _checksum(saved):
        raise _damaged(path, "it has changed since dfc wrote it")
    try:
        design = _READERS[saved["kind"]](saved, verilog)
        outline(design.report)  # every command reads these figures
    except (DfcError, *_DAMAGE) as error:
        raise _damaged(path, f"{type(error).__name__}: {error}") from error
    if module := _missing_module(verilog, design._hardware.top):
        raise DfcError(
            f"{path / VERILOG} is empty or cut short: it has no whole module {module}, "
            f"which {DESIGN} needs. Compile the design again."
        )
    built = (x for x in sorted(_listed(path, saved)) if x == BITSTREAM or x.startswith("board/"))
    design._products = {x: file.read_bytes() for x in built if (file := latest(path, x)).is_file()}
    bits = design._products.get(BITSTREAM)
    if bits is not None and saved.get(BITSTREAM_HASH) not in (None, _hash(bits)):
        raise DfcError(
            f"{path / BITSTREAM} is cut short, or is not this design's bitstream. Delete it, and "
            "make it again with `dfc build`."
        )
    return design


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
