"""Replaces a folder's files as one, even if the process is killed on the way.

The files are written into a hidden folder, and one rename of that is the moment of change. From
then on they are read from there until they have been moved into place.
"""

import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from dfc.util.errors import DfcError
from dfc.util.files import cache_folder, replacing, take_place
from dfc.util.hashing import key_of

DRAFTS, READY = ".dfc-drafts", ".dfc-ready"


@contextmanager
def sole_writer(folder: Path) -> Iterator[None]:
    """Waits for any other process that is saving there."""
    name = key_of(str(folder.resolve()))
    lock = cache_folder() / "locks" / name
    try:
        lock.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(lock):
            yield
    except OSError as error:
        raise DfcError(
            f"Cannot write {error.filename or folder}: {error.strerror}. "
            "Choose another place, or make room."
        ) from error


def stage(folder: Path, files: Mapping[str, str | bytes]) -> None:
    """Writes the files into the hidden folder, all or none of them."""
    drafts = folder / DRAFTS
    shutil.rmtree(drafts, ignore_errors=True)  # of a process that was killed
    try:
        for name, content in files.items():
            (drafts / name).parent.mkdir(parents=True, exist_ok=True)
            (drafts / name).write_bytes(content.encode() if isinstance(content, str) else content)
        drafts.rename(folder / READY)
    finally:
        shutil.rmtree(drafts, ignore_errors=True)


def move_into_place(folder: Path, names: list[str]) -> None:
    """Moves those of the files that are still staged into the folder, in order."""
    for name in names:
        if not (staged := folder / READY / name).exists():
            continue
        (file := folder / name).parent.mkdir(parents=True, exist_ok=True)
        if file.resolve() == folder.resolve() / name:
            take_place(staged, file)
        else:  # a symbolic link may lead to another file system
            with replacing(file) as draft:
                shutil.copyfile(staged, draft)
            staged.unlink()
    shutil.rmtree(folder / READY, ignore_errors=True)


def latest(folder: Path, name: str) -> Path:
    """The path of a file's newest version, which is the staged one if there is one."""
    staged = folder / READY / name
    return staged if staged.exists() else folder / name
