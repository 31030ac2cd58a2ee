"""The ECPIX-5 board with a Lattice ECP5 LFE5UM5G-85F, speed grade 8, and gigabit Ethernet."""

from dataclasses import asdict, replace

from dfc.targets import ECP5, Board, Delays, EthernetLink, Rgmii, SerialLink
from hw_targets.ulx3s import target as ulx3s

# The delays and the clock are estimated. The die is the ULX3S's, and one netlist of the Minimal
# cable routed at 127.9 MHz on this part and at 88.4 MHz on that.
SPEED_UP = 127.9 / 88.4

target = replace(
    ulx3s,
    name="ecpix5-85f",
    clock_mhz=int(ulx3s.clock_mhz * SPEED_UP),
    delays=Delays(**{name: round(ns / SPEED_UP, 4) for name, ns in asdict(ulx3s.delays).items()}),
    board=Board(
        platform="amaranth_boards.ecpix5:ECPIX585Platform",
        family=ECP5,
        link=EthernetLink(phy=Rgmii()),
        # Up to revision 2 the USB adapter is an FT2232H. Revision 3 has an FT4232H.
        other_links=(SerialLink(baud=3_000_000, buffer_bytes=2048, usb=(0x0403, 0x6010)),),
        loader=("--board", "ecpix5"),
        idcode=0x81113043,
    ),
)
