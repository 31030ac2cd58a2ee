"""All that the author of a board needs. See docs/guides/boards.md.

A `Target` is a `Device`, a `Flow` that builds for it, and perhaps a `Board` with its transports.
A package registers one in the entry point group "dfc.targets".
"""

from dfc.fpga.board.board import Board
from dfc.fpga.board.ecp5 import ECP5
from dfc.fpga.board.family import Family, PllSetting
from dfc.fpga.board.ice40 import ICE40
from dfc.fpga.board.series7 import SERIES7
from dfc.fpga.flow.base import Buildable, BuildOptions, Built, Flow
from dfc.fpga.flow.icestorm import ICESTORM
from dfc.fpga.flow.maxcompiler import MaxCompiler
from dfc.fpga.flow.nextpnr import Nextpnr
from dfc.fpga.flow.open_tools import OpenTools
from dfc.fpga.flow.trellis import TRELLIS
from dfc.fpga.flow.vivado import Vivado
from dfc.fpga.flow.yosys import Synthesis
from dfc.fpga.pins import Pad, Pin
from dfc.fpga.platforms import Platform
from dfc.fpga.target import Target, find_target
from dfc.fpga.transport.base import Connection, Timebase, Transfer, Transport
from dfc.fpga.transport.ethernet.emulator import NetworkConditions
from dfc.fpga.transport.ethernet.link import EthernetLink
from dfc.fpga.transport.ethernet.phy import Mii, Rgmii
from dfc.fpga.transport.serial.link import SerialLink
from dfc.ir.device import Areas, Delays, Device
from dfc.ir.resources import Resources

__all__ = [
    "ECP5",
    "ICE40",
    "ICESTORM",
    "SERIES7",
    "TRELLIS",
    "Areas",
    "Board",
    "BuildOptions",
    "Buildable",
    "Built",
    "Connection",
    "Delays",
    "Device",
    "EthernetLink",
    "Family",
    "Flow",
    "MaxCompiler",
    "Mii",
    "NetworkConditions",
    "Nextpnr",
    "OpenTools",
    "Pad",
    "Pin",
    "Platform",
    "PllSetting",
    "Resources",
    "Rgmii",
    "SerialLink",
    "Synthesis",
    "Target",
    "Timebase",
    "Transfer",
    "Transport",
    "Vivado",
    "find_target",
]
