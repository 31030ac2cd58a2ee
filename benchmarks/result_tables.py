"""The tables of figures that the benchmarks write, and that `figures.py` puts into the manual.

Each table is one file, benchmarks/results/NAME.json. Set DFC_RESULTS to write to another folder.
"""

import json
import os
import platform
import re
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Literal

RESULTS = Path(__file__).resolve().parent / "results"

Value = str | int | float | None


@dataclass(frozen=True)
class Table:
    """A benchmark's declaration of one table.

    `columns` maps the name of each value to its heading. The first `keys` columns identify a row.
    """

    name: str
    command: str
    label: Literal["estimated", "synthesised", "routed", "measured"]
    columns: dict[str, str]
    keys: int = 1

    def record(self, **row: Value) -> None:
        """Prints a row and saves it, in place of any earlier row with the same keys.

        Round each number to the digits that the manual should show, and give None for a blank.
        Each row keeps its own machine and version, since a table can be measured in parts.
        """
        if row.keys() != self.columns.keys():
            raise ValueError(f"{self.name} has the columns {[*self.columns]}, not {[*row]}.")
        shown = (f"{title}: {as_text(row[name])}" for name, title in self.columns.items())
        print(*shown, sep="; ", flush=True)
        self.save([{**row, "hardware": this_processor(), "dfc": this_version()}])

    def save(self, rows: list[dict[str, Value]]) -> None:
        """Merges rows, each with its `hardware` and `dfc`, into the table's file."""
        path = Path(os.environ.get("DFC_RESULTS", RESULTS)) / f"{self.name}.json"
        earlier = json.loads(path.read_text(encoding="utf-8"))["rows"] if path.exists() else []
        keys = [*self.columns][: self.keys]
        merged = {tuple(row[key] for key in keys): row for row in (*earlier, *rows)}
        head = {"command": self.command, "label": self.label, "columns": self.columns}
        fields = "".join(f' "{name}": {_json(value)},\n' for name, value in head.items())
        lines = ",\n".join(f"  {_json(row)}" for row in merged.values())
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f'{{\n{fields} "rows": [\n{lines}\n ]\n}}\n', encoding="utf-8")


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def load(name: str) -> dict:
    """A table as it was saved: its command, label, columns and rows."""
    return json.loads((RESULTS / f"{name}.json").read_text(encoding="utf-8"))


def baselines(name: str) -> list[dict[str, Value]]:
    """The figures of other work that go beside a table, each with the citation of its `source`."""
    known = json.loads(RESULTS.with_name("baselines.json").read_text(encoding="utf-8"))
    rows = known["tables"].get(name, [])
    return [{**row, "source": known["sources"][row["source"]]} for row in rows]


def as_text(value: Value) -> str:
    """A value as the manual shows it."""
    if isinstance(value, int | float):
        return f"{value:,.10g}"
    return value or ""


def significant(value: float, digits: int = 3) -> float:
    """A number rounded to some significant digits."""
    return float(f"{value:.{digits}g}")


@cache
def this_processor() -> str:
    """The name of this machine's processor."""
    with suppress(OSError):
        if named := re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()):
            return named[1]
    return platform.processor() or platform.machine()


@cache
def this_version() -> str:
    """dfc's version, with the commit if this is a git checkout."""
    with suppress(OSError, subprocess.CalledProcessError):
        git = ["git", "rev-parse", "--short", "HEAD"]
        commit = subprocess.check_output(git, cwd=RESULTS.parent, stderr=subprocess.DEVNULL)
        return f"{version('dfc')}+{commit.decode().strip()}"
    return version("dfc")
