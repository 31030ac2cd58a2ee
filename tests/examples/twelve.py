"""The twelve tutorial kernels, each with its published input and answer."""

import runpy
from dataclasses import dataclass, field
from functools import cache

import dfc
from tests.paths import ROOT

FOLDER = ROOT / "examples" / "kernels"
ONE_TO_EIGHT = list(range(1, 9))
COEFFICIENTS = [0.25, 0.5, 1, 0.5]


@dataclass(frozen=True, eq=False)
class Case:
    name: str  # of the file, and of the kernel in it
    streams: dict
    answers: dict
    options: dict = field(default_factory=dict)  # of the run
    arguments: dict = field(default_factory=dict)  # of the kernel

    def source(self):
        found = runpy.run_path(str(FOLDER / f"{self.name}.py"))[self.name]
        return found(**self.arguments) if self.arguments else found

    @cache  # noqa: B019 (the cases live as long as the tests)
    def design(self, target="ulx3s-85f"):
        return dfc.compile(self.source(), target=target)


TWO_STREAMS = {"a": ONE_TO_EIGHT, "b": list(range(2, 10))}
SCALED = {"y": [25, 50, 100, 50] * 2}
CASES = {
    "1": Case("pass_through", {"x": list(b"Hello World")}, {"y": list(b"Hello World")}),
    "2": Case("add", TWO_STREAMS, {"sum": list(range(3, 18, 2))}),
    "3": Case("add_mixed", TWO_STREAMS, {"sum": list(range(3, 18, 2))}),
    "4": Case("add_scalar", {"x": ONE_TO_EIGHT}, {"y": list(range(3, 11))}, {"scalars": {"c": 2}}),
    "5": Case("add_first", {"x": ONE_TO_EIGHT, "c": [2]}, {"y": list(range(3, 11))}),
    "6": Case("branches", {"a": [1, 2], "b": [3, 2]}, {"c": [2, 2], "d": [1.5, 4]}),
    "7": Case(
        "moving_average",
        {"x": ONE_TO_EIGHT},
        {"y": [1.5, 2, 3, 4, 5, 6, 7, 7.5]},
        {"scalars": {"length": 8}},
    ),
    "8": Case(
        "image_average",
        {"x": list(range(1, 17))},
        {"y": [3.5, 4, 5, 5.5, 5.5, 6, 7, 7.5, 9.5, 10, 11, 11.5, 11.5, 12, 13, 13.5]},
        {"scalars": {"width": 4, "height": 4}},
    ),
    "9": Case("running_sum", {"x": [1, 2, 3]}, {"sum": [1, 3, 6]}),
    "10": Case(
        "fast_sum",
        {"x": list(range(1, 27))},
        {"gather.sum": 351},
        {"scalars": {"partial.length": 26}},
    ),
    "11-fixed": Case("scale_columns", {"x": [100] * 8}, SCALED),
    "11-loaded": Case(
        "scale_columns",
        {"x": [100] * 8},
        SCALED,
        {"memories": {"coefficients": COEFFICIENTS}},
        {"fixed": False},
    ),
    "12": Case("scale_streamed", {"coefficients": COEFFICIENTS, "x": [100] * 8}, SCALED),
}
