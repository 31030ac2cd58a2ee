"""Builds annealer.cpp, and calls it with arrays."""

import ctypes
import weakref
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dfc.fpga.place.connections import Connections, Reals
from dfc.fpga.place.fabric import Fabric
from dfc.fpga.place.macros import Integers, Macros
from dfc.sim.verilator.toolchain import SHARED_LIBRARY, Tools
from dfc.util.cache import cached_build
from dfc.util.errors import BuildError


@cache
def _library() -> ctypes.CDLL:
    tools, source = Tools(), files(__package__).joinpath("annealer.cpp").read_text()

    def build(folder: Path) -> None:
        (folder / "annealer.cpp").write_text(source)
        # Fused multiply-adds would make the placement depend on the processor.
        options = ["-O2", "-ffp-contract=off", "-fvisibility=hidden", *SHARED_LIBRARY]
        tools.link(folder, "annealer.so", *options, "annealer.cpp")

    folder = cached_build("runtimes", [tools.key, source], "Building the placer", build)
    library = ctypes.CDLL(str(folder / "annealer.so"))
    library.create.restype = ctypes.c_void_p
    return library


def _call(function: str, *arguments: object) -> Any:
    """Calls a function of the library, with each array as a pointer to its contiguous data."""
    assert all(x.flags.c_contiguous for x in arguments if isinstance(x, np.ndarray))
    return getattr(_library(), function)(
        *(x.ctypes if isinstance(x, np.ndarray) else x for x in arguments)
    )


def longest_through(connections: Connections, delays: Reals) -> Reals:
    """The delay of the longest path through each connection, or minus infinity if it has none."""
    through, launches, arcs = np.empty_like(delays), connections.launches, connections.arcs
    _call("analyse", len(launches), launches, len(arcs), arcs, len(delays), delays, through)
    return through


class Annealer:
    """A legal placement. `slots` has the first slot of each macro."""

    def __init__(self, fabric: Fabric, macros: Macros, connections: Connections, seed: int) -> None:
        device = len(fabric.sites), fabric.sites, fabric.wire_delays
        shapes = macros.sites, macros.alignments, macros.first_members, macros.members
        wiring = len(connections), connections.ends
        self._state = ctypes.c_void_p(_call("create", *device, len(macros), *shapes, *wiring, seed))
        weakref.finalize(self, _call, "destroy", self._state)
        self.slots = macros.slots.copy()

    def legalise(self, wanted: Integers, order: NDArray[np.intp]) -> None:
        """Gives each macro in turn the legal slot nearest to the one that it wants."""
        self.slots[:] = wanted
        if not _call("legalise", self._state, order.astype(np.int32), self.slots):
            raise BuildError(
                "The design cannot be placed: its carry chains, and its flip-flops' clocks, "
                "enables and resets, leave too little of the device usable. Use fewer pipes."
            )

    def anneal(self, weights: Reals, moves: Integers, temperature: float, reach: int) -> None:
        """Tries so many moves of each macro, most of them of up to `reach` tiles."""
        heat = ctypes.c_float(temperature)
        _call("anneal", self._state, weights, moves, heat, reach, self.slots)
