"""The user's cache: folders of build results, each named by a key of what went into it."""

import json
import os
import shutil
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from dfc.util.errors import ToolError
from dfc.util.files import cache_folder
from dfc.util.hashing import KEY_DIGITS, key_of
from dfc.util.progress import progress

# Marks in each folder. They also tell dfc's folders from any others in the same place.
BEGUN, WHOLE = ".dfc-begun", ".whole"
TOOLS = "tools"
_DATA = "data.json"
_DIGEST = "[0-9a-f]" * KEY_DIGITS


def cached_build(
    kind: str, key: Sequence[object], description: str, build: Callable[[Path], None]
) -> Path:
    """The folder that `build` fills, once for each key, however many processes ask."""
    return build_once(cache_folder().absolute() / kind / key_of(*key), description, build)


def cached_json(kind: str, key: Sequence[object], description: str, make: Callable[[], Any]) -> Any:
    """The JSON data that `make` gives. It is made once for each key, or again if damaged."""

    def build(folder: Path) -> None:
        (folder / _DATA).write_text(json.dumps(make()))

    folder = cached_build(kind, key, description, build)
    try:
        return read_json(folder / _DATA)
    except ToolError:
        remove(folder)
    return read_json(build_once(folder, description, build) / _DATA)


def read_json(file: Path) -> Any:
    """Reads a JSON file of the cache, or says how to recover if it is damaged."""
    try:
        return json.loads(file.read_text())
    except (OSError, ValueError) as error:
        raise ToolError(f"{file} is damaged. Run `dfc cache --clear`, and try again.") from error


def build_once(folder: Path, description: str, build: Callable[[Path], None]) -> Path:
    """Fills `folder` by calling `build` under a file lock, unless that was done before."""
    # A mark and not a rename, since installed packages hold their own path.
    whole = folder / WHOLE
    if whole.exists():
        return folder
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with progress(description), FileLock(f"{folder}.lock"):
            if not whole.exists():
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir()
                (folder / BEGUN).touch()
                build(folder)
                whole.touch()
    except OSError as error:
        raise ToolError(
            f"Cannot write {folder}: {error.strerror}. "
            "Make room, or set DFC_CACHE to another folder."
        ) from error
    return folder


def cached_folders() -> dict[str, list[Path]]:
    """The folders that dfc made, by kind. `DFC_CACHE` may name a place that holds much else."""
    root, found = cache_folder(), defaultdict(list)
    for folder in sorted([*root.glob(f"*/{_DIGEST}"), *root.glob("verilator-*")]):
        marked = any(os.path.isfile(folder / mark) for mark in (BEGUN, WHOLE))
        if marked and not folder.is_symlink():
            found[TOOLS if folder.parent == root else folder.parent.name].append(folder)
    return dict(found)


def size_of(folder: Path) -> int:
    """A folder's size in bytes, even while another process adds and removes files."""
    size = 0
    for place, _, names in os.walk(folder):
        for name in names:
            with suppress(FileNotFoundError):
                size += Path(place, name).lstat().st_size
    return size


def remove(folder: Path) -> bool:
    """Deletes one of `cached_folders`. Gives False, and leaves it, if a process is building it."""
    try:
        with FileLock(f"{folder}.lock", blocking=False):
            # If this is stopped half way, what is left must not pass for whole.
            with suppress(FileNotFoundError):
                (folder / WHOLE).replace(folder / BEGUN)
            if folder.exists():  # two may clear at once
                shutil.rmtree(folder)
    except Timeout:
        return False
    except OSError as error:
        raise ToolError(f"Cannot delete {folder}: {error.strerror}. Check its owner.") from error
    return True
