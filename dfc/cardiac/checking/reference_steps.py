"""What a design keeps of its model, so that its runs can be checked once it has been saved."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from dfc.ir import Graph
from dfc.ir.serial import graphs_from_json, graphs_to_json
from dfc.util.errors import DfcWarning


@dataclass(frozen=True)
class ReferenceSteps:
    """One cell's update on real numbers: at the design's dt, and at half of it."""

    whole: Graph
    make_half: Callable[[], Graph]  # most compiles never need it
    gates: tuple[str, ...] = ()
    chains: tuple[tuple[str, ...], ...] = ()

    @cached_property
    def half(self) -> Graph:
        with warnings.catch_warnings(action="ignore", category=DfcWarning):  # compiling gave them
            return self.make_half()

    def to_json(self) -> dict[str, Any]:
        graphs = graphs_to_json([self.whole, self.half])
        return {"graphs": graphs, "gates": [*self.gates], "chains": [*map(list, self.chains)]}

    @staticmethod
    def from_json(data: Mapping[str, Any]) -> "ReferenceSteps":
        *_, whole, half = graphs_from_json(data["graphs"])
        chains = tuple(map(tuple, data["chains"]))
        return ReferenceSteps(whole, lambda: half, tuple(data["gates"]), chains)
