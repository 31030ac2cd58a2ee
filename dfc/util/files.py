"""Where dfc keeps its cache, and how it writes a user's files."""

import errno
import glob
import os
import re
import shutil
import stat
import tempfile
import time
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs
from numpy.typing import NDArray

from dfc.util.errors import DfcError

DRAFTS = ".dfc-writing-"  # and the user's number, since a folder may be shared
ABANDONED_SECONDS = 24 * 3600  # for a draft that another machine began


def cache_folder() -> Path:
    """The user's cache for tools and builds. `DFC_CACHE` moves it."""
    chosen = os.path.expanduser(os.environ.get("DFC_CACHE", ""))  # only a shell expands ~ for us
    return Path(chosen or platformdirs.user_cache_dir("dfc"))


def read_text(path: Path, remedy: str) -> str:
    """Reads a user's UTF-8 file. `remedy` ends the error if it cannot be opened."""
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise DfcError(f"Cannot read {path}: {error.strerror}. {remedy}") from error
    except UnicodeError as error:
        raise DfcError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Writes a file atomically: yields a path to write to, which replaces `path` at the end.

    As with `open`, a symbolic link is followed, and a file that is there keeps its mode.
    """
    given = Path(path)
    try:
        given.parent.mkdir(parents=True, exist_ok=True)
        if given.exists() and not os.access(given, os.W_OK):
            raise OSError(errno.EACCES, "it is write-protected")
        if given.is_fifo() or given.is_char_device():  # such as /dev/null, which must stay
            with tempfile.TemporaryDirectory() as scratch:
                yield (draft := Path(scratch, given.name))
                with draft.open("rb") as source, given.open("wb") as sink:
                    shutil.copyfileobj(source, sink)
        else:
            final = Path(os.path.realpath(given))
            with _drafts_in(final.parent) as scratch:
                yield (draft := Path(scratch, given.name))
                take_place(draft, final)
    except OSError as error:
        raise DfcError(
            f"Cannot write {given}: {error.strerror}. Choose another place, or make room."
        ) from error


def take_place(draft: Path, final: Path) -> None:
    """Renames a file over another, whose mode it takes, and its group and owner where allowed."""
    with suppress(FileNotFoundError):
        was = final.stat()
        with suppress(OSError):
            os.chown(draft, -1, was.st_gid)
            os.chown(draft, was.st_uid, -1)
        if draft.stat().st_mode != was.st_mode:  # some file systems refuse any chmod
            draft.chmod(stat.S_IMODE(was.st_mode))
    draft.replace(final)


@contextmanager
def _drafts_in(folder: Path) -> Iterator[str]:
    """A private folder for one write. What killed writes left beside it is removed first."""
    drafts = folder / f"{DRAFTS}{os.getuid()}"
    host = f"{zlib.crc32(os.fsencode(os.uname().nodename)):08x}"
    for name in glob.glob("*-*-*", root_dir=drafts):  # Path.glob fails if the folder goes meanwhile
        with suppress(OSError):  # its writer may have just finished
            if _abandoned(drafts / name, host):
                shutil.rmtree(drafts / name)
    try:
        with _scratch_in(drafts, f"{host}-{os.getpid()}-") as scratch:
            yield scratch
    finally:
        with suppress(OSError):  # another write is using it
            drafts.rmdir()


def _scratch_in(drafts: Path, prefix: str) -> tempfile.TemporaryDirectory[str]:
    """A temporary folder inside `drafts`, which other writers may create and remove meanwhile."""
    while True:
        with suppress(FileExistsError):
            drafts.mkdir()
        try:
            return tempfile.TemporaryDirectory("", prefix, drafts, ignore_cleanup_errors=True)
        except FileNotFoundError:  # another write ended, and removed the empty folder
            if drafts.is_symlink():
                raise


def _abandoned(left: Path, host: str) -> bool:
    """Whether a draft's writer has died. It uses no lock, which clusters often do not share."""
    if not (writer := re.match(r"([0-9a-f]{8})-(\d{1,9})-", left.name)):
        return False
    if writer[1] == host:
        try:
            os.kill(int(writer[2]), 0)  # sends nothing
        except (ProcessLookupError, PermissionError):  # or its number is now another user's
            return True
        return False
    touched = max(path.stat().st_mtime for path in (left, *left.iterdir()))
    return time.time() - touched > ABANDONED_SECONDS


def save_arrays(path: str | os.PathLike[str], arrays: Mapping[str, NDArray[Any]]) -> None:
    """Writes an .npz file. Not np.savez, whose own keywords clash with an array called "file"."""
    with replacing(path) as draft, zipfile.ZipFile(draft, "w") as archive:
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)
