"""Reads the text of Vivado's `report_utilization` and `report_timing_summary`."""

import math
import re
from dataclasses import dataclass

from dfc.ir.resources import Resources
from dfc.util.errors import ToolError

_PATH = re.compile(
    r"Slack \(\w+\) *: *(-?[\d.]+)ns +\(required time - arrival time\)"
    r"\s+Source: +(\S+).*?Destination: +(\S+)",
    re.DOTALL,
)


@dataclass(frozen=True)
class Slacks:
    """The worst slack of each check, in ns, over all clocks."""

    setup: float
    hold: float
    pulse_width: float
    critical_path: tuple[str, ...]  # where the path with the least set-up slack starts and ends

    @property
    def met(self) -> bool:
        return min(self.setup, self.hold, self.pulse_width) >= 0


def read_slacks(report: str) -> Slacks:
    """The table "Design Timing Summary", and the worst of the paths that follow it."""
    table = re.search(r"(?m)^ *(WNS\(ns\).*)\n[ -]+\n(.*)", report)
    try:
        headings, row = table.groups() if table else ("", "")
        values = dict(zip(re.split(r"\s{2,}", headings.strip()), row.split(), strict=True))
        setup, hold, pulse_width = (float(values[f"{x}(ns)"]) for x in ("WNS", "WHS", "WPWS"))
    except (KeyError, ValueError) as error:
        raise _unreadable("timing", "its worst slacks") from error
    if not math.isfinite(setup):  # no path was constrained
        raise _unreadable("timing", "a timed path")
    _, *ends = min(_PATH.findall(report), key=lambda path: float(path[0]), default=("",))
    return Slacks(setup, hold, pulse_width, tuple(ends))


def read_utilisation(report: str) -> Resources:
    """What a routed design uses. A "Block RAM Tile" is two of dfc's block RAMs."""

    def used(row: str) -> float:
        if found := re.search(rf"(?m)^\| (?:Slice |CLB )?{row}\*? *\| *([\d.]+) *\|", report):
            return float(found[1])
        raise _unreadable("utilisation", f"the row of {row}")

    logic, ff, dsp = (int(used(row)) for row in ("LUTs", "Registers", "DSPs"))
    return Resources(logic, ff, dsp, int(2 * used("Block RAM Tile")))


def _unreadable(report: str, missing: str) -> ToolError:
    return ToolError(
        f"dfc cannot find {missing} in Vivado's {report} report. Run vivado/build.tcl yourself, "
        "and read the report that it writes."
    )
