"""A compiled manager, which is used just as a compiled kernel is."""

from collections.abc import Mapping
from typing import Any, Self

from dfc.driver.designs.kernel import KernelDesign
from dfc.driver.engines.engine import Capability, KernelParts
from dfc.driver.hardware import NetworkHardware, SavedHardware
from dfc.ir.kernel_io import KernelInputs
from dfc.ir.network import Network
from dfc.util.errors import KernelError
from dfc.util.serial import Data, from_data, to_data


class ManagerDesign(KernelDesign):
    """A network of kernels that is compiled into one core."""

    hardware: NetworkHardware
    kind = "manager"
    _needs = Capability.MANAGERS

    def drawings(self) -> dict[str, str]:
        """The network, and each kernel before and after scheduling, as SVG, by title."""
        from dfc.backends.drawing import network_drawings

        hardware = self.hardware
        pipelines = (lambda: hardware.pipelines) if hardware.has_target else None
        return network_drawings(hardware.network, pipelines)

    def to_json(self) -> Data:
        saved = {key: x for key, x in self.hardware.saved().items() if key != "name"}
        return {"kind": self.kind, **saved, "network": to_data(self.hardware.network)}

    @classmethod
    def from_json(cls, data: Mapping[str, Any], verilog: str) -> Self:
        network = from_data(data["network"], Network, "network")
        saved = vars(from_data({**data, "name": network.name}, SavedHardware))
        return cls(NetworkHardware(**saved, graph=network.outline, source=verilog, network=network))

    def _kernel_inputs(self, streams: Any, scalars: Any, memories: Any, ticks: Any) -> KernelInputs:
        for graph in self.hardware.network.kernels:
            if ticks is None and not graph.labelled("input"):
                raise KernelError(
                    f"Kernel {graph.name} has no input to run out of. Say how long to run with "
                    "ticks=."
                )
        return super()._kernel_inputs(streams, scalars, memories, ticks)

    @property
    def parts(self) -> KernelParts:
        network = self.hardware.network
        return KernelParts(self.hardware, network.kernels, network)
