"""Reads arrays from files: NumPy's .npy, or a table as a spreadsheet saves it.

A table may have titles, headings, columns of labels, and decimal commas.
"""

import csv
import math
import re
import unicodedata
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dfc.util.errors import DfcError

TABLES = (".csv", ".tsv", ".txt")
WORKBOOKS = (".xlsx", ".xls", ".ods")
FLAGS = {"true": 1, "false": 0}
THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
# What stands in a number's place, and so is no heading: #DIV/0!, #¡REF!, Err:502, n/a, 50%, (2.5)
FAULTY = re.compile(r"#[A-Z/0]+|#\S+[!?]|Err:\d+|(?i:n/?a|null)|\W*\d[\W\d]*")
DECIMAL_COMMA = re.compile(r"[-+]?\d+,\d+(?:[eE][-+]?\d+)?")

Row = tuple[int, list[str]]  # a line's number, and its fields


def names_array(text: str) -> bool:
    """Whether an option's text is the name of a file of numbers, and not the numbers."""
    return Path(text).suffix.lower() in (".npy", *TABLES, *WORKBOOKS)


def read_array(
    path: str | Path, cells: tuple[int, ...] | None = None, *, one_each: bool = False
) -> NDArray[Any]:
    """Reads a file's numbers. `cells` is the shape of the tissue that they are for, if any.

    A table has only two axes, so it may instead have a row for each cell. If the cells take
    `one_each`, such a row is one column, and a comma in it is a decimal point.
    """
    path = Path(path)
    if path.suffix.lower() in WORKBOOKS:
        raise DfcError(f"{path} is a workbook. Save its sheet as CSV, and give that.")
    try:
        if path.suffix.lower() not in TABLES:
            return _from_npy(path)
        # Excel's plain CSV is in the system's code page, which only the headings can show.
        text = path.read_text("utf-8-sig", errors="replace")
    except OSError as error:
        raise DfcError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    if "\0" in text:
        raise DfcError(f"{path} is not UTF-8 text. Save it as CSV in UTF-8.")
    lines = unicodedata.normalize("NFKC", text).splitlines()
    numbers = [x for x in map(str.strip, lines) if x == x.strip(",") and _value(x) is not None]
    is_column = one_each and cells and len(numbers) == math.prod(cells)
    table = _from_table(path, lines, ";" if is_column else _separator(lines))
    if cells and table.shape != cells and len(table) == math.prod(cells):
        return table.reshape(*cells, *table.shape[1:])
    return table


def number(text: str) -> int | float:
    """Reads a number. A whole number is an int, so that it stays exact."""
    return int(text) if re.fullmatch(r"\s*[-+]?\d+\s*", text) else float(text)


def _from_npy(path: Path) -> NDArray[Any]:
    try:
        with path.open("rb") as file:
            return np.lib.format.read_array(file, allow_pickle=False)
    except (ValueError, EOFError, MemoryError, SyntaxError, TokenError) as error:
        raise DfcError(
            f"{path} is damaged, or is not an .npy file ({error}). Write it with numpy.save, or "
            "give a .csv file."
        ) from None


def _separator(lines: list[str]) -> str:
    last = next((line for line in reversed(lines) if re.search(r"\w", line)), "")
    return next((mark for mark in ";\t," if mark in last), " ")


def _from_table(path: Path, lines: list[str], separator: str) -> NDArray[Any]:
    """The numbers in a table's lines. One row or one column gives one axis."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        rows = [(reader.line_num, [field.strip() for field in row]) for row in reader]
    except csv.Error as error:
        raise DfcError(f"{path}, line {reader.line_num}: {error}. Save it as CSV.") from None
    rows = _data(path, rows)
    _check_decimal_marks(path, rows, separator)
    values = [[_value(field) for field in row] for _, row in rows]
    for (line, row), found in zip(rows, values, strict=True):
        if None in found:
            field = row[found.index(None)]
            problem = f"{field!r} is not a number" if field else "a value is missing"
            remedy = "Below the headings, every row needs a number in each column."
            if separator == "," and any(map(DECIMAL_COMMA.fullmatch, lines)):
                remedy += " If this is one column with decimal commas, save it with points."
            raise DfcError(f"{path}, line {line}: {problem}. {remedy}")
    exact = any(type(x) is int and abs(x) > 2**53 for row in values for x in row)
    table = np.array(values, object if exact else None)
    return table.ravel() if 1 in table.shape else table


def _data(path: Path, rows: list[Row]) -> list[Row]:
    """The rows without titles, headings, columns of labels or notes, and empty rows."""
    marked = [(i, j) for i, (_, row) in enumerate(rows) for j, x in enumerate(row) if _is_data(x)]
    if not marked:
        raise DfcError(f"{path} holds no numbers. Save the sheet that has them as CSV.")
    used = sorted({column for _, column in marked})
    rows = [
        (line, [row[i] if i < len(row) else "" for i in range(used[0], used[-1] + 1)])
        for line, row in rows[marked[0][0] :]
    ]
    filled = [i for i, (_, row) in enumerate(rows) if any(row)]
    # In one column an empty row may be a missing value, which would shift all that follow.
    return rows[: filled[-1] + 1] if len(used) == 1 else [rows[i] for i in filled]


def _is_data(field: str) -> bool:
    return _value(field) is not None or bool(FAULTY.fullmatch(field))


def _check_decimal_marks(path: Path, rows: list[Row], separator: str) -> None:
    """Refuses a comma within a field that could be a thousands separator."""
    commas = [(line, field) for line, row in rows for field in row if "," in field]
    points = any("." in field for _, row in rows for field in row)
    grouped = separator != ";" and all(THOUSANDS.fullmatch(field) for _, field in commas)
    if commas and (points or grouped):
        line, field = commas[0]
        raise DfcError(
            f"{path}, line {line}: the comma in {field!r} may or may not be a decimal point. "
            "Save numbers with one kind of decimal point, and no mark between thousands."
        )


def _value(field: str) -> int | float | None:
    try:
        return number(field.replace(",", ".").replace("−", "-"))
    except ValueError:
        return FLAGS.get(field.lower())
