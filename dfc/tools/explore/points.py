"""The figures of one design of an exploration, and the Pareto front of many."""

import math
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from dfc.cardiac.tissue.tissue import Tissue
from dfc.driver.api import compile
from dfc.driver.report.summary import SOURCES
from dfc.tools.explore.accuracy import errors_of
from dfc.util.errors import DfcWarning, ToleranceError


@dataclass(frozen=True)
class Point:
    """One design's error, size and speed. They are NaN for a design that failed."""

    options: Mapping[str, Any]  # those that were varied
    rounding_error: float = math.nan  # against float64 at the same dt
    step_error: float = math.nan  # of float64, against a shorter dt
    size: float = math.nan  # the share of the device's scarcest resource
    used: Mapping[str, int] = field(default_factory=dict, repr=False)
    standing: str = ""  # of `size` and `used`: estimated, synthesised or routed
    report: Mapping[str, Any] = field(default_factory=dict, repr=False)
    warnings: Sequence[str] = ()
    failure: str = ""

    @property
    def error(self) -> float:
        """The sum of the rounding and step errors, so that one never hides the other."""
        return self.rounding_error + self.step_error

    @property
    def speed(self) -> float:
        """The speed as a multiple of real time, which counts a longer dt as faster."""
        return float(self.report.get("times_real_time", math.nan))

    @property
    def fits(self) -> bool:
        """Whether the device has enough of every resource."""
        return self.size <= 1


def figures_of(
    tissue: Tissue, fixed: Mapping[str, Any], build: bool, varied: Mapping[str, Any]
) -> dict[str, Any]:
    """Compiles and measures one design, and gives the fields of its `Point` as plain data.

    A missed tolerance is a result, which is kept. Other errors are raised, since another try may
    succeed.
    """
    with warnings.catch_warnings(record=True, action="always", category=DfcWarning) as caught:
        try:
            design = compile(tissue, **fixed, **varied)
            rounding, step = errors_of(design, tissue, fixed.get("runtime"))
        except ToleranceError as error:  # slow to find, and certain to come again
            return {"failure": str(error)}
        used, capacity = design.hardware.total_area.counts(), design.report["capacity"]
        if build and _share(used, capacity) <= 1:
            design = design.build(workers=1)  # the pool is busy with the other points
    report = design.report
    source = [key for key in SOURCES if key in report][-1]
    if source != "estimate":
        used = {kind: report[source].get(kind, 0) for kind in capacity}
    said = (str(each.message) for each in caught or () if each.category is DfcWarning)
    return {
        "rounding_error": rounding,
        "step_error": step,
        "size": _share(used, capacity),
        "used": used,
        "standing": SOURCES[source],
        "report": report,
        "warnings": list(dict.fromkeys(said)),
    }


def _share(used: Mapping[str, int], capacity: Mapping[str, int]) -> float:
    shares = (used[x] / capacity[x] if capacity[x] else math.inf for x in used if used[x])
    return max(shares, default=0.0)


def pareto_front(points: Sequence[Point]) -> list[int]:
    """The indices of the points that fit, and that no other of their target dominates.

    To dominate one is to be as accurate, as small and as fast, and better in one of the three.
    """
    fitting = [index for index, point in enumerate(points) if point.fits]
    costs = np.array([(points[i].error, points[i].size, -points[i].speed) for i in fitting])
    targets = np.array([points[i].report["target"] for i in fitting])
    return [
        index
        for index, own, target in zip(fitting, costs, targets, strict=True)
        if not ((costs <= own).all(1) & (costs < own).any(1) & (targets == target)).any()
    ]
