"""Where dfc keeps its cache, and how it writes a user's files."""

import os
import uuid
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs
from numpy.typing import NDArray

from dfc.errors import DfcError


def cache_folder() -> Path:
    """The user's cache for tools and builds. `DFC_CACHE` moves it."""
    chosen = os.path.expanduser(os.environ.get("DFC_CACHE", ""))  # only a shell expands ~ for us
    return Path(chosen or platformdirs.user_cache_dir("dfc"))


def read_text(path: Path, remedy: str) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise DfcError(f"Cannot read {path}: {error.strerror}. {remedy}") from error
    except UnicodeError as error:
        raise DfcError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yields a path to write to, which takes the place of `path` only once it is whole."""
    final = Path(path)
    draft = final.parent / f".{uuid.uuid4().hex}{final.suffix}"
    try:
        final.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield draft
            draft.replace(final)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise DfcError(
            f"Cannot write {final}: {error.strerror}. Choose another place, or make room."
        ) from error


def save_arrays(path: str | os.PathLike[str], arrays: Mapping[str, NDArray[Any]]) -> None:
    """Writes an .npz file. Not np.savez, whose own keywords clash with an array called "file"."""
    with replacing(path) as draft, zipfile.ZipFile(draft, "w") as archive:
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)
