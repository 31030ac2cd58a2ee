"""The engines that compute a design's bits from its graphs, with no clock and no Verilog."""

from functools import partial

from dfc.cardiac.jobs.interface import TissueEngine
from dfc.cardiac.sim.engines.golden import GoldenTissue
from dfc.driver.engines.engine import Capability, Engine, EngineOptions, KernelParts, TissueParts
from dfc.ir.kernel_io import KernelEngine
from dfc.sim import golden
from dfc.sim.network.software import run_network

_SOFTWARE = frozenset(
    {Capability.KERNELS, Capability.MANAGERS, Capability.TISSUES, Capability.WRAPS}
)


class GoldenEngine(Engine):
    """Interprets the graphs with NumPy. It defines the bits that the others must give."""

    name, capabilities, reusable = "golden", _SOFTWARE, True

    def kernel(self, parts: KernelParts, options: EngineOptions) -> KernelEngine:
        if parts.network is None:
            return partial(golden.run, parts.graphs[0])
        starters = [partial(golden.GoldenProcess, graph) for graph in parts.graphs]
        return partial(run_network, parts.network, starters=starters)

    def tissue(self, parts: TissueParts, options: EngineOptions) -> TissueEngine:
        return GoldenTissue(parts.sweep, parts.setup.grid)


class NativeEngine(Engine):
    """Compiles the graphs for this processor, or for a GPU. LLVM is imported only when chosen."""

    name, capabilities, reusable = "native", _SOFTWARE | {Capability.GPU, Capability.RANKS}, True

    def kernel(self, parts: KernelParts, options: EngineOptions) -> KernelEngine:
        from dfc.sim.native.kernel import NativeKernel, NativeProcess

        kernels = [NativeKernel(graph) for graph in parts.graphs]
        if parts.network is None:
            return kernels[0].run
        starters = [partial(NativeProcess, kernel) for kernel in kernels]
        return partial(run_network, parts.network, starters=starters)

    def tissue(self, parts: TissueParts, options: EngineOptions) -> TissueEngine:
        from dfc.cardiac.sim.engines.devices import on_device
        from dfc.cardiac.sim.engines.divided.block_engines import NativeBlocks
        from dfc.cardiac.sim.engines.divided.engine import DividedTissue
        from dfc.cardiac.sim.engines.native import NativeTissue

        setup, device = parts.setup, options.device or "cpu"
        if options.team:
            blocks = NativeBlocks.of(parts.cell, setup.voltage)
            return DividedTissue(options.team, blocks, setup.grid, device)
        return on_device(NativeTissue(parts.sweep, setup.grid), device)
