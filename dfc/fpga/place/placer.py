"""The stages of placement, in order."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dfc.fpga.place.annealer import Annealer
from dfc.fpga.place.connections import Connections, find_connections
from dfc.fpga.place.criticality import Criticality
from dfc.fpga.place.fabric import ROW_SLOTS, TILE_SLOTS, Fabric, Site
from dfc.fpga.place.global_placement import spread_macros
from dfc.fpga.place.macros import Integers, Macros, Primitive, find_macros
from dfc.fpga.sdf import PrimitivePin, TimingGraph
from dfc.util.progress import progress

ROUNDS = 300  # of annealing, each after a timing analysis
HOTTEST, COLDEST = 3.0, 0.2  # the temperature, in tiles of wire
REACH = 4  # of a random move, in tiles
MOVES, CRITICAL_MOVES = 2, 8  # of each macro in a round
CRITICAL_SLOPE = 3.0  # a macro is critical if a connection of it has this


@dataclass(frozen=True)
class Placement:
    """Where each primitive goes, and the clock that the wires' usual delays then allow."""

    bels: dict[str, str]  # nextpnr's name for the place of each primitive that had none
    fmax_mhz: float


def place(
    primitives: Mapping[str, Primitive],
    graph: TimingGraph,
    clocks: Mapping[PrimitivePin, float],
    fabric: Fabric,
    seed: int,
) -> Placement:
    """Places a packed netlist for the fastest first clock. The others keep their MHz."""
    macros = find_macros(primitives)
    connections = find_connections(graph, macros, list(clocks))
    _, *periods = (1000 / mhz for mhz in clocks.values())
    criticality = Criticality(connections, fabric.wire_delays, periods)

    wanted = spread_macros(fabric, macros, connections, criticality, seed)
    annealer = Annealer(fabric, macros, connections, seed)
    annealer.legalise(wanted, _hardest_first(macros))
    _anneal(annealer, macros, connections, criticality)

    bels = {
        name: fabric.bel_name(int(annealer.slots[macro]) + offset, primitives[name]["type"])
        for name, (macro, offset) in macros.located.items()
        if macros.sites[macro] != Site.NONE
    }
    return Placement(bels, 1000 / criticality.period_ns)


def _hardest_first(macros: Macros) -> NDArray[np.intp]:
    """The order of legalisation: large macros, and then those whose control sets are rare."""
    control_sets = macros.members[:, 2:]
    _, sets, counts = np.unique(control_sets, axis=0, return_inverse=True, return_counts=True)
    rarest = np.full(len(macros), len(control_sets))
    np.minimum.at(rarest, macros.owners, counts[sets.ravel()])
    return np.lexsort((rarest, -np.diff(macros.first_members), -macros.alignments))


def _anneal(
    annealer: Annealer, macros: Macros, connections: Connections, criticality: Criticality
) -> None:
    """Refines a legal placement, and leaves `criticality` with the timing of the result."""
    criticality.update(*_crossed(connections, annealer.slots))
    with progress("Annealing the placement", ROUNDS) as advance:
        for temperature in np.geomspace(HOTTEST, COLDEST, ROUNDS):
            moves = np.full(len(macros), MOVES, np.int32)
            moves[connections.ends[criticality.slopes > CRITICAL_SLOPE, ::2]] = CRITICAL_MOVES
            moves[macros.sites == Site.NONE] = 0
            annealer.anneal(criticality.weights, moves, temperature, REACH)
            criticality.update(*_crossed(connections, annealer.slots))
            advance(1)


def _crossed(connections: Connections, slots: Integers) -> tuple[Integers, Integers]:
    """The rows and the columns that each connection crosses."""
    drivers, driver_offsets, sinks, sink_offsets = connections.ends.T
    starts, ends = slots[drivers] + driver_offsets, slots[sinks] + sink_offsets
    rows = np.abs(starts // ROW_SLOTS - ends // ROW_SLOTS)
    return rows, np.abs(starts % ROW_SLOTS // TILE_SLOTS - ends % ROW_SLOTS // TILE_SLOTS)
