"""What becomes of a folder's files, and of its bitstream, when a design is saved over them."""

import json
import warnings
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from dfc.driver.design import Design
from dfc.driver.listing import BITSTREAM, DESIGN, VERILOG, Listing, digest, is_built, keep_copy
from dfc.driver.staging import latest
from dfc.util.errors import DfcError, DfcWarning


def make_way(was: Listing, staged: Listing) -> list[str]:
    """Readies the folder for the staged files, and says what the user should know.

    It may be stopped anywhere and begun again.
    """
    folder, kept = was.folder, []
    notes = [] if BITSTREAM in staged.names else _retire_bitstream(was, staged)
    for name in sorted(staged.names):
        file, new = folder / name, staged.folder / name
        if not (file.is_file() and new.exists()):
            continue
        same = _same(name, file, new)
        # An edit stays while dfc has nothing new to put there, unless dfc reads the file back.
        read_back = name in (DESIGN, VERILOG) or is_built(name)
        stays = not read_back and staged.hash_of(name) == was.hash_of(name) is not None
        if stays or (same and name != DESIGN):
            new.unlink()
        elif not same and not was.is_untouched(name):
            kept.append(keep_copy(file))
    for name in sorted(was.names - staged.names - {BITSTREAM}):
        if (file := folder / name).is_file() and was.holds(file.parent):
            if not was.is_untouched(name):
                kept.append(keep_copy(file))
            file.unlink()
        for parent in Path(name).parents[:-1]:
            with suppress(OSError):  # it holds something else
                (folder / parent).rmdir()
    if kept:
        names = ", ".join(str(copy.relative_to(folder)) for copy in kept)
        notes.append(
            f"Saving replaced files in {folder} that were edited, or that dfc cannot tell it "
            f"wrote. They are kept as {names}."
        )
    return notes


def _retire_bitstream(was: Listing, staged: Listing) -> list[str]:
    """Deletes or sets aside the folder's bitstream, for a new design that has none."""
    if not (file := was.folder / BITSTREAM).is_file():
        return []
    if BITSTREAM not in was.names and _same_hardware(was, staged):
        return []  # the user's own, and as good as it was
    # It is deleted only if it is plainly that of another of dfc's own designs.
    replaced = was.built_from == was.hash_of(VERILOG) != staged.hash_of(VERILOG)
    if was.built_from and replaced and was.is_untouched(BITSTREAM):
        fate = "gone, with the design that this one replaces"
    else:
        fate = f"not known to be this design's, and is kept as {keep_copy(file).name}"
    file.unlink()
    return [f"The bitstream {file} is {fate}. `dfc build` makes it again."]


def _same_hardware(was: Listing, staged: Listing) -> bool:
    old, new = was.folder / VERILOG, latest(was.folder, VERILOG)
    return _same_target(was.saved, staged.saved) and old.is_file() and _same(VERILOG, old, new)


def _same_target(was: Mapping[str, Any], now: Mapping[str, Any]) -> bool:
    return all(was.get(x, now.get(x)) == now.get(x) for x in ("target", "device", "clock_mhz"))


def _same(name: str, old: Path, new: Path) -> bool:
    return digest(name, old.read_bytes()) == digest(name, new.read_bytes())


def with_bitstream_of(was: Listing, design: Design) -> Design:
    """The design as it was built in that folder, if a build would start from the same sources."""
    try:
        products = was.products()
    except DfcError:  # the bitstream is damaged, or is the user's
        return design
    if BITSTREAM not in products or not was.is_untouched(DESIGN):
        return design
    if not _same_target(was.saved, json.loads(json.dumps(design.to_json()))):
        return design
    figures, built = was.saved["figures"], design
    if (depth := figures.get("depth", 1) / design.hardware.depth) > 1:
        # The build deepened the pipeline. That gives the same bits, if it gives the same Verilog.
        with warnings.catch_warnings(action="ignore", category=DfcWarning), suppress(DfcError):
            built = design.deepened(depth) or design
    if digest(VERILOG, built.verilog) != was.verilog_of_bitstream():
        return design
    if "placed" in figures and not _same_board(was, built, products):
        return design
    built = built.with_build(figures, products)
    built.as_generated = {**built.as_generated, **was.as_generated(products)}
    return built


def _same_board(was: Listing, design: Design, products: Mapping[str, bytes]) -> bool:
    """Whether the transports, the PLL and the pins are as they were in the bitstream."""
    mhz = was.saved["figures"]["placed"]["clock_mhz"] + 0.001  # it was rounded down
    try:
        board = design.hardware.board
        files = board.files(design.hardware, board.clock(mhz))
    except DfcError:
        return False
    return all(
        digest(name, text) == (was.hash_of(name) or digest(name, products.get(name, b"")))
        for name, text in files.items()
    )
