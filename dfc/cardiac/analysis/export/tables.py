"""CSV files. Numbers are written in full, so they read back exactly."""

import csv
import math
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from dfc.cardiac.analysis.plots import cell_names
from dfc.cardiac.analysis.samples import fills_the_bath, geometry
from dfc.cardiac.sim.results.disk_arrays import release
from dfc.cardiac.sim.results.result import Result
from dfc.util.errors import DfcError
from dfc.util.files import replacing
from dfc.util.progress import progress

MOST_COLUMNS = 16_384  # as in a spreadsheet
BLOCK_VALUES = 1 << 16
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def write_table(path: Path, columns: Mapping[str, Any]) -> None:
    """Writes columns of one length under their names."""
    values = (np.asarray(column).tolist() for column in columns.values())
    _write(path, columns, zip(*values, strict=True))


def write_traces(path: Path, result: Result, name: str | None) -> None:
    """Writes a row for each sample, with a column for each variable of each cell of the tissue."""
    if not len(result.t):
        raise DfcError("This run recorded no samples to write. Run it again with a sample=.")
    traces = result.traces if name is None else {str(name): result[name]}
    inside = geometry(result)[0].ravel() | any(fills_the_bath(result, x) for x in traces)
    cells = np.flatnonzero(inside if result.probes is None else inside[result.probes])
    if (width := 1 + len(cells) * len(traces)) > MOST_COLUMNS:
        raise DfcError(
            f"These traces need {width:,} columns, and a .csv file takes {MOST_COLUMNS:,}. "
            "Run with probes, or export to .xdmf."
        )
    places = cell_names(result, cells) if result.snapshot.shape else [""]
    names = ["t", *(variable + place for variable in traces for place in places)]

    def rows() -> Iterator[list[float]]:
        count = math.ceil(BLOCK_VALUES / width)
        with progress(f"Writing {path}", len(result.t)) as advance:
            for start in range(0, len(result.t), count):
                t = result.t[start : start + count]
                parts = [x[start : start + count].reshape(len(t), -1) for x in traces.values()]
                yield from np.column_stack([t, *(part[:, cells] for part in parts)]).tolist()
                for part in parts:
                    release(part)
                advance(len(t))

    _write(path, names, rows())


def _write(path: Path, names: Iterable[str], rows: Iterable[Iterable[Any]]) -> None:
    with replacing(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(f"'{x}" if x.startswith(FORMULA_STARTS) else x for x in names)
        writer.writerows(rows)
