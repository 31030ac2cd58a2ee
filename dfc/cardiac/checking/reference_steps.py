"""What a design keeps of its model, so that its runs can be checked once it has been saved."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TypedDict

from dfc.ir import Graph
from dfc.ir.serial import Graphs
from dfc.util.errors import DfcWarning
from dfc.util.serial import saved_as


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


class _SavedSteps(TypedDict):
    """`ReferenceSteps` as a saved design holds them."""

    graphs: Graphs
    gates: tuple[str, ...]
    chains: tuple[tuple[str, ...], ...]


def _write_steps(steps: ReferenceSteps) -> _SavedSteps:
    graphs = Graphs([steps.whole, steps.half])
    return {"graphs": graphs, "gates": steps.gates, "chains": steps.chains}


def _read_steps(saved: _SavedSteps) -> ReferenceSteps:
    *_, whole, half = saved["graphs"]
    return ReferenceSteps(whole, lambda: half, saved["gates"], saved["chains"])


saved_as(ReferenceSteps, _SavedSteps, _write_steps, _read_steps)
