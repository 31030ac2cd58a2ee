"""The macros of a packed ECP5 netlist: the groups of primitives that must move together.

Dedicated wires join a LUT to its flip-flop, the cells of a carry chain, the halves of a wide
multiplexer, and the parts of a distributed RAM. The rules are those of nextpnr's placers.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dfc.fpga.place.fabric import TILE_SLOTS, Site, slot_of
from dfc.util.errors import BuildError

Primitive = Mapping[str, Any]  # as nextpnr writes it in JSON
Integers = NDArray[np.int32]

LUT, FLIP_FLOP, INPUT_M = 1, 2, 4  # the parts of a slot; annealer.cpp has these too
_SITES = {
    **dict.fromkeys(("TRELLIS_COMB", "TRELLIS_FF", "TRELLIS_RAMW"), Site.LOGIC),
    "DP16KD": Site.RAM,
    "MULT18X18D": Site.DSP,
}
_WRITE_PORT = 4  # the slot of a distributed RAM's write port, which also fills the next


class Member(NamedTuple):
    """What a macro takes of one slot."""

    offset: int  # in slots from the macro's first
    parts: int
    # A tile's flip-flops share a clock and a reset, and a slice's an enable: their control set.
    tile_controls: int = 0
    slice_controls: int = 0


@dataclass(frozen=True)
class Macros:
    """Every macro, as arrays. One whose site is NONE is fixed, as a pin is."""

    located: dict[str, tuple[int, int]]  # each primitive's macro and offset
    sites: Integers
    alignments: Integers  # its first slot is a multiple of this
    slots: Integers  # its first slot, if it is fixed
    first_members: Integers  # an index into `members`, with one more for the end
    members: Integers  # a row for each `Member`

    def __len__(self) -> int:
        return len(self.sites)

    @property
    def owners(self) -> NDArray[np.intp]:
        """The macro of each member."""
        return np.repeat(np.arange(len(self)), np.diff(self.first_members))


def find_macros(primitives: Mapping[str, Primitive]) -> Macros:
    """The macros. nextpnr's packer has fixed the places of the pins, PLLs and clock buffers."""
    control_sets: dict[tuple[object, ...], int] = defaultdict(lambda: len(control_sets) + 1)
    located: dict[str, tuple[int, int]] = {}
    rows: list[tuple[int, int, int, int]] = []
    members: list[Member] = []
    for group in _groups(primitives):
        first = primitives[next(iter(group))]
        fixed = first["attributes"].get("BEL") or first["attributes"].get("NEXTPNR_BEL")
        if not fixed and first["type"] not in _SITES:
            raise BuildError(f"dfc cannot place a {first['type']}. Give it a BEL attribute.")
        located |= {name: (len(rows), offset) for name, offset in group.items()}
        if fixed:
            rows.append((Site.NONE, 1, slot_of(fixed), len(members)))
            continue
        site, span = _SITES[first["type"]], max(group.values()) + 1
        modes = {primitives[name]["parameters"].get("MODE") for name in group}
        whole_tiles = site != Site.LOGIC or not modes.isdisjoint(("CCU2", "DPRAM"))
        rows.append((site, TILE_SLOTS if whole_tiles else span, 0, len(members)))
        own = [_member(primitives[name], offset, control_sets) for name, offset in group.items()]
        if "DPRAM" in modes:
            own += _write_port_flip_flops(own, [primitives[x] for x in group], control_sets)
        members += [member for member in own if member.parts]
    sites, alignments, slots, starts = np.array(rows, np.int32).T.copy()
    first_members = np.append(starts, len(members)).astype(np.int32)
    return Macros(located, sites, alignments, slots, first_members, np.array(members, np.int32))


def _groups(primitives: Mapping[str, Primitive]) -> Iterator[dict[str, int]]:
    """The sets of primitives that dedicated wires join, with the offset of each."""
    links: dict[str, list[tuple[str, int]]] = defaultdict(list)
    for name, other, distance in _dedicated_wires(primitives):
        links[name].append((other, distance))
        links[other].append((name, -distance))
    seen: set[str] = set()
    for start in primitives:
        if start in seen:
            continue
        offsets, pending = {start: 0}, [start]
        for name in pending:
            for other, distance in links.get(name, ()):
                if other not in offsets:
                    offsets[other] = offsets[name] + distance
                    pending.append(other)
        seen.update(offsets)
        least = min(offsets.values())
        yield {name: offset - least for name, offset in offsets.items()}


def _dedicated_wires(primitives: Mapping[str, Primitive]) -> Iterator[tuple[str, str, int]]:
    """Pairs of primitives, and how many slots the second lies after the first."""
    drivers = {
        bit: (name, port)
        for name, primitive in primitives.items()
        if _SITES.get(primitive["type"]) == Site.LOGIC
        for port, bits in primitive["connections"].items()
        for bit in bits
        if primitive["port_directions"][port] == "output"
    }
    # The LUTs that a write port fills have no wires, so any will do for any port.
    spare = (x for x, each in primitives.items() if each["parameters"].get("MODE") == "RAMW_BLOCK")
    for name, primitive in primitives.items():
        if primitive["type"] == "TRELLIS_RAMW":
            yield from ((name, next(spare), distance) for distance in (0, 1))
        elif _SITES.get(primitive["type"]) == Site.LOGIC:
            for port in ("DI", "FCI", "F1", "FXA", "FXB", "WD"):
                for bit in primitive["connections"].get(port, ()):
                    driver, output = drivers[bit]
                    yield name, driver, _distance(port, primitives[driver], output)


def _distance(port: str, driver: Primitive, output: str) -> int:
    """How many slots the driver of a dedicated input lies after the primitive that it drives."""
    if port == "WD":
        return _WRITE_PORT - int(output.removeprefix("WDO"))
    if port in ("FXA", "FXB"):
        reach = 1 if driver["connections"].get("F1") else 2  # within a 6-input LUT, or a 7-input
        return reach if port == "FXA" else -reach
    return {"DI": 0, "FCI": -1, "F1": 1}[port]


def _member(primitive: Primitive, offset: int, sets: dict[tuple[object, ...], int]) -> Member:
    pins = primitive["connections"]
    if primitive["type"] == "TRELLIS_RAMW":
        return Member(offset, 0)
    if primitive["type"] != "TRELLIS_FF":
        return Member(offset, LUT | INPUT_M if pins.get("OFX") else LUT)

    def setting(name: str, default: str) -> str:
        return str(primitive["parameters"].get(name, default)).strip()

    def net(port: str) -> object:
        return next(iter(pins.get(port, ())), None)

    modes = setting("CLKMUX", "CLK"), setting("LSRMUX", "LSR"), setting("SRMODE", "LSR_OVER_CE")
    tile = sets[net("CLK"), net("LSR"), *modes]
    own_slice = sets[net("CE"), setting("CEMUX", "1"), setting("GSR", "ENABLED")]
    return Member(offset, FLIP_FLOP | INPUT_M if pins.get("M") else FLIP_FLOP, tile, own_slice)


def _write_port_flip_flops(
    members: list[Member], primitives: list[Primitive], sets: dict[tuple[object, ...], int]
) -> list[Member]:
    """Members that keep flip-flops out of a write port's slice, and other clocks off its tile."""
    (clock,) = next(pins["WCK"] for x in primitives if (pins := x["connections"]).get("WCK"))
    plain = sets[clock, None, "CLK", "LSR", "LSR_OVER_CE"]
    tile = max(member.tile_controls for member in members) or plain
    return [Member(_WRITE_PORT + n, FLIP_FLOP, tile) for n in (0, 1)]
