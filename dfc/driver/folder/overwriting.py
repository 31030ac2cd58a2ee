"""What becomes of a folder's files, and of its bitstream, when a design is saved over them."""

from contextlib import suppress
from pathlib import Path

from dfc.driver.folder.listing import (
    BITSTREAM,
    DESIGN,
    VERILOG,
    Listing,
    digest,
    is_built,
    keep_copy,
)
from dfc.driver.folder.staging import latest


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
    return was.has_target_of(staged.saved) and old.is_file() and _same(VERILOG, old, new)


def _same(name: str, old: Path, new: Path) -> bool:
    return digest(name, old.read_bytes()) == digest(name, new.read_bytes())
