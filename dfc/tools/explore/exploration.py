"""What an exploration found, as a table, a file and a picture."""

import csv
import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from dfc.driver.report.summary import RESOURCES
from dfc.fpga.target import Target
from dfc.tools.explore.plot import draw
from dfc.tools.explore.points import Point, pareto_front
from dfc.util.files import replacing
from dfc.util.keywords import suggests_keywords
from dfc.util.notebook import html_figure, html_table

TABLE, PICTURE = "points.csv", "front.png"
_SETTLED = ("target", "method", "dt", "precision", "pipes", "interval", "clock_mhz")


@suggests_keywords
@dataclass(frozen=True, repr=False)
class Exploration:
    """The designs that `dfc.explore.designs` compiled, in the order of their options."""

    name: str
    points: tuple[Point, ...]

    @cached_property
    def _best(self) -> list[int]:
        return pareto_front(self.points)

    @property
    def front(self) -> tuple[Point, ...]:
        """The Pareto front: the designs that fit, and that no other of their target dominates."""
        return tuple(self.points[index] for index in self._best)

    def plot(self, into: str | os.PathLike[str] | None = None) -> Any:
        """Plots speed and error against size, for each target, and gives the figure."""
        return draw(self.name, self.points, self._best, into)

    def save(self, folder: str | os.PathLike[str]) -> Path:
        """Writes points.csv and front.png, and gives the folder's path."""
        rows = list(self._records())
        with (
            replacing(Path(folder, TABLE)) as draft,
            draft.open("w", encoding="utf-8", newline="") as file,
        ):
            writer = csv.DictWriter(file, list(rows[0]))
            writer.writeheader()
            writer.writerows(rows)
        self.plot(Path(folder, PICTURE))
        return Path(folder)

    def __repr__(self) -> str:
        failed = sum(bool(point.failure) for point in self.points)
        return (
            f"<Exploration of {self.name}: {len(self.points)} designs, {len(self._best)} on the "
            f"front, {failed} failed>"
        )

    def __str__(self) -> str:
        rows = self._table()
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        return "\n".join([*lines, *self._remarks()])

    def _repr_html_(self) -> str:
        head, *rows = self._table()
        remarks = [[remark] for remark in self._remarks()]
        return html_table(rows, head) + html_table(remarks) + html_figure(self.plot())

    def _varied(self) -> list[str]:
        return list(dict.fromkeys(name for point in self.points for name in point.options))

    def _table(self) -> list[list[str]]:
        varied = self._varied()
        rows = [["design", *varied, "rounding", "step", "size", "× real time", ""]]
        for index, point in enumerate(self.points):
            options = [_text(point.options.get(name, "")) for name in varied]
            figures = ["", "", "", "", "failed"]
            if not point.failure:
                verdict = "front" if index in self._best else "" if point.fits else "too large"
                errors = (f"{error:.1e}" for error in (point.rounding_error, point.step_error))
                size = f"{100 * point.size:.3g} % {point.standing}"
                figures = [*errors, size, f"{point.speed:.4g}", verdict]
            rows.append([str(index + 1), *options, *figures])
        return rows

    def _remarks(self) -> list[str]:
        """Each warning and failure once, with the designs that gave it."""
        numbers: dict[str, list[str]] = {}
        for number, point in enumerate(self.points, 1):
            for remark in _remarks_on(point):
                numbers.setdefault(remark, []).append(str(number))
        return [f"{', '.join(them)}: {remark}" for remark, them in numbers.items()]

    def _records(self) -> Iterator[dict[str, Any]]:
        figures = ("error", "rounding_error", "step_error", "size", "speed", "standing")
        ultra = any("uram" in point.used for point in self.points)
        kinds = [kind for kind in RESOURCES if kind != "uram" or ultra]
        for index, point in enumerate(self.points):
            clock = {"clock_mhz": x["clock_mhz"]} if (x := point.report.get("placed")) else {}
            options = {**point.options, **point.report, **clock}
            yield {
                "design": index + 1,
                "front": index in self._best,
                **{name: _text(options.get(name, "")) for name in (*_SETTLED, "tolerance")},
                **{name: "" if point.failure else getattr(point, name) for name in figures},
                **{kind: point.used.get(kind) for kind in kinds},
                "updates_per_second": point.report.get("updates_per_second"),
                "remarks": " ".join(_remarks_on(point)),
            }


def _remarks_on(point: Point) -> list[str]:
    """A point's failure or warnings. Each begins with a word, so none is a spreadsheet formula."""
    if point.failure:
        return [f"failed: {point.failure}"]
    return [f"warning: {text}" for text in point.warnings]


def _text(value: Any) -> str:
    if isinstance(value, Target):
        return value.name
    return f"{value:.10g}" if isinstance(value, float) else str(value)
