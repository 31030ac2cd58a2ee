"""An engine that runs a kernel tick by tick in software, and so a tissue's whole kernel too."""

from dfc.driver.engines.engine import Engine
from dfc.sim.native import NativeKernel


class Ticking(Engine):
    name = "ticking"

    def kernel(self, parts, options):
        return NativeKernel(parts.graphs[0]).run


ENGINE = Ticking()
