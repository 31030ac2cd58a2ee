"""What rank 0 sends the others so that they can make an engine for each of their blocks."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dfc.cardiac.jobs.interface import Values
from dfc.cardiac.kernel.geometry_parameters import INSIDE, directions_in, geometry_values
from dfc.cardiac.kernel.sweep import sweep_calling
from dfc.cardiac.model.signature import Kind, Port, Signature
from dfc.cardiac.sim.engines.compiled.session import CompiledEngine
from dfc.cardiac.sim.engines.native import NativeTissue
from dfc.cardiac.sim.engines.reference import Reference
from dfc.cardiac.tissue.grid import Grid
from dfc.ir import BOOL, Format, Graph, Level, Origin, compiler_pass
from dfc.ir.block_editor import BlockEditor

OWNED = Port.parameter("tissue.owned")  # 0 in the halo


@dataclass(frozen=True)
class BlockEngines(ABC):
    """One cell's step, which can be run on any grid."""

    graph: Graph
    voltage: str | None

    @property
    def formats(self) -> Mapping[Port, Format]:
        """Those of its ports, but for the geometry's, which each block fills for itself."""
        formats = Signature.of(self.graph).formats
        geometry = {INSIDE, OWNED, *directions_in(formats)}
        return {port: format for port, format in formats.items() if port not in geometry}

    @property
    def work(self) -> float:
        """Roughly, the operations for one cell. Those of up to 32 bits count half."""
        return sum(1 if node.format.width > 32 else 0.5 for node in self.graph.nodes)

    @abstractmethod
    def engine(self, grid: Grid) -> CompiledEngine:
        """The engine for a block's grid."""

    def parameters(self, grid: Grid, owned: NDArray[np.bool_]) -> Mapping[str, Values]:
        """The parameters that a block adds to every job."""
        return {}


class ReferenceBlocks(BlockEngines):
    """The float64 reference, for a step on real numbers."""

    def engine(self, grid: Grid) -> CompiledEngine:
        return Reference(self.graph, grid, self.voltage)


class NativeBlocks(BlockEngines):
    """A design's bits, for the cell block that its sweep calls."""

    @staticmethod
    def of(cell: Graph, voltage: str | None) -> "NativeBlocks":
        return NativeBlocks(_flagging_owned(cell), voltage)

    def engine(self, grid: Grid) -> CompiledEngine:
        return NativeTissue(sweep_calling(self.graph, grid, self.voltage), grid)

    def parameters(self, grid: Grid, owned: NDArray[np.bool_]) -> Mapping[str, Values]:
        geometry = geometry_values(grid, Signature.of(self.graph).formats)
        return {**geometry, OWNED.name: owned.astype(np.uint64)}


@compiler_pass(Level.KERNEL)
def _flagging_owned(cell: Graph) -> Graph:
    """The cell block with no overflow flags in the halo, whose values are wrong by design."""
    opened = BlockEditor(cell)
    b = opened.builder
    b.origin = Origin("tissue")
    owned = b.add("arg", [], BOOL, label=OWNED.label)
    for label, flag in opened.results.items():
        if Port(label).kind is Kind.OVERFLOW:
            opened.results[label] = b.add("and", [owned, flag], BOOL)
    return opened.finish()
