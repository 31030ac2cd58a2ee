"""An ECP5's sites, from Project Trellis's grid of tiles, and the delays of wires between them.

A *slot* is one of the eight logic cells of a tile, numbered along the rows. Each has a LUT, a
flip-flop, and an input M that only one of the two may use. A DSP or a RAM takes a tile's first.
"""

import json
import re
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

TILE_SLOTS, ROW_TILES = 8, 128  # annealer.cpp has these too
ROW_SLOTS = TILE_SLOTS * ROW_TILES

# The mean delay of a routed connection at speed grade 6, fitted to a full device: within a tile,
# for each tile crossed, and more for each of the first few rows and columns, on their short wires.
_LEAST_NS, _TILE_NS, _SHORT_NS, _SHORT_WIRE = 0.67, 0.047, (0.07, 0.05), 4
_GRADES = {"6": 1, "7": 0.88, "8": 0.75, "8_5G": 0.68}  # by Trellis's delays of the long wires
_TILE = re.compile(r"R(\d+)C(\d+):(\w+)")
_PARTS = {"TRELLIS_COMB": "K{half}", "TRELLIS_FF": "FF{half}", "TRELLIS_RAMW": "RAMW"}


class Site(IntEnum):
    """What a slot can hold."""

    NONE, LOGIC, RAM, DSP = range(4)


@dataclass(frozen=True)
class Fabric:
    """The sites of one device."""

    sites: NDArray[np.uint8]  # by row and column
    block_names: dict[tuple[int, int], str]  # of the RAM or DSP at a row and column
    wire_delays: NDArray[np.float32]  # in ns, by the rows and the columns that a connection crosses

    @staticmethod
    def read(tile_grid: Path, grade: str) -> "Fabric":
        """The fabric that a tilegrid.json describes, at one of Trellis's speed grades."""
        logic, blocks, rows = [], {}, 0
        for name, tile in json.loads(tile_grid.read_text()).items():
            if not (found := _TILE.search(name)):
                continue
            row, rows = int(found[1]), max(rows, int(found[1]) + 1)
            if found[3] == "PLC2":
                logic.append((row, int(found[2])))
            for site in tile["sites"]:
                if re.fullmatch(r"EBR\d|MULT18_\d", site["name"]):
                    blocks[row, int(site["pos_col"])] = site["name"]
        sites = np.zeros((rows, ROW_TILES), np.uint8)
        sites[tuple(np.transpose(logic))] = Site.LOGIC
        for place, name in blocks.items():
            sites[place] = Site.RAM if name.startswith("EBR") else Site.DSP
        return Fabric(sites, blocks, _wire_delays(grade))

    def bel_name(self, slot: int, primitive_type: str) -> str:
        """nextpnr's name for the place of a primitive at a slot."""
        row, (column, cell) = slot // ROW_SLOTS, divmod(slot % ROW_SLOTS, TILE_SLOTS)
        if self.sites[row, column] != Site.LOGIC:
            return f"X{column}/Y{row}/{self.block_names[row, column]}"
        part = _PARTS[primitive_type].format(half=cell % 2)
        return f"X{column}/Y{row}/SLICE{'ABCD'[cell // 2]}.{part}"


def slot_of(bel_name: str) -> int:
    """The first slot of the tile that a place's name is in."""
    column, row = (int(part[1:]) for part in bel_name.split("/")[:2])
    return row * ROW_SLOTS + column * TILE_SLOTS


def _wire_delays(grade: str) -> NDArray[np.float32]:
    tiles = np.arange(ROW_TILES)
    rows, columns = (_TILE_NS * tiles + ns * np.minimum(tiles, _SHORT_WIRE) for ns in _SHORT_NS)
    return (_GRADES[grade] * (_LEAST_NS + rows[:, None] + columns)).astype(np.float32)
