"""Rows of numbers in a text file, as mesh programs, scripts and spreadsheets write them."""

import re
from contextlib import suppress
from pathlib import Path

import numpy as np

from dfc.cardiac.tissue.meshes.geometry import Array
from dfc.util.errors import DfcError
from dfc.util.files import read_text

_SEPARATORS = str.maketrans(",;", "  ")
_COMMENT = re.compile(r"#(?!N/A|[A-Z/0]+[!?]).*")  # a spreadsheet's #REF! is a lost value
_GAP = re.compile(r"(^|[,;])\s*[,;]")  # an empty field, which would shift those after it

Line = tuple[int, str]  # with its number in the file


def beside(path: Path, suffix: str) -> Path:
    """The file with the same name and another suffix, in the same case."""
    if path.suffix.lower() == suffix:
        return path
    return path.with_suffix(suffix.upper() if path.suffix.isupper() else suffix)


def lines_of(path: Path, remedy: str) -> list[Line]:
    """The lines that hold anything but a comment. `remedy` is for a file that is missing."""
    text = read_text(path, remedy)
    bare = (line.strip().rstrip(",; \t") for line in _COMMENT.sub("", text).splitlines())
    return [(number, line) for number, line in enumerate(bare, 1) if line]


def check_count(path: Path, promised: int, lines: list[Line]) -> None:
    """Refuses a file that has another number of rows than its header counts."""
    if promised != len(lines):
        raise DfcError(
            f"{path} starts by counting {promised:,} rows, but has {len(lines):,}. "
            "Export it again, or correct the count."
        )


def table(path: Path, lines: list[Line], widths: tuple[int, ...], kind: type, row: str) -> Array:
    """Parses lines as rows of numbers, and pads the short ones with zeros."""
    rows: Array = np.zeros((len(lines), max(widths)), kind)
    with suppress(ValueError):  # most files are plain, and need no look at each line
        plain = np.loadtxt([text for _, text in lines], ndmin=2, comments=None)
        exact = kind is float or ((plain == plain.round()) & (abs(plain) < 2**53)).all()
        if plain.shape[1] in widths and len(plain) == len(lines) and exact:
            rows[:, : plain.shape[1]] = plain
            return rows
    for index, (number, text) in enumerate(lines):
        try:
            fields = [*map(float, text.translate(_SEPARATORS).split())]  # savetxt writes 1 as 1e+00
            whole = kind is float or all(map(float.is_integer, fields))
            if len(fields) not in widths or not whole or _GAP.search(text):
                raise ValueError(text)
            rows[index, : len(fields)] = fields
        except (ValueError, OverflowError) as error:
            raise DfcError(
                f"{path}, line {number}: expected {row}, not {text.strip()[:60]!r}. "
                "Correct or remove the line."
            ) from error
    return rows
